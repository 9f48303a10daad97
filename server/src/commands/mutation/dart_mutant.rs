//! Delegates a mutation run to the dart_mutant executable that `TEST_GATES_DART_MUTANT` names.

use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::request::MutationRequest;
use super::targets::RunnableGate;
use crate::dart::mutators::Operators;
use crate::finding::UsageError;
use crate::fs::disk;
use crate::manifest::Settings;
use crate::mutation::MutationResults;
use crate::mutation::report::{Report, Status};
use crate::process::{self, ProcessOptions, Termination};
use crate::project::Package;
use crate::run_context::{RunContext, RunEvent};

const PROGRAM_VARIABLE: &str = "TEST_GATES_DART_MUTANT";
const PLAN_PATH: &str = ".dart_tool/test_gates/mutation-plan.json";
/// Time allowed for `--version`, and for restoring the mutated gates after a signal.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct DartMutant {
    program: OsString,
    pub version: String,
}

/// An exit code that means neither success nor surviving mutants. dart-gates exits with it too.
#[derive(Debug)]
pub struct DartMutantError(pub i32);

impl std::fmt::Display for DartMutantError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "dart_mutant ended with code {}; its report was not judged", self.0)
    }
}

impl std::error::Error for DartMutantError {}

pub fn is_configured() -> bool {
    get_configured_program().is_some()
}

/// Returns the value for `request.delegated_arguments`: the options in `request` as dart_mutant
/// flags, then `trailing` (the arguments after `--`), then the test runner if `trailing` has none.
/// dart_mutant has only the standard operators, so another set is an error unless it is the default.
pub fn build_arguments(
    request: &MutationRequest,
    has_operators_flag: bool,
    trailing: &[String],
    settings: &Settings,
) -> Result<Vec<String>, UsageError> {
    let options = &request.engine;
    let has_explicit_operators = has_operators_flag || settings.has_explicit_operators;
    if options.idle_tests || (has_explicit_operators && options.operators != Operators::Standard) {
        return Err(UsageError(format!(
            "dart_mutant supports neither --idle-tests nor operators other than `standard`. \
             Unset {PROGRAM_VARIABLE}"
        )));
    }
    let mut arguments = Vec::new();
    if let Some(jobs) = options.jobs {
        arguments.extend(["--jobs".into(), jobs.to_string()]);
    }
    if let Some(shard) = options.shard {
        arguments.extend(["--shard".into(), format!("{}/{}", shard.index, shard.count)]);
    }
    if let Some(html_path) = &request.html {
        arguments.extend(["--html".into(), html_path.clone()]);
    }
    if options.one_by_one {
        arguments.push("--one-by-one".into());
    }
    arguments.extend_from_slice(trailing);
    if let Some(test_command) = &settings.test_command
        && !trailing.iter().any(|argument| argument == "--")
    {
        arguments.push("--".into());
        arguments.extend_from_slice(test_command);
    }
    Ok(arguments)
}

impl DartMutant {
    /// Returns `None` if `PROGRAM_VARIABLE` is unset or empty. Fails for an unsupported version.
    pub fn from_environment(package: &Package, context: &RunContext) -> Result<Option<Self>> {
        let Some(name) = get_configured_program() else {
            return Ok(None);
        };
        let program = which::which(&name).map_or(name, Into::into);
        let command = process::build_command(&[&program, &"--version".into()], &package.root);
        let options =
            ProcessOptions { timeout: Some(RESPONSE_TIMEOUT), ..ProcessOptions::default() };
        let result = process::run_command(command, options, &context.cancel);
        context.cancel.check_cancelled()?;
        let reason = match result {
            Ok(result) if result.is_success() && is_supported_version(result.output.trim()) => {
                return Ok(Some(Self { program, version: result.output.trim().to_owned() }));
            }
            Ok(result) => {
                format!(
                    "its --version {} and printed {:?}",
                    result.termination,
                    result.format_tail()
                )
            }
            Err(error) => format!("{error:#}"),
        };
        bail!(UsageError(format!(
            "{PROGRAM_VARIABLE} must name dart_mutant 0.2.1 or a later 0.2.x, but {reason}"
        )))
    }

    /// Runs dart_mutant on `gates` and forces it to rerun `reruns`. Returns its report, or `None`
    /// if that is missing or invalid.
    pub fn run_gates(
        &self,
        package: &Package,
        request: &MutationRequest,
        gates: &[RunnableGate],
        reruns: &[RunnableGate],
        context: &RunContext,
    ) -> Result<Option<Report>> {
        if request.engine.operators != Operators::Standard {
            context.emit_event(RunEvent::Warning(
                "dart_mutant has only the `standard` operators, not the default `recommended` ones",
            ));
        }
        let mut arguments = build_selection_arguments(package, gates, reruns);
        arguments.extend_from_slice(&request.delegated_arguments);
        let has_failed = self.run_plan(package, gates, &request.report, &arguments, context)?;
        let Ok(results) = MutationResults::load(&package.with_empty_vfs(), &request.report) else {
            return Ok(None);
        };
        let explains_failure = |target: &RunnableGate| {
            let Some(file) = results.get_file_report(&target.gate) else { return true };
            file.mutants.iter().any(|mutant| mutant.status == Status::Survived)
        };
        if has_failed && request.engine.shard.is_none() && !gates.iter().any(explains_failure) {
            return Err(DartMutantError(1).into());
        }
        Ok(Some(results.report))
    }

    /// Returns whether the exit code is 1: a mutant survived, or a file could not be tested.
    fn run_plan(
        &self,
        package: &Package,
        gates: &[RunnableGate],
        report_path: &str,
        arguments: &[String],
        context: &RunContext,
    ) -> Result<bool> {
        let targets: Value = gates
            .iter()
            .map(|target| json!({"file": target.gate, "tests": target.tests}))
            .collect();
        let plan_file = package.to_absolute_path(PLAN_PATH);
        disk::write_file(&plan_file, json!({"version": 1, "targets": targets}).to_string())?;
        let mut command = process::build_command(&[&self.program], &package.root);
        command.arg("run").arg("--dir").arg(&package.root).arg("--plan").arg(plan_file);
        command.arg("--report").arg(package.to_absolute_path(report_path)).args(arguments);
        let options = ProcessOptions {
            output: context.output,
            grace_period: RESPONSE_TIMEOUT,
            forward_signal: true,
            ..ProcessOptions::default()
        };
        let output = process::run_command(command, options, &context.cancel).inspect_err(|_| {
            if context.cancel.check_cancelled().is_err() {
                context.emit_event(RunEvent::Warning(
                    "dart_mutant was stopped, so a gate may still hold a mutant. Check `git diff`",
                ));
            }
        })?;
        match output.termination {
            Termination::Exit(code @ (0 | 1)) => Ok(code == 1),
            Termination::Exit(code) => Err(DartMutantError(code).into()),
            Termination::TimeLimit | Termination::MemoryLimit => Err(DartMutantError(1).into()),
        }
    }
}

/// `--force` if any gate must rerun, and `--only` for each gate if a subset is to run.
fn build_selection_arguments(
    package: &Package,
    gates: &[RunnableGate],
    reruns: &[RunnableGate],
) -> Vec<String> {
    let subset = match reruns.len() {
        count if count > 0 && count < gates.len() => reruns,
        _ if package.narrowed_by.is_some() => gates,
        _ => &[],
    };
    let mut arguments = Vec::new();
    if !reruns.is_empty() {
        arguments.push("--force".to_owned());
    }
    for RunnableGate { gate, .. } in subset {
        arguments.extend(["--only".to_owned(), gate.clone()]);
    }
    arguments
}

fn get_configured_program() -> Option<OsString> {
    std::env::var_os(PROGRAM_VARIABLE).filter(|name| !name.is_empty())
}

fn is_supported_version(version: &str) -> bool {
    let version_core = version.split(['-', '+']).next().unwrap_or_default();
    let patch = version_core.strip_prefix("0.2.").and_then(|patch| patch.parse::<u32>().ok());
    patch.is_some_and(|patch| patch >= 1) && !version.contains(char::is_whitespace)
}
