//! For a mutant that no schema can hold, such as one in a default value: a copy of its file and of
//! every file between that and a test file.

use std::collections::{BTreeSet, HashMap};

use super::entry_point::GeneratedFile;
use crate::dart::mutators::Mutant;
use crate::dart::{self, DirectiveKind};
use crate::engine::instrumenter::Instrumenter;
use crate::project::graph::traverse_breadth_first;
use crate::project::inputs::ImportClosure;
use crate::project::{ImportEdge, Package, Source};
use crate::text::apply_edits;

/// A `copy_index` of `None` names the unmutated copy.
pub fn format_copy_path(file: &str, copy_index: Option<usize>) -> String {
    format!("{file}.mutant-{}.dart", copy_index.map_or("none".into(), |it| it.to_string()))
}

/// The `copy_index` of a path from [`format_copy_path`].
pub fn parse_copy_path(path: &str) -> Option<Option<usize>> {
    let (_, index) = path.strip_suffix(".dart")?.rsplit_once(".mutant-")?;
    if index == "none" { Some(None) } else { index.parse().ok().map(Some) }
}

pub struct CopyPlanner<'a> {
    package: &'a Package,
    closure: &'a ImportClosure,
    instrumenter: &'a Instrumenter,
    imports: HashMap<&'a str, Vec<ImportEdge<'a>>>,
    importers: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> CopyPlanner<'a> {
    pub fn new(
        package: &'a Package,
        closure: &'a ImportClosure,
        instrumenter: &'a Instrumenter,
    ) -> Self {
        let (mut imports, mut importers) =
            (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for edge in closure.list_edges(package) {
            imports.entry(edge.from).or_default().push(edge);
            importers.entry(edge.to).or_default().push(edge.from);
        }
        Self { package, closure, instrumenter, imports, importers }
    }

    fn iter_edges(&self, file: &str) -> impl Iterator<Item = &ImportEdge<'a>> + use<'_, 'a> {
        self.imports.get(file).into_iter().flatten()
    }

    /// `files` and the files that import one, directly or not.
    pub fn find_importers<'f>(&self, files: impl IntoIterator<Item = &'f str>) -> BTreeSet<&'f str>
    where
        'a: 'f,
    {
        let mut visited = BTreeSet::new();
        let list_importers = |file: &&str| self.importers.get(*file).into_iter().flatten().copied();
        traverse_breadth_first(files, |&file| visited.insert(file), list_importers).for_each(drop);
        visited
    }

    /// The files on an import path from one of `suites` or `mutated_files` to one of the latter,
    /// with their parts. `None` if one of them belongs to another package.
    pub fn select_files(
        &self,
        suites: impl IntoIterator<Item = &'a str>,
        mutated_files: impl IntoIterator<Item = &'a str>,
    ) -> Option<BTreeSet<String>> {
        let sources = &self.instrumenter.sources;
        let libraries: Vec<&str> =
            mutated_files.into_iter().map(|it| sources.get_library(it)).collect();
        let importers = self.find_importers(libraries.iter().copied());
        let list_imports = |file: &&str| {
            let edges = self.iter_edges(file);
            edges
                .filter(|it| it.kind == DirectiveKind::Part || importers.contains(it.to))
                .map(|it| it.to)
        };
        let (roots, mut visited) =
            (suites.into_iter().chain(libraries.iter().copied()), BTreeSet::new());
        traverse_breadth_first(roots, |&file| visited.insert(file), list_imports)
            .map(|file| self.package.owns_file(file).then(|| file.to_owned()))
            .collect()
    }

    fn get_source(&self, file: &str) -> Option<&'a Source> {
        self.closure.files.get(file)?.as_deref()
    }

    pub fn compute_size(&self, files: &BTreeSet<String>) -> usize {
        files.iter().filter_map(|file| self.get_source(file)).map(|source| source.text.len()).sum()
    }

    /// `mutation` is a file and its mutant, which must not overlap a directive.
    pub fn generate_files(
        &self,
        files: &BTreeSet<String>,
        copy_index: Option<usize>,
        mutation: Option<(&str, &Mutant)>,
    ) -> Vec<GeneratedFile> {
        let generate_copy = |file: &String| {
            let source = self.get_source(file)?;
            let mutant = mutation.filter(|(path, _)| path == file).map(|(_, mutant)| mutant);
            let mut edits = self.instrumenter.build_edits(file, mutant);
            let is_part = self.instrumenter.sources.get_library(file) != file;
            let library_uri = is_part.then(|| source.outline().library_uri.as_ref()).flatten();
            let edges = self.iter_edges(file).filter(|edge| files.contains(edge.to));
            for uri in edges.map(|edge| edge.uri).chain(library_uri) {
                let copy_uri = format_copy_path(uri.value.as_ref()?, copy_index);
                edits.push((uri.range.clone(), dart::quote_string(&copy_uri)));
            }
            Some((format_copy_path(file, copy_index), apply_edits(&source.text, edits)))
        };
        files.iter().filter_map(generate_copy).collect()
    }
}
