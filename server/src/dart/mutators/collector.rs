//! Collects the output of a group of mutators: mutants, and type queries that may add more.

use std::ops::Range;

use tree_sitter::Node;

use super::mutant::Mutant;
use super::probe::TypeQuery;

#[derive(Default)]
pub struct MutantCollector {
    /// In discovery order.
    pub entries: Vec<CollectorEntry>,
    pub fallbacks: Vec<FallbackMutant>,
}

/// A mutant that is redundant if `region` contains another mutant that is expected to compile.
pub struct FallbackMutant {
    pub mutant: Mutant,
    pub region: Range<usize>,
}

pub enum CollectorEntry {
    Mutant(Mutant),
    /// A placeholder for the mutants that the query resolves to.
    Query(TypeQuery),
}

impl MutantCollector {
    pub fn replace_node(
        &mut self,
        mutator: &'static str,
        node: Node,
        replacement: impl Into<String>,
    ) {
        self.replace_range(mutator, node.byte_range(), replacement);
    }

    pub fn replace_range(
        &mut self,
        mutator: &'static str,
        range: Range<usize>,
        replacement: impl Into<String>,
    ) {
        self.add_mutant(Mutant { mutator, range, replacement: replacement.into() });
    }

    pub fn add_mutant(&mut self, mutant: Mutant) {
        self.entries.push(CollectorEntry::Mutant(mutant));
    }

    pub fn add_fallback(
        &mut self,
        mutator: &'static str,
        range: Range<usize>,
        replacement: impl Into<String>,
        region: Range<usize>,
    ) {
        let mutant = Mutant { mutator, range, replacement: replacement.into() };
        self.fallbacks.push(FallbackMutant { mutant, region });
    }

    pub fn add_query(&mut self, query: TypeQuery) {
        self.entries.push(CollectorEntry::Query(query));
    }

    pub fn iter_queries(&self) -> impl Iterator<Item = &TypeQuery> {
        self.entries.iter().filter_map(|entry| match entry {
            CollectorEntry::Query(query) => Some(query),
            CollectorEntry::Mutant(_) => None,
        })
    }
}
