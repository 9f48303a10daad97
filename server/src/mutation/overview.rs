//! The scores of a run by file and by function, and what is known about each survivor.

use std::cmp::Reverse;
use std::collections::HashMap;

use indexmap::IndexMap;
use rayon::prelude::*;

use super::counts::MutantCounts;
use super::gate_result::GateResult;
use super::located::LocatedMutant;
use super::report::ReportedTest;
use crate::dart::Syntax;
use crate::dart::anchor::describe_range;

const MAX_WEAKEST_FUNCTIONS: usize = 10;
const DIFF_CONTEXT_LINES: usize = 3;

#[derive(Debug, Default)]
pub struct Overview {
    pub totals: MutantCounts,
    pub files: Vec<FileOverview>,
}

#[derive(Debug)]
pub struct FileOverview {
    pub result: GateResult,
    pub counts: MutantCounts,
    /// The declaration of each mutant in `result`. Empty if the file has no survivor.
    declarations: Vec<String>,
}

#[derive(Debug)]
pub struct FunctionOverview<'a> {
    pub file: &'a str,
    pub declaration: &'a str,
    /// The line of its first survivor.
    pub line: usize,
    pub counts: MutantCounts,
}

/// A mutant that no test detects and no allowance accepts.
pub struct Survivor<'a> {
    pub mutant: &'a LocatedMutant,
    pub declaration: &'a str,
    /// Each test with its file.
    pub covering_tests: Vec<&'a (String, ReportedTest)>,
}

impl Overview {
    pub fn new(results: Vec<GateResult>) -> Self {
        let totals = MutantCounts::from_mutants(results.iter().flat_map(|it| &it.mutants));
        Self { totals, files: results.into_par_iter().map(FileOverview::new).collect() }
    }

    /// The declarations with the most survivors.
    pub fn list_weakest_functions(&self) -> Vec<FunctionOverview<'_>> {
        let mut functions =
            Vec::from_iter(self.files.iter().flat_map(FileOverview::iter_functions));
        functions.sort_by_key(|it| (Reverse(it.counts.survivors), it.counts.detected));
        functions.truncate(MAX_WEAKEST_FUNCTIONS);
        functions
    }
}

impl FileOverview {
    fn new(result: GateResult) -> Self {
        let counts = MutantCounts::from_mutants(&result.mutants);
        let syntax = (counts.survivors > 0).then(|| Syntax::parse(&result.text));
        let declarations = syntax.map_or_default(|syntax| {
            // In such a file, describing every mutant would take quadratic time.
            let is_too_deep = syntax.is_too_deep();
            let find_declaration = |mutant: &LocatedMutant| match &mutant.site {
                Some(site) => site.get_member().context.declaration.clone(),
                None if is_too_deep => String::new(),
                None => describe_range(&syntax, mutant.range.clone()).declaration,
            };
            result.mutants.iter().map(find_declaration).collect()
        });
        Self { result, counts, declarations }
    }

    /// Omits the declarations without a survivor.
    fn iter_functions(&self) -> impl Iterator<Item = FunctionOverview<'_>> {
        let mut groups: IndexMap<&str, Vec<&LocatedMutant>> = IndexMap::new();
        for (declaration, mutant) in self.declarations.iter().zip(&self.result.mutants) {
            groups.entry(declaration).or_default().push(mutant);
        }
        groups.into_iter().filter_map(|(declaration, mutants)| {
            let line = mutants.iter().find(|it| is_unallowed_survivor(it))?.span.start.line;
            let counts = MutantCounts::from_mutants(mutants);
            Some(FunctionOverview { file: &self.result.gate, declaration, line, counts })
        })
    }

    pub fn iter_survivors(&self) -> impl Iterator<Item = Survivor<'_>> {
        let tests = self.result.metadata.tests.iter();
        let tests_by_id: HashMap<_, _> = tests.map(|test| (&test.1.id, test)).collect();
        let mutants = self.result.mutants.iter().zip(&self.declarations);
        mutants.filter(|(mutant, _)| is_unallowed_survivor(mutant)).map(move |(mutant, name)| {
            let ids = mutant.reported.covered_by.iter().flatten();
            let covering_tests = ids.filter_map(|id| tests_by_id.get(id).copied()).collect();
            Survivor { mutant, declaration: name, covering_tests }
        })
    }

    /// A unified diff that applies `mutant`, with package-relative paths.
    pub fn format_diff(&self, mutant: &LocatedMutant) -> String {
        let GateResult { gate, text, .. } = &self.result;
        let mut mutated = text.clone();
        mutated.replace_range(mutant.range.clone(), &mutant.reported.replacement);
        similar::TextDiff::from_lines(text, &mutated)
            .unified_diff()
            .context_radius(DIFF_CONTEXT_LINES)
            .header(&format!("a/{gate}"), &format!("b/{gate}"))
            .to_string()
    }
}

fn is_unallowed_survivor(mutant: &LocatedMutant) -> bool {
    mutant.reported.status.is_survivor() && !mutant.is_allowed
}
