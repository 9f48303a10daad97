//! Parses the output of the test runner's JSON reporter.

use std::collections::HashMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TestResult {
    /// The test file, as the runner names it.
    pub suite: String,
    pub name: String,
    /// The line of the declaration in the test file.
    pub line: Option<usize>,
    /// The 1-based column of the declaration.
    pub column: Option<usize>,
    pub skipped: bool,
    pub failed: bool,
    /// The message of the test's first error.
    pub error: Option<String>,
    /// The runner also reports the loading of a file, `setUpAll` and `tearDownAll` as tests.
    pub is_synthetic: bool,
    /// The lines that a synthetic test printed.
    pub messages: Vec<String>,
    pub duration_millis: u64,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
enum Event {
    Suite {
        suite: Suite,
    },
    TestStart {
        test: Test,
        #[serde(default)]
        time: u64,
    },
    TestDone {
        #[serde(rename = "testID")]
        test_id: u64,
        result: String,
        #[serde(default)]
        skipped: bool,
        #[serde(default)]
        time: u64,
    },
    Print {
        #[serde(rename = "testID")]
        test_id: u64,
        message: String,
    },
    /// It may follow the test's `TestDone`.
    Error {
        #[serde(rename = "testID")]
        test_id: u64,
        error: Option<String>,
    },
}

#[derive(Deserialize)]
struct Suite {
    id: u64,
    path: Option<String>,
}

#[derive(Deserialize)]
struct Test {
    id: u64,
    name: String,
    #[serde(rename = "suiteID")]
    suite_id: u64,
    #[serde(rename = "groupIDs")]
    group_ids: Option<Vec<u64>>,
    line: Option<usize>,
    column: Option<usize>,
    /// Set if `line` is in another file than the suite.
    root_line: Option<usize>,
    root_column: Option<usize>,
}

/// Returns the tests in the order in which they started. Other events and a truncated line are ignored.
pub fn parse_report(report: &str) -> Vec<TestResult> {
    let (mut suite_paths, mut test_indexes) = (HashMap::new(), HashMap::<u64, usize>::new());
    let (mut tests, mut start_times) = (Vec::<TestResult>::new(), Vec::new());
    for event in report.lines().filter_map(|line| serde_json::from_str(line).ok()) {
        match event {
            Event::Suite { suite } => {
                suite_paths.insert(suite.id, suite.path.unwrap_or_default().replace('\\', "/"));
            }
            Event::TestStart { test, time } => {
                start_times.push(time);
                test_indexes.insert(test.id, tests.len());
                tests.push(TestResult {
                    suite: suite_paths.get(&test.suite_id).cloned().unwrap_or_default(),
                    line: test.root_line.or(test.line),
                    column: test.root_column.or(test.column),
                    skipped: false,
                    failed: false,
                    error: None,
                    is_synthetic: test.group_ids.is_some_and(|ids| ids.is_empty())
                        || test.name.ends_with("(setUpAll)")
                        || test.name.ends_with("(tearDownAll)"),
                    name: test.name,
                    messages: Vec::new(),
                    duration_millis: 0,
                });
            }
            Event::TestDone { test_id, result, skipped, time } => {
                if let Some(&index) = test_indexes.get(&test_id) {
                    tests[index].skipped = skipped;
                    tests[index].duration_millis = time.saturating_sub(start_times[index]);
                    tests[index].failed |= result != "success";
                }
            }
            Event::Print { test_id, message } => {
                let test = test_indexes.get(&test_id).map(|&index| &mut tests[index]);
                if let Some(test) = test.filter(|test| test.is_synthetic) {
                    test.messages.push(message);
                }
            }
            Event::Error { test_id, error } => {
                if let Some(&index) = test_indexes.get(&test_id) {
                    let test = &mut tests[index];
                    (test.failed, test.error) = (true, test.error.take().or(error));
                }
            }
        }
    }
    tests
}

/// Whether the runner's `suite` path names `file`. `flutter test` reports an absolute path.
pub fn is_same_file(suite: &str, file: &str) -> bool {
    suite.strip_suffix(file).is_some_and(|prefix| {
        prefix.is_empty() || prefix.ends_with('/') && Path::new(prefix).has_root()
    })
}

/// The tests that `file` declares.
pub fn filter_by_file<'a>(
    tests: &'a [TestResult],
    file: &'a str,
) -> impl Iterator<Item = &'a TestResult> {
    tests.iter().filter(move |test| is_same_file(&test.suite, file) && !test.is_synthetic)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_passing_test(id: usize, suite: &str) -> String {
        format!(
            r#"{{"type": "suite", "suite": {{"id": {id}, "path": "{suite}"}}}}
            {{"type": "testStart", "test": {{"id": {id}, "suiteID": {id}, "name": "{id}"}}}}
            {{"type": "testDone", "testID": {id}, "result": "success"}}
            "#
        )
    }

    #[test]
    fn filter_by_file_accepts_prefix_only_if_absolute() {
        let suites = ["test/a_test.dart", "test/test/a_test.dart", "/shop/test/a_test.dart"];
        let report: String =
            (0..).zip(suites).map(|(id, it)| format_passing_test(id, it)).collect();
        let tests = parse_report(&report);
        let names: Vec<&str> = filter_by_file(&tests, suites[0]).map(|test| &*test.name).collect();
        assert_eq!(names, ["0", "2"]);
    }

    #[test]
    fn parse_report_fails_test_with_error_after_completion() {
        let report = format_passing_test(1, "a_test.dart") + r#"{"type": "error", "testID": 1}"#;
        assert!(parse_report(&report)[0].failed);
    }

    #[test]
    fn parse_report_keeps_first_error_message() {
        let errors = r#"{"type": "error", "testID": 1, "error": "first"}
            {"type": "error", "testID": 1, "error": "second"}"#;
        let tests = parse_report(&(format_passing_test(1, "a_test.dart") + errors));
        assert_eq!(tests[0].error.as_deref(), Some("first"));
    }
}
