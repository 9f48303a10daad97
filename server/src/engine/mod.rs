//! The mutation engine. `docs/engine.md` explains it.

mod baselines;
mod build;
mod confirmation;
mod driver;
mod fallback;
mod filter;
mod instrumenter;
mod limits;
mod model;
mod observation;
mod parallel;
mod pipeline;
mod plan;
mod reuse;
mod sandbox;
mod slow_stages;
mod state;
mod summary;
mod test_runner;
mod vm;

use anyhow::Result;
pub use model::{EngineOptions, GateRunResult, MutationTarget};
use observation::merge_reads;
use pipeline::{MutationRun, ResidentState};
use plan::RunPlan;
use sandbox::Sandbox;
pub use sandbox::is_resolution_current;
use test_runner::{TestCommand, run_baseline};

use crate::project::{ExternalSourceCache, FileReads, Package};
use crate::run_context::RunContext;

/// The processes and caches that persist between the runs of one package. Dropping it terminates
/// the processes.
#[derive(Default)]
pub struct Engine(ResidentState);

impl Engine {
    /// An engine that terminates each process as soon as the run no longer needs it.
    pub fn for_one_run() -> Self {
        Self(ResidentState { is_single_use: true, ..ResidentState::default() })
    }
}

/// Calls `on_gate_finished` with the result of each target as soon as it is complete.
pub fn mutate_targets(
    engine: &mut Engine,
    package: &Package,
    targets: &[MutationTarget],
    options: &EngineOptions,
    context: &RunContext,
    on_gate_finished: &mut dyn FnMut(&MutationTarget, GateRunResult) -> Result<()>,
) -> Result<()> {
    MutationRun::new(package, targets, options, context)?.execute(&mut engine.0, on_gate_finished)
}

/// What the unmutated tests of each target read under the test command `argv`. Starts it only for
/// the test files that can reach a file API.
pub fn observe_file_reads(
    package: &Package,
    targets: &[MutationTarget],
    argv: &[String],
    context: &RunContext,
) -> Result<Vec<FileReads>> {
    let cache = ExternalSourceCache::default();
    let plan = RunPlan::new(package, targets, argv, None, &cache, &context.cancel)?;
    let mut files: Vec<_> = plan.suites.into_iter().map(|suite| suite.file).collect();
    files.iter_mut().for_each(|file| file.observation.may_filter_tests = false);
    let mut reads = vec![FileReads::none(); files.len()];
    let (indexes, readers): (Vec<usize>, Vec<_>) =
        files.iter().enumerate().filter(|(_, file)| file.observation.may_access_files).unzip();
    if !readers.is_empty() {
        let mut sandbox = Sandbox::new(package, context.locate_sdk(package).ok().as_ref());
        sandbox.begin_tests(package, &plan.closure, &readers, argv);
        let command = TestCommand::new(package, argv, context)?;
        let (_, baselines) = run_baseline(&command, &readers, Some(&mut sandbox))?;
        for (index, baseline) in indexes.into_iter().zip(baselines) {
            reads[index] = sandbox.get_file_reads(package, &files[index]);
            reads[index].is_complete &= baseline.failure.is_none();
        }
    }
    let merge_reads =
        |indexes: &Vec<usize>| merge_reads(indexes.iter().map(|&it| reads[it].clone()));
    Ok(plan.suites_by_target.iter().map(merge_reads).collect())
}
