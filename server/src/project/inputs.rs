//! The import closures of gates, and the configuration files that affect all of them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use indexmap::IndexSet;

use super::config::{Dependency, LOCK_FILE, PUBSPEC, PUBSPEC_OVERRIDES};
use super::external::ExternalClosure;
pub use super::imports::{FLUTTER_PACKAGE, TEST_FRAMEWORK_PACKAGES};
use super::imports::{FileNode, ImportGraph};
use super::package::Package;
use super::resolution::find_workspace_root;
use super::snapshot::{SourceRow, SourceSnapshot};
use super::source::Source;
pub use super::uris::parse_package_name;
use crate::dart::{DirectiveKind, Uri};
use crate::fs::paths;
use crate::manifest::Gate;

pub const FLUTTER_TEST_CONFIG: &str = "flutter_test_config.dart";

const FILE_IO_LIBRARIES: &[&str] =
    &["dart:io", "dart:ffi", "dart:isolate", "package:file/", "package:test_descriptor/"];
/// These run code in another isolate, where it can import any library.
pub const HYBRID_APIS: &[&str] = &["spawnHybridUri", "spawnHybridCode"];
pub const FILE_READING_IDENTIFIERS: &[&str] = &[
    "matchesGoldenFile",
    "screenMatchesGolden",
    "multiScreenGolden",
    "testGoldens",
    "loadAppFonts",
    "goldenTest",
    "rootBundle",
    "DefaultAssetBundle",
    "AssetBundle",
    "PlatformAssetBundle",
    "CachingAssetBundle",
    "AssetImage",
    "ExactAssetImage",
    "loadString",
    "loadStructuredData",
    "asset",
];

/// The files that determine dependency resolution.
const RESOLUTION_FILES: [&str; 3] = [PUBSPEC, LOCK_FILE, PUBSPEC_OVERRIDES];
const TOOL_CONFIG_FILES: [&str; 4] =
    ["analysis_options.yaml", "dart_test.yaml", "build.yaml", ".fvmrc"];

/// Content hashes by path. The hash of a missing file is empty.
pub type Fingerprints = BTreeMap<String, String>;

/// The inputs of several gates: each gate, its tests, their Flutter configs, and the transitive
/// imports of those.
pub struct GateInputs {
    pub graph: ImportGraph,
    roots_by_gate: BTreeMap<String, Vec<String>>,
}

impl GateInputs {
    pub fn new(package: &Package, gates: &[Gate]) -> Self {
        let roots = gates.iter().map(|gate| (gate.path.clone(), find_roots(package, &gate.path)));
        Self::from_roots(package, roots.collect())
    }

    /// Treats each of `tests` as a gate of its own.
    pub(super) fn from_tests(package: &Package, tests: Vec<String>) -> Self {
        let roots = tests.into_iter().map(|test| {
            let configs = find_flutter_test_configs(package, paths::get_directory(&test));
            (test.clone(), std::iter::once(test).chain(configs).collect())
        });
        Self::from_roots(package, roots.collect())
    }

    fn from_roots(package: &Package, roots_by_gate: BTreeMap<String, Vec<String>>) -> Self {
        let graph = ImportGraph::new(package, roots_by_gate.values().flatten().cloned());
        Self { graph, roots_by_gate }
    }

    /// The inputs of the gates whose path satisfies `predicate`.
    pub fn select_gates(&self, package: &Package, predicate: impl Fn(&str) -> bool) -> Self {
        let mut roots_by_gate = self.roots_by_gate.clone();
        roots_by_gate.retain(|gate, _| predicate(gate));
        Self::from_roots(package, roots_by_gate)
    }

    /// Each gate, with the files from which its other inputs are reachable.
    pub fn iter_roots(&self) -> impl Iterator<Item = (&str, Vec<&FileNode>)> {
        self.roots_by_gate.iter().map(|(gate, roots)| {
            (gate.as_str(), roots.iter().map(|root| self.graph.get_file(root)).collect())
        })
    }

    /// Maps each gate that has an input satisfying `predicate` to one such input.
    pub fn find_gates_with_input(
        &self,
        predicate: impl Fn(&FileNode) -> bool + Sync,
    ) -> HashMap<&str, &FileNode> {
        let nearest_matches = self.graph.find_nearest_matches(predicate);
        let mut gates = HashMap::new();
        for (gate, roots) in &self.roots_by_gate {
            let input = roots.iter().find_map(|root| nearest_matches.get(root.as_str()));
            gates.extend(input.map(|file| (gate.as_str(), *file)));
        }
        gates
    }

    /// The gates whose tests can reach a file API, directly or through an external package.
    pub fn find_file_reading_gates(&self, package: &Package) -> HashSet<String> {
        let uris = BTreeSet::from_iter(self.graph.iter_files().flat_map(|it| &it.external_uris));
        let is_boundary =
            |name: &str| name == FLUTTER_PACKAGE || TEST_FRAMEWORK_PACKAGES.contains(&name);
        let external = ExternalClosure::new(package, uris, &Default::default(), is_boundary);
        let has_file_api =
            |file: &FileNode| file.external_uris.iter().any(|uri| is_file_io_library(uri));
        let has_identifier = |file: &FileNode| {
            let mut identifiers = FILE_READING_IDENTIFIERS.iter().chain(HYBRID_APIS);
            identifiers.any(|identifier| file.has_identifier(identifier))
        };
        let external_readers = external.graph.find_nearest_matches(|file| {
            has_file_api(file) || (package.uses_flutter() && has_identifier(file))
        });
        let by_import = self.find_gates_with_input(|file| {
            let uris = file.external_uris.iter();
            let mut targets = uris.filter_map(|uri| package.resolve_uri("", uri).into_file_id());
            // What an unresolved import leads to is unknown. Before `pub get`, all are unresolved.
            (file.unresolved_import.is_some() && package.config.is_some())
                || has_file_api(file)
                || targets.any(|target| external_readers.contains_key(&*target))
        });
        // Finding an identifier requires a parse, so only the remaining gates are searched.
        let remaining = self.select_gates(package, |gate| !by_import.contains_key(gate));
        let by_identifier = remaining.find_gates_with_input(has_identifier);
        by_import.into_keys().chain(by_identifier.into_keys()).map(str::to_owned).collect()
    }
}

/// The inputs of one gate.
#[derive(Debug, Clone, Default)]
pub struct ImportClosure {
    /// Files of the package and of its local dependencies.
    pub files: SourceSnapshot,
    /// URIs of the SDK, the test framework and external packages.
    pub external_uris: BTreeSet<String>,
    /// The reason why `files` may be incomplete.
    pub unresolved_import: Option<String>,
}

/// A URI in the file `from` that resolves to the file `to`.
#[derive(Debug, Clone, Copy)]
pub struct ImportEdge<'a> {
    pub from: &'a str,
    pub to: &'a str,
    pub kind: DirectiveKind,
    pub uri: &'a Uri,
}

impl ImportClosure {
    /// Returns the closure of each `(gate, tests)` pair in `gates`.
    pub fn from_gates(package: &Package, gates: &[(&str, &[String])]) -> Vec<Self> {
        let roots: Vec<Vec<String>> =
            gates.iter().map(|(gate, tests)| collect_roots(package, gate, tests)).collect();
        let graph = ImportGraph::new(package, roots.iter().flatten().cloned());
        let files: Vec<&FileNode> = graph.iter_files().collect();
        let mut table: Vec<SourceRow> =
            files.iter().map(|file| (file.path.clone(), file.source.clone())).collect();
        table.sort_unstable_by(|(left, _), (right, _)| left.cmp(right));
        let find_row = |file: &&FileNode| table.partition_point(|(path, _)| *path < file.path);
        let row_by_node: Vec<usize> = files.iter().map(find_row).collect();
        let table: Arc<[SourceRow]> = table.into();

        let build_closure = |roots: &Vec<String>| {
            let mut rows = FixedBitSet::with_capacity(files.len());
            let (mut external_uris, mut unresolved_import) = (BTreeSet::new(), None);
            for index in graph.iter_reachable(roots) {
                rows.insert(row_by_node[index]);
                external_uris.extend(&files[index].external_uris);
                unresolved_import = unresolved_import.or(files[index].unresolved_import.as_ref());
            }
            Self {
                files: SourceSnapshot::new(table.clone(), rows),
                external_uris: external_uris.into_iter().cloned().collect(),
                unresolved_import: unresolved_import.cloned(),
            }
        };
        roots.iter().map(build_closure).collect()
    }

    /// The readable files, sorted by path.
    pub fn iter_sources(&self) -> impl Iterator<Item = (&str, &Source)> {
        self.files.iter().filter_map(|(path, source)| Some((path, source.as_deref()?)))
    }

    /// The edges between the readable files, according to their current sources.
    pub fn list_edges(&self, package: &Package) -> Vec<ImportEdge<'_>> {
        let readable: HashSet<&str> = self.iter_sources().map(|(path, _)| path).collect();
        let mut edges = Vec::new();
        for (from, source) in self.iter_sources() {
            for directive in source.directives() {
                for uri in &directive.uris {
                    if let Some(value) = &uri.value
                        && let Some(target) = package.resolve_uri(from, value).into_local_path()
                        && let Some(&to) = readable.get(target.as_str())
                    {
                        edges.push(ImportEdge { from, to, kind: directive.kind, uri });
                    }
                }
            }
        }
        edges
    }

    pub fn has_conditional_import(&self) -> bool {
        self.iter_sources().any(|(_, source)| source.has_conditional_import())
    }

    /// The first of `identifiers` that occurs in any file.
    pub fn find_identifier<'a>(&self, identifiers: &[&'a str]) -> Option<&'a str> {
        identifiers.iter().copied().find(|identifier| {
            self.iter_sources().any(|(_, source)| source.has_identifier(identifier))
        })
    }

    pub fn collect_fingerprints(&self) -> Fingerprints {
        let fingerprints = self.files.iter().map(|(path, source)| {
            (path.to_owned(), source.as_ref().map_or("", |source| source.fingerprint()).to_owned())
        });
        fingerprints.collect()
    }
}

/// The configuration files of the package and of its workspace. Only parts of them are inputs, but
/// after any change to one, a run reuses nothing and `--since` selects every gate.
pub fn list_context_files(package: &Package) -> Vec<String> {
    let mut files: Vec<String> =
        RESOLUTION_FILES.into_iter().chain(TOOL_CONFIG_FILES).map(Into::into).collect();
    let workspace_root = find_workspace_root(package);
    let to_relative =
        |directory: &Path, name| paths::to_relative(&package.root, &directory.join(name));
    if workspace_root != package.root {
        files.extend(RESOLUTION_FILES.map(|name| to_relative(workspace_root, name)));
    }
    let Some(config) = &package.config else { return files };
    // The pubspec of a local dependency sets the language version of its files.
    for Dependency { name, root, is_local, .. } in &config.dependencies {
        if *is_local && *root != package.root && !TEST_FRAMEWORK_PACKAGES.contains(&name.as_str()) {
            files.push(to_relative(root, PUBSPEC));
        }
    }
    files
}

pub fn fingerprint_context(package: &Package) -> Fingerprints {
    let files = list_context_files(package).into_iter();
    files.map(|file| (file.clone(), package.fingerprint_file(&file))).collect()
}

/// Returns `gate`, its tests and their Flutter configs.
pub(super) fn find_roots(package: &Package, gate: &str) -> Vec<String> {
    collect_roots(package, gate, &package.find_tests(gate))
}

fn collect_roots(package: &Package, gate: &str, tests: &[String]) -> Vec<String> {
    let directories: IndexSet<&str> = tests.iter().map(|test| paths::get_directory(test)).collect();
    let configs = directories.into_iter().flat_map(|it| find_flutter_test_configs(package, it));
    tests.iter().cloned().chain([gate.to_owned()]).chain(configs).collect()
}

/// The configs in `directory` and its ancestors, nearest first.
fn find_flutter_test_configs(package: &Package, directory: &str) -> Vec<String> {
    let ancestors = std::iter::successors(Some(directory), |directory| {
        (!directory.is_empty()).then(|| paths::get_directory(directory))
    });
    ancestors
        .map(|directory| paths::normalize(&format!("{directory}/{FLUTTER_TEST_CONFIG}")))
        .filter(|config| package.is_file(config))
        .collect()
}

fn is_file_io_library(uri: &str) -> bool {
    FILE_IO_LIBRARIES.iter().any(|library| uri.starts_with(library))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestProject;

    const FILES: &str = "=== lib/a.dart\nimport 'shared.dart';\nimport 'dart:math';\n\
        === lib/b.dart\nimport 'shared.dart';\nimport 'gone.dart';\n\
        === lib/shared.dart\nimport 'dart:async';\n\
        === test/a_test.dart\nimport '../lib/a.dart';\n";

    fn build_closures(project: &TestProject) -> [ImportClosure; 2] {
        let tests = ["test/a_test.dart".to_owned()];
        let gates = [("lib/a.dart", &tests[..]), ("lib/b.dart", &[])];
        ImportClosure::from_gates(&project.package, &gates).try_into().unwrap()
    }

    #[test]
    fn closure_excludes_files_reachable_only_from_other_gates() {
        let [a, b] = build_closures(&TestProject::new("", FILES));
        let join_paths = |closure: &ImportClosure| Vec::from_iter(closure.files.keys()).join(" ");
        assert_eq!(join_paths(&a), "lib/a.dart lib/shared.dart test/a_test.dart");
        assert_eq!(join_paths(&b), "lib/b.dart lib/gone.dart lib/shared.dart");
        assert!(a.files.get("lib/b.dart").is_none() && b.files["lib/gone.dart"].is_none());
        assert_eq!(Vec::from_iter(a.external_uris), ["dart:async", "dart:math"]);
        assert_eq!(Vec::from_iter(b.external_uris), ["dart:async"]);
        assert_eq!(a.unresolved_import, None);
        let expected = "lib/b.dart imports lib/gone.dart, which is missing";
        assert_eq!(b.unresolved_import.unwrap(), expected);
    }

    #[test]
    fn list_edges_omits_sdk_libraries_and_unreadable_files() {
        let project = TestProject::new("", FILES);
        let [_, closure] = build_closures(&project);
        let edges = closure.list_edges(&project.package);
        let pairs = Vec::from_iter(edges.iter().map(|edge| (edge.from, edge.to)));
        assert_eq!(pairs, [("lib/b.dart", "lib/shared.dart")]);
    }

    #[test]
    fn closures_share_sources_until_edited() {
        let [mut a, b] = build_closures(&TestProject::new("", FILES));
        let is_shared = |a: &ImportClosure| {
            std::ptr::eq(&a.files["lib/shared.dart"], &b.files["lib/shared.dart"])
        };
        assert_eq!(a.files.try_edit(|_, _| Some(())), Some(()));
        assert!(is_shared(&a));

        let create_edit = |failing_path: &'static str| {
            move |path: &str, source: &mut Arc<Source>| {
                *source = Source::new("edited".into());
                (path != failing_path).then_some(())
            }
        };
        assert_eq!(a.files.try_edit(create_edit("test/a_test.dart")), None);
        assert!(is_shared(&a));

        assert_eq!(a.files.try_edit(create_edit("")), Some(()));
        assert!(a.iter_sources().all(|(_, source)| source.text == "edited"));
        assert!(b.iter_sources().all(|(_, source)| source.text != "edited"));
    }
}
