//! The hashes of what a result can depend on.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use crate::cache::hash_key;
use crate::engine::driver::DRIVER_LIBRARIES;
use crate::engine::instrumenter::Instrumenter;
use crate::engine::model::EngineOptions;
use crate::engine::plan::{compute_hash, find_global_config};
use crate::engine::state::{MutantId, RunState, SuiteState};
use crate::fs::disk;
use crate::project::Package;
use crate::project::inputs::{ImportClosure, fingerprint_context};
use crate::project::test_config::list_test_config_files;
use crate::toolchain::sdk::Sdk;

/// The hashes of some files and of the environment.
#[derive(Clone, Copy)]
pub struct ClosureHashes {
    /// Without the bodies of the functions that have probes.
    pub outline: u64,
    pub complete: u64,
}

pub struct InputHashes<'a> {
    instrumenter: &'a Instrumenter,
    environment: u64,
    pub suites: Vec<ClosureHashes>,
    /// By probe.
    pub functions: HashMap<usize, u64>,
}

impl<'a> InputHashes<'a> {
    pub fn new(
        package: &Package,
        instrumenter: &'a Instrumenter,
        suites: &[SuiteState],
        options: &EngineOptions,
        sdk: Option<&Sdk>,
    ) -> Self {
        let configs = list_test_config_files(package).into_iter();
        let configs = configs.map(|it| package.to_absolute_path(&it)).chain(find_global_config());
        let environment = (
            (env!("CARGO_PKG_VERSION"), DRIVER_LIBRARIES, sdk.map(Sdk::read_fingerprint)),
            (&options.command, options.one_by_one, std::env::var_os("TZ")),
            (fingerprint_context(package), Vec::from_iter(configs.map(|it| hash_path(&it)))),
            package.config.as_ref().map(|config| &config.json["packages"]),
        );
        let functions = instrumenter.sources.files.values().flat_map(|file| {
            file.scan.functions.iter().map(|(probe, _, hash)| (file.first_probe + probe, *hash))
        });
        let (environment, functions) = (compute_hash(hash_key(&environment)), functions.collect());
        let mut hashes = Self { instrumenter, environment, suites: Vec::new(), functions };
        hashes.suites =
            suites.iter().map(|it| hashes.hash_closure(&it.plan.file.closure)).collect();
        hashes
    }

    pub fn hash_closure(&self, closure: &ImportClosure) -> ClosureHashes {
        let (mut outline, mut complete) = (self.environment, self.environment);
        for (path, source) in closure.iter_sources() {
            let (outline_hash, text_hash) = match self.instrumenter.sources.files.get(path) {
                Some(file) => (file.scan.outline_hash, file.key),
                None => (compute_hash(source.fingerprint()), 0),
            };
            outline = compute_hash((outline, path, outline_hash));
            complete = compute_hash((complete, outline, text_hash));
        }
        ClosureHashes { outline, complete }
    }

    /// The dependencies of a run in an isolate that hit `probes`. For `None`, all code counts.
    pub fn list_dependencies(&self, suite_index: usize, probes: Option<&[usize]>) -> Arc<[u64]> {
        let ClosureHashes { outline, complete } = self.suites[suite_index];
        let Some(probes) = probes else { return [complete].into() };
        let functions = probes.iter().filter_map(|probe| self.functions.get(probe));
        functions.copied().chain([outline]).collect()
    }

    /// Identifies a mutant by its function and its offset there, or else by its offset after the
    /// preceding function. Also returns whether it is in a function.
    pub fn hash_mutant(&self, run: &RunState, id: MutantId) -> (u64, bool) {
        let mutant = run.get_mutant(id);
        let file = self.instrumenter.sources.files.get(run.get_path(id));
        let functions = file.map_or(&[][..], |file| &file.scan.functions);
        let count = functions.partition_point(|(_, body, _)| body.start <= mutant.range.start);
        let (offset, hash) = match functions[..count].last() {
            Some((_, body, hash)) if mutant.range.start < body.end => (body.start, Some(hash)),
            preceding => (preceding.map_or(0, |(_, body, _)| body.end), None),
        };
        let position = (count, hash, mutant.range.start - offset, mutant.range.len());
        (compute_hash((position, &mutant.replacement)), hash.is_some())
    }
}

/// Unlike an input's fingerprint, it includes line endings: the store never leaves this machine.
fn hash_path(path: &Path) -> u64 {
    compute_hash((path.is_dir(), disk::read_bytes(path, disk::MAX_RESULTS_BYTES).ok()))
}

pub fn hash_reads(
    package: &Package,
    paths: &BTreeSet<String>,
    directories: &BTreeSet<String>,
) -> u64 {
    let list_names = |directory: &String| {
        let entries = package.to_absolute_path(directory).read_dir().into_iter().flatten();
        BTreeSet::from_iter(entries.flatten().map(|entry| entry.file_name()))
    };
    let contents = Vec::from_iter(paths.iter().map(|it| hash_path(&package.to_absolute_path(it))));
    compute_hash((paths, contents, directories, Vec::from_iter(directories.iter().map(list_names))))
}
