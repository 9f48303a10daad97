//! `all`: its steps, which run in order until one fails.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::coverage::{CoverageRequest, run_coverage};
use super::mutation::{MutationRequest, run_mutation};
use super::timezones::{TimezonesRequest, run_timezones};
use crate::check::check_package;
use crate::engine::Engine;
use crate::finding::CommandResult;
use crate::project::Package;
use crate::run_context::RunContext;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    Check,
    Test,
    Timezones,
    Mutation,
}

/// In execution order. Each front end iterates over this list, to report the result of each step.
pub const STEPS: [Step; 4] = [Step::Check, Step::Test, Step::Timezones, Step::Mutation];

/// Runs `step` with the settings of the manifest.
pub fn run_step(
    step: Step,
    engine: &mut Engine,
    package: &Package,
    mutation_request: &MutationRequest,
    context: &RunContext,
) -> Result<CommandResult> {
    match step {
        Step::Check => Ok(check_package(package)),
        Step::Test => run_coverage(package, &CoverageRequest::default(), context),
        Step::Timezones => run_timezones(package, &TimezonesRequest::default(), context),
        Step::Mutation => Ok(run_mutation(engine, package, mutation_request, context)?.result),
    }
}
