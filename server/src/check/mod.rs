//! `check`: the static rules. It parses files, resolves no types and starts no process.

mod dependencies;
mod gate;
mod graph;
mod imports;
mod libraries;
mod shortest_paths;
mod source;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock};
use std::{fmt, mem};

pub use gate::check_test;
use gate::{CheckedGate, check_gate};
use graph::PurityGraph;
use rayon::prelude::*;
use regex::Regex;
pub use source::{TestRole, collect_syntax_errors};

use crate::finding::{self, Code, CommandResult, Finding, Severity};
use crate::fs::paths;
use crate::manifest::{self, Candidate, Manifest};
use crate::project::config::{PUBSPEC, PUBSPEC_OVERRIDES};
use crate::project::{EntryKind, Package};

pub fn check_package(package: &Package) -> CommandResult {
    let mut checker = Checker::default();
    let mut findings = checker.collect_findings(package);
    let is_note =
        |finding: &mut Finding| finding.code == Code::ImportUnresolved && !finding.is_error();
    let gates_with_note: Vec<String> =
        findings.extract_if(.., is_note).map(|finding| finding.file).collect();
    let (gates, candidates) = (package.gates.len(), package.manifest.candidates.len());
    let summary = Some(format!("({gates} gate(s), {candidates} candidate(s))"));
    let notes = Vec::from_iter(checker.describe_unresolved_imports(package, &gates_with_note));
    CommandResult { findings, notes, summary }
}

/// For each of `files`, the nearest violation of the purity rules, if any.
pub fn find_impurities(package: &Package, files: &[String]) -> Vec<Option<Finding>> {
    let mut graph = PurityGraph::default();
    graph.check_reachable(package, files.iter().map(String::as_str));
    files.iter().map(|file| graph.find_nearest_finding(file)).collect()
}

/// The findings that have changed since the last [`Checker::collect_changes`]. Each list replaces the
/// previous one.
pub struct CheckChanges {
    /// The violations of the purity rules, which can be many.
    pub purity_findings: Option<Vec<Finding>>,
    pub other_findings: Option<Vec<Finding>>,
}

/// Checks one package incrementally. It must be replaced when the pubspec or the set of files changes.
#[derive(Default)]
pub struct Checker {
    graph: PurityGraph,
    /// The gates whose purity findings the caller has. `None` if those may have changed.
    reported_gates: Option<Vec<String>>,
    /// In the order of `Package::gates`. Empty after a change of the manifest.
    checked_gates: Vec<CheckedGate>,
    /// The findings of each test of a gate.
    checked_tests: HashMap<String, (TestRole, Vec<Finding>)>,
    /// The manifest's findings as the caller has them. A pattern may exceed its budget later. `None`
    /// if the findings of a gate or a test may have changed.
    reported_manifest_findings: Option<Vec<Finding>>,
    manifest: Option<Arc<Manifest>>,
}

impl Checker {
    /// Call when `package` has another manifest than in the previous calls.
    pub fn apply_manifest(&mut self, package: &Package) {
        let old_manifest = self.manifest.replace(package.manifest.clone());
        if !old_manifest.is_some_and(|old| can_reuse_graph(&old, &package.manifest)) {
            self.reset_graph();
        }
        self.checked_gates.clear();
        self.reported_manifest_findings = None;
    }

    /// Makes the next `collect_changes` return all findings.
    pub fn mark_unreported(&mut self) {
        (self.reported_gates, self.reported_manifest_findings) = (None, None);
    }

    /// Checks `path` again after its text has changed. Most edits change no finding.
    pub fn recheck_file(&mut self, package: &Package, path: &str) {
        if self.graph.should_rebuild(path) {
            self.reset_graph();
        } else if self.graph.recheck_file(package, path) {
            self.reported_gates = None;
        }
        let gates = package.gates.iter().zip(&mut self.checked_gates);
        for (gate, checked) in gates.filter(|(gate, _)| gate.path == path) {
            if mem::replace(checked, check_gate(package, gate)) != *checked {
                self.reported_manifest_findings = None;
            }
        }
        if let Some((role, findings)) = self.checked_tests.get_mut(path)
            && mem::replace(findings, check_test(package, path, *role)) != *findings
        {
            self.reported_manifest_findings = None;
        }
    }

    pub fn collect_changes(&mut self, package: &Package) -> CheckChanges {
        let manifest_findings = Some(package.manifest.collect_findings());
        if self.reported_gates.is_some() && self.reported_manifest_findings == manifest_findings {
            return CheckChanges { purity_findings: None, other_findings: None };
        }
        self.check_gates_and_tests(package);
        let gates = self.list_readable_gates(package);
        let purity_findings = (self.reported_gates.as_ref() != Some(&gates)).then(|| {
            self.graph.check_reachable(package, gates.iter().map(String::as_str));
            let severity = select_unresolved_severity(package);
            gates
                .iter()
                .flat_map(|gate| self.collect_purity_findings(package, gate, severity))
                .collect()
        });
        self.reported_gates = Some(gates);
        let manifest_findings = package.manifest.collect_findings();
        let other_findings = (self.reported_manifest_findings.as_ref() != Some(&manifest_findings))
            .then(|| self.merge_findings(package, |_| Vec::new()));
        self.reported_manifest_findings = Some(manifest_findings);
        CheckChanges { purity_findings, other_findings }
    }

    fn collect_findings(&mut self, package: &Package) -> Vec<Finding> {
        self.check_gates_and_tests(package);
        let gates = self.list_readable_gates(package);
        self.graph.check_reachable(package, gates.iter().map(String::as_str));
        let severity = select_unresolved_severity(package);
        self.merge_findings(package, |gate| self.collect_purity_findings(package, gate, severity))
    }

    fn reset_graph(&mut self) {
        (self.graph, self.reported_gates) = (PurityGraph::default(), None);
    }

    fn check_gates_and_tests(&mut self, package: &Package) {
        if self.checked_gates.is_empty() {
            self.checked_gates =
                package.gates.par_iter().map(|it| check_gate(package, it)).collect();
        }
        let mut roles: HashMap<&String, TestRole> = HashMap::new();
        for (gate, checked) in package.gates.iter().zip(&self.checked_gates) {
            let role =
                if gate.test_globs.is_empty() { TestRole::Dedicated } else { TestRole::Listed };
            for test in &checked.tests {
                roles.entry(test).and_modify(|old| *old = role.max(*old)).or_insert(role);
            }
        }
        roles.retain(|test, role| self.checked_tests.get(*test).is_none_or(|(old, _)| old != role));
        let new_results: Vec<_> = (roles.into_par_iter())
            .map(|(test, role)| (test.clone(), (role, check_test(package, test, role))))
            .collect();
        self.checked_tests.extend(new_results);
    }

    fn list_readable_gates(&self, package: &Package) -> Vec<String> {
        let gates = package.gates.iter().zip(&self.checked_gates);
        gates
            .filter(|(_, checked)| checked.is_readable)
            .map(|(gate, _)| gate.path.clone())
            .collect()
    }

    fn collect_purity_findings(
        &self,
        package: &Package,
        gate: &str,
        unresolved_severity: Severity,
    ) -> Vec<Finding> {
        let mut findings = self.graph.collect_findings(gate);
        if let Some((name, span)) = self.graph.find_unresolved_package(gate) {
            let cause = describe_unresolved_cause(package);
            let message = format!("package:{name} was not followed, because {cause}");
            let finding = Finding::new(Code::ImportUnresolved, gate, message);
            findings.push(finding.with_span(span).with_severity(unresolved_severity));
        }
        findings.sort_by_key(Finding::get_line);
        findings
    }

    /// All findings in the order of the manifest, with those of `collect_purity` for each gate.
    fn merge_findings(
        &self,
        package: &Package,
        collect_purity: impl Fn(&str) -> Vec<Finding>,
    ) -> Vec<Finding> {
        let mut findings = package.manifest.collect_findings();
        findings.extend(check_pubspec_name(package));
        let mut reported_tests = HashSet::new();
        for (gate, checked) in package.gates.iter().zip(&self.checked_gates) {
            findings.extend_from_slice(&checked.entry_findings);
            if checked.is_readable {
                let mut gate_findings = collect_purity(&gate.path);
                gate_findings.extend_from_slice(&checked.source_findings);
                gate_findings.sort_by_key(Finding::get_line);
                findings.extend(gate_findings);
            }
            findings.extend_from_slice(&checked.test_findings);
            for test in checked.tests.iter().filter(|test| reported_tests.insert(*test)) {
                findings.extend_from_slice(&self.checked_tests[test].1);
            }
        }
        findings.extend(check_candidates(package));
        findings
    }

    /// A note about the `package:` imports of `gates` that could not be followed.
    fn describe_unresolved_imports(&self, package: &Package, gates: &[String]) -> Option<String> {
        if gates.is_empty() {
            return None;
        }
        // Formatted lazily, because each item costs a traversal and a long list is truncated.
        let gate_list = finding::format_list(gates.iter().map(|gate| {
            fmt::from_fn(move |formatter| {
                let names = self.graph.list_unresolved_packages(gate);
                write!(formatter, "{gate} (package:{})", names.join(", package:"))
            })
        }));
        let cause = describe_unresolved_cause(package);
        Some(format!("note: some imports were not followed, because {cause}: {gate_list}"))
    }
}

/// Whether the files that were checked under `old` have the same purity findings under `new`.
fn can_reuse_graph(old: &Manifest, new: &Manifest) -> bool {
    const UNRELATED_SETTINGS: [&str; 7] =
        ["spec", "gateCommand", "testCommand", "lcov", "stryker", "mutation", "perf"];
    let [old_settings, new_settings] = [old, new].map(|manifest| {
        let members =
            manifest.json.get("settings").and_then(|it| it.as_object()).unwrap_or_default();
        let related = members.iter().filter(|it| !UNRELATED_SETTINGS.contains(&it.key.as_str()));
        Vec::from_iter(related.map(|it| (&it.key, &manifest.text[it.value.range.clone()])))
    });
    // A pattern that has exceeded its limits was skipped, and `new` has no record of that.
    old_settings == new_settings
        && old.collect_findings().iter().all(|finding| finding.code != Code::PatternTooSlow)
}

fn describe_unresolved_cause(package: &Package) -> String {
    match (&package.pubspec, &package.config, &package.config_error) {
        (None, ..) => "there is no pubspec.yaml".into(),
        (_, _, Some(error)) => format!("{error}; run `pub get`"),
        (_, None, _) => "there is no package config; run `pub get`".into(),
        _ => "the package config lacks the entry; add the dependency and run `pub get`".into(),
    }
}

/// An unresolved package may be impure, so it is an error. If the pubspec has no dependencies,
/// though, `pub get` cannot resolve it either, and the importer never compiles or runs.
fn select_unresolved_severity(package: &Package) -> Severity {
    static DEPENDENCY_KEY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(dependencies|dependency_overrides|resolution|workspace)["']?[ \t]*:"#)
            .expect("a valid pattern")
    });
    let has_dependencies = [PUBSPEC, PUBSPEC_OVERRIDES].iter().any(|path| {
        package.read_source(path).is_ok_and(|source| DEPENDENCY_KEY.is_match(&source.text))
    });
    if has_dependencies { Severity::Error } else { Severity::Information }
}

fn check_pubspec_name(package: &Package) -> Option<Finding> {
    package.pubspec.as_ref().filter(|pubspec| pubspec.name.is_none())?;
    let cause = match package.vfs.read_source(&package.to_absolute_path(PUBSPEC)) {
        Ok(_) => "there is no line `name: <package>`".to_owned(),
        Err(error) => format!("it cannot be read ({error})"),
    };
    let message = format!("{cause}, so the package's own imports cannot be followed");
    Some(Finding::new(Code::PubspecName, PUBSPEC, message))
}

fn check_candidates(package: &Package) -> impl Iterator<Item = Finding> {
    let exists = |path: &str| match path.strip_suffix('/') {
        Some(directory) => {
            paths::is_plain(directory)
                && package.get_entry_kind(directory).is_some_and(|kind| kind != EntryKind::File)
        }
        None => paths::is_plain(path) && package.get_entry_kind(path).is_some(),
    };
    let missing = package.manifest.candidates.iter().filter(move |entry| !exists(&entry.path));
    missing.map(|Candidate { path, span, .. }| {
        let message = format!(
            "the candidate {path} is not a file or directory in the package. Correct or remove it"
        );
        Finding::new(Code::CandidateMissing, manifest::FILE, message).with_span(*span)
    })
}

#[cfg(test)]
mod tests;
