//! The positions in a file at which probes and mutants can be inserted. They do not depend on any
//! mutant.

use std::collections::HashSet;
use std::ops::Range;

use super::instrumentation::{Instrumentation, Purpose};
use super::region::{Form, Region};
use super::unit::{Constant, Unit, UnitKind};
use crate::dart::mutators::Mutant;

#[derive(Debug, Clone, Copy, Default)]
pub struct SchemaOptions<'a> {
    /// Whether functions and loops are counted, and mutants can be inserted.
    pub has_probes: bool,
    /// The file name that traps report. `None` for a file without traps.
    pub trap_location: Option<&'a str>,
    /// Keeps the comparisons of different files apart.
    pub first_comparison_index: usize,
}

/// The file's probes are numbered from 0: its regions, then its literals.
#[derive(Default)]
pub struct Schema {
    pub(super) text: String,
    /// `None` in a part file, whose library has the import.
    pub(super) import_offset: Option<usize>,
    /// Each list is in source order.
    pub(super) units: Vec<Unit>,
    pub(super) regions: Vec<Region>,
    pub(super) literals: Vec<Range<usize>>,
    /// Iteration counters, traps and clock rewrites.
    pub(super) instrumentations: Vec<Instrumentation>,
    /// The identifiers in constant expressions.
    pub constant_references: HashSet<String>,
    /// An API with process state that is named where no trap can be inserted.
    pub untrapped_api: Option<&'static str>,
}

/// Where a mutant lies in its file's schema.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Placement {
    pub unit_index: Option<usize>,
    /// The probe that selects the mutant. `None` if no schema can hold it.
    pub selector_probe: Option<usize>,
    /// A probe that is hit before the mutant has any effect.
    pub coverage_probe: Option<usize>,
    /// The mutant's value is computed once, for all tests.
    pub is_static: bool,
    /// The probes exist only if the unit's constant is made `final`.
    pub is_constant: bool,
    pub is_in_loop: bool,
}

impl Schema {
    pub fn count_probes(&self) -> usize {
        self.regions.len() + self.literals.len()
    }

    /// Whether the file has a trap or a rewritten clock read.
    pub fn has_rewrites(&self) -> bool {
        self.instrumentations.iter().any(|it| it.purpose == Purpose::Correctness)
    }

    pub fn get_unit_probe(&self, unit_index: usize) -> usize {
        self.units[unit_index].region_index
    }

    /// The probe and the body of each function.
    pub fn iter_functions(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        self.iter_function_units().map(|unit| (unit.region_index, unit.range.clone()))
    }

    pub(super) fn iter_function_units(&self) -> impl Iterator<Item = &Unit> {
        self.units.iter().filter(|it| matches!(it.kind, UnitKind::Function(_)))
    }

    pub(super) fn get_constant(&self, unit_index: usize) -> Option<&Constant> {
        match &self.units[unit_index].kind {
            UnitKind::Initializer(initializer) => initializer.constant.as_ref(),
            UnitKind::Function(_) => None,
        }
    }

    pub fn get_constant_name(&self, unit_index: usize) -> Option<&str> {
        Some(&self.get_constant(unit_index)?.name)
    }

    /// The number of bytes that the mutant at `placement` adds to a schema.
    pub fn get_copy_size(&self, placement: Placement) -> usize {
        let is_literal = placement.selector_probe >= Some(self.regions.len());
        placement.unit_index.filter(|_| !is_literal).map_or(0, |it| self.units[it].range.len())
    }

    pub fn place_mutant(&self, mutant: &Mutant) -> Placement {
        let range = &mutant.range;
        let unit_index = self.units.partition_point(|unit| unit.range.end < range.end);
        let contains_mutant =
            |unit: &&Unit| self.regions[unit.region_index].range.start <= range.start;
        let Some(unit) = self.units.get(unit_index).filter(contains_mutant) else {
            return self.place_outside_units(range, unit_index);
        };
        let (is_copyable, initializer) = match &unit.kind {
            UnitKind::Function(function) => (function.parameters.is_some(), None),
            UnitKind::Initializer(it) => (!it.may_inherit_type, Some(it)),
        };
        let literal_probe = self.find_literal(mutant).map(|index| self.regions.len() + index);
        Placement {
            unit_index: Some(unit_index),
            selector_probe: literal_probe.or(is_copyable.then_some(unit.region_index)),
            coverage_probe: self.find_region(range, mutant.may_add_else_branch()),
            is_static: initializer.is_some_and(|it| it.is_static),
            is_constant: initializer.is_some_and(|it| it.constant.is_some()),
            is_in_loop: (self.instrumentations.iter())
                .any(|it| it.purpose == Purpose::Counting && it.owner.contains(&range.start)),
        }
    }

    /// A default value has an effect only when its constructor or its function is called.
    fn place_outside_units(&self, range: &Range<usize>, next_unit_index: usize) -> Placement {
        let is_constructor =
            |&index: &usize| matches!(self.regions[index].form, Form::Constructor { .. });
        if let Some(probe) = self.find_region(range, false).filter(is_constructor) {
            return Placement { coverage_probe: Some(probe), ..Placement::default() };
        }
        match self.units.get(next_unit_index) {
            Some(Unit { kind: UnitKind::Function(function), region_index, .. })
                if !function.is_constructor && function.declaration_start <= range.start =>
            {
                let (unit_index, coverage_probe) = (Some(next_unit_index), Some(*region_index));
                Placement { unit_index, coverage_probe, ..Placement::default() }
            }
            _ => Placement::default(),
        }
    }

    /// A change that `adds_else_branch` has its effect where the branch that it replaces is skipped.
    fn find_region(&self, range: &Range<usize>, adds_else_branch: bool) -> Option<usize> {
        let start = range.start + usize::from(!adds_else_branch);
        let last = self.regions.partition_point(|it| it.range.start < start).checked_sub(1);
        std::iter::successors(last, |&index| self.regions[index].parent)
            .find(|&index| self.regions[index].contains_change(range))
    }

    /// The index of the literal that `mutant` replaces by another of the same type.
    fn find_literal(&self, mutant: &Mutant) -> Option<usize> {
        let index = self.literals.binary_search_by_key(&mutant.range.start, |it| it.start).ok()?;
        let has_same_type = classify_literal(&self.text[mutant.range.clone()])?
            == classify_literal(&mutant.replacement)?;
        // In `-1.abs()`, the sign would apply to the result.
        let has_same_precedence = !mutant.replacement.starts_with('-')
            || !self.text[mutant.range.end..].trim_start().starts_with(['.', '[', '!']);
        (self.literals[index] == mutant.range && has_same_type && has_same_precedence)
            .then_some(index)
    }
}

/// The name of the type of `text`, if that is a literal.
fn classify_literal(text: &str) -> Option<&'static str> {
    let unsigned = text.trim().trim_start_matches(['(', '-']).trim_end_matches(')');
    if text.trim_start_matches('r').starts_with(['\'', '"']) && text.ends_with(['\'', '"']) {
        Some("String")
    } else if matches!(unsigned, "true" | "false") {
        Some("bool")
    } else if unsigned.starts_with("0x") || unsigned.parse::<u64>().is_ok() {
        Some("int")
    } else {
        let is_numeric = unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.');
        (is_numeric && unsigned.parse::<f64>().is_ok()).then_some("double")
    }
}
