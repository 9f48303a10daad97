//! One input of a gate's results, and its fingerprint. A fingerprint is the same in every clone: it
//! depends on no absolute path, host, line ending or timestamp.

use std::fmt;
use std::fs::File;

use serde::{Deserialize, Serialize};

use super::config::LOCK_FILE;
use super::package::Package;
use super::package_files::{list_output_files, list_possible_inputs};
use super::resolution::{Resolution, fingerprint_local_pubspec, fingerprint_yaml};
use super::vfs::EntryKind;
use crate::cache::hash_key;
use crate::fs::paths;

/// Paths are package-relative.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Input {
    /// The content of a file, or else whether the path is a directory or missing.
    File(String),
    /// The paths of the files that tests could read unobserved, except the outputs of the run.
    PackageFiles {
        outputs: Vec<String>,
    },
    /// The value of a YAML file, without its comments and formatting.
    Yaml(String),
    /// The names in a directory.
    Listing(String),
    /// A file at `path` in a local dependency.
    DependencyFile {
        owner: LocalDependency,
        path: String,
    },
    /// The pubspec of a local dependency.
    DependencyPubspec(LocalDependency),
    /// The resolved version of an external package.
    Version(String),
    /// The entries for a package in the dependency sections of the pubspecs.
    Declaration(String),
    /// The rest of the pubspecs.
    Pubspec,
    ImportAliases,
    TestCommand,
    GateCommand,
}

/// A `path:` dependency or a member of the workspace.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct LocalDependency {
    pub name: String,
    /// Its directory at the time of recording. A package config takes precedence.
    pub root: String,
}

impl LocalDependency {
    fn locate_file(&self, package: &Package, path: &str) -> String {
        let dependency = package.find_dependency(&self.name);
        let root = dependency.map(|it| paths::to_relative(&package.root, &it.root));
        paths::normalize(&format!("{}/{path}", root.as_ref().unwrap_or(&self.root)))
    }
}

impl Input {
    /// Returns `None` for a version in a package that is not resolved.
    pub fn compute_fingerprint(
        &self,
        package: &Package,
        resolution: &Resolution,
    ) -> Option<String> {
        let settings = &package.manifest.settings;
        Some(match self {
            Self::File(path) => fingerprint_path(package, path),
            Self::PackageFiles { outputs } => hash_key(&list_possible_inputs(package, outputs)),
            Self::Yaml(path) => fingerprint_yaml(package, path),
            Self::Listing(directory) => hash_key(&list_entry_names(package, directory)),
            Self::DependencyFile { owner, path } => {
                fingerprint_path(package, &owner.locate_file(package, path))
            }
            Self::DependencyPubspec(owner) => {
                fingerprint_local_pubspec(package, &owner.locate_file(package, ""))
            }
            Self::Version(name) => hash_key(&resolution.find_version(package, name)?),
            Self::Declaration(name) => {
                hash_key(&Vec::from_iter(resolution.iter_declarations(name)))
            }
            Self::Pubspec => resolution.fingerprint_pubspecs(),
            Self::ImportAliases => hash_key(&settings.import_aliases),
            Self::TestCommand => hash_key(&settings.test_command),
            Self::GateCommand => hash_key(&settings.gate_command),
        })
    }

    /// The file or directory of this input, if it is exactly one.
    pub fn find_path(&self, package: &Package) -> Option<String> {
        match self {
            Self::File(path) | Self::Yaml(path) | Self::Listing(path) => Some(path.clone()),
            Self::DependencyFile { owner, path } => Some(owner.locate_file(package, path)),
            Self::DependencyPubspec(owner) => {
                Some(owner.locate_file(package, super::config::PUBSPEC))
            }
            _ => None,
        }
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(path) | Self::Yaml(path) => f.write_str(path),
            Self::PackageFiles { .. } => f.write_str("the list of the package's files"),
            Self::Listing(directory) => write!(f, "the list of files in {directory}/"),
            Self::DependencyFile { owner, path } => write!(f, "{}/{path}", owner.root),
            Self::DependencyPubspec(owner) => write!(f, "the pubspec of package:{}", owner.name),
            Self::Version(name) => write!(f, "the resolved version of package:{name}"),
            Self::Declaration(name) => write!(f, "the pubspec entry of package:{name}"),
            Self::Pubspec => f.write_str("pubspec.yaml"),
            Self::ImportAliases => f.write_str("`settings.importAliases`"),
            Self::TestCommand => f.write_str("`settings.testCommand`"),
            Self::GateCommand => f.write_str("`settings.gateCommand`"),
        }
    }
}

/// Whether the package-relative `path` is written by dart-gates or is in a `.dart_tool` directory.
pub fn is_output_file(package: &Package, path: &str) -> bool {
    path.split('/').any(|segment| segment == ".dart_tool")
        || list_output_files(package).iter().any(|output| output == path)
}

/// What `git clone`, `pub get` and file managers create.
const IGNORED_ENTRY_NAMES: [&str; 5] = [".git", ".dart_tool", LOCK_FILE, ".DS_Store", "Thumbs.db"];

/// The sorted paths in `directory`, except `IGNORED_ENTRY_NAMES` and the outputs of dart-gates.
pub fn list_entry_names(package: &Package, directory: &str) -> Vec<String> {
    let outputs = list_output_files(package);
    let listing = package.vfs.list_directory(&package.to_absolute_path(directory));
    let names = listing.keys().map(|name| name.to_string_lossy());
    let mut entries: Vec<String> = names
        .filter(|name| !IGNORED_ENTRY_NAMES.contains(&name.as_ref()))
        .map(|name| paths::normalize(&format!("{directory}/{name}")))
        .filter(|path| !outputs.iter().any(|output| std::path::Path::new(output).starts_with(path)))
        .collect();
    entries.sort();
    entries
}

/// Text is hashed without its line endings' carriage returns, and any other file byte by byte.
fn fingerprint_path(package: &Package, path: &str) -> String {
    match package.get_entry_kind(&paths::normalize(path)) {
        None => return String::new(),
        Some(EntryKind::Directory | EntryKind::LinkedDirectory) => return "directory".into(),
        Some(EntryKind::File) => {}
    }
    if let Ok(source) = package.read_source(path)
        && !source.is_binary()
    {
        return source.fingerprint().to_owned();
    }
    let file = package.to_absolute_path(path);
    // Opening a named pipe would block.
    let hash = file.is_file().then(|| File::open(&file).ok()).flatten().and_then(|reader| {
        Some(blake3::Hasher::new().update_reader(reader).ok()?.finalize().to_hex().to_string())
    });
    hash.unwrap_or_else(|| "unreadable".into())
}
