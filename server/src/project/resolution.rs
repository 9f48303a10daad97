//! What pub's files say about each dependency, in terms that are the same in every clone.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use yaml_rust2::{Yaml, YamlEmitter, YamlLoader};

use super::config::{Dependency, LOCK_FILE, PUBSPEC, PUBSPEC_OVERRIDES};
use super::graph::{find_reachable, traverse_breadth_first};
use super::imports::{FLUTTER_PACKAGE, TEST_FRAMEWORK_PACKAGES};
use super::package::Package;
use crate::cache::hash_key;
use crate::fs::paths;
use crate::text::strip_bom;

const DEPENDENCY_SECTIONS: [&str; 3] = ["dependencies", "dev_dependencies", "dependency_overrides"];
/// Pubspec keys that cannot affect a test run. `workspace` affects it only through the lock file.
const METADATA_KEYS: [&str; 15] = [
    "description",
    "documentation",
    "executables",
    "false_secrets",
    "funding",
    "homepage",
    "ignored_advisories",
    "issue_tracker",
    "platforms",
    "publish_to",
    "repository",
    "screenshots",
    "topics",
    "version",
    "workspace",
];

pub struct Resolution {
    /// The package-relative path of the lock file, which is in the workspace root if there is one.
    pub lock_path: String,
    lock: Option<Yaml>,
    /// The pubspec and the overrides of the package and of its workspace root, by relative path.
    pubspecs: Vec<(String, Yaml)>,
}

impl Resolution {
    pub fn load(package: &Package) -> Self {
        let workspace = paths::to_relative(&package.root, find_workspace_root(package));
        let join_path = |name| paths::normalize(&format!("{workspace}/{name}"));
        let mut pubspec_paths = vec![PUBSPEC.to_owned(), PUBSPEC_OVERRIDES.to_owned()];
        if !workspace.is_empty() {
            pubspec_paths.extend([PUBSPEC, PUBSPEC_OVERRIDES].map(join_path));
        }
        let read_pubspec = |path: String| Some((path.clone(), read_yaml(package, &path)?));
        let lock_path = join_path(LOCK_FILE);
        Self {
            lock: read_yaml(package, &lock_path),
            lock_path,
            pubspecs: pubspec_paths.into_iter().filter_map(read_pubspec).collect(),
        }
    }

    /// Reads the lock file of `package` again, and keeps the pubspecs.
    pub fn reload_lock(self, package: &Package) -> Self {
        Self { lock: read_yaml(package, &self.lock_path), ..self }
    }

    /// Hashes the pubspecs without their metadata and dependencies.
    pub fn fingerprint_pubspecs(&self) -> String {
        let entries =
            self.pubspecs.iter().flat_map(|(_, yaml)| list_entries(yaml, &DEPENDENCY_SECTIONS));
        hash_key(&Vec::from_iter(entries))
    }

    /// Each declaration of the dependency `name`, with the path of its pubspec.
    pub fn iter_declarations(&self, name: &str) -> impl Iterator<Item = (&str, String)> {
        self.pubspecs.iter().flat_map(move |(path, yaml)| {
            let values = DEPENDENCY_SECTIONS.map(|section| &yaml[section][name]).into_iter();
            let declared = values.filter(|value| !value.is_badvalue());
            declared.map(|value| (path.as_str(), format_yaml(value)))
        })
    }

    /// Identifies the version of the external package `name`, without its host or location. Returns
    /// `None` if nothing is resolved, as in a fresh clone whose lock file is not committed.
    pub fn find_version(&self, package: &Package, name: &str) -> Option<String> {
        if self.lock.is_none() && package.config.is_none() {
            return None;
        }
        let Some(entry) = self.find_lock_entry(name) else {
            let directory = package.find_dependency(name).and_then(|it| it.root.file_name());
            return Some(directory.map_or_default(|name| name.display().to_string()));
        };
        let description = &entry["description"];
        let mut fields = vec![&entry["source"], &entry["version"], &description["sha256"]];
        if !description["resolved-ref"].is_badvalue() {
            fields.extend([&description["resolved-ref"], &description["path"]]);
        }
        Some(Vec::from_iter(fields.into_iter().filter_map(Yaml::as_str)).join(" "))
    }

    /// Whether the package config has another version of `name` than the lock file, as between
    /// `git pull` and `pub get`. Pub names a cache directory after the version or the commit.
    pub fn is_config_outdated(&self, package: &Package, name: &str) -> bool {
        let Some((entry, dependency)) =
            self.find_lock_entry(name).zip(package.find_dependency(name))
        else {
            return false;
        };
        let version = match entry["source"].as_str() {
            Some("hosted") => &entry["version"],
            _ => &entry["description"]["resolved-ref"],
        };
        let mut directories = dependency.root.iter().map(|name| name.to_string_lossy());
        version.as_str().is_some_and(|version| {
            !directories.any(|directory| directory.ends_with(&format!("-{version}")))
        })
    }

    fn find_lock_entry(&self, name: &str) -> Option<&Yaml> {
        Some(&self.lock.as_ref()?["packages"][name]).filter(|entry| !entry.is_badvalue())
    }
}

/// Hashes the pubspec of the local dependency in the package-relative `directory`, which sets its
/// language version and its own dependencies.
pub fn fingerprint_local_pubspec(package: &Package, directory: &str) -> String {
    let yaml = read_yaml(package, &paths::normalize(&format!("{directory}/{PUBSPEC}")));
    yaml.map_or_default(|yaml| hash_key(&list_entries(&yaml, &["dev_dependencies"])))
}

/// Maps each test framework package and `flutter` to itself and all that it depends on, unless one of
/// those is local. Their pubspecs are much smaller than their import closures.
pub(super) fn map_framework_dependencies<'p>(
    package: &'p Package,
) -> HashMap<&'p str, BTreeSet<&'p str>> {
    let frameworks = TEST_FRAMEWORK_PACKAGES.iter().copied().chain([FLUTTER_PACKAGE]);
    let frameworks = Vec::from_iter(frameworks.filter_map(|name| package.find_dependency(name)));
    let (mut visited, mut edges) = (HashSet::new(), Vec::new());
    let list_dependencies = |&dependency: &&'p Dependency| {
        let path = paths::to_relative(&package.root, &dependency.root.join(PUBSPEC));
        let pubspec = read_yaml(package, &path).unwrap_or(Yaml::Null);
        let names = pubspec["dependencies"].as_hash().into_iter().flat_map(|map| map.keys());
        let found = Vec::from_iter(names.filter_map(|it| package.find_dependency(it.as_str()?)));
        edges.extend(found.iter().map(|it| (dependency.name.as_str(), it.name.as_str())));
        found
    };
    traverse_breadth_first(frameworks.clone(), |it| visited.insert(&it.name), list_dependencies)
        .for_each(drop);
    let is_external = |name: &&str| package.find_dependency(name).is_some_and(|it| !it.is_local);
    let to_entry = |name| (name, find_reachable([name], edges.iter().copied()));
    let entries = frameworks.into_iter().map(|it| to_entry(it.name.as_str()));
    entries.filter(|(_, names)| names.iter().all(is_external)).collect()
}

/// Hashes the value of the YAML file at `path`. Empty if the file cannot be read.
pub fn fingerprint_yaml(package: &Package, path: &str) -> String {
    read_yaml(package, path).map_or_default(|yaml| hash_key(&format_yaml(&yaml)))
}

/// Needs no package config, so that the result is the same before and after `pub get`.
pub(super) fn find_workspace_root(package: &Package) -> &Path {
    let read_pubspec = |directory: &Path| {
        read_yaml(package, &paths::to_relative(&package.root, &directory.join(PUBSPEC)))
    };
    let is_root = |directory: &&Path| {
        read_pubspec(directory).is_some_and(|yaml| {
            yaml["resolution"].as_str() != Some("workspace")
                && (*directory == package.root || !yaml["workspace"].is_badvalue())
        })
    };
    package.root.ancestors().find(is_root).unwrap_or(&package.root)
}

/// Returns `None` if `path` cannot be read. Invalid YAML is returned as one string.
fn read_yaml(package: &Package, path: &str) -> Option<Yaml> {
    let source = package.read_source(path).ok()?;
    Some(match YamlLoader::load_from_str(strip_bom(&source.text)) {
        Ok(documents) => documents.into_iter().next().unwrap_or(Yaml::Null),
        Err(_) => Yaml::String(source.fingerprint().to_owned()),
    })
}

/// The entries of a pubspec as sorted text, except metadata and `excluded_keys`.
fn list_entries(pubspec: &Yaml, excluded_keys: &[&str]) -> Vec<(String, String)> {
    let Some(map) = pubspec.as_hash() else {
        return Vec::from_iter(pubspec.as_str().map(|text| (String::new(), text.to_owned())));
    };
    let entries = map.iter().filter_map(|(key, value)| {
        let key = key.as_str()?;
        let is_excluded = METADATA_KEYS.contains(&key) || excluded_keys.contains(&key);
        (!is_excluded).then(|| (key.to_owned(), format_yaml(value)))
    });
    let mut entries = Vec::from_iter(entries);
    entries.sort();
    entries
}

fn format_yaml(value: &Yaml) -> String {
    let mut text = String::new();
    YamlEmitter::new(&mut text).dump(value).expect("writing to a string succeeds");
    text
}
