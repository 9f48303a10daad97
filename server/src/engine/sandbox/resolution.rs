//! Gives a sandbox the package's own dependency resolution, and detects when pub changes either.
//!
//! `dart test` resolves again unless the package config was written by the same SDK and pub cache,
//! the lock file is newer than each local pubspec, and the config is newer than the lock file.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use serde_json::{Map, Value, json};
use yaml_rust2::{Yaml, YamlLoader};

use super::tree::{MirrorTree, Selection, set_modified, write_if_changed};
use crate::fs::{disk, paths};
use crate::process::cancellation::CancellationToken;
use crate::process::{self, ProcessOptions};
use crate::project::config::{
    LOCK_FILE, PACKAGE_CONFIG, PUBSPEC, PUBSPEC_OVERRIDES, PackageConfig,
};
use crate::project::{Package, Vfs};
use crate::text::strip_bom;
use crate::toolchain::sdk::Sdk;

/// The compiled test runner and its kernel cache. Without them the first start takes many seconds.
const RUNNER_CACHES: &[&str] = &[".dart_tool/pub/bin/test", ".dart_tool/test"];
/// The outputs of tools, which are valid for one resolution.
const TOOL_CACHES: &[&str] = &[
    ".dart_tool/flutter_build",
    ".dart_tool/hooks_runner",
    ".dart_tool/pub",
    ".dart_tool/test",
    "build/test_cache",
];
/// The dependencies for which the [`TOOL_CACHES`] were filled.
const CACHE_KEY_FILE: &str = ".dart_tool/pub/dart-gates-cache-key";
const WORKSPACE_REFERENCE: &str = ".dart_tool/pub/workspace_ref.json";
const PACKAGE_GRAPH: &str = ".dart_tool/package_graph.json";
/// The coarsest resolution of modification times among common file systems.
const TIMESTAMP_STEP: Duration = Duration::from_secs(2);

/// The keys of a package config that describe the environment in which pub wrote it.
pub type PubEnvironment = Map<String, Value>;

/// The package root, and the root of its workspace if that differs.
fn list_roots(package: &Package) -> impl Iterator<Item = &PathBuf> {
    let workspace_root = package.config.as_ref().map(|config| &config.directory);
    [&package.root].into_iter().chain(workspace_root.filter(|it| **it != package.root))
}

/// The paths that a reset neither copies nor removes.
pub fn list_preserved_paths(package: &Package) -> Vec<PathBuf> {
    let caches = list_roots(package).flat_map(|root| TOOL_CACHES.iter().map(|it| root.join(it)));
    let resolution = (package.config.iter())
        .flat_map(|config| [LOCK_FILE, PACKAGE_CONFIG].map(|it| config.directory.join(it)));
    caches.chain(resolution).collect()
}

/// The pubspecs of the workspace and of each local dependency, whether or not they exist.
fn list_pubspecs(config: &PackageConfig) -> impl Iterator<Item = PathBuf> {
    let roots = config.dependencies.iter().filter(|it| it.is_local).map(|it| &it.root);
    (roots.chain([&config.directory]))
        .flat_map(|root| [PUBSPEC, PUBSPEC_OVERRIDES].map(|name| root.join(name)))
}

/// The files that pub and build hooks read. With every pubspec at its relative path, resolving
/// again cannot replace a local dependency by a hosted one.
pub fn select_pub_files(package: &Package) -> Selection {
    let Some(config) = &package.config else { return Selection::new() };
    let generated = [PACKAGE_GRAPH, ".dart_tool/version"].map(|it| config.directory.join(it));
    let files = list_pubspecs(config).chain(generated).map(|path| (path, 0));
    let hook_inputs = find_user_define_paths(package, config).into_iter();
    files.chain(hook_inputs.map(|path| (path, usize::MAX))).collect()
}

/// A hook may resolve any string under `hooks: user_defines` against the workspace root.
fn find_user_define_paths(package: &Package, config: &PackageConfig) -> Vec<PathBuf> {
    let source = package.vfs.read_source(&config.directory.join(PUBSPEC)).ok();
    let documents = source.and_then(|it| YamlLoader::load_from_str(strip_bom(&it.text)).ok());
    let mut pending: Vec<&Yaml> =
        documents.iter().flatten().map(|it| &it["hooks"]["user_defines"]).collect();
    let mut found = Vec::new();
    while let Some(value) = pending.pop() {
        match value {
            Yaml::Hash(map) => pending.extend(map.values()),
            Yaml::Array(items) => pending.extend(items),
            Yaml::String(path) if Path::new(path).is_relative() => {
                found.push(paths::join(&config.directory, path));
            }
            _ => {}
        }
    }
    found.retain(|path| !package.root.starts_with(path));
    found
}

fn get_modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|it| it.modified()).ok()
}

fn find_newest_pubspec_time(config: &PackageConfig) -> Option<SystemTime> {
    list_pubspecs(config).filter_map(|path| get_modified(&path)).max()
}

/// Writes the lock file and a package config in which only the package itself is the copy.
pub fn write_resolution(
    tree: &MirrorTree,
    package: &Package,
    environment: &PubEnvironment,
) -> Result<()> {
    let Some(config) = &package.config else { return Ok(()) };
    let (root, directory) =
        (tree.to_copy_path(&package.root), tree.to_copy_path(&config.directory));
    let mut json =
        config.to_relocated_json(|it| (package.name() == Some(&it.name)).then(|| root.clone()));
    let cache_key = json["packages"].to_string();
    if fs::read_to_string(directory.join(CACHE_KEY_FILE)).ok().as_ref() != Some(&cache_key) {
        for (root, cache) in
            list_roots(package).flat_map(|it| TOOL_CACHES.iter().map(move |c| (it, c)))
        {
            _ = fs::remove_dir_all(tree.to_copy_path(&root.join(cache)));
        }
        write_if_changed(&directory.join(CACHE_KEY_FILE), &cache_key)?;
    }
    copy_runner_caches(tree, package, Path::to_owned);
    if root != directory {
        let relative_root = paths::to_relative(&root.join(".dart_tool/pub"), &directory);
        let reference = json!({"workspaceRoot": relative_root}).to_string();
        write_if_changed(&root.join(WORKSPACE_REFERENCE), &reference)?;
    }

    if let Some(keys) = json.as_object_mut() {
        keys.extend(environment.clone());
        keys.retain(|_, value| !value.is_null());
    }
    let lock = disk::read_text(&config.directory.join(LOCK_FILE), disk::MAX_SOURCE_BYTES).ok();
    let mut modified = find_newest_pubspec_time(config).unwrap_or_else(SystemTime::now);
    for (name, text) in [(LOCK_FILE, lock), (PACKAGE_CONFIG, Some(json.to_string()))] {
        let file = directory.join(name);
        let Some(text) = text else {
            disk::remove_file(&file)?;
            continue;
        };
        write_if_changed(&file, &text)?;
        modified += TIMESTAMP_STEP;
        set_modified(&file, modified)
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    Ok(())
}

/// Copies each missing cache. `to_source_path` maps its path in the package to the one to copy.
pub fn copy_runner_caches(
    tree: &MirrorTree,
    package: &Package,
    to_source_path: impl Fn(&Path) -> PathBuf,
) {
    for cache in list_roots(package).flat_map(|root| RUNNER_CACHES.iter().map(|it| root.join(it))) {
        let copy = tree.to_copy_path(&cache);
        if copy.exists() {
            continue;
        }
        for file in to_source_path(&cache).read_dir().into_iter().flatten().flatten() {
            // The caches only save time, so errors are ignored.
            _ = fs::create_dir_all(&copy);
            _ = fs::copy(file.path(), copy.join(file.file_name()));
        }
    }
}

/// Fails if a run in `tree` has resolved a dependency differently from the package. Returns the
/// environment that the sandbox's config now has.
pub fn verify_resolution(tree: &MirrorTree, package: &Package) -> Result<PubEnvironment> {
    let root = tree.to_copy_path(&package.root);
    let (Some(expected), Ok(Some(actual))) =
        (&package.config, PackageConfig::find_nearest(&root, &Vfs::default()))
    else {
        return Ok(PubEnvironment::new());
    };
    let list_roots = |config: &PackageConfig| -> BTreeMap<String, PathBuf> {
        let to_root = |path| paths::resolve_symlinks(&tree.to_original_path(path));
        config.dependencies.iter().map(|it| (it.name.clone(), to_root(&it.root))).collect()
    };
    let actual_roots = list_roots(&actual);
    for (name, expected_root) in list_roots(expected) {
        if let Some(actual_root) = actual_roots.get(&name).filter(|it| **it != expected_root) {
            bail!(
                "pub resolved `{name}` to {} in a copy of the package, but {PACKAGE_CONFIG} has {}. \
                 Run `dart pub get` first",
                actual_root.display(),
                expected_root.display()
            );
        }
    }
    let keys = ["generatorVersion", "flutterRoot", "flutterVersion", "pubCache"];
    Ok(keys.into_iter().map(|key| (key.to_owned(), actual.json[key].clone())).collect())
}

/// If false, `dart test` in the package may resolve it again, and change the user's lock file.
pub fn is_resolution_current(package: &Package, sdk: &Sdk) -> bool {
    let Some(config) = &package.config else { return false };
    let lock_modified = get_modified(&config.directory.join(LOCK_FILE));
    let to_release = |version: &str| Vec::from_iter(version.split('.').take(2)).join(".");
    config.json["generatorVersion"].as_str().map(to_release) == Some(to_release(&sdk.version))
        && find_newest_pubspec_time(config) <= lock_modified
        && lock_modified <= get_modified(&config.directory.join(PACKAGE_CONFIG))
}

/// Fails if resolving the package again would replace or remove a dependency, since the package's
/// own tests would then run against other code than the mutants do.
pub fn ensure_lock_file_applies(
    package: &Package,
    sdk: &Sdk,
    cancel: &CancellationToken,
) -> Result<()> {
    static CHANGE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^(- \w+ |. \w+ .*\(was ).*").expect("a valid pattern"));
    if package.config.is_none() || is_resolution_current(package, sdk) {
        return Ok(());
    }
    let mut command = process::build_command(&[sdk.get_program_path("dart")], &package.root);
    command.args(["pub", "get", "--dry-run", "--offline", "--no-example"]);
    command.env_remove("PUB_SUMMARY_ONLY");
    let output = process::run_command(command, ProcessOptions::default(), cancel)?;
    let changes: Vec<&str> = CHANGE.find_iter(&output.output).map(|it| it.as_str()).collect();
    ensure!(
        changes.is_empty() && !output.output.contains("version solving failed"),
        "{LOCK_FILE} is outdated. Run `dart pub get` first:\n{}",
        if changes.is_empty() { output.format_tail() } else { changes.join("\n") }
    );
    Ok(())
}
