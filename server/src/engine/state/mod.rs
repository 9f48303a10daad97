//! The state of a run, shared by all its threads. A mutant is run in one test file at a time, until
//! one detects it or none that covers it is left.

mod coverage;
mod suite;
mod target;

pub use coverage::{CoveringTests, SuiteCoverage};
pub use suite::{SuiteBaseline, SuiteState};
pub use target::{Compilation, MutantProgress, Optimization, SuiteResult, TargetState};

use super::fallback::FallbackReason;
use super::instrumenter::Instrumenter;
use super::model::EngineOptions;
use super::plan::Strategy;
use crate::dart::mutators::Mutant;
use crate::dart::schemata::Placement;
use crate::mutation::report::Status;
use crate::project::Package;
use crate::run_context::{RunContext, RunEvent};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MutantId {
    pub target_index: usize,
    /// In the target's file.
    pub index: usize,
}

pub struct RunState<'a> {
    pub package: &'a Package,
    pub options: &'a EngineOptions,
    pub context: &'a RunContext,
    pub instrumenter: &'a Instrumenter,
    pub suites: &'a [SuiteState<'a>],
    pub targets: Vec<TargetState<'a>>,
}

/// A mutant's status, and the result that decided it.
pub struct Conclusion {
    pub status: Status,
    pub reason: Option<String>,
    /// The test file index and the test index of each test that failed.
    pub killers: Vec<(usize, usize)>,
}

impl<'a> RunState<'a> {
    pub fn get_target(&self, id: MutantId) -> &TargetState<'a> {
        &self.targets[id.target_index]
    }

    pub fn get_path(&self, id: MutantId) -> &'a str {
        &self.get_target(id).target.gate
    }

    pub fn get_mutant(&self, id: MutantId) -> &Mutant {
        &self.get_target(id).mutants[id.index]
    }

    pub fn lock_mutant(&self, id: MutantId) -> std::sync::MutexGuard<'_, MutantProgress> {
        self.get_target(id).lock_mutant(id.index)
    }

    /// With the program's probes.
    pub fn get_placement(&self, id: MutantId) -> Placement {
        let placement = self.get_target(id).placements[id.index];
        self.instrumenter.resolve_probes(self.get_path(id), placement)
    }

    pub fn iter_mutants(&self, target_index: usize) -> impl Iterator<Item = MutantId> {
        let indexes = self.targets[target_index].selected_indexes.iter();
        indexes.map(move |&index| MutantId { target_index, index })
    }

    /// The selected mutants of the targets that are not blocked.
    pub fn iter_runnable_mutants(&self) -> impl Iterator<Item = MutantId> {
        let indexes = (0..self.targets.len()).filter(|&index| !self.is_blocked(index));
        indexes.flat_map(|index| self.iter_mutants(index))
    }

    /// Whether the baseline of one of its test files has failed, or has skipped a required test.
    pub fn is_blocked(&self, target_index: usize) -> bool {
        self.targets[target_index].suite_indexes.iter().any(|&index| {
            self.suites[index].lock().baseline.as_ref().is_some_and(|baseline| {
                baseline.failure.is_some()
                    || !self.options.despite_skips && !baseline.skipped_tests.is_empty()
            })
        })
    }

    fn is_valid(&self, result: &SuiteResult) -> bool {
        let suite = self.suites[result.suite_index].lock();
        (result.strategy == Strategy::TestRunner || result.strategy == suite.get_strategy())
            && result.tests_hash.zip(suite.tests_hash).is_none_or(|(old, new)| old == new)
            && result.provisional_killer.as_ref().is_none_or(|it| !suite.flaky_tests.contains(it))
    }

    pub fn iter_valid_results<'p>(
        &self,
        progress: &'p MutantProgress,
    ) -> impl Iterator<Item = &'p SuiteResult> {
        progress.results.iter().filter(|result| self.is_valid(result))
    }

    /// The test files in which the mutant has yet to run, each with the strategy that it needs.
    pub fn list_pending_suites(&self, id: MutantId) -> Vec<(usize, Strategy)> {
        let (progress, placement) = (self.lock_mutant(id), self.get_placement(id));
        let results: Vec<_> = self.iter_valid_results(&progress).collect();
        if matches!(progress.compilation, Compilation::Failed(_))
            || results.iter().any(|result| result.is_detection())
        {
            return Vec::new();
        }
        let find_strategy = |&suite_index: &usize| {
            let strategy = self.find_covering_strategy(id, placement, suite_index)?;
            let result = results.iter().rfind(|result| result.suite_index == suite_index);
            match result.map(|result| &result.status) {
                None if progress.compilation == Compilation::Unsupported => {
                    Some(strategy).filter(|&it| it == Strategy::TestRunner)
                }
                None if progress.compilation != Compilation::Impossible => Some(strategy),
                None | Some(Status::Pending) => Some(Strategy::TestRunner),
                Some(_) => None,
            }
            .map(|strategy| (suite_index, strategy))
        };
        self.get_target(id).suite_indexes.iter().filter_map(find_strategy).collect()
    }

    /// `None` if the mutant cannot affect the test file.
    fn find_covering_strategy(
        &self,
        id: MutantId,
        placement: Placement,
        suite_index: usize,
    ) -> Option<Strategy> {
        let (suite, path) = (&self.suites[suite_index], self.get_path(id));
        let observations = suite.lock();
        let strategy = observations.get_strategy();
        if suite.plan.annotations.is_never_loaded {
            return None;
        } else if observations.reads.paths.contains(path) {
            // Only a sandbox has the mutant on disk.
            return Some(if strategy == Strategy::Isolate {
                Strategy::TestRunner
            } else {
                strategy
            });
        }
        let coverage = observations.coverage.as_ref();
        match coverage.map_or(CoveringTests::Unknown, |it| it.find_covering_tests(placement)) {
            CoveringTests::Some([]) => None,
            _ if strategy == Strategy::Isolate => {
                suite.plan.get_dependencies().contains_file(path).then_some(strategy)
            }
            _ => Some(strategy),
        }
    }

    /// `None` while the mutant has to be compiled or run.
    pub fn conclude_mutant(&self, id: MutantId) -> Option<Conclusion> {
        if !self.list_pending_suites(id).is_empty() {
            return None;
        }
        let progress = self.lock_mutant(id);
        let results: Vec<_> = self.iter_valid_results(&progress).collect();
        let passes = results.iter().filter(|result| result.status == Status::Survived);
        let (status, reason) =
            match (results.iter().find(|it| it.is_detection()), &progress.compilation) {
                (_, Compilation::Failed(error)) => (Status::CompileError, Some(error.clone())),
                (Some(detection), _) => (detection.status.clone(), detection.reason.clone()),
                _ if passes.clone().next().is_some() => {
                    (Status::Survived, passes.filter_map(|it| it.reason.clone()).next())
                }
                (_, Compilation::Unknown) => return None,
                _ => (Status::NoCoverage, None),
            };
        let kills = results.iter().filter(|_| status == Status::Killed);
        let killers = kills.flat_map(|it| it.killers.iter().map(|&test| (it.suite_index, test)));
        Some(Conclusion { killers: killers.collect(), status, reason })
    }

    pub fn record_result(&self, id: MutantId, result: SuiteResult) {
        let killers = result.killers.iter().map(|&test| (result.suite_index, test));
        self.get_target(id).lock_summary().detecting_tests.extend(killers);
        self.lock_mutant(id).results.push(result);
    }

    /// Leaves the mutant's run in one test file to the test runner.
    pub fn defer_to_runner(
        &self,
        id: MutantId,
        (suite_index, strategy): (usize, Strategy),
        reason: FallbackReason,
    ) {
        self.record_result(id, SuiteResult::new(suite_index, strategy, Status::Pending));
        self.record_mutant_fallback(id, reason);
    }

    pub fn record_mutant_fallback(&self, id: MutantId, reason: FallbackReason) {
        let mut summary = self.get_target(id).lock_summary();
        summary.mutant_fallbacks.entry(reason).or_default().insert(id.index);
    }

    pub fn record_compilation(&self, id: MutantId, compilation: Compilation) {
        self.lock_mutant(id).compilation = compilation;
    }

    /// Emits the mutant's status if it has one that is new.
    pub fn publish_mutant(&self, id: MutantId) {
        let Some(Conclusion { status, reason, .. }) = self.conclude_mutant(id) else { return };
        match self.lock_mutant(id).published_status.replace(status.clone()) {
            Some(old_status) if old_status == status => return,
            Some(_) => self.context.emit_event(RunEvent::MutantsPlanned(1)),
            None => {}
        }
        let target = self.get_target(id);
        let mut mutant = target.located_mutants[id.index].clone();
        (mutant.reported.status, mutant.reported.status_reason) = (status, reason);
        let (gate, text) = (&target.target.gate, target.target.get_gate_text());
        self.context.emit_event(RunEvent::MutantFinished { gate, text, mutant: &mutant });
    }
}
