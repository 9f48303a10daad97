//! Converts the arguments of `mutation` to a `MutationRequest`.

use anyhow::{Result, bail};
use clap::Parser;

use super::args::{self, EngineArgs, MutationArgs};
use crate::commands::mutation::{MutationRequest, dart_mutant, is_gates_report};
use crate::engine::EngineOptions;
use crate::finding::UsageError;
use crate::mutation::shards::Shard;
use crate::mutation::{Criteria, Scope};
use crate::project::Package;
use crate::run_context::resolve_test_command;

/// Flags that are not accepted after `--`.
const RESERVED_FLAGS: &[&str] =
    &["--dir", "--plan", "--report", "--only", "--help", "-h", "--version", "-v"];

/// `trailing` holds the arguments after the first `--`: flags, then `--` and the test command.
pub fn build_request(
    package: &Package,
    criteria: Criteria,
    arguments: &MutationArgs,
    trailing: &[String],
) -> Result<MutationRequest> {
    let settings = &package.manifest.settings;
    let (flags, test_command) = split_trailing_arguments(trailing)?;
    let is_delegated = dart_mutant::is_configured();
    let mut options = arguments.engine.clone();
    if !is_delegated {
        options = merge_engine_arguments(options, flags)?;
    }
    let report =
        arguments.results.report.clone().unwrap_or(criteria.scope.get_default_report(package));
    let mut request = MutationRequest {
        engine: EngineOptions {
            command: resolve_test_command(package, test_command),
            operators: options.operators.map_or(settings.operators, Into::into),
            one_by_one: options.one_by_one,
            jobs: options.jobs.map(Into::into),
            shard: options.shard,
            idle_tests: options.idle_tests,
            despite_skips: criteria.scope != Scope::Gates && !is_gates_report(package, &report),
            ..EngineOptions::default()
        },
        report,
        force: options.force,
        html: options.html,
        criteria,
        ..MutationRequest::default()
    };
    if is_delegated {
        if request.criteria.scope.is_diff() {
            bail!(UsageError("dart_mutant does not support --diff".into()));
        }
        request.delegated_arguments = dart_mutant::build_arguments(
            &request,
            options.operators.is_some(),
            trailing,
            settings,
        )?;
        // dart_mutant parses `flags`. Only `--shard` also affects how its report is checked.
        request.engine.shard = parse_shard_flag(flags)?.or(request.engine.shard);
    }
    if request.engine.shard.is_some() && request.criteria.min_score.is_some() {
        bail!(UsageError("one shard has no score. Pass --min-score to `merge`".into()));
    }
    Ok(request)
}

/// Returns the flags and the test command.
fn split_trailing_arguments(trailing: &[String]) -> Result<(&[String], &[String])> {
    let (flags, test_command) = match trailing.iter().position(|argument| argument == "--") {
        Some(index) => (&trailing[..index], &trailing[index + 1..]),
        None => (trailing, &[][..]),
    };
    if flags.first().is_some_and(|first| !first.starts_with('-')) {
        let message = "the test runner comes after a second --: `mutation -- -- dart test`";
        bail!(UsageError(message.into()));
    }
    for flag in flags {
        let name = flag.split_once('=').map_or(flag.as_str(), |(name, _)| name);
        if RESERVED_FLAGS.contains(&name) {
            bail!(UsageError(format!("{flag} cannot follow --")));
        }
    }
    Ok((flags, test_command))
}

/// `flags`, which follow `--`, override the options in `base`, which precede it.
fn merge_engine_arguments(base: EngineArgs, flags: &[String]) -> Result<EngineArgs> {
    let overrides = EngineArgs::try_parse_from(flags)
        .map_err(|error| UsageError(args::summarize_error(&error)))?;
    Ok(EngineArgs {
        force: base.force || overrides.force,
        jobs: overrides.jobs.or(base.jobs),
        shard: overrides.shard.or(base.shard),
        html: overrides.html.or(base.html),
        one_by_one: base.one_by_one || overrides.one_by_one,
        operators: overrides.operators.or(base.operators),
        idle_tests: base.idle_tests || overrides.idle_tests,
    })
}

fn parse_shard_flag(flags: &[String]) -> Result<Option<Shard>, UsageError> {
    let shard = args::find_last_value(flags.iter().map(String::as_str), "--shard").map(str::parse);
    shard.transpose().map_err(|error| UsageError(format!("--shard: {error}")))
}
