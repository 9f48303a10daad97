//! Incremental runs: a gate's old results are reused if none of its inputs has changed.

use std::collections::HashSet;
use std::env;

use super::request::MutationRequest;
use super::targets::RunnableGate;
use crate::cache::hash_key;
use crate::dart::mutators::Operators;
use crate::finding::format_list;
use crate::mutation::report::Status;
use crate::mutation::{MutationResults, Scope};
use crate::project::inputs::{self, Fingerprints, GateInputs};
use crate::project::record::InputChange;
use crate::project::{InputRecorder, Package, ResultKind};
use crate::run_context::{RunContext, RunEvent};
use crate::text::format_count;

pub struct RerunPlan {
    /// The gates whose old results cannot be reused.
    pub reruns: Vec<RunnableGate>,
    /// Has the current inputs of the gates that get new results.
    pub recorder: InputRecorder,
}

/// Also emits a note with the reason for each rerun.
pub fn plan_reruns(
    package: &Package,
    request: &MutationRequest,
    dart_mutant_version: Option<&str>,
    old: Option<&MutationResults>,
    gates: &[RunnableGate],
    context: &RunContext,
) -> RerunPlan {
    let environment = fingerprint_environment(package, request, dart_mutant_version, context);
    let inputs = GateInputs::new(package, &package.gates);
    let unresolved = inputs.find_gates_with_input(|file| file.unresolved_import.is_some());
    let old_record = old.and_then(|old| old.record.as_ref());
    let stale_gates = old_record.map_or_default(|record| record.find_stale_gates(package));
    let global_reason = find_global_rerun_reason(request);
    let (mut reruns, mut reasons) = (Vec::new(), Vec::new());
    for target in gates {
        let gate = target.gate.as_str();
        let needs_idle_tests = || {
            request.engine.idle_tests
                && old.is_some_and(|old| old.report.get_metadata(gate).idle_tests.is_none())
        };
        let has_outdated_statuses = || {
            let rules = &package.manifest.settings.ignore_rules;
            let statuses = old.map_or_default(|old| old.list_outdated_statuses(gate, rules));
            // dart_mutant runs every mutant, and the rules apply only when its report is checked.
            statuses.iter().any(|it| dart_mutant_version.is_none() || *it == Status::Ignored)
        };
        let reason = global_reason
            .map(str::to_owned)
            .or_else(|| unresolved.get(gate)?.unresolved_import.clone())
            .or_else(|| find_rerun_reason(package, old, gate, &environment, stale_gates.get(gate)))
            .or_else(|| has_outdated_statuses().then(|| "the ignore rules changed".into()))
            .or_else(|| needs_idle_tests().then(|| "--idle-tests".into()));
        if let Some(reason) = reason {
            reasons.push((gate, reason));
            reruns.push(target.clone());
        }
    }
    let noun = if request.criteria.scope == Scope::Gates { "gate" } else { "file" };
    context.emit_event(RunEvent::Note(&format_plan(&reasons, gates.len(), noun)));

    // dart_mutant runs every gate if none has changed.
    let replaced = if reruns.is_empty() && dart_mutant_version.is_some() { gates } else { &reruns };
    let replaced: HashSet<&str> = replaced.iter().map(|target| target.gate.as_str()).collect();
    let replaced_inputs = inputs.select_gates(package, |gate| replaced.contains(gate));
    let mut recorder = InputRecorder::new(package, &replaced_inputs, &[ResultKind::Mutation]);
    let environment = recorder.record.add_environment(environment);
    for (gate, entry) in &mut recorder.record.gates {
        entry.is_delegated = dart_mutant_version.is_some();
        let operators =
            if entry.is_delegated { Operators::Standard } else { request.engine.operators };
        entry.operators = Some(operators.get_name().to_owned());
        entry.environment = (!unresolved.contains_key(gate.as_str())).then(|| environment.clone());
    }
    RerunPlan { reruns, recorder }
}

fn find_global_rerun_reason(request: &MutationRequest) -> Option<&'static str> {
    if request.force {
        Some("--force")
    } else if request.criteria.scope.is_diff() {
        Some("--diff")
    } else if request.engine.shard.is_some() {
        Some("--shard")
    } else {
        is_ci().then_some("CI is set")
    }
}

fn is_ci() -> bool {
    env::var_os("CI").is_some_and(|value| !value.is_empty())
}

/// Whether the engine may reuse the results of single mutants in a gate that is run again.
pub fn allows_reuse(request: &MutationRequest) -> bool {
    !request.force && !is_ci()
}

/// `reasons` pairs each gate to rerun with its reason, out of `gate_count` runnable gates.
fn format_plan(reasons: &[(&str, String)], gate_count: usize, noun: &str) -> String {
    let total = format_count(gate_count, noun);
    match reasons {
        [] if gate_count == 0 => format!("there is no {noun} to run"),
        [] => format!("nothing has changed: reusing the results of {total}"),
        [(_, reason), rest @ ..]
            if reasons.len() == gate_count && rest.iter().all(|(_, other)| other == reason) =>
        {
            let quantifier = if rest.is_empty() { "" } else { "all " };
            format!("running {quantifier}{total}: {reason}")
        }
        _ => {
            let list =
                format_list(reasons.iter().map(|(gate, reason)| format!("{gate} ({reason})")));
            format!("running {} of {total}: {list}", reasons.len())
        }
    }
}

/// Hashes what prevents reuse without making results stale. A rerun reason quotes the key: "the SDK changed".
fn fingerprint_environment(
    package: &Package,
    request: &MutationRequest,
    dart_mutant_version: Option<&str>,
    context: &RunContext,
) -> Fingerprints {
    let options = &request.engine;
    let sdk = context.locate_sdk(package).map_or_default(|sdk| sdk.read_fingerprint());
    let operators = options.operators.get_name();
    let delegation = dart_mutant_version.map(|version| (version, &request.delegated_arguments));
    let hashes = [
        ("the version of dart-gates", hash_key(&env!("CARGO_PKG_VERSION"))),
        ("the SDK", hash_key(&sdk)),
        ("the test command", hash_key(&options.command)),
        ("the set of operators", hash_key(&operators)),
        ("the execution strategy", hash_key(&(options.one_by_one, delegation))),
        ("the time zone", hash_key(&env::var_os("TZ"))),
    ];
    let mut fingerprints = inputs::fingerprint_context(package);
    fingerprints.extend(hashes.map(|(name, hash)| (name.to_owned(), hash)));
    fingerprints
}

fn find_rerun_reason(
    package: &Package,
    old: Option<&MutationResults>,
    gate: &str,
    environment: &Fingerprints,
    change: Option<&InputChange>,
) -> Option<String> {
    let Some(old) = old else { return Some("there is no earlier report".into()) };
    let Some(file) = old.get_file_report(gate) else {
        return Some("it has no earlier result".into());
    };
    let Some(record) = old.record.as_ref().filter(|record| !record.is_missing_gate(gate)) else {
        return Some(InputChange::Unrecorded.to_string());
    };
    if let Some(change) = change {
        return Some(change.to_string());
    }
    if record.gates[gate].has_unobserved_reads {
        return Some("its tests can read files that are not observed".into());
    }
    let Some(old_environment) = record.get_environment(gate) else {
        return Some("its earlier result is not reusable".into());
    };
    let has_source_changed =
        || package.read_source(gate).is_ok_and(|source| old.has_source_changed(gate, &source.text));
    let changed = find_first_difference(old_environment, environment)
        .or_else(|| has_source_changed().then_some(gate));
    if let Some(name) = changed {
        return Some(format!("{name} changed"));
    }
    let has_timeout = file.mutants.iter().any(|mutant| mutant.status == Status::Timeout);
    has_timeout.then(|| "a timeout is never reused".into())
}

fn find_first_difference<'a>(old: &'a Fingerprints, new: &'a Fingerprints) -> Option<&'a str> {
    let mut names = new.keys().chain(old.keys());
    names.find(|name| old.get(*name) != new.get(*name)).map(String::as_str)
}
