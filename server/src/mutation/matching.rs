//! Finds the mutant that an allowance refers to, regardless of its status.

use std::collections::HashMap;

use super::anchors::{AnchorMatch, GroupKey, MutantGroup};
use super::bindings::Binding;
use super::located::LocatedMutant;
use crate::dart::fragment::normalize_code;
use crate::finding::{Anchor, MutantKey};
use crate::manifest::Allowance;

/// From 0 to 1. Below it, code in another declaration is not suggested as an entry's new mutant.
const MIN_SIMILARITY: f64 = 0.6;
/// Bounds the edit distance computation, which is quadratic.
const MAX_COMPARED_CHARS: usize = 200;

/// Indexes the mutants of one gate. Those with the mutator of an allowance must have a `site`.
pub struct AllowanceMatcher<'a> {
    mutants: &'a [LocatedMutant],
    bindings: &'a [Binding],
    indexes_by_key: HashMap<&'a MutantKey, Vec<usize>>,
    groups: HashMap<&'a GroupKey, &'a MutantGroup>,
}

/// Mutants are given by their indexes.
pub struct Resolution<'a> {
    pub matched: AnchorMatch,
    /// For an unanchored entry: the code that it matched in an earlier report.
    pub binding: Option<&'a Binding>,
    /// The mutant that the entry was written for, if it is known and still exists. It differs from
    /// `matched` if an unanchored entry has moved.
    pub intended: Option<usize>,
}

impl<'a> AllowanceMatcher<'a> {
    pub fn new(mutants: &'a [LocatedMutant], bindings: &'a [Binding]) -> Self {
        let (mut indexes_by_key, mut groups) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        for (index, mutant) in mutants.iter().enumerate() {
            let Some(site) = &mutant.site else { continue };
            indexes_by_key.entry(&mutant.key).or_default().push(index);
            groups.insert(&site.group.key, site.group.as_ref());
        }
        Self { mutants, bindings, indexes_by_key, groups }
    }

    pub fn resolve_allowance(&self, allowance: &Allowance) -> Resolution<'a> {
        let (matched, binding) = match &allowance.anchor {
            Some(anchor) => (self.match_anchor(&allowance.key, anchor), None),
            None => {
                let matched = self.match_occurrence(allowance);
                let mutant = matched.to_unique().map(|index| &self.mutants[index]);
                (matched, Binding::find(self.bindings, allowance, mutant))
            }
        };
        let intended = match binding {
            Some(binding) => self.match_anchor(&binding.key, &binding.anchor).to_unique(),
            None => matched.to_unique(),
        };
        Resolution { matched, binding, intended }
    }

    fn match_anchor(&self, key: &MutantKey, anchor: &Anchor) -> AnchorMatch {
        let group = self.groups.get(&GroupKey::new(key, &anchor.declaration, &anchor.expression));
        group.map_or(AnchorMatch::None, |group| group.match_anchor(anchor))
    }

    fn match_occurrence(&self, allowance: &Allowance) -> AnchorMatch {
        let indexes = self.indexes_by_key.get(&allowance.key).map_or(&[][..], Vec::as_slice);
        match indexes.iter().find(|&&index| self.mutants[index].matches_allowance(allowance)) {
            Some(&index) => AnchorMatch::Unique(index),
            None if allowance.occurrence.is_none() && indexes.len() > 1 => {
                AnchorMatch::Ambiguous(indexes.to_vec())
            }
            None => AnchorMatch::None,
        }
    }
}

/// Returns the index of the most likely successor among `candidates` of the mutant with `key` and
/// `anchor`, whose code has changed.
pub fn find_successor<'a>(
    key: &MutantKey,
    anchor: Option<&Anchor>,
    candidates: impl Iterator<Item = (usize, &'a LocatedMutant)>,
) -> Option<usize> {
    let format_change = |key: &MutantKey| format!("{} {}", key.original, key.replacement);
    let score_candidate = |(index, mutant): (usize, &LocatedMutant)| {
        let site = mutant.site.as_ref().filter(|_| mutant.key.mutator == key.mutator)?;
        let context = &site.get_member().context;
        let change = compute_similarity(&format_change(key), &format_change(&site.entry_key));
        let Some(anchor) = anchor else {
            return (change >= MIN_SIMILARITY).then_some((index, change));
        };
        let expression = compute_similarity(&anchor.expression, &context.expression);
        let is_same_declaration = anchor.declaration == context.declaration;
        let branch = anchor.branch.as_ref().map_or(0.0, |b| compute_similarity(b, &context.branch));
        let declaration = compute_similarity(&anchor.declaration, &context.declaration);
        (is_same_declaration || expression >= MIN_SIMILARITY)
            .then_some((index, 2.0 * expression + declaration + change + branch))
    };
    // `min_by` returns the first of equal elements.
    let best = candidates.filter_map(score_candidate).min_by(|a, b| b.1.total_cmp(&a.1));
    best.map(|(index, _)| index)
}

fn compute_similarity(left: &str, right: &str) -> f64 {
    let [left, right] = [left, right]
        .map(|code| normalize_code(code).chars().take(MAX_COMPARED_CHARS).collect::<String>());
    strsim::normalized_levenshtein(&left, &right)
}
