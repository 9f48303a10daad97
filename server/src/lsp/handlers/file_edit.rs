//! Workspace edits of one file, and how the user is shown an edit of a file that may not be visible.

use std::path::Path;

use lsp_types::request::ShowDocument;
use lsp_types::{
    CreateFile, CreateFileOptions, DocumentChangeOperation, DocumentChanges, Location, MessageType,
    OneOf, OptionalVersionedTextDocumentIdentifier, Position, Range, ResourceOp,
    ShowDocumentParams, TextDocumentEdit, TextEdit, WorkspaceEdit,
};

use crate::lsp::state::GlobalState;
use crate::text::Edit;

pub struct FileEdit {
    pub edit: WorkspaceEdit,
    /// Where the cursor belongs after the edit.
    pub cursor: Location,
}

impl FileEdit {
    pub fn new(state: &GlobalState, path: &Path, edits: impl IntoIterator<Item = Edit>) -> Self {
        let changes = state.documents.to_text_edits(path, edits);
        let first = changes.values().flatten().min_by_key(|edit| edit.range.start);
        let cursor =
            Location::new(state.documents.get_uri(path), first.map_or_default(find_cursor));
        Self { edit: WorkspaceEdit::new(changes), cursor }
    }

    /// Returns `None` if `path` exists, or if the client cannot create files. A file created before
    /// the edit is applied is not truncated.
    pub fn create_file(state: &GlobalState, path: &Path, text: String) -> Option<Self> {
        let exists = path.symlink_metadata().is_ok() || state.documents.is_open(path);
        if exists || !state.features.create_file {
            return None;
        }
        let (uri, insertion) =
            (state.documents.get_uri(path), TextEdit::new(Range::default(), text));
        let cursor = Location::new(uri.clone(), find_cursor(&insertion));
        let options = Some(CreateFileOptions { overwrite: None, ignore_if_exists: Some(true) });
        let create_file =
            ResourceOp::Create(CreateFile { uri: uri.clone(), options, annotation_id: None });
        let insert_text = TextDocumentEdit {
            text_document: OptionalVersionedTextDocumentIdentifier { uri, version: None },
            edits: vec![OneOf::Left(insertion)],
        };
        let operations = vec![
            DocumentChangeOperation::Op(create_file),
            DocumentChangeOperation::Edit(insert_text),
        ];
        let document_changes = Some(DocumentChanges::Operations(operations));
        Some(Self { edit: WorkspaceEdit { document_changes, ..WorkspaceEdit::default() }, cursor })
    }
}

/// Returns the function that opens the edited file at `cursor`, or that names the file if the client
/// cannot open it.
pub fn prepare_show_edit(state: &GlobalState, cursor: Location) -> impl FnOnce() + Send + use<> {
    let (client, can_show_document) = (state.client.clone(), state.features.show_document);
    let path = state.documents.resolve_uri(&cursor.uri).unwrap_or_default();
    let name = path.file_name().unwrap_or_default().display();
    let message =
        format!("edited {name} at line {}. Review and save it", cursor.range.start.line + 1);
    move || {
        if !can_show_document {
            return client.show_message(MessageType::INFO, &message);
        }
        let Location { uri, range } = cursor;
        let params = ShowDocumentParams {
            uri,
            external: None,
            take_focus: Some(true),
            selection: Some(range),
        };
        client.clone().send_request::<ShowDocument>(params, move |response| {
            if !response.is_ok_and(|result| result.success) {
                client.show_message(MessageType::INFO, &message);
            }
        });
    }
}

/// In the new text: inside the first empty JSON value, which the user must fill in, or else at the
/// first character after any separator.
fn find_cursor(TextEdit { range, new_text }: &TextEdit) -> Range {
    const REQUIRED_KEYS: [&str; 4] = ["decides", "impact", "blocker", "reason"];
    let find_empty_value = |key| {
        let member = format!("\"{key}\": \"\"");
        new_text.find(&member).map(|start| start + member.len() - 1)
    };
    let offset = (REQUIRED_KEYS.into_iter().find_map(find_empty_value))
        .or_else(|| new_text.find(|it: char| !it.is_whitespace() && it != ','));
    let prefix = &new_text[..offset.unwrap_or(0)];
    let Position { line, character } = range.start;
    let position = match prefix.rsplit_once('\n') {
        Some((lines, last)) => Position::new(
            line + 1 + lines.matches('\n').count() as u32,
            last.chars().count() as u32,
        ),
        None => Position::new(line, character + prefix.chars().count() as u32),
    };
    Range::new(position, position)
}
