//! Writes the manifest for the commands that edit it.

use anyhow::{Result, ensure};

use crate::fs::disk;
use crate::manifest;
use crate::project::Package;

/// Atomically replaces the manifest with `text`, unless it differs from the one in `package`.
pub fn write_manifest(package: &Package, text: &str) -> Result<()> {
    let path = package.to_absolute_path(manifest::FILE);
    ensure!(
        disk::read_bytes(&path, disk::MAX_SOURCE_BYTES)? == package.manifest.text.as_bytes(),
        "{} has changed during the run or is not UTF-8, so it was not rewritten",
        manifest::FILE
    );
    disk::write_file(&path, text)
}
