//! What a run can tell from its sources: the test files, their strategies, and the files to
//! instrument.

mod annotations;
mod dependencies;
mod platform;
mod sources;
mod strategy;
mod suite;
mod test_config;

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use dependencies::{Dependencies, ExternalClosures};
use indexmap::IndexSet;
use rayon::prelude::*;
pub use sources::{ProgramSources, ScanCache, SourceFile, compute_hash};
pub use strategy::{Fallback, Strategy};
pub use suite::SuitePlan;
pub use test_config::find_global_config;

use super::fallback::FallbackReason;
use super::model::MutationTarget;
use crate::process::CancellationToken;
use crate::project::inputs::ImportClosure;
use crate::project::{ExternalSourceCache, Package};

pub struct RunPlan {
    /// The distinct test files of all targets.
    pub suites: Vec<SuitePlan>,
    /// The indexes in `suites` of each target's test files.
    pub suites_by_target: Vec<Vec<usize>>,
    /// Of all targets and test files.
    pub closure: ImportClosure,
    /// The ids of the files that need a browser or Flutter.
    pub unsupported_files: BTreeSet<String>,
}

impl RunPlan {
    /// `run_fallback` is a reason for the test runner that applies to all test files.
    pub fn new(
        package: &Package,
        targets: &[MutationTarget],
        command: &[String],
        run_fallback: Option<FallbackReason>,
        cache: &ExternalSourceCache,
        cancel: &CancellationToken,
    ) -> Result<Self> {
        let mut files = IndexSet::new();
        let list_indexes = |target: &'_ MutationTarget| {
            let indexes = target.tests.iter().map(|test| files.insert_full(test.clone()).0);
            Vec::from_iter(indexes.collect::<IndexSet<_>>())
        };
        let suites_by_target = targets.iter().map(list_indexes).collect();
        let gates =
            targets.iter().flat_map(|it| [Some(it.gate.clone()), find_library(package, it)]);
        let all_roots: Vec<String> = files.iter().cloned().chain(gates.flatten()).collect();
        let roots = files.iter().map(|file| (file.as_str(), std::slice::from_ref(file)));
        let roots = roots.chain(all_roots.first().map(|first| (first.as_str(), &all_roots[..])));
        let mut closures = ImportClosure::from_gates(package, &Vec::from_iter(roots));
        let closure = closures.pop().unwrap_or_default();

        let mut external = ExternalClosures::new(package, cache);
        let add_external = |(path, closure): (String, ImportClosure)| {
            let external = external.get_closure(&closure.external_uris);
            (path, closure, external)
        };
        let files: Vec<_> = files.into_iter().zip(closures).map(add_external).collect();
        let dependencies = Dependencies {
            local: &closure,
            external: &external.get_closure(&closure.external_uris),
        };
        let unsupported_files = platform::find_unsupported_files(package, dependencies);
        let create_plan = |file| {
            cancel.check_cancelled()?;
            let mut plan = SuitePlan::new(package, file, command, run_fallback.clone());
            if unsupported_files.contains(&plan.file.path) {
                plan.fallback
                    .get_or_insert((Strategy::TestRunner, FallbackReason::RequiresOtherPlatform));
            }
            Ok(plan)
        };
        let suites = files.into_par_iter().map(create_plan).collect::<Result<_>>()?;
        Ok(Self { suites, suites_by_target, closure, unsupported_files })
    }

    /// Scans the files, and completes the plan of each test file. The `targets` and the libraries
    /// get probes.
    pub fn scan_sources(
        &mut self,
        package: &Package,
        targets: &[MutationTarget],
        external_sources: &ExternalSourceCache,
        cache: &mut ScanCache,
    ) -> ProgramSources {
        let external =
            ExternalClosures::new(package, external_sources).get_closure(&self.list_vm_imports());
        let gates: HashSet<&str> = targets.iter().map(|target| target.gate.as_str()).collect();
        let has_probes = |path: &str| {
            gates.contains(path) || path.starts_with("lib/") && !path.ends_with("_test.dart")
        };
        let dependencies = Dependencies { local: &self.closure, external: &external };
        let sources = ProgramSources::new(package, dependencies, has_probes, cache);
        self.suites.par_iter_mut().for_each(|suite| suite.apply_sources(package, &sources));
        sources
    }

    /// The external URIs of the test files that may run in a VM.
    pub fn list_vm_imports(&self) -> BTreeSet<String> {
        let suites = (self.suites.iter())
            .filter(|it| !matches!(it.fallback, Some((Strategy::TestRunner, _))));
        suites.flat_map(|suite| &suite.file.closure.external_uris).cloned().collect()
    }
}

/// The library that the target names in its `part of` directive. No test may import it.
fn find_library(package: &Package, target: &MutationTarget) -> Option<String> {
    let source = target.closure.files.get(&target.gate)?.as_ref()?;
    let uri = source.text.contains("part of").then(|| source.outline().library_uri.as_ref())??;
    let library = package.resolve_uri(&target.gate, uri.value.as_ref()?).into_local_path();
    library.filter(|path| package.is_file(path))
}
