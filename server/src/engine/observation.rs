//! Instruments test files, so that a run reveals the paths that tests access and the tests that
//! they declare. The Dart side is `driver/lib/{file_observer,mirror,test_observer}.dart`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::driver::Access;
use crate::dart::entry_function::{WRAPPED_FUNCTION, wrap_function};
use crate::dart::quote_string;
use crate::fs::{disk, paths};
use crate::project::config::PACKAGE_CONFIG;
use crate::project::inputs::{FLUTTER_TEST_CONFIG, ImportClosure};
use crate::project::{FileReads, Package, Source};

/// Relative to the sandbox's copy of the package root.
pub const OBSERVER_DIRECTORY: &str = ".dart_tool/dart-gates/observer";
pub const PROBE_LOG_DIRECTORY: &str = ".dart_tool/dart-gates/probes";
pub const SETTINGS_FILE: &str = "settings.json";
const LOG_FILE: &str = "log.jsonl";
/// Stands for the URI of [`OBSERVER_DIRECTORY`], which differs between sandboxes.
pub const DIRECTORY_PLACEHOLDER: &str = "<dart-gates-observer>/";
const IMPORT_PREFIX: &str = "$dartGatesObserver";
/// Starts the printed line that lists a suite's tests.
const DECLARED_TESTS_PREFIX: &str = "dart-gates declared tests: ";

/// A test file, with a snapshot of every source that it imports.
pub struct TestFile {
    pub path: String,
    pub closure: ImportClosure,
    pub observation: ObservationPlan,
}

/// What must be observed in one test file.
#[derive(Debug, Clone, Copy, Default)]
pub struct ObservationPlan {
    pub may_access_files: bool,
    /// The tests may access files in a way that bypasses the `IOOverrides` of their isolate.
    pub may_bypass_observer: bool,
    /// The test runner may omit tests without reporting them as skipped.
    pub may_filter_tests: bool,
}

impl TestFile {
    /// Empty if the file cannot be read.
    pub fn get_text(&self) -> &str {
        self.closure.files[&self.path].as_ref().map_or("", |source| &source.text)
    }

    /// The instrumented texts for the test runner, by path. They contain [`DIRECTORY_PLACEHOLDER`].
    pub fn instrument_files(&self) -> BTreeMap<String, String> {
        let ObservationPlan { may_access_files, may_filter_tests, .. } = self.observation;
        let instrument = |(path, source): (&str, &Source)| {
            let text = if path == self.path {
                self.instrument_main(&source.text)
            } else if may_access_files && path.ends_with(FLUTTER_TEST_CONFIG) {
                instrument_flutter_config(&source.text)
            } else {
                None
            };
            Some((path.to_owned(), text?))
        };
        let sources = self.closure.iter_sources().filter(|_| may_access_files || may_filter_tests);
        sources.filter_map(instrument).collect()
    }

    fn instrument_main(&self, text: &str) -> Option<String> {
        let (mut imports, mut statement) = (String::new(), String::new());
        let mut call = format!("({WRAPPED_FUNCTION} as dynamic)()");
        let file = quote_string(&self.path);
        if self.observation.may_access_files {
            imports += &format_import("mirror.dart");
            statement = format_observe_files(&file);
        }
        if self.observation.may_filter_tests {
            imports += &format_import("test_observer.dart");
            call = format!(
                "{IMPORT_PREFIX}.observeTests({WRAPPED_FUNCTION}, {file}, '{DECLARED_TESTS_PREFIX}')"
            );
        }
        wrap_function(text, "main", &imports, &format!("main() {{ {statement} return {call}; }}"))
    }
}

/// `testExecutable` runs before `main`, and often loads fonts.
fn instrument_flutter_config(text: &str) -> Option<String> {
    let statement = format_observe_files("null");
    let wrapper = format!(
        "testExecutable(main) {{ {statement} return ({WRAPPED_FUNCTION} as dynamic)(main); }}"
    );
    wrap_function(text, "testExecutable", &format_import("mirror.dart"), &wrapper)
}

fn format_import(file: &str) -> String {
    format!("import '{DIRECTORY_PLACEHOLDER}{file}' as {IMPORT_PREFIX};")
}

fn format_observe_files(test_file_expression: &str) -> String {
    format!("{IMPORT_PREFIX}.observeFiles('{DIRECTORY_PLACEHOLDER}', {test_file_expression});")
}

/// `accesses` have the absolute paths of the user's files.
pub fn add_reads(reads: &mut FileReads, package: &Package, accesses: &[(Access, PathBuf)]) {
    for (access, path) in accesses {
        let relative = paths::to_relative(&package.root, path);
        let relative = if relative.is_empty() { ".".to_owned() } else { relative };
        // Tools rewrite these without a change of the package, or with paths of the machine.
        let is_tool_directory = relative.split('/').any(|it| matches!(it, ".git" | ".dart_tool"));
        match access {
            Access::Read if !relative.ends_with(PACKAGE_CONFIG) => _ = reads.paths.insert(relative),
            Access::List if !is_tool_directory => _ = reads.listed_directories.insert(relative),
            _ => {}
        }
    }
}

pub fn merge_reads(parts: impl IntoIterator<Item = FileReads>) -> FileReads {
    parts.into_iter().fold(FileReads::none(), |mut merged, part| {
        merged.paths.extend(part.paths);
        merged.listed_directories.extend(part.listed_directories);
        FileReads { is_complete: merged.is_complete && part.is_complete, ..merged }
    })
}

/// Removes the logs in `directory`, one per isolate, and returns their entries.
pub fn take_logs<Entry: DeserializeOwned>(directory: &Path) -> Vec<Vec<Entry>> {
    let take_log = |entry: std::fs::DirEntry| {
        let text = disk::read_text(&entry.path().join(LOG_FILE), disk::MAX_RESULTS_BYTES).ok()?;
        _ = std::fs::remove_dir_all(entry.path());
        // A killed process may have truncated the last line.
        Some(text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
    };
    directory.read_dir().into_iter().flatten().flatten().filter_map(take_log).collect()
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct DeclaredTest {
    /// With the names of its groups.
    pub name: String,
    /// The innermost call in the test file that led to the declaration.
    pub line: Option<usize>,
}

/// `None` unless the instrumented suite `file` printed `message`.
pub fn parse_declared_tests(message: &str, file: &str) -> Option<Vec<DeclaredTest>> {
    let (suite, tests): (String, _) =
        serde_json::from_str(message.strip_prefix(DECLARED_TESTS_PREFIX)?).ok()?;
    (suite == file).then_some(tests)
}
