//! The thread that owns `GlobalState`. It runs tasks in order, polls the disk, and recovers from
//! panics.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use lsp_types::MessageType;
use tokio::sync::oneshot;
use tower_lsp::jsonrpc::{Error, Result};

use crate::lsp::handlers::background::handle_event;
use crate::lsp::protocol::client::Client;
use crate::lsp::state::{EventSender, GlobalState, StateTask};
use crate::lsp::threads;

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(700);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(10);
/// Within those bounds, the interval is the duration of the last disk poll times this factor.
const POLL_INTERVAL_FACTOR: u32 = 300;

/// Sends tasks to the main loop, which runs them in the order sent.
#[derive(Clone)]
pub struct MainLoopHandle(mpsc::Sender<StateTask>);

impl MainLoopHandle {
    pub fn spawn(client: Client) -> Self {
        let (sender, tasks) = mpsc::channel();
        let handle = Self(sender.clone());
        let send_event: EventSender =
            Arc::new(move |event| handle.send_task(|state| handle_event(state, event)));
        let state = GlobalState::new(client, send_event);
        threads::spawn_thread(move || MainLoop { state, has_panicked: false }.run(&tasks));
        Self(sender)
    }

    pub fn send_task(&self, task: impl FnOnce(&mut GlobalState) + Send + 'static) {
        _ = self.0.send(Box::new(task));
    }

    /// Runs `query` after the pending edits are analyzed. A panic returns an internal error.
    pub async fn query_state<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut GlobalState) -> T + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = oneshot::channel();
        self.send_task(|state| {
            state.process_changes();
            _ = sender.send(query(state));
        });
        receiver.await.map_err(|_| Error::internal_error())
    }

    /// Also waits for results that are loading. Later edits may be applied first, so `query` must
    /// not depend on a position.
    pub async fn query_when_quiescent<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut GlobalState) -> T + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = oneshot::channel();
        self.send_task(|state| state.run_when_quiescent(|state| _ = sender.send(query(state))));
        receiver.await.map_err(|_| Error::internal_error())
    }
}

struct MainLoop {
    state: GlobalState,
    has_panicked: bool,
}

impl MainLoop {
    fn run(mut self, tasks: &Receiver<StateTask>) {
        let mut next_poll = Instant::now() + MIN_POLL_INTERVAL;
        loop {
            let deadline = self.state.get_next_deadline().unwrap_or(next_poll).min(next_poll);
            let first_task = tasks.recv_timeout(deadline.saturating_duration_since(Instant::now()));
            for task in first_task.into_iter().chain(tasks.try_iter()) {
                self.run_task(task);
            }
            self.run_task(GlobalState::run_pending_work);
            if next_poll <= Instant::now() {
                let start_time = Instant::now();
                self.run_task(GlobalState::poll_disk);
                let interval = POLL_INTERVAL_FACTOR * start_time.elapsed();
                next_poll = Instant::now() + interval.clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL);
                self.run_task(GlobalState::run_pending_work);
            }
        }
    }

    /// A panic aborts only `task`. Only the first panic is shown to the user, because each
    /// keystroke may repeat it.
    fn run_task(&mut self, task: impl FnOnce(&mut GlobalState)) {
        if catch_unwind(AssertUnwindSafe(|| task(&mut self.state))).is_ok() {
            return;
        }
        self.state.is_poisoned = true;
        let message = "internal error; diagnostics may be incomplete. See the server's log";
        if self.has_panicked {
            self.state.client.log_message(message);
        } else {
            self.state.client.show_message(MessageType::ERROR, message);
        }
        self.has_panicked = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lsp::protocol::transport::MessageWriter;
    use crate::testing::TestProject;

    #[tokio::test]
    async fn panic_aborts_one_task_and_next_change_restores_state() {
        let project = TestProject::new("", "=== lib/tax.dart\nimport 'dart:io';\n");
        let root = project.package.root.clone();
        let test_path = root.join("test/tax_test.dart");
        let output_file = tempfile::NamedTempFile::new().unwrap();
        let writer = MessageWriter::spawn(output_file.reopen().unwrap());
        let main_loop = MainLoopHandle::spawn(Client::new(writer.clone()));
        main_loop.send_task(|state| {
            state.documents.workspace_folders.push(root);
            state.schedule_reload();
            state.process_changes();
        });
        for _ in 0..2 {
            let response = main_loop.query_state(|state| {
                state.packages.clear();
                panic!("injected panic");
            });
            assert_eq!(response.await, Err::<(), _>(Error::internal_error()));
        }
        main_loop.send_task(|state| state.record_edit(test_path));
        let status =
            main_loop.query_when_quiescent(|state| serde_json::json!(state.build_status()));
        assert_eq!(status.await.unwrap()["packages"][0]["errors"], 1);
        writer.flush(Duration::from_secs(60));
        let output = std::fs::read_to_string(output_file.path()).unwrap();
        assert_eq!(output.matches("window/showMessage").count(), 1);
    }
}
