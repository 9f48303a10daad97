//! Stores each mutant's results with the hashes of what they depend on, so that a later run repeats
//! only those that an edit can have changed. A result depends on the functions that its run entered,
//! on everything else in the files that its test file imports, and on the files that it read.

mod hashes;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

pub use hashes::InputHashes;
use hashes::{ClosureHashes, hash_reads};
use indexmap::IndexSet;
use rayon::prelude::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::state::{Compilation, MutantId, Optimization, RunState, SuiteResult, SuiteState};
use crate::cache::{add_checksum, hash_key, verify_checksum};
use crate::fs::disk;
use crate::mutation::report::Status;
use crate::project::{FileReads, Package, STATE_DIRECTORY};
use crate::toolchain::json_reporter::TestResult;

const MIN_SAVE_INTERVAL: Duration = Duration::from_secs(10);
/// The interval is also at least this many times the duration of the last save.
const SAVE_INTERVAL_FACTOR: u32 = 100;

/// The stored results of one file's mutants.
#[derive(Default, Serialize, Deserialize)]
struct StoredTarget {
    /// The run ended before its last dry runs.
    is_interrupted: bool,
    /// By test file.
    reads: BTreeMap<String, Reads>,
    hashes: Vec<u64>,
    /// Indexes in `hashes`.
    dependency_sets: Vec<Vec<usize>>,
    mutants: BTreeMap<u64, StoredMutant>,
}

/// The paths that were read, and the directories that were listed.
type Reads = (BTreeSet<String>, BTreeSet<String>);

#[derive(Serialize, Deserialize)]
struct StoredMutant {
    /// If the mutant was compiled: the hash of what it was compiled with, and its error.
    compilation: Option<(u64, Option<String>)>,
    /// Each with its test file and the index of its dependency set.
    results: Vec<(String, usize, SuiteResult)>,
    is_concluded: bool,
}

/// What all results of one test file depend on.
struct SuiteInputs {
    reads: Reads,
    reads_hash: u64,
    tests_hash: Option<u64>,
}

pub struct ResultStore<'a> {
    package: &'a Package,
    pub hashes: InputHashes<'a>,
    start_time: SystemTime,
}

impl<'a> ResultStore<'a> {
    pub fn new(package: &'a Package, hashes: InputHashes<'a>) -> Self {
        Self { package, hashes, start_time: SystemTime::now() }
    }

    /// Restores the results that are still valid.
    pub fn load_results(&self, run: &RunState) {
        let mut current: HashSet<u64> = self.hashes.functions.values().copied().collect();
        current.extend(self.hashes.suites.iter().flat_map(|it| [it.outline, it.complete]));
        let mut hashed_reads = HashSet::new();
        for (target_index, state) in run.targets.iter().enumerate() {
            let stored = self.read_entry::<StoredTarget>("mutants", &state.target.gate);
            let Some(stored) = stored else { continue };
            for reads in stored.reads.values().filter(|&it| hashed_reads.insert(it.clone())) {
                current.insert(hash_reads(self.package, &reads.0, &reads.1));
            }
            self.restore_target(run, target_index, &stored, &current);
        }
    }

    /// `current` has the hash of each dependency that is unchanged.
    fn restore_target(
        &self,
        run: &RunState,
        target_index: usize,
        stored: &StoredTarget,
        current: &HashSet<u64>,
    ) {
        let state = &run.targets[target_index];
        let get_current =
            |&index: &usize| stored.hashes.get(index).filter(|it| current.contains(it)).copied();
        let sets: Vec<Option<Arc<[u64]>>> = stored
            .dependency_sets
            .iter()
            .map(|set| set.iter().map(get_current).collect())
            .collect();
        let suite_indexes: HashMap<&str, usize> =
            state.suite_indexes.iter().map(|&it| (run.suites[it].get_path(), it)).collect();
        let (closure_hashes, mut used_suites) =
            (self.hashes.hash_closure(&state.target.closure), HashSet::new());
        for id in run.iter_mutants(target_index) {
            let (key, compilation_hash) = self.identify_mutant(run, id, closure_hashes);
            let Some(mutant) = stored.mutants.get(&key) else { continue };
            let restore_result = |(file, set_index, result): &(String, usize, SuiteResult)| {
                let suite_index = *suite_indexes.get(file.as_str())?;
                let dependencies = Some(sets.get(*set_index)?.clone()?);
                used_suites.insert(suite_index);
                Some(SuiteResult { suite_index, dependencies, ..result.clone() })
            };
            let mut progress = run.lock_mutant(id);
            progress.results = mutant.results.iter().filter_map(restore_result).collect();
            progress.compilation =
                match mutant.compilation.as_ref().filter(|it| it.0 == compilation_hash) {
                    Some((_, Some(error))) => Compilation::Failed(error.clone()),
                    Some((_, None)) => Compilation::Succeeded,
                    None if progress.results.is_empty() => continue,
                    None => Compilation::Succeeded,
                };
            progress.is_cached =
                mutant.is_concluded && progress.results.len() == mutant.results.len();
            if progress.is_cached {
                state.record_optimization(Optimization::Reuse, id.index);
            }
        }
        for suite in used_suites.into_iter().map(|index| &run.suites[index]) {
            let (paths, directories) =
                stored.reads.get(suite.get_path()).cloned().unwrap_or_default();
            let mut observations = suite.lock();
            observations.reads.paths.extend(paths);
            observations.reads.listed_directories.extend(directories);
            observations.has_unverified_results |= stored.is_interrupted;
        }
    }

    /// The mutant's key, and the hash of what decides whether it compiles. A constant can cause an
    /// error in any function.
    fn identify_mutant(&self, run: &RunState, id: MutantId, closure: ClosureHashes) -> (u64, u64) {
        let (key, is_in_function) = self.hashes.hash_mutant(run, id);
        (key, if is_in_function { closure.outline } else { closure.complete })
    }

    pub fn save_results(&self, run: &RunState, is_interrupted: bool) {
        let files = run.instrumenter.list_incomplete_files();
        let files = files.iter().map(|id| &run.instrumenter.sources.files[id]);
        // Any of these functions may have run.
        let unobserved: Vec<u64> = files.flat_map(|it| &it.scan.functions).map(|it| it.2).collect();
        let inputs: Vec<_> = run.suites.par_iter().map(|it| self.collect_inputs(run, it)).collect();
        (0..run.targets.len()).into_par_iter().for_each(|index| {
            let mut stored = self.store_target(run, index, &inputs, &unobserved);
            stored.is_interrupted |= is_interrupted;
            self.write_entry("mutants", &run.targets[index].target.gate, &stored);
        });
    }

    /// Keeps the stored results of the mutants that the run did not select.
    fn store_target(
        &self,
        run: &RunState,
        target_index: usize,
        inputs: &[Option<SuiteInputs>],
        unobserved: &[u64],
    ) -> StoredTarget {
        let state = &run.targets[target_index];
        let (mut hashes, mut sets) = (IndexSet::new(), IndexSet::<Vec<usize>>::new());
        let mut add_set = |set: &mut dyn Iterator<Item = &u64>| {
            let mut indexes: Vec<usize> = set.map(|hash| hashes.insert_full(*hash).0).collect();
            indexes.sort_unstable();
            indexes.dedup();
            sets.insert_full(indexes).0
        };
        let is_partial = state.selected_indexes.len() < state.mutants.len();
        let old = is_partial.then(|| self.read_entry("mutants", &state.target.gate));
        let mut stored: StoredTarget = old.flatten().unwrap_or_default();
        let ids = (0..state.mutants.len()).map(|index| MutantId { target_index, index });
        let closure_hashes = self.hashes.hash_closure(&state.target.closure);
        let identities =
            Vec::from_iter(ids.map(|id| self.identify_mutant(run, id, closure_hashes)));
        let keys: HashSet<u64> = identities.iter().map(|(key, _)| *key).collect();
        stored.mutants.retain(|key, _| keys.contains(key));
        for (_, set_index, _) in stored.mutants.values_mut().flat_map(|it| &mut it.results) {
            *set_index = add_set(
                &mut stored.dependency_sets[*set_index].iter().map(|&it| &stored.hashes[it]),
            );
        }
        let mut used_suites = BTreeMap::new();
        for id in run.iter_mutants(target_index) {
            let is_concluded = run.conclude_mutant(id).is_some();
            let progress = run.lock_mutant(id);
            let mut results: Vec<_> = run.iter_valid_results(&progress).collect();
            results.retain(|result| result.status != Status::Pending);
            let store_result = |&result: &&SuiteResult| {
                let (inputs, file) = (
                    inputs[result.suite_index].as_ref()?,
                    run.suites[result.suite_index].get_path(),
                );
                let dependencies = result.dependencies.as_ref()?.iter().chain(unobserved);
                let set_index = add_set(&mut dependencies.chain([&inputs.reads_hash]));
                used_suites.insert(file, &inputs.reads);
                let tests_hash = Some(result.tests_hash.or(inputs.tests_hash)?);
                Some((file.to_owned(), set_index, SuiteResult { tests_hash, ..result.clone() }))
            };
            let stored_results: Vec<_> = results.iter().filter_map(store_result).collect();
            let (key, compilation_hash) = identities[id.index];
            let compilation = match &progress.compilation {
                Compilation::Succeeded => Some((compilation_hash, None)),
                Compilation::Failed(error) => Some((compilation_hash, Some(error.clone()))),
                _ => None,
            };
            let is_concluded = is_concluded && stored_results.len() == results.len();
            stored
                .mutants
                .insert(key, StoredMutant { compilation, results: stored_results, is_concluded });
        }
        stored
            .reads
            .extend(used_suites.into_iter().map(|(file, it)| (file.to_owned(), it.clone())));
        StoredTarget {
            hashes: Vec::from_iter(hashes),
            dependency_sets: Vec::from_iter(sets),
            ..stored
        }
    }

    /// `None` if the test file's results must not be reused.
    fn collect_inputs(&self, run: &RunState, suite: &SuiteState) -> Option<SuiteInputs> {
        let observations = suite.lock();
        let FileReads { paths, listed_directories, is_complete } = observations.reads.clone();
        let (tests_hash, has_flaky_test) =
            (observations.tests_hash, !observations.flaky_tests.is_empty());
        drop(observations);
        let is_modified = |path: &String| {
            let metadata = self.package.to_absolute_path(path).metadata();
            metadata.and_then(|it| it.modified()).is_ok_and(|time| time >= self.start_time)
        };
        // What a script of the user's depends on is unknown.
        let is_reusable = matches!(run.options.command[0].as_str(), "dart" | "flutter" | "fvm")
            && run.options.command.iter().any(|argument| argument == "test")
            && is_complete
            && !has_flaky_test
            && !paths.iter().chain(&listed_directories).any(is_modified);
        is_reusable.then(|| SuiteInputs {
            reads_hash: hash_reads(self.package, &paths, &listed_directories),
            reads: (paths, listed_directories),
            tests_hash,
        })
    }

    /// Saves the results at intervals during `operation`, in case the process is killed.
    pub fn save_periodically<T>(&self, run: &RunState, operation: impl FnOnce() -> T) -> T {
        thread::scope(|scope| {
            let (_sender, finished) = mpsc::channel::<()>();
            scope.spawn(move || {
                let mut interval = MIN_SAVE_INTERVAL;
                while finished.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                    let start_time = Instant::now();
                    self.save_results(run, true);
                    interval = MIN_SAVE_INTERVAL.max(start_time.elapsed() * SAVE_INTERVAL_FACTOR);
                }
            });
            operation()
        })
    }

    /// The file's tests in its last passing baseline. Function bodies may have changed since, so
    /// they are valid only together with a dry run that passes the same tests.
    pub fn load_baseline(&self, suite_index: usize, suite: &SuiteState) -> Option<Vec<TestResult>> {
        let (hash, tests): (u64, _) = self.read_entry("baselines", suite.get_path())?;
        (hash == self.hashes.suites[suite_index].outline).then_some(tests)
    }

    /// A failed baseline removes the entry.
    pub fn save_baseline(&self, suite_index: usize, suite: &SuiteState) {
        let Some(baseline) = suite.lock().baseline.clone() else { return };
        let tests = baseline.tests.as_ref().filter(|_| baseline.failure.is_none());
        let entry = tests.map(|tests| (self.hashes.suites[suite_index].outline, tests));
        self.write_entry("baselines", suite.get_path(), &entry);
    }

    fn locate_entry(&self, kind: &str, file: &str) -> PathBuf {
        self.package.to_absolute_path(STATE_DIRECTORY).join(kind).join(hash_key(&file))
    }

    fn read_entry<T: DeserializeOwned>(&self, kind: &str, file: &str) -> Option<T> {
        let entry =
            disk::read_text(&self.locate_entry(kind, file), disk::MAX_RESULTS_BYTES).ok()?;
        serde_json::from_str(verify_checksum(&entry)?).ok()
    }

    /// An entry only saves time, so errors are ignored.
    fn write_entry(&self, kind: &str, file: &str, entry: &impl Serialize) {
        let path = self.locate_entry(kind, file);
        _ = serde_json::to_string(entry).map(|json| disk::write_file(&path, add_checksum(&json)));
    }
}
