//! Size-limited reads and atomic writes of single files.

use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, bail};
use tempfile::NamedTempFile;

use crate::platform;
use crate::text::strip_bom;

/// The size limit for a Dart file, manifest or pubspec.
pub const MAX_SOURCE_BYTES: u64 = 16 << 20;
/// The size limit for a tracefile, report or history.
pub const MAX_RESULTS_BYTES: u64 = 1 << 30;

pub fn read_bytes(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let metadata = std::fs::metadata(path)?;
    ensure_regular_file(&metadata)?;
    if metadata.len() > max_bytes {
        let mebibytes = max_bytes >> 20;
        return Err(io::Error::other(format!("it is larger than the limit of {mebibytes} MiB")));
    }
    std::fs::read(path)
}

/// Decodes `path` as UTF-8, replacing invalid bytes with U+FFFD.
pub fn read_text(path: &Path, max_bytes: u64) -> io::Result<String> {
    let bytes = read_bytes(path, max_bytes)?;
    // PowerShell's `>` writes UTF-16, in which every other byte of ASCII text is zero.
    if let [0xff, 0xfe, _, 0, ..] | [0xfe, 0xff, 0, ..] | [1..=255, 0, 1..=255, 0, ..] = bytes[..] {
        return Err(io::Error::other("it is in UTF-16; save it as UTF-8"));
    }
    Ok(String::from_utf8(bytes).unwrap_or_else(|e| String::from_utf8_lossy(e.as_bytes()).into()))
}

/// Replaces `path` atomically, preserving its permissions and any symlink to it.
pub fn write_file(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    AtomicWrite::new(path, bytes.as_ref())?.commit()
}

/// New content in a temporary file next to its target. Dropping it leaves the target unchanged.
pub struct AtomicWrite<'a> {
    path: &'a Path,
    /// `path` with symlinks resolved.
    target: PathBuf,
    temporary_file: NamedTempFile,
}

impl<'a> AtomicWrite<'a> {
    pub fn new(path: &'a Path, bytes: &[u8]) -> Result<Self> {
        let write_temporary_file = || {
            let target = dunce::canonicalize(path).or_else(|_| std::path::absolute(path))?;
            let directory = target.parent().unwrap_or(&target);
            std::fs::create_dir_all(directory)?;
            // A default temporary file would be readable only by its owner.
            let temporary_file =
                tempfile::Builder::new().make_in(directory, |name| File::create_new(name))?;
            if let Ok(old) = std::fs::metadata(&target) {
                ensure_regular_file(&old)?;
                temporary_file.as_file().set_permissions(old.permissions())?;
            }
            temporary_file.as_file().write_all(bytes)?;
            io::Result::Ok(Self { path, target, temporary_file })
        };
        write_temporary_file().with_context(|| format_write_error(path))
    }

    pub fn commit(self) -> Result<()> {
        self.temporary_file.persist(&self.target).with_context(|| format_write_error(self.path))?;
        Ok(())
    }

    /// Like `commit`, but fails if the target exists.
    pub fn commit_new(self) -> Result<()> {
        self.temporary_file
            .persist_noclobber(&self.target)
            .with_context(|| format_write_error(self.path))?;
        Ok(())
    }
}

fn format_write_error(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// Opening a named pipe would block indefinitely.
fn ensure_regular_file(metadata: &Metadata) -> io::Result<()> {
    if metadata.is_file() { Ok(()) } else { Err(io::Error::other("it is not a regular file")) }
}

/// Fails unless `path` is missing, is empty, or has text that satisfies `is_kind`. `kind` names
/// the expected format in the error.
pub fn ensure_replaceable(path: &Path, kind: &str, is_kind: impl Fn(&str) -> bool) -> Result<()> {
    let name = path.display();
    match read_text(path, MAX_RESULTS_BYTES) {
        Ok(text) if strip_bom(&text).trim().is_empty() || is_kind(&text) => Ok(()),
        Ok(_) => {
            bail!(
                "{name} is not {kind}, so it was not replaced. Specify another file, or remove it"
            )
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => bail!("cannot use {name} as {kind}: {error}"),
    }
}

/// Whether `error` means that the path, or a directory in it, does not exist.
pub fn is_not_found(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// Removes `path`. Succeeds if it does not exist.
pub fn remove_file(path: &Path) -> Result<()> {
    match std::fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result.with_context(|| format!("cannot remove {}", path.display())),
    }
}

/// Metadata that changes whenever a file's content or a directory's listing does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub struct FileStat {
    /// Since the Unix epoch. `None` for an earlier time.
    modified: Option<Duration>,
    size: u64,
    /// On Unix, the inode number and the ctime in seconds and nanoseconds.
    inode: [i64; 3],
}

impl FileStat {
    pub fn from_path(path: &Path) -> Option<Self> {
        let metadata = std::fs::metadata(path).ok()?;
        let modified = metadata.modified().ok().and_then(|it| it.duration_since(UNIX_EPOCH).ok());
        Some(Self { modified, size: metadata.len(), inode: platform::get_inode_stamp(&metadata) })
    }
}
