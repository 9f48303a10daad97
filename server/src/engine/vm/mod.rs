//! The isolate and process strategies: the compiler turns batches into programs while workers run
//! them.

mod dry_run;
mod host;
mod mutant_run;
mod pool;
mod program_run;
mod worker;

use std::sync::{OnceLock, mpsc};
use std::thread;

use anyhow::Result;
use program_run::ProgramRun;
pub use worker::VmConfig;

use super::build::{ProgramBuilder, plan_batches};
use super::fallback::FallbackReason;
use super::parallel::join_thread;
use super::plan::Strategy;
use super::sandbox::Sandbox;
use super::state::Compilation;

/// Executes the pending runs of `config.strategy`. For the test runner, it only finds the mutants
/// that do not compile. After an error, the strategy's test files fall back to the test runner.
pub fn execute_mutants(
    config: VmConfig,
    builder: &mut ProgramBuilder,
    sandboxes: &mut [Sandbox],
    on_dry_runs_finished: &dyn Fn(),
) -> Result<()> {
    let VmConfig { run, strategy, .. } = config;
    let Err(error) = execute_rounds(config, builder, sandboxes, on_dry_runs_finished) else {
        return Ok(());
    };
    run.context.cancel.check_cancelled()?;
    for suite in run.suites.iter().filter(|suite| suite.get_strategy() == strategy) {
        suite.record_fallback(Strategy::TestRunner, FallbackReason::from_error(&error));
    }
    for id in run.iter_runnable_mutants() {
        let compilation = &mut run.lock_mutant(id).compilation;
        if *compilation == Compilation::Unknown {
            *compilation = Compilation::Impossible;
        }
    }
    Ok(())
}

/// A mutant is in another round if it needs file copies, or if its result has become void.
fn execute_rounds(
    config: VmConfig,
    builder: &mut ProgramBuilder,
    sandboxes: &mut [Sandbox],
    on_dry_runs_finished: &dyn Fn(),
) -> Result<()> {
    let VmConfig { run, strategy, .. } = config;
    let dry_runs: Vec<OnceLock<_>> = run.suites.iter().map(|_| OnceLock::new()).collect();
    for round in 0.. {
        let batches = plan_batches(run, builder.copies, strategy, round == 0);
        if batches.is_empty() && round > 0 {
            break;
        }
        thread::scope(|scope| {
            let (sender, programs) = mpsc::sync_channel(0);
            let builder = &mut *builder;
            let compiler = scope.spawn(move || {
                for batch in batches {
                    if sender.send(builder.build_program(run, batch, strategy)?).is_err() {
                        break;
                    }
                }
                anyhow::Ok(())
            });
            let result = programs.into_iter().try_for_each(|program| {
                ProgramRun::new(config, &program, &dry_runs)
                    .execute(sandboxes, on_dry_runs_finished)
            });
            result.and(join_thread(compiler))
        })?;
    }
    Ok(())
}
