//! Renders the instrumented text of each file of a run, without the parts that have failed to
//! compile.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::driver::PROBE_URI;
use super::plan::{ProgramSources, SourceFile};
use crate::dart::mutators::Mutant;
use crate::dart::schemata::{
    IndexedMutant, InstrumentedSource, Placement, RenderOptions, Renderer,
};
use crate::text::Edit;

pub struct Instrumenter {
    pub sources: ProgramSources,
    /// By file id. Probes are added before the first program, and later only removed.
    options: RwLock<HashMap<String, RenderOptions>>,
}

impl Instrumenter {
    pub fn new(sources: ProgramSources) -> Self {
        let create_options = |(id, file): (&String, &SourceFile)| {
            (id.clone(), RenderOptions { first_probe: file.first_probe, ..Default::default() })
        };
        let options = RwLock::new(sources.files.iter().map(create_options).collect());
        Self { sources, options }
    }

    fn read_options(&self) -> RwLockReadGuard<'_, HashMap<String, RenderOptions>> {
        self.options.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write_options(&self) -> RwLockWriteGuard<'_, HashMap<String, RenderOptions>> {
        self.options.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn place_mutant(&self, file_id: &str, mutant: &Mutant) -> Placement {
        let file = self.sources.files.get(file_id).filter(|file| file.scan.has_probes);
        file.map_or_default(|file| file.scan.schema.place_mutant(mutant))
    }

    /// Adds the probes that the mutants at `placements` in each file need.
    pub fn add_probes<'a>(&self, placements: impl Iterator<Item = (&'a str, Placement)>) {
        let schemata = self.sources.files.values().map(|file| &file.scan.schema);
        let references: HashSet<&str> =
            schemata.flat_map(|it| &it.constant_references).map(String::as_str).collect();
        let mut options_by_file = self.write_options();
        for (id, placement) in placements {
            let Some(options) = options_by_file.get_mut(id) else { continue };
            options.coverage_probes.extend(placement.coverage_probe);
            // Another constant expression would no longer compile.
            let is_unreferenced = |&unit: &usize| {
                let name = self.sources.files[id].scan.schema.get_constant_name(unit);
                name.is_some_and(|name| !references.contains(name))
            };
            options.variable_constants.extend(placement.unit_index.filter(is_unreferenced));
        }
    }

    /// `placement` with the program's numbers for its probes, and without those that it lacks.
    pub fn resolve_probes(&self, file_id: &str, placement: Placement) -> Placement {
        let options_by_file = self.read_options();
        let options = options_by_file.get(file_id).filter(|options| {
            !options.is_excluded
                && placement.unit_index.is_none_or(|unit| {
                    !options.excluded_units.contains(&unit)
                        && (!placement.is_constant || options.variable_constants.contains(&unit))
                })
        });
        let resolve_probe = |probe: Option<usize>| Some(options?.first_probe + probe?);
        Placement {
            selector_probe: resolve_probe(placement.selector_probe),
            coverage_probe: resolve_probe(placement.coverage_probe),
            ..placement
        }
    }

    /// Removes the probes of each file's units, or of the whole file for `None` and for a unit that
    /// has none. Returns the files that had nothing left to remove.
    pub fn remove_probes(&self, failures: BTreeSet<(String, Option<usize>)>) -> BTreeSet<String> {
        let mut new = self.write_options();
        let old = new.clone();
        let mut uncompilable_files = BTreeSet::new();
        for (id, unit) in failures {
            let has_probes = self.sources.files.get(&id).is_some_and(|file| file.scan.has_probes);
            let Some(options) = new.get_mut(&id).filter(|_| has_probes && !old[&id].is_excluded)
            else {
                uncompilable_files.insert(id);
                continue;
            };
            match unit.filter(|unit| !old[&id].excluded_units.contains(unit)) {
                Some(unit) => {
                    options.excluded_units.insert(unit);
                    options.variable_constants.remove(&unit);
                }
                None => {
                    options.is_excluded = true;
                    options.variable_constants.clear();
                }
            }
        }
        uncompilable_files
    }

    /// Makes every constant `const` again. Returns whether there was any other.
    pub fn restore_constants(&self) -> bool {
        let mut options = self.write_options();
        let counts =
            options.values_mut().map(|it| std::mem::take(&mut it.variable_constants).len());
        counts.sum::<usize>() > 0
    }

    /// The files in which some function has no probe.
    pub fn list_incomplete_files(&self) -> Vec<String> {
        let options = self.read_options();
        let files =
            options.iter().filter(|(_, it)| it.is_excluded || !it.excluded_units.is_empty());
        files.map(|(id, _)| id.clone()).collect()
    }

    /// `None` for a file that is compiled as it is.
    pub fn generate_schemata(
        &self,
        file_id: &str,
        mutants: &[IndexedMutant],
    ) -> Option<InstrumentedSource> {
        let (file, options) = (&self.sources.files.get(file_id)?.scan, self.read_options());
        let renderer = Renderer::new(&file.schema, &options[file_id], PROBE_URI, file.has_probes);
        Some(renderer.generate_schemata(mutants))
    }

    /// The edits for a copy of the file that has `mutant` written in.
    pub fn build_edits(&self, file_id: &str, mutant: Option<&Mutant>) -> Vec<Edit> {
        let Some(SourceFile { scan, .. }) = self.sources.files.get(file_id) else {
            return Vec::from_iter(mutant.map(|it| (it.range.clone(), it.replacement.clone())));
        };
        let options = self.read_options();
        Renderer::new(&scan.schema, &options[file_id], PROBE_URI, scan.has_probes)
            .build_edits(mutant)
    }

    /// The file's text with its coverage probes, for the test runner's library at `probe_uri`.
    pub fn add_runner_probes(&self, file_id: &str, probe_uri: &str) -> Option<String> {
        let (schema, options) =
            (&self.sources.files.get(file_id)?.scan.schema, self.read_options());
        let renderer = Renderer::for_test_runner(schema, &options[file_id], probe_uri);
        Some(renderer.apply_mutant(None))
    }

    /// The file's text with `mutant` written in, and one probe at the start of its unit. A part's
    /// library needs the import too, and takes no `mutant`.
    pub fn add_marker(
        &self,
        file_id: &str,
        mutant: Option<&Mutant>,
        probe_uri: &str,
    ) -> Option<String> {
        let schema = &self.sources.files.get(file_id)?.scan.schema;
        let mut options = RenderOptions::default();
        if let Some(placement) = mutant.map(|it| self.place_mutant(file_id, it)) {
            let unit = placement.unit_index.filter(|_| !placement.is_constant)?;
            options.coverage_probes.insert(schema.get_unit_probe(unit));
        }
        let renderer = Renderer::for_test_runner(schema, &options, probe_uri);
        Some(renderer.apply_mutant(mutant))
    }
}
