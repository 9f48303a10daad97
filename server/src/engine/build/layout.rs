//! The test files and the mutants of a program.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::batch::{CopiedMutant, MutantBatch};
use super::entry_point::{GeneratedFile, generate_entry_point, to_entry_uri};
use super::file_copies::{CopyPlanner, format_copy_path};
use super::frontend_server::ProgramFile;
use crate::engine::plan::Strategy;
use crate::engine::state::{Compilation, MutantId, RunState};

/// Maps the index of a test file in the run to the index of its `main` in a program.
pub type EntryIndexes = BTreeMap<usize, usize>;

pub struct Program {
    pub kernel: ProgramFile,
    pub mutants: Vec<CompiledMutant>,
    pub suites: EntryIndexes,
    pub unmutated_copies: EntryIndexes,
}

pub struct CompiledMutant {
    pub id: MutantId,
    pub selector: Selector,
}

/// How a run activates a mutant.
pub enum Selector {
    Probe(usize),
    /// By running its own copies of the test files.
    FileCopies(EntryIndexes),
}

/// The `main` functions of a program, and the mutants that use them.
pub struct ProgramLayout {
    entries: Vec<String>,
    suites: EntryIndexes,
    unmutated_copies: EntryIndexes,
    pub mutants: Vec<CompiledMutant>,
}

impl ProgramLayout {
    pub fn new(run: &RunState, batch: &MutantBatch, strategy: Strategy) -> Self {
        let mut entries = Vec::new();
        let mut add_entries = |indexes: &mut dyn Iterator<Item = usize>,
                               copy: Option<Option<usize>>| {
            let add_entry = |index: usize| {
                let path = run.suites[index].get_path();
                entries.push(copy.map_or(path.to_owned(), |it| format_copy_path(path, it)));
                (index, entries.len() - 1)
            };
            indexes.map(add_entry).collect::<EntryIndexes>()
        };
        let is_included = |&index: &usize| {
            strategy != Strategy::TestRunner && run.suites[index].get_strategy() == strategy
        };
        let suites = add_entries(&mut (0..run.suites.len()).filter(is_included), None);
        let copied_suites = batch.copied_mutants.iter().flat_map(|it| &it.suite_indexes).copied();
        let unmutated_copies =
            add_entries(&mut BTreeSet::from_iter(copied_suites).into_iter(), Some(None));
        let schema_mutants = batch.schema_mutants.iter().filter_map(|&id| {
            Some(CompiledMutant {
                id,
                selector: Selector::Probe(run.get_placement(id).selector_probe?),
            })
        });
        let copied_mutants = batch.copied_mutants.iter().enumerate().map(|(index, copied)| {
            let entries = add_entries(&mut copied.suite_indexes.iter().copied(), Some(Some(index)));
            CompiledMutant { id: copied.id, selector: Selector::FileCopies(entries) }
        });
        let mutants = schema_mutants.chain(copied_mutants).collect();
        Self { entries, suites, unmutated_copies, mutants }
    }

    /// The file copies and the entry point, which also imports each mutated library, since the tests
    /// might not.
    pub fn generate_files(
        &self,
        run: &RunState,
        batch: &MutantBatch,
        copies: &CopyPlanner,
    ) -> Vec<GeneratedFile> {
        let get_library = |id| run.instrumenter.sources.get_library(run.get_path(id));
        let mut libraries: BTreeSet<String> =
            batch.schema_mutants.iter().map(|&id| get_library(id).to_owned()).collect();
        let generate_copies = |(index, copied): (usize, &CopiedMutant)| {
            let mutation = (run.get_path(copied.id), run.get_mutant(copied.id));
            copies.generate_files(&copied.files, Some(index), Some(mutation))
        };
        let mut files: Vec<GeneratedFile> =
            batch.copied_mutants.par_iter().enumerate().flat_map_iter(generate_copies).collect();
        for (index, copied) in batch.copied_mutants.iter().enumerate() {
            let library = get_library(copied.id);
            libraries.extend([None, Some(index)].map(|it| format_copy_path(library, it)));
            // An error in instrumented code must appear in the original too.
            libraries.insert(library.to_owned());
        }
        let suites = self.unmutated_copies.keys().map(|&index| run.suites[index].get_path());
        let mutated_files = batch.copied_mutants.iter().map(|copied| run.get_path(copied.id));
        let unmutated_files = copies.select_files(suites, mutated_files).unwrap_or_default();
        files.extend(copies.generate_files(&unmutated_files, None, None));
        let uris = libraries.iter().map(|library| to_entry_uri(run.package, library));
        files.push(generate_entry_point(run.package, uris, &self.entries));
        files
    }

    pub fn into_program(mut self, run: &RunState, kernel: ProgramFile) -> Program {
        for mutant in &self.mutants {
            run.record_compilation(mutant.id, Compilation::Succeeded);
        }
        // A non-terminating mutant that ran last would occupy one worker while the others are idle.
        self.mutants.sort_by_key(|it| !run.get_target(it.id).placements[it.id.index].is_in_loop);
        let Self { mutants, suites, unmutated_copies, .. } = self;
        Program { kernel, mutants, suites, unmutated_copies }
    }
}
