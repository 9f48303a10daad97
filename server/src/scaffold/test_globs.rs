//! Suggests the `tests` of a gate: the tests that import it, directly or transitively.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;

use crate::check::{TestRole, check_test};
use crate::project::Package;
use crate::project::imports::ImportGraph;
use crate::project::test_config::list_test_files;

pub struct TestFinder<'a> {
    package: &'a Package,
    tests: Vec<String>,
    /// The tests that would fail any gate that lists them, as skipped tests do.
    unusable_tests: HashSet<String>,
    /// Has the imports of the other tests.
    graph: ImportGraph,
}

impl<'a> TestFinder<'a> {
    pub fn new(package: &'a Package) -> Self {
        let tests = list_test_files(package);
        let (usable, unusable): (Vec<_>, Vec<_>) = tests.iter().cloned().partition(|test| {
            check_test(package, test, TestRole::Listed).is_empty()
                && !has_platform_filter(package, test)
        });
        let graph = ImportGraph::new(package, usable);
        Self { package, tests, unusable_tests: unusable.into_iter().collect(), graph }
    }

    pub fn has_test(&self, path: &str) -> bool {
        self.graph.find_file(path).is_some() || self.package.find_tests(path).len() == 1
    }

    /// Empty if the default lookup finds every test of `gate`. A directory stands for its tests if
    /// most of them import `gate`, so that new tests count too.
    pub fn suggest_globs(&self, gate: &str) -> Vec<String> {
        let own_tests = self.package.find_tests(gate);
        let importers = self.graph.find_nearest_matches(|file| file.path == gate);
        let is_importer = |test: &&String| {
            importers.contains_key(test.as_str()) && !self.unusable_tests.contains(*test)
        };
        let importing_tests = Vec::from_iter(self.tests.iter().filter(is_importer));
        if own_tests.len() <= 1 && importing_tests.iter().all(|test| own_tests.contains(test)) {
            return Vec::new();
        }
        let total_counts = count_by_directory(&self.tests);
        let importer_counts = count_by_directory(importing_tests.iter().copied());
        let is_selected = |directory: &&str| {
            importer_counts[directory] > 1
                && 2 * importer_counts[directory] > total_counts[directory]
        };
        // The first test is the one that the editor opens and adds new tests to.
        let mut globs = IndexSet::<String>::from_iter(own_tests.iter().cloned());
        let mut directories = HashSet::new();
        for test in importing_tests {
            let directory =
                iter_directories(test).find(is_selected).filter(|_| test.ends_with("_test.dart"));
            directories.extend(directory);
            globs
                .insert(directory.map_or(test.clone(), |it| format!("{}/**", globset::escape(it))));
        }
        let excluded = self.tests.iter().filter(|test| {
            self.unusable_tests.contains(*test)
                && !own_tests.contains(test)
                && iter_directories(test).any(|directory| directories.contains(directory))
        });
        globs.extend(excluded.map(|test| format!("!{}", globset::escape(test))));
        globs.into_iter().collect()
    }
}

/// Whether `test` has a `testOn` selector that may exclude the VM on some operating system.
fn has_platform_filter(package: &Package, test: &str) -> bool {
    static SELECTOR: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?:@TestOn\(|\btestOn:)\s*['"]([^'"]*)"#).expect("a valid pattern")
    });
    let source = package.read_source(test).unwrap_or_default();
    SELECTOR.captures_iter(&source.text).any(|captures| {
        !captures[1]
            .split("||")
            .any(|term| matches!(term.trim(), "vm" | "dart-vm" | "!browser" | "!js"))
    })
}

/// Outermost first.
fn iter_directories(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(index, _)| &path[..index])
}

fn count_by_directory<'a>(paths: impl IntoIterator<Item = &'a String>) -> HashMap<&'a str, usize> {
    let mut counts = HashMap::new();
    for directory in paths.into_iter().flat_map(|path| iter_directories(path)) {
        *counts.entry(directory).or_default() += 1;
    }
    counts
}
