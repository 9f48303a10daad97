//! Which files and mutants a mutation run covers.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::changed_lines::ChangedLines;
use super::findings::remove_allowance_advice;
use super::gate_result::GateResult;
use super::results::MutationResults;
use crate::dart::mutators::Operators;
use crate::finding::{Code, Finding, Subject};
use crate::manifest::Gate;
use crate::project::{Package, STATE_DIRECTORY};

/// Except with `Gates`, `Package::gates` holds the selected files, whether or not they are gates.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Scope {
    #[default]
    Gates,
    Files,
    /// Only the mutants on changed lines. Maps each file to its text at the merge base.
    Diff(BTreeMap<String, String>),
}

impl Scope {
    /// The files that the report may contain, in report order.
    pub fn list_report_files<'a>(&self, package: &'a Package) -> &'a [Gate] {
        match self {
            Self::Gates => &package.manifest.gates,
            Self::Files | Self::Diff(_) => &package.gates,
        }
    }

    /// Each scope has its own, so that only a run of the gates replaces their report.
    pub fn get_default_report(&self, package: &Package) -> String {
        match self {
            Self::Gates => package.manifest.settings.report.clone(),
            Self::Files => format!("{STATE_DIRECTORY}/files-report.json"),
            Self::Diff(_) => format!("{STATE_DIRECTORY}/diff-report.json"),
        }
    }

    pub fn is_diff(&self) -> bool {
        matches!(self, Self::Diff(_))
    }

    pub fn get_base_text(&self, file: &str) -> Option<&str> {
        let Self::Diff(base_texts) = self else { return None };
        base_texts.get(file).map(String::as_str)
    }

    /// Errors in the manifest's entries apply only to a run of the gates.
    pub fn collect_manifest_findings(&self, package: &Package) -> Vec<Finding> {
        let mut findings = package.manifest.collect_findings();
        findings.retain(|finding| *self == Self::Gates || finding.code != Code::ManifestEntry);
        findings
    }

    /// The package to check staleness against. The default operator set is required only of a run
    /// of the gates, so that shards with `--operators standard` have a score.
    pub(super) fn relax_operators(&self, package: &Package) -> Package {
        let mut package = package.clone();
        if *self != Self::Gates && !package.manifest.settings.has_explicit_operators {
            Arc::make_mut(&mut package.manifest).settings.operators = Operators::Standard;
        }
        package
    }

    /// Removes the mutants of `result` that are outside this scope, and the findings that do not
    /// apply in it.
    pub(super) fn restrict_result(
        &self,
        package: &Package,
        results: &MutationResults,
        result: &mut GateResult,
    ) {
        if *self == Self::Gates {
            return;
        }
        // Unlike a gate, a file may have no evaluable mutant.
        let is_reported = results.get_file_report(&result.gate).is_some();
        result.findings.retain(|finding| match finding.code {
            Code::ReportMissingGate => !is_reported,
            Code::MutantNotEvaluated => finding.span.is_some(),
            _ => true,
        });
        // Only a gate can have allowances.
        if package.manifest.find_gate(&result.gate).is_none() {
            result.findings.iter_mut().for_each(remove_allowance_advice);
        }
        if let Some(base_text) = self.get_base_text(&result.gate) {
            retain_changed_mutants(package, base_text, result);
        }
    }
}

fn retain_changed_mutants(package: &Package, base_text: &str, result: &mut GateResult) {
    let GateResult { gate, text, mutants, findings, .. } = result;
    let changed_lines = ChangedLines::new(base_text, text);
    mutants.retain(|mutant| changed_lines.contains_mutant(mutant, text));
    let spans = HashSet::<_>::from_iter(mutants.iter().map(|it| it.span));
    let allowances = package.manifest.find_gate(gate).map_or(&[][..], |gate| &gate.allowances);
    findings.retain(|finding| match (&finding.subject, finding.code) {
        // Whether the entry of another mutant is still needed is unknown, since that did not run.
        (Subject::Allowance { list, index, targets, .. }, _) => {
            let entry = allowances.iter().find(|it| (it.list, it.index) == (*list, *index));
            mutants.iter().any(|mutant| {
                entry.is_some_and(|entry| mutant.matches_allowance(entry))
                    || targets.iter().any(|(start, _)| *start == mutant.span.start)
            })
        }
        (_, Code::AllowanceUnanchored) => false,
        (_, Code::MutantSurvived | Code::MutantNotEvaluated) => {
            finding.span.is_some_and(|span| spans.contains(&span))
        }
        _ => true,
    });
}
