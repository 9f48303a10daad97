//! Updates the mutation report on disk, together with the input record in it.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use indexmap::IndexSet;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::observed_reads::ReadRecorder;
use super::request::MutationRequest;
use super::targets::{BlockedGates, RunnableGate};
use crate::commands::results_backup::ResultsBackup;
use crate::finding::UsageError;
use crate::fs::disk;
use crate::manifest::DEFAULT_REPORT;
use crate::mutation::bindings::Bindings;
use crate::mutation::embedded_record::embed_record;
use crate::mutation::report::{FileReport, GateMetadata, Report, Status};
use crate::mutation::{MutationResults, Scope, html};
use crate::project::record::{GateRecord, InputChange, InputRecord};
use crate::project::{FileReads, Package, STATE_DIRECTORY};
use crate::text::{normalize_text, strip_bom};

/// Minimum time between intermediate saves. With many fast gates, saving after each one would take
/// longer than testing them.
const MIN_SAVE_INTERVAL: Duration = Duration::from_secs(1);
/// The interval is also at least this many times the duration of the last save.
const SAVE_INTERVAL_FACTOR: u32 = 20;

pub struct ReportStore<'a> {
    package: &'a Package,
    request: &'a MutationRequest,
    pub report: Report,
    /// The inputs that the results in `report` were computed from. Its groups are in `recorder`.
    recorded_gates: BTreeMap<String, GateRecord>,
    /// Has the inputs of this run. A gate's entry goes to `recorded_gates` with its new results.
    recorder: ReadRecorder<'a>,
    pending_gates: Vec<(String, FileReport, GateMetadata)>,
    next_save_time: Instant,
    bindings: Bindings,
}

impl<'a> ReportStore<'a> {
    /// Keeps the `old` results of each gate, with their record, until new ones replace them.
    pub fn new(
        package: &'a Package,
        request: &'a MutationRequest,
        old: Option<MutationResults>,
        mut recorder: ReadRecorder<'a>,
        keep_header: bool,
        bindings: Bindings,
    ) -> Self {
        let old = old.filter(|_| request.engine.shard.is_none()).unwrap_or_default();
        let gates = request.criteria.scope.list_report_files(package).iter().map(|gate| &gate.path);
        let mut gates = IndexSet::<&String>::from_iter(gates);
        if request.keeps_other_files {
            gates.extend(old.report.files.keys().filter(|file| package.is_file(file)));
        }
        let old_results = gates.into_iter().filter_map(|gate| {
            let file = old.get_file_report(gate)?.clone();
            Some((gate.clone(), file, old.report.get_metadata(gate)))
        });
        let mut report = Report::empty();
        if keep_header && !old.report.header.is_empty() {
            // dart_mutant extends only a report that it recognizes as its own.
            report.header = old.report.header.clone();
            report.files = old_results.map(|(gate, file, _)| (gate, file)).collect();
        } else {
            report.set_gates(old_results);
        }
        bindings.write_to_report(&mut report);
        if let Some(revision) = request.diff_revision.as_deref() {
            report.set_diff_revision(revision);
        }
        let old_record = old.record.unwrap_or_default();
        recorder.inputs.record.merge_groups(&old_record);
        let recorded_gates = old_record.gates;
        let (pending_gates, next_save_time) = (Vec::new(), Instant::now() + MIN_SAVE_INTERVAL);
        Self {
            package,
            request,
            report,
            recorded_gates,
            recorder,
            pending_gates,
            next_save_time,
            bindings,
        }
    }

    /// Stores the engine's results for `gate`. Unless `is_reusable`, the next run reruns it.
    pub fn replace_gate(
        &mut self,
        gate: &str,
        mut file: FileReport,
        mut metadata: GateMetadata,
        reads: &FileReads,
        is_reusable: bool,
    ) -> Result<()> {
        self.recorder.add_reads(gate, reads)?;
        let mut entry = self.recorder.inputs.get_gate_mut(gate).clone();
        let is_partial = self.request.engine.only.is_none()
            && self.request.engine.shard.is_none()
            && file.mutants.iter().any(|mutant| mutant.status == Status::Pending);
        entry.environment.take_if(|_| !is_reusable || is_partial);
        if self.request.engine.only.is_none() {
            self.recorded_gates.insert(gate.to_owned(), entry);
        } else {
            // A single mutant was rerun, so the results depend on the inputs of both runs.
            let Some(old) = self.report.files.get(gate).filter(|old| has_same_mutants(old, &file))
            else {
                bail!("{gate} has changed since it was mutated. Mutate the whole gate")
            };
            for (new, old) in file.mutants.iter_mut().zip(&old.mutants) {
                if new.status == Status::Pending {
                    *new = old.clone();
                }
            }
            metadata.idle_tests = None;
            self.recorded_gates.entry(gate.to_owned()).and_modify(|old| old.merge_run(&entry));
        }
        self.pending_gates.push((gate.to_owned(), file, metadata));
        if self.request.engine.shard.is_none() && Instant::now() > self.next_save_time {
            self.save()?;
        }
        Ok(())
    }

    /// Lets `run` write the report of the `replaced` gates, and saves its record. `run` returns
    /// `None` if the file is missing or invalid. `lock` is the package lock.
    pub fn import_report(
        &mut self,
        lock: &File,
        replaced: &[RunnableGate],
        blocked: &BlockedGates,
        run: impl FnOnce() -> Result<Option<Report>>,
    ) -> Result<()> {
        let backup = ResultsBackup::new(self.package, &self.request.report, lock, false)?;
        let old = self.report.clone();
        let replaced: HashSet<&String> = replaced.iter().map(|target| &target.gate).collect();
        self.report.files.retain(|gate, _| !replaced.contains(gate) && !blocked.contains_key(gate));
        self.save()?;
        let new = run()?;
        self.recorder.add_unobserved_reads()?;
        let is_tested = |gate: &str| new.as_ref().is_some_and(|new| new.files.contains_key(gate));
        let (tested, untested): (Vec<_>, Vec<_>) =
            replaced.into_iter().partition(|it| is_tested(it));
        for gate in tested {
            let entry = self.recorder.inputs.get_gate_mut(gate).clone();
            self.recorded_gates.insert(gate.clone(), entry);
        }
        if self.request.engine.shard.is_some() {
            let Some(new) = new else { return backup.restore() };
            self.report = new;
            self.save()?;
            return backup.discard();
        }
        let mut failures = list_failures(blocked);
        failures.extend(untested.iter().map(|it| (it.as_str(), "dart_mutant could not test it")));
        let Some(new) = new else {
            backup.restore()?;
            self.report = old;
            return if self.record_failures(&failures) { self.save() } else { Ok(()) };
        };
        self.report = new;
        self.bindings.write_to_report(&mut self.report);
        let failed_files =
            old.files.into_iter().filter(|(it, _)| failures.contains_key(it.as_str()));
        self.report.files.extend(failed_files);
        self.record_failures(&failures);
        self.save()?;
        backup.discard()
    }

    /// Saves the report. A run that has failed or is incomplete leaves the file untouched, unless
    /// it has something to add. A shard is saved only if it is complete.
    pub fn finish(&mut self, blocked: &BlockedGates, is_complete: bool) -> Result<()> {
        let must_save = match self.request.engine.shard {
            Some(shard) => {
                let mut shard = json!(shard);
                shard["notTested"] = blocked.keys().cloned().collect();
                shard["scope"] = json!(self.request.criteria.scope);
                self.report.get_config_mut().insert("shard".into(), shard);
                is_complete
            }
            None => {
                self.record_failures(&list_failures(blocked))
                    || !self.pending_gates.is_empty()
                    || (is_complete && blocked.is_empty())
            }
        };
        if must_save { self.save() } else { Ok(()) }
    }

    /// Marks the old results of each gate in `failures` that would otherwise pass as current, and
    /// returns whether there are any. Stale results stay unmarked: they are valid again once the
    /// edit that caused the failure is reverted.
    fn record_failures(&mut self, failures: &BTreeMap<&str, &str>) -> bool {
        if failures.is_empty() {
            return false;
        }
        let mut current_gates: Vec<&str> = failures.keys().copied().collect();
        let stale_gates = self.build_record().find_stale_gates(self.package);
        current_gates.retain(|gate| {
            stale_gates.get(*gate).is_none_or(|it| {
                matches!(it, InputChange::Unrecorded | InputChange::MoreOperators(_))
            })
        });
        let mut has_marked = false;
        for gate in current_gates {
            let Some(file) = self.report.files.get_mut(gate) else { continue };
            let text = normalize_text(&self.package.read_source(gate).unwrap_or_default().text);
            if file.source.as_deref().is_none_or(|old_text| normalize_text(old_text) == text) {
                file.set_failure(failures[gate]);
                self.recorded_gates.entry(gate.to_owned()).and_modify(|it| it.environment = None);
                has_marked = true;
            }
        }
        has_marked
    }

    fn build_record(&self) -> InputRecord {
        let mut record = self.recorder.inputs.record.clone();
        record.gates.clone_from(&self.recorded_gates);
        record
    }

    fn save(&mut self) -> Result<()> {
        let start_time = Instant::now();
        if !self.pending_gates.is_empty() {
            self.report.set_gates(std::mem::take(&mut self.pending_gates));
        }
        let gates = self.request.criteria.scope.list_report_files(self.package);
        let indexes: BTreeMap<_, _> = gates.iter().map(|gate| (&gate.path, gate.index)).collect();
        self.report.files.sort_by_key(|gate, _| indexes.get(gate).copied());
        if self.report.files.is_empty()
            && self.report.get_config("shard").is_none()
            && self.bindings.0.is_empty()
        {
            return disk::remove_file(&self.package.to_absolute_path(&self.request.report));
        }
        let record = self.build_record();
        embed_record(&mut self.report, record);
        disk::write_file(
            &self.package.to_absolute_path(&self.request.report),
            self.report.to_json(),
        )?;
        let interval = MIN_SAVE_INTERVAL.max(start_time.elapsed() * SAVE_INTERVAL_FACTOR);
        self.next_save_time = Instant::now() + interval;
        Ok(())
    }
}

/// Maps each gate to the first line of its first finding.
fn list_failures(blocked: &BlockedGates) -> BTreeMap<&str, &str> {
    let failures = blocked.iter().map(|(gate, findings)| {
        let reason = findings.first().and_then(|finding| finding.message.lines().next());
        (gate.as_str(), reason.unwrap_or_default().trim_end_matches(':'))
    });
    failures.collect()
}

fn has_same_mutants(old: &FileReport, new: &FileReport) -> bool {
    old.source == new.source && old.mutants.len() == new.mutants.len()
}

pub fn write_html_report(
    package: &Package,
    scope: &Scope,
    html_path: &str,
    report: Report,
) -> Result<()> {
    let report = html::build_page_report(package, scope, &MutationResults::new(package, report));
    disk::write_file(&package.to_absolute_path(html_path), html::render_page(&report))
}

pub fn is_gates_report(package: &Package, report_path: &str) -> bool {
    let gates_report = package.to_absolute_path(&package.manifest.settings.report);
    !package.manifest.gates.is_empty() && package.to_absolute_path(report_path) == gates_report
}

/// Fails if either path names a file of another kind, so that a mistyped argument such as
/// `--report pubspec.yaml` cannot overwrite it.
pub fn ensure_report_replaceable(
    package: &Package,
    scope: &Scope,
    report_path: &str,
    html_path: Option<&str>,
) -> Result<()> {
    #[derive(Deserialize)]
    struct MinimalReport {
        #[serde(rename = "files")]
        _files: BTreeMap<String, IgnoredAny>,
    }
    let is_default_path = report_path == DEFAULT_REPORT || report_path.starts_with(STATE_DIRECTORY);
    let is_report = |text: &str| match serde_json::from_str::<MinimalReport>(strip_bom(text)) {
        Ok(_) => true,
        // Truncated JSON is replaceable at any path, malformed JSON only at a default one.
        Err(error) => error.is_eof() || (error.is_syntax() && is_default_path),
    };
    let report_file = package.to_absolute_path(report_path);
    if scope.is_diff() && is_gates_report(package, report_path) {
        let message = format!("--diff must not replace the gates' report {report_path}");
        bail!(UsageError(message + ". Pass another --report"));
    }
    disk::ensure_replaceable(&report_file, "a mutation report", is_report)?;
    let Some(html_path) = html_path else { return Ok(()) };
    let html_file = package.to_absolute_path(html_path);
    ensure!(html_file != report_file, "--html and --report need different files, not {html_path}");
    let is_html_report = |text: &str| text.contains("<mutation-test-report-app");
    disk::ensure_replaceable(&html_file, "an HTML mutation report", is_html_report)
}
