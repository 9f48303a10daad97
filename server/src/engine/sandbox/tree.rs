//! A directory that mirrors selected paths of the file system.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use anyhow::{Context, Result};
use walkdir::{DirEntry, WalkDir};

use crate::engine::driver::Access;
use crate::fs::disk::{self, FileStat};
use crate::platform::Os;
use crate::project::config::PUBSPEC;

/// The originals to copy, each with the maximum depth of the entries below it that are copied too.
pub type Selection = BTreeMap<PathBuf, usize>;

pub struct MirrorTree {
    /// The copy of `file_system_root`.
    pub base: PathBuf,
    pub file_system_root: PathBuf,
    /// For each copy, the stats of its original and of itself when they were last known to be equal.
    synced_stats: HashMap<PathBuf, [Option<FileStat>; 2]>,
}

impl MirrorTree {
    pub fn new(base: PathBuf) -> Self {
        let file_system_root = base.ancestors().last().unwrap_or(&base).to_owned();
        Self { base, file_system_root, synced_stats: HashMap::new() }
    }

    /// A path on another drive is mirrored as if it were on the package's drive.
    pub fn to_copy_path(&self, original: &Path) -> PathBuf {
        let root = original.ancestors().last().unwrap_or(original);
        self.base.join(original.strip_prefix(root).unwrap_or(original))
    }

    pub fn to_original_path(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.base).map_or(path.to_owned(), |it| self.file_system_root.join(it))
    }

    pub fn is_synced(&self) -> bool {
        !self.synced_stats.is_empty()
    }

    pub fn was_copied(&self, original: &Path) -> bool {
        self.synced_stats.contains_key(&self.to_copy_path(original))
    }

    /// Makes the tree hold exactly `selection`, overlaid with `texts`. The copies of `preserved`
    /// are left as they are. All paths are those of originals.
    pub fn sync(
        &mut self,
        selection: &Selection,
        texts: &HashMap<PathBuf, &str>,
        preserved: &[PathBuf],
    ) -> Result<()> {
        let originals = self.list_originals(selection)?;
        let texts: HashMap<PathBuf, &str> =
            texts.iter().map(|(path, text)| (self.to_copy_path(path), *text)).collect();
        let preserved: Vec<PathBuf> = preserved.iter().map(|it| self.to_copy_path(it)).collect();
        self.remove_extra_files(&originals, &texts, &preserved)?;
        for (copy, original) in &originals {
            if !preserved.contains(copy) && !texts.contains_key(copy) {
                self.sync_entry(original, copy).with_context(|| {
                    format!("cannot copy {} to {}", original.path().display(), copy.display())
                })?;
            }
        }
        texts.iter().try_for_each(|(copy, text)| write_if_changed(copy, text).map(drop))
    }

    /// The selected files and directories, by the path of their copy.
    fn list_originals(&self, selection: &Selection) -> Result<BTreeMap<PathBuf, DirEntry>> {
        let mut originals = BTreeMap::new();
        for (root, &max_depth) in selection.iter().filter(|(root, _)| root.exists()) {
            for entry in walk_originals(root, max_depth) {
                match entry {
                    Ok(entry) if entry.file_type().is_dir() || entry.file_type().is_file() => {
                        originals.insert(self.to_copy_path(entry.path()), entry);
                    }
                    Err(error) if !is_inaccessible_to_tests(&error) => {
                        return Err(error).context(format!("cannot list {}", root.display()));
                    }
                    _ => {}
                }
            }
        }
        Ok(originals)
    }

    /// A symbolic link that a test created is always removed, so that nothing is written through it.
    fn remove_extra_files(
        &self,
        originals: &BTreeMap<PathBuf, DirEntry>,
        texts: &HashMap<PathBuf, &str>,
        preserved: &[PathBuf],
    ) -> Result<()> {
        let expected = originals.keys().chain(texts.keys());
        let expected = expected.chain(preserved.iter().filter(|path| path.exists()));
        let parents: HashSet<&Path> = expected.flat_map(|path| path.ancestors().skip(1)).collect();
        fs::create_dir_all(&self.base)?;
        let entries = WalkDir::new(&self.base).min_depth(1).into_iter();
        let mut entries =
            entries.filter_entry(|it| !preserved.iter().any(|path| path == it.path()));
        while let Some(entry) = entries.next() {
            let entry = entry.with_context(|| format!("cannot list {}", self.base.display()))?;
            let (path, file_type) = (entry.path(), entry.file_type());
            let is_expected = originals.get(path).is_some_and(|it| it.file_type() == file_type)
                || (file_type.is_dir() && parents.contains(path))
                || (file_type.is_file() && texts.contains_key(path));
            if !is_expected && file_type.is_dir() {
                entries.skip_current_dir();
                fs::remove_dir_all(path)
                    .with_context(|| format!("cannot remove {}", path.display()))?;
            } else if !is_expected {
                disk::remove_file(path)?;
            }
        }
        Ok(())
    }

    fn sync_entry(&mut self, original: &DirEntry, copy: &Path) -> io::Result<()> {
        if original.file_type().is_dir() {
            return fs::create_dir_all(copy);
        }
        let original = original.path();
        let stats = [original, copy].map(FileStat::from_path);
        if self.synced_stats.get(copy) == Some(&stats) {
            return Ok(());
        }
        let read_metadata = |path| {
            fs::metadata(path).map(|it| (it.len(), it.permissions(), it.modified().ok())).ok()
        };
        if read_metadata(original) != read_metadata(copy)
            || fs::read(original).ok() != fs::read(copy).ok()
        {
            _ = fs::remove_file(copy);
            copy.parent().map(fs::create_dir_all).transpose()?;
            // A file that this process cannot open is unreadable for the tests too.
            if fs::File::open(original).is_ok() {
                fs::copy(original, copy)?;
                // Pub and tests may compare modification times.
                _ = fs::metadata(original).and_then(|it| set_modified(copy, it.modified()?));
            }
        }
        self.synced_stats.insert(copy.to_owned(), [stats[0], FileStat::from_path(copy)]);
        Ok(())
    }
}

/// The accesses that would read all of each of `roots`, as far as a tree copies it.
pub fn list_accesses(roots: impl Iterator<Item = PathBuf>) -> Vec<(Access, PathBuf)> {
    let entries = roots.flat_map(|root| walk_originals(&root, usize::MAX).flatten());
    let to_access = |entry: DirEntry| {
        (if entry.file_type().is_dir() { Access::List } else { Access::Read }, entry.into_path())
    };
    entries.map(to_access).collect()
}

fn walk_originals(
    root: &Path,
    max_depth: usize,
) -> impl Iterator<Item = Result<DirEntry, walkdir::Error>> + use<> {
    let entries = WalkDir::new(root).max_depth(max_depth).follow_links(true).into_iter();
    entries.filter_entry(|it| it.depth() == 0 || !is_tool_output(it))
}

pub fn set_modified(path: &Path, time: SystemTime) -> io::Result<()> {
    // Windows requires write access, and Unix denies it for a read-only file.
    fs::File::options().read(true).write(Os::CURRENT == Os::Windows).open(path)?.set_modified(time)
}

/// Returns whether the file was written.
pub fn write_if_changed(path: &Path, text: &str) -> Result<bool> {
    if disk::read_bytes(path, disk::MAX_RESULTS_BYTES).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(false);
    }
    // A test may have replaced the file with a symbolic link.
    _ = fs::remove_file(path);
    (path.parent().map_or(Ok(()), fs::create_dir_all))
        .and_then(|()| fs::write(path, text))
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(true)
}

/// A dangling or cyclic link, or a directory without permission, fails in the package too.
fn is_inaccessible_to_tests(error: &walkdir::Error) -> bool {
    use io::ErrorKind::{NotADirectory, NotFound, PermissionDenied};
    error.path().is_some_and(|path| path.is_symlink() && !path.exists())
        || (error.io_error())
            .is_none_or(|it| matches!(it.kind(), NotFound | NotADirectory | PermissionDenied))
}

fn is_tool_output(entry: &DirEntry) -> bool {
    let has_sibling = |name| entry.path().with_file_name(name).exists();
    match entry.file_name().to_str() {
        Some(
            ".dart_tool" | ".git" | ".fvm" | ".gradle" | ".symlinks" | ".plugin_symlinks" | "Pods"
            | "node_modules",
        ) => true,
        Some("build") => [PUBSPEC, "build.gradle", "build.gradle.kts"].into_iter().any(has_sibling),
        _ => false,
    }
}
