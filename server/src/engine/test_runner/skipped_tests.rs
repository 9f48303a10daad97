//! Finds the tests that the test runner skipped, or omitted from its report.

use crate::engine::observation::{DeclaredTest, parse_declared_tests};
use crate::finding::{Code, Finding};
use crate::text::LineIndex;
use crate::toolchain::json_reporter::{TestResult, filter_by_file};

/// `text` is the source of `file`.
pub fn find_skipped_tests(tests: &[TestResult], file: &str, text: &str) -> Vec<Finding> {
    let lines = LineIndex::new(text);
    let reported: Vec<&TestResult> = filter_by_file(tests, file).collect();
    let create_finding = |problem: &str, line: Option<usize>| {
        let message = format!("{problem}. Check its tags, `testOn` and dart_test.yaml");
        Finding::new(Code::TestSkipped, file, message)
            .with_span(line.map(|line| lines.get_line_span(line)))
    };
    if reported.is_empty() {
        return vec![create_finding("this file runs no test", None)];
    }
    let skipped = (reported.iter().filter(|test| test.skipped))
        .map(|test| create_finding(&format!("{:?} was skipped", test.name), test.line));
    // The runner loads a file once for each platform.
    let omitted = list_declarations(tests, file).map(|it| find_omitted_tests(it, &reported));
    let omitted = omitted.max_by_key(Vec::len).unwrap_or_default().into_iter().map(|test| {
        create_finding(&format!("the test runner filtered {:?} out", test.name), test.line)
    });
    skipped.chain(omitted).collect()
}

/// The tests that `file` declared, each time that it was loaded with instrumentation.
pub fn list_declarations(
    tests: &[TestResult],
    file: &str,
) -> impl Iterator<Item = Vec<DeclaredTest>> {
    let messages = tests.iter().flat_map(|test| &test.messages);
    messages.filter_map(move |message| parse_declared_tests(message, file))
}

/// Each reported test accounts for one declaration, preferably on its own line: names may repeat.
fn find_omitted_tests(
    mut declared: Vec<DeclaredTest>,
    reported: &[&TestResult],
) -> Vec<DeclaredTest> {
    let mut unmatched = reported.to_vec();
    for compares_lines in [true, false] {
        declared.retain(|test| {
            let is_match = |it: &&TestResult| {
                it.name == test.name && (!compares_lines || it.line == test.line)
            };
            unmatched.iter().position(is_match).map(|index| unmatched.remove(index)).is_none()
        });
    }
    declared
}
