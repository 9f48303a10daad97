//! The code actions that add a file to the manifest's `gates` or `candidates`. Their edits leave the
//! descriptions empty. `data` has the command for a client that prompts for those.

use std::path::{Path, PathBuf};

use lsp_types::{CodeAction, CodeActionKind};
use serde_json::json;

use super::builders::to_action;
use crate::lsp::handlers::manifest_entry::{EntryKind, EntryTarget};
use crate::lsp::protocol::ext::{ADD_ENTRY_KIND, SHOW_EDIT};
use crate::lsp::state::GlobalState;
use crate::manifest;

/// The actions that make `path` a gate or a candidate, or that promote it if it is a candidate. In
/// the manifest they apply to the candidate on `line`. There, and if `is_on_survivor`, the action
/// that makes a gate is a quick-fix.
pub fn collect_entry_actions(
    state: &GlobalState,
    path: &Path,
    line: usize,
    is_on_survivor: bool,
) -> Vec<CodeAction> {
    let candidate = find_candidate_on_line(state, path, line);
    let is_quick_fix = is_on_survivor || candidate.is_some();
    let path = candidate.as_deref().unwrap_or(path);
    let Ok(target) = EntryTarget::new(state, path) else { return Vec::new() };
    let uri = state.documents.get_uri(path);
    let (gate_title, gate_arguments) = match target.list_promotion_arguments(&uri) {
        Some(arguments) => (format!("Promote {} to a gate", target.file), arguments),
        None => ("Make this file a gate".into(), vec![json!(uri)]),
    };
    let build_action = |(kind, title, data)| {
        let action = to_action(title, target.build_edit(state, kind, ["", ""], false)?, SHOW_EDIT);
        let is_quick_fix = is_quick_fix && kind == EntryKind::Gate;
        let kind = if is_quick_fix { CodeActionKind::QUICKFIX } else { ADD_ENTRY_KIND };
        Some(CodeAction { kind: Some(kind), data: Some(data), ..action })
    };
    let actions = [
        (EntryKind::Gate, gate_title, json!({"addGate": gate_arguments})),
        (EntryKind::Candidate, "Make this file a candidate".into(), json!({"addCandidate": [uri]})),
    ];
    actions.into_iter().filter_map(build_action).collect()
}

/// Returns `None` unless `path` is a manifest.
fn find_candidate_on_line(state: &GlobalState, path: &Path, line: usize) -> Option<PathBuf> {
    let (package, ..) = state.find_package(path).filter(|(.., file)| file == manifest::FILE)?;
    let candidate = package.manifest.candidates.iter().find(|it| it.span.start.line == line)?;
    package.is_file(&candidate.path).then(|| package.to_absolute_path(&candidate.path))
}
