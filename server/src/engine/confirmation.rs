//! Decides when repeated failures prove that a mutant, and not chance, fails the tests.

use super::state::{SuiteResult, SuiteState};
use crate::finding::{Code, Finding, Severity};
use crate::mutation::report::Status;
use crate::text::LineIndex;

/// The consecutive failures that confirm a kill by a flaky test, or by a test that failed before the
/// mutant's function ran.
const STRICT_FAILURE_COUNT: usize = 8;

/// One failed run of a mutant.
#[derive(Debug, PartialEq)]
pub struct Failure {
    pub suite_index: usize,
    /// `None` for a failure outside any test.
    pub test_name: Option<String>,
    /// `false` only if the run is known not to have entered the mutant's function.
    pub has_mutant_run: bool,
}

pub struct KillConfirmation<'a> {
    suites: &'a [SuiteState<'a>],
    failures: Vec<Failure>,
    /// The test whose repeated failure has confirmed the kill, unless it later proves flaky.
    pub provisional_killer: Option<String>,
}

impl<'a> KillConfirmation<'a> {
    pub fn new(suites: &'a [SuiteState<'a>]) -> Self {
        Self { suites, failures: Vec::new(), provisional_killer: None }
    }

    /// Returns whether the kill is confirmed. If not, the caller repeats the run.
    pub fn record_failure(&mut self, failure: Failure) -> bool {
        let suite = &self.suites[failure.suite_index];
        let is_flaky = failure.test_name.as_ref().is_some_and(|it| suite.is_flaky_test(it));
        let is_repeated = failure.has_mutant_run && !is_flaky && self.failures.contains(&failure);
        self.provisional_killer = failure.test_name.clone().filter(|_| is_repeated);
        self.failures.push(failure);
        is_repeated || self.failures.len() >= STRICT_FAILURE_COUNT
    }

    /// Completes the `result` of the last run. If that passed, the tests that failed in earlier runs
    /// are flaky.
    pub fn conclude(self, mut result: SuiteResult) -> SuiteResult {
        result.provisional_killer = self.provisional_killer;
        for failure in self.failures.into_iter().filter(|_| result.status == Status::Survived) {
            if let Some(name) = failure.test_name {
                result.reason = Some(format!("{name:?} failed, but passed when it was repeated"));
                self.suites[failure.suite_index].record_flaky_test(name);
            }
        }
        result
    }
}

/// A warning for each flaky test.
pub fn collect_flaky_findings(suite: &SuiteState) -> Vec<Finding> {
    let observations = suite.lock();
    let create_finding = |name: &String| {
        let message = format!(
            "{name:?} is flaky: it both failed and passed on the same code. It kills a mutant only \
             by failing {STRICT_FAILURE_COUNT} times in a row. Make it deterministic"
        );
        let mut tests = observations.baseline.iter().flat_map(|baseline| baseline.iter_tests());
        let line = tests.find(|test| test.name == *name).and_then(|test| test.line);
        let to_span = |line| LineIndex::new(suite.plan.file.get_text()).get_line_span(line);
        Finding::new(Code::TestFlaky, suite.get_path(), message)
            .with_span(line.map(to_span))
            .with_severity(Severity::Warning)
    };
    observations.flaky_tests.iter().map(create_finding).collect()
}
