//! All mutable state of the server, and the scheduling of the work that a change causes.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem::take;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use lsp_types::request::CodeLensRefresh;
use lsp_types::{Diagnostic, ProgressToken, PublishDiagnosticsParams};

use super::diagnostics::{DiagnosticCache, to_diagnostic};
use super::discovery::{discover_roots, find_owner_root};
use super::documents::DocumentStore;
use super::event::{BackgroundEvent, EventSender};
use super::package::PackageState;
use super::status::build_package_status;
use crate::finding::Finding;
use crate::fs::paths;
use crate::lsp::protocol::capabilities::ClientFeatures;
use crate::lsp::protocol::client::Client;
use crate::lsp::protocol::config::Settings;
use crate::lsp::protocol::ext::{STATUS_METHOD, WorkspaceStatus};
use crate::lsp::results::{ResultsSnapshot, ResultsView};
use crate::lsp::runs::{RunId, RunOptions, RunQueue, RunRequest};
use crate::lsp::threads;
use crate::manifest;
use crate::mutation::grouping::{GroupStyle, group_survivors};
use crate::process::ProcessWatcher;
use crate::project::Package;
use crate::toolchain::sdk;

/// The time without edits after which `run_deferred_updates` runs.
const DEBOUNCE_DELAY: Duration = Duration::from_millis(30);
/// How long `process_backlog` may delay the next message.
const BACKLOG_TIME_SLICE: Duration = Duration::from_millis(2);
/// A changed import can affect every gate, so the diagnostics of further closed files are backlogged.
const CLOSED_FILES_PER_BATCH: usize = 8;

pub type StateTask = Box<dyn FnOnce(&mut GlobalState) + Send>;

pub struct GlobalState {
    pub client: Client,
    pub features: ClientFeatures,
    pub settings: Settings,
    pub client_process: Option<ProcessWatcher>,
    pub is_shutdown_requested: bool,
    pub documents: DocumentStore,
    /// By package root.
    pub packages: BTreeMap<PathBuf, PackageState>,
    pub runs: RunQueue,
    pub send_event: EventSender,
    /// A panic has interrupted an update, so the next change reloads every package.
    pub is_poisoned: bool,
    changes: PendingChanges,
    debounce_deadline: Option<Instant>,
    quiescence_tasks: VecDeque<StateTask>,
    diagnostics: DiagnosticCache,
    /// Closed files whose diagnostics are not yet published.
    unpublished_paths: BTreeSet<PathBuf>,
    last_status: Option<WorkspaceStatus>,
}

/// The changes since the last `process_changes`.
#[derive(Default)]
struct PendingChanges {
    edited_paths: BTreeSet<PathBuf>,
    needs_reload: bool,
    needs_disk_poll: bool,
}

impl GlobalState {
    pub fn new(client: Client, send_event: EventSender) -> Self {
        let send_queue_event = send_event.clone();
        Self {
            runs: RunQueue::new(client.clone(), move |event| {
                send_queue_event(BackgroundEvent::Queue(event))
            }),
            client,
            features: ClientFeatures::default(),
            settings: Settings::default(),
            client_process: None,
            is_shutdown_requested: false,
            documents: DocumentStore::default(),
            packages: BTreeMap::new(),
            send_event,
            is_poisoned: false,
            changes: PendingChanges::default(),
            debounce_deadline: None,
            quiescence_tasks: VecDeque::new(),
            diagnostics: DiagnosticCache::default(),
            unpublished_paths: BTreeSet::new(),
            last_status: None,
        }
    }

    pub fn record_edit(&mut self, path: PathBuf) {
        self.changes.edited_paths.insert(path);
    }

    pub fn record_open_or_close(&mut self, path: PathBuf) {
        self.schedule_disk_poll();
        // A package outside the workspace folders is loaded only while one of its files is open.
        if let Some(root) = find_owner_root(&self.documents, &path) {
            let is_in_workspace = self.documents.find_workspace_folder(&root).is_some();
            self.changes.needs_reload |= !is_in_workspace || !self.packages.contains_key(&root);
        }
        self.diagnostics.invalidate_file(&path);
        self.record_edit(path);
    }

    pub fn schedule_reload(&mut self) {
        self.changes.needs_reload = true;
    }

    /// Coalesces a burst of notifications, as from a branch switch, into one poll.
    pub fn schedule_disk_poll(&mut self) {
        self.changes.needs_disk_poll = true;
    }

    pub fn schedule_deferred_updates(&mut self) {
        self.debounce_deadline.get_or_insert(Instant::now() + DEBOUNCE_DELAY);
    }

    /// Runs `task` once every change so far, including changes to result files, is analyzed and
    /// published. Later messages are handled in the meantime.
    pub fn run_when_quiescent(&mut self, task: impl FnOnce(&mut Self) + Send + 'static) {
        self.quiescence_tasks.push_back(Box::new(task));
    }

    /// When to call `run_pending_work` if no message arrives earlier.
    pub fn get_next_deadline(&self) -> Option<Instant> {
        let is_quiescent = self.is_quiescent();
        if self.has_backlog() || (is_quiescent && !self.quiescence_tasks.is_empty()) {
            return Some(Instant::now());
        }
        self.debounce_deadline.filter(|_| is_quiescent)
    }

    /// Runs the work that the handlers have scheduled, in order of priority.
    pub fn run_pending_work(&mut self) {
        self.process_changes();
        self.start_results_loads();
        self.process_backlog();
        if !self.is_quiescent() {
            return;
        }
        while let Some(task) = self.quiescence_tasks.pop_front() {
            task(self);
        }
        if self.debounce_deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            self.run_deferred_updates();
        }
    }

    pub fn poll_disk(&mut self) {
        let changes = self.documents.vfs.refresh();
        self.changes.needs_reload |=
            changes.has_listing_changes || !changes.files.iter().all(|path| is_dart_file(path));
        self.changes.edited_paths.extend(changes.files);
        for package in self.packages.values_mut() {
            package.schedule_results_load();
        }
    }

    /// Analyzes the pending changes and publishes the resulting diagnostics.
    pub fn process_changes(&mut self) {
        if self.changes.needs_disk_poll {
            self.poll_disk();
        }
        let PendingChanges { mut edited_paths, needs_reload, .. } = take(&mut self.changes);
        if edited_paths.is_empty() && !needs_reload {
            return;
        }
        for path in &edited_paths {
            self.documents.sync_buffer(path);
        }
        let needs_reload = take(&mut self.is_poisoned) || needs_reload;
        if needs_reload {
            edited_paths.extend(self.discover_packages());
        }
        for (root, package) in &mut self.packages {
            if needs_reload || edited_paths.iter().any(|path| is_possible_config_file(path, root)) {
                if needs_reload || edited_paths.iter().any(|it| *it != root.join(manifest::FILE)) {
                    package.reset_checker();
                }
                package.reload(&self.documents.vfs);
                update_open_gates(&self.documents, root, package);
            } else {
                package.apply_edits(&edited_paths);
            }
        }
        self.publish_diagnostics(edited_paths);
        if needs_reload {
            self.packages
                .values()
                .for_each(|it| threads::spawn_background_task(it.prepare_outline_save()));
        }
        self.debounce_deadline = Some(Instant::now() + DEBOUNCE_DELAY);
    }

    /// The debounced work: staleness caused by other files, new survivors, and the status.
    pub fn run_deferred_updates(&mut self) {
        self.debounce_deadline = None;
        for package in self.packages.values_mut() {
            package.run_deferred_updates();
        }
        self.publish_diagnostics(BTreeSet::new());
        while !self.unpublished_paths.is_empty() {
            self.publish_diagnostics(BTreeSet::new());
        }
        self.publish_status();
    }

    /// `snapshot` is `None` if loading has panicked.
    pub fn finish_results_load(&mut self, root: &Path, snapshot: Option<ResultsSnapshot>) {
        // Results are mapped to the current text, so pending edits must be applied first.
        self.process_changes();
        let Some(package) = self.packages.get_mut(root) else { return };
        if package.finish_results_load(snapshot, self.runs.is_writing(root)) {
            update_open_gates(&self.documents, root, package);
            self.publish_diagnostics(BTreeSet::new());
            self.schedule_deferred_updates();
        }
    }

    /// Queues a run, or returns `None` during shutdown. `client_token` is the progress token of
    /// the client's request.
    pub fn start_run(
        &mut self,
        root: &Path,
        request: RunRequest,
        client_token: Option<ProgressToken>,
    ) -> Option<RunId> {
        let sdk_path = self.settings.sdk_path.as_deref();
        let base_directory = self.documents.workspace_folders.first().map_or(root, |it| it);
        let options = RunOptions {
            settings: self.settings.clone(),
            sdk_path: sdk_path.and_then(|path| sdk::resolve_configured_path(path, base_directory)),
            client_token,
            can_create_token: self.features.work_done_progress,
        };
        let run_id = self.runs.enqueue_run(root, request, options)?;
        self.publish_status();
        Some(run_id)
    }

    /// Makes the client request its code lenses again, although the status is unchanged.
    pub fn schedule_lens_refresh(&mut self) {
        if self.last_status.take().is_some() {
            self.schedule_deferred_updates();
        }
    }

    pub fn build_status(&self) -> WorkspaceStatus {
        let packages = self.packages.iter().map(|(root, package)| {
            build_package_status(root, package, &self.documents, self.runs.is_running(root))
        });
        WorkspaceStatus { packages: packages.collect() }
    }

    /// The findings displayed in `path`, each with the root of its package.
    pub fn iter_findings<'a>(
        &'a self,
        path: &'a Path,
    ) -> impl Iterator<Item = (&'a Path, &'a Finding)> {
        self.packages.iter().flat_map(move |(root, package)| {
            let findings = package.findings.iter_file(&paths::to_relative(root, path));
            findings.map(move |finding| (root.as_path(), finding))
        })
    }

    /// The packages that contain `path`, innermost first, each with its root.
    pub fn iter_enclosing_packages(
        &self,
        path: &Path,
    ) -> impl Iterator<Item = (&Path, &PackageState)> {
        let packages = path.ancestors().filter_map(|it| self.packages.get_key_value(it));
        packages.map(|(root, package)| (root.as_path(), package))
    }

    /// The innermost package that contains `path`. If that has no manifest, an outer one that has
    /// `path` as a gate or as a gate's test takes precedence.
    pub fn find_package_state(&self, path: &Path) -> Option<&PackageState> {
        let (_, innermost) = self.iter_enclosing_packages(path).next()?;
        let outer = self.iter_enclosing_packages(path).find(|(_, state)| state.has_manifest);
        let owner = outer.filter(|(root, state)| {
            let file = paths::to_relative(root, path);
            !innermost.has_manifest
                && state.package.as_ref().is_some_and(|it| it.find_gate_for_file(&file).is_some())
        });
        Some(owner.map_or(innermost, |(_, state)| state))
    }

    /// The package of `path`, its results, and `path` relative to its root.
    pub fn find_package(&self, path: &Path) -> Option<(&Package, &ResultsView, String)> {
        let PackageState { package, results, .. } = self.find_package_state(path)?;
        let package = package.as_ref()?;
        Some((package, results, paths::to_relative(&package.root, path)))
    }

    /// Skips the packages with an invalid manifest.
    pub fn iter_valid_packages(&self) -> impl Iterator<Item = &Package> {
        self.packages.values().filter_map(|state| state.package.as_ref())
    }

    fn has_backlog(&self) -> bool {
        !self.unpublished_paths.is_empty() || self.packages.values().any(PackageState::has_backlog)
    }

    fn is_quiescent(&self) -> bool {
        self.unpublished_paths.is_empty()
            && self.packages.values().all(PackageState::is_quiescent)
            && !self.runs.is_shutting_down()
    }

    /// Updates `packages`. Returns the files in which a removed package had diagnostics.
    fn discover_packages(&mut self) -> Vec<PathBuf> {
        let roots = discover_roots(&self.documents);
        for root in &roots {
            self.packages
                .entry(root.clone())
                .or_insert_with(|| PackageState::new(root, &self.documents.vfs));
        }
        let removed = self.packages.extract_if(.., |root, _| !roots.contains(root));
        removed.flat_map(|(_, package)| package.into_published_paths()).collect()
    }

    fn start_results_loads(&mut self) {
        for (root, package) in &mut self.packages {
            let Some(load_snapshot) = package.start_results_load() else { continue };
            let (root, send_event) = (root.clone(), self.send_event.clone());
            threads::spawn_background_task(move || {
                let snapshot = catch_unwind(AssertUnwindSafe(load_snapshot));
                send_event(BackgroundEvent::ResultsLoaded { root, snapshot });
            });
        }
    }

    fn process_backlog(&mut self) {
        let start_time = Instant::now();
        while start_time.elapsed() < BACKLOG_TIME_SLICE && self.has_backlog() {
            if let Some(package) = self.packages.values_mut().find(|it| it.has_backlog()) {
                package.update_next_backlog_gate();
            }
            self.publish_diagnostics(BTreeSet::new());
        }
    }

    /// Publishes `dirty_paths` and the files whose findings have changed, open documents first.
    fn publish_diagnostics(&mut self, mut dirty_paths: BTreeSet<PathBuf>) {
        dirty_paths.extend(self.packages.values_mut().flat_map(PackageState::take_changed_paths));
        let (open, closed): (Vec<_>, Vec<_>) =
            dirty_paths.into_iter().partition(|path| self.documents.is_open(path));
        self.unpublished_paths.extend(closed);
        let batch = std::iter::from_fn(|| self.unpublished_paths.pop_first());
        for path in Vec::from_iter(open.into_iter().chain(batch.take(CLOSED_FILES_PER_BATCH))) {
            let (uri, version) = (self.documents.get_uri(&path), self.documents.get_version(&path));
            let params =
                PublishDiagnosticsParams::new(uri, self.collect_diagnostics(&path), version);
            self.diagnostics.publish_if_changed(path, params, &self.client);
        }
    }

    fn collect_diagnostics(&self, path: &Path) -> Vec<Diagnostic> {
        let findings = Vec::from_iter(self.iter_findings(path));
        if findings.is_empty() {
            return Vec::new();
        }
        let source = self.documents.read_source(path);
        let converter = self.documents.create_converter(path, &source);
        let style = match self.features.related_information {
            true => GroupStyle::RelatedLocations,
            false => GroupStyle::MessageLines,
        };
        let mut diagnostics = Vec::new();
        for package_findings in findings.chunk_by(|left, right| left.0 == right.0) {
            let root = package_findings[0].0;
            let grouped = group_survivors(package_findings.iter().map(|it| it.1), style);
            diagnostics.extend(grouped.iter().map(|finding| {
                to_diagnostic(finding, root, &converter, &self.documents, self.features)
            }));
        }
        diagnostics
    }

    /// If the status has changed, sends it and asks the client to refresh its code lenses.
    fn publish_status(&mut self) {
        let ClientFeatures { status_notifications, code_lens_refresh, .. } = self.features;
        if !status_notifications && !code_lens_refresh {
            return;
        }
        let status = self.build_status();
        if self.last_status.as_ref() == Some(&status) {
            return;
        }
        if status_notifications {
            self.client.send_untyped_notification(STATUS_METHOD, &status);
        }
        if code_lens_refresh {
            self.client.send_request::<CodeLensRefresh>((), drop);
        }
        self.last_status = Some(status);
    }
}

/// Open gates are updated immediately instead of waiting in the backlog.
fn update_open_gates(documents: &DocumentStore, root: &Path, package: &mut PackageState) {
    for path in documents.iter_open_paths().filter(|path| path.starts_with(root)) {
        package.update_gate_findings(&paths::to_relative(root, path));
    }
}

/// Whether `path` may configure the package at `root`, as a local dependency's pubspec also does.
fn is_possible_config_file(path: &Path, root: &Path) -> bool {
    if path.ends_with(manifest::FILE) { path.parent() == Some(root) } else { !is_dart_file(path) }
}

fn is_dart_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "dart")
}
