//! Compiles batches of mutants into programs, and finds the mutants that do not compile.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::batch::MutantBatch;
use super::diagnosis::diagnose_errors;
use super::entry_point::{ENTRY_POINT, GeneratedFile, generate_entry_point};
use super::file_copies::CopyPlanner;
use super::frontend_server::{CompileError, CompileOutput, Compiler};
use super::layout::{Program, ProgramLayout};
use crate::dart::schemata::{IndexedMutant, InstrumentedSource};
use crate::engine::fallback::FallbackReason;
use crate::engine::instrumenter::Instrumenter;
use crate::engine::plan::Strategy;
use crate::engine::state::{Compilation, MutantId, RunState};
use crate::process::cancellation::CancellationToken;
use crate::project::Package;
use crate::project::inputs::ImportClosure;

pub struct ProgramBuilder<'a> {
    pub compiler: &'a mut Compiler,
    package: &'a Package,
    closure: &'a ImportClosure,
    instrumenter: &'a Instrumenter,
    cancel: &'a CancellationToken,
    pub copies: &'a CopyPlanner<'a>,
    /// The ids of the files that do not compile even without probes.
    uncompilable_files: BTreeSet<String>,
}

impl<'a> ProgramBuilder<'a> {
    pub fn new(
        compiler: &'a mut Compiler,
        (package, closure, instrumenter): (&'a Package, &'a ImportClosure, &'a Instrumenter),
        copies: &'a CopyPlanner<'a>,
        cancel: &'a CancellationToken,
    ) -> Self {
        Self {
            compiler,
            package,
            closure,
            instrumenter,
            cancel,
            copies,
            uncompilable_files: BTreeSet::new(),
        }
    }

    /// Compiles the driver and the external libraries at `uris`, which no mutant changes.
    pub fn warm_up(&mut self, uris: impl IntoIterator<Item = String>) -> Result<()> {
        let uris = Vec::from_iter(uris.into_iter().filter(|uri| uri.starts_with("package:")));
        self.compiler.libraries.clone_from(&uris);
        let entry_point = generate_entry_point(self.package, uris, &[]);
        let schemata = self.generate_schemata(&HashMap::new());
        self.compile_files(&schemata, &[entry_point]).map(drop)
    }

    /// Compiles `batch` with the test files of `strategy`, again without the origin of each error
    /// until none can affect another mutant. A mutant that is left out is in the next round.
    pub fn build_program(
        &mut self,
        run: &RunState,
        mut batch: MutantBatch,
        strategy: Strategy,
    ) -> Result<Program> {
        loop {
            self.remove_outdated_mutants(run, &mut batch, strategy);
            let mut by_file = HashMap::<&str, Vec<IndexedMutant>>::new();
            for &id in &batch.schema_mutants {
                by_file.entry(run.get_path(id)).or_default().push((id.index, run.get_mutant(id)));
            }
            let schemata = self.generate_schemata(&by_file);
            let mut layout = ProgramLayout::new(run, &batch, strategy);
            let files = layout.generate_files(run, &batch, self.copies);
            let CompileOutput { kernel, errors } = self.compile_files(&schemata, &files)?;
            let diagnosis = diagnose_errors(run, &batch, &schemata, &errors)?;
            if !diagnosis.files.is_empty() {
                // An error in unmutated code recurs in its copies, so it implicates no mutant.
                self.handle_file_errors(run, diagnosis.files)?;
            } else if let Some(error) = diagnosis.unmutated_copies {
                for copied in batch.copied_mutants.drain(..) {
                    run.record_compilation(copied.id, Compilation::Impossible);
                    run.record_mutant_fallback(
                        copied.id,
                        FallbackReason::FileCopiesDoNotCompile(error.into()),
                    );
                }
            } else {
                for (&id, error) in &diagnosis.mutants {
                    match error {
                        Some(error) => {
                            run.record_compilation(id, Compilation::Failed((*error).into()))
                        }
                        None => run.lock_mutant(id).requires_file_copies = true,
                    }
                    run.publish_mutant(id);
                }
                let is_accepted = |id: &MutantId| !diagnosis.mutants.contains_key(id);
                if let Some(kernel) = kernel {
                    layout.mutants.retain(|mutant| is_accepted(&mutant.id));
                    return Ok(layout.into_program(run, kernel));
                }
                batch.schema_mutants.retain(is_accepted);
                batch.copied_mutants.retain(|copied| is_accepted(&copied.id));
            }
        }
    }

    fn remove_outdated_mutants(&self, run: &RunState, batch: &mut MutantBatch, strategy: Strategy) {
        let uncompilable =
            self.copies.find_importers(self.uncompilable_files.iter().map(String::as_str));
        let is_compilable = |id: MutantId| {
            let library = self.instrumenter.sources.get_library(run.get_path(id));
            let is_compilable = !uncompilable.contains(library);
            if !is_compilable {
                run.record_compilation(id, Compilation::Impossible);
            }
            is_compilable
        };
        let has_probe = |id| run.get_placement(id).selector_probe.is_some();
        batch.schema_mutants.retain(|&id| is_compilable(id) && has_probe(id));
        batch.copied_mutants.retain(|copied| {
            let mut suites = copied.suite_indexes.iter().map(|&index| &run.suites[index]);
            is_compilable(copied.id) && suites.all(|suite| suite.get_strategy() == strategy)
        });
    }

    /// Removes instrumentation, or else leaves the test files that import the file to the runner.
    fn handle_file_errors(
        &mut self,
        run: &RunState,
        errors: BTreeMap<(String, Option<usize>), &str>,
    ) -> Result<()> {
        let is_about_constant = errors.values().any(|it| it.to_lowercase().contains("constant"));
        if is_about_constant && self.instrumenter.restore_constants() {
            return Ok(());
        }
        let mut uncompilable_files =
            self.instrumenter.remove_probes(errors.keys().cloned().collect());
        for ((file, _), error) in errors.iter().filter(|it| uncompilable_files.remove(&it.0.0)) {
            let reason = FallbackReason::TestsDoNotCompile(format!("{file}: {error}"));
            // The error has outlasted the removal of the file's importers.
            ensure!(self.uncompilable_files.insert(file.clone()), reason);
            let suites =
                run.suites.iter().filter(|it| it.plan.get_dependencies().contains_file(file));
            suites.for_each(|suite| suite.record_fallback(Strategy::TestRunner, reason.clone()));
        }
        Ok(())
    }

    fn generate_schemata(
        &self,
        mutants_by_file: &HashMap<&str, Vec<IndexedMutant>>,
    ) -> HashMap<&'a str, InstrumentedSource> {
        let instrumenter = self.instrumenter;
        let generate_file = |(id, _): (&'a String, _)| {
            let mutants = mutants_by_file.get(id.as_str()).map_or(&[][..], Vec::as_slice);
            Some((id.as_str(), instrumenter.generate_schemata(id, mutants)?))
        };
        instrumenter.sources.files.par_iter().filter_map(generate_file).collect()
    }

    fn compile_files(
        &mut self,
        schemata: &HashMap<&str, InstrumentedSource>,
        generated: &[GeneratedFile],
    ) -> Result<CompileOutput> {
        let rewritten = schemata.iter().map(|(id, source)| (*id, source.text.as_str()));
        let generated_texts = generated.iter().map(|(path, text)| (path.as_str(), text.as_str()));
        let texts = rewritten.chain(generated_texts).collect();
        self.compiler.directory.sync_sources(self.package, self.closure, &texts)?;
        let output = self.compiler.compile_program(self.package, ENTRY_POINT, self.cancel)?;
        if output.errors.iter().any(CompileError::is_missing_file)
            && self.compiler.directory.include_all_libraries()
        {
            return self.compile_files(schemata, generated);
        }
        Ok(output)
    }
}
