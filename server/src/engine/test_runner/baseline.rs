//! The unmutated run under the test runner, which must pass before any status is valid.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::command::TestCommand;
use super::output::TestRunOutput;
use super::skipped_tests::{find_skipped_tests, list_declarations};
use crate::engine::observation::TestFile;
use crate::engine::sandbox::Sandbox;
use crate::engine::state::SuiteBaseline;
use crate::finding::{Code, Finding};
use crate::process;
use crate::toolchain::json_reporter::TestResult;
use crate::toolchain::test_failures::locate_first_failure;

/// Runs `files` in one start, and each alone if that fails without naming a test. Returns the first
/// output and each file's baseline.
pub fn run_baseline(
    command: &TestCommand,
    files: &[&TestFile],
    mut sandbox: Option<&mut Sandbox>,
) -> Result<(TestRunOutput, Vec<SuiteBaseline>)> {
    let location = if sandbox.is_some() { " in a copy of the package" } else { "" };
    let mut run_files = |files: &[&TestFile]| match &mut sandbox {
        Some(sandbox) => run_sandboxed(command, sandbox, files),
        None => command.run_to_completion(&command.package.root, &list_paths(files)),
    };
    let output = run_files(files)?;
    let evaluate_file = |file: &&TestFile| {
        let own_output = (files.len() > 1 && !output.is_complete()).then(|| run_files(&[file]));
        let own_output = own_output.transpose()?;
        Ok(evaluate_baseline(command, file, own_output.as_ref().unwrap_or(&output), location))
    };
    let baselines = files.iter().map(evaluate_file).collect::<Result<_>>()?;
    Ok((output, baselines))
}

pub fn list_paths<'f>(files: &[&'f TestFile]) -> Vec<&'f str> {
    files.iter().map(|file| file.path.as_str()).collect()
}

/// For the `tests` of a run of `file` that passed.
pub fn create_passing_baseline(file: &TestFile, tests: Option<Vec<TestResult>>) -> SuiteBaseline {
    let skipped_tests = tests
        .as_ref()
        .map_or_default(|tests| find_skipped_tests(tests, &file.path, file.get_text()));
    SuiteBaseline { tests, failure: None, skipped_tests }
}

fn evaluate_baseline(
    command: &TestCommand,
    file: &TestFile,
    output: &TestRunOutput,
    location: &str,
) -> SuiteBaseline {
    let (tests, process) = (output.list_tests(&file.path), &output.process);
    if process.is_success() || output.is_complete() && !tests.iter().flatten().any(|it| it.failed) {
        return create_passing_baseline(file, tests);
    }
    let command_line =
        process::format_command(&[command.argv, std::slice::from_ref(&file.path)].concat());
    let message = format!(
        "the unmutated tests must pass, but `{command_line}` {}{location}:\n{}",
        process.termination,
        process.format_tail()
    );
    let mut finding = Finding::new(Code::TestsFailed, &file.path, message);
    let first_failure = locate_first_failure(command.package, tests.as_deref().unwrap_or_default());
    finding.related.extend(first_failure.map(Arc::new));
    SuiteBaseline { tests, failure: Some(finding), skipped_tests: Vec::new() }
}

/// If only the instrumentation makes the baseline fail, as when a subprocess checks the format of
/// the test files, the sandbox goes without.
fn run_sandboxed(
    command: &TestCommand,
    sandbox: &mut Sandbox,
    files: &[&TestFile],
) -> Result<TestRunOutput> {
    let paths = list_paths(files);
    let instrumented = run_until_sandbox_is_complete(command, sandbox, &paths)?;
    if !instrumented.has_failed() || !sandbox.is_instrumented() {
        return Ok(instrumented);
    }
    let instrumentation = sandbox.remove_instrumentation(command.package);
    let mut baseline = run_until_sandbox_is_complete(command, sandbox, &paths)?;
    sandbox.restore_instrumentation(instrumentation);
    if count_failures(&baseline) >= count_failures(&instrumented) {
        return Ok(if baseline.has_failed() { baseline } else { instrumented });
    }
    let repeated = command.run_in_sandbox(sandbox, &paths)?;
    if count_failures(&repeated) <= count_failures(&baseline) {
        // A test is flaky, which a retry must not hide.
        return Ok(instrumented);
    }
    sandbox.remove_instrumentation(command.package);
    if let Some(tests) = &mut baseline.tests {
        let loads = repeated.tests.into_iter().flatten().filter(|it| it.is_synthetic && !it.failed);
        tests.extend(loads);
        let is_unobserved = |file: &&&TestFile| {
            file.observation.may_filter_tests
                && list_declarations(tests, &file.path).next().is_none()
        };
        if let Some(TestFile { path, .. }) = files.iter().find(is_unobserved) {
            let tail = repeated.process.format_tail();
            bail!("cannot list the tests that {path} declares, to find filtered ones:\n{tail}");
        }
    }
    Ok(baseline)
}

/// A run that fails without naming a test counts as one failure.
fn count_failures(output: &TestRunOutput) -> usize {
    let failures = output.tests.iter().flatten().filter(|test| test.failed);
    failures.count().max(usize::from(output.has_failed()))
}

/// Repeats a failed baseline as long as it reveals something that the sandbox lacks.
fn run_until_sandbox_is_complete(
    command: &TestCommand,
    sandbox: &mut Sandbox,
    paths: &[&str],
) -> Result<TestRunOutput> {
    let mut has_resolved = false;
    loop {
        let baseline = command.run_in_sandbox(sandbox, paths)?;
        sandbox.collect_accesses(command.package);
        let is_first_resolution = sandbox.verify_resolution(command.package)? && !has_resolved;
        has_resolved |= is_first_resolution;
        let output = &baseline.process.output;
        if !baseline.has_failed()
            || !(is_first_resolution || sandbox.select_missing_paths(command.package, output))
        {
            return Ok(baseline);
        }
    }
}
