//! Handles the events of background threads.

use std::panic::resume_unwind;

use super::did_save::start_run_on_save;
use crate::fs::paths;
use crate::lsp::protocol::ext::{RUN_MESSAGE_METHOD, RunMessage};
use crate::lsp::runs::{QueueEvent, RunId, RunOutcome, Survivor};
use crate::lsp::state::{BackgroundEvent, GlobalState};

pub fn handle_event(state: &mut GlobalState, event: BackgroundEvent) {
    match event {
        BackgroundEvent::Queue(QueueEvent::SurvivorFound(survivor)) => {
            add_survivor(state, *survivor)
        }
        BackgroundEvent::Queue(QueueEvent::RunFinished(run_id, outcome)) => {
            finish_run(state, run_id, *outcome)
        }
        BackgroundEvent::Queue(QueueEvent::ThreadExited) => state.runs.record_thread_exit(),
        BackgroundEvent::ResultsLoaded { root, snapshot: Ok(snapshot) } => {
            state.finish_results_load(&root, Some(snapshot));
        }
        BackgroundEvent::ResultsLoaded { root, snapshot: Err(panic) } => {
            state.finish_results_load(&root, None);
            // The main loop reports it like a panic on its own thread.
            resume_unwind(panic);
        }
        BackgroundEvent::ResultsAffected { root, request, last_run_id } => {
            start_run_on_save(state, &root, request, last_run_id);
        }
    }
}

/// Displays `survivor` before its run has finished.
fn add_survivor(state: &mut GlobalState, survivor: Survivor) {
    if let Some(root) = state.runs.get_package_root(survivor.run_id)
        && let Some(package) = state.packages.get_mut(root)
    {
        package.add_survivor(survivor);
        state.schedule_deferred_updates();
    }
}

/// The client is told of the completion only after the result files that the run has written are
/// published, replacing its partial results.
fn finish_run(state: &mut GlobalState, run_id: RunId, outcome: RunOutcome) {
    let RunOutcome { response, message_type, cause, details, steps } = outcome;
    details.inspect(|details| state.client.log_message(details));
    state.runs.mark_finished(run_id);
    state.schedule_disk_poll();
    state.run_when_quiescent(move |state| {
        let run = state.runs.remove_run(run_id);
        if let Some(package) = state.packages.get_mut(&run.root) {
            package.remove_survivors(run_id);
            if let Err(error) = package.record_outcomes(steps) {
                state.client.log_message(&format!("{error:#}"));
            }
        }
        state.run_deferred_updates();
        if let Some(typ) = message_type {
            let location = cause.map(|(file, span)| {
                state.documents.to_location(&paths::join(&run.root, &file), span)
            });
            show_run_message(
                state,
                &RunMessage { typ, message: response.message.clone(), location },
            );
        }
        state.runs.report_completion(run, response);
    });
}

fn show_run_message(state: &GlobalState, message: &RunMessage) {
    match state.features.run_notifications {
        true => state.client.send_untyped_notification(RUN_MESSAGE_METHOD, message),
        false => state.client.show_message(message.typ, &message.message),
    }
}
