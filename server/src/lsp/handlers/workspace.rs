//! `workspace/didChangeConfiguration`, `didChangeWorkspaceFolders` and `didChangeWatchedFiles`.

use lsp_types::{
    DidChangeConfigurationParams, DidChangeWatchedFilesParams, DidChangeWorkspaceFoldersParams,
    MessageType,
};
use serde::Deserialize;
use serde_json::Value;

use crate::lsp::protocol::config::Settings;
use crate::lsp::state::GlobalState;
use crate::project::STATE_DIRECTORY;

pub fn handle_configuration_change(state: &mut GlobalState, params: DidChangeConfigurationParams) {
    apply_settings(state, &params.settings["dartGates"]);
    state.schedule_lens_refresh();
}

pub fn handle_folders_change(state: &mut GlobalState, params: DidChangeWorkspaceFoldersParams) {
    state.documents.update_workspace_folders(&params.event);
    state.schedule_reload();
}

pub fn handle_watched_files_change(state: &mut GlobalState, params: DidChangeWatchedFilesParams) {
    // A mutation run writes many Dart files to the state directory.
    if params.changes.iter().any(|change| !change.uri.path().contains(STATE_DIRECTORY)) {
        state.schedule_disk_poll();
    }
}

/// Keeps the current settings if `json` is invalid, with a warning if it is an object.
pub fn apply_settings(state: &mut GlobalState, json: &Value) {
    match Settings::deserialize(json) {
        Ok(settings) => state.settings = settings,
        Err(error) if json.is_object() => {
            let message = format!("the settings were ignored: {error}");
            state.client.show_message(MessageType::WARNING, &message);
        }
        Err(_) => {}
    }
}
