//! Resolves the `<mutant>` arguments of `allow`: `gate:line[:column[:ordinal]]`, or a report's id.

use anyhow::{Result, bail};

use crate::finding::UsageError;
use crate::fs::paths;
use crate::mutation::GateResult;
use crate::mutation::allowances::{format_selector, select_allowance_list};

/// Returns the gate's result and the mutant's index in it. If several mutants match `selector`,
/// exactly one of them must need an allowance.
pub fn select_mutant<'a>(
    results: &'a [GateResult],
    selector: &str,
) -> Result<(&'a GateResult, usize)> {
    let mut matches = Vec::new();
    let normalized = paths::to_forward_slashes(selector);
    for result in results {
        let suffix = normalized.trim_start_matches("./").strip_prefix(result.gate.as_str());
        if result.mutants.is_empty()
            && suffix.is_some_and(|suffix| suffix.starts_with([':', '#']))
            && let Some(finding) = result.findings.first()
        {
            bail!("{}: {}", result.gate, finding.message);
        }
        let by_position =
            suffix.and_then(|suffix| match_position(result, suffix.strip_prefix(':')?));
        let match_id =
            || (0..result.mutants.len()).filter(|&i| result.mutants[i].reported.id == selector);
        let indexes = by_position.unwrap_or_else(|| match_id().collect());
        matches.extend(indexes.into_iter().map(|index| (result, index)));
    }
    // Prefers the unallowed mutants, then the allowed ones, then those that need no allowance.
    let get_rank = |&(result, index): &(&GateResult, usize)| {
        let mutant = &result.mutants[index];
        (select_allowance_list(&mutant.reported.status).is_none(), mutant.is_allowed)
    };
    let best_rank = matches.iter().map(get_rank).min();
    matches.retain(|candidate| Some(get_rank(candidate)) == best_rank);
    match matches.as_slice() {
        [] => bail!(UsageError(format!(
            "the report has no mutant {selector} in a gate. Specify it as gate:line:column, as in its finding"
        ))),
        [_, _, ..] if best_rank == Some((false, false)) => {
            let rows = matches.iter().map(|&(GateResult { gate, mutants, .. }, index)| {
                format!("\n  {}  {}", format_selector(gate, mutants, index), mutants[index].key)
            });
            let (count, rows) = (matches.len(), rows.collect::<String>());
            bail!(UsageError(format!(
                "{selector} matches {count} mutants. Specify each one:{rows}"
            )))
        }
        [first, ..] => Ok(*first),
    }
}

/// Returns `None` unless `position` is `line`, `line:column` or `line:column:ordinal`.
fn match_position(result: &GateResult, position: &str) -> Option<Vec<usize>> {
    let numbers: Vec<usize> = position.split(':').map(|n| n.parse().ok()).collect::<Option<_>>()?;
    let indexes = (0..result.mutants.len()).filter(|&index| {
        let start = result.mutants[index].span.start;
        numbers.iter().zip([start.line, start.column]).all(|(expected, actual)| *expected == actual)
    });
    match numbers[..] {
        [_] | [_, _] => Some(indexes.collect()),
        [_, _, ordinal] => Some(indexes.skip(ordinal.checked_sub(1)?).take(1).collect()),
        _ => None,
    }
}
