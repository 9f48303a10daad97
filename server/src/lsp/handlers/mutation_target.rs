//! Decides what a request to mutate a given file means.

use std::collections::BTreeSet;

use crate::commands::mutation::{LIBRARY_DIRECTORY, is_handwritten_library};
use crate::fs::paths;
use crate::manifest;
use crate::project::Package;
use crate::project::imports::ImportGraph;

const TEST_SUFFIX: &str = "_test.dart";

/// A gate or a library file means itself, a test means what it tests, and the manifest means its
/// gates. The error is a message for the user.
pub fn resolve_targets(package: &Package, file: &str) -> Result<BTreeSet<String>, String> {
    if let Some(gate) = package.find_gate_for_file(file) {
        return Ok([gate.path.clone()].into());
    }
    let is_test = file.ends_with(TEST_SUFFIX) || paths::is_below(file, "test");
    let targets: BTreeSet<String> = match file {
        manifest::FILE => package.gates.iter().map(|gate| gate.path.clone()).collect(),
        _ if !file.ends_with(".dart") => BTreeSet::new(),
        _ if !package.is_file(file) => return Err(format!("save {file} first")),
        _ if !is_test => [file.to_owned()].into(),
        _ => find_tested_file(package, file).map(|it| [it].into()).unwrap_or_else(|| {
            let graph = ImportGraph::new(package, [file.to_owned()]);
            let imports = graph.iter_files().map(|node| node.path.clone());
            imports.filter(|path| is_library_file(package, path)).collect()
        }),
    };
    match targets.is_empty() {
        true => Err(format!("{file} has nothing to mutate. Open a Dart file below lib/")),
        false => Ok(targets),
    }
}

pub fn is_library_file(package: &Package, file: &str) -> bool {
    paths::is_below(file, LIBRARY_DIRECTORY)
        && file.ends_with(".dart")
        && package.is_file(file)
        && is_handwritten_library(package, file)
}

/// The library file that `test` is named after. Among several, the one whose conventional test it is.
pub fn find_tested_file(package: &Package, test: &str) -> Option<String> {
    let name = format!("/{}.dart", test.strip_suffix(TEST_SUFFIX)?.rsplit('/').next()?);
    let files = package.vfs.memoize_file_list(&package.root, "", || package.list_dart_files());
    let is_match = |file: &&String| file.ends_with(&name) && is_library_file(package, file);
    let mut files = Vec::from_iter(files.iter().filter(is_match).cloned());
    if files.len() > 1 {
        files.retain(|file| package.is_test_path(file, test));
    }
    files.pop()
}
