//! Turns the failed tests of a run into findings at their declarations.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::json_reporter::{TestResult, parse_report};
use crate::finding::{Code, Finding, RelatedLocation};
use crate::fs::{disk, paths};
use crate::platform::Os;
use crate::process;
use crate::project::Package;
use crate::text::{LineIndex, Span};

const MAX_REPORTED_TESTS: usize = 100;
const MAX_ERROR_LINES: usize = 25;
const GLOBAL_CONFIG_VARIABLE: &str = "DART_TEST_CONFIG";
const REPORT_FILE: &str = "report.json";

/// A JSON file reporter for a command whose arguments are the user's. It is set in the global
/// configuration of `package:test`, so it also reaches a runner that a script starts, and yields to
/// a JSON file reporter in the arguments or in `dart_test.yaml`.
pub struct InjectedReporter(TempDir);

impl InjectedReporter {
    /// Returns `None` if the user has a global configuration, which this would replace.
    pub fn attach(command: &mut Command) -> Option<Self> {
        let (variable, name) = match Os::CURRENT {
            Os::Windows => ("LOCALAPPDATA", "DartTest.yaml"),
            _ => ("HOME", ".dart_test.yaml"),
        };
        if std::env::var_os(GLOBAL_CONFIG_VARIABLE).is_some()
            || std::env::var_os(variable).is_some_and(|it| Path::new(&it).join(name).exists())
        {
            return None;
        }
        let directory = process::create_temp_directory().ok()?;
        let [config_path, report_path] =
            ["config.yaml", REPORT_FILE].map(|name| directory.path().join(name));
        let config = serde_json::json!({"file_reporters": {"json": report_path.to_str()?}});
        std::fs::write(&config_path, config.to_string()).ok()?;
        command.env(GLOBAL_CONFIG_VARIABLE, config_path);
        Some(Self(directory))
    }

    /// Appends `--file-reporter` instead, for a `command` that is `dart test` or `flutter test`.
    pub fn attach_as_option(command: &mut Command) -> Option<Self> {
        let directory = process::create_temp_directory().ok()?;
        command
            .arg(format!("--file-reporter=json:{}", directory.path().join(REPORT_FILE).to_str()?));
        Some(Self(directory))
    }

    /// The tests of the last runner that the command has started, if any.
    pub fn read_tests(&self) -> Vec<TestResult> {
        let report = disk::read_text(&self.0.path().join(REPORT_FILE), disk::MAX_RESULTS_BYTES);
        parse_report(&report.unwrap_or_default())
    }
}

/// Returns a finding for each failed test in a file of `package`. `condition` follows "fails" in
/// the message, and the test's error is on the remaining lines.
pub fn report_failed_tests(
    package: &Package,
    tests: &[TestResult],
    code: Code,
    condition: &str,
) -> Vec<Finding> {
    let create_finding = |test: &TestResult| {
        let file = find_suite_file(package, &test.suite)?;
        let source = package.read_source(&file).ok()?;
        let lines = LineIndex::new(&source.text);
        let line = test.line.filter(|line| (1..=lines.line_count()).contains(line));
        let error_lines = test.error.iter().flat_map(|error| error.lines()).take(MAX_ERROR_LINES);
        let title = format!("the test \"{}\" fails{condition}", test.name.replace('\n', " "));
        let message = error_lines.fold(title, |message, line| message + "\n" + line);
        let finding = Finding::new(code, &file, message.trim_end());
        Some(finding.with_span(line.map(|line| lines.get_line_span(line))))
    };
    let failed_tests = tests.iter().filter(|test| test.failed);
    failed_tests.filter_map(create_finding).take(MAX_REPORTED_TESTS).collect()
}

/// The first failed test, for a finding that is located elsewhere.
pub fn locate_first_failure(package: &Package, tests: &[TestResult]) -> Option<RelatedLocation> {
    let findings = report_failed_tests(package, tests, Code::TestsFailed, "");
    let Finding { file, span, message, .. } = findings.into_iter().next()?;
    let message = message.lines().next()?.to_owned();
    Some(RelatedLocation { file, span: span.unwrap_or(Span::from_line(1)), message })
}

/// `flutter test` reports an absolute `suite`, which may be in a copy of the package.
fn find_suite_file(package: &Package, suite: &str) -> Option<String> {
    if !Path::new(suite).has_root() {
        return Some(paths::normalize(suite));
    }
    let mut suffixes = suite.match_indices('/').map(|(index, _)| &suite[index + 1..]);
    suffixes.find(|suffix| package.is_file(suffix)).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestProject;

    #[test]
    fn failed_test_is_reported_at_its_line_if_its_file_is_in_package() {
        let project = TestProject::new("", "=== test/a_test.dart\nmain() {\n  test('b');\n}\n");
        let report_failure = |suite: &str, line: usize| {
            let tests = parse_report(&format!(
                r#"{{"type": "suite", "suite": {{"id": 0, "path": "{suite}"}}}}
                {{"type": "testStart", "test": {{"id": 1, "suiteID": 0, "name": "passes"}}}}
                {{"type": "testStart", "test": {{"id": 2, "suiteID": 0, "name": "b", "line": {line}}}}}
                {{"type": "error", "testID": 2, "error": "Expected: 1\n"}}"#
            ));
            let findings = report_failed_tests(&project.package, &tests, Code::TestsFailed, " now");
            let describe = |it: &Finding| format!("{} {:?} {}", it.file, it.get_line(), it.message);
            findings.iter().map(describe).collect::<Vec<_>>()
        };
        for suite in ["test/a_test.dart", "./test/a_test.dart", "/copy/shop/test/a_test.dart"] {
            let expected = "test/a_test.dart Some(2) the test \"b\" fails now\nExpected: 1";
            assert_eq!(report_failure(suite, 2), [expected]);
        }
        assert!(report_failure("test/a_test.dart", 99)[0].contains(" None "));
        assert!(report_failure("test/other_test.dart", 2).is_empty());
    }
}
