//! The graph of imports, exports and parts, exempt and generated files included. Gates share most
//! of their imports, so each query is answered for all of them in one traversal.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use petgraph::Direction::Incoming;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rayon::prelude::*;

use super::graph::{FileGraph, NodeData};
use super::package::Package;
use super::source::Source;
use super::uris::{ResolvedUri, parse_package_name};
use crate::dart::{DirectiveKind, is_plain_uri};

/// Packages that run tests. Their side effects are not attributed to the code under test.
pub const TEST_FRAMEWORK_PACKAGES: &[&str] =
    &["test", "test_api", "test_core", "matcher", "flutter_test"];

pub const FLUTTER_PACKAGE: &str = "flutter";

/// Which `package:` imports a graph follows.
#[derive(Clone, Copy)]
pub(super) enum ImportScope<'a> {
    /// The package and its local dependencies, except the test framework.
    Local,
    /// Every package, except those whose name satisfies the predicate.
    AllExcept(&'a (dyn Fn(&str) -> bool + Sync)),
}

#[derive(Debug, Default)]
pub struct FileNode {
    /// The file id.
    pub path: String,
    /// `None` if the file cannot be read.
    pub source: Option<Arc<Source>>,
    /// The ids of the files that it imports, exports or has as parts.
    pub imports: Vec<String>,
    /// The URIs that are not followed: SDK libraries, and packages outside the graph's scope.
    pub external_uris: Vec<String>,
    /// The reason why `imports` may be incomplete.
    pub unresolved_import: Option<String>,
}

impl NodeData for FileNode {
    fn iter_imports(&self) -> impl Iterator<Item = &str> {
        self.imports.iter().map(String::as_str)
    }
}

impl FileNode {
    pub(super) fn new(
        package: &Package,
        path: &str,
        source: Option<Arc<Source>>,
        scope: ImportScope,
    ) -> Self {
        let mut file = Self { path: path.to_owned(), source: source.clone(), ..Self::default() };
        for directive in source.iter().flat_map(|source| source.directives()) {
            let is_required = directive.uris.len() == 1 && directive.kind != DirectiveKind::Part;
            for uri in &directive.uris {
                match uri.value.as_deref().filter(|uri| is_plain_uri(uri)) {
                    Some(uri) => file.add_import(package, uri, is_required, scope),
                    None => {
                        let reason = format!("{path} has a URI that cannot be followed");
                        file.unresolved_import = Some(reason);
                    }
                }
            }
        }
        file
    }

    /// Empty if the file cannot be read.
    pub fn fingerprint(&self) -> &str {
        self.source.as_ref().map_or("", |source| source.fingerprint())
    }

    pub fn has_identifier(&self, identifier: &str) -> bool {
        self.source.as_ref().is_some_and(|source| source.has_identifier(identifier))
    }

    /// Adds `uri` to `imports` or `external_uris`. If `is_required`, a missing local target counts
    /// as an unresolved import.
    pub(super) fn add_import(
        &mut self,
        package: &Package,
        uri: &str,
        is_required: bool,
        scope: ImportScope,
    ) {
        let name = parse_package_name(uri);
        let is_excluded = name.is_some_and(|name| match scope {
            ImportScope::Local => TEST_FRAMEWORK_PACKAGES.contains(&name),
            ImportScope::AllExcept(is_boundary) => is_boundary(name),
        });
        match (package.resolve_uri(&self.path, uri), scope) {
            (ResolvedUri::Sdk, _) => self.external_uris.push(uri.to_owned()),
            (ResolvedUri::LocalDependency(_) | ResolvedUri::External(_), _) if is_excluded => {
                self.external_uris.push(uri.to_owned());
            }
            (ResolvedUri::Package(target) | ResolvedUri::LocalDependency(target), _) => {
                if is_required && !package.is_file(&target) {
                    let reason = format!("{} imports {target}, which is missing", self.path);
                    self.unresolved_import = Some(reason);
                }
                self.imports.push(target);
            }
            (ResolvedUri::External(target), ImportScope::AllExcept(_)) => self.imports.push(target),
            (ResolvedUri::External(_), ImportScope::Local) => {
                if name.is_some_and(|name| package.find_dependency(name).is_none()) {
                    let reason = match &package.config_error {
                        Some(error) => format!("{uri} cannot be located, because {error}"),
                        None => format!("{uri} cannot be located; run `pub get`"),
                    };
                    self.unresolved_import = Some(reason);
                }
                self.external_uris.push(uri.to_owned());
            }
        }
    }
}

/// A fully loaded graph of the files that are reachable from a set of roots.
#[derive(Debug, Default)]
pub struct ImportGraph {
    files: FileGraph<FileNode>,
}

impl ImportGraph {
    /// Follows imports from `roots` through the package and its local dependencies.
    pub fn new(package: &Package, roots: impl IntoIterator<Item = String>) -> Self {
        Self::with_loader(roots, |path| {
            FileNode::new(package, path, package.read_source(path).ok(), ImportScope::Local)
        })
    }

    pub(super) fn with_loader(
        roots: impl IntoIterator<Item = String>,
        load: impl Fn(&str) -> FileNode + Sync,
    ) -> Self {
        let mut files = FileGraph::default();
        files.load_reachable(roots, load);
        Self { files }
    }

    pub fn find_file(&self, file_id: &str) -> Option<&FileNode> {
        self.files.get_data(self.files.find_index(file_id)?)
    }

    /// Panics unless `file_id` is a root or is reachable from one.
    pub fn get_file(&self, file_id: &str) -> &FileNode {
        self.find_file(file_id).expect("the file is in the graph")
    }

    /// All files, in the order of their node indices.
    pub fn iter_files(&self) -> impl Iterator<Item = &FileNode> {
        self.files.iter_data()
    }

    /// The node indices of `roots` and of the files reachable from them, in breadth-first order.
    pub(super) fn iter_reachable(&self, roots: &[String]) -> impl Iterator<Item = usize> {
        self.files.iter_reachable(roots.iter().filter_map(|root| self.files.find_index(root)))
    }

    /// Maps each file that satisfies `predicate`, or reaches one that does, to the nearest match.
    pub fn find_nearest_matches(
        &self,
        predicate: impl Fn(&FileNode) -> bool + Sync,
    ) -> HashMap<&str, &FileNode> {
        let graph = self.to_petgraph();
        let nodes = (0..graph.node_count()).into_par_iter().map(NodeIndex::new);
        let matches = nodes.filter(|&node| predicate(graph[node]));
        let mut queue: VecDeque<_> = matches.map(|node| (node, graph[node])).collect();
        let mut nearest_matches = HashMap::new();
        while let Some((node, nearest_match)) = queue.pop_front() {
            let path = graph[node].path.as_str();
            if !nearest_matches.contains_key(path) {
                nearest_matches.insert(path, nearest_match);
                let importers = graph.neighbors_directed(node, Incoming);
                queue.extend(importers.map(|importer| (importer, nearest_match)));
            }
        }
        nearest_matches
    }

    /// The strongly connected components, each after the components that it imports.
    pub fn find_components(&self) -> impl Iterator<Item = Vec<&FileNode>> {
        let graph = self.to_petgraph();
        // Unlike `tarjan_scc`, this does not recurse, so a long chain cannot overflow the stack.
        let components = kosaraju_scc(&graph).into_iter();
        components.map(move |nodes| nodes.into_iter().map(|node| graph[node]).collect())
    }

    fn to_petgraph(&self) -> DiGraph<&FileNode, ()> {
        let mut graph = DiGraph::new();
        let nodes: Vec<NodeIndex> = self.iter_files().map(|file| graph.add_node(file)).collect();
        for &node in &nodes {
            for &successor in self.files.get_successors(node.index()) {
                graph.add_edge(node, nodes[successor], ());
            }
        }
        graph
    }
}
