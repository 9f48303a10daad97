//! The virtual file system: a read cache of the disk, overlaid with the editor's open buffers.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use super::source::{ContentHash, ParseResults, Source, hash_content};
use super::sync::lock_ignoring_poison;
use crate::fs::disk::{self, FileStat};

/// The coarsest timestamp resolution of a file system. Two writes within it may leave the same
/// `FileStat`.
const MTIME_RESOLUTION: Duration = Duration::from_secs(2);

pub type SourceResult = Result<Arc<Source>, Arc<io::Error>>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EntryKind {
    File,
    Directory,
    LinkedDirectory,
}

type DirectoryListing = Arc<HashMap<OsString, EntryKind>>;
type FileList = Arc<[String]>;
type PathCache<T> = Mutex<HashMap<PathBuf, CacheEntry<T>>>;

#[derive(Debug)]
struct CacheEntry<T> {
    value: T,
    stat: Option<FileStat>,
    /// The time of the read. Cleared once a later write with the same `stat` is ruled out.
    read_at: Option<SystemTime>,
}

#[derive(Debug, Default)]
pub struct Vfs {
    buffers: Mutex<HashMap<PathBuf, Arc<Source>>>,
    sources: PathCache<SourceResult>,
    listings: PathCache<DirectoryListing>,
    /// Derived from `listings`, by root directory and key.
    file_lists: Mutex<HashMap<(PathBuf, String), FileList>>,
    /// From the outline caches of all packages.
    stored_parses: Mutex<HashMap<ContentHash, ParseResults>>,
}

#[derive(Debug, Default)]
pub struct VfsChanges {
    pub files: Vec<PathBuf>,
    /// Whether a file or directory was created or deleted.
    pub has_listing_changes: bool,
}

impl Vfs {
    pub fn read_source(&self, path: &Path) -> SourceResult {
        let buffer = lock_ignoring_poison(&self.buffers).get(path).cloned();
        buffer.map_or_else(|| self.read_from_disk(path, disk::MAX_SOURCE_BYTES), Ok)
    }

    /// Reads `path`, ignoring any editor buffer for it.
    pub fn read_from_disk(&self, path: &Path, max_bytes: u64) -> SourceResult {
        get_or_read(&self.sources, path, || {
            let text = disk::read_text(path, max_bytes)?;
            let may_be_stored = !lock_ignoring_poison(&self.stored_parses).is_empty();
            let content_hash = may_be_stored.then(|| hash_content(&text));
            let results = content_hash
                .and_then(|hash| lock_ignoring_poison(&self.stored_parses).get(&hash).cloned());
            Ok(Source::with_parse_results(text, results.unwrap_or_default()))
        })
    }

    /// Returns the results that each file with `content_hash` gets when it is read from now on.
    pub(super) fn intern_parse_results(
        &self,
        content_hash: ContentHash,
        results: &ParseResults,
    ) -> ParseResults {
        let mut stored_parses = lock_ignoring_poison(&self.stored_parses);
        stored_parses.entry(content_hash).or_insert_with(|| results.clone()).clone()
    }

    /// The files on disk that have been parsed, here or by an earlier process.
    pub(super) fn list_parsed_sources(&self) -> Vec<(PathBuf, Arc<Source>)> {
        let sources = lock_ignoring_poison(&self.sources);
        let readable =
            sources.iter().filter_map(|(path, entry)| Some((path, entry.value.as_ref().ok()?)));
        let parsed = readable.filter(|(_, source)| source.get_parse_results().count_parses() > 0);
        parsed.map(|(path, source)| (path.clone(), source.clone())).collect()
    }

    /// Lists `directory`. Symlinks are followed, and any non-directory counts as a file.
    pub fn list_directory(&self, directory: &Path) -> DirectoryListing {
        let classify_entry = |entry: io::Result<std::fs::DirEntry>| {
            let entry = entry.ok()?;
            let kind = match entry.file_type().ok()? {
                kind if kind.is_dir() => EntryKind::Directory,
                kind if kind.is_symlink() && entry.path().metadata().ok()?.is_dir() => {
                    EntryKind::LinkedDirectory
                }
                _ => EntryKind::File,
            };
            Some((entry.file_name(), kind))
        };
        get_or_read(&self.listings, directory, || {
            let entries = directory.read_dir().into_iter().flatten();
            Arc::new(entries.filter_map(classify_entry).collect())
        })
    }

    /// Looks up `path` relative to `base`, case-sensitively on every platform.
    pub fn get_entry_kind(&self, base: &Path, path: &str) -> Option<EntryKind> {
        let (mut directory, mut kind) = (base.to_owned(), EntryKind::Directory);
        for segment in path.split('/').filter(|segment| !segment.is_empty()) {
            if segment == ".." {
                directory.pop();
            } else {
                kind = *self.list_directory(&directory).get(OsStr::new(segment))?;
                directory.push(segment);
            }
        }
        Some(kind)
    }

    /// Lists the files under `root` recursively and sorted. Skips hidden directories, build output
    /// and symlinked directories.
    pub fn list_files(&self, root: &Path) -> Vec<PathBuf> {
        let (mut pending, mut files) = (vec![root.to_owned()], Vec::new());
        while let Some(directory) = pending.pop() {
            let listing = self.list_directory(&directory);
            let is_in_sources = || {
                let path = directory.strip_prefix(root);
                path.is_ok_and(|path| path.iter().any(|name| name == "lib" || name == "test"))
            };
            for (name, kind) in listing.iter() {
                let is_ignored = name.as_encoded_bytes().starts_with(b".")
                    || matches!(name.to_str(), Some("node_modules" | "Pods"))
                    || (name == "build" && !is_in_sources());
                match kind {
                    EntryKind::File => files.push(directory.join(name)),
                    EntryKind::Directory if !is_ignored => pending.push(directory.join(name)),
                    EntryKind::Directory | EntryKind::LinkedDirectory => {}
                }
            }
        }
        files.sort();
        files
    }

    /// Caches the result of `compute`, which must depend only on `root`, `key` and directory listings.
    pub fn memoize_file_list(
        &self,
        root: &Path,
        key: &str,
        compute: impl FnOnce() -> Vec<String>,
    ) -> FileList {
        let key = (root.to_owned(), key.to_owned());
        let cached = lock_ignoring_poison(&self.file_lists).get(&key).cloned();
        cached.unwrap_or_else(|| {
            let files: FileList = compute().into();
            lock_ignoring_poison(&self.file_lists).insert(key, files.clone());
            files
        })
    }

    /// Overlays `path` with `text`, or removes the overlay if `text` is `None`.
    pub fn set_buffer(&self, path: &Path, text: Option<String>) {
        let mut buffers = lock_ignoring_poison(&self.buffers);
        let previous = buffers.remove(path);
        if let Some(text) = text {
            buffers.insert(path.to_owned(), Source::from_buffer(text, previous.as_deref()));
        }
    }

    /// Evicts the entries that have changed on disk since they were read.
    pub fn refresh(&self) -> VfsChanges {
        let mut changes = VfsChanges::default();
        for (path, entry) in take_possibly_stale(&self.sources) {
            // An unchanged source stays cached, along with its memoized analyses.
            let is_unchanged = |old: &Arc<Source>| {
                disk::read_text(&path, disk::MAX_RESULTS_BYTES).is_ok_and(|text| text == old.text)
            };
            if FileStat::from_path(&path) == entry.stat
                && entry.value.as_ref().is_ok_and(is_unchanged)
            {
                lock_ignoring_poison(&self.sources).insert(path, entry);
            } else {
                changes.files.push(path);
            }
        }
        // Saving through a temporary file modifies the directory without changing its listing.
        for (path, entry) in take_possibly_stale(&self.listings) {
            changes.has_listing_changes |= self.list_directory(&path) != entry.value;
        }
        if changes.has_listing_changes {
            lock_ignoring_poison(&self.file_lists).clear();
        }
        changes
    }
}

fn get_or_read<T: Clone>(cache: &PathCache<T>, path: &Path, read: impl FnOnce() -> T) -> T {
    if let Some(entry) = lock_ignoring_poison(cache).get(path) {
        return entry.value.clone();
    }
    // Stat before reading, so that the next refresh detects a write during the read.
    let (read_at, stat) = (Some(SystemTime::now()), FileStat::from_path(path));
    let entry = CacheEntry { value: read(), stat, read_at };
    lock_ignoring_poison(cache).entry(path.to_owned()).or_insert(entry).value.clone()
}

/// Removes the entries whose `stat` has changed, or that were read too close to a write for `stat`
/// to be conclusive.
fn take_possibly_stale<T>(cache: &PathCache<T>) -> Vec<(PathBuf, CacheEntry<T>)> {
    let (mut cache, now) = (lock_ignoring_poison(cache), SystemTime::now());
    let entries = cache.extract_if(|path, entry| {
        let read_at = entry.read_at.take_if(|read_at| *read_at + MTIME_RESOLUTION < now);
        FileStat::from_path(path) != entry.stat
            || read_at.is_some_and(|read_at| is_modified_near(path, read_at))
    });
    entries.collect()
}

fn is_modified_near(path: &Path, time: SystemTime) -> bool {
    let modified = path.metadata().and_then(|metadata| metadata.modified());
    modified.is_ok_and(|mtime| (time - MTIME_RESOLUTION..time + MTIME_RESOLUTION).contains(&mtime))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refresh_detects_write_with_unchanged_stat() {
        let directory = tempfile::tempdir().unwrap();
        let (vfs, path) = (Vfs::default(), directory.path().join("a.dart"));
        std::fs::write(&path, "old").unwrap();
        vfs.read_source(&path).unwrap();
        std::fs::write(&path, "new").unwrap();
        let read_at = SystemTime::now() - 2 * MTIME_RESOLUTION;
        std::fs::File::options().write(true).open(&path).unwrap().set_modified(read_at).unwrap();
        for entry in lock_ignoring_poison(&vfs.sources).values_mut() {
            (entry.stat, entry.read_at) = (FileStat::from_path(&path), Some(read_at));
        }
        assert_eq!(vfs.refresh().files, [path]);
    }
}
