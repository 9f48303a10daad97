//! `textDocument/didSave`: with `runOnSave`, mutates what the saved file can affect: gates, and
//! other files that have been mutated before.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use lsp_types::DidSaveTextDocumentParams;

use crate::commands::mutation::select_files;
use crate::fs::paths;
use crate::lsp::runs::{ReportKind, RunId, RunRequest};
use crate::lsp::state::{BackgroundEvent, GlobalState, PackageState};
use crate::lsp::threads;
use crate::manifest;
use crate::mutation::MutationResults;
use crate::project::input::{Input, is_output_file};
use crate::project::inputs::{self, GateInputs};
use crate::project::record::InputRecord;
use crate::project::{InputRecorder, Package, ResultKind};

pub fn handle_did_save(state: &mut GlobalState, params: DidSaveTextDocumentParams) {
    let Some(path) = state.documents.resolve_uri(&params.text_document.uri) else { return };
    state.schedule_disk_poll();
    if !state.settings.run_on_save {
        return;
    }
    state.process_changes();
    let targets = Vec::from_iter(state.packages.values().flat_map(list_rerun_targets));
    let (send_event, last_run_id) = (state.send_event.clone(), state.runs.get_last_id());
    // Traversing the gates' imports must not delay the next keystroke.
    threads::spawn_thread(move || {
        for target in targets {
            let root = target.package.root.clone();
            if let Some(request) = target.into_request(&paths::to_relative(&root, &path)) {
                send_event(BackgroundEvent::ResultsAffected { root, request, last_run_id });
            }
        }
    });
}

/// `last_run_id` is that of the last run queued before the save.
pub fn start_run_on_save(
    state: &mut GlobalState,
    root: &Path,
    request: RunRequest,
    last_run_id: RunId,
) {
    if let Some(request) = state.runs.reconcile_save(root, request, last_run_id) {
        state.start_run(root, request, None);
    }
}

/// The files whose results in one report a save keeps up to date.
struct RerunTarget {
    package: Package,
    report: ReportKind,
    /// Empty for the gates.
    files: Vec<String>,
    diff_revision: Option<String>,
}

fn list_rerun_targets(state: &PackageState) -> Vec<RerunTarget> {
    let Some(package) = &state.package else { return Vec::new() };
    let failed_files = state.run_failures.iter_ad_hoc_files().map(|it| (it, ReportKind::Files));
    let reports_by_file =
        BTreeMap::from_iter(failed_files.chain(state.results.iter_ad_hoc_files()));
    let mut files_by_report = BTreeMap::<_, Vec<String>>::new();
    files_by_report.extend((!package.gates.is_empty()).then_some((ReportKind::Gates, Vec::new())));
    for (file, report) in reports_by_file {
        if package.manifest.find_gate(file).is_none() && package.is_file(file) {
            files_by_report.entry(report).or_default().push(file.to_owned());
        }
    }
    let create_target = |(report, files)| {
        let revision =
            state.results.get_report(report).and_then(|it| it.report.get_diff_revision());
        RerunTarget {
            package: package.clone(),
            report,
            files,
            diff_revision: revision.map(Into::into),
        }
    };
    files_by_report.into_iter().map(create_target).collect()
}

impl RerunTarget {
    /// Returns `None` if `saved_file` affects none of the files.
    fn into_request(self, saved_file: &str) -> Option<RunRequest> {
        let Self { mut package, report, files, diff_revision } = self;
        if report != ReportKind::Gates {
            select_files(&mut package, &files);
        }
        let mut affected = find_affected_files(&package, report, saved_file);
        affected.retain(|file| match (report, package.manifest.find_gate(file)) {
            (ReportKind::Gates, Some(gate)) => {
                gate.entry_error.is_none() && package.find_runnable_tests(file).is_ok()
            }
            _ => files.contains(file),
        });
        (!affected.is_empty()).then(|| match report {
            ReportKind::Diff => {
                RunRequest::MutateChangedLines { revision: diff_revision, on_save: true }
            }
            _ => RunRequest::from_files(report, affected, true),
        })
    }
}

/// May return too many files: the run reuses the results of those whose inputs are unchanged.
fn find_affected_files(
    package: &Package,
    report: ReportKind,
    saved_file: &str,
) -> BTreeSet<String> {
    let affects_all = inputs::list_context_files(package).iter().any(|file| file == saved_file);
    let is_affected = |input: &Input| match input {
        Input::Listing(directory) => {
            paths::normalize(directory) == paths::get_directory(saved_file)
        }
        _ => affects_all || input.find_path(package).is_some_and(|path| path == saved_file),
    };
    let find_dependents = |record: &InputRecord| {
        let gates = record.find_gates_with_input(|input, _| is_affected(input).then_some(()));
        BTreeSet::from_iter(gates.into_keys().map(str::to_owned))
    };
    let inputs = GateInputs::new(package, &package.gates);
    let recorder = InputRecorder::new(package, &inputs, &[ResultKind::Mutation]);
    let mut gates = find_dependents(&recorder.record);
    let mut readers = inputs.find_file_reading_gates(package);
    let is_manifest = saved_file == manifest::FILE;
    if is_manifest || !readers.is_empty() {
        let report = MutationResults::load(package, &report.get_path(package)).ok();
        let record = report.and_then(|report| report.record).unwrap_or_default();
        gates.extend(find_dependents(&record));
        if is_manifest {
            let stale = record.find_stale_gates(package).into_keys();
            gates.extend(stale.filter(|gate| !record.is_missing_gate(gate)));
        } else if !paths::is_outside(saved_file) && !is_output_file(package, saved_file) {
            readers.retain(|gate| record.gates.get(gate).is_none_or(|it| it.has_unobserved_reads));
            gates.extend(readers);
        }
    }
    gates
}
