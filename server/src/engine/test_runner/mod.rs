//! The test-runner strategy: one start of the test command per mutant. It defines the expected
//! status for every other strategy.

mod baseline;
mod command;
mod coverage;
mod mutant_run;
mod output;
mod skipped_tests;

use std::sync::Mutex;

use anyhow::Result;
pub use baseline::{create_passing_baseline, run_baseline};
pub use command::TestCommand;
pub use coverage::measure_coverage;
use mutant_run::MutantRun;
pub use mutant_run::RunnerConfig;

use super::parallel::{count_cores, map_in_parallel};
use super::sandbox::Sandbox;
use super::state::{MutantId, RunState, SuiteState};
use crate::project::lock_ignoring_poison;

/// Each start of the test runner takes several hundred megabytes.
const MAX_DEFAULT_JOBS: usize = 4;

/// Adds as many `sandboxes` as may be used concurrently. Tests with process state get one, unless
/// `--jobs` requests more and the baseline passes in all of them at once.
pub fn prepare_sandboxes(
    command: &TestCommand,
    run: &RunState,
    suites: &[&SuiteState],
    sandboxes: &mut Vec<Sandbox>,
) -> Result<()> {
    let mut stateful_suites = suites.iter().filter(|suite| suite.plan.may_use_process_state);
    let may_interfere = stateful_suites.clone().next().is_some();
    let may_bind_port = stateful_suites
        .any(|it| it.plan.file.closure.find_identifier(&["bind", "serve"]).is_some());
    let default_jobs = if may_interfere { 1 } else { count_cores().min(MAX_DEFAULT_JOBS) };
    let pending = run.iter_runnable_mutants().filter(|&id| !run.list_pending_suites(id).is_empty());
    let max_jobs = if may_bind_port { 1 } else { pending.count() };
    while sandboxes.len() < run.options.jobs.unwrap_or(default_jobs).min(max_jobs) {
        sandboxes.push(sandboxes[0].create_sibling(command.package, sandboxes.len())?);
    }
    if may_interfere && sandboxes.len() > 1 {
        let paths: Vec<&str> = suites.iter().map(|suite| suite.get_path()).collect();
        let outputs = map_in_parallel(&mut *sandboxes, |it| command.run_in_sandbox(it, &paths))?;
        if !outputs.iter().all(|output| output.process.is_success()) {
            sandboxes.truncate(1);
        }
    }
    Ok(())
}

/// Runs each of `mutants` in all its pending test files. A kill may become void, so call it again
/// while it returns `true`.
pub fn execute_mutants(
    config: RunnerConfig,
    mutants: impl Iterator<Item = MutantId> + Send,
    sandboxes: &mut [Sandbox],
) -> Result<bool> {
    let queue = Mutex::new(mutants);
    let take_next = || lock_ignoring_poison(&queue).next();
    let counts = map_in_parallel(sandboxes, |sandbox| {
        let mut has_run = false;
        while let Some(id) = take_next() {
            let pending = config.run.list_pending_suites(id);
            let suite_indexes: Vec<usize> = pending.into_iter().map(|(index, _)| index).collect();
            if !suite_indexes.is_empty() {
                MutantRun { config, sandbox, id, suite_indexes }.execute()?;
                config.run.publish_mutant(id);
                has_run = true;
            }
        }
        Ok(has_run)
    })?;
    Ok(counts.contains(&true))
}
