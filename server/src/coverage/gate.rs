//! Checks the record of one gate against the gate's source.

use std::borrow::Cow;
use std::cell::LazyCell;

use super::advice;
use super::lcov::Coverage;
use crate::dart::coverage::CoverageModel;
use crate::finding::{self, Code, Finding};
use crate::project::{Package, Source};
use crate::text::{LineIndex, split_lines};

/// Returns `coverage` without the entries that are not hit and that `model` exempts.
pub fn remove_exempt_entries<'a>(
    coverage: &'a Coverage,
    model: &CoverageModel,
) -> Cow<'a, Coverage> {
    if model.unreachable_lines.is_empty() && model.hidden_branch_lines.is_empty() {
        return Cow::Borrowed(coverage);
    }
    let mut coverage = coverage.clone();
    coverage.lines.retain(|&line, hit| *hit || !model.unreachable_lines.contains(&to_line(line)));
    coverage.branches.retain(|&(line, _), taken| {
        let line = to_line(line);
        *taken
            || !(model.unreachable_lines.contains(&line)
                || model.hidden_branch_lines.contains(&line))
    });
    Cow::Owned(coverage)
}

fn to_line(entry_line: i64) -> usize {
    usize::try_from(entry_line).unwrap_or(0).max(1)
}

/// Returns a finding if `coverage` cannot be the complete record of `source`.
pub fn check_record_matches_source(
    gate: &str,
    source: &Source,
    coverage: &Coverage,
) -> Option<Finding> {
    const CAUSE: &str = "so it describes another version of this file, or another package's file. \
                         Collect coverage again, for this package only";
    let line_count = split_lines(&source.text).filter(|line| !line.is_empty()).count().max(1);
    if let Some(line) = coverage.find_last_line().filter(|line| to_line(*line) > line_count) {
        let message = format!(
            "the tracefile has an entry for line {line}, but this file ends at line {line_count}, \
             {CAUSE}"
        );
        return Some(Finding::new(Code::CoverageStale, gate, message));
    }
    let functions = source.coverage_model().functions.iter();
    let missing: Vec<_> =
        functions.filter(|function| coverage.iter_hits(&function.lines).next().is_none()).collect();
    let span = LineIndex::new(&source.text).get_line_span(*missing.first()?.lines.start());
    let names = finding::format_list(missing.iter().map(|function| format!("`{}`", function.name)));
    let (code, cause) = match advice::has_ignore_comment(source) {
        true => (Code::CoverageIgnore, "and a `coverage:ignore` comment hides code. Remove it"),
        false => (Code::CoverageStale, CAUSE),
    };
    let message = format!("the tracefile has no entry for {names}, {cause}");
    Some(Finding::new(code, gate, message).with_span(span))
}

/// Returns a finding for each uncovered line and each untaken branch in `coverage`.
pub fn find_uncovered_entries(
    package: &Package,
    gate: &str,
    source: &Source,
    coverage: &Coverage,
) -> Vec<Finding> {
    let lines = LazyCell::new(|| LineIndex::new(&source.text));
    let import_advice = LazyCell::new(|| advice::explain_relative_import(package, gate));
    let create_finding = |code, line: i64, problem: &str| {
        let line = to_line(line);
        let advice = (*import_advice)
            .clone()
            .unwrap_or_else(|| advice::suggest_gap_fix(source.coverage_model(), coverage, line));
        Finding::new(code, gate, format!("{problem}. {advice}"))
            .with_span(lines.get_line_span(line))
    };
    let unexecuted = coverage.lines.iter().filter(|(_, hit)| !**hit);
    let mut findings: Vec<Finding> = unexecuted
        .map(|(line, _)| create_finding(Code::LineUncovered, *line, "no test runs this line"))
        .collect();
    let (hit, found) = (coverage.count_lines_hit(), coverage.count_lines_found());
    if findings.is_empty() && hit != found {
        let message =
            format!("the tests run {hit} of {found} lines; the tracefile has only totals");
        findings.push(Finding::new(Code::LineUncovered, gate, message));
    }
    let untaken = coverage.branches.iter().filter(|(_, taken)| !**taken);
    findings.extend(untaken.map(|((line, _), _)| {
        create_finding(Code::BranchUncovered, *line, "no test takes this branch")
    }));
    findings
}
