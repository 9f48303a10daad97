//! Maps the paths in a tracefile or report to files of the package. The paths may come from another
//! machine or cover a whole monorepo.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::config::is_in_pub_cache;
use super::package::Package;
use super::vfs::EntryKind;
use crate::fs::paths;

#[derive(Debug, Default)]
pub struct PathMapping<'a> {
    /// The reported paths that refer to each file of the package.
    pub by_file: BTreeMap<String, Vec<&'a str>>,
    /// Files that match reported paths with different prefixes, each with those paths.
    pub ambiguous: BTreeMap<String, Vec<&'a str>>,
}

enum PathMatch {
    Exact(String),
    /// A file, and the prefix of the reported path that corresponds to the package root.
    Suffix {
        file: String,
        prefix: String,
    },
}

/// A reported path whose suffix matches a file.
struct SuffixMatch<'a> {
    path: &'a str,
    prefix: String,
}

pub fn map_paths<'a>(
    package: &Package,
    reported_paths: impl Iterator<Item = &'a str>,
) -> PathMapping<'a> {
    let matcher = PathMatcher::new(package);
    let mut mapping = PathMapping::default();
    let mut suffix_matches: BTreeMap<String, Vec<SuffixMatch>> = BTreeMap::new();
    for path in reported_paths {
        match matcher.match_path(&paths::to_forward_slashes(path)) {
            Some(PathMatch::Exact(file)) => mapping.by_file.entry(file).or_default().push(path),
            Some(PathMatch::Suffix { file, prefix }) => {
                suffix_matches.entry(file).or_default().push(SuffixMatch { path, prefix });
            }
            None => {}
        }
    }
    suffix_matches.retain(|file, _| !mapping.by_file.contains_key(file));
    for (file, mut candidates) in suffix_matches {
        let has_package_prefix =
            |candidate: &SuffixMatch| matcher.is_package_prefix(&candidate.prefix);
        let has_package_match = candidates.iter().any(has_package_prefix);
        if has_package_match {
            candidates.retain(has_package_prefix);
        }
        let has_one_prefix = candidates.iter().all(|other| other.prefix == candidates[0].prefix);
        let paths = candidates.iter().map(|candidate| candidate.path).collect();
        if has_package_match || has_one_prefix {
            mapping.by_file.insert(file, paths);
        } else {
            mapping.ambiguous.insert(file, paths);
        }
    }
    mapping
}

struct PathMatcher<'a> {
    package: &'a Package,
    canonical_root: PathBuf,
    /// The package root and its ancestors within the repository or workspace.
    base_directories: Vec<&'a Path>,
}

impl<'a> PathMatcher<'a> {
    fn new(package: &'a Package) -> Self {
        let root = &package.root;
        let workspace = package.config.as_ref().map(|config| config.directory.as_path());
        let outermost = paths::find_repository_root(root).or(workspace).unwrap_or(root);
        let base_directories =
            root.ancestors().take_while(|ancestor| ancestor.starts_with(outermost)).collect();
        Self { package, canonical_root: paths::resolve_symlinks(root), base_directories }
    }

    fn match_path(&self, path: &str) -> Option<PathMatch> {
        let (root, native_path) = (&self.package.root, Path::new(path));
        if native_path.is_absolute() {
            if let Some(file) = to_contained_path(root, native_path)
                .or_else(|| to_contained_path(&self.canonical_root, native_path))
            {
                return Some(PathMatch::Exact(file));
            }
            if let Ok(canonical_path) = dunce::canonicalize(native_path) {
                return to_contained_path(&self.canonical_root, &canonical_path)
                    .map(PathMatch::Exact);
            }
        } else if let Some(base) = root.ancestors().find(|base| self.contains_file(base, path)) {
            // Any ancestor qualifies, because a container often has the monorepo without `.git`.
            return to_contained_path(root, &paths::join(base, path)).map(PathMatch::Exact);
        }
        self.match_longest_suffix(path).filter(|_| !is_in_pub_cache(path))
    }

    fn match_longest_suffix(&self, path: &str) -> Option<PathMatch> {
        let suffixes = path.match_indices('/').map(|(index, _)| &path[index + 1..]);
        let matched_file =
            suffixes.filter(|suffix| paths::is_plain(suffix)).find_map(|suffix| {
                Some(
                    self.base_directories
                        .iter()
                        .find(|base| self.contains_file(base, suffix))?
                        .join(suffix),
                )
            })?;
        let file = to_contained_path(&self.package.root, &matched_file)?;
        let prefix = path.strip_suffix(&file).unwrap_or(path).trim_end_matches('/').to_owned();
        Some(PathMatch::Suffix { file, prefix })
    }

    fn contains_file(&self, base: &Path, path: &str) -> bool {
        self.package.vfs.get_entry_kind(base, path) == Some(EntryKind::File)
    }

    /// Whether the last segment of `prefix` is the name of the package or of its directory.
    fn is_package_prefix(&self, prefix: &str) -> bool {
        let directory = self.package.root.file_name().and_then(|name| name.to_str());
        [self.package.name(), directory].contains(&prefix.rsplit('/').next())
    }
}

/// The path of `file` relative to `root`, or `None` if it is outside `root`.
fn to_contained_path(root: &Path, file: &Path) -> Option<String> {
    Some(paths::to_relative(root, file)).filter(|path| paths::is_plain(path))
}
