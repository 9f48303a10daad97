//! All tests of a package. The coverage command runs them together, so a gate's coverage comes from
//! every test that imports it, and not only from its own.

use std::collections::HashSet;

use super::inputs::GateInputs;
use super::package::Package;
use super::test_config::list_test_files;
use crate::fs::paths;

pub struct TestSuite {
    /// Keyed by test in place of gate.
    pub inputs: GateInputs,
}

impl TestSuite {
    pub fn new(package: &Package) -> Self {
        let mut tests = package.list_dart_files();
        tests.retain(|file| is_possible_test(package, file));
        tests.extend(list_test_files(package));
        let arguments = package.manifest.settings.gate_command.iter().flatten();
        let scripts = arguments.filter(|it| it.ends_with(".dart")).map(|it| paths::normalize(it));
        tests.extend(scripts.filter(|path| paths::is_plain(path) && package.is_file(path)));
        Self { inputs: GateInputs::from_tests(package, tests) }
    }

    /// The gates of `package` that are imported by a test, other than their own, that can read files.
    pub fn find_gates_with_other_readers(&self, package: &Package) -> HashSet<String> {
        let graph = &self.inputs.graph;
        let files = Vec::from_iter(graph.iter_files());
        let mut gates = HashSet::new();
        for test in self.inputs.find_file_reading_gates(package) {
            for index in graph.iter_reachable(std::slice::from_ref(&test)) {
                let path = &files[index].path;
                if package.manifest.find_gate(path).is_some()
                    && !gates.contains(path)
                    && !package.is_test_path(path, &test)
                {
                    gates.insert(path.clone());
                }
            }
        }
        gates
    }
}

/// Includes every Dart file in `test/`, since a script or a gate's `tests` can name any of them.
fn is_possible_test(package: &Package, path: &str) -> bool {
    path.starts_with("test/")
        || package.list_glob_suffixes(path).iter().any(|suffix| path.ends_with(suffix))
}
