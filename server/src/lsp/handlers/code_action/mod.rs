//! `textDocument/codeAction`: selects the actions for a range, in a form that the client supports.

mod add_entry;
mod builders;
mod quick_fix;

use std::cmp::Reverse;
use std::path::Path;

use lsp_types::{
    CodeAction, CodeActionKind, CodeActionOrCommand, CodeActionParams, CodeActionResponse, Command,
};
use serde_json::json;

use crate::finding::{Finding, Subject};
use crate::lsp::protocol::capabilities::ClientFeatures;
use crate::lsp::protocol::ext::{APPLY_EDIT, SHOW_EDIT};
use crate::lsp::state::GlobalState;
use crate::lsp::state::diagnostics::{get_display_span, to_diagnostic};
use crate::text::{LineIndex, Span};

/// Editors send a request at each change of the selection, which may contain thousands of findings.
const MAX_FINDINGS: usize = 50;
/// One line may have a dozen survivors. The fixes of the others appear when the cursor is on them.
const MAX_MUTANTS: usize = 3;

pub fn handle_code_action(
    state: &GlobalState,
    params: CodeActionParams,
) -> Option<CodeActionResponse> {
    let CodeActionParams { text_document, range, context, .. } = params;
    let path = state.documents.resolve_uri(&text_document.uri)?;
    let source = state.documents.read_source(&path);
    let converter = state.documents.create_converter(&path, &source);
    let selection =
        Span { start: converter.to_position(range.start), end: converter.to_position(range.end) };
    let mut actions: Vec<CodeAction> = Vec::new();
    let findings = select_findings(state, &path, selection, &converter.lines);
    let nearest_mutant = findings.iter().position(|(_, finding)| is_mutant(finding));
    for (index, (root, finding)) in findings.into_iter().enumerate() {
        let is_nearest = Some(index) == nearest_mutant;
        let Some(package) = &state.packages[root].package else { continue };
        for fix in
            quick_fix::collect_quick_fixes(state, package, &path, &source, finding, is_nearest)
        {
            if !actions.iter().any(|action| is_duplicate(action, &fix)) {
                let diagnostic =
                    to_diagnostic(finding, root, &converter, &state.documents, state.features);
                actions.push(CodeAction { diagnostics: Some(vec![diagnostic]), ..fix });
            }
        }
    }
    let (line, is_on_survivor) = (selection.start.line, nearest_mutant.is_some());
    actions.extend(add_entry::collect_entry_actions(state, &path, line, is_on_survivor));
    // An edit of the current document is visible anyway.
    let uri = json!(state.documents.get_uri(&path));
    for action in &mut actions {
        action.command.take_if(|it| {
            it.command == SHOW_EDIT && it.arguments.iter().flatten().next() == Some(&uri)
        });
    }
    if let Some(requested_kinds) = context.only {
        actions.retain(|action| requested_kinds.iter().any(|kind| has_kind(action, kind)));
    }
    Some(
        actions
            .into_iter()
            .filter_map(|action| to_supported_action(action, state.features))
            .collect(),
    )
}

/// The findings on the lines of `selection`. One that has exactly its span comes first, then those
/// that start on its lines, and among equals those that overlap it, innermost first.
fn select_findings<'a>(
    state: &'a GlobalState,
    path: &'a Path,
    selection: Span,
    lines: &LineIndex,
) -> Vec<(&'a Path, &'a Finding)> {
    let mut findings: Vec<_> = state.iter_findings(path).collect();
    findings.retain(|(_, finding)| {
        let span = get_display_span(finding, lines);
        span.start.line <= selection.end.line && selection.start.line <= span.end.line
    });
    findings.sort_by_cached_key(|(_, finding)| {
        let span = get_display_span(finding, lines);
        let is_disjoint = span.end < selection.start || selection.end < span.start;
        let starts_above = span.start.line < selection.start.line;
        (span != selection, starts_above, is_disjoint, Reverse(span.start), span.end)
    });
    let mut mutant_spans = Vec::new();
    findings.retain(|(_, finding)| {
        // No cursor position tells the mutants of one span apart.
        let is_listed = mutant_spans.len() < MAX_MUTANTS || mutant_spans[0] == finding.span;
        mutant_spans.extend(is_mutant(finding).then_some(finding.span));
        is_listed || !is_mutant(finding)
    });
    findings.truncate(MAX_FINDINGS);
    findings
}

fn is_mutant(finding: &Finding) -> bool {
    matches!(finding.subject, Subject::Mutant(_))
}

/// A client without code action literals gets an `APPLY_EDIT` command instead of the edit.
fn to_supported_action(
    action: CodeAction,
    features: ClientFeatures,
) -> Option<CodeActionOrCommand> {
    match action {
        action if features.code_action_literals => Some(action.into()),
        CodeAction { edit: None, command, .. } => command.map(Into::into),
        CodeAction { title, edit, command, .. } if features.apply_edit => {
            let cursor = command.and_then(|command| command.arguments).unwrap_or_default();
            let arguments = [vec![json!(edit)], cursor].concat();
            Some(Command::new(title, APPLY_EDIT.into(), Some(arguments)).into())
        }
        _ => None,
    }
}

fn is_duplicate(left: &CodeAction, right: &CodeAction) -> bool {
    left.title == right.title && left.edit == right.edit && left.command == right.command
}

/// Also matches a sub-kind of `kind`: kinds form a hierarchy, separated by `.`.
fn has_kind(action: &CodeAction, kind: &CodeActionKind) -> bool {
    let suffix =
        action.kind.as_ref().and_then(|actual| actual.as_str().strip_prefix(kind.as_str()));
    *kind == CodeActionKind::EMPTY
        || suffix.is_some_and(|suffix| suffix.is_empty() || suffix.starts_with('.'))
}
