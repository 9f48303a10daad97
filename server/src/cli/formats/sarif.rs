//! SARIF 2.1.0. Numbers in comments refer to sections of the specification.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::{Value, json};

use super::lazy_array::LazyArray;
use super::section::{Section, iter_errors, iter_grouped_findings};
use crate::cli::args::PROGRAM_NAME;
use crate::finding::{Code, Finding, Severity};
use crate::mutation::grouping::GroupStyle;
use crate::text::Span;

const ERROR_RULE_ID: &str = "run-failed";
const PATH_ENCODE_SET: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

#[derive(Serialize)]
struct Log<Results> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    version: &'static str,
    runs: [Run<Results>; 1],
}

#[derive(Serialize)]
struct Run<Results> {
    #[serde(flatten)]
    header: Value,
    results: Results,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SarifResult {
    rule_id: &'static str,
    level: &'static str,
    message: Message,
    locations: [Location; 1],
    related_locations: Vec<Location>,
    #[serde(skip_serializing_if = "Option::is_none")]
    properties: Option<Value>,
}

#[derive(Serialize)]
struct Message {
    text: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Location {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<Message>,
    physical_location: PhysicalLocation,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PhysicalLocation {
    artifact_location: ArtifactLocation,
    region: Region,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ArtifactLocation {
    uri: String,
    uri_base_id: &'static str,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Region {
    Line { start_line: usize },
    Range { start_line: usize, start_column: usize, end_line: usize, end_column: usize },
}

pub fn build_log(sections: &[Section]) -> impl Serialize {
    let rules = Code::ALL.iter().map(|code| (code.name(), code.summary()));
    let rules: Vec<Value> = (rules
        .chain([(ERROR_RULE_ID, "A command could not check the package")]))
    .map(|(id, summary)| json!({"id": id, "shortDescription": escape_message(summary)}))
    .collect();
    let notifications: Vec<Value> = iter_errors(sections)
        .map(|error| json!({"level": "error", "message": escape_message(error)}))
        .collect();
    let header = json!({
        "tool": {
            "driver": {"name": PROGRAM_NAME, "version": env!("CARGO_PKG_VERSION"), "rules": rules},
        },
        "invocations": [{
            "executionSuccessful": notifications.is_empty(),
            "toolExecutionNotifications": notifications,
        }],
        "columnKind": "utf16CodeUnits",
        "newlineSequences": ["\r\n", "\n", "\r"],
    });
    // GitHub rejects a run without `results`, and takes an empty list for a pass.
    let results = LazyArray(|| {
        let findings = iter_grouped_findings(sections, GroupStyle::RelatedLocations)
            .map(|(section, finding)| convert_finding(section, &finding));
        sections.iter().filter_map(convert_error).chain(findings)
    });
    Log {
        schema: "https://json.schemastore.org/sarif-2.1.0.json",
        version: "2.1.0",
        runs: [Run { header, results }],
    }
}

fn convert_error(section: &Section) -> Option<SarifResult> {
    Some(SarifResult {
        rule_id: ERROR_RULE_ID,
        level: "error",
        message: escape_message(section.error.as_ref()?),
        locations: [build_location(&section.locate_error(), Span::from_line(1))],
        related_locations: Vec::new(),
        properties: None,
    })
}

fn convert_finding(section: &Section, finding: &Finding) -> SarifResult {
    let (path, span) = section.locate_finding(finding);
    let related = (1..).zip(&finding.related).map(|(id, related)| Location {
        id: Some(id),
        message: Some(escape_message(&related.message)),
        ..build_location(&section.resolve_path(&related.file), related.span)
    });
    SarifResult {
        rule_id: finding.code.name(),
        level: match finding.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Information => "note",
        },
        message: escape_message(&finding.message),
        locations: [build_location(&path, span.unwrap_or(Span::from_line(1)))],
        related_locations: related.collect(),
        properties: finding.to_allowance_json().map(|entry| json!({"allowance": entry})),
    }
}

/// In a message `{0}` is a placeholder (3.11.5) and `[text](target)` a link (3.11.6).
fn escape_message(text: &str) -> Message {
    let mut text = text.replace('{', "{{").replace('}', "}}");
    // Viewers show escapes outside links literally, so text such as `gates[0]` stays unescaped.
    if text.contains("](") {
        text = text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
    }
    Message { text }
}

fn build_location(path: &str, Span { start, end }: Span) -> Location {
    let uri = utf8_percent_encode(path, PATH_ENCODE_SET).to_string();
    let artifact_location = ArtifactLocation { uri, uri_base_id: "%SRCROOT%" };
    let region = if start == end {
        Region::Line { start_line: start.line }
    } else {
        Region::Range {
            start_line: start.line,
            start_column: start.column,
            end_line: end.line,
            end_column: end.column,
        }
    };
    let physical_location = PhysicalLocation { artifact_location, region };
    Location { id: None, message: None, physical_location }
}
