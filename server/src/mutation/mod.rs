//! Checks a mutation report: every mutant of every gate must be killed, or allowed with a reason.

pub mod allowances;
mod anchors;
pub mod bindings;
pub mod changed_lines;
mod counts;
pub mod embedded_record;
mod findings;
mod gate_result;
pub mod grouping;
pub mod html;
pub mod ignore;
pub mod located;
pub mod matching;
pub mod overview;
pub mod report;
mod results;
mod scope;
pub mod score;
pub mod shards;

use bindings::Bindings;
pub use counts::MutantCounts;
use findings::create_stale_finding;
pub use findings::{check_mutant_status, check_timeouts, remove_allowance_advice};
pub use gate_result::GateResult;
pub use located::LocatedMutant;
use rayon::prelude::*;
use report::Status;
pub use results::MutationResults;
pub use scope::Scope;
use score::Score;

use crate::finding::{Code, CommandResult, Finding, Severity};
use crate::fs::paths;
use crate::manifest::{self, Gate};
use crate::project::Package;
use crate::project::config::PUBSPEC;
use crate::project::record::InputChange;
use crate::text::{collapse_whitespace, format_count};

const NO_CHANGED_MUTANTS: &str = "(the changed lines have no mutants)";

/// What a report is checked for.
#[derive(Debug, Clone, Default)]
pub struct Criteria {
    pub scope: Scope,
    /// If present, it decides in place of single mutants.
    pub min_score: Option<Score>,
    pub list_not_evaluable: bool,
}

#[derive(Debug, Default)]
pub struct CheckedReport {
    pub result: CommandResult,
    /// The mutants in scope, without their findings. `None` if no report was checked.
    pub gates: Option<Vec<GateResult>>,
}

impl From<CommandResult> for CheckedReport {
    fn from(result: CommandResult) -> Self {
        Self { result, gates: None }
    }
}

impl CheckedReport {
    /// For a command that shows the score without deciding: keeps, as warnings, only the findings
    /// that make the score unreliable.
    pub fn omit_mutant_findings(&mut self) {
        let findings = &mut self.result.findings;
        findings.retain(|finding| !score::is_decided_by_score(finding));
        findings.iter_mut().for_each(|finding| finding.severity = Severity::Warning);
    }
}

/// Checks the report at the path `report`, for the `mutation-result` command.
pub fn check_report(package: &Package, report: &str, criteria: &Criteria) -> CheckedReport {
    let scope = &criteria.scope;
    let mut result = CommandResult::from_findings(scope.collect_manifest_findings(package));
    if package.gates.is_empty() && (package.narrowed_by.is_some() || scope.is_diff()) {
        result.summary = scope.is_diff().then(|| NO_CHANGED_MUTANTS.into());
        return CheckedReport { result, gates: Some(Vec::new()) };
    }
    let results = match MutationResults::load(package, report) {
        Ok(results) => results,
        Err(finding) => return CommandResult::from_findings(vec![*finding]).into(),
    };
    if let Some(finding) = results.check_not_sharded(report) {
        result.findings.push(finding);
        return result.into();
    }
    result.notes.extend(results.list_notes(package));
    let mut gate_results = check_gates(&scope.relax_operators(package), &results);
    gate_results.par_iter_mut().for_each(|it| scope.restrict_result(package, &results, it));
    for gate_result in &mut gate_results {
        result.findings.append(&mut gate_result.findings);
        let read_text = |file: &str| package.read_source(file).unwrap_or_default().text.clone();
        result.findings.extend(gate_result.check_idle_tests(read_text));
    }
    // In any other file, a timeout is only a detection.
    let gates = gate_results.iter().filter(|it| package.manifest.find_gate(&it.gate).is_some());
    let max_timeouts = package.manifest.settings.max_timeouts;
    let timeout_count = check_timeouts(gates.clone(), 0).len();
    if timeout_count > 0 {
        let timeouts = format_count(timeout_count, "unexplained timeout");
        let note = format!("{timeouts}; `maxTimeouts` is {max_timeouts}");
        result.notes.push(note);
        result.findings.extend(check_timeouts(gates, max_timeouts));
    }
    if !scope.is_diff() {
        result.findings.extend(ignore::check_unused_rules(package, &gate_results));
    }
    result.notes.extend(ignore::format_ignored_counts(&gate_results));
    let mutants = gate_results.iter().flat_map(|gate| &gate.mutants);
    let counts = MutantCounts::from_mutants(mutants.clone());
    let is_unverified = match scope {
        Scope::Gates if criteria.min_score.is_none() => counts.mutants == 0,
        _ if counts.detected + counts.survivors + counts.allowed > 0 => false,
        // A few changed lines may well have no mutant that compiles.
        Scope::Diff(_) => mutants.clone().any(|it| it.reported.status == Status::RuntimeError),
        Scope::Gates | Scope::Files => true,
    };
    if is_unverified {
        let message = "no mutant was evaluated, so the tests are not verified";
        let file = if *scope == Scope::Gates { manifest::FILE } else { PUBSPEC };
        result.findings.push(Finding::new(Code::MutantNotEvaluated, file, message));
    }
    if let Some(min_score) = criteria.min_score {
        score::apply_min_score(&mut result.findings, counts.compute_score(), min_score);
    }
    if criteria.list_not_evaluable {
        result.notes.extend(gate_results.iter().flat_map(format_not_evaluable_rows));
    }
    let summary = match counts.mutants {
        0 if scope.is_diff() && result.is_success() => NO_CHANGED_MUTANTS.into(),
        _ => format!("({counts})"),
    };
    CheckedReport { result: result.with_summary(summary), gates: Some(gate_results) }
}

/// Returns a result for each of `package.gates`, in that order.
pub fn check_gates(package: &Package, results: &MutationResults) -> Vec<GateResult> {
    let record = results.record.as_ref();
    let stale_gates = record.map_or_default(|record| record.find_stale_gates(package));
    let check_gate = |gate: &Gate| {
        check_gate_if_current(package, results, gate, stale_gates.get(gate.path.as_str()))
    };
    package.gates.par_iter().map(check_gate).collect()
}

/// Returns the bindings for the report that replaces `old`.
pub fn carry_bindings(old: &MutationResults, gates: &[Gate]) -> Bindings {
    let carry_gate = |gate: &Gate| {
        gate.allowances.iter().find(|allowance| allowance.anchor.is_none())?;
        // Without an embedded source, the code that the old mutants were in is unknown.
        let has_source = old.get_file_report(&gate.path).is_some_and(|file| file.source.is_some());
        let mutants = if has_source { old.check_gate(gate, "", &[]).mutants } else { Vec::new() };
        let old_bindings = Bindings::read_gate(&old.report, &gate.path).unwrap_or_default();
        let bindings = allowances::update_bindings(gate, &mutants, &old_bindings);
        (!bindings.is_empty()).then(|| (gate.path.clone(), bindings))
    };
    Bindings(gates.par_iter().filter_map(carry_gate).collect())
}

/// The result of a deleted or stale gate has only that finding, and no mutants.
fn check_gate_if_current(
    package: &Package,
    results: &MutationResults,
    gate: &Gate,
    change: Option<&InputChange>,
) -> GateResult {
    let path = gate.path.as_str();
    let is_reported = results.get_file_report(path).is_some_and(|file| !file.mutants.is_empty());
    let finding = match (package.read_source(&paths::to_forward_slashes(path)), change) {
        (Err(_), _) if is_reported => package.create_gate_missing_finding(path),
        (Ok(source), _) if is_reported && results.has_source_changed(path, &source.text) => {
            create_stale_finding(path, &InputChange::from_edited_file(path))
        }
        (_, Some(change)) if is_reported => create_stale_finding(path, change),
        (source, _) => {
            let rules = &package.manifest.settings.ignore_rules;
            return results.check_gate(gate, &source.unwrap_or_default().text, rules);
        }
    };
    GateResult { gate: path.to_owned(), findings: vec![finding], ..GateResult::default() }
}

fn format_not_evaluable_rows(result: &GateResult) -> impl Iterator<Item = String> {
    let mutants = result.mutants.iter().filter(|LocatedMutant { reported, .. }| {
        reported.status.is_not_evaluable() || reported.status == report::Status::Ignored
    });
    mutants.map(|mutant| {
        let (gate, start) = (&result.gate, mutant.span.start);
        let reason = collapse_whitespace(mutant.reported.status_reason.as_deref().unwrap_or(""));
        let row = format!(
            "  {gate}:{}:{} / {} {reason}",
            start.line,
            start.column,
            mutant.format_label()
        );
        row.trim_end().to_owned()
    })
}

#[cfg(test)]
mod allowance_tests;
#[cfg(test)]
mod scope_tests;
#[cfg(test)]
mod tests;
