//! Findings about individual mutants. The server also creates them during a run.

use super::gate_result::GateResult;
use super::located::LocatedMutant;
use super::report::Status;
use crate::finding::{AllowanceList, Code, Finding, Subject};
use crate::project::record::InputChange;
use crate::text::Span;

pub(super) fn create_stale_finding(gate: &str, change: &InputChange) -> Finding {
    let message = change.format_message("the report was written", "mutation");
    Finding::new(Code::ReportStale, gate, message)
}

pub(super) fn create_failure_finding(gate: &str, reason: &str) -> Finding {
    let message =
        format!("the last mutation run of this gate failed. Run `dart-gates mutation`\n{reason}");
    Finding::new(Code::TestsFailed, gate, message)
}

pub(super) fn create_location_finding(gate: &str, line: usize) -> Finding {
    let message = "the report has a mutant with an invalid location. Run `dart-gates mutation`";
    Finding::new(Code::ReportInvalid, gate, message)
        .with_span((line > 0).then(|| Span::from_line(line)))
}

pub fn check_mutant_status(gate: &str, mutant: &LocatedMutant) -> Option<Finding> {
    let advice = match mutant.reported.status {
        Status::Pending | Status::Other(_) => {
            let reason = mutant.reported.status_reason.as_ref();
            let message = format!(
                "{} was not evaluated{}. Run `dart-gates mutation`",
                mutant.format_label(),
                reason.map_or_default(|reason| format!(": {reason}"))
            );
            return Some(
                Finding::new(Code::MutantNotEvaluated, gate, message).with_span(mutant.span),
            );
        }
        Status::Ignored => return None,
        _ if mutant.is_allowed => return None,
        Status::NoCoverage => "No test covers this code: add one",
        Status::Survived => "No test fails with this change: add one that does",
        Status::Killed | Status::Timeout | Status::CompileError | Status::RuntimeError => {
            return None;
        }
    };
    Some(create_mutant_finding(gate, mutant, AllowanceList::EquivalentMutants, advice))
}

/// Reports every timeout without an allowance, if there are more than `max_timeouts` of them.
pub fn check_timeouts<'a>(
    gates: impl IntoIterator<Item = &'a GateResult>,
    max_timeouts: usize,
) -> Vec<Finding> {
    let advice = "The tests timed out: make one fail earlier";
    let mut findings = Vec::new();
    for GateResult { gate, mutants, .. } in gates {
        for mutant in mutants {
            if mutant.reported.status == Status::Timeout && !mutant.is_allowed {
                findings.push(create_mutant_finding(
                    gate,
                    mutant,
                    AllowanceList::ExpectedTimeouts,
                    advice,
                ));
            }
        }
    }
    if findings.len() > max_timeouts { findings } else { Vec::new() }
}

/// For a survivor in a file that is not a gate.
pub fn remove_allowance_advice(Finding { message, .. }: &mut Finding) {
    let advice = format_allowance_advice(AllowanceList::EquivalentMutants);
    message.truncate(message.strip_suffix(&advice).unwrap_or(message).len());
}

/// The end of the message of a survivor or timeout.
fn format_allowance_advice(list: AllowanceList) -> String {
    format!(", or list it in `{}` with a reason", list.as_key())
}

fn create_mutant_finding(
    gate: &str,
    mutant: &LocatedMutant,
    list: AllowanceList,
    advice: &str,
) -> Finding {
    let code = match list {
        AllowanceList::EquivalentMutants => Code::MutantSurvived,
        AllowanceList::ExpectedTimeouts => Code::MutantTimeout,
    };
    let message = format!("{}. {advice}{}", mutant.format_label(), format_allowance_advice(list));
    let subject = mutant.to_subject(list).map_or_default(|mutant| Subject::Mutant(mutant.into()));
    Finding::new(code, gate, message).with_span(mutant.span).with_subject(subject)
}
