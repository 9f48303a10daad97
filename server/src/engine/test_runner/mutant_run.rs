//! Executes one mutant under the test runner, and repeats a failure until it is a confirmed kill.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::command::TestCommand;
use super::coverage::{PROBE_LIBRARY, create_log_directory, take_hits};
use super::output::TestRunOutput;
use crate::engine::confirmation::{Failure, KillConfirmation};
use crate::engine::limits::{RUN_TIMEOUT, compute_cpu_time_limit, compute_runner_memory_limit};
use crate::engine::plan::Strategy;
use crate::engine::reuse::ResultStore;
use crate::engine::sandbox::Sandbox;
use crate::engine::state::{Compilation, MutantId, RunState, SuiteResult};
use crate::mutation::report::Status;
use crate::process::ProcessOptions;
use crate::toolchain::json_reporter::is_same_file;

#[derive(Clone, Copy)]
pub struct RunnerConfig<'a> {
    pub command: &'a TestCommand<'a>,
    pub run: &'a RunState<'a>,
    pub store: &'a ResultStore<'a>,
    /// The run in a sandbox of all test files that may need the test runner.
    pub baseline: &'a TestRunOutput,
}

pub struct MutantRun<'a> {
    pub config: RunnerConfig<'a>,
    pub sandbox: &'a mut Sandbox,
    pub id: MutantId,
    /// They run in one start.
    pub suite_indexes: Vec<usize>,
}

impl<'a> MutantRun<'a> {
    /// Records a result for each test file, or for the one that detects the mutant.
    pub fn execute(&mut self) -> Result<()> {
        let (run, id) = (self.config.run, self.id);
        let mut confirmation = KillConfirmation::new(run.suites);
        let (mut output, mut has_mutant_run) = (self.run_tests(true)?, true);
        let (status, reason) = loop {
            let (status, reason) = output.to_status();
            let test_name = output.find_failed_test().map(|test| test.name.clone());
            let failure =
                Failure { suite_index: self.find_failed_suite(&output), test_name, has_mutant_run };
            if status != Status::Killed || confirmation.record_failure(failure) {
                break (status, reason);
            }
            (output, has_mutant_run) = match self.run_with_marker()? {
                Some(observation) => observation,
                None => (self.run_tests(true)?, true),
            };
        };
        if status == Status::CompileError {
            run.record_compilation(id, Compilation::Failed(reason.unwrap_or_default()));
            return Ok(());
        }
        let decisive_index = self.find_failed_suite(&output);
        let result = SuiteResult::new(decisive_index, Strategy::TestRunner, status);
        let mut result = confirmation.conclude(SuiteResult { reason, ..result });
        let mut suite_indexes = self.suite_indexes.clone();
        if result.status == Status::Killed {
            result.killers = self.find_killers(&output, decisive_index);
            self.verify_kill(&output, result.killers.is_empty(), has_mutant_run)?;
            if run.options.idle_tests && self.has_idle_test() {
                output = self.run_tests(false)?;
            }
            suite_indexes
                .retain(|&it| it == decisive_index || !self.find_killers(&output, it).is_empty());
        }
        for suite_index in suite_indexes {
            let mut result = SuiteResult { suite_index, ..result.clone() };
            result.provisional_killer.take_if(|_| suite_index != decisive_index);
            if result.status == Status::Killed && run.options.idle_tests {
                result.killers = self.find_killers(&output, suite_index);
            } else if result.status == Status::Killed && suite_index != decisive_index {
                continue;
            }
            // A time limit depends on the machine, and an unnamed failure on any test file.
            result.dependencies = (result.status == Status::Survived
                || result.status == Status::Killed && output.find_failed_test().is_some())
            .then(|| self.config.store.hashes.list_dependencies(suite_index, None));
            run.record_result(id, result);
        }
        Ok(())
    }

    fn list_paths(&self) -> Vec<&'a str> {
        self.suite_indexes.iter().map(|&index| self.config.run.suites[index].get_path()).collect()
    }

    /// The test file of the first failure, or else the first test file.
    fn find_failed_suite(&self, output: &TestRunOutput) -> usize {
        let has_failed =
            |path: &&str| output.find_failed_test().is_some_and(|it| is_same_file(&it.suite, path));
        self.suite_indexes[self.list_paths().iter().position(has_failed).unwrap_or(0)]
    }

    fn find_killers(&self, output: &TestRunOutput, suite_index: usize) -> Vec<usize> {
        let suite = &self.config.run.suites[suite_index];
        let baseline = suite.lock().baseline.clone().unwrap_or_default();
        output.find_failed_tests(suite.get_path(), &baseline)
    }

    fn has_idle_test(&self) -> bool {
        let run = self.config.run;
        self.suite_indexes.iter().any(|&index| {
            let test_count =
                run.suites[index].lock().baseline.as_ref().map_or(0, |it| it.iter_tests().count());
            let summary = run.get_target(self.id).lock_summary();
            (0..test_count).any(|test| !summary.detecting_tests.contains(&(index, test)))
        })
    }

    /// A full disk or a broken runner would fail the unmutated tests too.
    fn verify_kill(
        &mut self,
        output: &TestRunOutput,
        is_unattributed: bool,
        has_mutant_run: bool,
    ) -> Result<()> {
        let has_report = self.config.baseline.tests.is_some();
        if is_unattributed && (has_report || output.was_killed_by_signal()) || !has_mutant_run {
            let paths = self.list_paths();
            let unmutated = self.config.command.run_in_sandbox(self.sandbox, &paths)?.process;
            let (gate, tail) = (self.config.run.get_path(self.id), unmutated.format_tail());
            ensure!(
                unmutated.is_success(),
                "the unmutated tests of {gate} no longer pass:\n{tail}"
            );
        }
        Ok(())
    }

    fn run_tests(&mut self, fail_fast: bool) -> Result<TestRunOutput> {
        let (run, id) = (self.config.run, self.id);
        loop {
            self.sandbox.reset(run.package)?;
            self.sandbox
                .write_file(run.get_path(id), &run.get_target(id).apply_mutant(id.index))?;
            let output = self.start_command(fail_fast)?;
            if output.process.is_success()
                || !self.sandbox.select_missing_paths(run.package, &output.process.output)
            {
                return Ok(output);
            }
        }
    }

    /// Also returns whether the mutant's function ran. `None` if the mutant cannot have a marker, as
    /// in a constant or where `dart:io` is unavailable.
    fn run_with_marker(&mut self) -> Result<Option<(TestRunOutput, bool)>> {
        let (run, path) = (self.config.run, self.config.run.get_path(self.id));
        let (instrumenter, uri) = (run.instrumenter, self.sandbox.to_observer_uri(PROBE_LIBRARY));
        let Some(text) = instrumenter.add_marker(path, Some(run.get_mutant(self.id)), &uri) else {
            return Ok(None);
        };
        self.sandbox.reset(run.package)?;
        create_log_directory(self.sandbox)?;
        let library = instrumenter.sources.get_library(path);
        if let Some(text) = instrumenter.add_marker(library, None, &uri) {
            self.sandbox.write_file(library, &text)?;
        }
        self.sandbox.write_file(path, &text)?;
        let output = self.start_command(true)?;
        let has_mutant_run = !take_hits(self.sandbox).is_empty();
        // In a browser the marker throws, which must not pass for the mutant's failure.
        let is_marker_failure = output.to_status().0 == Status::CompileError
            || !has_mutant_run && output.process.output.contains(PROBE_LIBRARY);
        Ok((!is_marker_failure).then_some((output, has_mutant_run)))
    }

    /// The limits are derived from the baseline.
    fn start_command(&self, fail_fast: bool) -> Result<TestRunOutput> {
        let (RunnerConfig { command, run, baseline, .. }, paths) = (self.config, self.list_paths());
        let timeouts =
            self.suite_indexes.iter().map(|&it| run.suites[it].plan.annotations.test_timeout);
        let test_timeout: Option<Duration> = timeouts.max().flatten();
        let options = ProcessOptions {
            timeout: Some(RUN_TIMEOUT * paths.len() as u32),
            cpu_time_limit: Some(compute_cpu_time_limit(
                baseline.estimate_cpu_time(&paths),
                test_timeout,
            )),
            memory_limit: Some(compute_runner_memory_limit(baseline.process.peak_memory)),
            ..ProcessOptions::default()
        };
        command.run_tests(&self.sandbox.root, &paths, fail_fast, options)
    }
}
