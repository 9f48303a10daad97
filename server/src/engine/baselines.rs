//! Gives each test file that cannot change a file its baseline: a stored one, or a run in the package
//! directory, where the test runner's caches are warm.

use std::sync::mpsc::Receiver;

use anyhow::Result;

use super::plan::Strategy;
use super::reuse::ResultStore;
use super::state::{SuiteBaseline, SuiteState};
use super::test_runner::{TestCommand, create_passing_baseline, run_baseline};

pub struct InPlaceBaselines<'a> {
    pub command: &'a TestCommand<'a>,
    pub suites: &'a [SuiteState<'a>],
    pub store: &'a ResultStore<'a>,
    pub allows_reuse: bool,
    /// If false, the test runner might resolve the package again, and change the user's lock file.
    pub is_resolved: bool,
}

impl InPlaceBaselines<'_> {
    /// `dry_runs_finished` disconnects once the dry runs in isolates have finished.
    pub fn execute(&self, dry_runs_finished: Receiver<()>) -> Result<()> {
        let load_baseline = |(index, suite): (usize, &SuiteState)| {
            let tests = self.allows_reuse.then(|| self.store.load_baseline(index, suite))??;
            Some(create_passing_baseline(&suite.plan.file, Some(tests)))
        };
        let stored: Vec<Option<SuiteBaseline>> =
            self.suites.iter().enumerate().map(load_baseline).collect();
        let missing =
            (0..self.suites.len()).filter(|&it| stored[it].is_none() && self.is_candidate(it));
        let missing: Vec<usize> = missing.collect();
        let is_statically_pure = |&index: &usize| {
            let plan = self.suites[index].plan;
            plan.annotations.is_never_loaded
                || !plan.may_use_process_state && !plan.file.observation.may_filter_tests
        };
        // Otherwise one later start serves all.
        if missing.iter().all(is_statically_pure) {
            self.run_files(missing)?;
        }
        _ = dry_runs_finished.recv();
        let mut missing = Vec::new();
        for (index, stored) in stored.into_iter().enumerate().filter(|it| self.is_candidate(it.0)) {
            let is_never_loaded = self.suites[index].plan.annotations.is_never_loaded;
            let mut observations = self.suites[index].lock();
            let is_observed =
                observations.dry_run_tests.is_some() && !observations.has_filtered_tests;
            let is_confirmed = |baseline: &SuiteBaseline| {
                is_never_loaded
                    || observations
                        .dry_run_tests
                        .as_ref()
                        .is_some_and(|it| baseline.has_same_tests(it))
            };
            match stored.filter(is_confirmed) {
                Some(baseline) => observations.baseline = Some(baseline.into()),
                None if observations.baseline.is_none() && (is_observed || is_never_loaded) => {
                    missing.push(index)
                }
                None => {}
            }
        }
        self.run_files(missing)
    }

    fn is_candidate(&self, suite_index: usize) -> bool {
        let suite = &self.suites[suite_index];
        suite.get_strategy() == Strategy::Isolate || suite.plan.annotations.is_never_loaded
    }

    fn run_files(&self, suite_indexes: Vec<usize>) -> Result<()> {
        if suite_indexes.is_empty() || !self.is_resolved {
            return Ok(());
        }
        let files: Vec<_> =
            suite_indexes.iter().map(|&index| &self.suites[index].plan.file).collect();
        let (_, baselines) = run_baseline(self.command, &files, None)?;
        let package = self.command.package.with_empty_vfs();
        for ((index, file), baseline) in suite_indexes.into_iter().zip(files).zip(baselines) {
            // After an edit, only a sandbox still has the sources of this run.
            let mut sources = file.closure.iter_sources();
            if sources.all(|(path, old)| {
                package.read_source(path).is_ok_and(|new| new.fingerprint() == old.fingerprint())
            }) {
                self.suites[index].record_baseline(baseline);
                self.store.save_baseline(index, &self.suites[index]);
            }
        }
        Ok(())
    }
}
