//! `workspace/willRenameFiles` and `didRenameFiles`: updates the paths in the manifests.

use std::collections::HashMap;
use std::path::PathBuf;

use lsp_types::{FileRename, MessageType, RenameFilesParams, Url, WorkspaceEdit};

use super::apply_edit::request_apply_edit;
use crate::fs::paths;
use crate::lsp::protocol::client::Client;
use crate::lsp::state::GlobalState;
use crate::manifest;

pub fn handle_will_rename(state: &GlobalState, params: RenameFilesParams) -> Option<WorkspaceEdit> {
    build_rename_edit(state, &params.files).inspect(|_| announce_edit(&state.client))
}

/// For a client that does not support `willRenameFiles`.
pub fn handle_did_rename(state: &mut GlobalState, params: RenameFilesParams) {
    state.process_changes();
    let Some(edit) = build_rename_edit(state, &params.files) else { return };
    let client = state.client.clone();
    request_apply_edit(state, "Update renamed paths", edit, move |result| {
        let Err(reason) = result else { return announce_edit(&client) };
        let message = format!("{} still has the old path: {reason}", manifest::FILE);
        client.show_message(MessageType::WARNING, &message);
    });
}

/// The manifest is rarely visible during a rename.
fn announce_edit(client: &Client) {
    client.show_message(MessageType::INFO, &format!("updated the paths in {}", manifest::FILE));
}

fn build_rename_edit(state: &GlobalState, renames: &[FileRename]) -> Option<WorkspaceEdit> {
    let resolve_uri = |uri: &str| state.documents.resolve_uri(&Url::parse(uri).ok()?);
    let renames: Vec<(PathBuf, PathBuf)> = renames
        .iter()
        .filter_map(|rename| resolve_uri(&rename.old_uri).zip(resolve_uri(&rename.new_uri)))
        .collect();
    let mut changes = HashMap::new();
    for package in state.iter_valid_packages() {
        let to_package_path = |path| {
            Some(paths::to_relative(&package.root, path)).filter(|path| paths::is_plain(path))
        };
        let edits: Vec<_> = renames
            .iter()
            .filter_map(|(old, new)| to_package_path(old).zip(to_package_path(new)))
            .flat_map(|(old, new)| package.manifest.rename_path(&old, &new))
            .collect();
        if !edits.is_empty() {
            changes.extend(
                state.documents.to_text_edits(&package.to_absolute_path(manifest::FILE), edits),
            );
        }
    }
    (!changes.is_empty()).then(|| WorkspaceEdit::new(changes))
}
