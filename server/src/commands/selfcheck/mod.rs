//! `selfcheck`: appends a probe to each gate and verifies that coverage reports it as uncovered.

mod probe;

use std::collections::HashMap;

use anyhow::Result;
use probe::{InsertedProbe, remove_trailing_probe};

use super::coverage::{
    CoverageRequest, ensure_tracefile_replaceable, restore_after_failure, run_coverage_command,
};
use super::coverage_record::CoverageRecorder;
use super::package_lock::lock_package;
use super::results_backup::ResultsBackup;
use crate::coverage::{self, CoverageReport, lcov};
use crate::finding::{Code, CommandResult, Finding};
use crate::fs::{disk, paths};
use crate::manifest::Gate;
use crate::process::OutputMode;
use crate::project::{Package, path_mapping};
use crate::run_context::{RunContext, RunEvent};

/// Leaves the tracefile unchanged.
pub fn run_selfcheck(
    package: &Package,
    request: &CoverageRequest,
    context: &RunContext,
) -> Result<CommandResult> {
    Ok(run_with_probes(package, request, false, context)?.0)
}

/// Also saves the tracefile of the run, without the probes. Returns the results of `selfcheck` and,
/// if there is a tracefile, of `lcov`.
pub fn run_selfcheck_with_coverage(
    package: &Package,
    request: &CoverageRequest,
    context: &RunContext,
) -> Result<(CommandResult, Option<CommandResult>)> {
    run_with_probes(package, request, true, context)
}

fn run_with_probes(
    package: &Package,
    request: &CoverageRequest,
    keep_coverage: bool,
    context: &RunContext,
) -> Result<(CommandResult, Option<CommandResult>)> {
    let lock = lock_package(package, context)?;
    let is_recovery = remove_leftover_probes(package, context);
    let manifest_findings = package.manifest.collect_findings();
    if !manifest_findings.is_empty() {
        return Ok((create_unmeasured_result(manifest_findings), None));
    }
    let package = &package.with_empty_vfs();
    let tracefile = request.resolve_tracefile(package)?;
    let command = request.resolve_command(package)?;
    ensure_tracefile_replaceable(package, &tracefile)?;
    let recorder = keep_coverage.then(|| CoverageRecorder::new(package, &tracefile, context));
    let tracefile_path = package.to_absolute_path(&tracefile);
    let backup = ResultsBackup::new(package, &tracefile, &lock, is_recovery)?;

    let first_only = request.first_only.unwrap_or(package.manifest.settings.probe_first_only);
    let gate_count = if first_only { package.gates.len().min(1) } else { package.gates.len() };
    let (mut probes, mut findings) = insert_probes(package, &package.gates[..gate_count]);
    // The floors need coverage even when no gate is selected.
    if probes.is_empty() && !(keep_coverage && gate_count == 0) {
        backup.restore()?;
        return Ok((create_unmeasured_result(findings), None));
    }
    let output = if keep_coverage { context.output } else { OutputMode::Captured };
    let failures = run_coverage_command(package, &command, output, context);
    let lcov_text = disk::read_text(&tracefile_path, disk::MAX_RESULTS_BYTES);
    for probe in &mut probes {
        if let Err(message) = probe.remove() {
            // A cancelled run prints warnings, but no findings.
            if failures.is_err() {
                context.emit_event(RunEvent::Warning(&format!("{}: {message}", probe.gate)));
            }
            findings.push(create_failure_finding(&probe.gate, &message));
        }
    }
    let mut failures = failures?;
    let lcov_text = lcov_text.unwrap_or_default();
    if failures.is_empty() && lcov_text.trim().is_empty() {
        let message = "the coverage command did not write this file, or left it empty";
        failures.push(Finding::new(Code::TracefileInvalid, &tracefile, message));
    }
    if !failures.is_empty() {
        restore_after_failure(package, &tracefile, backup)?;
        return Ok((create_unmeasured_result([findings, failures].concat()), None));
    }
    let report = CoverageReport::parse(package, &tracefile, &lcov_text);
    let mut result = evaluate_probes(&report, &probes, findings, gate_count);
    let Some(recorder) = recorder else { return backup.restore().map(|()| (result, None)) };
    // The result of `lcov` reports these findings.
    result.findings.retain(|finding| finding.code != Code::TracefileInvalid);
    let lcov_text = strip_probe_records(package, &lcov_text, &probes);
    recorder.write_tracefile(&lcov_text)?;
    backup.discard()?;
    Ok((result, Some(coverage::check_tracefile(&package.with_empty_vfs(), &tracefile))))
}

/// Returns whether any gate still had a probe, which means that the previous run was killed.
fn remove_leftover_probes(package: &Package, context: &RunContext) -> bool {
    let mut has_removed = false;
    for Gate { path, .. } in &package.manifest.gates {
        if paths::is_plain(path)
            && remove_trailing_probe(&package.to_absolute_path(path)).unwrap_or(false)
        {
            let warning = format!("removed a probe that a killed run left in {path}");
            context.emit_event(RunEvent::Warning(&warning));
            has_removed = true;
        }
    }
    has_removed
}

fn insert_probes(package: &Package, gates: &[Gate]) -> (Vec<InsertedProbe>, Vec<Finding>) {
    let (mut probes, mut findings) = (Vec::new(), Vec::new());
    for Gate { path, .. } in gates {
        match InsertedProbe::new(package, path) {
            Ok(probe) => probes.push(probe),
            Err(error) => {
                let message = format!("no probe could be added: {error}");
                findings.push(create_failure_finding(path, &message));
            }
        }
    }
    (probes, findings)
}

/// Adds the failures of `probes` to `findings`. `gate_count` includes the gates in which the
/// insertion failed.
fn evaluate_probes(
    report: &CoverageReport,
    probes: &[InsertedProbe],
    mut findings: Vec<Finding>,
    gate_count: usize,
) -> CommandResult {
    for probe in probes {
        let failure = find_probe_failure(report, probe);
        findings.extend(failure.map(|message| create_failure_finding(&probe.gate, message)));
    }
    let summary = match findings.len() {
        0 => format!("({gate_count} negative control(s) failed as they should)"),
        count => format!("({count} problem(s) with {gate_count} negative control(s))"),
    };
    findings.extend_from_slice(&report.errors);
    CommandResult::from_findings(findings).with_summary(summary)
}

fn find_probe_failure(report: &CoverageReport, inserted: &InsertedProbe) -> Option<&'static str> {
    let line = inserted.probe.line;
    let Some(coverage) = report.files.get(&inserted.gate) else {
        return Some(
            "the tracefile has no record of this gate. Make sure that the coverage command runs \
             its test",
        );
    };
    let mut branches = coverage.branches.range((line, 0)..=(line, usize::MAX));
    if !report.errors.is_empty() {
        Some("the tracefile is invalid, so the probe cannot be verified")
    } else if coverage.lines.get(&line) != Some(&false) {
        Some(
            "a function that no test calls was not reported as an uncovered line. Look for filters \
             or a cache in the coverage command",
        )
    } else if !branches.any(|(_, is_taken)| !is_taken) {
        Some(
            "a function that no test calls was not reported as an untaken branch. Add \
             `--branch-coverage` to the coverage command",
        )
    } else {
        None
    }
}

fn create_failure_finding(gate: &str, message: &str) -> Finding {
    Finding::new(Code::SelfcheckFailed, gate, message)
}

fn create_unmeasured_result(findings: Vec<Finding>) -> CommandResult {
    CommandResult::from_findings(findings).with_summary("(nothing was measured)")
}

fn strip_probe_records(package: &Package, lcov_text: &str, probes: &[InsertedProbe]) -> String {
    let by_file =
        path_mapping::map_paths(package, lcov::collect_paths(lcov_text).into_iter()).by_file;
    let mut probes_by_path = HashMap::new();
    for InsertedProbe { gate, probe, .. } in probes {
        probes_by_path.extend(by_file.get(gate).into_iter().flatten().map(|path| (*path, probe)));
    }
    coverage::probes::remove_probe_entries(lcov_text, |path| probes_by_path.get(path).copied())
}
