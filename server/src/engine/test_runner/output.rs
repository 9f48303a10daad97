//! Interprets one run of the test command.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result};
use regex::Regex;

use crate::engine::limits::COMPILE_ERROR_PATTERN;
use crate::engine::state::SuiteBaseline;
use crate::mutation::report::Status;
use crate::process::{ProcessOutput, Termination};
use crate::toolchain::json_reporter::{TestResult, filter_by_file, is_same_file};

const NO_TESTS_RAN: Termination = Termination::Exit(79);

#[derive(Debug, Clone)]
pub struct TestRunOutput {
    pub process: ProcessOutput,
    /// `None` if the command writes no JSON report.
    pub tests: Option<Vec<TestResult>>,
}

impl TestRunOutput {
    /// Combines successive `starts` of the command, each on other test files, into the output of one
    /// start on all. Consumes `starts` only as far as needed.
    pub(super) fn merge_starts(
        starts: impl Iterator<Item = Result<Self>>,
        fail_fast: bool,
    ) -> Result<Self> {
        let mut merged: Option<Self> = None;
        for output in starts {
            let output = output?;
            // Merged with another start's failed test, this one would appear to be complete.
            if !output.is_complete() && output.process.termination != NO_TESTS_RAN {
                return Ok(output);
            }
            let should_stop = fail_fast && output.has_failed();
            match &mut merged {
                Some(merged) => merged.append_start(output),
                None => merged = Some(output),
            }
            if should_stop {
                break;
            }
        }
        merged.context("the test command was not started")
    }

    fn append_start(&mut self, next: Self) {
        let (has_failed, process) = (next.has_failed(), &mut self.process);
        if has_failed || process.termination == NO_TESTS_RAN {
            process.termination = next.process.termination;
        }
        // Errors quote the tail of the output, so a failure goes last.
        let has_earlier_failure = !has_failed && process.termination == Termination::Exit(1);
        let offset = if has_earlier_failure { 0 } else { process.output.len() };
        process.output.insert_str(offset, &next.process.output);
        process.duration += next.process.duration;
        process.cpu_time += next.process.cpu_time;
        process.peak_memory = process.peak_memory.max(next.process.peak_memory);
        self.tests = self.tests.take().zip(next.tests).map(|(old, new)| [old, new].concat());
    }

    /// Includes the synthetic tests of `file`.
    pub fn list_tests(&self, file: &str) -> Option<Vec<TestResult>> {
        Some(
            self.tests
                .as_ref()?
                .iter()
                .filter(|it| is_same_file(&it.suite, file))
                .cloned()
                .collect(),
        )
    }

    /// False if the run found no test, or exceeded a limit.
    pub fn has_failed(&self) -> bool {
        let termination = &self.process.termination;
        matches!(termination, Termination::Exit(code) if *code != 0) && *termination != NO_TESTS_RAN
    }

    /// Whether the report shows the result of each test file.
    pub fn is_complete(&self) -> bool {
        match self.process.termination {
            Termination::Exit(0) => true,
            NO_TESTS_RAN => self.tests.is_some(),
            Termination::Exit(1) => self.find_failed_test().is_some(),
            _ => false,
        }
    }

    /// An upper estimate of the CPU time of a run of only `files`.
    pub fn estimate_cpu_time(&self, files: &[&str]) -> Duration {
        let is_selected = |test: &&TestResult| files.iter().any(|it| is_same_file(&test.suite, it));
        let tests = self.tests.iter().flatten();
        let total_millis: u64 = tests.clone().map(|test| test.duration_millis).sum();
        let other_millis: u64 =
            tests.filter(|it| !is_selected(it)).map(|it| it.duration_millis).sum();
        self.process.cpu_time.mul_f64(1.0 - other_millis as f64 / total_millis.max(1) as f64)
    }

    pub(super) fn to_status(&self) -> (Status, Option<String>) {
        static COMPILE_ERROR: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(COMPILE_ERROR_PATTERN).expect("a valid pattern"));
        // A test can print anything, but it runs only after its file has compiled.
        let has_test_failed = self.tests.iter().flatten().any(|it| it.failed && !it.is_synthetic);
        match self.process.termination {
            Termination::Exit(0) => (Status::Survived, None),
            NO_TESTS_RAN if self.find_failed_test().is_none() => {
                (Status::Survived, Some("no test ran".into()))
            }
            Termination::Exit(_) => {
                match COMPILE_ERROR.find(&self.process.output).filter(|_| !has_test_failed) {
                    Some(error) => (Status::CompileError, Some(error.as_str().into())),
                    None => (Status::Killed, None),
                }
            }
            limit => (Status::Timeout, Some(format!("the test runner {limit}"))),
        }
    }

    /// The first test, `setUpAll`, `tearDownAll` or file load that failed.
    pub(super) fn find_failed_test(&self) -> Option<&TestResult> {
        self.tests.iter().flatten().find(|test| test.failed)
    }

    pub(super) fn was_killed_by_signal(&self) -> bool {
        matches!(self.process.termination, Termination::Exit(129..))
    }

    /// The indexes in `baseline` of the tests of `file` that failed. A mutant may add or remove
    /// tests, so they are matched by name.
    pub(super) fn find_failed_tests(&self, file: &str, baseline: &SuiteBaseline) -> Vec<usize> {
        let names: Vec<&String> = baseline.iter_tests().map(|test| &test.name).collect();
        let find_index = |(index, test): (usize, &TestResult)| {
            let same_index = (names.get(index) == Some(&&test.name)).then_some(index);
            same_index.or_else(|| names.iter().position(|it| **it == test.name))
        };
        let tests = filter_by_file(self.tests.as_deref().unwrap_or_default(), file).enumerate();
        tests.filter(|(_, test)| test.failed).filter_map(find_index).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each start is its exit code and whether its only test fails. Returns the merged exit code,
    /// output and `is_complete`.
    fn merge_starts(starts: &[(i32, bool)], fail_fast: bool) -> (Termination, String, bool) {
        let create_output = |(index, &(exit_code, failed)): (usize, &(i32, bool))| {
            let process = ProcessOutput {
                termination: Termination::Exit(exit_code),
                output: index.to_string(),
                duration: Duration::ZERO,
                peak_memory: 0,
                cpu_time: Duration::ZERO,
            };
            Ok(TestRunOutput {
                process,
                tests: Some(vec![TestResult { failed, ..TestResult::default() }]),
            })
        };
        let outputs = starts.iter().enumerate().map(create_output);
        let merged = TestRunOutput::merge_starts(outputs, fail_fast).unwrap();
        assert_eq!(merged.tests.as_ref().unwrap().len(), merged.process.output.len());
        (merged.process.termination, merged.process.output.clone(), merged.is_complete())
    }

    #[test]
    fn merge_starts_keeps_every_failure() {
        let (passed, failed, empty, crashed) = ((0, false), (1, true), (79, false), (1, false));
        for (starts, fail_fast, exit_code, output, is_complete) in [
            ([passed, failed, passed], false, 1, "201", true),
            ([passed, failed, passed], true, 1, "01", true),
            ([empty, passed, empty], true, 0, "012", true),
            ([empty, empty, empty], true, 79, "012", true),
            ([failed, crashed, passed], false, 1, "1", false),
        ] {
            let expected = (Termination::Exit(exit_code), output.to_owned(), is_complete);
            assert_eq!(merge_starts(&starts, fail_fast), expected, "{starts:?}");
        }
    }
}
