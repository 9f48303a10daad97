//! A run's `$/progress` notifications. None is sent before the client has accepted the token.

use std::sync::{Arc, Mutex};

use lsp_types::request::WorkDoneProgressCreate;
use lsp_types::{
    ProgressParams, ProgressParamsValue, ProgressToken, WorkDoneProgress, WorkDoneProgressBegin,
    WorkDoneProgressCreateParams, WorkDoneProgressEnd, WorkDoneProgressReport, notification,
};

use crate::lsp::protocol::client::Client;
use crate::project::lock_ignoring_poison;

/// The percentage points between two reports.
const REPORT_INTERVAL_PERCENT: u32 = 5;

pub struct ProgressReporter {
    pub token: ProgressToken,
    title: String,
    client: Client,
    state: Mutex<ProgressState>,
}

#[derive(Default)]
struct ProgressState {
    has_begun: bool,
    end_message: Option<String>,
    planned_count: usize,
    completed_count: usize,
    /// Never decreases, although `planned_count` grows with each gate.
    percentage: u32,
}

impl ProgressReporter {
    /// Sends nothing until `report_begin` or `request_token` is called.
    pub fn new(client: Client, token: ProgressToken, title: String) -> Arc<Self> {
        Arc::new(Self { token, title, client, state: Mutex::default() })
    }

    /// Asks the client to accept a server-created token, and begins if it does.
    pub fn request_token(self: Arc<Self>) {
        let params = WorkDoneProgressCreateParams { token: self.token.clone() };
        self.client.clone().send_request::<WorkDoneProgressCreate>(params, move |response| {
            if response.is_ok() {
                self.report_begin();
            }
        });
    }

    pub fn report_begin(&self) {
        let mut state = lock_ignoring_poison(&self.state);
        state.has_begun = true;
        self.send_progress(WorkDoneProgress::Begin(WorkDoneProgressBegin {
            title: self.title.clone(),
            cancellable: Some(true),
            message: None,
            percentage: Some(0),
        }));
        // The run may already have finished, and the client retains a token until its `end`.
        if let Some(message) = &state.end_message {
            self.send_end(message);
        }
    }

    pub fn add_planned_mutants(&self, mutant_count: usize) {
        lock_ignoring_poison(&self.state).planned_count += mutant_count;
    }

    pub fn record_completed_mutant(&self) {
        let mut state = lock_ignoring_poison(&self.state);
        state.completed_count += 1;
        let ProgressState { completed_count, planned_count, .. } = *state;
        let to_percent = |count: usize| (100 * count / planned_count.max(1)).min(100) as u32;
        let (old, new) = (to_percent(completed_count - 1), to_percent(completed_count));
        let is_visible = state.has_begun && state.end_message.is_none();
        if is_visible && new / REPORT_INTERVAL_PERCENT != old / REPORT_INTERVAL_PERCENT {
            state.percentage = state.percentage.max(new);
            self.send_progress(WorkDoneProgress::Report(WorkDoneProgressReport {
                cancellable: Some(true),
                message: Some(format!("{completed_count}/{planned_count} mutants")),
                percentage: Some(state.percentage),
            }));
        }
    }

    /// Calls after the first have no effect.
    pub fn report_end(&self, message: &str) {
        let mut state = lock_ignoring_poison(&self.state);
        if state.end_message.is_none() {
            state.end_message = Some(message.into());
            if state.has_begun {
                self.send_end(message);
            }
        }
    }

    fn send_end(&self, message: &str) {
        let end = WorkDoneProgressEnd { message: Some(message.into()) };
        self.send_progress(WorkDoneProgress::End(end));
    }

    fn send_progress(&self, progress: WorkDoneProgress) {
        let value = ProgressParamsValue::WorkDone(progress);
        let params = ProgressParams { token: self.token.clone(), value };
        self.client.send_notification::<notification::Progress>(&params);
    }
}
