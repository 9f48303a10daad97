//! The part of the import graph that lies in external (hosted, git and SDK) packages.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::imports::{FileNode, ImportGraph, ImportScope};
use super::package::Package;
use super::source::Source;
use super::sync::lock_ignoring_poison;
use super::uris::parse_package_name;
use crate::fs::disk;

/// The sources of external packages. They are immutable, so the cache is never invalidated.
#[derive(Debug, Default)]
pub struct ExternalSourceCache {
    sources: Mutex<HashMap<PathBuf, Arc<Source>>>,
}

impl ExternalSourceCache {
    /// A failed read is not cached, because `pub get` may create the file.
    fn read_source(&self, path: PathBuf) -> Option<Arc<Source>> {
        if let Some(source) = lock_ignoring_poison(&self.sources).get(&path) {
            return Some(source.clone());
        }
        let source = Source::new(disk::read_text(&path, disk::MAX_SOURCE_BYTES).ok()?);
        Some(lock_ignoring_poison(&self.sources).entry(path).or_insert(source).clone())
    }
}

/// The files and SDK libraries that are reachable from a set of `package:` and `dart:` URIs.
#[derive(Debug, Default)]
pub struct ExternalClosure {
    /// Includes local files that an external package imports, as under `dependency_overrides`.
    pub graph: ImportGraph,
    /// URIs such as `dart:io`.
    pub sdk_libraries: BTreeSet<String>,
    /// The names of the boundary packages that are imported.
    pub boundary_packages: BTreeSet<String>,
}

impl ExternalClosure {
    /// Follows `uris`, without entering the packages whose name satisfies `is_boundary`.
    pub fn new(
        package: &Package,
        uris: impl IntoIterator<Item = impl AsRef<str>>,
        cache: &ExternalSourceCache,
        is_boundary: impl Fn(&str) -> bool + Sync,
    ) -> Self {
        let scope = ImportScope::AllExcept(&is_boundary);
        let mut entry_point = FileNode::default();
        for uri in uris {
            entry_point.add_import(package, uri.as_ref(), false, scope);
        }
        let graph = ImportGraph::with_loader(std::mem::take(&mut entry_point.imports), |file_id| {
            let source = match parse_package_name(file_id) {
                Some(_) => package.locate_file(file_id).and_then(|path| cache.read_source(path)),
                None => package.read_source(file_id).ok(),
            };
            FileNode::new(package, file_id, source, scope)
        });
        let (mut sdk_libraries, mut boundary_packages) = (BTreeSet::new(), BTreeSet::new());
        for uri in graph.iter_files().chain([&entry_point]).flat_map(|file| &file.external_uris) {
            match parse_package_name(uri) {
                Some(name) => boundary_packages.insert(name.to_owned()),
                None => sdk_libraries.insert(uri.clone()),
            };
        }
        Self { graph, sdk_libraries, boundary_packages }
    }

    /// The readable files, as `(file id, source)`.
    pub fn iter_sources(&self) -> impl Iterator<Item = (&str, &Arc<Source>)> {
        self.graph.iter_files().filter_map(|file| Some((file.path.as_str(), file.source.as_ref()?)))
    }

    /// The source that `uri` refers to in the file whose id is `importer`.
    pub fn find_source(&self, package: &Package, importer: &str, uri: &str) -> Option<&Source> {
        let file_id = package.resolve_uri(importer, uri).into_file_id()?;
        self.graph.find_file(&file_id)?.source.as_deref()
    }

    pub fn has_conditional_import(&self) -> bool {
        self.iter_sources().any(|(_, source)| source.has_conditional_import())
    }

    /// The id of a file that cannot be read or has an unresolved import. If there is one, the
    /// closure may be incomplete.
    pub fn find_unreadable_file(&self) -> Option<&str> {
        let mut files = self.graph.iter_files();
        let file = files.find(|file| file.source.is_none() || file.unresolved_import.is_some())?;
        Some(&file.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestProject;

    const FILES: &str = r#"=== .dart_tool/package_config.json
{"packages": [{"name": "a", "rootUri": "../../hosted/pub.dev/a-1.0.0", "packageUri": "lib/"},
              {"name": "b", "rootUri": "../../hosted/pub.dev/b-1.0.0", "packageUri": "lib/"}]}
=== ../hosted/pub.dev/a-1.0.0/lib/a.dart
import 'package:b/b.dart';
part 'src/part.dart';
=== ../hosted/pub.dev/a-1.0.0/lib/src/part.dart
part of '../a.dart';
=== ../hosted/pub.dev/b-1.0.0/lib/b.dart
import 'package:a/a.dart' if (dart.library.io) 'dart:io';
"#;

    fn list_file_ids(closure: &ExternalClosure) -> Vec<&str> {
        closure.iter_sources().map(|(file_id, _)| file_id).collect()
    }

    #[test]
    fn closure_follows_imports_across_packages() {
        let TestProject { package, .. } = &TestProject::new("", FILES);
        let uris = ["dart:math", "package:a/a.dart"];
        let closure = ExternalClosure::new(package, uris, &Default::default(), |_| false);
        let expected = ["package:a/a.dart", "package:b/b.dart", "package:a/src/part.dart"];
        assert_eq!(list_file_ids(&closure), expected);
        assert_eq!(Vec::from_iter(&closure.sdk_libraries), ["dart:io", "dart:math"]);
        assert!(closure.has_conditional_import());
        assert!(closure.find_source(package, "package:a/a.dart", "src/part.dart").is_some());
        assert_eq!(closure.find_unreadable_file(), None);
    }

    #[test]
    fn closure_stops_at_boundary_packages() {
        let TestProject { package, .. } = &TestProject::new("", FILES);
        let uris = ["package:a/a.dart"];
        let closure = ExternalClosure::new(package, uris, &Default::default(), |name| name == "b");
        assert_eq!(list_file_ids(&closure), ["package:a/a.dart", "package:a/src/part.dart"]);
        assert_eq!(Vec::from_iter(&closure.boundary_packages), ["b"]);
        assert!(closure.sdk_libraries.is_empty() && !closure.has_conditional_import());
    }

    #[test]
    fn closure_reports_missing_files_and_unlisted_packages() {
        let TestProject { package, .. } = &TestProject::new("", FILES);
        for uri in ["package:a/missing.dart", "package:unlisted/a.dart"] {
            let closure = ExternalClosure::new(package, [uri], &Default::default(), |_| false);
            assert_eq!(closure.find_unreadable_file(), Some(uri));
        }
    }

    #[test]
    fn cache_shares_sources_between_closures() {
        let TestProject { package, .. } = &TestProject::new("", FILES);
        let cache = ExternalSourceCache::default();
        let load_source = || {
            let closure = ExternalClosure::new(package, ["package:a/a.dart"], &cache, |_| false);
            closure.graph.get_file("package:a/a.dart").source.clone().unwrap()
        };
        assert!(Arc::ptr_eq(&load_source(), &load_source()));
    }
}
