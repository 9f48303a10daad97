//! Finds the packages that the server loads: directories with a manifest, or a pubspec and `lib/`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::documents::DocumentStore;
use crate::commands::mutation::LIBRARY_DIRECTORY;
use crate::manifest;
use crate::project::config::PUBSPEC;

/// The roots of the packages in the workspace folders, and of those that have an open file.
pub fn discover_roots(documents: &DocumentStore) -> BTreeSet<PathBuf> {
    let DocumentStore { workspace_folders, vfs, .. } = documents;
    let files = workspace_folders.iter().flat_map(|folder| vfs.list_files(folder));
    let in_workspace = files.filter_map(|file| {
        let root = file.parent()?;
        let has_library = || vfs.get_entry_kind(root, LIBRARY_DIRECTORY).is_some();
        let is_marker = file.ends_with(manifest::FILE) || file.ends_with(PUBSPEC) && has_library();
        is_marker.then(|| root.to_owned())
    });
    let with_open_file =
        documents.iter_open_paths().filter_map(|it| find_owner_root(documents, it));
    in_workspace.chain(with_open_file).collect()
}

/// The nearest directory above `path` with a manifest. Without one, the nearest package, if it
/// encloses the workspace folder of `path` or there is no folder. A file in the pub cache, or in an SDK
/// linked into the workspace, thus loads no package.
pub fn find_owner_root(documents: &DocumentStore, path: &Path) -> Option<PathBuf> {
    let has_library =
        |root: &&Path| root.join(PUBSPEC).is_file() && root.join(LIBRARY_DIRECTORY).is_dir();
    let is_local = |root: &&Path| {
        documents.workspace_folders.is_empty()
            || documents.find_workspace_folder(path).is_some_and(|it| it.starts_with(root))
    };
    let with_manifest = path.ancestors().find(|root| root.join(manifest::FILE).is_file());
    with_manifest.or_else(|| path.ancestors().find(has_library).filter(is_local)).map(Into::into)
}
