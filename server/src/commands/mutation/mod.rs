//! `mutation`: selects the gates to run, runs their mutants and checks the report.

pub mod dart_mutant;
mod incremental;
mod observed_reads;
pub(super) mod report_store;
mod request;
mod selection;
mod targets;
mod test_files;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use dart_mutant::DartMutant;
use incremental::RerunPlan;
use indexmap::IndexMap;
pub(super) use observed_reads::ReadRecorder;
pub use report_store::is_gates_report;
use report_store::{ReportStore, ensure_report_replaceable, write_html_report};
pub use request::MutationRequest;
pub use selection::{LIBRARY_DIRECTORY, is_handwritten_library, select_files, select_paths};
use targets::BlockedGates;
pub(super) use targets::RunnableGate;

use super::package_lock::lock_package;
use super::unfinished_entries::exclude_unfinished_gates;
use crate::engine::{Engine, EngineOptions, mutate_targets};
use crate::finding::{Code, CommandResult, Finding, Severity};
use crate::mutation::{self, CheckedReport, MutationResults, Scope, score};
use crate::project::Package;
use crate::project::inputs::GateInputs;
use crate::run_context::RunContext;
use crate::text::format_count;

pub fn run_mutation(
    engine: &mut Engine,
    package: &Package,
    request: &MutationRequest,
    context: &RunContext,
) -> Result<CheckedReport> {
    let mut package = package.clone();
    let entry_errors = match request.criteria.scope {
        Scope::Gates => exclude_unfinished_gates(&mut package),
        Scope::Files | Scope::Diff(_) => Vec::new(),
    };
    if package.gates.is_empty() && !entry_errors.is_empty() {
        return Ok(CommandResult::from_findings(entry_errors).into());
    }
    let mut checked = mutate_selection(engine, &package, request, context)?;
    checked.result.findings.splice(0..0, entry_errors);
    Ok(checked)
}

fn mutate_selection(
    engine: &mut Engine,
    package: &Package,
    request: &MutationRequest,
    context: &RunContext,
) -> Result<CheckedReport> {
    let scope = &request.criteria.scope;
    let dart_mutant = DartMutant::from_environment(package, context)?;
    let manifest_findings = scope.collect_manifest_findings(package);
    if !manifest_findings.is_empty() {
        return Ok(CommandResult::from_findings(manifest_findings).into());
    }
    let lock = lock_package(package, context)?;
    let start = SystemTime::now();
    let mut package = package.with_empty_vfs();
    // `--operators` overrides the manifest for this run, whose own results are therefore not stale.
    if package.manifest.settings.operators != request.engine.operators {
        Arc::make_mut(&mut package.manifest).settings.operators = request.engine.operators;
    }
    let package = &package;
    ensure_report_replaceable(package, scope, &request.report, request.html.as_deref())?;
    let requires_tests = *scope == Scope::Gates || dart_mutant.is_some();
    let (runnable, mut blocked) = targets::partition_gates(package, requires_tests);
    // A diff reuses no report. It takes only the bindings of allowances from that of the gates.
    let old_path =
        if scope.is_diff() { &package.manifest.settings.report } else { &request.report };
    let old = MutationResults::load(package, old_path).ok();
    let report_files = scope.list_report_files(package);
    let bindings = old.as_ref().map_or_default(|old| mutation::carry_bindings(old, report_files));
    let mut old = old.filter(|old| {
        !scope.is_diff() && !old.report.is_nimblesite() && old.report.get_config("shard").is_none()
    });
    old.iter_mut().for_each(MutationResults::mark_edited_results);
    let RerunPlan { reruns, recorder } = incremental::plan_reruns(
        package,
        request,
        dart_mutant.as_ref().map(|tool| tool.version.as_str()),
        old.as_ref(),
        &runnable,
        context,
    );
    let outputs = Vec::from_iter(request.html.iter().chain([&request.report]).map(String::as_str));
    let mut recorder = ReadRecorder::new(recorder, start, &outputs, context);
    // dart_mutant runs even if nothing has changed, and must then write every gate itself.
    let replaced = if reruns.is_empty() { &runnable } else { &reruns };
    if dart_mutant.is_some() {
        let readers = GateInputs::new(package, &package.gates).find_file_reading_gates(package);
        let gates = replaced.iter().filter(|target| readers.contains(&target.gate)).cloned();
        recorder.observe_reads(package, gates.collect(), &request.engine.command)?;
    }

    let mut store =
        ReportStore::new(package, request, old, recorder, dart_mutant.is_some(), bindings);
    let mut test_findings = Vec::new();
    match &dart_mutant {
        Some(tool) if !runnable.is_empty() => {
            let run = || tool.run_gates(package, request, &runnable, &reruns, context);
            store.import_report(&lock, replaced, &blocked, run)?;
        }
        None if !reruns.is_empty() => {
            let engine_result = mutate_targets(
                engine,
                package,
                &targets::create_targets(package, reruns, scope),
                &EngineOptions {
                    allows_reuse: incremental::allows_reuse(request),
                    ..request.engine.clone()
                },
                context,
                &mut |target, gate_result| {
                    let Some((file, metadata)) = gate_result.results else {
                        blocked.insert(target.gate.clone(), gate_result.findings);
                        return Ok(());
                    };
                    // Reusing results that come with skipped tests would hide those findings.
                    let is_reusable = gate_result.findings.is_empty();
                    test_findings.extend(gate_result.findings);
                    let reads = &gate_result.file_reads;
                    store.replace_gate(&target.gate, file, metadata, reads, is_reusable)
                },
            );
            store.finish(&blocked, engine_result.is_ok())?;
            engine_result?;
        }
        _ => store.finish(&blocked, true)?,
    }
    // The old results of a blocked gate stay on disk, but are not results of this run.
    let mut report = store.report;
    report.files.retain(|gate, _| !blocked.contains_key(gate));
    let mut checked = match request.engine.shard {
        None => check_tested_gates(package.with_empty_vfs(), request, &blocked),
        Some(shard) => {
            let missing_gates =
                package.gates.iter().map(|gate| &gate.path).filter(|gate| {
                    !report.files.contains_key(*gate) && !blocked.contains_key(*gate)
                });
            let findings = missing_gates.map(|gate| {
                Finding::new(Code::ReportMissingGate, gate, "this shard could not test it")
            });
            let summary = format!(
                "(shard {}/{} is written to {}; `merge` the shards, then run `mutation-result`)",
                shard.index, shard.count, request.report
            );
            CommandResult::from_findings(findings.collect()).with_summary(summary).into()
        }
    };
    // The page of an empty diff replaces that of an earlier one.
    if let Some(html_path) = &request.html
        && dart_mutant.is_none()
        && (!report.files.is_empty() || scope.is_diff() && blocked.is_empty())
    {
        write_html_report(package, scope, html_path, report)?;
    }
    if request.engine.despite_skips {
        summarize_skipped_tests(&mut test_findings);
    }
    if let Some(min_score) = request.criteria.min_score {
        score::apply_min_score(&mut test_findings, None, min_score);
    }
    let mut blocking_findings = Vec::from_iter(blocked.into_values().flatten());
    if *scope != Scope::Gates {
        remove_repeated_failures(&mut blocking_findings);
    }
    checked.result.findings.splice(0..0, blocking_findings);
    checked.result.findings.extend(test_findings);
    Ok(checked)
}

/// A gate in `blocked` has only its findings there.
fn check_tested_gates(
    mut package: Package,
    request: &MutationRequest,
    blocked: &BlockedGates,
) -> CheckedReport {
    if blocked.is_empty() {
        return mutation::check_report(&package, &request.report, &request.criteria);
    }
    package.retain_gates("--gate", |gate| !blocked.contains_key(&gate.path));
    let mut checked = match package.gates.is_empty() {
        true => CheckedReport::default(),
        false => mutation::check_report(&package, &request.report, &request.criteria),
    };
    if request.criteria.scope != Scope::Gates {
        let untested = format!("({} could not be tested)", format_count(blocked.len(), "file"));
        let summary = checked.result.summary.into_iter().chain([untested]);
        checked.result.summary = Some(Vec::from_iter(summary).join(" "));
    }
    checked
}

/// Replaces the `test-skipped` errors by one warning, at the first of them.
fn summarize_skipped_tests(findings: &mut Vec<Finding>) {
    let skipped = Vec::from_iter(findings.extract_if(.., |it| it.code == Code::TestSkipped));
    let distinct = IndexMap::<_, _>::from_iter(
        skipped.iter().map(|it| ((&it.file, it.span, &it.message), it)),
    );
    let Some((_, &first)) = distinct.first() else { return };
    let problem = first.message.rsplit_once(". ").map_or(&*first.message, |(problem, _)| problem);
    let others = match distinct.len() - 1 {
        0 => String::new(),
        count => format!(" (and {count} more)"),
    };
    let message = format!("{problem}{others}. A skipped test kills no mutant");
    findings.push(Finding { message, severity: Severity::Warning, ..first.clone() });
}

/// One failing test blocks every file that it imports, which may be the whole package.
fn remove_repeated_failures(findings: &mut Vec<Finding>) {
    let mut causes = HashSet::new();
    findings.retain(|finding| match (finding.code, finding.related.first()) {
        (Code::TestsFailed, Some(test)) => causes.insert((test.file.clone(), Some(test.span))),
        (Code::TestsFailed, None) => causes.insert((finding.message.clone(), None)),
        (Code::TestSkipped, _) => causes.insert((finding.file.clone(), finding.span)),
        _ => true,
    });
}
