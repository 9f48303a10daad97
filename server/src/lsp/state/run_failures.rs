//! The failures of runs that no result file records, such as a failing test. Each is displayed
//! until its step has run again, also after a restart of the server.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::diagnostics::to_editor_findings;
use super::findings::FindingIndex;
use crate::commands::all::Step;
use crate::finding::{Code, Finding, Severity};
use crate::fs::{disk, paths};
use crate::lsp::results::SpanMap;
use crate::lsp::runs::{StepOutcome, get_first_line};
use crate::manifest;
use crate::project::config::PUBSPEC;
use crate::project::{Package, STATE_DIRECTORY};
use crate::text::Span;

#[derive(Default)]
pub struct RunFailures(Vec<RunFailure>);

#[derive(Serialize, Deserialize)]
struct RunFailure {
    step: Step,
    /// For `Step::Mutation`, the affected gates that have not run again.
    gates: BTreeSet<String>,
    code: String,
    severity: Severity,
    file: String,
    /// The 1-based line, and the text of `file` that it refers to.
    location: Option<(usize, String)>,
    message: String,
    /// False for an error of the environment or the settings, which a restart may fix.
    is_persistent: bool,
    /// Whether `gates` are files outside the gates.
    #[serde(default)]
    is_ad_hoc: bool,
    /// The first line of the cause, if that has prevented any result for `gates`.
    #[serde(default)]
    summary: Option<String>,
}

impl RunFailures {
    pub fn load(root: &Path) -> Self {
        let text = disk::read_text(&get_storage_path(root), disk::MAX_RESULTS_BYTES);
        Self(text.ok().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default())
    }

    /// Removes the failures of the step and the gates that `outcome` has run again.
    pub fn remove_superseded(&mut self, outcome: &StepOutcome) {
        self.0.retain_mut(|failure| {
            if failure.step != outcome.step {
                return true;
            }
            failure.gates.retain(|gate| !outcome.files.contains(gate));
            !failure.gates.is_empty()
        });
    }

    /// Omits the findings that `displayed` already has from a static check or a result file.
    pub fn add_failures(
        &mut self,
        package: &Package,
        outcome: StepOutcome,
        displayed: &FindingIndex,
    ) {
        // The run has read the saved files, not the editor's buffers.
        let saved = package.with_empty_vfs();
        for finding in outcome.findings {
            let is_blocking = finding.is_error() && finding.code == Code::TestsFailed;
            let summary = is_blocking.then(|| get_first_line(&finding.message).to_owned());
            let (gates, findings) = match outcome.is_ad_hoc {
                true if !is_blocking => continue,
                true => (outcome.files.clone(), vec![to_ad_hoc_finding(finding)]),
                false => (
                    select_gates(package, &outcome.files, &finding.file),
                    to_editor_findings(package, vec![finding]),
                ),
            };
            for Finding { code, severity, file, span, message, .. } in findings {
                if displayed.iter_file(&file).any(|other| other.code == code && other.is_error()) {
                    continue;
                }
                let text = saved.read_source(&file).ok().map(|source| source.text.clone());
                self.0.push(RunFailure {
                    step: outcome.step,
                    gates: gates.clone(),
                    code: code.name().to_owned(),
                    location: span.map(|span| span.start.line).zip(text),
                    severity,
                    file,
                    message,
                    is_persistent: !outcome.is_aborted,
                    is_ad_hoc: outcome.is_ad_hoc,
                    summary: summary.clone(),
                });
            }
        }
    }

    pub fn save(&self, root: &Path) -> anyhow::Result<()> {
        let failures: Vec<_> = self.0.iter().filter(|failure| failure.is_persistent).collect();
        match failures.as_slice() {
            [] => disk::remove_file(&get_storage_path(root)),
            _ => disk::write_file(&get_storage_path(root), serde_json::to_string(&failures)?),
        }
    }

    pub fn remove_ad_hoc_failures(&mut self) {
        self.0.retain(|failure| !failure.is_ad_hoc);
    }

    /// The files outside the gates whose last run has failed. They may repeat.
    pub fn iter_ad_hoc_files(&self) -> impl Iterator<Item = &str> {
        let failures = self.0.iter().filter(|failure| failure.is_ad_hoc);
        failures.flat_map(|failure| &failure.gates).map(String::as_str)
    }

    pub fn find_mutation_failure(&self, file: &str) -> Option<&str> {
        let mut failures = self.0.iter().filter(|failure| failure.gates.contains(file));
        failures.find_map(|failure| failure.summary.as_deref())
    }

    pub fn has_failure_in(&self, file: &str) -> bool {
        self.0.iter().any(|failure| failure.file == file)
    }

    /// Omits the failures whose gates have all left the manifest, or whose files are all deleted.
    pub fn collect_findings(&self, package: &Package) -> Vec<Finding> {
        let is_relevant = |failure: &&RunFailure| {
            let exists = |file: &String| match failure.is_ad_hoc {
                true => package.is_file(file),
                false => package.manifest.find_gate(file).is_some(),
            };
            failure.step != Step::Mutation || failure.gates.iter().any(exists)
        };
        self.0.iter().filter(is_relevant).map(|failure| failure.to_finding(package)).collect()
    }
}

impl RunFailure {
    /// An edit moves the finding but never removes it: only a run shows that the test is fixed.
    fn to_finding(&self, package: &Package) -> Finding {
        let code = Code::ALL.iter().copied().find(|code| code.name() == self.code);
        let code = code.unwrap_or(Code::TestsFailed);
        let Ok(source) = package.read_source(&self.file) else {
            let message = format!("{}: {}", self.file, self.message);
            let file = if self.is_ad_hoc { PUBSPEC } else { manifest::FILE };
            return Finding::new(code, file, message).with_severity(self.severity);
        };
        let line = self
            .location
            .as_ref()
            .map(|(line, old_text)| SpanMap::new(old_text, &source).estimate_line(*line));
        Finding::new(code, &self.file, &self.message)
            .with_span(line.map(Span::from_line))
            .with_severity(self.severity)
    }
}

/// A failure outside the gates is a warning, at the failing test if that is known.
fn to_ad_hoc_finding(finding: Finding) -> Finding {
    let (file, span) = match finding.related.first() {
        Some(test) => (test.file.clone(), Some(test.span)),
        None if finding.file == manifest::FILE => (PUBSPEC.into(), None),
        None => (finding.file.clone(), finding.span),
    };
    Finding { file, span, severity: Severity::Warning, ..finding }
}

/// The `gates` that are `file` or that it tests, or else all of them.
fn select_gates(package: &Package, gates: &BTreeSet<String>, file: &str) -> BTreeSet<String> {
    if let Some(gate) = gates.get(file) {
        return [gate.clone()].into();
    }
    let is_tested = |gate: &&String| package.find_tests(gate).iter().any(|test| test == file);
    let tested_gates: BTreeSet<String> = gates.iter().filter(is_tested).cloned().collect();
    if tested_gates.is_empty() { gates.clone() } else { tested_gates }
}

fn get_storage_path(root: &Path) -> PathBuf {
    paths::join(root, STATE_DIRECTORY).join("run-failures.json")
}
