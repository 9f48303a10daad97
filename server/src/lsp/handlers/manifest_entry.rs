//! Builds the edit that adds a file to the manifest's `gates` or `candidates`.

use std::path::{Path, PathBuf};

use lsp_types::Url;
use serde_json::{Value, json};

use super::file_edit::FileEdit;
use crate::dart::mutators::is_generated;
use crate::fs::paths;
use crate::lsp::state::GlobalState;
use crate::manifest::{self, Candidate, Manifest};
use crate::project::Package;
use crate::project::config::PUBSPEC;
use crate::scaffold::{self, TestFinder};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EntryKind {
    Gate,
    Candidate,
}

/// A file that has no entry yet, or that is a candidate.
pub struct EntryTarget<'a> {
    root: PathBuf,
    pub file: String,
    /// `None` if there is no manifest.
    package: Option<&'a Package>,
}

pub fn is_eligible_gate_path(file: &str) -> bool {
    file.ends_with(".dart") && !file.ends_with("_test.dart") && !is_generated(file)
}

/// The arguments of `ADD_GATE` that are known without asking the user.
pub fn list_gate_arguments(package: &Package, file: &str, uri: &Url) -> Vec<Value> {
    let decides = find_candidate(package, file).and_then(|it| it.decides.as_ref());
    [json!(uri)].into_iter().chain(decides.map(|text| json!(text))).collect()
}

fn find_candidate<'a>(package: &'a Package, file: &str) -> Option<&'a Candidate> {
    package.manifest.candidates.iter().find(|candidate| candidate.path == file)
}

impl<'a> EntryTarget<'a> {
    /// The error is a message for the user.
    pub fn new(state: &'a GlobalState, path: &Path) -> Result<Self, String> {
        let has_entry = |root, name| state.documents.vfs.get_entry_kind(root, name).is_some();
        let is_root = |root: &_| has_entry(*root, manifest::FILE) || has_entry(*root, PUBSPEC);
        let root = path.ancestors().skip(1).find(is_root);
        let root = root.ok_or_else(|| format!("{} is in no Dart package", path.display()))?;
        let file = paths::to_relative(root, path);
        let package = match state.packages.get(root).filter(|state| state.has_manifest) {
            Some(state) => {
                Some(state.package.as_ref().ok_or(format!("{} is invalid", manifest::FILE))?)
            }
            None => None,
        };
        let gate = state.find_package(path).and_then(|(it, _, file)| it.find_gate_for_file(&file));
        match gate {
            Some(_) => Err(format!("{file} is already a gate, or a gate's test")),
            None if !is_eligible_gate_path(&file) => {
                Err(format!("{file} cannot be a gate: it is a test, generated, or not Dart"))
            }
            None => Ok(Self { root: root.to_owned(), file, package }),
        }
    }

    /// Returns `None` unless the file is a candidate.
    pub fn list_promotion_arguments(&self, uri: &Url) -> Option<Vec<Value>> {
        let package = self.package.filter(|it| find_candidate(it, &self.file).is_some())?;
        Some(list_gate_arguments(package, &self.file, uri))
    }

    /// `fields` are `decides`, and `impact` or `blocker`. With `suggests_tests`, which parses every
    /// test, a gate lists the tests that import it.
    pub fn build_edit(
        &self,
        state: &GlobalState,
        kind: EntryKind,
        fields: [&str; 2],
        suggests_tests: bool,
    ) -> Option<FileEdit> {
        let (Self { root, file, package }, vfs) = (self, &state.documents.vfs);
        let (list, field) = match kind {
            EntryKind::Gate => ("gates", "impact"),
            EntryKind::Candidate => ("candidates", "blocker"),
        };
        let mut entry = json!({"path": file, "decides": fields[0], field: fields[1]});
        let mut add_tests = |package: &Package| {
            let is_needed = suggests_tests && kind == EntryKind::Gate;
            let globs = is_needed.then(|| TestFinder::new(package).suggest_globs(file));
            if let Some(globs) = globs.filter(|globs| !globs.is_empty()) {
                entry["tests"] = globs.into();
            }
        };
        let manifest_path = root.join(manifest::FILE);
        let Some(package) = package else {
            let settings = scaffold::infer_settings(root, std::slice::from_ref(file), vfs);
            add_tests(&Package::with_manifest(
                root,
                Manifest::from_settings(&settings),
                vfs.clone(),
            ));
            let text = scaffold::render_manifest(list, vec![entry], &settings);
            return FileEdit::create_file(state, &manifest_path, text);
        };
        add_tests(package);
        let edits = match (find_candidate(package, file), kind) {
            (None, _) => vec![package.manifest.add_entry(list, entry)?],
            (Some(old), EntryKind::Gate) => {
                package.manifest.promote_candidate(old.index, &entry)?
            }
            (Some(_), EntryKind::Candidate) => return None,
        };
        Some(FileEdit::new(state, &manifest_path, edits))
    }
}
