//! `initialize`, `initialized` and `shutdown`.

use lsp_types::request::RegisterCapability;
use lsp_types::{InitializeResult, ServerInfo};

use super::workspace::apply_settings;
use crate::lsp::protocol::capabilities::{self, ClientFeatures};
use crate::lsp::protocol::config::RawInitializeParams;
use crate::lsp::state::GlobalState;
use crate::process::ProcessWatcher;

pub fn handle_initialize(state: &mut GlobalState, params: RawInitializeParams) -> InitializeResult {
    state.features =
        ClientFeatures::from_json(&params.capabilities, &params.initialization_options);
    state.documents.workspace_folders = params.resolve_workspace_folders();
    state.documents.encoding = state.features.encoding;
    // A server in a container cannot see the client's process.
    state.client_process = params.process_id.and_then(ProcessWatcher::from_pid);
    apply_settings(state, &params.initialization_options);
    let version = Some(env!("CARGO_PKG_VERSION").into());
    InitializeResult {
        capabilities: capabilities::build_server_capabilities(state.features),
        server_info: Some(ServerInfo { name: "dart-gates".into(), version }),
    }
}

/// Before `initialized`, a server must not publish diagnostics or send requests.
pub fn handle_initialized(state: &mut GlobalState) {
    state.schedule_reload();
    if state.features.watched_files {
        let registration = capabilities::build_watcher_registration();
        state.client.send_request::<RegisterCapability>(registration, drop);
    }
}

pub fn handle_shutdown(state: &mut GlobalState) {
    state.is_shutdown_requested = true;
    state.runs.shut_down();
    state.packages.values().for_each(|package| package.prepare_outline_save()());
}
