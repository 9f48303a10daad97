//! Queues the runs of each package. They execute one at a time, on a thread that keeps the
//! package's `Engine` resident.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use lsp_types::ProgressToken;

use super::execution::execute_request;
use super::outcome::RunOutcome;
use super::progress::ProgressReporter;
use super::request::RunRequest;
use crate::engine::Engine;
use crate::lsp::protocol::client::{Client, Responder};
use crate::lsp::protocol::config::Settings;
use crate::lsp::protocol::ext::RunResponse;
use crate::lsp::threads;
use crate::mutation::LocatedMutant;
use crate::platform;
use crate::process::OutputMode;
use crate::process::cancellation::CancellationToken;
use crate::run_context::{RunContext, RunEvent};

const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_mins(5);

/// Increases in queueing order.
pub type RunId = usize;

/// What the threads of a [`RunQueue`] report to its owner.
pub enum QueueEvent {
    SurvivorFound(Box<Survivor>),
    /// The owner must call `mark_finished`, and later `remove_run` and `report_completion`.
    RunFinished(RunId, Box<RunOutcome>),
    /// The owner must call `record_thread_exit`.
    ThreadExited,
}

/// A mutant that has survived in a run that is still in progress.
pub struct Survivor {
    pub run_id: RunId,
    pub gate: String,
    /// The gate's text as the run has read it.
    pub text: String,
    pub mutant: LocatedMutant,
}

pub struct RunOptions {
    pub settings: Settings,
    pub sdk_path: Option<PathBuf>,
    /// The `workDoneToken` of the client's request.
    pub client_token: Option<ProgressToken>,
    /// Whether the client accepts server-created progress tokens.
    pub can_create_token: bool,
}

/// Returns the engine's idle timeout.
type EngineTask = Box<dyn FnOnce(&mut Engine) -> Duration + Send>;

pub struct RunQueue {
    client: Client,
    emit_event: Arc<dyn Fn(QueueEvent) + Send + Sync>,
    /// The channel to each package's thread, by package root.
    senders: HashMap<PathBuf, mpsc::Sender<EngineTask>>,
    thread_count: usize,
    is_shut_down: bool,
    last_id: RunId,
    /// The runs that are queued, executing, or finished with results not yet published.
    active_runs: BTreeMap<RunId, ActiveRun>,
    pending_commands: Vec<PendingCommand>,
}

struct ActiveRun {
    root: PathBuf,
    request: RunRequest,
    cancellation: CancellationToken,
    progress: Arc<ProgressReporter>,
    has_client_token: bool,
    is_finished: bool,
}

pub struct FinishedRun {
    pub root: PathBuf,
    id: RunId,
    progress: Arc<ProgressReporter>,
}

/// A command whose response is sent when the last of its runs has completed.
struct PendingCommand {
    responder: Responder,
    responses: BTreeMap<RunId, Option<RunResponse>>,
}

impl RunQueue {
    pub fn new(client: Client, emit_event: impl Fn(QueueEvent) + Send + Sync + 'static) -> Self {
        Self {
            client,
            emit_event: Arc::new(emit_event),
            senders: HashMap::new(),
            thread_count: 0,
            is_shut_down: false,
            last_id: 0,
            active_runs: BTreeMap::new(),
            pending_commands: Vec::new(),
        }
    }

    /// Returns `None` after `shut_down`.
    pub fn enqueue_run(
        &mut self,
        root: &Path,
        request: RunRequest,
        options: RunOptions,
    ) -> Option<RunId> {
        if self.is_shut_down {
            return None;
        }
        self.last_id += 1;
        let run_id = self.last_id;
        let run = ActiveRun {
            root: root.to_owned(),
            request: request.clone(),
            cancellation: CancellationToken::default(),
            progress: self.start_progress(run_id, request.format_title(), &options),
            has_client_token: options.client_token.is_some(),
            is_finished: false,
        };
        let RunOptions { settings, sdk_path, .. } = options;
        let context = RunContext {
            cancel: run.cancellation.clone(),
            output: OutputMode::Captured,
            configured_sdk: sdk_path,
            observer: self.create_observer(run_id, run.progress.clone()),
        };
        self.active_runs.insert(run_id, run);
        let (emit_event, package_root) = (self.emit_event.clone(), root.to_owned());
        let task = move |engine: &mut Engine| {
            let outcome = execute_request(&request, engine, &package_root, &settings, &context);
            emit_event(QueueEvent::RunFinished(run_id, outcome.into()));
            settings.keep_warm_seconds.map_or(DEFAULT_IDLE_TIMEOUT, Duration::from_secs)
        };
        self.send_task(root, Box::new(task));
        Some(run_id)
    }

    /// Responds through `responder` once all of `run_ids` have completed.
    pub fn defer_response(&mut self, run_ids: Vec<RunId>, responder: Responder) {
        let responses = run_ids.into_iter().map(|run_id| (run_id, None)).collect();
        self.pending_commands.push(PendingCommand { responder, responses });
    }

    pub fn get_last_id(&self) -> RunId {
        self.last_id
    }

    pub fn get_package_root(&self, run_id: RunId) -> Option<&Path> {
        self.active_runs.get(&run_id).map(|run| run.root.as_path())
    }

    pub fn is_running(&self, root: &Path) -> bool {
        self.active_runs.values().any(|run| run.root == root)
    }

    /// Whether a run may still write the result files of the package at `root`.
    pub fn is_writing(&self, root: &Path) -> bool {
        self.active_runs.values().any(|run| run.root == root && !run.is_finished)
    }

    /// Records that the run writes no more files. It stays active until `remove_run`.
    pub fn mark_finished(&mut self, run_id: RunId) {
        self.active_runs.entry(run_id).and_modify(|run| run.is_finished = true);
    }

    /// Separate from `report_completion`, so that the status without this run can be sent first.
    pub fn remove_run(&mut self, run_id: RunId) -> FinishedRun {
        let run = self.active_runs.remove(&run_id).expect("a run finishes only once");
        FinishedRun { id: run_id, root: run.root, progress: run.progress }
    }

    /// Ends the progress of `run`, and responds to its command if no other run of it remains.
    pub fn report_completion(&mut self, run: FinishedRun, response: RunResponse) {
        run.progress.report_end(&response.message);
        let mut commands = self.pending_commands.iter_mut();
        if let Some(slot) = commands.find_map(|command| command.responses.get_mut(&run.id)) {
            *slot = Some(response);
        }
        let is_complete =
            |command: &mut PendingCommand| command.responses.values().all(Option::is_some);
        for command in self.pending_commands.extract_if(.., is_complete) {
            let merged = command.responses.into_values().flatten().reduce(RunResponse::merge);
            command.responder.send_result(merged);
        }
    }

    /// Returns the number of runs that had not finished.
    pub fn cancel_all_runs(&self) -> usize {
        let runs = self.active_runs.values().filter(|run| !run.is_finished);
        runs.inspect(|run| run.cancellation.cancel()).count()
    }

    pub fn cancel_by_token(&self, token: &ProgressToken) {
        for run in self.active_runs.values().filter(|run| run.progress.token == *token) {
            run.cancellation.cancel();
        }
    }

    /// Cancels the runs of every command that the client has cancelled. The client gets its
    /// response immediately, even if such a run is still queued behind another.
    pub fn remove_cancelled_commands(&mut self) {
        let is_cancelled = |command: &mut PendingCommand| command.responder.is_cancelled();
        for command in self.pending_commands.extract_if(.., is_cancelled) {
            let message = RunResponse::new_cancelled().message;
            for run in command.responses.keys().filter_map(|id| self.active_runs.get(id)) {
                run.cancellation.cancel();
                // A client token expires with the response. A server token lasts for the run.
                if run.has_client_token {
                    run.progress.report_end(&message);
                }
            }
        }
    }

    /// Adjusts `request`, which a save has caused, to the other runs at `root`, and cancels those
    /// that it replaces. `last_id` is that of the last run queued before the save. Returns `None`
    /// if later runs do all of its work.
    pub fn reconcile_save(
        &self,
        root: &Path,
        mut request: RunRequest,
        last_id: RunId,
    ) -> Option<RunRequest> {
        for (&run_id, run) in self.active_runs.iter().filter(|(_, run)| run.root == root) {
            if run_id <= last_id {
                if !run.is_finished && request.supersede(&run.request) {
                    run.cancellation.cancel();
                }
            } else if !request.subtract(&run.request) {
                return None;
            }
        }
        Some(request)
    }

    /// Cancels every run and rejects new ones. Each thread exits once its processes have.
    pub fn shut_down(&mut self) {
        self.is_shut_down = true;
        self.cancel_all_runs();
        self.senders.clear();
    }

    pub fn record_thread_exit(&mut self) {
        self.thread_count -= 1;
    }

    pub fn is_shutting_down(&self) -> bool {
        self.is_shut_down && self.thread_count > 0
    }

    fn start_progress(
        &self,
        run_id: RunId,
        title: String,
        options: &RunOptions,
    ) -> Arc<ProgressReporter> {
        let create_token = || ProgressToken::String(format!("dart-gates/{run_id}"));
        let token = options.client_token.clone().unwrap_or_else(create_token);
        let progress = ProgressReporter::new(self.client.clone(), token, title);
        if options.client_token.is_some() {
            progress.report_begin();
        } else if options.can_create_token {
            progress.clone().request_token();
        }
        progress
    }

    fn create_observer(
        &self,
        run_id: RunId,
        progress: Arc<ProgressReporter>,
    ) -> Arc<dyn Fn(RunEvent) + Send + Sync> {
        let (client, emit_event) = (self.client.clone(), self.emit_event.clone());
        Arc::new(move |event| match event {
            RunEvent::Note(message) | RunEvent::Warning(message) => client.log_message(message),
            RunEvent::MutantsPlanned(mutant_count) => progress.add_planned_mutants(mutant_count),
            RunEvent::MutantFinished { gate, text, mutant } => {
                progress.record_completed_mutant();
                if mutant.reported.status.is_survivor() {
                    let survivor = Survivor {
                        run_id,
                        gate: gate.into(),
                        text: text.into(),
                        mutant: mutant.clone(),
                    };
                    emit_event(QueueEvent::SurvivorFound(survivor.into()));
                }
            }
        })
    }

    /// Spawns the package's thread on first use.
    fn send_task(&mut self, root: &Path, task: EngineTask) {
        let sender = self.senders.entry(root.to_owned()).or_insert_with(|| {
            let (sender, tasks) = mpsc::channel();
            let emit_event = self.emit_event.clone();
            self.thread_count += 1;
            threads::spawn_thread(move || {
                run_engine_tasks(&tasks);
                emit_event(QueueEvent::ThreadExited);
            });
            sender
        });
        _ = sender.send(task);
    }
}

/// Reuses one `Engine` until it has been idle for the timeout that the last task returned.
fn run_engine_tasks(tasks: &mpsc::Receiver<EngineTask>) {
    platform::lower_thread_priority();
    while let Ok(first_task) = tasks.recv() {
        let mut engine = Engine::default();
        let mut idle_timeout = first_task(&mut engine);
        while let Ok(task) = tasks.recv_timeout(idle_timeout) {
            idle_timeout = task(&mut engine);
        }
    }
}
