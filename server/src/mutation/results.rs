//! A mutation report whose paths are mapped to the files of a package.

use std::collections::HashMap;

use super::bindings::Bindings;
use super::embedded_record::{hash_results, take_record};
use super::gate_result::GateResult;
use super::located::{self, LocationError};
use super::report::{FileReport, Report, Status};
use super::{allowances, findings, ignore};
use crate::dart::probe;
use crate::finding::{Code, Finding};
use crate::fs::paths;
use crate::manifest::{Gate, IgnoreRule};
use crate::project::record::{InputChange, InputRecord};
use crate::project::{Package, path_mapping};
use crate::text::{Span, normalize_text};

pub(super) const NIMBLESITE_REPORT: &str = "mutation-reports/mutation-report.json";

#[derive(Debug, Default)]
pub struct MutationResults {
    pub report: Report,
    /// `None` for another tool's report.
    pub record: Option<InputRecord>,
    /// Maps a package-relative path to its key in `report.files`.
    keys: HashMap<String, String>,
}

impl MutationResults {
    /// Fails with a `report-invalid` finding if `path` cannot be read or parsed.
    pub fn load(package: &Package, path: &str) -> Result<Self, Box<Finding>> {
        let create_invalid_finding =
            |message: String| Finding::new(Code::ReportInvalid, path, message);
        let source = package.read_results(path).map_err(|error| {
            let advice = if package.is_file(NIMBLESITE_REPORT) && path != NIMBLESITE_REPORT {
                format!("A report exists at {NIMBLESITE_REPORT}: pass it with `--report`")
            } else {
                "`dart-gates mutation` writes it".to_owned()
            };
            create_invalid_finding(format!("cannot read the report: {error}. {advice}"))
        })?;
        let report = Report::parse(&source.text).map_err(|error| {
            create_invalid_finding(format!("this is not a mutation report: {error}"))
                .with_span(Span::from_line(error.line().max(1)))
        })?;
        Ok(Self::new(package, report))
    }

    pub fn new(package: &Package, mut report: Report) -> Self {
        let matches = path_mapping::map_paths(package, report.files.keys().map(String::as_str));
        let mut keys = HashMap::new();
        for (file, report_keys) in matches.by_file {
            keys.extend(report_keys.last().map(|key| (file, key.to_string())));
        }
        // A deleted gate matches no file, but is still in the report.
        keys.extend(report.files.keys().map(|key| (paths::to_forward_slashes(key), key.clone())));
        let record = take_record(&mut report);
        Self { report, record, keys }
    }

    /// Prevents the reuse of each gate whose mutants were edited after the run.
    pub fn mark_edited_results(&mut self) {
        let gates = self.record.iter_mut().flat_map(|record| &mut record.gates);
        for (gate, entry) in gates {
            if self.report.files.get(gate).is_none_or(|file| hash_results(file) != entry.results) {
                entry.environment = None;
            }
        }
    }

    /// Like `load`, but also fails if the report is one shard of a run.
    pub fn load_unsharded(package: &Package, path: &str) -> Result<Self, Box<Finding>> {
        let results = Self::load(package, path)?;
        results.check_not_sharded(path).map_or(Ok(results), |finding| Err(finding.into()))
    }

    pub fn get_file_report(&self, gate: &str) -> Option<&FileReport> {
        self.report.files.get(self.keys.get(&paths::to_forward_slashes(gate))?)
    }

    /// Checks `gate` against the source embedded in the report, or against `current_text` if there
    /// is none. The caller checks for staleness.
    pub fn check_gate(
        &self,
        gate: &Gate,
        current_text: &str,
        ignore_rules: &[IgnoreRule],
    ) -> GateResult {
        let path = gate.path.as_str();
        let mut result = GateResult { gate: path.to_owned(), ..GateResult::default() };
        let Some(file) = self.get_file_report(path).filter(|file| !file.mutants.is_empty()) else {
            let message = match self.get_file_report(path) {
                Some(_) => "this gate has no mutants, so its test is not verified",
                None => "the report has no mutants for this gate. Run `dart-gates mutation`",
            };
            result.findings.push(Finding::new(Code::ReportMissingGate, path, message));
            return result;
        };
        result.text = file.source.as_deref().unwrap_or(current_text).to_owned();
        match located::locate_reported_mutants(
            &file.mutants,
            &result.text,
            self.report.is_nimblesite(),
        ) {
            Ok(mutants) => result.mutants = mutants,
            Err(LocationError::Stale) => result
                .findings
                .push(findings::create_stale_finding(path, &InputChange::from_edited_file(path))),
            Err(LocationError::Invalid(lines)) => {
                result.findings.extend(
                    lines.into_iter().map(|line| findings::create_location_finding(path, line)),
                );
            }
        }
        if result.mutants.is_empty() {
            return result;
        }
        ignore::apply_rules(ignore_rules, path, &result.text, &mut result.mutants);
        result.metadata = self.report.get_metadata(path);
        let bindings = Bindings::read_gate(&self.report, path).unwrap_or_else(|error| {
            let message = format!(
                "`config.allowances` of the report is invalid: {error}. Run `dart-gates mutation`"
            );
            result.findings.push(Finding::new(Code::ReportInvalid, path, message));
            Vec::new()
        });
        result.findings.extend(allowances::apply_allowances(
            gate,
            &result.text,
            &mut result.mutants,
            &bindings,
        ));
        result
            .findings
            .extend(file.get_failure().map(|it| findings::create_failure_finding(path, it)));
        for mutant in &result.mutants {
            result.findings.extend(findings::check_mutant_status(path, mutant));
        }
        let mut statuses = result.mutants.iter().map(|mutant| &mutant.reported.status);
        if statuses.clone().all(|status| status.is_not_evaluable() || *status == Status::Ignored) {
            let message = if statuses.any(|status| *status == Status::Ignored) {
                "`settings.mutation.ignore` covers every evaluable mutant of this gate, so its \
                 tests are not verified. Narrow the rules"
            } else {
                "none of this gate's mutants is evaluable. `--not-evaluable` lists the reasons"
            };
            result.findings.push(Finding::new(Code::MutantNotEvaluated, path, message));
        }
        result
    }

    /// Each mutant of `gate` whose stored status or reason differs under `ignore_rules`, by its
    /// stored status.
    pub fn list_outdated_statuses(&self, gate: &str, ignore_rules: &[IgnoreRule]) -> Vec<Status> {
        let Some(FileReport { source: Some(text), mutants, .. }) = self.get_file_report(gate)
        else {
            return Vec::new();
        };
        let mutants = located::locate_reported_mutants(mutants, text, false).unwrap_or_default();
        let rules = ignore::find_covering_rules(ignore_rules, gate, text, &mutants);
        let outdated =
            mutants.into_iter().map(|it| it.reported).zip(rules).filter(|(old, rule)| {
                let old_reason =
                    (old.status == Status::Ignored).then_some(old.status_reason.as_ref());
                old.status != Status::Pending && old_reason != rule.map(|rule| Some(&rule.reason))
            });
        outdated.map(|(old, _)| old.status).collect()
    }

    /// Whether the report's source of `gate` differs from `current_text`, ignoring a selfcheck
    /// probe.
    pub fn has_source_changed(&self, gate: &str, current_text: &str) -> bool {
        let source = self.get_file_report(gate).and_then(|file| file.source.as_deref());
        source.map(normalize_text).is_some_and(|reported_text| {
            reported_text != normalize_text(current_text)
                && reported_text != normalize_text(probe::strip_probe(current_text))
        })
    }

    /// Returns a note for each respect in which the results verify less than the manifest implies.
    pub fn list_notes(&self, package: &Package) -> Vec<String> {
        let Some(record) = &self.record else { return Vec::new() };
        let has_fewer_operators = !package.manifest.settings.has_explicit_operators
            && record.gates.values().any(|gate| gate.is_delegated);
        let operator_note = has_fewer_operators.then(|| {
            "note: the report has results of dart_mutant, which lack the `recommended` operators".into()
        });
        operator_note.into_iter().chain(record.describe_unverified_versions(package)).collect()
    }

    pub fn check_not_sharded(&self, path: &str) -> Option<Finding> {
        let message =
            "this is one shard of a run. Combine all shards with `dart-gates merge` first";
        self.report.get_config("shard").map(|_| Finding::new(Code::ReportInvalid, path, message))
    }
}
