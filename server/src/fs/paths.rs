//! Package-relative paths: strings with forward slashes on every platform.

use std::path::{Component, Path, PathBuf};

use crate::platform::Os;
use crate::platform::paths::{has_drive_letter, normalize_spelling};

/// Whether `path` has no `\`, no drive letter, and no empty, `.` or `..` segment.
pub fn is_plain(path: &str) -> bool {
    !path.contains('\\')
        && !has_drive_letter(path)
        && path.split('/').all(|segment| !matches!(segment, "" | "." | ".."))
}

/// Removes empty and `.` segments and resolves `..` lexically. Excess `..` segments stay in front.
pub fn normalize(path: &str) -> String {
    let mut segments = Vec::new();
    for segment in path.split('/').filter(|segment| !matches!(*segment, "" | ".")) {
        match segments.last() {
            Some(&last) if segment == ".." && last != ".." => _ = segments.pop(),
            _ => segments.push(segment),
        }
    }
    segments.join("/")
}

/// A file on another drive has no relative path, so [`to_relative`] leaves it absolute.
pub fn is_outside(path: &str) -> bool {
    path == ".." || path.starts_with("../") || has_drive_letter(path)
}

pub fn get_directory(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(directory, _)| directory)
}

/// Converts a `path` written by another tool: replaces `\` with `/` and strips one leading `./`.
pub fn to_forward_slashes(path: &str) -> String {
    let path = path.replace('\\', "/");
    path.strip_prefix("./").map(str::to_owned).unwrap_or(path)
}

/// Joins `path` to `base`, resolving `..` lexically.
pub fn join(base: &Path, path: &str) -> PathBuf {
    let mut joined = PathBuf::with_capacity(base.as_os_str().len() + path.len() + 1);
    joined.push(base);
    for component in Path::new(path).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = joined.pop(),
            other => joined.push(other),
        }
    }
    joined
}

/// Resolves `.` and `..` lexically in an absolute `path` from outside, and unifies its spelling.
pub fn normalize_absolute(path: &Path) -> PathBuf {
    join("".as_ref(), &normalize_spelling(&path.to_string_lossy(), Os::CURRENT))
}

/// Returns `path` relative to the directory `base`.
pub fn to_relative(base: &Path, path: &Path) -> String {
    let relative = pathdiff::diff_paths(path, base).unwrap_or_else(|| path.to_owned());
    relative.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// Canonicalizes `path`, or returns it unchanged if it does not exist.
pub fn resolve_symlinks(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

/// The nearest directory at or above `start` that contains `.git`.
pub fn find_repository_root(start: &Path) -> Option<&Path> {
    start.ancestors().find(|directory| directory.join(".git").exists())
}

/// Both paths are package-relative and normalized.
pub fn is_below(file: &str, directory: &str) -> bool {
    directory == "." || std::path::Path::new(file).starts_with(directory)
}
