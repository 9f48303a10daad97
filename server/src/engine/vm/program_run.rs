//! Executes one program: the dry runs that are missing, the mutants, and the dry runs again.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::Result;

use super::dry_run::DryRun;
use super::mutant_run::MutantRun;
use super::pool::{execute_oversubscribed, execute_tasks};
use super::worker::{VmConfig, Worker};
use crate::engine::build::{CompiledMutant, Program, Selector};
use crate::engine::parallel::count_cores;
use crate::engine::plan::Strategy;
use crate::engine::sandbox::Sandbox;
use crate::engine::state::{CoveringTests, SuiteCoverage};
use crate::project::lock_ignoring_poison;

const OVERSUBSCRIBED_WORKER_COUNT: usize = 24;
/// A snapshot costs about as much as it saves in this many starts.
const MIN_MUTANTS_FOR_SNAPSHOT: usize = 10;
/// It saves little on tests that take longer than this.
const MAX_DURATION_FOR_SNAPSHOT: Duration = Duration::from_secs(3);

pub struct ProgramRun<'a> {
    config: VmConfig<'a>,
    program: &'a Program,
    /// By test file. They are shared by all programs of a strategy.
    dry_runs: &'a [OnceLock<DryRun>],
    /// The test files that have detected a mutant.
    detecting_suites: Mutex<BTreeSet<usize>>,
}

impl<'a> ProgramRun<'a> {
    pub fn new(
        config: VmConfig<'a>,
        program: &'a Program,
        dry_runs: &'a [OnceLock<DryRun>],
    ) -> Self {
        Self { config, program, dry_runs, detecting_suites: Mutex::default() }
    }

    /// There is a worker for each of `sandboxes`, or else for each job.
    pub fn execute(
        &self,
        sandboxes: &mut [Sandbox],
        on_dry_runs_finished: &dyn Fn(),
    ) -> Result<()> {
        let (run, snapshot) = (self.config.run, OnceLock::new());
        let create_worker = |sandbox| Worker::new(self.config, self.program, sandbox);
        let mut workers: Vec<Worker> =
            sandboxes.iter_mut().map(|it| create_worker(Some(it))).collect();
        if workers.is_empty() {
            workers
                .resize_with(run.options.jobs.unwrap_or_else(count_cores), || create_worker(None));
        }
        let suites = self.program.suites.keys().copied().filter(|&it| self.has_strategy(it));
        let unmeasured: Vec<usize> =
            suites.filter(|&it| self.dry_runs[it].get().is_none()).collect();
        execute_tasks(&mut workers, &unmeasured, |worker, &index| {
            if let Some(dry_run) = DryRun::execute(worker, index)? {
                self.dry_runs[index].get_or_init(|| dry_run);
            }
            Ok(())
        })?;
        if !unmeasured.is_empty() {
            self.discard_outdated_selections();
        }
        on_dry_runs_finished();
        // Tests may depend on the names of their files.
        self.repeat_dry_runs(&mut workers, self.program.unmutated_copies.iter())?;
        if self.should_create_snapshot()
            && let Some(file) = workers[0].create_snapshot()?
        {
            let file = snapshot.get_or_init(|| file);
            workers.iter_mut().for_each(|worker| worker.snapshot = Some(file));
        }

        let mutants = &self.program.mutants;
        execute_tasks(&mut workers, mutants, |worker, it| self.execute_mutant(worker, it, false))?;
        if self
            .program
            .suites
            .keys()
            .any(|&it| self.find_dry_run(it).is_some_and(|it| self.is_oversubscribed(it)))
        {
            let mut extra_workers = Vec::new();
            extra_workers.resize_with(OVERSUBSCRIBED_WORKER_COUNT, || create_worker(None));
            execute_oversubscribed(
                &mut extra_workers,
                workers.len(),
                mutants,
                |worker, mutant| self.execute_mutant(worker, mutant, true),
            )?;
        }
        // A test that fails in warm code or at random may have caused false kills.
        let mut detecting_suites =
            std::mem::take(&mut *lock_ignoring_poison(&self.detecting_suites));
        let take_unverified =
            |&index: &usize| std::mem::take(&mut run.suites[index].lock().has_unverified_results);
        detecting_suites.extend(self.program.suites.keys().copied().filter(take_unverified));
        self.repeat_dry_runs(
            &mut workers,
            self.program.suites.iter().filter(|it| detecting_suites.contains(it.0)),
        )
    }

    fn has_strategy(&self, suite_index: usize) -> bool {
        self.config.run.suites[suite_index].get_strategy() == self.config.strategy
    }

    /// `None` once the test file has fallen back.
    fn find_dry_run(&self, suite_index: usize) -> Option<&'a DryRun> {
        self.dry_runs[suite_index].get().filter(|_| self.has_strategy(suite_index))
    }

    fn repeat_dry_runs<'e>(
        &self,
        workers: &mut [Worker],
        entries: impl Iterator<Item = (&'e usize, &'e usize)>,
    ) -> Result<()> {
        let tasks = entries.filter_map(|(&suite, &entry)| Some((self.find_dry_run(suite)?, entry)));
        execute_tasks(workers, &Vec::from_iter(tasks), |worker, (dry_run, entry_index)| {
            dry_run.repeat_suite(worker, *entry_index)
        })
    }

    /// A reused result of a selection is void if another test covers the mutant now.
    fn discard_outdated_selections(&self) {
        let run = self.config.run;
        for id in run.iter_runnable_mutants() {
            run.lock_mutant(id).results.retain(|result| {
                let (Some(selection), Some(dry_run)) =
                    (&result.selected_tests, self.dry_runs[result.suite_index].get())
                else {
                    return true;
                };
                let coverage = run.suites[result.suite_index].lock().coverage.clone();
                let covering =
                    coverage.as_ref().map(|it| it.find_covering_tests(run.get_placement(id)));
                dry_run.has_independent_tests && covering == Some(CoveringTests::Some(selection))
            });
        }
    }

    /// A `Stopwatch` would measure the snapshot's warm code.
    fn should_create_snapshot(&self) -> bool {
        let is_suitable = |&index: &usize| {
            self.find_dry_run(index).is_some_and(|it| it.duration < MAX_DURATION_FOR_SNAPSHOT)
                && !self.config.run.suites[index].plan.uses_stopwatch()
        };
        let is_pending = |it: &&CompiledMutant| self.iter_pending_dry_runs(it).next().is_some();
        let pending = self.program.mutants.iter().filter(is_pending);
        self.config.strategy == Strategy::Process
            && self.program.suites.keys().all(is_suitable)
            && pending.count() >= MIN_MUTANTS_FOR_SNAPSHOT
    }

    /// Tests with a `Stopwatch` fail under CPU load.
    fn is_oversubscribed(&self, dry_run: &DryRun) -> bool {
        self.config.run.options.jobs.is_none()
            && self.config.strategy == Strategy::Isolate
            && dry_run.is_timer_bound()
            && !self.config.run.suites[dry_run.suite_index].plan.uses_stopwatch()
    }

    /// Those of the pending test files that this program can run.
    fn iter_pending_dry_runs<'s>(
        &'s self,
        mutant: &'s CompiledMutant,
    ) -> impl Iterator<Item = &'a DryRun> {
        let entries = match &mutant.selector {
            Selector::Probe(_) => &self.program.suites,
            Selector::FileCopies(entries) => entries,
        };
        (self.config.run.list_pending_suites(mutant.id).into_iter())
            .filter(|(index, strategy)| {
                *strategy == self.config.strategy && entries.contains_key(index)
            })
            .filter_map(|(index, _)| self.find_dry_run(index))
    }

    /// The likeliest cheap kill first.
    fn list_suites(
        &self,
        mutant: &CompiledMutant,
    ) -> Vec<(&'a DryRun, Option<Arc<SuiteCoverage>>)> {
        let (run, placement) = (self.config.run, self.config.run.get_placement(mutant.id));
        let add_coverage =
            |it: &'a DryRun| (it, run.suites[it.suite_index].lock().coverage.clone());
        let mut suites = Vec::from_iter(self.iter_pending_dry_runs(mutant).map(add_coverage));
        suites.sort_by_cached_key(|(dry_run, coverage)| {
            let test_count = dry_run.tests.len();
            let (first_test, covering_count) = match find_covering_tests(coverage, placement) {
                CoveringTests::Some(tests @ [first, ..]) => (*first, tests.len()),
                CoveringTests::From(first) => (first, 1),
                _ => (test_count, 1),
            };
            // A run that does not kill the mutant continues to the end.
            dry_run.estimate_cost(first_test)
                + 4 * dry_run.estimate_cost(test_count) / (covering_count as u64 + 1)
        });
        suites
    }

    fn execute_mutant(
        &self,
        worker: &mut Worker,
        mutant: &CompiledMutant,
        is_oversubscribed: bool,
    ) -> Result<()> {
        let (run, id) = (self.config.run, mutant.id);
        run.context.cancel.check_cancelled()?;
        if run.is_blocked(id.target_index) {
            return Ok(());
        }
        for (dry_run, coverage) in self.list_suites(mutant) {
            let progress = run.lock_mutant(id);
            let is_detected = run.iter_valid_results(&progress).any(|result| result.is_detection());
            let is_replaced =
                progress.requires_file_copies && matches!(mutant.selector, Selector::Probe(_));
            drop(progress);
            if is_replaced
                || is_detected && !(run.options.idle_tests && self.has_idle_test(mutant, dry_run))
            {
                continue;
            }
            if self.is_oversubscribed(dry_run) == is_oversubscribed {
                let covering_tests = find_covering_tests(&coverage, run.get_placement(id));
                MutantRun { worker, mutant, dry_run, covering_tests, is_oversubscribed }
                    .execute()?;
            }
        }
        let progress = run.lock_mutant(id);
        let detections = progress.results.iter().filter(|it| it.is_detection());
        lock_ignoring_poison(&self.detecting_suites).extend(detections.map(|it| it.suite_index));
        drop(progress);
        run.publish_mutant(id);
        Ok(())
    }

    fn has_idle_test(&self, mutant: &CompiledMutant, dry_run: &DryRun) -> bool {
        let summary = self.config.run.get_target(mutant.id).lock_summary();
        (0..dry_run.tests.len())
            .any(|it| !summary.detecting_tests.contains(&(dry_run.suite_index, it)))
    }
}

fn find_covering_tests(
    coverage: &Option<Arc<SuiteCoverage>>,
    placement: crate::dart::schemata::Placement,
) -> CoveringTests<'_> {
    coverage.as_ref().map_or(CoveringTests::Unknown, |it| it.find_covering_tests(placement))
}
