//! Loads the package for a command that also works without a manifest.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::commands::mutation::{LIBRARY_DIRECTORY, select_paths};
use crate::finding::UsageError;
use crate::fs::paths;
use crate::git::ChangeSet;
use crate::manifest;
use crate::mutation::Scope;
use crate::project::config::PUBSPEC;
use crate::project::{Package, Vfs};
pub use crate::scaffold::{has_manifest, load_or_infer_package};

/// The nearest directory that contains a pubspec, from `path` upwards.
pub fn find_package_root(path: &Path) -> Option<PathBuf> {
    path.ancestors().find(|directory| directory.join(PUBSPEC).is_file()).map(Path::to_owned)
}

/// The directories at or below `directory` that have a manifest, or a pubspec and `lib/`.
pub fn discover_library_roots(directory: &Path) -> Vec<PathBuf> {
    let mut roots: Vec<PathBuf> = (Vfs::default().list_files(directory).iter())
        .filter(|file| file.ends_with(PUBSPEC) || file.ends_with(manifest::FILE))
        .filter_map(|file| Some(file.parent()?.to_owned()))
        .filter(|root| has_manifest(root) || root.join(LIBRARY_DIRECTORY).is_dir())
        .collect();
    roots.sort();
    roots.dedup();
    roots
}

/// Loads the package that contains the files and directories `names`, which are relative to
/// `directory`, and selects them. Without `names`, selects the library of the package there.
pub fn load_package_for_paths(
    directory: &Path,
    names: &[String],
    changes: Option<&ChangeSet>,
) -> Result<(Package, Scope)> {
    if names.is_empty() && !has_manifest(directory) {
        ensure_library_exists(directory)?;
    }
    let paths: Vec<PathBuf> = names.iter().map(|name| paths::join(directory, name)).collect();
    if let Some(missing) = paths.iter().find(|path| !path.exists()) {
        bail!(UsageError(format!("there is no file or directory {}", missing.display())));
    }
    let root = paths.first().and_then(|first| find_package_root(first));
    let root = root.unwrap_or_else(|| directory.to_owned());
    let is_outside = |path: &&PathBuf| find_package_root(path).is_some_and(|other| other != root);
    if let Some(path) = paths.iter().find(is_outside) {
        bail!(UsageError(format!(
            "{} and {} are in different packages. Mutate one package at a time",
            paths[0].display(),
            path.display()
        )));
    }
    if paths.iter().any(|path| path.is_dir() && (*path == root || !root.join(PUBSPEC).is_file())) {
        ensure_library_exists(&root)?;
    }
    let mut paths: Vec<String> = paths.iter().map(|path| paths::to_relative(&root, path)).collect();
    if paths.is_empty() && changes.is_none() {
        paths.push(LIBRARY_DIRECTORY.into());
    }
    let mut package = load_or_infer_package(&root, &[])?;
    let scope = select_paths(&mut package, &paths, changes)?;
    Ok((package, scope))
}

/// Without this, `--diff` would pass in the wrong directory, where it finds nothing to mutate.
fn ensure_library_exists(root: &Path) -> Result<(), UsageError> {
    match [PUBSPEC, LIBRARY_DIRECTORY].into_iter().find(|name| !root.join(name).exists()) {
        None => Ok(()),
        Some(missing) => Err(UsageError(format!(
            "{} has no `{missing}`. Run this in a package, name the files to mutate, or pass \
             --recursive",
            root.display()
        ))),
    }
}
