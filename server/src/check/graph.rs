//! The checked files that the gates import, and the findings that attribute violations to a gate.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use super::dependencies::DependencyChecker;
use super::imports::{self, CheckedImports, Import};
use super::shortest_paths::{
    Edge, MAX_ROUTES_PER_NODE, MIN_ROUTES_PER_NODE, ShortestPath, ShortestPaths,
};
use super::source;
use crate::finding::{Code, Finding, RelatedLocation};
use crate::project::Package;
use crate::project::graph::{FileGraph, NodeData};
use crate::text::Span;

/// Above this number of nodes for unreadable files, the graph is rebuilt.
const MAX_UNREADABLE_FILES: usize = 1_000;

/// Each file is checked once, however many gates import it, and cached until it changes.
#[derive(Default)]
pub struct PurityGraph {
    files: FileGraph<CheckedFile>,
    dependencies: DependencyChecker,
    paths_to_violations: ShortestPaths,
    /// Paths to the files that import an unresolved package.
    paths_to_unresolved: ShortestPaths,
}

struct CheckedFile {
    /// The error is the reason why the file cannot be read.
    result: Result<CheckedImports, String>,
    /// The related location of each import, created when a finding first needs it.
    import_locations: Vec<OnceLock<Arc<RelatedLocation>>>,
}

impl NodeData for CheckedFile {
    fn iter_imports(&self) -> impl Iterator<Item = &str> {
        self.result.iter().flat_map(|checked| &checked.imports).map(|import| import.target.as_str())
    }
}

impl PurityGraph {
    /// Checks every unchecked file that is reachable from `roots`.
    pub fn check_reachable<'a>(&mut self, package: &Package, roots: impl Iterator<Item = &'a str>) {
        let mut edges = Vec::new();
        let load_file = |file_id: &str| check_file(package, file_id, &self.dependencies);
        for from in self.files.load_reachable(roots, load_file) {
            let successors = self.files.get_successors(from).iter().enumerate();
            edges.extend(successors.map(|(index, &to)| Edge { from, index, to }));
        }
        let node_count = self.files.node_count();
        self.paths_to_violations =
            ShortestPaths::new(node_count, &edges, MAX_ROUTES_PER_NODE, |node| {
                self.has_violation(node)
            });
        self.paths_to_unresolved =
            ShortestPaths::new(node_count, &edges, MIN_ROUTES_PER_NODE, |node| {
                !self.get_unresolved_packages(node).is_empty()
            });
    }

    /// Checks `path` again. Returns whether its violations or imports have changed.
    pub fn recheck_file(&mut self, package: &Package, path: &str) -> bool {
        let Some(node) = self.files.find_index(path) else { return false };
        let old_file = self.files.invalidate_node(node);
        self.files.load_nodes(&[node], |file_id| check_file(package, file_id, &self.dependencies));
        self.get_result(node) != old_file.as_ref().map(|file| &file.result)
    }

    /// The violations in `gate` and in its transitive imports, each located in `gate`.
    pub fn collect_findings(&self, gate: &str) -> Vec<Finding> {
        let root = self.get_node(gate);
        let is_part = |index: usize| self.get_imports(root)[index].is_part;
        let paths = self.paths_to_violations.find_all(root, is_part);
        let transitive = paths.iter().flat_map(|path| self.create_transitive_findings(path));
        self.iter_direct_findings(root).chain(transitive).collect()
    }

    /// The first finding that `collect_findings` would return.
    pub fn find_nearest_finding(&self, gate: &str) -> Option<Finding> {
        let root = self.get_node(gate);
        self.iter_direct_findings(root).next().or_else(|| {
            let path = self.paths_to_violations.find_nearest(root)?;
            self.create_transitive_findings(&path).into_iter().next()
        })
    }

    /// The nearest package that `gate` transitively imports and that could not be located, with
    /// the span of the URI in `gate` that leads to it.
    pub fn find_unresolved_package(&self, gate: &str) -> Option<(&str, Span)> {
        let root = self.get_node(gate);
        if let Some((name, span)) = self.get_unresolved_packages(root).first() {
            return Some((name, *span));
        }
        let path = self.paths_to_unresolved.find_nearest(root)?;
        let (name, _) = self.get_unresolved_packages(path.target).first()?;
        Some((name, self.get_span(path.first_edge)))
    }

    /// The sorted names of the packages that `gate` transitively imports and that could not be
    /// located.
    pub fn list_unresolved_packages(&self, gate: &str) -> Vec<&str> {
        let nodes = self.files.iter_reachable([self.get_node(gate)]);
        let names =
            nodes.flat_map(|node| self.get_unresolved_packages(node)).map(|(name, _)| &**name);
        BTreeSet::from_iter(names).into_iter().collect()
    }

    /// Whether an edit of `path` requires a new graph: results for other files depend on it,
    /// or keystrokes in URIs have left too many unreachable nodes for nonexistent files.
    pub fn should_rebuild(&self, path: &str) -> bool {
        let unreadable_files = self.files.iter_data().filter(|file| file.result.is_err());
        self.dependencies.depends_on_file(path) || unreadable_files.count() > MAX_UNREADABLE_FILES
    }

    fn iter_direct_findings(&self, gate: usize) -> impl Iterator<Item = Finding> {
        let findings = self.get_checked(gate).into_iter().flat_map(|checked| &checked.findings);
        let parts = self.get_imports(gate).iter().filter(|import| import.is_part);
        findings.cloned().chain(parts.map(move |part| {
            let message = "a gate may not have a hand-written part. Import that file as a library";
            Finding::new(Code::PartNotAllowed, self.get_path(gate), message).with_span(part.span)
        }))
    }

    /// The violations in the target of `path`, each located at the gate's directive that starts it.
    fn create_transitive_findings(&self, path: &ShortestPath) -> Vec<Finding> {
        let (gate, gate_span) =
            (self.get_path(path.first_edge.from), self.get_span(path.first_edge));
        let (file, chain) = (self.get_path(path.target), self.format_chain(path));
        let later_edges = path.last_edges.iter().filter(|edge| **edge != path.first_edge);
        let locations: Vec<_> = later_edges.map(|&edge| self.get_location(edge)).collect();
        match self.get_result(path.target) {
            None => Vec::new(),
            Some(Err(reason)) => {
                let message = format!("{file} cannot be checked: {reason} ({chain})");
                let finding = Finding::new(Code::UnreadableFile, gate, message);
                vec![Finding { related: locations, ..finding.with_span(gate_span) }]
            }
            Some(Ok(checked)) => {
                let attribute_to_gate = |violation: &Finding| {
                    let span = violation.span.unwrap_or(Span::from_line(1));
                    let message = violation.message.clone();
                    let gate_message = format!("{file}:{}: {message} ({chain})", span.start.line);
                    let origin = RelatedLocation { file: file.to_owned(), span, message };
                    Finding {
                        related: [&locations[..], &[origin.into()], &violation.related].concat(),
                        subject: violation.subject.clone(),
                        ..Finding::new(violation.code, gate, gate_message).with_span(gate_span)
                    }
                };
                checked.findings.iter().map(attribute_to_gate).collect()
            }
        }
    }

    /// Formats `path` as `a → b → c`, eliding the middle of a long one.
    fn format_chain(&self, path: &ShortestPath) -> String {
        let ShortestPath { first_edge, last_edges, .. } = path;
        let tail_start = last_edges[0].from;
        let mut files = if tail_start == first_edge.from {
            Vec::new()
        } else if tail_start == first_edge.to {
            vec![self.get_path(first_edge.from)]
        } else {
            vec![self.get_path(first_edge.from), self.get_path(first_edge.to), "…"]
        };
        files.push(self.get_path(tail_start));
        files.extend(last_edges.iter().map(|edge| self.get_path(edge.to)));
        files.join(" → ")
    }

    fn get_location(&self, edge: Edge) -> Arc<RelatedLocation> {
        let importer = self.files.get_data(edge.from).expect("an edge starts at a checked file");
        let location = importer.import_locations[edge.index].get_or_init(|| {
            Arc::new(RelatedLocation {
                file: self.get_path(edge.from).to_owned(),
                span: self.get_span(edge),
                message: format!("leads to {}", self.get_path(edge.to)),
            })
        });
        location.clone()
    }

    fn get_node(&self, gate: &str) -> usize {
        self.files.find_index(gate).expect("the gate was a root of `check_reachable`")
    }

    fn get_path(&self, node: usize) -> &str {
        self.files.get_file_id(node).trim_start_matches(imports::ESCAPE_PREFIX)
    }

    fn get_span(&self, edge: Edge) -> Span {
        self.get_imports(edge.from)[edge.index].span
    }

    fn get_result(&self, node: usize) -> Option<&Result<CheckedImports, String>> {
        Some(&self.files.get_data(node)?.result)
    }

    fn get_checked(&self, node: usize) -> Option<&CheckedImports> {
        self.get_result(node)?.as_ref().ok()
    }

    fn get_imports(&self, node: usize) -> &[Import] {
        self.get_checked(node).map_or(&[], |checked| &checked.imports)
    }

    fn get_unresolved_packages(&self, node: usize) -> &[(String, Span)] {
        self.get_checked(node).map_or(&[], |checked| &checked.unresolved_packages)
    }

    fn has_violation(&self, node: usize) -> bool {
        self.get_result(node)
            .is_some_and(|result| !result.as_ref().is_ok_and(|checked| checked.findings.is_empty()))
    }
}

fn check_file(package: &Package, file_id: &str, dependencies: &DependencyChecker) -> CheckedFile {
    let result = if file_id.starts_with(imports::ESCAPE_PREFIX) {
        Err("it is outside the package. Import it by a `package:` URI".to_owned())
    } else {
        package.read_source(file_id).map_err(|error| error.to_string()).map(|source| {
            let mut checked = imports::check_imports(package, file_id, &source, dependencies);
            let settings = &package.manifest.settings;
            checked.findings.extend(source::check_purity(file_id, &source, settings));
            checked.findings.sort_by_key(Finding::get_line);
            checked
        })
    };
    let import_count = result.as_ref().map_or(0, |checked| checked.imports.len());
    CheckedFile { result, import_locations: vec![OnceLock::new(); import_count] }
}
