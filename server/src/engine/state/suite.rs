//! What a run has observed about one test file so far.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};

use super::coverage::SuiteCoverage;
use crate::engine::fallback::FallbackReason;
use crate::engine::model::TestList;
use crate::engine::plan::{Fallback, Strategy, SuitePlan, compute_hash};
use crate::finding::Finding;
use crate::project::{FileReads, lock_ignoring_poison};
use crate::toolchain::json_reporter::TestResult;

/// The file's share of an unmutated run under the test runner.
#[derive(Debug, Default)]
pub struct SuiteBaseline {
    /// `None` if the test command writes no JSON report. It includes synthetic tests.
    pub tests: Option<Vec<TestResult>>,
    /// Its `file` is to be replaced by that of each blocked target.
    pub failure: Option<Finding>,
    pub skipped_tests: Vec<Finding>,
}

impl SuiteBaseline {
    pub fn iter_tests(&self) -> impl Iterator<Item = &TestResult> {
        self.tests.iter().flatten().filter(|test| !test.is_synthetic)
    }

    pub fn has_same_tests(&self, tests: &TestList) -> bool {
        let expected = tests.iter().map(|(name, has_passed)| (name, *has_passed));
        self.tests.is_some() && self.iter_tests().map(|it| (&it.name, !it.skipped)).eq(expected)
    }
}

pub struct SuiteState<'a> {
    pub plan: &'a SuitePlan,
    observations: Mutex<Observations>,
}

#[derive(Default)]
pub struct Observations {
    pub fallback: Option<Fallback>,
    /// This and the next two were observed under the current strategy.
    pub coverage: Option<Arc<SuiteCoverage>>,
    pub dry_run_tests: Option<TestList>,
    pub has_filtered_tests: bool,
    pub baseline: Option<Arc<SuiteBaseline>>,
    /// Of the names of the tests, and of which are skipped.
    pub tests_hash: Option<u64>,
    /// Results were reused from a run that ended before its last dry run.
    pub has_unverified_results: bool,
    pub flaky_tests: BTreeSet<String>,
    /// With or without a mutant.
    pub reads: FileReads,
}

impl Observations {
    pub fn get_strategy(&self) -> Strategy {
        self.fallback.as_ref().map_or(Strategy::Isolate, |(strategy, _)| *strategy)
    }
}

impl<'a> SuiteState<'a> {
    pub fn new(plan: &'a SuitePlan) -> Self {
        let observations = Observations {
            fallback: plan.fallback.clone(),
            reads: FileReads::none(),
            ..Observations::default()
        };
        Self { plan, observations: observations.into() }
    }

    pub fn lock(&self) -> MutexGuard<'_, Observations> {
        lock_ignoring_poison(&self.observations)
    }

    pub fn get_path(&self) -> &'a str {
        &self.plan.file.path
    }

    pub fn get_strategy(&self) -> Strategy {
        self.lock().get_strategy()
    }

    /// Invalidates the results of the faster strategy.
    pub fn record_fallback(&self, strategy: Strategy, reason: FallbackReason) {
        let mut observations = self.lock();
        if observations.get_strategy() < strategy {
            observations.fallback = Some((strategy, reason));
            (observations.coverage, observations.dry_run_tests) = (None, None);
            observations.tests_hash = None;
        }
    }

    pub fn record_baseline(&self, baseline: SuiteBaseline) {
        let mut observations = self.lock();
        let tests = baseline.iter_tests().map(|test| (test.name.clone(), !test.skipped));
        observations.tests_hash.get_or_insert(compute_hash(TestList::from_iter(tests)));
        observations.baseline = Some(baseline.into());
    }

    /// The file falls back if its dry run and its passing baseline ran different tests.
    pub fn compare_with_baseline(&self) {
        let observations = self.lock();
        let baseline = observations.baseline.as_ref().filter(|it| it.failure.is_none());
        let differs = (baseline.zip(observations.dry_run_tests.as_ref()))
            .is_some_and(|(baseline, tests)| !baseline.has_same_tests(tests));
        drop(observations);
        if differs {
            self.record_fallback(Strategy::TestRunner, FallbackReason::BaselineDiffers);
        }
    }

    pub fn record_flaky_test(&self, name: String) {
        self.lock().flaky_tests.insert(name);
    }

    pub fn is_flaky_test(&self, name: &str) -> bool {
        self.lock().flaky_tests.contains(name)
    }
}
