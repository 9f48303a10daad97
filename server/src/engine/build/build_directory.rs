//! The compiler's input directory: the package files that the tests import, the driver, and a
//! package config for both.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::json;
use walkdir::WalkDir;

use super::runner_kernel;
use crate::engine::driver::{DRIVER_LIBRARIES, DRIVER_PACKAGE, REPLACED_LIBRARIES};
use crate::engine::fallback::FallbackReason;
use crate::engine::plan::compute_hash;
use crate::engine::sandbox::write_if_changed;
use crate::fs::{disk, paths};
use crate::project::config::{Dependency, PACKAGE_CONFIG, PackageConfig};
use crate::project::inputs::{ImportClosure, parse_package_name};
use crate::project::{Package, STATE_DIRECTORY};

/// The path is fixed, because the compiler discards a cached kernel if any package has moved.
const DIRECTORY: &str = "compiler";
pub const CONFIG_FILE: &str = "package_config.json";
/// Up to this many files, copying all of `lib/` costs less than finding out that it is needed.
const MAX_EAGER_FILES: usize = 300;

pub struct BuildDirectory {
    pub root: PathBuf,
    config: Arc<PackageConfig>,
    /// The root of each package that is compiled from a copy in this directory.
    copied_packages: HashMap<String, PathBuf>,
    /// The files that have changed since the last compilation.
    pub changed_files: BTreeSet<PathBuf>,
    /// A running compiler does not reread the package config.
    pub has_config_changed: bool,
    /// The hash of each file's text at the last compilation.
    hashes: HashMap<PathBuf, u64>,
    package_files: HashSet<String>,
    /// Whether all of `lib/` is copied, and not only the import closure.
    includes_all_libraries: bool,
    /// A file that is gone once another process has replaced the directory.
    ownership: tempfile::NamedTempFile,
}

impl BuildDirectory {
    /// An existing directory belongs to a killed run, or to a process that is waiting for the
    /// package lock and will detect the removal.
    pub fn new(package: &Package) -> Result<Self> {
        let config = package.config.clone().ok_or(FallbackReason::MissingPackageConfig)?;
        let root = package.to_absolute_path(STATE_DIRECTORY).join(DIRECTORY);
        _ = std::fs::remove_dir_all(&root);
        let ownership = std::fs::create_dir_all(&root)
            .and_then(|()| tempfile::NamedTempFile::new_in(&root))
            .with_context(|| format!("cannot create {}", root.display()))?;
        let root = dunce::canonicalize(root)?;
        let own_package = package.name().map(|name| (name.to_owned(), root.join("package")));
        let mut directory = Self {
            root,
            config,
            copied_packages: own_package.into_iter().collect(),
            changed_files: BTreeSet::new(),
            has_config_changed: false,
            hashes: HashMap::new(),
            package_files: HashSet::new(),
            includes_all_libraries: package.list_dart_files().len() <= MAX_EAGER_FILES,
            ownership,
        };
        directory.write_config(package)?;
        Ok(directory)
    }

    /// The compiled framework and `libraries` from the test runner's cache, if it has them.
    pub fn extract_runner_kernel(
        &self,
        package: &Package,
        libraries: &[String],
    ) -> Option<Vec<u8>> {
        let roots = libraries.iter().filter_map(|uri| parse_package_name(uri));
        let roots = Vec::from_iter(roots.chain(["test_api", "matcher"]));
        let replaced = REPLACED_LIBRARIES.iter().map(|(name, ..)| *name);
        let moved = Vec::from_iter(self.copied_packages.keys().map(String::as_str).chain(replaced));
        runner_kernel::extract_packages(package, &self.config, &roots, &moved)
    }

    pub fn is_owned(&self) -> bool {
        self.ownership.path().exists()
    }

    fn write_config(&mut self, package: &Package) -> Result<()> {
        let mut json =
            self.config.to_relocated_json(|it| self.copied_packages.get(&it.name).cloned());
        let packages = (json["packages"].as_array_mut())
            .with_context(|| format!("{PACKAGE_CONFIG} has no `packages` list"))?;
        let libraries = DRIVER_LIBRARIES.iter().map(|&(file, text)| (DRIVER_PACKAGE, file, text));
        for (name, file, text) in libraries.chain(REPLACED_LIBRARIES.iter().copied()) {
            if package.name() != Some(name) {
                packages.retain(|entry| entry["name"] != name);
                packages.push(json!({"name": name, "rootUri": format!("driver/{name}/")}));
                write_if_changed(&self.root.join("driver").join(name).join(file), text)?;
            }
        }
        self.has_config_changed = true;
        write_if_changed(&self.root.join(CONFIG_FILE), &json.to_string()).map(drop)
    }

    /// Makes the directory hold the files of `closure`, overlaid with `texts` by file id. A
    /// dependency that has a file in `texts` is copied, for all later compilations.
    pub fn sync_sources(
        &mut self,
        package: &Package,
        closure: &ImportClosure,
        texts: &HashMap<&str, &str>,
    ) -> Result<()> {
        let paths = if self.includes_all_libraries { package.list_dart_files() } else { vec![] };
        let libraries: Vec<_> = (paths.iter().filter(|path| path.starts_with("lib/")))
            .filter_map(|path| Some((path, package.read_source(path).ok()?)))
            .collect();
        let mut expected: HashMap<&str, &str> =
            libraries.iter().map(|(path, source)| (path.as_str(), source.text.as_str())).collect();
        expected.extend(closure.iter_sources().map(|(path, source)| (path, source.text.as_str())));
        expected.extend(texts);
        let is_own = |id: &str| !id.starts_with("package:") && package.owns_file(id);
        for id in texts.keys().filter(|id| !is_own(id)) {
            self.copy_dependency(package, id)?;
        }
        for path in std::mem::take(&mut self.package_files) {
            if !expected.contains_key(path.as_str()) {
                let file = self.to_build_path(&path);
                disk::remove_file(&file)?;
                self.hashes.remove(&file);
                self.changed_files.insert(file);
            }
        }
        for (id, text) in expected {
            let (file, is_copy) = if is_own(id) {
                self.package_files.insert(id.to_owned());
                (self.to_build_path(id), true)
            } else {
                let original = package.locate_file(id).unwrap_or_default();
                self.find_dependency_copy(&original).map_or((original, false), |it| (it, true))
            };
            let hash = compute_hash(text);
            if self.hashes.insert(file.clone(), hash) != Some(hash) {
                is_copy.then(|| write_if_changed(&file, text)).transpose()?;
                self.changed_files.insert(file);
            }
        }
        Ok(())
    }

    /// For a package that one of its own dependencies imports, as the test framework imports
    /// `collection`. Returns `false` if all libraries were already included.
    pub fn include_all_libraries(&mut self) -> bool {
        !std::mem::replace(&mut self.includes_all_libraries, true)
    }

    fn find_owner(&self, file: &Path) -> Option<&Dependency> {
        self.config.dependencies.iter().find(|dependency| file.starts_with(&dependency.lib))
    }

    fn find_dependency_copy(&self, file: &Path) -> Option<PathBuf> {
        let Dependency { name, root, .. } = self.find_owner(file)?;
        Some(paths::join(self.copied_packages.get(name)?, &paths::to_relative(root, file)))
    }

    fn copy_dependency(&mut self, package: &Package, file_id: &str) -> Result<()> {
        let owner = package.locate_file(file_id).and_then(|file| self.find_owner(&file).cloned());
        let Dependency { name, root, lib, .. } = owner.with_context(|| {
            format!("cannot rewrite {file_id}: no package in {PACKAGE_CONFIG} contains it")
        })?;
        if self.copied_packages.contains_key(&name) {
            return Ok(());
        }
        let copy_root = self.root.join("external").join(&name);
        for entry in WalkDir::new(&lib).follow_links(true) {
            let entry = entry.with_context(|| format!("cannot list {}", lib.display()))?;
            if entry.path().extension() == Some("dart".as_ref()) {
                let copy = paths::join(&copy_root, &paths::to_relative(&root, entry.path()));
                copy.parent().map(std::fs::create_dir_all).transpose()?;
                std::fs::copy(entry.path(), copy)
                    .with_context(|| format!("cannot copy {}", entry.path().display()))?;
            }
        }
        self.copied_packages.insert(name, copy_root);
        self.write_config(package)
    }

    pub fn to_build_path(&self, package_path: &str) -> PathBuf {
        paths::join(&self.root.join("package"), package_path)
    }

    /// The id of the file that the compiler has read at `path`. `None` for the driver's.
    pub fn to_file_id(&self, package: &Package, path: &Path) -> Option<String> {
        let relative = paths::to_relative(&self.to_build_path(""), path);
        if self.package_files.contains(&relative) {
            return Some(relative);
        }
        self.config.dependencies.iter().find_map(|Dependency { name, lib, .. }| {
            let directory = self.find_dependency_copy(lib).unwrap_or_else(|| lib.clone());
            let relative =
                path.starts_with(&directory).then(|| paths::to_relative(&directory, path))?;
            package.resolve_uri("", &format!("package:{name}/{relative}")).into_file_id()
        })
    }
}

impl Drop for BuildDirectory {
    fn drop(&mut self) {
        if self.is_owned() {
            _ = std::fs::remove_dir_all(&self.root);
        }
    }
}
