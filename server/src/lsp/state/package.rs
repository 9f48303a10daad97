//! One package of the workspace, with the findings that the editor displays for it.

use std::collections::BTreeSet;
use std::mem::{replace, take};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::diagnostics::to_editor_findings;
use super::findings::{FindingGroup, FindingIndex};
use super::run_failures::RunFailures;
use crate::check::{CheckChanges, Checker};
use crate::commands::results_backup::get_backup_path;
use crate::fs::{disk, paths};
use crate::lsp::results::{ResultsSnapshot, ResultsView};
use crate::lsp::runs::{ReportKind, RunId, StepOutcome, Survivor};
use crate::mutation::allowances::is_mutant_allowed;
use crate::project::{OutlineCache, Package, Vfs};
use crate::{manifest, scaffold};

#[derive(Default)]
pub struct PackageState {
    root: PathBuf,
    pub has_manifest: bool,
    /// `None` while the manifest is invalid.
    pub package: Option<Package>,
    pub results: ResultsView,
    pub findings: FindingIndex,
    checker: Checker,
    outline_cache: Arc<OutlineCache>,
    pub run_failures: RunFailures,
    /// The latest snapshot, from which the next one is derived.
    snapshot: ResultsSnapshot,
    needs_results_load: bool,
    is_loading_results: bool,
    /// The gates whose findings are not yet updated from `results`. There may be too many to update
    /// between two keystrokes.
    backlog: BTreeSet<String>,
    /// The gates whose survivors have changed. `run_deferred_updates` updates them in one batch.
    gates_with_changed_survivors: BTreeSet<String>,
}

impl PackageState {
    pub fn new(root: &Path, vfs: &Vfs) -> Self {
        Self {
            root: root.to_owned(),
            outline_cache: OutlineCache::load(root, vfs).into(),
            run_failures: RunFailures::load(root),
            ..Self::default()
        }
    }

    /// Call before `reload`, unless only the manifest has changed.
    pub fn reset_checker(&mut self) {
        self.checker = Checker::default();
    }

    /// Returns the task that stores the outlines for the next start.
    pub fn prepare_outline_save(&self) -> impl FnOnce() + Send + use<> {
        let package = self.package.clone().filter(|_| self.has_manifest);
        let cache = self.outline_cache.clone();
        move || package.iter().for_each(|package| cache.save(package))
    }

    /// Reruns every analysis. Unchanged files are not parsed again.
    pub fn reload(&mut self, vfs: &Arc<Vfs>) {
        self.package = None;
        let has_manifest = vfs.get_entry_kind(&self.root, manifest::FILE).is_some();
        if replace(&mut self.has_manifest, has_manifest) && !has_manifest {
            self.clear_findings();
        }
        let package = match has_manifest {
            true => Package::open(&self.root, vfs.clone()),
            false => Ok(scaffold::infer_package(&self.root, &[], vfs.clone())),
        };
        let package = match package {
            Ok(package) => self.package.insert(package),
            Err(finding) => {
                self.clear_findings();
                self.findings.replace_group(FindingGroup::StaticChecks, vec![*finding]);
                return;
            }
        };
        self.checker.apply_manifest(package);
        // Allowance findings skip the backlog, because their fixes hold indices into the manifest.
        for gate in self.results.reevaluate_gates(package) {
            self.update_gate_findings(&gate);
        }
        self.run_static_checks();
        self.update_failure_findings();
        self.schedule_all_gate_updates();
        self.schedule_results_load();
    }

    /// Reruns the analyses that depend on the Dart files at `edited_paths`.
    pub fn apply_edits(&mut self, edited_paths: &BTreeSet<PathBuf>) {
        let Some(package) = &self.package else { return self.reset_checker() };
        let files: Vec<_> =
            edited_paths.iter().map(|path| paths::to_relative(&self.root, path)).collect();
        for file in &files {
            self.checker.recheck_file(package, file);
            self.results.record_edit(file);
        }
        self.run_static_checks();
        for file in &files {
            self.update_gate_findings(file);
        }
        if files.iter().any(|file| self.run_failures.has_failure_in(file)) {
            self.update_failure_findings();
        }
    }

    /// Updates the gates whose survivors have changed, or whose staleness has changed through
    /// another file.
    pub fn run_deferred_updates(&mut self) {
        let Some(package) = &self.package else { return };
        let mut gates = take(&mut self.gates_with_changed_survivors);
        gates.extend(self.results.update_staleness(package));
        for gate in gates {
            self.update_gate_findings(&gate);
        }
        // A manifest pattern may have exceeded its limits while the results were loading.
        self.run_static_checks();
    }

    pub fn schedule_results_load(&mut self) {
        self.needs_results_load = true;
    }

    /// Returns the task that loads the next snapshot, if one is scheduled. Its result must be
    /// passed to `finish_results_load`.
    pub fn start_results_load(
        &mut self,
    ) -> Option<impl FnOnce() -> ResultsSnapshot + Send + use<>> {
        if self.is_loading_results || !take(&mut self.needs_results_load) {
            return None;
        }
        let (package, old_snapshot) = (self.package.clone()?, self.snapshot.clone());
        self.is_loading_results = true;
        Some(move || old_snapshot.reload(&package))
    }

    /// Returns whether the results have changed. `snapshot` is `None` if loading has panicked.
    pub fn finish_results_load(
        &mut self,
        snapshot: Option<ResultsSnapshot>,
        is_being_written: bool,
    ) -> bool {
        self.is_loading_results = false;
        let Some(snapshot) = snapshot else { return false };
        self.snapshot = snapshot;
        let Some(package) = &self.package else { return false };
        // A backup reveals a run of another process, such as the CLI.
        let tracefile = package.manifest.settings.tracefile.as_ref();
        let is_being_written = is_being_written
            || tracefile.is_some_and(|file| get_backup_path(package, file).exists());
        let has_changed = self.results.apply_snapshot(package, &self.snapshot, is_being_written);
        if has_changed {
            self.schedule_all_gate_updates();
        }
        has_changed
    }

    pub fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    /// Whether `findings` reflects the result files on disk.
    pub fn is_quiescent(&self) -> bool {
        !self.needs_results_load && !self.is_loading_results && !self.has_backlog()
    }

    pub fn update_next_backlog_gate(&mut self) {
        if let Some(gate) = self.backlog.pop_first() {
            self.update_gate_findings(&gate);
        }
    }

    /// `file` may be any file.
    pub fn update_gate_findings(&mut self, file: &str) {
        let Some(package) = &self.package else { return };
        let is_displayed =
            package.manifest.find_gate(file).is_some() || self.results.has_results(file);
        let findings =
            if is_displayed { self.results.collect_findings(package, file) } else { Vec::new() };
        self.findings.replace_group(FindingGroup::Gate(file.to_owned()), findings);
    }

    pub fn add_survivor(&mut self, mut survivor: Survivor) {
        let gate =
            self.package.as_ref().and_then(|package| package.manifest.find_gate(&survivor.gate));
        survivor.mutant.is_allowed =
            gate.is_some_and(|gate| is_mutant_allowed(gate, &survivor.mutant));
        self.gates_with_changed_survivors.insert(survivor.gate.clone());
        self.results.add_survivor(survivor);
    }

    pub fn remove_survivors(&mut self, run_id: RunId) {
        self.gates_with_changed_survivors.extend(self.results.remove_survivors(run_id));
    }

    /// Call when `findings` reflects the result files that the run has written.
    pub fn record_outcomes(&mut self, outcomes: Vec<StepOutcome>) -> anyhow::Result<()> {
        let Some(package) = self.package.clone() else { return Ok(()) };
        for outcome in outcomes {
            self.run_failures.remove_superseded(&outcome);
            self.findings.replace_group(FindingGroup::RunFailures, Vec::new());
            self.run_failures.add_failures(&package, outcome, &self.findings);
        }
        self.update_failure_findings();
        self.run_failures.save(&self.root)
    }

    /// Deletes the reports and the failures of ad hoc runs.
    pub fn clear_ad_hoc_results(&mut self) -> anyhow::Result<()> {
        let Some(package) = &self.package else { return Ok(()) };
        for kind in ReportKind::AD_HOC {
            disk::remove_file(&package.to_absolute_path(&kind.get_path(package)))?;
        }
        self.run_failures.remove_ad_hoc_failures();
        self.update_failure_findings();
        self.run_failures.save(&self.root)
    }

    /// Why the last mutation run of `file` has produced no results.
    pub fn find_failure(&self, file: &str) -> Option<&str> {
        let find_reported = || {
            let report = self.results.get_report(self.results.get_mutation_result(file)?.report)?;
            report.get_file_report(file)?.get_failure()
        };
        self.run_failures.find_mutation_failure(file).or_else(find_reported)
    }

    /// The files whose findings have changed since the last call. Any gate may have findings in
    /// the manifest, so the manifest is withheld until the backlog is empty.
    pub fn take_changed_paths(&mut self) -> Vec<PathBuf> {
        let has_backlog = self.has_backlog();
        let files = self.findings.take_changed_files(|file| !has_backlog || file != manifest::FILE);
        files.map(|file| paths::join(&self.root, &file)).collect()
    }

    /// The files whose diagnostics must be cleared when the package is removed.
    pub fn into_published_paths(mut self) -> Vec<PathBuf> {
        self.clear_findings();
        self.take_changed_paths()
    }

    fn update_failure_findings(&mut self) {
        let Some(package) = &self.package else { return };
        let findings = self.run_failures.collect_findings(package);
        self.findings.replace_group(FindingGroup::RunFailures, findings);
    }

    fn clear_findings(&mut self) {
        self.checker.mark_unreported();
        self.backlog.clear();
        self.findings.clear();
    }

    fn run_static_checks(&mut self) {
        let Some(package) = self.package.as_ref().filter(|_| self.has_manifest) else { return };
        let CheckChanges { purity_findings, other_findings } =
            self.checker.collect_changes(package);
        for (group, findings) in [
            (FindingGroup::PurityChecks, purity_findings),
            (FindingGroup::StaticChecks, other_findings),
        ] {
            if let Some(findings) = findings {
                self.findings.replace_group(group, to_editor_findings(package, findings));
            }
        }
    }

    fn schedule_all_gate_updates(&mut self) {
        let Some(package) = &self.package else { return };
        let findings = to_editor_findings(package, self.results.collect_file_findings());
        self.findings.replace_group(FindingGroup::ResultFiles, findings);
        let gates = package.gates.iter().map(|gate| gate.path.as_str());
        let ad_hoc_files = self.results.iter_ad_hoc_files().map(|(file, _)| file);
        self.backlog = gates.chain(ad_hoc_files).map(str::to_owned).collect();
        self.findings.retain_gates(|it| self.backlog.contains(it) || self.results.has_results(it));
    }
}
