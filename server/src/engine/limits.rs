//! The limits that decide a mutant's status. The driver receives those it needs in each request.

use std::time::Duration;

use serde::Serialize;

/// The test runner's default timeout of a single test.
pub const DEFAULT_TEST_TIMEOUT: Duration = Duration::from_secs(30);
/// The wall-clock timeout of one run of a gate's tests, including virtual time.
pub const RUN_TIMEOUT: Duration = Duration::from_secs(600);
pub const VM_MEMORY_LIMIT: u64 = 850 << 20;

/// A probe's `cost` counts this much for one loop iteration.
const ITERATION_COST: u64 = 10;

/// The limits of each test from `first_test` on, in iterations.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LoopLimits {
    first_test: usize,
    /// The driver ends a loop whose state repeats. The unmutated tests must not get this far, since
    /// their loops may have state that no probe sees.
    cycle_check_iteration: u64,
    /// The driver ends a loop unless it observes progress.
    iteration_limit: u64,
}

/// `cumulative_costs` are those of an unmutated run, up to and including each test. They are rounded
/// up, so that few limits serve many tests.
pub fn compute_loop_limits(cumulative_costs: impl Iterator<Item = u64>) -> Vec<LoopLimits> {
    let create_limits = |(first_test, cost): (usize, u64)| {
        let iteration_count = (cost / ITERATION_COST).next_power_of_two();
        LoopLimits {
            first_test,
            cycle_check_iteration: (2 * iteration_count).max(50_000),
            iteration_limit: (100 * iteration_count).max(1_000_000),
        }
    };
    let mut limits = Vec::from_iter(cumulative_costs.enumerate().map(create_limits));
    limits.dedup_by_key(|it| it.iteration_limit);
    limits
}

/// Matches output that makes a failed test run a `CompileError`. Valid in both Rust and Dart.
pub const COMPILE_ERROR_PATTERN: &str = r"\.dart:\d+:\d+: Error: .*|Compilation failed.*";

/// The CPU time at which a mutant's run is a `Timeout`. It leaves the test runner time to fail a busy
/// test by its own `test_timeout`, and does not depend on the machine's load.
pub fn compute_cpu_time_limit(
    unmutated_time: Duration,
    test_timeout: Option<Duration>,
) -> Duration {
    3 * unmutated_time
        + test_timeout.unwrap_or(DEFAULT_TEST_TIMEOUT).min(RUN_TIMEOUT)
        + Duration::from_secs(5)
}

/// The memory limit of a mutant's run under the test runner, in bytes.
pub fn compute_runner_memory_limit(baseline_peak_memory: u64) -> u64 {
    2 * baseline_peak_memory + (1 << 30)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn costly_test_raises_only_later_loop_limits() {
        let limits = compute_loop_limits([0, 500, 10 << 20, 10 << 20].into_iter());
        let to_tuple =
            |it: &LoopLimits| (it.first_test, it.cycle_check_iteration, it.iteration_limit);
        assert_eq!(
            Vec::from_iter(limits.iter().map(to_tuple)),
            [(0, 50_000, 1_000_000), (2, 2 << 20, 100 << 20)]
        );
    }
}
