//! Builds the code actions that edit a file, create a file or run a command.

use std::path::Path;

use lsp_types::{CodeAction, CodeActionKind, Command};
use serde_json::json;

use crate::lsp::handlers::file_edit::FileEdit;
use crate::lsp::protocol::ext::{CREATE_DIRECTORY, SHOW_EDIT};
use crate::lsp::state::GlobalState;
use crate::text::Edit;

pub fn build_edit_action(
    state: &GlobalState,
    title: String,
    path: &Path,
    edits: impl IntoIterator<Item = Edit>,
) -> CodeAction {
    to_action(title, FileEdit::new(state, path, edits), SHOW_EDIT)
}

pub fn build_create_file_action(
    state: &GlobalState,
    title: String,
    path: &Path,
    text: String,
) -> Option<CodeAction> {
    // Neovim does not create the parent directory of a new file.
    let command = if path.parent()?.exists() { SHOW_EDIT } else { CREATE_DIRECTORY };
    Some(to_action(title, FileEdit::create_file(state, path, text)?, command))
}

/// The client runs `command` after the edit, with the URI of the file and the cursor's range.
pub fn to_action(title: String, FileEdit { edit, cursor }: FileEdit, command: &str) -> CodeAction {
    let arguments = vec![json!(cursor.uri), json!(cursor.range)];
    let action = build_command_action(Command::new(title, command.into(), Some(arguments)));
    CodeAction { edit: Some(edit), ..action }
}

pub fn build_command_action(command: Command) -> CodeAction {
    let (title, kind) = (command.title.clone(), Some(CodeActionKind::QUICKFIX));
    CodeAction { title, kind, command: Some(command), ..CodeAction::default() }
}
