//! An SDK root with a `version` file. conda-forge's SDK has none, which crashes the server.

use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::text::hash_bytes;
use crate::toolchain::sdk::Sdk;
use crate::{cache, platform};

pub enum SdkRoot {
    Persistent(PathBuf),
    Temporary(TempDir),
}

impl SdkRoot {
    /// Returns `sdk.root` if it has a `version` file, else a directory with a symlink to its `lib`.
    pub fn from_sdk(sdk: &Sdk) -> io::Result<Self> {
        if sdk.root.join("version").is_file() {
            return Ok(Self::Persistent(sdk.root.clone()));
        }
        let lib = dunce::canonicalize(sdk.root.join("lib"))?;
        match get_or_create_cached_root(&lib, &sdk.version) {
            Some(root) => Ok(Self::Persistent(root)),
            None => {
                create_linked_root(&std::env::temp_dir(), &lib, &sdk.version).map(Self::Temporary)
            }
        }
    }

    pub fn path(&self) -> &Path {
        match self {
            Self::Persistent(root) => root,
            Self::Temporary(directory) => directory.path(),
        }
    }
}

/// The server's cache is keyed by the SDK path, so the linked root is persistent if possible.
fn get_or_create_cached_root(lib: &Path, version: &str) -> Option<PathBuf> {
    let cache_directory = cache::find_user_directory()?;
    let root = cache_directory
        .join(format!("sdk-{version}-{}", hash_bytes(lib.as_os_str().as_encoded_bytes())));
    if !root.exists() {
        // The rename fails if another process has created an equivalent `root` concurrently.
        _ = std::fs::rename(create_linked_root(&cache_directory, lib, version).ok()?.path(), &root);
    }
    (root.join("version").is_file() && root.join("lib").is_dir()).then_some(root)
}

fn create_linked_root(parent: &Path, lib: &Path, version: &str) -> io::Result<TempDir> {
    std::fs::create_dir_all(parent)?;
    let root = tempfile::tempdir_in(parent)?;
    platform::symlink_directory(lib, root.path().join("lib"))?;
    std::fs::write(root.path().join("version"), version)?;
    Ok(root)
}
