//! Finds the paths that tests need where the observer cannot see them.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::tree::MirrorTree;
use crate::fs::paths;
use crate::project::Package;
use crate::project::inputs::ImportClosure;

/// The paths that a string literal such as `'../fixtures'` names, other than the package's ancestors.
pub fn find_literal_paths(package: &Package, closure: &ImportClosure) -> Vec<PathBuf> {
    static PARENT_PATH: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"['"](\.\./[^'"$\n]*)"#).expect("a valid pattern"));
    (closure.iter_sources().flat_map(|(_, source)| PARENT_PATH.captures_iter(&source.text)))
        .map(|captures| package.to_absolute_path(&captures[1]))
        .filter(|path| !package.root.starts_with(path) && !path.starts_with(&package.root))
        .collect()
}

/// The files that the arguments of the test command name, as in `--configuration=../a.yaml`.
pub fn find_argument_paths(package: &Package, argv: &[String]) -> Vec<PathBuf> {
    let values = argv.iter().map(|it| it.split_once('=').map_or(it.as_str(), |(_, value)| value));
    let values = values.filter(|value| Path::new(value).is_relative());
    values.map(|value| package.to_absolute_path(value)).filter(|path| path.is_file()).collect()
}

/// The existing originals whose copies `output` reports as missing.
pub fn find_missing_paths(tree: &MirrorTree, package: &Package, output: &str) -> Vec<PathBuf> {
    static NOT_FOUND: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?im)^.*(no such file|not ?found|can(not|'t) (find|open)).*")
            .expect("a valid pattern")
    });
    let root = tree.to_copy_path(&package.root);
    let lines = NOT_FOUND.find_iter(output).map(|line| line.as_str());
    // The first split keeps a quoted path with spaces whole.
    let candidates = lines.flat_map(|line| {
        line.split(['\'', '"']).chain(line.split(['\'', '"', ' ', ':', ',', '(', ')']))
    });
    candidates
        .filter(|candidate| candidate.contains(['/', '\\']))
        .map(|candidate| paths::join(&root, candidate))
        .filter(|copy| copy.starts_with(&tree.base) && !copy.exists())
        .map(|copy| tree.to_original_path(&copy))
        .filter(|original| original.exists())
        .collect()
}
