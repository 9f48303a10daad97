//! Matches a gate's allowances to its mutants, for reports and for runs in progress.

use std::collections::HashSet;

use super::anchors::AnchorMatch;
use super::bindings::Binding;
use super::located::{LocatedMutant, assign_sites};
use super::matching::{AllowanceMatcher, Resolution, find_successor};
use super::report::Status;
use crate::finding::{AllowanceList, Code, Finding, Severity, Subject, format_list};
use crate::manifest::{self, Allowance, Gate};
use crate::text::format_count;

/// The maximum number of mutants that the finding of an ambiguous entry offers as targets.
const MAX_TARGETS: usize = 20;

/// Returns the list that can allow a mutant with `status`, or `None` if it needs no allowance.
pub fn select_allowance_list(status: &Status) -> Option<AllowanceList> {
    match status {
        Status::Timeout => Some(AllowanceList::ExpectedTimeouts),
        _ => status.is_survivor().then_some(AllowanceList::EquivalentMutants),
    }
}

/// Whether an allowance of `gate` matches `mutant` and is in the list for its status.
pub fn is_mutant_allowed(gate: &Gate, mutant: &LocatedMutant) -> bool {
    select_allowance_list(&mutant.reported.status).is_some_and(|list| {
        gate.allowances.iter().any(|entry| entry.list == list && mutant.matches_allowance(entry))
    })
}

/// Whether an allowance in either list of `gate` matches `mutant`, regardless of its status.
pub fn has_allowance(gate: &Gate, mutant: &LocatedMutant) -> bool {
    gate.allowances.iter().any(|allowance| mutant.matches_allowance(allowance))
}

/// Timeouts vary between runs, so an `expectedTimeouts` entry is stale only if its mutant survives.
fn is_stale_status(status: &Status, list: AllowanceList) -> bool {
    status.is_survivor() != (list == AllowanceList::EquivalentMutants)
}

/// Sets `site` and `is_allowed` on `mutants`, which are located in `text`. Returns an error for each
/// ambiguous, stale, moved or duplicate allowance of `gate`, and one warning for the unanchored ones.
pub(super) fn apply_allowances(
    gate: &Gate,
    text: &str,
    mutants: &mut [LocatedMutant],
    bindings: &[Binding],
) -> Vec<Finding> {
    let mutators: HashSet<_> = gate.allowances.iter().map(|entry| &entry.key.mutator).collect();
    assign_sites(mutants, text, |mutant| {
        select_allowance_list(&mutant.reported.status).is_some()
            || mutators.contains(&mutant.key.mutator)
    });
    let matcher = AllowanceMatcher::new(mutants, bindings);
    let (mut claimed, mut unanchored, mut rejected) = (HashSet::new(), Vec::new(), Vec::new());
    for allowance in &gate.allowances {
        let resolution = matcher.resolve_allowance(allowance);
        let accepted = resolution.matched.to_unique().filter(|&index| {
            resolution.intended == Some(index)
                && !is_stale_status(&mutants[index].reported.status, allowance.list)
                && claimed.insert((allowance.list, index))
        });
        match accepted {
            None => rejected.push((allowance, resolution)),
            Some(index) if allowance.anchor.is_none() => unanchored.push((allowance, index)),
            Some(_) => {}
        }
    }
    let mut findings: Vec<_> = rejected
        .iter()
        .map(|(allowance, resolution)| {
            create_entry_finding(&gate.path, allowance, resolution, mutants, &claimed)
        })
        .collect();
    findings.extend(create_unanchored_warning(&gate.path, &unanchored, mutants));
    for (list, index) in claimed {
        let mutant = &mut mutants[index];
        mutant.is_allowed |= select_allowance_list(&mutant.reported.status) == Some(list);
    }
    findings
}

/// Returns the bindings that the next report must have for `gate`. `mutants` and `old_bindings` are
/// those of the current report. An entry that has moved keeps its binding, and so stays an error.
pub(super) fn update_bindings(
    gate: &Gate,
    mutants: &[LocatedMutant],
    old_bindings: &[Binding],
) -> Vec<Binding> {
    let matcher = AllowanceMatcher::new(mutants, old_bindings);
    let update_binding = |allowance: &Allowance| {
        let Resolution { binding, intended, .. } = matcher.resolve_allowance(allowance);
        match intended.map(|index| &mutants[index]) {
            // A new entry that does not apply to these results was written for newer code.
            Some(mutant)
                if binding.is_some()
                    || !is_stale_status(&mutant.reported.status, allowance.list) =>
            {
                Binding::new(allowance, mutant)
            }
            _ => binding.cloned(),
        }
    };
    gate.allowances
        .iter()
        .filter(|entry| entry.anchor.is_none())
        .filter_map(update_binding)
        .collect()
}

/// Explains why `allowance` allows nothing. `claimed` has the mutants of the accepted entries.
pub fn create_entry_finding(
    gate: &str,
    allowance: &Allowance,
    Resolution { matched, binding, intended }: &Resolution,
    mutants: &[LocatedMutant],
    claimed: &HashSet<(AllowanceList, usize)>,
) -> Finding {
    let Allowance { list, index, key, .. } = allowance;
    let format_location = |index: usize| mutants[index].format_location(gate);
    let needs_entry = |&index: &usize| {
        select_allowance_list(&mutants[index].reported.status) == Some(*list)
            && !claimed.contains(&(*list, index))
    };
    let anchor = allowance.anchor.as_ref().or(binding.map(|binding| &binding.anchor));
    let old_code = anchor.map_or_default(|a| format!("`{}` in {}", a.expression, a.declaration));
    // Returns the advice for an entry whose mutant is not the one that it matches, and its targets.
    let suggest_target = || {
        if binding.is_some()
            && let Some(index) = intended.filter(needs_entry)
        {
            let location = format_location(index);
            let advice = format!("Its mutant is at {location}: run `dart-gates allow --anchor`");
            return (advice, vec![index]);
        }
        let is_known = anchor.is_some() && intended.is_some();
        let candidates = (0..mutants.len()).filter(|index| !is_known && needs_entry(index));
        match find_successor(key, anchor, candidates.map(|index| (index, &mutants[index]))) {
            Some(index) => {
                let advice = format!(
                    "The likely new mutant is {} / {}: if the reason still holds, run `dart-gates \
                     allow --move {}`, otherwise remove the entry",
                    format_location(index),
                    mutants[index].key,
                    format_selector(gate, mutants, index),
                );
                (advice, vec![index])
            }
            None => ("Remove it".to_owned(), Vec::new()),
        }
    };
    let (code, problem, (advice, targets)) = match *matched {
        AnchorMatch::None => {
            let detail = anchor.map_or_default(|_| format!(": it was written for {old_code}"));
            (Code::AllowanceStale, format!("matches no mutant{detail}"), suggest_target())
        }
        AnchorMatch::Ambiguous(ref indexes) => {
            let locations = format_list(indexes.iter().map(|&index| format_location(index)));
            let problem = match allowance.anchor {
                Some(_) => {
                    format!("is ambiguous: the copies of {old_code} have changed ({locations})")
                }
                None => format!("matches {} mutants ({locations})", indexes.len()),
            };
            let advice = match intended.filter(needs_entry) {
                Some(_) => suggest_target(),
                None => (
                    "Select one with `dart-gates allow --move <mutant>`, or remove the entry"
                        .into(),
                    indexes.iter().copied().filter(needs_entry).take(MAX_TARGETS).collect(),
                ),
            };
            (Code::AllowanceAmbiguous, problem, advice)
        }
        AnchorMatch::Unique(index) if *intended != Some(index) => {
            let problem = format!("has moved from {old_code} to {}", format_location(index));
            (Code::AllowanceMoved, problem, suggest_target())
        }
        AnchorMatch::Unique(index) if is_stale_status(&mutants[index].reported.status, *list) => {
            let status = &mutants[index].reported.status;
            (
                Code::AllowanceStale,
                format!("matches a mutant that is now {status}"),
                suggest_target(),
            )
        }
        AnchorMatch::Unique(_) => {
            let advice = ("Remove it".into(), Vec::new());
            (Code::AllowanceDuplicate, "duplicates an earlier entry".into(), advice)
        }
    };
    let message = format!("{}[{index}] of {gate} ({key}) {problem}. {advice}", list.as_key());
    let to_target =
        |index: usize| Some((mutants[index].span.start, mutants[index].to_subject(*list)?));
    let targets = targets.into_iter().filter_map(to_target).collect();
    let subject = Subject::Allowance { gate: gate.to_owned(), list: *list, index: *index, targets };
    Finding::new(code, manifest::FILE, message).with_span(allowance.span).with_subject(subject)
}

/// Returns the argument of `dart-gates allow` that selects only the mutant at `index`.
pub fn format_selector(gate: &str, mutants: &[LocatedMutant], index: usize) -> String {
    let mutant = &mutants[index];
    let is_at_same_start = |other: &&LocatedMutant| other.span.start == mutant.span.start;
    if mutants.iter().filter(is_at_same_start).count() == 1 {
        return mutant.format_location(gate);
    }
    let ordinal = mutants[..index].iter().filter(is_at_same_start).count() + 1;
    format!("{}:{ordinal}", mutant.format_location(gate))
}

/// `entries` pairs each unanchored allowance with the index of its mutant.
fn create_unanchored_warning(
    gate: &str,
    entries: &[(&Allowance, usize)],
    mutants: &[LocatedMutant],
) -> Option<Finding> {
    let span = entries.first()?.0.span;
    let message = format!(
        "{gate} has {} without an anchor, which an edit can move to other code. Run `dart-gates \
         allow --anchor`",
        format_count(entries.len(), "allowance")
    );
    let entries = entries.iter().filter_map(|&(allowance, index)| {
        Some((allowance.index, mutants[index].to_subject(allowance.list)?))
    });
    let subject =
        Subject::UnanchoredAllowances { gate: gate.to_owned(), entries: entries.collect() };
    let finding = Finding::new(Code::AllowanceUnanchored, manifest::FILE, message);
    Some(finding.with_span(span).with_subject(subject).with_severity(Severity::Warning))
}
