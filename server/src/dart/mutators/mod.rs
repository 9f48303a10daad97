//! Generates the mutants of a Dart file.
//!
//! The standard mutants must equal those of dart_mutant 0.2: an extra, missing or differently
//! formatted mutant invalidates users' `equivalentMutants` entries. See `docs/mutators.md`.

mod blocks;
mod cases;
mod collector;
mod conditions;
mod constants;
mod context;
mod enums;
mod fallbacks;
mod functions;
mod grammar;
mod guards;
mod lazy;
mod literals;
mod members;
mod mutant;
mod numbers;
mod operands;
mod operators;
mod order;
mod patterns;
pub mod probe;
mod promotion;
mod receiver_types;
mod returns;
mod scope;
mod spacing;
mod statements;
mod switches;
mod type_parser;
mod variables;

use anyhow::{Context, Result};

use collector::{CollectorEntry, MutantCollector};
pub(super) use constants::{Evaluation, find_evaluation};
use context::NodeContext;
pub use mutant::Mutant;
use probe::{TypeInfo, TypeProbe, UnresolvedType};
pub(super) use scope::find_type_name;
pub use scope::parse_enums;

/// The `mutatorsVersion` of dart_mutant that the standard mutants match.
pub const VERSION: u32 = 2;

const GENERATED_SUFFIXES: [&str; 4] = [".g.dart", ".freezed.dart", ".gr.dart", ".mocks.dart"];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operators {
    /// The mutants of dart_mutant 0.2.
    Standard,
    /// Adds mutants for the logic that has no standard mutant.
    #[default]
    Recommended,
    /// Also adds the extended operators of Nimblesite's dart_mutant.
    All,
}

impl Operators {
    /// The value of `--operators` and of `settings.mutation.operators`.
    pub fn get_name(self) -> &'static str {
        match self {
            Self::Standard => "standard",
            Self::Recommended => "recommended",
            Self::All => "all",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        [Self::Standard, Self::Recommended, Self::All]
            .into_iter()
            .find(|set| set.get_name() == name)
    }

    fn get_group_indices(self) -> &'static [usize] {
        match self {
            Self::Standard => &[0, 1],
            Self::Recommended => &[0, 1, 3],
            Self::All => &[0, 1, 2, 3],
        }
    }
}

pub fn is_generated(path: &str) -> bool {
    GENERATED_SUFFIXES.iter().any(|suffix| path.ends_with(suffix))
}

type Mutator = fn(&NodeContext, &mut MutantCollector);

/// Two standard groups, the extended one and the recommended one. The mutants of each group precede
/// those of the next. The last group has mutator names of its own, so it shares no key with another.
const MUTATOR_GROUPS: [&[Mutator]; 4] = [
    &[
        operators::replace_operator,
        operators::replace_if_null_with_right_operand,
        operators::remove_prefix_operator,
        conditions::force_condition,
        literals::negate_boolean,
        literals::replace_string,
        literals::clear_list,
        blocks::clear_block,
        statements::remove_call,
    ],
    &[
        numbers::mutate_number,
        guards::mutate_guard,
        guards::throw_on_null_check,
        guards::copy_branch,
        returns::replace_return_value,
        members::replace_member,
        members::swap_min_and_max,
    ],
    &[
        operators::replace_operator_extended,
        operators::replace_if_null_with_left_operand,
        operators::remove_null_aware_access,
        operators::remove_null_assertion,
        operators::remove_await,
        operators::swap_prefix_and_postfix,
        conditions::negate_condition,
        conditions::replace_null_check,
        literals::prefix_string,
        statements::remove_jump,
        statements::remove_else,
        members::replace_future_value,
    ],
    &[
        operands::force_logical_operands,
        operands::remove_if_null_fallback,
        operands::force_case_guard,
        operands::force_type_test,
        operands::throw_on_false_condition,
        patterns::mutate_patterns,
        switches::mutate_cases,
        enums::replace_enum_value,
        literals::mutate_set_or_map,
        operators::replace_bitwise_operator,
        statements::remove_cascade_sections,
        statements::remove_assignment,
        statements::remove_yield,
        returns::discard_void_body,
        lazy::throw_in_lazy_operands,
        lazy::throw_in_closure,
        lazy::force_null_aware_chain,
    ],
];

/// The result of the syntactic pass over a file: mutants, and type queries that may add more.
pub struct MutantScan<'a> {
    text: &'a str,
    groups: [MutantCollector; 4],
    import_offset: Option<usize>,
}

pub struct MutantList {
    /// In the order of their mutant indices.
    pub mutants: Vec<Mutant>,
    /// The offset of the first query that produced no mutant because its type is unresolved.
    pub unresolved_offset: Option<usize>,
}

impl<'a> MutantScan<'a> {
    /// Fails if `text` has a syntax error. The message names the line.
    pub fn new(text: &'a str, operators: Operators) -> Result<Self> {
        let mut groups: [MutantCollector; 4] = Default::default();
        let import_offset = grammar::with_corrected_tree(text, |syntax| {
            context::visit_nodes(syntax, text, |context| {
                for &group_index in operators.get_group_indices() {
                    for mutator in MUTATOR_GROUPS[group_index] {
                        mutator(context, &mut groups[group_index]);
                    }
                }
            });
            probe::find_import_offset(syntax)
        })?;
        Ok(Self { text, groups, import_offset })
    }

    /// The input for the analysis server, or `None` if there are no type queries.
    pub fn build_type_probe(&self) -> Option<TypeProbe> {
        let queries: Vec<_> = self.groups.iter().flat_map(MutantCollector::iter_queries).collect();
        (!queries.is_empty()).then(|| TypeProbe::new(self.text, self.import_offset, &queries))
    }

    /// The mutants that do not depend on a type, in no particular order.
    pub fn into_untyped_mutants(self) -> Vec<Mutant> {
        let entries = self.groups.into_iter().flat_map(|collector| collector.entries);
        let mutants = entries.filter_map(|entry| match entry {
            CollectorEntry::Mutant(mutant) => Some(mutant),
            CollectorEntry::Query(_) => None,
        });
        mutants.collect()
    }

    /// `type_infos` has one element for each query offset of [`Self::build_type_probe`].
    pub fn resolve_mutants(self, mut type_infos: &[TypeInfo]) -> Result<MutantList> {
        let mut groups: [Vec<Mutant>; 4] = Default::default();
        let (mut fallbacks, mut unresolved_offset) = (Vec::new(), None);
        for (collector, mutants) in self.groups.into_iter().zip(&mut groups) {
            fallbacks.extend(collector.fallbacks);
            for entry in collector.entries {
                match entry {
                    CollectorEntry::Mutant(mutant) => mutants.push(mutant),
                    CollectorEntry::Query(query) => {
                        let query_infos =
                            type_infos.split_off(..query.count_offsets()).with_context(|| {
                                format!(
                                    "no analysis server response for the type query at offset {}",
                                    query.offset
                                )
                            })?;
                        match (query.resolver)(query_infos) {
                            Ok(resolved) => mutants.extend(resolved),
                            Err(UnresolvedType) => {
                                unresolved_offset = unresolved_offset.or(Some(query.offset))
                            }
                        }
                    }
                }
            }
        }
        let [first, second, _, recommended] = &mut groups;
        let mutants = first.iter().chain(&*second).chain(&*recommended);
        let selected = fallbacks::select_fallbacks(self.text, fallbacks, mutants);
        recommended.extend(selected);
        Ok(MutantList { mutants: order::order_mutants(self.text, groups), unresolved_offset })
    }
}

#[cfg(test)]
pub(crate) mod tests;
