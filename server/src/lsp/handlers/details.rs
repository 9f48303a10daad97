//! `dartGates/details`: every mutant, line and branch of one file, for clients with a custom view.

use lsp_types::TextDocumentIdentifier;
use serde_json::{Value, json};

use crate::lsp::results::SpanMap;
use crate::lsp::state::GlobalState;

/// Fits a side bar.
const MAX_EXCERPT_CHARS: usize = 32;

/// All positions refer to the file's current text.
pub fn handle_details(state: &GlobalState, document: TextDocumentIdentifier) -> Option<Value> {
    let path = state.documents.resolve_uri(&document.uri)?;
    let (package, results, file) = state.find_package(&path)?;
    let source = state.documents.read_source(&path);
    let converter = state.documents.create_converter(&path, &source);
    let mut mutants = Vec::new();
    for (span, mutant) in results.locate_all_mutants(package, &file, &source) {
        mutants.push(json!({
            "id": mutant.compute_handle(),
            "range": converter.to_lsp_range(span),
            "mutator": mutant.key.mutator,
            "original": mutant.key.original,
            "replacement": mutant.key.replacement,
            "status": mutant.reported.status,
            "allowed": mutant.is_allowed,
            "killed": results.is_killed(&file, &mutant),
            "change": mutant.key.format_change(MAX_EXCERPT_CHARS),
            "label": mutant.format_name(),
        }));
    }
    let (mut lines, mut branches) = (Vec::new(), Vec::new());
    if let Some(coverage) = results.get_coverage(&file)
        && let Some(measured_text) = results.get_measured_text(&file)
    {
        let span_map = SpanMap::new(measured_text, &source);
        let to_lsp_line = |line: i64| span_map.map_line(line.try_into().ok()?)?.checked_sub(1);
        for (&line, hit) in &coverage.lines {
            lines.extend(to_lsp_line(line).map(|line| json!({"line": line, "hit": hit})));
        }
        for (&(line, _), taken) in &coverage.branches {
            branches.extend(to_lsp_line(line).map(|line| json!({"line": line, "taken": taken})));
        }
    }
    let lists = [("mutants", mutants), ("lines", lines), ("branches", branches)];
    Some(lists.into_iter().collect())
}
