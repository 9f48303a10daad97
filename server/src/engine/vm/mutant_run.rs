//! Executes one mutant in one test file, and maps the driver's responses to the test runner's
//! statuses.

use anyhow::Result;

use super::dry_run::{DryRun, interpret_trap};
use super::worker::Worker;
use crate::dart::clock;
use crate::dart::schemata::traps::may_name_trapped_api;
use crate::engine::build::{CompiledMutant, Selector};
use crate::engine::confirmation::{Failure, KillConfirmation};
use crate::engine::driver::{DriverRequest, DriverResponse, FailureRepeat, RunStatus};
use crate::engine::fallback::FallbackReason;
use crate::engine::plan::Strategy;
use crate::engine::state::{CoveringTests, Optimization, SuiteResult};
use crate::mutation::report::Status;
use crate::project::Package;

const ISOLATE_START_MILLIS: u64 = 5;
const PROCESS_START_MILLIS: u64 = 100;

pub struct MutantRun<'r, 'a> {
    pub worker: &'r mut Worker<'a>,
    pub mutant: &'r CompiledMutant,
    pub dry_run: &'r DryRun,
    pub covering_tests: CoveringTests<'r>,
    /// Whether more mutants run concurrently than there are cores.
    pub is_oversubscribed: bool,
}

impl MutantRun<'_, '_> {
    /// Records a result, or leaves the run to the test runner or to file copies.
    pub fn execute(&mut self) -> Result<()> {
        let (run, id) = (self.worker.config.run, self.mutant.id);
        let (suite_index, strategy) = (self.dry_run.suite_index, self.worker.config.strategy);
        let defer = |reason| {
            run.defer_to_runner(id, (suite_index, strategy), reason);
            Ok(())
        };
        // The mutant replaces code together with its trap.
        if strategy == Strategy::Isolate
            && run.suites[suite_index].plan.may_use_process_state
            && may_name_trapped_api(&run.get_mutant(id).replacement)
            && run
                .instrumenter
                .sources
                .files
                .get(run.get_path(id))
                .is_some_and(|it| it.scan.schema.has_rewrites())
        {
            return defer(FallbackReason::NamesTrappedApi);
        }
        let mut request = self.create_request()?;
        let mut confirmation = KillConfirmation::new(run.suites);
        let (status, reason, response) = loop {
            let response = self.run_tests(&mut request)?;
            let (status, reason) = match interpret_response(run.package, &response) {
                Ok(result) => result,
                Err(reason) => return defer(reason),
            };
            if status == Status::Killed
                && response.has_deep_recursion
                && request.mutated_probe.is_some()
            {
                run.lock_mutant(id).requires_file_copies = true;
                return Ok(());
            }
            if status != Status::Killed
                || self.confirm_kill(&mut confirmation, &request, &response)?
            {
                break (status, reason, response);
            }
        };
        let is_killed = status == Status::Killed;
        if is_killed && self.is_oversubscribed && !self.passes_under_load(&response)? {
            return defer(FallbackReason::UnconfirmedUnderLoad);
        }
        // A time limit depends on the machine. In a process, the driver does not see all code.
        let probes = response.probes.as_deref().filter(|_| strategy == Strategy::Isolate);
        let dependencies = (response.status != RunStatus::TimedOut)
            .then(|| self.worker.config.store.hashes.list_dependencies(suite_index, probes));
        let last_test = response.running_test.map(|it| self.clamp_test_index(it));
        let mut killers = Vec::from_iter(last_test.filter(|_| status != Status::Survived));
        let selected_tests = request.selected_tests.clone().filter(|_| status == Status::Survived);
        if run.options.idle_tests && status != Status::Survived {
            killers.extend(self.find_later_killers(request, response)?);
        }
        let result = SuiteResult::new(suite_index, strategy, status);
        let result = SuiteResult { reason, killers, selected_tests, dependencies, ..result };
        run.record_result(id, confirmation.conclude(result));
        Ok(())
    }

    /// A mutant may declare additional tests, which map to the file's last index.
    fn clamp_test_index(&self, test: usize) -> usize {
        test.min(self.dry_run.tests.len().saturating_sub(1))
    }

    fn record_optimization(&self, optimization: Optimization) {
        let id = self.mutant.id;
        self.worker.config.run.get_target(id).record_optimization(optimization, id.index);
    }

    /// Selects the whole test file, since any test can change what a later one in its isolate sees.
    /// Only among independent tests does it select single ones.
    fn create_request(&mut self) -> Result<DriverRequest> {
        let (run, dry_run, id) = (self.worker.config.run, self.dry_run, self.mutant.id);
        let selected_tests = match self.covering_tests {
            CoveringTests::Some(tests)
                if dry_run.has_independent_tests
                    && dry_run.is_selection_worthwhile(tests, dry_run.tests.len())
                    && dry_run.verify_selection(self.worker, tests)? =>
            {
                Some(tests.to_vec())
            }
            _ => None,
        };
        let (entries, mutated_probe, form) = match &self.mutant.selector {
            Selector::Probe(probe) => {
                (&self.worker.program.suites, Some(*probe), Optimization::Schemata)
            }
            Selector::FileCopies(entries) => (entries, None, Optimization::FileCopies),
        };
        let optimizations = [
            Some(form),
            selected_tests.as_ref().map(|_| Optimization::TestSelection),
            self.is_oversubscribed.then_some(Optimization::Oversubscription),
            self.worker.snapshot.map(|_| Optimization::Snapshot),
        ];
        optimizations.into_iter().flatten().for_each(|it| self.record_optimization(it));
        Ok(DriverRequest {
            suite_index: entries[&dry_run.suite_index],
            mutant_index: Some(id.index),
            mutated_probe,
            loop_limits: dry_run.loop_limits.clone(),
            selected_tests,
            failure_repeat: match (dry_run.has_independent_tests, mutated_probe) {
                (true, _) => FailureRepeat::Directly,
                // A static initializer and file copies cannot deactivate their mutant.
                (false, Some(_)) if !run.get_placement(id).is_static => {
                    FailureRepeat::AfterUnmutatedPass
                }
                (false, _) => FailureRepeat::Never,
            },
            restart_cost_millis: match self.worker.config.strategy {
                Strategy::Isolate => ISOLATE_START_MILLIS,
                _ => PROCESS_START_MILLIS,
            },
            requires_real_time: clock::may_read_clock(&run.get_mutant(id).replacement),
            ..DriverRequest::default()
        })
    }

    fn send_request(&mut self, request: &DriverRequest) -> Result<DriverResponse> {
        let response = self.dry_run.run_tests(self.worker, Some(self.mutant.id), request)?;
        if response.skipped_micros > 0 {
            self.record_optimization(Optimization::VirtualTime);
        }
        Ok(response)
    }

    /// Repeats `request` with all tests if a timer is left: in the real order, it could fire during a
    /// test that was not selected.
    fn run_tests(&mut self, request: &mut DriverRequest) -> Result<DriverResponse> {
        let response = self.send_request(request)?;
        if response.has_leftover_timer && request.selected_tests.take().is_some() {
            return self.send_request(request);
        }
        Ok(response)
    }

    /// Records a failure. Unless the driver has repeated it, tries the failed test alone.
    fn confirm_kill(
        &mut self,
        confirmation: &mut KillConfirmation,
        request: &DriverRequest,
        response: &DriverResponse,
    ) -> Result<bool> {
        let (dry_run, suite_index) = (self.dry_run, self.dry_run.suite_index);
        let suite = &self.worker.config.run.suites[suite_index];
        // Without a probe, the mutant may have run in a file copy or in another process.
        let has_mutant_run = response.has_mutant_run
            || request.mutated_probe.is_none()
            || self.worker.sandbox.is_some() && suite.plan.file.observation.may_bypass_observer;
        let test_name = &response.running_test_name;
        // Among dependent tests, the state that the failure left can also make its repeat pass.
        if response.has_repeat_failed == Some(false)
            && dry_run.has_independent_tests
            && let Some(name) = test_name
        {
            suite.record_flaky_test(name.clone());
        }
        let create_failure =
            || Failure { suite_index, test_name: test_name.clone(), has_mutant_run };
        if confirmation.record_failure(create_failure())
            || response.has_repeat_failed == Some(true)
                && confirmation.record_failure(create_failure())
        {
            return Ok(true);
        }
        let Some(test) = response.running_test.filter(|&test| {
            has_mutant_run
                && test < dry_run.tests.len()
                && !matches!(self.covering_tests, CoveringTests::Some(tests) if !tests.contains(&test))
                && test_name.as_ref().is_some_and(|name| !suite.is_flaky_test(name))
                && dry_run.is_selection_worthwhile(&[test], test + 1)
        }) else {
            return Ok(false);
        };
        if !dry_run.verify_selection(self.worker, &[test])? {
            return Ok(false);
        }
        self.record_optimization(Optimization::TestSelection);
        let request = DriverRequest {
            selected_tests: Some(vec![test]),
            failure_repeat: FailureRepeat::Never,
            ..request.clone()
        };
        let repeated = self.send_request(&request)?;
        let is_same_failure = !repeated.is_success()
            && (repeated.status, &repeated.running_test_name) == (response.status, test_name);
        Ok(is_same_failure && confirmation.record_failure(create_failure()))
    }

    /// Other VMs may have delayed a failed test that has timers, so it must pass unmutated under the
    /// same load.
    fn passes_under_load(&mut self, response: &DriverResponse) -> Result<bool> {
        let test = response.failed_tests.first().map(|&test| self.clamp_test_index(test));
        let Some(test) = test.filter(|&it| self.dry_run.tests[it].timer_micros > 0) else {
            return Ok(true);
        };
        let first_test =
            if self.dry_run.verify_selection(self.worker, &[test])? { test } else { 0 };
        Ok(self.dry_run.run_selection(self.worker, (first_test..=test).collect())?.is_success())
    }

    /// Continues past each failure while some later test has not yet detected any mutant.
    fn find_later_killers(
        &mut self,
        first_request: DriverRequest,
        mut response: DriverResponse,
    ) -> Result<Vec<usize>> {
        let (target, dry_run) = (self.worker.config.run.get_target(self.mutant.id), self.dry_run);
        let mut request = DriverRequest { continue_after_failure: true, ..first_request };
        let mut killers = Vec::new();
        while let Some(last_test) = response.running_test {
            let tests =
                request.selected_tests.get_or_insert_with(|| (0..dry_run.tests.len()).collect());
            let mut summary = target.lock_summary();
            summary.detecting_tests.insert((dry_run.suite_index, last_test));
            let mut later_tests = tests.iter().filter(|&&test| test > last_test);
            if later_tests
                .all(|&test| summary.detecting_tests.contains(&(dry_run.suite_index, test)))
            {
                break;
            }
            drop(summary);
            if response.status != RunStatus::Completed {
                tests.retain(|&test| test != last_test);
            }
            response = self.send_request(&request)?;
            killers.extend(response.failed_tests.iter().filter(|&&test| test > last_test));
            let is_hung = matches!(response.status, RunStatus::IterationLimit | RunStatus::Blocked);
            response.running_test = response.running_test.filter(|_| is_hung);
        }
        killers.sort_unstable();
        killers.dedup();
        Ok(killers)
    }
}

/// The status and the reason that the test runner would report for this one run.
fn interpret_response(
    package: &Package,
    response: &DriverResponse,
) -> Result<(Status, Option<String>), FallbackReason> {
    let (status, reason) = match response.status {
        RunStatus::Completed if response.is_success() => {
            return Ok((
                Status::Survived,
                Some(response.reason.clone()).filter(|it| !it.is_empty()),
            ));
        }
        RunStatus::Completed => return Ok((Status::Killed, None)),
        RunStatus::SetupFailed => (Status::Killed, response.reason.as_str()),
        // The test runner would wait for this test's timeout, and then fail it.
        RunStatus::Blocked if response.has_fatal_timeout => {
            (Status::Killed, "the test does not complete within its timeout")
        }
        RunStatus::Blocked if response.timeout_millis.is_none() => {
            (Status::Timeout, "the tests are blocked and have no timeout")
        }
        RunStatus::IterationLimit if response.has_cycle => {
            (Status::Timeout, "a loop repeats its state")
        }
        RunStatus::IterationLimit => (Status::Timeout, "a loop did not terminate"),
        RunStatus::TimedOut => (Status::Timeout, response.reason.as_str()),
        RunStatus::Blocked => return Err(FallbackReason::BlockedWithRetry),
        RunStatus::Trapped => return Err(interpret_trap(package, response).1),
        RunStatus::Inconclusive | RunStatus::RequiresRealTime => {
            return Err(FallbackReason::Inconclusive(response.summarize_reason()));
        }
    };
    Ok((status, Some(reason.to_owned())))
}
