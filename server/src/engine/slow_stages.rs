//! The stages for test files that need a sandbox: their baseline and coverage, the process strategy,
//! and last the test runner.

use std::collections::BTreeSet;

use anyhow::Result;
use indexmap::IndexMap;
use petgraph::unionfind::UnionFind;

use super::build::ProgramBuilder;
use super::fallback::FallbackReason;
use super::observation::merge_reads;
use super::plan::Strategy;
use super::reuse::ResultStore;
use super::sandbox::Sandbox;
use super::state::{RunState, SuiteState};
use super::summary::describe_fallbacks;
use super::test_runner::{self, RunnerConfig, TestCommand};
use super::vm::{self, VmConfig};
use crate::project::inputs::ImportClosure;
use crate::run_context::RunEvent;
use crate::text::format_count;
use crate::toolchain::sdk::Sdk;

/// The shortest estimate that is worth announcing, in seconds.
const MIN_ANNOUNCED_SECONDS: u64 = 20;

pub struct SlowStages<'a> {
    pub command: &'a TestCommand<'a>,
    pub run: &'a RunState<'a>,
    pub store: &'a ResultStore<'a>,
    pub closure: &'a ImportClosure,
    pub sdk: Option<&'a Sdk>,
}

/// The target's test files that lack a baseline, or in which a mutant has yet to run.
pub fn list_unfinished_suites(run: &RunState, target_index: usize) -> BTreeSet<usize> {
    if run.is_blocked(target_index) {
        return BTreeSet::new();
    }
    let is_unfinished = |&index: &usize| {
        let suite = &run.suites[index];
        let is_slow =
            suite.get_strategy() != Strategy::Isolate && !suite.plan.annotations.is_never_loaded;
        is_slow || suite.lock().baseline.is_none()
    };
    let suites = run.targets[target_index].suite_indexes.iter().copied().filter(is_unfinished);
    let pending = run.iter_mutants(target_index).flat_map(|id| run.list_pending_suites(id));
    suites.chain(pending.map(|(index, _)| index)).collect()
}

/// Groups the targets that share a test file, since a run for one can void the results of another.
pub fn group_by_suites(run: &RunState, target_indexes: &[usize]) -> Vec<Vec<usize>> {
    let mut sets = UnionFind::<usize>::new(run.targets.len() + run.suites.len());
    for &index in target_indexes {
        for suite_index in run.targets[index].suite_indexes {
            sets.union(index, run.targets.len() + suite_index);
        }
    }
    let mut groups = IndexMap::<usize, Vec<usize>>::new();
    target_indexes.iter().for_each(|&it| groups.entry(sets.find_mut(it)).or_default().push(it));
    groups.into_values().collect()
}

impl SlowStages<'_> {
    /// Calls `finish_target` with each of `target_indexes` as soon as it is complete.
    pub fn execute(
        &self,
        target_indexes: &[usize],
        mut builder: Option<&mut ProgramBuilder>,
        finish_target: &mut dyn FnMut(usize) -> Result<()>,
    ) -> Result<()> {
        let Self { command, run, store, .. } = *self;
        let indexes = target_indexes.iter().flat_map(|&it| list_unfinished_suites(run, it));
        let suites: Vec<&SuiteState> =
            BTreeSet::from_iter(indexes).into_iter().map(|it| &run.suites[it]).collect();
        for line in describe_fallbacks(run, &suites) {
            run.context.emit_event(RunEvent::Note(&line));
        }
        let files: Vec<_> = suites.iter().map(|suite| &suite.plan.file).collect();
        let mut sandboxes = vec![Sandbox::new(run.package, self.sdk)];
        sandboxes[0].begin_tests(run.package, self.closure, &files, command.argv);
        let (baseline, baselines) =
            test_runner::run_baseline(command, &files, Some(&mut sandboxes[0]))?;
        for (suite, baseline) in suites.iter().zip(baselines) {
            suite.record_baseline(baseline);
            suite.compare_with_baseline();
            if sandboxes[0].has_unobserved_paths() && suite.get_strategy() == Strategy::Process {
                // Only the test runner's output names every path that a mutant lacks.
                suite.record_fallback(Strategy::TestRunner, FallbackReason::UnobservedPaths);
            }
        }
        self.collect_reads(&suites, &sandboxes);
        self.measure_coverage(&suites, &mut sandboxes[0])?;
        test_runner::prepare_sandboxes(command, run, &suites, &mut sandboxes)?;

        let has_processes = suites.iter().any(|suite| suite.get_strategy() == Strategy::Process);
        for strategy in [Strategy::Process, Strategy::TestRunner] {
            if let (Some(builder), Some(sdk)) = (&mut builder, self.sdk)
                && (strategy != Strategy::Process
                    || has_processes && self.count_pending_mutants() > 0)
            {
                vm::execute_mutants(
                    VmConfig { run, store, sdk, strategy },
                    builder,
                    &mut sandboxes,
                    &|| (),
                )?;
                suites.iter().for_each(|suite| suite.compare_with_baseline());
            }
        }
        let pending_count = self.count_pending_mutants();
        let seconds =
            baseline.process.cpu_time.as_secs() * pending_count as u64 / sandboxes.len() as u64;
        if seconds >= MIN_ANNOUNCED_SECONDS {
            let (mutants, minutes) = (format_count(pending_count, "mutant"), seconds.div_ceil(60));
            let note = format!("starting the test runner for {mutants}: about {minutes} min");
            run.context.emit_event(RunEvent::Note(&note));
        }
        let config = RunnerConfig { command, run, store, baseline: &baseline };
        for group in group_by_suites(run, target_indexes) {
            let mut has_run = true;
            while has_run {
                let runnable = group.iter().filter(|&&index| !run.is_blocked(index));
                let mutants = runnable.flat_map(|&index| run.iter_mutants(index));
                let result = test_runner::execute_mutants(config, mutants, &mut sandboxes);
                let indexes = group.iter().flat_map(|&index| run.targets[index].suite_indexes);
                let paths = BTreeSet::from_iter(indexes.map(|&index| run.suites[index].get_path()));
                let own_suites = suites.iter().copied().filter(|it| paths.contains(it.get_path()));
                self.collect_reads(&Vec::from_iter(own_suites), &sandboxes);
                has_run = result?;
            }
            group.into_iter().try_for_each(&mut *finish_target)?;
        }
        Ok(())
    }

    fn count_pending_mutants(&self) -> usize {
        let mutants = self.run.iter_runnable_mutants();
        mutants.filter(|&id| !self.run.list_pending_suites(id).is_empty()).count()
    }

    fn collect_reads(&self, suites: &[&SuiteState], sandboxes: &[Sandbox]) {
        sandboxes.iter().for_each(|sandbox| sandbox.collect_accesses(self.run.package));
        for suite in suites {
            let new = sandboxes[0].get_file_reads(self.run.package, &suite.plan.file);
            let reads = &mut suite.lock().reads;
            *reads = merge_reads([std::mem::take(reads), new]);
        }
    }

    /// A dry run in a process measures it more cheaply, if the tests start no other isolate.
    fn measure_coverage(&self, suites: &[&SuiteState], sandbox: &mut Sandbox) -> Result<()> {
        let is_unobservable = |suite: &&SuiteState| match suite.get_strategy() {
            Strategy::Isolate => false,
            Strategy::Process => suite.plan.file.observation.may_bypass_observer,
            Strategy::TestRunner => !suite.plan.annotations.is_never_loaded,
        };
        let suites: Vec<&SuiteState> = suites.iter().copied().filter(is_unobservable).collect();
        let is_needed =
            !self.run.options.one_by_one && self.run.iter_runnable_mutants().next().is_some();
        if is_needed && !suites.is_empty() {
            test_runner::measure_coverage(self.command, self.run, &suites, sandbox)?;
        }
        Ok(())
    }
}
