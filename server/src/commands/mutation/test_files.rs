//! Finds the tests that import each file of a package.

use std::collections::HashMap;

use fixedbitset::FixedBitSet;

use crate::project::Package;
use crate::project::imports::ImportGraph;
use crate::project::test_config::list_test_files;

/// Maps each of `files` to the test files that import it, directly or transitively.
pub fn find_importing_tests(package: &Package, files: &[&str]) -> HashMap<String, Vec<String>> {
    if files.is_empty() {
        return HashMap::new();
    }
    let tests = list_test_files(package);
    let graph = ImportGraph::new(package, tests.clone());
    let mut importers: HashMap<&str, FixedBitSet> = HashMap::new();
    for (index, test) in tests.iter().enumerate() {
        importers.entry(test).or_default().grow_and_insert(index);
    }
    // In reverse, each component follows all that import it.
    for component in Vec::from_iter(graph.find_components()).into_iter().rev() {
        let mut indexes = FixedBitSet::new();
        let sets = component.iter().filter_map(|file| importers.get(file.path.as_str()));
        sets.for_each(|set| indexes.union_with(set));
        for path in component.iter().flat_map(|file| file.imports.iter().chain([&file.path])) {
            importers.entry(path).or_default().union_with(&indexes);
        }
    }
    let list_importers = |file: &&str| {
        let indexes = importers.get(file).into_iter().flat_map(FixedBitSet::ones);
        ((*file).to_owned(), indexes.map(|index| tests[index].clone()).collect())
    };
    files.iter().map(list_importers).collect()
}
