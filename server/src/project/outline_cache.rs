//! Parse results on disk, keyed by file content. They are kept in the user's cache directory, so
//! reading a package writes nothing into it, and a repository cannot supply them.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::package::Package;
use super::source::{ContentHash, ParseResults, hash_content};
use super::sync::lock_ignoring_poison;
use super::vfs::Vfs;
use crate::cache;
use crate::fs::disk::{self, FileStat};

/// Less new text than this is parsed again in about 5 ms, which does not justify a write.
const MIN_PARSED_BYTES: usize = 16 << 10;
/// Each package has one file for each build of dart-gates.
const MAX_CACHE_FILES: usize = 200;

/// The cache of one package. Every failure to read or write it only costs time.
#[derive(Debug, Default)]
pub struct OutlineCache {
    /// `None` if there is no cache directory.
    path: Option<PathBuf>,
    /// By source path, so that a new version of a file replaces the old one.
    entries: Mutex<BTreeMap<String, Entry>>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Entry {
    content_hash: ContentHash,
    results: ParseResults,
    /// `results.count_parses()` when it was stored. A `Source` shares `results` and may add to it.
    parse_count: usize,
}

impl OutlineCache {
    /// Makes the stored results of the package at `root` available to the files that `vfs` reads.
    pub fn load(root: &Path, vfs: &Vfs) -> Self {
        // Any other build may parse differently, whatever its version number.
        static BUILD_STAT: LazyLock<Option<FileStat>> =
            LazyLock::new(|| FileStat::from_path(&std::env::current_exe().ok()?));
        let (Some(directory), Some(build_stat)) = (cache::find_user_directory(), *BUILD_STAT)
        else {
            return Self::default();
        };
        let key = (env!("CARGO_PKG_VERSION"), build_stat, root.as_os_str().as_encoded_bytes());
        Self::load_file(directory.join("outlines").join(cache::hash_key(&key)), vfs)
    }

    /// Stores what has been parsed of the files on disk that `package` can import.
    pub fn save(&self, package: &Package) {
        let Some(cache_path) = &self.path else { return };
        let dependencies = package.config.iter().flat_map(|config| &config.dependencies);
        let mut directories: HashSet<&Path> =
            dependencies.map(|dependency| dependency.lib.as_path()).collect();
        directories.insert(&package.root);
        let (mut entries, mut new_entries, mut parsed_bytes) =
            (lock_ignoring_poison(&self.entries), Vec::new(), 0);
        for (path, source) in package.vfs.list_parsed_sources() {
            let (Some(key), results) = (path.to_str(), source.get_parse_results()) else {
                continue;
            };
            let parse_count = results.count_parses();
            let is_stored = entries.get(key).is_some_and(|old| {
                old.results.is_shared_with(results) && old.parse_count == parse_count
            });
            if !is_stored && path.ancestors().any(|it| directories.contains(it)) {
                parsed_bytes += source.text.len();
                let (content_hash, results) = (hash_content(&source.text), results.clone());
                new_entries.push((key.to_owned(), Entry { content_hash, results, parse_count }));
            }
        }
        if parsed_bytes >= MIN_PARSED_BYTES {
            entries.retain(|path, _| Path::new(path).exists());
            entries.extend(new_entries);
            _ = write_entries(cache_path, &entries);
        }
    }

    fn load_file(path: PathBuf, vfs: &Vfs) -> Self {
        let mut entries = read_entries(&path).unwrap_or_default();
        for entry in entries.values_mut() {
            entry.results = vfs.intern_parse_results(entry.content_hash, &entry.results);
        }
        Self { path: Some(path), entries: entries.into() }
    }
}

/// The file is the BLAKE3 hash of the rest, followed by the entries in postcard's format.
fn read_entries(path: &Path) -> Option<BTreeMap<String, Entry>> {
    let bytes = disk::read_bytes(path, disk::MAX_RESULTS_BYTES).ok()?;
    let (checksum, body) = bytes.split_first_chunk::<{ blake3::OUT_LEN }>()?;
    (blake3::hash(body) == *checksum).then(|| postcard::from_bytes(body).ok())?
}

fn write_entries(path: &Path, entries: &BTreeMap<String, Entry>) -> Result<()> {
    let body = postcard::to_vec(entries).ok().context("cannot serialize the outlines")?;
    disk::write_file(path, [blake3::hash(&body).as_bytes(), &body[..]].concat())?;
    remove_oldest_files(path.parent().unwrap_or(path))
}

fn remove_oldest_files(directory: &Path) -> Result<()> {
    let mut files: Vec<_> = directory.read_dir()?.flatten().collect();
    if let Some(excess_count @ 1..) = files.len().checked_sub(MAX_CACHE_FILES) {
        files.sort_by_cached_key(|file| file.metadata().and_then(|it| it.modified()).ok());
        files[..excess_count].iter().try_for_each(|file| disk::remove_file(&file.path()))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::check_package;
    use crate::finding::Finding;
    use crate::testing::{TestProject, summarize_findings};

    fn create_project() -> TestProject {
        let padding = "// padding\n".repeat(MIN_PARSED_BYTES / 10);
        let files = format!(
            "=== lib/tax.dart\nimport 'a.dart' hide b;\n{padding}=== lib/a.dart\nimport 'dart:io';\n\
             const a = String.fromEnvironment('A');\nvar b = ;\n\
             === test/tax_test.dart\nmain() => test('a', f, skip: true);\n"
        );
        TestProject::new("", &files)
    }

    /// Checks the package as a new process would. Returns the findings, and the files whose outline
    /// came from the cache.
    fn check_with_cache(project: &TestProject) -> (Vec<Finding>, Vec<&'static str>) {
        let package = project.package.with_empty_vfs();
        let cache = OutlineCache::load_file(package.to_absolute_path("../cache/a"), &package.vfs);
        let mut cached_files = vec!["lib/tax.dart", "lib/a.dart", "test/tax_test.dart"];
        cached_files.retain(|file| {
            package.read_source(file).unwrap().get_parse_results().count_parses() > 0
        });
        let findings = check_package(&package).findings;
        cache.save(&package);
        (findings, cached_files)
    }

    #[test]
    fn only_unchanged_content_is_restored() {
        let mut project = create_project();
        let (findings, cached_files) = check_with_cache(&project);
        assert_eq!((findings.len(), cached_files.len()), (4, 0));
        assert_eq!(
            check_with_cache(&project),
            (findings, vec!["lib/tax.dart", "lib/a.dart", "test/tax_test.dart"])
        );
        project.write_file("lib/a.dart", "");
        let (findings, cached_files) = check_with_cache(&project);
        assert_eq!(summarize_findings(&findings), ["test-skipped test/tax_test.dart:1"]);
        assert_eq!(cached_files, ["lib/tax.dart", "test/tax_test.dart"]);
    }

    #[test]
    fn corrupt_file_is_ignored_and_replaced() {
        let project = create_project();
        let (expected, _) = check_with_cache(&project);
        let path = project.package.to_absolute_path("../cache/a");
        let mut altered = std::fs::read(&path).unwrap();
        let offset = memchr::memmem::find(&altered, b"dart:io").unwrap();
        altered[offset + 5] = b'x';
        for bytes in [&altered[..], &altered[..40], b""] {
            std::fs::write(&path, bytes).unwrap();
            assert_eq!(check_with_cache(&project), (expected.clone(), Vec::new()));
        }
        assert_eq!(check_with_cache(&project).1.len(), 3);
    }

    #[test]
    fn oldest_files_are_removed() {
        let directory = tempfile::tempdir().unwrap();
        for index in 0..MAX_CACHE_FILES + 2 {
            let file = std::fs::File::create(directory.path().join(index.to_string())).unwrap();
            file.set_modified(
                std::time::UNIX_EPOCH + std::time::Duration::from_hours(index as u64),
            )
            .unwrap();
        }
        remove_oldest_files(directory.path()).unwrap();
        assert_eq!(
            ["0", "1", "2"].map(|name| directory.path().join(name).exists()),
            [false, false, true]
        );
    }
}
