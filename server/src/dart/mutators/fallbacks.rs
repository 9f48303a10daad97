//! Selects the fallback mutants whose region has no other mutant that is expected to compile.

use std::collections::BTreeSet;

use super::collector::FallbackMutant;
use super::mutant::Mutant;

pub fn select_fallbacks<'m>(
    text: &str,
    mut fallbacks: Vec<FallbackMutant>,
    mutants: impl Iterator<Item = &'m Mutant>,
) -> Vec<Mutant> {
    let reliable = mutants.filter(|mutant| is_expected_to_compile(text, mutant));
    let mut ranges: BTreeSet<_> =
        reliable.map(|mutant| (mutant.range.start, mutant.range.end)).collect();
    // Innermost first, because a selected fallback also covers the regions around it.
    fallbacks.sort_by_key(|fallback| fallback.region.len());
    fallbacks.retain(|FallbackMutant { mutant, region }| {
        let mut candidates = ranges.range((region.start, 0)..(region.end, 0));
        !candidates.any(|&(_, end)| end <= region.end) && {
            ranges.insert((mutant.range.start, mutant.range.end));
            true
        }
    });
    fallbacks.into_iter().map(|fallback| fallback.mutant).collect()
}

/// Whether `mutant` changes no static type and no promotion, and needs no other operator or member.
fn is_expected_to_compile(text: &str, mutant: &Mutant) -> bool {
    let original = &text[mutant.range.clone()];
    match mutant.mutator {
        "NumberLiteral" | "StringLiteral" | "EnumValue" | "RemoveCall" | "VoidBody" => true,
        "LogicalOperand" | "TypeTest" | "CaseGuard" | "IfNullFallback" => true,
        "RemoveCascadeSection" | "SetOrMapLiteral" | "RemoveYield" | "BlockStatement" => true,
        "BooleanLiteral" => matches!(original, "true" | "false"),
        "ConditionalExpression" => matches!(&*mutant.replacement, "true" | "false"),
        "EqualityOperator" => original.starts_with(['<', '>']),
        _ => false,
    }
}
