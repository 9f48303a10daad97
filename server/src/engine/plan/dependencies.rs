//! What a test file imports from outside the package, apart from the test framework.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use crate::engine::fallback::FallbackReason;
use crate::engine::observation::ObservationPlan;
use crate::project::graph::traverse_breadth_first;
use crate::project::inputs::{
    FILE_READING_IDENTIFIERS, FLUTTER_PACKAGE, HYBRID_APIS, ImportClosure, TEST_FRAMEWORK_PACKAGES,
};
use crate::project::{ExternalClosure, ExternalSourceCache, Package, Source};

const PROCESS_STATE_LIBRARIES: &[&str] =
    &["dart:io", "dart:ffi", "dart:isolate", "dart:developer", "dart:cli"];
/// Other processes and isolates have their own `IOOverrides`, and a test may replace ours.
const BYPASSING_APIS: &[&str] = &["Process", "Isolate", "compute", "IOOverrides", "fromRawPath"];

/// Most test files import the same external libraries, and share one closure of them.
pub struct ExternalClosures<'a> {
    package: &'a Package,
    sources: &'a ExternalSourceCache,
    closures: HashMap<BTreeSet<String>, Arc<ExternalClosure>>,
}

impl<'a> ExternalClosures<'a> {
    pub fn new(package: &'a Package, sources: &'a ExternalSourceCache) -> Self {
        Self { package, sources, closures: HashMap::new() }
    }

    pub fn get_closure(&mut self, uris: &BTreeSet<String>) -> Arc<ExternalClosure> {
        let is_boundary =
            |name: &str| name == FLUTTER_PACKAGE || TEST_FRAMEWORK_PACKAGES.contains(&name);
        let create_closure = || ExternalClosure::new(self.package, uris, self.sources, is_boundary);
        self.closures.entry(uris.clone()).or_insert_with(|| create_closure().into()).clone()
    }
}

pub fn requires_flutter(external: &ExternalClosure) -> bool {
    external.sdk_libraries.contains("dart:ui")
        || external.boundary_packages.contains(FLUTTER_PACKAGE)
}

/// Everything that some files import.
#[derive(Clone, Copy)]
pub struct Dependencies<'a> {
    pub local: &'a ImportClosure,
    pub external: &'a ExternalClosure,
}

impl<'a> Dependencies<'a> {
    /// The readable files, by file id.
    pub fn iter_sources(self) -> impl Iterator<Item = (&'a str, &'a Arc<Source>)> {
        let local = self.local.files.iter().filter_map(|(path, it)| Some((path, it.as_ref()?)));
        local.chain(self.external.iter_sources())
    }

    pub fn contains_file(self, file_id: &str) -> bool {
        self.local.files.get(file_id).is_some() || self.external.graph.find_file(file_id).is_some()
    }

    pub fn has_conditional_import(self) -> bool {
        self.local.has_conditional_import() || self.external.has_conditional_import()
    }

    pub fn has_any_identifier(self, identifiers: &[&str]) -> bool {
        self.iter_sources()
            .any(|(_, source)| identifiers.iter().any(|it| source.has_identifier(it)))
    }

    /// Names a file that imports the SDK library `uri`.
    pub fn find_sdk_library(self, uri: &'static str) -> Option<FallbackReason> {
        self.external.sdk_libraries.get(uri)?;
        let importer =
            self.iter_sources().find(|(_, source)| iter_uris(source).any(|it| it == uri));
        Some(FallbackReason::SdkLibrary { uri, file: importer.map_or("a file", |it| it.0).into() })
    }

    fn is_incomplete(self) -> bool {
        self.local.unresolved_import.is_some() || self.external.find_unreadable_file().is_some()
    }

    /// Whether tests could interfere across isolates. An unreadable file may hide an import.
    pub fn may_use_process_state(self) -> bool {
        PROCESS_STATE_LIBRARIES.iter().any(|uri| self.external.sdk_libraries.contains(*uri))
            || self.is_incomplete()
    }

    pub fn plan_observation(self, package: &Package, may_filter_tests: bool) -> ObservationPlan {
        let has_library = |uri: &str| self.external.sdk_libraries.contains(uri);
        let has_unobservable_access = self.is_incomplete()
            || has_library("dart:ffi")
            || self.local.find_identifier(HYBRID_APIS).is_some()
            || package.uses_flutter() && self.has_any_identifier(FILE_READING_IDENTIFIERS);
        let may_access_files =
            has_unobservable_access || has_library("dart:io") || has_library("dart:isolate");
        ObservationPlan {
            may_access_files,
            may_bypass_observer: has_unobservable_access
                || may_access_files && self.has_any_identifier(BYPASSING_APIS),
            may_filter_tests: may_filter_tests || self.has_any_identifier(&["testOn"]),
        }
    }

    /// The files on a shortest import path from `root` to `file_id`, including both.
    pub fn find_import_chain(self, package: &Package, root: &str, file_id: &str) -> Vec<String> {
        let sources: HashMap<&str, &Arc<Source>> = self.iter_sources().collect();
        let extend_chain = |chain: &Vec<String>| {
            let importer = &chain[chain.len() - 1];
            let uris = sources.get(importer.as_str()).into_iter().flat_map(|it| iter_uris(it));
            let imports = uris.filter_map(|uri| package.resolve_uri(importer, uri).into_file_id());
            imports.map(|file| [&chain[..], &[file]].concat()).collect::<Vec<_>>()
        };
        let mut visited = HashSet::new();
        let mark_visited = |chain: &Vec<String>| visited.insert(chain.last().cloned());
        traverse_breadth_first([vec![root.to_owned()]], mark_visited, extend_chain)
            .find(|chain| chain.last().is_some_and(|it| it == file_id))
            .unwrap_or_default()
    }
}

pub fn iter_uris(source: &Source) -> impl Iterator<Item = &str> {
    source.directives().iter().flat_map(|it| &it.uris).filter_map(|uri| uri.value.as_deref())
}
