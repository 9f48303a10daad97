//! SDK properties that are available only by running `dart`. Results are cached on disk, so that a
//! no-op run starts no process.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::cache;
use crate::fs::disk;
use crate::process::{self, CancellationToken, ProcessOptions};
use crate::project::STATE_DIRECTORY;

/// The files from which asdf, mise and dvm read the version that their shim starts.
const VERSION_FILES: [&str; 6] = [
    ".tool-versions",
    "mise.toml",
    ".mise.toml",
    "mise.local.toml",
    ".config/mise/config.toml",
    ".dvmrc",
];

/// Environment variables that the shell sets automatically, and that select no version.
const SHELL_VARIABLES: [&str; 4] = ["PWD", "OLDPWD", "SHLVL", "_"];

pub fn query_version(dart: &Path, package_root: &Path) -> Option<String> {
    let query = || read_last_output_line(dart, "--version".as_ref(), package_root);
    let line = get_or_query(package_root, "sdk-version", &hash_program(dart), query)?;
    let version = line.strip_prefix("Dart SDK version: ")?.split(' ').next()?;
    Some(version.to_owned())
}

/// Returns the executable that `shim`, a version manager's, starts in `package_root`.
pub fn resolve_shim(shim: &Path, package_root: &Path) -> Option<PathBuf> {
    let query = || {
        let temp_directory = tempfile::tempdir().ok()?;
        let script = temp_directory.path().join("locate.dart");
        let source = "import 'dart:io'; main() => print(Platform.resolvedExecutable);";
        std::fs::write(&script, source).ok()?;
        read_last_output_line(shim, script.as_os_str(), package_root)
    };
    let key = hash_shim_inputs(shim, package_root);
    let cached_path = PathBuf::from(get_or_query(package_root, "sdk-path", &key, query)?);
    if cached_path.is_file() { Some(cached_path) } else { query().map(PathBuf::from) }
}

/// The path is hashed as bytes, because a `Path` that is not UTF-8 cannot be serialized.
fn hash_program(program: &Path) -> String {
    cache::hash_key(&(program.as_os_str().as_encoded_bytes(), disk::FileStat::from_path(program)))
}

/// Hashes every input by which `shim` may select a version.
fn hash_shim_inputs(shim: &Path, package_root: &Path) -> String {
    let home = std::env::home_dir();
    let directories = package_root.ancestors().chain(home.as_deref());
    let file_stats: Vec<_> = directories
        .flat_map(|directory| {
            VERSION_FILES.map(|name| disk::FileStat::from_path(&directory.join(name)))
        })
        .collect();
    let variables: BTreeMap<_, _> = std::env::vars_os()
        .filter(|(name, _)| !SHELL_VARIABLES.iter().any(|ignored| name == ignored))
        .collect();
    cache::hash_key(&(hash_program(shim), file_stats, Vec::from_iter(variables)))
}

/// Returns the value cached in `file_name`, or runs `query` and caches its result. `key` must cover
/// every input of `query`.
fn get_or_query(
    package_root: &Path,
    file_name: &str,
    key: &str,
    query: impl Fn() -> Option<String>,
) -> Option<String> {
    let state_directory = package_root.join(STATE_DIRECTORY);
    let cache_file = state_directory.join(file_name);
    if let Ok(entry) = disk::read_text(&cache_file, disk::MAX_SOURCE_BYTES)
        && let Some(value) = cache::verify_checksum(&entry).and_then(|text| text.strip_prefix(key))
    {
        return Some(value.to_owned());
    }
    let value = query()?;
    if state_directory.is_dir() {
        _ = disk::write_file(&cache_file, cache::add_checksum(&format!("{key}{value}")));
    }
    Some(value)
}

/// Runs in `package_root`, because a shim selects its version by the working directory.
fn read_last_output_line(dart: &Path, argument: &OsStr, package_root: &Path) -> Option<String> {
    let command = process::build_command(&[dart.as_os_str(), argument], package_root);
    let result =
        process::run_command(command, ProcessOptions::default(), &CancellationToken::default())
            .ok()?;
    result.output.lines().last().filter(|_| result.is_success()).map(str::to_owned)
}
