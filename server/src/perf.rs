//! Compares measurements with the median of previously recorded runs.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::finding::{self, Code, CommandResult, Finding, Severity};
use crate::manifest::json::{Json, ManifestError, Member};
use crate::text::{LineIndex, Span, strip_bom};

const HISTORY_VERSION: u64 = 1;
const MAX_COMPARED_RUNS: usize = 20;
const MIN_COMPARED_RUNS: usize = 3;
const WARNING_FACTOR: f64 = 1.25;
const FAILURE_FACTOR: f64 = 2.0;

#[derive(Debug, Serialize, Deserialize)]
pub struct History {
    version: u64,
    /// Oldest first.
    runs: Vec<RecordedRun>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RecordedRun {
    metrics: BTreeMap<String, f64>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

struct Measurement {
    name: String,
    /// `None` if the value is not a number.
    value: Option<f64>,
    span: Span,
}

/// An error in the measurements file.
struct MeasurementError {
    span: Option<Span>,
    message: String,
}

impl Default for History {
    fn default() -> Self {
        Self { version: HISTORY_VERSION, runs: Vec::new(), rest: Map::new() }
    }
}

impl History {
    pub fn parse(file: &str, text: &str) -> Result<Self, Box<Finding>> {
        let create_invalid_finding =
            |message: String| Finding::new(Code::PerfInvalid, file, message);
        let text = strip_bom(text);
        let version =
            serde_json::from_str::<Value>(text).ok().and_then(|json| json["version"].as_u64());
        if let Some(version) = version.filter(|version| *version != HISTORY_VERSION) {
            let message =
                format!("this history has format {version}, which needs a newer dart-gates");
            return Err(create_invalid_finding(message).into());
        }
        serde_json::from_str(text).map_err(|error| {
            let message = format!("this is not a history: {error}. Restore it or remove it");
            create_invalid_finding(message).with_span(Span::from_line(error.line().max(1))).into()
        })
    }

    /// Returns the JSON text of the history with `run` appended.
    pub fn serialize_with_run(mut self, run: RecordedRun) -> String {
        self.runs.push(run);
        serde_json::to_string_pretty(&self).expect("a history is serializable") + "\n"
    }

    /// Returns the values of `metric` in the last `MAX_COMPARED_RUNS` runs, in ascending order.
    fn collect_recent_values(&self, metric: &str) -> Vec<f64> {
        let runs = self.runs.iter().rev().take(MAX_COMPARED_RUNS);
        let mut values: Vec<f64> =
            runs.filter_map(|run| run.metrics.get(metric).copied()).collect();
        values.sort_by(f64::total_cmp);
        values
    }
}

/// Checks `metrics` in `text`, the content of `file`. Also returns the run to append to `history`.
pub fn check_measurements(
    file: &str,
    text: &str,
    metrics: &[String],
    history: &History,
) -> (CommandResult, RecordedRun) {
    let (mut result, mut run) = (CommandResult::default(), RecordedRun::default());
    let create_invalid_finding = |MeasurementError { span, message }| {
        Finding::new(Code::PerfInvalid, file, message).with_span(span)
    };
    let measurements = match parse_measurements(text) {
        Ok(measurements) => measurements,
        Err(error) => {
            return (CommandResult::from_findings(vec![create_invalid_finding(error)]), run);
        }
    };
    for metric in metrics {
        let (value, span) = match find_measurement(metric, &measurements) {
            Ok(found) => found,
            Err(error) => {
                result.findings.push(create_invalid_finding(error));
                continue;
            }
        };
        run.metrics.insert(metric.clone(), value);
        let (symbol, comparison, severity) =
            compare_to_median(value, &history.collect_recent_values(metric));
        result.notes.push(format!("  {symbol} {metric}: {comparison}"));
        if let Some(severity) = severity {
            let message = format!("{metric}: {comparison}. Find the cause of the regression");
            let regression = Finding::new(Code::PerfRegression, file, message).with_span(span);
            result.findings.push(regression.with_severity(severity));
        }
    }
    (result.with_summary(format!("({} metric(s))", metrics.len())), run)
}

/// Returns the value and span of `metric`, which must be measured exactly once.
fn find_measurement(
    metric: &str,
    measurements: &[Measurement],
) -> Result<(f64, Span), MeasurementError> {
    let mut found = measurements.iter().filter(|Measurement { name, .. }| {
        name == metric || name.strip_suffix("(RunTime)") == Some(metric)
    });
    let (span, problem) = match (found.next(), found.next()) {
        (Some(&Measurement { value: Some(value), span, .. }), None) if value >= 0.0 => {
            return Ok((value, span));
        }
        (Some(only), None) => (Some(only.span), "is not a plain number of 0 or more".into()),
        (_, Some(second)) => {
            (Some(second.span), "is measured twice. Keep one run in the file".into())
        }
        (None, None) if measurements.is_empty() => {
            let kinds = "neither the output of benchmark_harness nor a JSON object of numbers";
            (None, format!("was not measured: this file is {kinds}"))
        }
        (None, None) => {
            let names = finding::format_list(measurements.iter().map(|other| &other.name));
            (None, format!("was not measured. This file has: {names}"))
        }
    };
    Err(MeasurementError { span, message: format!("{metric} {problem}") })
}

/// Returns the row symbol, the comparison text and the regression severity for `value`. `previous`
/// must be sorted.
fn compare_to_median(value: f64, previous: &[f64]) -> (char, String, Option<Severity>) {
    let run_count = previous.len();
    if run_count < MIN_COMPARED_RUNS {
        let comparison =
            format!("{value}; not compared, with {run_count} of {MIN_COMPARED_RUNS} runs recorded");
        return ('-', comparison, None);
    }
    let median = previous[(run_count - 1) / 2].midpoint(previous[run_count / 2]);
    let change = if median > 0.0 {
        format!("{:+.0}% on", 100.0 * (value / median - 1.0))
    } else {
        "against".into()
    };
    let comparison = format!("{value}, {change} the median {median} of {run_count} runs");
    if value <= median * WARNING_FACTOR {
        ('✓', comparison, None)
    } else if value < median * FAILURE_FACTOR {
        ('!', comparison, Some(Severity::Warning))
    } else {
        ('✗', comparison, Some(Severity::Error))
    }
}

/// Parses a JSON object of numbers, or benchmark_harness's `Name(RunTime): 1.5 us.` lines.
fn parse_measurements(text: &str) -> Result<Vec<Measurement>, MeasurementError> {
    static MEASUREMENT_LINE: LazyLock<Regex> = LazyLock::new(|| {
        // Device logs add a prefix to each line.
        let prefix = r"(?:[A-Z]/flutter *\( *[0-9]+\): |flutter: )?";
        Regex::new(&format!(r"^{prefix}(.+\([[:word:]]+\)): +([[:^space:]]+?)(?: us)?\.?$"))
            .expect("a valid pattern")
    });
    let lines = LineIndex::new(text);
    if strip_bom(text).trim_start().starts_with('{') {
        let json = Json::parse(text).map_err(|ManifestError { range, message }| {
            MeasurementError { span: Some(lines.to_span(range)), message }
        })?;
        let parse_measurement = |member: &Member| Measurement {
            name: member.key.clone(),
            value: member.value.as_number(),
            span: lines.to_span(member.key_range.clone()),
        };
        return Ok(json.as_object().unwrap_or_default().iter().map(parse_measurement).collect());
    }
    let parse_measurement = |line: usize| {
        let found = MEASUREMENT_LINE.captures(lines.get_line_text(line)?.trim())?;
        let value = found[2].parse().ok().filter(|value: &f64| value.is_finite());
        Some(Measurement { name: found[1].to_owned(), value, span: lines.get_line_span(line) })
    };
    Ok((1..=lines.line_count()).filter_map(parse_measurement).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_fee_metric(text: &str, previous: &[f64]) -> Vec<(Code, Severity)> {
        let run = |value: &f64| RecordedRun {
            metrics: [("Fee".to_owned(), *value)].into(),
            ..Default::default()
        };
        let history = History { runs: previous.iter().map(run).collect(), ..History::default() };
        check_measurements("f", text, &["Fee".into()], &history)
            .0
            .findings
            .iter()
            .map(|finding| (finding.code, finding.severity))
            .collect()
    }

    #[test]
    fn regression_warns_above_125_percent_and_fails_at_200_percent() {
        let check_value = |value| {
            check_fee_metric(
                &format!("\u{feff}Building\r\nFee(RunTime): {value} us.\r\n"),
                &[1.0, 90.0, 110.0, 900.0],
            )
        };
        assert_eq!(check_value(125.0), []);
        assert_eq!(check_value(125.1), [(Code::PerfRegression, Severity::Warning)]);
        assert_eq!(check_value(199.9), [(Code::PerfRegression, Severity::Warning)]);
        assert_eq!(check_value(200.0), [(Code::PerfRegression, Severity::Error)]);
    }

    #[test]
    fn comparison_needs_three_runs_and_uses_last_twenty() {
        assert_eq!(check_fee_metric(r#"{"Fee": 9, "frames": [1]}"#, &[1.0, 1.0]), []);
        assert_eq!(check_fee_metric(r#"{"Fee": 9}"#, &[1.0; 3]).len(), 1);
        assert_eq!(
            check_fee_metric(r#"{"Fee": 9}"#, &[[1.0; 30].as_slice(), &[9.0; 11]].concat()),
            []
        );
        assert_eq!(check_fee_metric(r#"{"Fee": 0}"#, &[0.0; 3]), []);
    }

    #[test]
    fn invalid_or_duplicate_measurement_fails() {
        for text in [
            "",
            "{",
            r#"{"Fee": "1"}"#,
            "Fee(RunTime): 1,5 us.",
            "Fee(RunTime): NaN us.",
            "Fee(RunTime): 1 us.\nFee(RunTime): 1 us.",
        ] {
            assert_eq!(
                check_fee_metric(text, &[]),
                [(Code::PerfInvalid, Severity::Error)],
                "{text}"
            );
        }
    }

    #[test]
    fn messages_include_values_and_cause() {
        let get_message = |text: &str, previous: f64| {
            let run = || RecordedRun {
                metrics: [("Fee".to_owned(), previous)].into(),
                ..Default::default()
            };
            let history = History { runs: vec![run(), run(), run()], ..History::default() };
            check_measurements("f", text, &["Fee".into()], &history).0.findings[0].message.clone()
        };
        assert!(
            get_message(r#"{"Fee": 6}"#, 4.0).starts_with("Fee: 6, +50% on the median 4 of 3 runs")
        );
        assert!(get_message(r#"{"Fee": 6}"#, 0.0).starts_with("Fee: 6, against the median 0"));
        assert!(get_message(r#"{"Fee": -1}"#, 4.0).contains("0 or more"));
        assert!(get_message(r#"{"Tax": 1}"#, 4.0).ends_with("This file has: Tax"));
        assert!(get_message("Done.", 4.0).contains("neither"));
    }

    #[test]
    fn history_preserves_unknown_fields_and_rejects_newer_version() {
        let old =
            History::parse("h", r#"{"version": 1, "runs": [{"metrics": {"a": 1}, "by": "ci"}]}"#)
                .unwrap();
        assert!(old.serialize_with_run(RecordedRun::default()).contains("\"by\": \"ci\""));
        assert!(History::parse("h", r#"{"version": 2}"#).unwrap_err().message.contains("format 2"));
    }
}
