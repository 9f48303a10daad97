//! The open documents, and the URIs by which the client identifies files.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lsp_types::{
    DidChangeTextDocumentParams, Location, TextDocumentContentChangeEvent, TextDocumentItem,
    TextEdit, Url, WorkspaceFoldersChangeEvent,
};
use ropey::Rope;

use crate::lsp::protocol::convert::{self, Encoding, PositionConverter};
use crate::project::{Source, Vfs};
use crate::text::{Edit, Span};

#[derive(Default)]
pub struct DocumentStore {
    pub vfs: Arc<Vfs>,
    pub encoding: Encoding,
    pub workspace_folders: Vec<PathBuf>,
    /// Through symlinks, a file may be open under several URIs. The most recently updated document
    /// is last, and provides the text.
    documents_by_path: HashMap<PathBuf, Vec<Document>>,
    /// An open document keeps its path, even if a symlink in that path changes.
    paths_by_uri: HashMap<Url, PathBuf>,
    /// Memoizes `Url::from_file_path`, since the import chains of all gates name the same files.
    default_uris: RefCell<HashMap<OsString, Url>>,
}

struct Document {
    uri: Url,
    version: i32,
    rope: Rope,
}

impl DocumentStore {
    /// An editor may resolve a symlink in only one of `uri` and its workspace folder. The returned
    /// path then starts with the workspace folder's path.
    pub fn resolve_uri(&self, uri: &Url) -> Option<PathBuf> {
        if let Some(path) = self.paths_by_uri.get(uri) {
            return Some(path.clone());
        }
        let path = convert::to_path(uri)?;
        if self.find_workspace_folder(&path).is_some() {
            return Some(path);
        }
        Some(
            self.workspace_folders
                .iter()
                .find_map(|folder| rebase_path(&path, folder))
                .unwrap_or(path),
        )
    }

    pub fn find_workspace_folder(&self, path: &Path) -> Option<&Path> {
        self.workspace_folders.iter().map(PathBuf::as_path).find(|folder| path.starts_with(folder))
    }

    pub fn update_workspace_folders(&mut self, event: &WorkspaceFoldersChangeEvent) {
        let removed = convert::to_folder_paths(&event.removed);
        self.workspace_folders.retain(|folder| !removed.contains(folder));
        self.workspace_folders.extend(convert::to_folder_paths(&event.added));
    }

    pub fn iter_open_paths(&self) -> impl Iterator<Item = &Path> {
        self.documents_by_path.keys().map(PathBuf::as_path)
    }

    pub fn is_open(&self, path: &Path) -> bool {
        self.documents_by_path.contains_key(path)
    }

    pub fn get_uri(&self, path: &Path) -> Url {
        match self.get_document(path) {
            Some(document) => document.uri.clone(),
            None => (self.default_uris.borrow_mut().entry(path.into()))
                .or_insert_with(|| Url::from_file_path(path).expect("document paths are absolute"))
                .clone(),
        }
    }

    pub fn get_version(&self, path: &Path) -> Option<i32> {
        self.get_document(path).map(|document| document.version)
    }

    /// The editor's buffer or else the file on disk. Empty if neither can be read.
    pub fn read_source(&self, path: &Path) -> Arc<Source> {
        self.vfs.read_source(path).unwrap_or_default()
    }

    /// `source` must be the result of [`read_source`](Self::read_source) for `path`.
    pub fn create_converter<'a>(&self, path: &Path, source: &'a Source) -> PositionConverter<'a> {
        PositionConverter::new(&source.text, self.encoding, self.is_open(path))
    }

    pub fn to_location(&self, path: &Path, span: Span) -> Location {
        // Span columns are UTF-16 too, so only the byte order mark of a buffer requires the text.
        let needs_text =
            self.encoding != Encoding::Utf16 || (span.start.line == 1 && self.is_open(path));
        let source = if needs_text { self.read_source(path) } else { Arc::default() };
        Location::new(self.get_uri(path), self.create_converter(path, &source).to_lsp_range(span))
    }

    pub fn to_text_edits(
        &self,
        path: &Path,
        edits: impl IntoIterator<Item = Edit>,
    ) -> HashMap<Url, Vec<TextEdit>> {
        let source = self.read_source(path);
        let converter = self.create_converter(path, &source);
        let edits = edits.into_iter().map(|edit| converter.to_text_edit(edit)).collect();
        HashMap::from([(self.get_uri(path), edits)])
    }

    pub fn open_document(&mut self, item: TextDocumentItem) -> Option<PathBuf> {
        let path = self.resolve_uri(&item.uri)?;
        // A client that opens a document twice closes it only once.
        self.remove_document(&item.uri);
        let document = Document { uri: item.uri, version: item.version, rope: item.text.into() };
        self.insert_document(&path, document);
        Some(path)
    }

    pub fn change_document(&mut self, params: DidChangeTextDocumentParams) -> Option<PathBuf> {
        let (path, mut document) = self.remove_document(&params.text_document.uri)?;
        document.version = params.text_document.version;
        for change in params.content_changes {
            document.apply_change(change, self.encoding);
        }
        self.insert_document(&path, document);
        Some(path)
    }

    pub fn close_document(&mut self, uri: &Url) -> Option<PathBuf> {
        self.remove_document(uri).map(|(path, _)| path)
    }

    /// Copies the document's text to `vfs`, where the analyses read it. Called once per batch of
    /// changes.
    pub fn sync_buffer(&self, path: &Path) {
        self.vfs
            .set_buffer(path, self.get_document(path).map(|document| document.rope.to_string()));
    }

    fn get_document(&self, path: &Path) -> Option<&Document> {
        self.documents_by_path.get(path)?.last()
    }

    fn insert_document(&mut self, path: &Path, document: Document) {
        self.paths_by_uri.insert(document.uri.clone(), path.to_owned());
        self.documents_by_path.entry(path.to_owned()).or_default().push(document);
    }

    fn remove_document(&mut self, uri: &Url) -> Option<(PathBuf, Document)> {
        let path = self.resolve_uri(uri)?;
        let documents = self.documents_by_path.get_mut(&path)?;
        let has_uri =
            |document: &Document| convert::to_path(&document.uri) == convert::to_path(uri);
        let document = documents.remove(documents.iter().position(has_uri)?);
        if documents.is_empty() {
            self.documents_by_path.remove(&path);
        }
        self.paths_by_uri.remove(&document.uri);
        Some((path, document))
    }
}

impl Document {
    fn apply_change(&mut self, change: TextDocumentContentChangeEvent, encoding: Encoding) {
        let Some(range) = change.range else {
            self.rope = change.text.into();
            return;
        };
        let start = encoding.to_char_index(&self.rope, range.start.min(range.end));
        let end = encoding.to_char_index(&self.rope, range.start.max(range.end));
        self.rope.remove(start..end);
        self.rope.insert(start, &change.text);
    }
}

/// Rewrites `path` to start with `directory`, if it lies in it once symlinks are resolved.
fn rebase_path(path: &Path, directory: &Path) -> Option<PathBuf> {
    let canonical_path = dunce::canonicalize(path.parent()?).ok()?.join(path.file_name()?);
    let canonical_directory = dunce::canonicalize(directory).ok()?;
    Some(directory.join(canonical_path.strip_prefix(canonical_directory).ok()?))
}
