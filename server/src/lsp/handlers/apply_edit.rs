//! `workspace/applyEdit`, which the server sends for commands and renames.

use lsp_types::request::ApplyWorkspaceEdit;
use lsp_types::{ApplyWorkspaceEditParams, ApplyWorkspaceEditResponse, WorkspaceEdit};

use crate::lsp::state::GlobalState;

/// Asks the client to apply `edit`, and calls `on_result` with success or the failure reason.
pub fn request_apply_edit(
    state: &GlobalState,
    label: &str,
    edit: WorkspaceEdit,
    on_result: impl FnOnce(Result<(), String>) + Send + 'static,
) {
    if !state.features.apply_edit {
        return on_result(Err("the editor does not support workspace/applyEdit".into()));
    }
    let params = ApplyWorkspaceEditParams { label: Some(label.into()), edit };
    state.client.send_request::<ApplyWorkspaceEdit>(params, |response| {
        let reason = match response {
            Ok(ApplyWorkspaceEditResponse { applied: true, .. }) => return on_result(Ok(())),
            Ok(response) => response.failure_reason,
            Err(message) => Some(message),
        };
        let suffix = reason.map_or_default(|reason| format!(": {reason}"));
        on_result(Err(format!("the editor did not apply the edit{suffix}")));
    });
}
