//! The embedded Dart driver (`server/driver/`) and its request and response types.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::limits::{COMPILE_ERROR_PATTERN, LoopLimits, RUN_TIMEOUT};

pub const DRIVER_PACKAGE: &str = "dart_gates_driver";
pub const PROBE_URI: &str = "package:dart_gates_driver/probe.dart";
pub const HOST_URI: &str = "package:dart_gates_driver/host.dart";

macro_rules! embed_libraries {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../driver/lib/", $name)))),*] };
}

/// Each library's path in `lib/` and its text.
pub const DRIVER_LIBRARIES: &[(&str, &str)] = embed_libraries!(
    "access_policy.dart",
    "clock.dart",
    "file_observer.dart",
    "host.dart",
    "loop_monitor.dart",
    "loop_state.dart",
    "mirror.dart",
    "probe.dart",
    "process_guard.dart",
    "request.dart",
    "suite_run.dart"
);

/// The libraries that tests import under the test runner.
pub const OBSERVER_LIBRARIES: &[(&str, &str)] = embed_libraries!(
    "access_policy.dart",
    "file_observer.dart",
    "mirror.dart",
    "runner_probe.dart",
    "test_observer.dart"
);

const SCAFFOLDING: &str = include_str!("../../driver/plain/test_core/test_core.dart");

/// Each library of a package that the driver replaces: the package, its path in `lib/`, its text.
pub const REPLACED_LIBRARIES: &[(&str, &str, &str)] = &[
    (
        "flutter_test",
        "flutter_test.dart",
        include_str!("../../driver/plain/flutter_test/flutter_test.dart"),
    ),
    ("test_core", "test_core.dart", SCAFFOLDING),
    ("test_core", "scaffolding.dart", SCAFFOLDING),
    ("test_core", "src/scaffolding.dart", SCAFFOLDING),
];

/// One run of one test file. `driver/lib/request.dart` parses it, together with [`SuiteSettings`].
#[derive(Debug, Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DriverRequest {
    /// The index of the test file, or of its copy, in the program.
    pub suite_index: usize,
    /// In its file.
    pub mutant_index: Option<usize>,
    /// The probe that selects the mutant.
    pub mutated_probe: Option<usize>,
    /// The indexes of the tests to run. `None` runs all.
    pub selected_tests: Option<Vec<usize>>,
    /// Sorted by test. Empty for no limits.
    pub loop_limits: Vec<LoopLimits>,
    pub continue_after_failure: bool,
    pub failure_repeat: FailureRepeat,
    /// What a new isolate or process costs. A test that takes longer is not repeated in its isolate.
    pub restart_cost_millis: u64,
    pub collect_coverage: bool,
    pub use_virtual_time: bool,
    /// The mutant's replacement may read the clock, which would expose virtual time.
    #[serde(skip)]
    pub requires_real_time: bool,
}

/// What all requests for one test file have in common.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SuiteSettings<'a> {
    pub test_file: &'a str,
    pub test_timeout_millis: Option<u64>,
    pub retry_count: Option<u32>,
    pub probe_count: usize,
    pub file_access: FileAccess,
    pub observer_directory: String,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum FileAccess {
    /// The tests import no library with process state.
    None,
    /// Any use of process state other than a read is trapped.
    ReadOnly,
    Sandbox,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Access {
    Read,
    List,
    /// The previous content, if any, was not read.
    #[serde(alias = "modify")]
    Write,
    /// In a log, the path is the test file that made the accesses.
    TestFile,
}

/// How the driver repeats a failed test in the same isolate, which is cheaper than a new one.
#[derive(Debug, Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum FailureRepeat {
    #[default]
    Never,
    /// For tests that share no state.
    Directly,
    /// The test must first pass with the mutant inactive, so that leftover state is not the cause.
    AfterUnmutatedPass,
}

impl DriverRequest {
    /// The driver prefixes its response with `token`, which tests cannot know.
    pub fn to_json_line(&self, token: &str, settings: &SuiteSettings) -> String {
        let mut message = json!(self);
        for (key, value) in json!(settings).as_object().into_iter().flatten() {
            message[key] = value.clone();
        }
        message["token"] = token.into();
        message["runTimeoutMillis"] = json!(RUN_TIMEOUT.as_millis());
        message["compileErrorPattern"] = COMPILE_ERROR_PATTERN.into();
        message.to_string()
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct DriverResponse {
    pub status: RunStatus,
    pub reason: String,
    pub failed_tests: Vec<usize>,
    /// The test that started last.
    pub running_test: Option<usize>,
    /// Also set for a `setUpAll` or a `tearDownAll`, which has no index.
    pub running_test_name: Option<String>,
    /// Whether the test runner's timeout would certainly fail `running_test`.
    pub has_fatal_timeout: bool,
    /// The timeout of `running_test`. `None` if it has none, or if `main` is still running.
    pub timeout_millis: Option<u64>,
    /// Whether any timer had a positive duration.
    pub has_delays: bool,
    /// Whether any test ended while a timer was pending.
    pub has_leftover_timer: bool,
    /// Whether the failed test failed again in its isolate. `None` if it was not repeated.
    pub has_repeat_failed: Option<bool>,
    /// Whether the request's `mutated_probe` was reached.
    pub has_mutant_run: bool,
    pub skipped_micros: u64,
    /// Whether the extra frames of mutant schemata may have overflowed the stack.
    pub has_deep_recursion: bool,
    pub failed_after_stopwatch_read: bool,
    /// Whether the loop that ended the run had returned to an earlier state.
    pub has_cycle: bool,
    pub cost: u64,
    pub tests: Vec<TestCoverage>,
    /// The probes that were hit before some test, but in none.
    pub probes_outside_tests: Vec<usize>,
    /// The other probes that are not in `tests`. `None` if the isolate did not report them.
    pub probes: Option<Vec<usize>>,
    /// Absolute paths, under [`FileAccess::ReadOnly`].
    pub reads: Vec<(Access, PathBuf)>,
    pub has_accessed_files: bool,
    /// Whether `testOn` excludes a declared test.
    pub has_filtered_tests: bool,
    /// The API and the file of the trap that ended the run.
    pub trap: Option<(String, String)>,
    /// The failure's text, under [`FileAccess::Sandbox`].
    pub error: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RunStatus {
    Completed,
    /// `main`, a `setUpAll` or a `tearDownAll` failed.
    SetupFailed,
    IterationLimit,
    /// No pending event can complete the running test before its timeout.
    Blocked,
    TimedOut,
    /// The tests were about to use process state.
    Trapped,
    /// The tests were about to access a file in virtual time.
    RequiresRealTime,
    /// Only the test runner can determine the mutant's status.
    #[default]
    Inconclusive,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TestCoverage {
    pub name: String,
    pub passed: bool,
    pub duration_micros: u64,
    pub cost: u64,
    pub timeout_millis: Option<u64>,
    /// The total duration of the test's timers that fired.
    pub timer_micros: u64,
    /// Sorted.
    pub probes: Vec<usize>,
}

impl DriverResponse {
    pub fn parse(json: &str) -> Result<Self> {
        serde_json::from_str(json).context("the driver sent a malformed response")
    }

    pub fn with_reason(status: RunStatus, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into(), ..Self::default() }
    }

    pub fn is_success(&self) -> bool {
        self.status == RunStatus::Completed && self.failed_tests.is_empty()
    }

    pub fn summarize_reason(&self) -> String {
        self.reason.lines().next().map_or_else(|| format!("{:?}", self.status), str::to_owned)
    }

    /// Whether this run passed with exactly the `expected` tests, each with the same probes and cost.
    pub fn has_same_coverage<'t>(
        &'t self,
        expected: impl IntoIterator<Item = &'t TestCoverage>,
    ) -> bool {
        let to_key = |test: &'t TestCoverage| (&test.name, test.passed, &test.probes, test.cost);
        self.is_success() && self.tests.iter().map(to_key).eq(expected.into_iter().map(to_key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_reports_malformed_response() {
        let error = DriverResponse::parse(r#"{"status": "complete"#).unwrap_err();
        assert!(format!("{error:#}").starts_with("the driver sent a malformed response: EOF"));
    }
}
