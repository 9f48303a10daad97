//! The mutants of one file, and the results of their runs so far.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};

use serde::{Deserialize, Serialize};

use crate::dart::mutators::Mutant;
use crate::dart::schemata::Placement;
use crate::engine::fallback::FallbackReason;
use crate::engine::filter::select_mutants;
use crate::engine::instrumenter::Instrumenter;
use crate::engine::model::{EngineOptions, MutationTarget};
use crate::engine::plan::Strategy;
use crate::mutation::located::{LocatedMutant, locate_generated_mutants};
use crate::mutation::report::Status;
use crate::project::lock_ignoring_poison;

pub struct TargetState<'a> {
    pub target: &'a MutationTarget,
    pub suite_indexes: &'a [usize],
    pub mutants: Vec<Mutant>,
    /// The report entry of each mutant before it has a result.
    pub located_mutants: Vec<LocatedMutant>,
    /// With the file's own probes.
    pub placements: Vec<Placement>,
    /// The indexes of the mutants that this run executes.
    pub selected_indexes: Vec<usize>,
    progress: Vec<Mutex<MutantProgress>>,
    summary: Mutex<TargetSummary>,
}

#[derive(Default)]
pub struct MutantProgress {
    pub compilation: Compilation,
    /// A schema cannot decide it, although it could hold it.
    pub requires_file_copies: bool,
    /// An earlier run's results decide it, unless more tests cover it now.
    pub is_cached: bool,
    pub results: Vec<SuiteResult>,
    /// The status in the last `MutantFinished` event.
    pub published_status: Option<Status>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Compilation {
    #[default]
    Unknown,
    Succeeded,
    Failed(String),
    /// Only the test runner can compile it.
    Impossible,
    /// Its library needs a browser or Flutter, so no test file that runs in a VM has loaded it.
    Unsupported,
}

/// The result of one mutant in one test file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SuiteResult {
    #[serde(skip)]
    pub suite_index: usize,
    /// The result is void once the test file needs a slower one.
    pub strategy: Strategy,
    /// `Pending` if only the test runner can decide it.
    pub status: Status,
    pub reason: Option<String>,
    /// The indexes of the tests that failed.
    pub killers: Vec<usize>,
    /// The kill is void once the test with this name proves flaky.
    pub provisional_killer: Option<String>,
    /// The tests that ran, if they were not the whole file.
    pub selected_tests: Option<Vec<usize>>,
    /// For a reused result. It is void unless the file still runs the tests with this hash.
    pub tests_hash: Option<u64>,
    /// The hashes of all that the result depends on. `None` if it must not be reused.
    #[serde(skip)]
    pub dependencies: Option<Arc<[u64]>>,
}

impl SuiteResult {
    pub fn new(suite_index: usize, strategy: Strategy, status: Status) -> Self {
        let (reason, killers, provisional_killer, selected_tests, tests_hash, dependencies) =
            Default::default();
        Self {
            suite_index,
            strategy,
            status,
            reason,
            killers,
            provisional_killer,
            selected_tests,
            tests_hash,
            dependencies,
        }
    }

    pub fn is_detection(&self) -> bool {
        matches!(self.status, Status::Killed | Status::Timeout)
    }
}

#[derive(Default)]
pub struct TargetSummary {
    /// The test file index and the test index of each test that has detected a mutant.
    pub detecting_tests: HashSet<(usize, usize)>,
    /// Why single mutants need the test runner, with their indexes.
    pub mutant_fallbacks: BTreeMap<FallbackReason, BTreeSet<usize>>,
    /// The indexes of the mutants that each optimization was applied to.
    pub optimizations: BTreeMap<Optimization, HashSet<usize>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Optimization {
    Reuse,
    Schemata,
    FileCopies,
    TestSelection,
    VirtualTime,
    Snapshot,
    Oversubscription,
}

impl std::fmt::Display for Optimization {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Self::Reuse => "reused",
            Self::Schemata => "mutant schemata",
            Self::FileCopies => "file copies",
            Self::TestSelection => "test selection",
            Self::VirtualTime => "virtual time",
            Self::Snapshot => "JIT snapshot",
            Self::Oversubscription => "oversubscription",
        })
    }
}

impl<'a> TargetState<'a> {
    pub fn new(
        target: &'a MutationTarget,
        suite_indexes: &'a [usize],
        mutants: Vec<Mutant>,
        instrumenter: &Instrumenter,
        options: &EngineOptions,
    ) -> Self {
        let mut located_mutants =
            locate_generated_mutants(&target.gate, target.get_gate_text(), &mutants);
        Self {
            target,
            suite_indexes,
            selected_indexes: select_mutants(target, &mut located_mutants, options),
            located_mutants,
            placements: mutants
                .iter()
                .map(|it| instrumenter.place_mutant(&target.gate, it))
                .collect(),
            progress: mutants.iter().map(|_| Mutex::default()).collect(),
            mutants,
            summary: Mutex::default(),
        }
    }

    pub fn lock_mutant(&self, mutant_index: usize) -> MutexGuard<'_, MutantProgress> {
        lock_ignoring_poison(&self.progress[mutant_index])
    }

    pub fn lock_summary(&self) -> MutexGuard<'_, TargetSummary> {
        lock_ignoring_poison(&self.summary)
    }

    /// Returns the file's text with one mutant applied.
    pub fn apply_mutant(&self, mutant_index: usize) -> String {
        self.mutants[mutant_index].apply(self.target.get_gate_text())
    }

    pub fn record_optimization(&self, optimization: Optimization, mutant_index: usize) {
        self.lock_summary().optimizations.entry(optimization).or_default().insert(mutant_index);
    }
}
