//! Sorts mutants into index order, and removes those that produce a duplicate program.

use std::collections::HashSet;
use std::ops::Range;

use super::mutant::Mutant;
use super::spacing::separate_tokens;
use crate::text::collapse_whitespace;

/// Each of `groups` is in discovery order, which breaks ties between equal offsets.
pub fn order_mutants(text: &str, mut groups: [Vec<Mutant>; 4]) -> Vec<Mutant> {
    for group in &mut groups {
        group.sort_by_key(|mutant| mutant.range.start);
    }
    let [mut mutants, second, mut extended, recommended] = groups;
    let mut programs: HashSet<_> =
        mutants.iter().map(|mutant| compute_canonical_edit(text, mutant)).collect();
    let is_new = |programs: &mut HashSet<_>, mutant: &Mutant| {
        programs.insert(compute_canonical_edit(text, mutant))
    };
    mutants.extend(second.into_iter().filter(|mutant| is_new(&mut programs, mutant)));
    if !extended.is_empty() {
        // Occurrences are ranked by position, so a shared key would shift a standard mutant's.
        let standard: HashSet<_> = mutants.iter().map(|mutant| build_key(text, mutant)).collect();
        // The last two groups do not filter each other, so each is the same in every set.
        let mut programs = programs.clone();
        extended.retain(|mutant| {
            !standard.contains(&build_key(text, mutant)) && is_new(&mut programs, mutant)
        });
        mutants.extend(extended);
    }
    mutants.extend(recommended.into_iter().filter(|mutant| is_new(&mut programs, mutant)));
    for mutant in &mut mutants {
        separate_tokens(text, mutant);
    }
    mutants
}

fn build_key(text: &str, mutant: &Mutant) -> (&'static str, String, String) {
    let original = collapse_whitespace(&text[mutant.range.clone()]);
    (mutant.mutator, original, collapse_whitespace(&mutant.replacement))
}

/// The smallest, rightmost edit that produces the program of `mutant`. Two mutants have equal edits
/// if and only if their programs are equal, which avoids building a whole file per mutant.
fn compute_canonical_edit(text: &str, mutant: &Mutant) -> (Range<usize>, Vec<u8>) {
    let (text, replacement) = (text.as_bytes(), mutant.replacement.as_bytes());
    let Range { start, end } = mutant.range;
    if &text[start..end] == replacement {
        return (0..0, Vec::new());
    }
    let (old, after) = (&text[start..], &text[end..]);
    let new_length = replacement.len() + after.len();
    let get_new_byte = |index: usize| match index.checked_sub(replacement.len()) {
        Some(suffix_index) => after[suffix_index],
        None => replacement[index],
    };
    let min_length = old.len().min(new_length);
    let prefix_length =
        (0..min_length).take_while(|&index| old[index] == get_new_byte(index)).count();
    let mut suffix_length = after.len().min(min_length - prefix_length);
    while suffix_length < min_length - prefix_length
        && old[old.len() - suffix_length - 1] == get_new_byte(new_length - suffix_length - 1)
    {
        suffix_length += 1;
    }
    (
        start + prefix_length..text.len() - suffix_length,
        (prefix_length..new_length - suffix_length).map(get_new_byte).collect(),
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::dart::mutators::tests::assert_mutants;

    #[test]
    fn only_first_group_keeps_duplicate_programs() {
        assert_mutants(
            "",
            "var v = a is B ? -c : c;",
            &["a is B → (a is B) || true", "a is B → (a is B) && false", "-c → c", "c → -c"],
        );
        assert_mutants("", "var v = !!a;", &["!!a → !a", "!a → a"]);
    }

    proptest! {
        #![proptest_config(crate::testing::create_seeded_config(256))]

        #[test]
        fn canonical_edits_are_equal_iff_programs_are_equal(text in "[ab]{0,6}") {
            let mut seen = std::collections::HashMap::new();
            for (start, end) in (0..=text.len()).flat_map(|end| (0..=end).map(move |start| (start, end))) {
                for replacement in ["", "a", "b", "ab", "ba", "aab"] {
                    let mutant = Mutant { mutator: "", range: start..end, replacement: replacement.into() };
                    let edit = compute_canonical_edit(&text, &mutant);
                    prop_assert_eq!(&*seen.entry(mutant.apply(&text)).or_insert(edit.clone()), &edit);
                }
            }
            prop_assert_eq!(seen.values().collect::<HashSet<_>>().len(), seen.len());
        }
    }
}
