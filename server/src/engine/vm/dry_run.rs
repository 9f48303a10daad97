//! The unmutated runs of one test file. They measure its coverage and cost, and verify that each
//! optimization preserves the tests' behavior.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::worker::{RunTarget, Worker};
use crate::engine::driver::{DriverRequest, DriverResponse, RunStatus, TestCoverage};
use crate::engine::fallback::FallbackReason;
use crate::engine::limits::{LoopLimits, RUN_TIMEOUT, compute_cpu_time_limit, compute_loop_limits};
use crate::engine::plan::{Fallback, Strategy, compute_hash};
use crate::engine::state::{MutantId, SuiteCoverage};
use crate::project::{Package, lock_ignoring_poison};
use crate::run_context::RunEvent;

/// A failed dry run is repeated, to tell a flaky test from one that always fails in the driver.
const MAX_RETRIES: usize = 3;
/// A selection needs a dry run of its own, so it must save at least this much per mutant.
const SELECTION_SAVING_THRESHOLD: Duration = Duration::from_millis(5);
const MIN_ANNOUNCED_DURATION: Duration = Duration::from_secs(5);
/// The approximate overhead of declaring and of running a test, in the unit of a probe's cost.
const DECLARATION_COST: u64 = 200;
const TEST_COST: u64 = 2000;

pub struct DryRun {
    pub suite_index: usize,
    pub tests: Vec<TestCoverage>,
    /// For each test, the cost of the whole run without the later tests.
    cumulative_costs: Vec<u64>,
    total_cost: u64,
    pub loop_limits: Vec<LoopLimits>,
    pub duration: Duration,
    use_virtual_time: bool,
    cpu_time_limit: Duration,
    /// No variable is visible to two tests, and no test left a timer that could affect another.
    pub has_independent_tests: bool,
    verified_selections: Mutex<HashMap<Vec<usize>, bool>>,
}

impl DryRun {
    /// Records the test file's coverage. Returns `None` if the file has fallen back instead.
    pub fn execute(worker: &mut Worker, suite_index: usize) -> Result<Option<Self>> {
        let (run, strategy) = (worker.config.run, worker.config.strategy);
        let (suite, entry_index) = (&run.suites[suite_index], worker.program.suites[&suite_index]);
        let start_time = Instant::now();
        let Some(mut response) = run_unmutated(worker, suite_index, entry_index, false)? else {
            return Ok(None);
        };
        let duration = start_time.elapsed();
        let mut use_virtual_time = suite.plan.supports_virtual_time
            && strategy == Strategy::Isolate
            && !response.has_accessed_files;
        // Otherwise only mutants can have delays, so there is nothing to verify.
        if use_virtual_time && response.has_delays {
            let request = create_request(entry_index, true);
            let virtual_response = worker.send_request(create_target(suite_index), &request)?;
            use_virtual_time = virtual_response.has_same_coverage(&response.tests);
            if use_virtual_time {
                response = virtual_response;
            }
        }
        let mut observations = suite.lock();
        observations.has_filtered_tests = response.has_filtered_tests;
        observations.tests_hash = Some(compute_hash(list_tests(&response)));
        observations.dry_run_tests = Some(list_tests(&response));
        // The driver sees no probe in another isolate or process.
        if strategy == Strategy::Isolate || !suite.plan.file.observation.may_bypass_observer {
            observations.coverage = Some(to_coverage(&response).into());
        }
        drop(observations);

        if let Some(note) = describe_slowest_test(suite.get_path(), &response.tests) {
            run.context.emit_event(RunEvent::Note(&note));
        }

        let has_independent_tests = !response.has_leftover_timer
            && !response.has_accessed_files
            && strategy == Strategy::Isolate
            && suite.plan.count_isolated_tests() == Some(response.tests.len());
        let DriverResponse { tests, cost: total_cost, .. } = response;
        let mut cost = total_cost - tests.iter().map(|test| test.cost).sum::<u64>();
        let add_cost = |test: &TestCoverage| {
            cost += test.cost;
            cost
        };
        let cumulative_costs: Vec<u64> = tests.iter().map(add_cost).collect();
        let timeouts = tests.iter().map(|test| test.timeout_millis.map(Duration::from_millis));
        let test_timeout = timeouts.chain([suite.plan.annotations.test_timeout]).max().flatten();
        Ok(Some(Self {
            suite_index,
            loop_limits: compute_loop_limits(cumulative_costs.iter().copied().chain([total_cost])),
            cumulative_costs,
            tests,
            total_cost,
            duration,
            use_virtual_time,
            cpu_time_limit: compute_cpu_time_limit(duration, test_timeout),
            has_independent_tests,
            verified_selections: Mutex::default(),
        }))
    }

    /// Runs the unmutated tests at `entry_index` again. The test file falls back unless they pass.
    pub fn repeat_suite(&self, worker: &mut Worker, entry_index: usize) -> Result<()> {
        let response = run_unmutated(worker, self.suite_index, entry_index, self.use_virtual_time)?;
        let expected = self.tests.iter().map(|test| (test.name.clone(), test.passed));
        if response.is_some_and(|response| !list_tests(&response).into_iter().eq(expected)) {
            let reason = FallbackReason::DryRunFailed("it ran other tests than before".into());
            worker.config.run.suites[self.suite_index]
                .record_fallback(Strategy::TestRunner, reason);
        }
        Ok(())
    }

    /// Executes `request` with the verified optimizations.
    pub fn run_tests(
        &self,
        worker: &mut Worker,
        mutant: Option<MutantId>,
        request: &DriverRequest,
    ) -> Result<DriverResponse> {
        let use_virtual_time = self.use_virtual_time && !request.requires_real_time;
        let target = RunTarget {
            suite_index: self.suite_index,
            mutant,
            cpu_time_limit: self.cpu_time_limit,
        };
        worker.send_request(target, &DriverRequest { use_virtual_time, ..request.clone() })
    }

    /// Runs the unmutated tests in `selection`.
    pub fn run_selection(
        &self,
        worker: &mut Worker,
        selection: Vec<usize>,
    ) -> Result<DriverResponse> {
        let request = create_request(worker.program.suites[&self.suite_index], false);
        self.run_tests(worker, None, &DriverRequest { selected_tests: Some(selection), ..request })
    }

    /// Whether the tests in `selection` pass alone, with the same coverage as in the whole file.
    pub fn verify_selection(&self, worker: &mut Worker, selection: &[usize]) -> Result<bool> {
        if let Some(&is_valid) = lock_ignoring_poison(&self.verified_selections).get(selection) {
            return Ok(is_valid);
        }
        let expected = selection.iter().map(|&index| &self.tests[index]);
        let is_valid = self.run_selection(worker, selection.to_vec())?.has_same_coverage(expected);
        let mut verified = lock_ignoring_poison(&self.verified_selections);
        Ok(*verified.entry(selection.to_vec()).or_insert(is_valid))
    }

    /// Whether `selection` saves half of the time of the first `test_count` tests, and at least
    /// `SELECTION_SAVING_THRESHOLD`.
    pub fn is_selection_worthwhile(&self, selection: &[usize], test_count: usize) -> bool {
        let get_duration = |index: usize| Duration::from_micros(self.tests[index].duration_micros);
        let selected_time: Duration = selection.iter().copied().map(get_duration).sum();
        let total_time: Duration = (0..test_count).map(get_duration).sum();
        total_time >= (2 * selected_time).max(selected_time + SELECTION_SAVING_THRESHOLD)
    }

    /// Whether the tests spend over a second, and most of their time, waiting for real timers.
    pub fn is_timer_bound(&self) -> bool {
        let total_micros: u64 = self.tests.iter().map(|test| test.duration_micros).sum();
        let timer_micros: u64 =
            self.tests.iter().map(|it| it.timer_micros.min(it.duration_micros)).sum();
        !self.use_virtual_time && timer_micros > 1_000_000 && timer_micros > total_micros * 3 / 4
    }

    /// The cost of a run up to and including `last_test`. It does not depend on the machine's load,
    /// so that the order of test files, and with it a mutant's killer, is the same in each run.
    pub fn estimate_cost(&self, last_test: usize) -> u64 {
        let cost = self.cumulative_costs.get(last_test).unwrap_or(&self.total_cost);
        let run_count = if self.has_independent_tests { 1 } else { last_test + 1 };
        cost + self.tests.len() as u64 * DECLARATION_COST + run_count as u64 * TEST_COST
    }
}

/// The slower strategy that a trapped run needs.
pub fn interpret_trap(package: &Package, response: &DriverResponse) -> Fallback {
    match response.trap.clone() {
        Some((api, file)) => (Strategy::for_api(package, &api), FallbackReason::Api { api, file }),
        None => (
            Strategy::without_isolates(package),
            FallbackReason::Inconclusive(response.summarize_reason()),
        ),
    }
}

/// `None` unless `tests` take long enough to dominate a run.
fn describe_slowest_test(path: &str, tests: &[TestCoverage]) -> Option<String> {
    let duration = Duration::from_micros(tests.iter().map(|test| test.duration_micros).sum());
    let slowest = tests.iter().max_by_key(|test| test.duration_micros)?;
    (duration >= MIN_ANNOUNCED_DURATION).then(|| {
        format!(
            "{path} takes {} s, and runs again for each survivor that it covers. Its slowest test is {:?}",
            duration.as_secs(),
            slowest.name
        )
    })
}

fn create_target(suite_index: usize) -> RunTarget {
    RunTarget { suite_index, mutant: None, cpu_time_limit: RUN_TIMEOUT }
}

fn create_request(entry_index: usize, use_virtual_time: bool) -> DriverRequest {
    DriverRequest {
        suite_index: entry_index,
        collect_coverage: true,
        use_virtual_time,
        ..Default::default()
    }
}

fn list_tests(response: &DriverResponse) -> Vec<(String, bool)> {
    response.tests.iter().map(|test| (test.name.clone(), test.passed)).collect()
}

fn to_coverage(response: &DriverResponse) -> SuiteCoverage {
    let outside = response.probes.iter().flatten().chain(&response.probes_outside_tests);
    let tests = response.tests.iter().enumerate();
    let inside =
        tests.flat_map(|(index, test)| test.probes.iter().map(move |&it| (it, Some(index))));
    SuiteCoverage::new(outside.map(|&probe| (probe, None)).chain(inside), true)
}

/// Returns `None`, and makes the test file fall back, unless the tests pass.
fn run_unmutated(
    worker: &mut Worker,
    suite_index: usize,
    entry_index: usize,
    use_virtual_time: bool,
) -> Result<Option<DriverResponse>> {
    let (run, mut failed_names) = (worker.config.run, Vec::new());
    let suite = &run.suites[suite_index];
    loop {
        let request = create_request(entry_index, use_virtual_time);
        let response = worker.send_request(create_target(suite_index), &request)?;
        if response.is_success() {
            failed_names.into_iter().for_each(|name| suite.record_flaky_test(name));
            return Ok(Some(response));
        }
        let (strategy, reason) = match (response.status, &response.running_test_name) {
            (RunStatus::Completed | RunStatus::SetupFailed, Some(name))
                if failed_names.len() < MAX_RETRIES =>
            {
                failed_names.push(name.clone());
                continue;
            }
            (RunStatus::Trapped, _) => interpret_trap(run.package, &response),
            _ => (Strategy::TestRunner, FallbackReason::DryRunFailed(response.summarize_reason())),
        };
        suite.record_fallback(strategy, reason);
        return Ok(None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slowest_test_is_named_only_in_slow_file() {
        let tests = [("a", 1), ("b", 3), ("c", 2)].map(|(name, seconds)| TestCoverage {
            name: name.into(),
            duration_micros: seconds * 1_000_000,
            ..TestCoverage::default()
        });
        assert_eq!(describe_slowest_test("a_test.dart", &tests[..2]), None);
        let note = describe_slowest_test("a_test.dart", &tests).unwrap();
        assert!(note.starts_with("a_test.dart takes 6 s") && note.ends_with(r#"is "b""#), "{note}");
    }
}
