//! `textDocument/completion` in the manifest: the schema's keys and enum values, and file paths.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::LazyLock;

use lsp_types::{
    CompletionItem, CompletionItemKind, CompletionParams, CompletionResponse, CompletionTextEdit,
    Documentation,
};
use serde_json::Value;

use super::manifest_entry::is_eligible_gate_path;
use crate::lsp::state::GlobalState;
use crate::manifest::{self, Manifest};
use crate::project::Package;
use crate::text::Edit;

static SCHEMA: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(manifest::SCHEMA).expect("the schema is valid JSON"));

struct CompletionCandidate {
    label: String,
    kind: CompletionItemKind,
    description: Option<&'static str>,
}

/// One segment of a JSON path.
#[derive(Debug, PartialEq)]
enum PathSegment {
    Key(String),
    Element,
}

/// The cursor's location in JSON text that may be incomplete.
#[derive(Debug, Default)]
struct CursorContext {
    path: Vec<PathSegment>,
    is_at_key: bool,
    /// The offset of the opening quote, if the cursor is inside a string.
    string_start: Option<usize>,
}

pub fn handle_completion(
    state: &GlobalState,
    params: CompletionParams,
) -> Option<CompletionResponse> {
    let params = params.text_document_position;
    let path = state.documents.resolve_uri(&params.text_document.uri)?;
    let root = path.parent().filter(|_| path.ends_with(manifest::FILE))?;
    let source = state.documents.read_source(&path);
    let converter = state.documents.create_converter(&path, &source);
    let (prefix, suffix) = source.text.split_at(converter.to_offset(params.position));
    let cursor = CursorContext::from_prefix(prefix);
    let candidates = match cursor.path.as_slice() {
        [object_path @ .., _] if cursor.is_at_key => complete_keys(object_path),
        [PathSegment::Key(list), PathSegment::Element, PathSegment::Key(key)]
            if matches!(list.as_str(), "gates" | "candidates") && key == "path" =>
        {
            complete_file_paths(state, root, &source.text)
        }
        [
            PathSegment::Key(list),
            PathSegment::Element,
            PathSegment::Key(key),
            PathSegment::Element,
        ] if list == "gates" && key == "tests" => complete_test_globs(state, root),
        value_path => complete_enum_values(value_path),
    };
    let to_item = |CompletionCandidate { label, kind, description }| {
        let edit = converter.to_text_edit(cursor.build_edit(&label, prefix, suffix));
        CompletionItem {
            label,
            kind: Some(kind),
            documentation: description.map(|text| Documentation::String(text.into())),
            text_edit: Some(CompletionTextEdit::Edit(edit)),
            ..CompletionItem::default()
        }
    };
    Some(CompletionResponse::Array(candidates.into_iter().map(to_item).collect()))
}

/// The files of the package at `root` that `manifest_text` does not list yet.
fn complete_file_paths(
    state: &GlobalState,
    root: &Path,
    manifest_text: &str,
) -> Vec<CompletionCandidate> {
    let listed: HashSet<&str> = manifest_text.split('"').collect();
    let mut files = list_dart_files(state, root);
    files.retain(|file| is_eligible_gate_path(file) && !listed.contains(file.as_str()));
    let kind = CompletionItemKind::FILE;
    files.into_iter().map(|label| CompletionCandidate { label, kind, description: None }).collect()
}

/// The test files of the package at `root`, and a glob for each directory that has one.
fn complete_test_globs(state: &GlobalState, root: &Path) -> Vec<CompletionCandidate> {
    let mut labels = BTreeSet::new();
    for file in list_dart_files(state, root).into_iter().filter(|it| it.ends_with("_test.dart")) {
        labels.extend(file.match_indices('/').map(|(index, _)| format!("{}/**", &file[..index])));
        labels.insert(file);
    }
    let kind = CompletionItemKind::FILE;
    labels.into_iter().map(|label| CompletionCandidate { label, kind, description: None }).collect()
}

/// Does not read the manifest, which is often invalid during an edit.
fn list_dart_files(state: &GlobalState, root: &Path) -> Vec<String> {
    let empty_manifest = Manifest::from_settings(&serde_json::json!({}));
    Package::with_manifest(root, empty_manifest, state.documents.vfs.clone()).list_dart_files()
}

fn complete_keys(object_path: &[PathSegment]) -> Vec<CompletionCandidate> {
    let properties =
        find_schemas(object_path).into_iter().filter_map(|schema| schema["properties"].as_object());
    let to_candidate = |(key, schema): (&String, &'static Value)| CompletionCandidate {
        label: key.clone(),
        kind: CompletionItemKind::PROPERTY,
        description: schema["description"].as_str(),
    };
    properties.flatten().map(to_candidate).collect()
}

fn complete_enum_values(value_path: &[PathSegment]) -> Vec<CompletionCandidate> {
    let enums = find_schemas(value_path).into_iter().filter_map(|schema| schema["enum"].as_array());
    // `ENUM_MEMBER` is from a later protocol version, which a client need not support.
    let kind = CompletionItemKind::VALUE;
    let to_candidate =
        |value: &str| CompletionCandidate { label: value.into(), kind, description: None };
    enums.flatten().filter_map(Value::as_str).map(to_candidate).collect()
}

impl CursorContext {
    /// `prefix` is the text before the cursor.
    fn from_prefix(prefix: &str) -> Self {
        let mut cursor = Self::default();
        let mut is_escaped = false;
        for (offset, character) in prefix.char_indices() {
            match (cursor.string_start, character) {
                (Some(start), '\n' | '\r') => cursor.end_string(&prefix[start + 1..offset]),
                (Some(start), '"') if !is_escaped => cursor.end_string(&prefix[start + 1..offset]),
                (None, '"') => cursor.string_start = Some(offset),
                (None, _) => cursor.consume_punctuation(character),
                (Some(_), _) => {}
            }
            is_escaped = cursor.string_start.is_some() && character == '\\' && !is_escaped;
        }
        cursor
    }

    fn end_string(&mut self, content: &str) {
        self.string_start = None;
        if self.is_at_key
            && let Some(segment) = self.path.last_mut()
        {
            *segment = PathSegment::Key(content.into());
        }
    }

    fn consume_punctuation(&mut self, character: char) {
        match character {
            '{' => self.path.push(PathSegment::Key(String::new())),
            '[' => self.path.push(PathSegment::Element),
            '}' | ']' => _ = self.path.pop(),
            ':' | ',' => {}
            _ => return,
        }
        self.is_at_key =
            matches!(character, '{' | ',') && matches!(self.path.last(), Some(PathSegment::Key(_)));
    }

    /// Replaces the string or word at the cursor with `label`, adding any missing quotes.
    fn build_edit(&self, label: &str, prefix: &str, suffix: &str) -> Edit {
        let quoted = Value::from(label).to_string();
        let Some(start) = self.string_start else {
            return (prefix.trim_end_matches(char::is_alphanumeric).len()..prefix.len(), quoted);
        };
        match suffix.find(['"', '\n', '\r', ',']).filter(|&end| suffix[end..].starts_with('"')) {
            Some(end) => (start + 1..prefix.len() + end, quoted[1..quoted.len() - 1].to_owned()),
            None => (start + 1..prefix.len(), quoted[1..].to_owned()),
        }
    }
}

/// The alternative schemas of the value at `path`.
fn find_schemas(path: &[PathSegment]) -> Vec<&'static Value> {
    let mut schemas = vec![&*SCHEMA];
    for segment in path {
        let get_child = |schema: &'static Value| match segment {
            PathSegment::Key(key) => &schema["properties"][key],
            PathSegment::Element => &schema["items"],
        };
        schemas = schemas.into_iter().map(get_child).flat_map(expand_schema).collect();
    }
    schemas
}

/// Resolves the `$ref` of `schema`, and returns the alternatives of its `anyOf`.
fn expand_schema(schema: &'static Value) -> Vec<&'static Value> {
    let pointer = schema["$ref"].as_str().and_then(|reference| reference.strip_prefix('#'));
    let target = pointer.and_then(|pointer| SCHEMA.pointer(pointer)).unwrap_or(schema);
    target["anyOf"].as_array().map_or(vec![target], |alternatives| alternatives.iter().collect())
}
