//! `textDocument/documentLink`: links from the manifest to the files and mutants that it names.

use lsp_types::{DocumentLink, DocumentLinkParams};

use crate::lsp::state::GlobalState;
use crate::manifest::{self, TestGlob};
use crate::text::Span;

pub fn handle_document_link(
    state: &GlobalState,
    params: DocumentLinkParams,
) -> Option<Vec<DocumentLink>> {
    let path = state.documents.resolve_uri(&params.text_document.uri)?;
    let (package, results, _) =
        state.find_package(&path).filter(|(_, _, file)| file == manifest::FILE)?;
    let source = state.documents.read_source(&path);
    let converter = state.documents.create_converter(&path, &source);
    let build_link = |span: Span, file: &str, line: Option<usize>| {
        let mut target = state.documents.get_uri(&package.to_absolute_path(file));
        target.set_fragment(line.map(|line| format!("L{line}")).as_deref());
        let range = converter.to_lsp_range(span);
        DocumentLink { range, target: Some(target), tooltip: None, data: None }
    };
    let mut links = Vec::new();
    for candidate in &package.manifest.candidates {
        if package.is_file(&candidate.path) {
            links.push(build_link(candidate.span, &candidate.path, None));
        }
    }
    for gate in package.gates.iter().filter(|gate| package.is_file(&gate.path)) {
        links.push(build_link(gate.span, &gate.path, None));
        for TestGlob { glob, span, .. } in gate.test_globs.iter().filter(|it| !it.is_negated) {
            let tests = package.expand_test_glob(&gate.path, glob);
            links.extend(tests.first().map(|test| build_link(*span, test, None)));
        }
        if gate.allowances.is_empty() {
            continue;
        }
        let gate_source = package.read_source(&gate.path).unwrap_or_default();
        let mutants = results.locate_retained_mutants(&gate.path, &gate_source);
        for allowance in &gate.allowances {
            let matched = mutants.iter().find(|(_, mutant)| mutant.matches_allowance(allowance));
            let line = matched.map(|(span, _)| span.start.line);
            links.push(build_link(allowance.original_span, &gate.path, line));
        }
    }
    Some(links)
}
