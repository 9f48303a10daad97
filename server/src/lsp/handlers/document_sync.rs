//! `textDocument/didOpen`, `didChange` and `didClose`.

use lsp_types::{
    DidChangeTextDocumentParams, DidCloseTextDocumentParams, DidOpenTextDocumentParams,
};

use crate::lsp::state::GlobalState;

pub fn handle_did_open(state: &mut GlobalState, params: DidOpenTextDocumentParams) {
    if let Some(path) = state.documents.open_document(params.text_document) {
        state.record_open_or_close(path);
    }
}

pub fn handle_did_change(state: &mut GlobalState, params: DidChangeTextDocumentParams) {
    if let Some(path) = state.documents.change_document(params) {
        state.record_edit(path);
    }
}

pub fn handle_did_close(state: &mut GlobalState, params: DidCloseTextDocumentParams) {
    if let Some(path) = state.documents.close_document(&params.text_document.uri) {
        state.record_open_or_close(path);
    }
}
