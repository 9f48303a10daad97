//! Selects the mutants that a run executes.

use super::model::{EngineOptions, MutationTarget};
use crate::mutation::changed_lines::ChangedLines;
use crate::mutation::ignore::{find_covering_rules, mark_ignored};
use crate::mutation::located::LocatedMutant;

/// The indexes of the `mutants` that pass the diff, single-mutant and shard filters.
/// Those that an ignore rule covers get the status `Ignored` instead.
pub fn select_mutants(
    target: &MutationTarget,
    mutants: &mut [LocatedMutant],
    options: &EngineOptions,
) -> Vec<usize> {
    let text = target.get_gate_text();
    let changed_lines = target.base_text.as_ref().map(|base| ChangedLines::new(base, text));
    let is_selected = |&index: &usize| {
        let LocatedMutant { key, occurrence, .. } = &mutants[index];
        changed_lines.as_ref().is_none_or(|lines| lines.contains_mutant(&mutants[index], text))
            && options.only.as_ref().is_none_or(|only| only.0 == *key && only.1 == occurrence.0)
    };
    let mut indexes: Vec<usize> = (0..mutants.len()).filter(is_selected).collect();
    let rules = find_covering_rules(&target.ignore_rules, &target.gate, text, mutants);
    indexes.retain(|&index| {
        rules[index].inspect(|rule| mark_ignored(&mut mutants[index].reported, rule)).is_none()
    });
    let is_in_shard = |&(rank, _): &(usize, usize)| {
        options.shard.is_none_or(|shard| shard.contains_mutant(target.file_index, rank))
    };
    indexes.into_iter().enumerate().filter(is_in_shard).map(|(_, index)| index).collect()
}
