//! The native JSON format, for scripts. `docs/ci.md` describes it.

use serde::Serialize;
use serde_json::{Map, Value};

use super::json_overview;
use super::lazy_array::LazyArray;
use super::section::{Section, iter_errors, iter_findings};
use crate::finding::{Finding, RelatedLocation, Severity};
use crate::text::Span;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a, Findings, Mutation> {
    findings: Findings,
    exit_code: u8,
    notes: Vec<&'a String>,
    errors: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mutation: Option<Mutation>,
    #[serde(flatten)]
    extra_fields: &'a Map<String, Value>,
}

#[derive(Serialize)]
struct FindingEntry<'a> {
    code: &'static str,
    severity: Severity,
    package: &'a str,
    file: &'a str,
    #[serde(flatten)]
    range: Option<LineRange>,
    message: &'a str,
    related: Vec<RelatedEntry<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    allowance: Option<Value>,
}

#[derive(Serialize)]
struct RelatedEntry<'a> {
    file: &'a str,
    message: &'a str,
    #[serde(flatten)]
    range: LineRange,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct LineRange {
    line: usize,
    column: usize,
    end_line: usize,
    end_column: usize,
}

pub fn build_document<'a>(
    sections: &'a [Section],
    extra_fields: &'a Map<String, Value>,
    exit_code: u8,
) -> impl Serialize {
    Document {
        findings: LazyArray(|| iter_findings(sections).map(convert_finding)),
        exit_code,
        notes: sections.iter().flat_map(|section| &section.result.notes).collect(),
        errors: iter_errors(sections).collect(),
        mutation: json_overview::build_entry(sections),
        extra_fields,
    }
}

fn convert_finding<'a>((section, finding): (&'a Section, &'a Finding)) -> FindingEntry<'a> {
    FindingEntry {
        code: finding.code.name(),
        severity: finding.severity,
        package: section.get_package_name(),
        file: &finding.file,
        range: finding.span.map(convert_span),
        message: &finding.message,
        related: finding.related.iter().map(|related| convert_related(related)).collect(),
        allowance: finding.to_allowance_json(),
    }
}

fn convert_related(RelatedLocation { file, span, message }: &RelatedLocation) -> RelatedEntry<'_> {
    RelatedEntry { file, message, range: convert_span(*span) }
}

fn convert_span(Span { start, end }: Span) -> LineRange {
    LineRange { line: start.line, column: start.column, end_line: end.line, end_column: end.column }
}
