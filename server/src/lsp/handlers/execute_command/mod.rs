//! `workspace/executeCommand`. Only this handler and run-on-save execute the project's code.

mod arguments;

use arguments::{ParsedCommand, parse_command};
use lsp_types::{ExecuteCommandParams, MessageType};
use tower_lsp::jsonrpc::ErrorCode;

use super::apply_edit::request_apply_edit;
use super::file_edit::prepare_show_edit;
use crate::lsp::protocol::client::{REQUEST_FAILED, Responder};
use crate::lsp::state::{GlobalState, PackageState};
use crate::text::format_count;

pub fn handle_execute_command(
    state: &mut GlobalState,
    params: ExecuteCommandParams,
    responder: Responder,
) {
    state.schedule_disk_poll();
    state.process_changes();
    match parse_command(state, &params.command, &params.arguments) {
        Err(reason) => responder.send_error(ErrorCode::InvalidParams, reason),
        Ok(ParsedCommand::Run(runs)) => {
            // The client's token serves the first run. The others get server-created tokens.
            let mut token = params.work_done_progress_params.work_done_token;
            let run_ids = (runs.into_iter())
                .filter_map(|(root, request)| state.start_run(&root, request, token.take()))
                .collect();
            state.runs.defer_response(run_ids, responder);
        }
        Ok(ParsedCommand::ApplyEdit { label, edit, cursor, response }) => {
            let show_edit = cursor.map(|cursor| prepare_show_edit(state, cursor));
            request_apply_edit(state, label, edit, |result| match result {
                Ok(()) => {
                    show_edit.into_iter().for_each(|show_edit| show_edit());
                    responder.send_result(response);
                }
                Err(reason) => responder.send_error(REQUEST_FAILED, reason),
            });
        }
        Ok(ParsedCommand::ShowEdit { cursor, new_directory }) => {
            if let Some(directory) = new_directory
                && let Err(error) = std::fs::create_dir_all(&directory)
            {
                let message = format!("cannot create {}: {error}", directory.display());
                return responder.send_error(REQUEST_FAILED, message);
            }
            prepare_show_edit(state, cursor)();
            responder.send_result(());
        }
        Ok(ParsedCommand::Cancel) => {
            let message = match state.runs.cancel_all_runs() {
                0 => "no run is in progress".into(),
                count => format!("cancelled {}", format_count(count, "run")),
            };
            state.client.show_message(MessageType::INFO, &message);
            responder.send_result(());
        }
        Ok(ParsedCommand::ClearResults) => clear_results(state, responder),
    }
}

fn clear_results(state: &mut GlobalState, responder: Responder) {
    // A run would write the results that it has loaded again.
    if state.packages.keys().any(|root| state.runs.is_running(root)) {
        return responder.send_error(REQUEST_FAILED, "cancel the run in progress first".into());
    }
    let result = state.packages.values_mut().try_for_each(PackageState::clear_ad_hoc_results);
    state.schedule_disk_poll();
    state.run_when_quiescent(|state| {
        state.run_deferred_updates();
        match result {
            Ok(()) => {
                state.client.show_message(MessageType::INFO, "cleared the results outside gates");
                responder.send_result(());
            }
            Err(error) => responder.send_error(REQUEST_FAILED, format!("{error:#}")),
        }
    });
}
