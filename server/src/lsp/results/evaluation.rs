//! Evaluates one file's mutants against the manifest's allowances and ignore rules.

use std::collections::HashMap;
use std::sync::Arc;

use crate::finding::{Code, Finding, Severity};
use crate::fs::disk;
use crate::lsp::runs::ReportKind;
use crate::manifest::{Allowance, Gate, IgnoreRule};
use crate::mutation::allowances::has_allowance;
use crate::mutation::report::Status;
use crate::mutation::{GateResult, MutantCounts, MutationResults, remove_allowance_advice};
use crate::project::{Package, Source};

/// By package-relative path.
pub type EvaluatedFiles = HashMap<String, Arc<EvaluatedFile>>;

pub struct EvaluatedFile {
    /// Omits the killed mutants that match no allowance: they are the majority, and rarely needed.
    pub result: GateResult,
    pub counts: MutantCounts,
    /// The report that has `result`.
    pub report: ReportKind,
    allowances: Vec<Allowance>,
    ignore_rules: Arc<[IgnoreRule]>,
}

/// `cached` must come from the same `results`.
pub fn evaluate_gates(
    results: &MutationResults,
    package: &Package,
    cached: &EvaluatedFiles,
) -> EvaluatedFiles {
    let evaluate_gate = |gate: &Gate| {
        let old = cached.get(&gate.path);
        (gate.path.clone(), EvaluatedFile::new(results, ReportKind::Gates, package, gate, old))
    };
    package.gates.iter().map(evaluate_gate).collect()
}

impl EvaluatedFile {
    /// Reuses `old`, which must come from the same `results`, if the same rules apply.
    pub fn new(
        results: &MutationResults,
        report: ReportKind,
        package: &Package,
        gate: &Gate,
        old: Option<&Arc<Self>>,
    ) -> Arc<Self> {
        let ignore_rules = package.manifest.settings.ignore_rules.clone();
        let mut result = match old.filter(|old| old.counts.mutants > 0) {
            Some(old) if old.allowances == gate.allowances && old.ignore_rules == ignore_rules => {
                return old.clone();
            }
            // A report without sources keeps the text in which its mutants were first located.
            Some(old) => check_file(results, report, gate, &old.result.text, &ignore_rules),
            None => {
                let source = read_saved_source(package, &gate.path).unwrap_or_default();
                check_file(results, report, gate, &source.text, &ignore_rules)
            }
        };
        let counts = MutantCounts::from_mutants(&result.mutants);
        result.mutants.retain(|mutant| {
            mutant.reported.status != Status::Killed || has_allowance(gate, mutant)
        });
        result.mutants.shrink_to_fit();
        let allowances = gate.allowances.clone();
        Arc::new(Self { result, counts, report, allowances, ignore_rules })
    }

    /// Like `result`, with the killed mutants. `results` must be those of `report`.
    pub fn check_all_mutants(&self, results: &MutationResults, gate: &Gate) -> GateResult {
        check_file(results, self.report, gate, &self.result.text, &self.ignore_rules)
    }
}

fn check_file(
    results: &MutationResults,
    report: ReportKind,
    gate: &Gate,
    text: &str,
    ignore_rules: &[IgnoreRule],
) -> GateResult {
    let mut result = results.check_gate(gate, text, ignore_rules);
    // An ad hoc run may omit mutants, so it says nothing about them or about their allowances.
    if report != ReportKind::Gates {
        result.mutants.retain(|mutant| mutant.reported.status != Status::Pending);
        result.findings.retain(|finding| finding.code == Code::MutantSurvived);
    }
    result
}

/// Outside the gates a survivor is no error, and cannot be allowed.
pub fn demote_to_information(finding: &mut Finding) {
    finding.severity = Severity::Information;
    remove_allowance_advice(finding);
}

pub fn read_saved_source(package: &Package, file: &str) -> Option<Arc<Source>> {
    package.vfs.read_from_disk(&package.to_absolute_path(file), disk::MAX_SOURCE_BYTES).ok()
}
