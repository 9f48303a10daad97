//! `test`: runs the coverage command and checks the tracefile that it writes.

use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::coverage_record::CoverageRecorder;
use super::package_lock::lock_package;
use super::results_backup::{ResultsBackup, get_backup_path};
use crate::cache::hash_key;
use crate::coverage::{self, lcov};
use crate::finding::{Code, CommandResult, Finding, Severity, UsageError};
use crate::fs::disk::{self, FileStat};
use crate::manifest;
use crate::process::cancellation::Cancelled;
use crate::process::{self, OutputMode, ProcessOptions};
use crate::project::Package;
use crate::run_context::{RunContext, RunEvent};
use crate::toolchain::test_failures::{InjectedReporter, report_failed_tests};

/// Overrides of the manifest's settings. The default overrides nothing.
#[derive(Debug, Clone, Default)]
pub struct CoverageRequest {
    pub tracefile: Option<String>,
    pub command: Vec<String>,
    /// Whether `selfcheck` probes only the first gate.
    pub first_only: Option<bool>,
}

impl CoverageRequest {
    pub fn resolve_tracefile(&self, package: &Package) -> Result<String, UsageError> {
        let path = self.tracefile.clone().or_else(|| package.manifest.settings.tracefile.clone());
        let message = "no tracefile is configured: set `settings.lcov.file`, or pass --file";
        path.ok_or_else(|| UsageError(message.into()))
    }

    pub(super) fn resolve_command(&self, package: &Package) -> Result<Vec<String>, UsageError> {
        if !self.command.is_empty() {
            return Ok(self.command.clone());
        }
        let message =
            "no coverage command is configured: set `settings.gateCommand`, or pass one after --";
        package.manifest.settings.gate_command.clone().ok_or_else(|| UsageError(message.into()))
    }
}

/// Runs the coverage command and checks the new tracefile. The old tracefile is restored unless the
/// command succeeds and writes a non-empty one.
pub fn run_coverage(
    package: &Package,
    request: &CoverageRequest,
    context: &RunContext,
) -> Result<CommandResult> {
    let tracefile = &request.resolve_tracefile(package)?;
    let command = request.resolve_command(package)?;
    let lock = lock_package(package, context)?;
    ensure_tracefile_replaceable(package, tracefile)?;
    let recorder = CoverageRecorder::new(package, tracefile, context);
    let backup = ResultsBackup::new(package, tracefile, &lock, false)?;
    let failures = run_coverage_command(package, &command, context.output, context)?;
    let package = &package.with_empty_vfs();
    if !failures.is_empty() {
        restore_after_failure(package, tracefile, backup)?;
        let findings = [package.manifest.collect_findings(), failures].concat();
        return Ok(CommandResult::from_findings(findings));
    }
    match package.read_results(tracefile) {
        Ok(source) if !source.text.trim().is_empty() => {
            recorder.write_tracefile(&source.text)?;
            backup.discard()?;
            Ok(coverage::check_tracefile(&package.with_empty_vfs(), tracefile))
        }
        _ => {
            let result = coverage::check_tracefile(package, tracefile);
            restore_after_failure(package, tracefile, backup)?;
            Ok(result)
        }
    }
}

/// Restores the old tracefile, and records that for [`check_last_run`].
pub(super) fn restore_after_failure(
    package: &Package,
    tracefile: &str,
    backup: ResultsBackup,
) -> Result<()> {
    backup.restore()?;
    let (marker_path, stat_key) = locate_failure_marker(package, tracefile);
    disk::write_file(&marker_path, stat_key)
}

/// Warns if `tracefile` is only there because a later run has failed.
pub fn check_last_run(package: &Package, tracefile: &str) -> Option<Finding> {
    let (marker_path, stat_key) = locate_failure_marker(package, tracefile);
    let message = "the last coverage run failed, so this tracefile is from an earlier run. Run \
                   `dart-gates test`";
    (package.to_absolute_path(tracefile).exists()
        && std::fs::read_to_string(marker_path).ok()? == stat_key)
        .then(|| Finding::new(Code::TestsFailed, tracefile, message))
        .map(|finding| finding.with_severity(Severity::Warning))
}

/// Also returns the content with which the marker applies. Any write to `tracefile` changes it.
fn locate_failure_marker(package: &Package, tracefile: &str) -> (PathBuf, String) {
    let stat = FileStat::from_path(&package.to_absolute_path(tracefile));
    (get_backup_path(package, tracefile).with_extension("restored"), hash_key(&stat))
}

pub(super) fn ensure_tracefile_replaceable(package: &Package, tracefile: &str) -> Result<()> {
    let path = package.to_absolute_path(tracefile);
    disk::ensure_replaceable(&path, "an lcov tracefile", lcov::is_tracefile)
}

/// Returns `tests-failed` findings if `argv` fails or cannot start: at each failed test if the
/// runner reports any, else at the manifest. Returns `Err` on cancellation.
pub(super) fn run_coverage_command(
    package: &Package,
    argv: &[String],
    output: OutputMode,
    context: &RunContext,
) -> Result<Vec<Finding>> {
    let options = ProcessOptions { output, ..ProcessOptions::default() };
    let mut reporter = None;
    let result = context.build_command(package, argv).and_then(|mut command| {
        reporter = InjectedReporter::attach(&mut command);
        process::run_command(command, options, &context.cancel)
    });
    if let Ok(output) = &result
        && context.output == OutputMode::Captured
    {
        let text = omit_passing_tests(&output.output);
        let last_line = text.lines().last().unwrap_or_default();
        context.emit_event(RunEvent::Note(if output.is_success() { last_line } else { &text }));
    }
    let message = match result {
        Ok(output) if output.is_success() => return Ok(Vec::new()),
        Ok(output) => format!(
            "`{}` {}, so coverage was not checked\n{}",
            process::format_command(argv),
            output.termination,
            output.format_tail()
        ),
        Err(error) if error.is::<Cancelled>() => return Err(error),
        Err(error) => format!("{error:#}"),
    };
    let tests = reporter.map_or_default(|reporter| reporter.read_tests());
    let condition = ", so coverage was not checked";
    let mut findings = report_failed_tests(package, &tests, Code::TestsFailed, condition);
    if findings.is_empty() {
        findings.push(Finding::new(Code::TestsFailed, manifest::FILE, message.trim_end()));
    }
    Ok(findings)
}

/// Removes the line of each test that neither fails nor prints from the `output` of the expanded,
/// compact or GitHub reporter.
fn omit_passing_tests(output: &str) -> String {
    static PROGRESS_LINE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(\d+:\d\d \+\d+( ~\d+)?( -\d+)?: |✅ )").expect("the pattern is valid")
    });
    let lines =
        output.split(['\n', '\r']).map(|line| anstream::adapter::strip_str(line).to_string());
    let lines = Vec::from_iter(lines.filter(|line| !line.trim().is_empty()));
    let is_passing = |index: usize| {
        !lines[index].contains(" [E]")
            && PROGRESS_LINE.is_match(&lines[index])
            && lines.get(index + 1).is_some_and(|next| PROGRESS_LINE.is_match(next))
    };
    let retained = (0..lines.len()).filter(|&index| !is_passing(index));
    Vec::from_iter(retained.map(|index| lines[index].trim_end())).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn omit_passing_tests_keeps_failures_and_printed_text() {
        let output = "00:00 +0: passes\r\x1b[32m00:00 +1\x1b[0m: prints\nhello\n00:00 +2: passes\n\
                      00:00 +2 -1: a [E]\n00:00 +2 -1: b [E]\n  Expected: <2>\n00:01 +2 ~1 -1: passes\n\
                      ✅ passes\n00:01 +3 ~1 -1: Some tests failed.\n";
        let expected = "00:00 +1: prints\nhello\n00:00 +2 -1: a [E]\n00:00 +2 -1: b [E]\n  Expected: <2>\n\
                        00:01 +3 ~1 -1: Some tests failed.";
        assert_eq!(omit_passing_tests(output), expected);
    }
}
