//! Turns the state of a run into each target's result, and into the lines that explain strategies.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::confirmation::collect_flaky_findings;
use super::fallback::FallbackReason;
use super::model::{GateRunResult, format_test_id};
use super::observation::merge_reads;
use super::plan::Strategy;
use super::state::{CoveringTests, MutantId, RunState, SuiteState, TargetState};
use crate::finding::{Finding, format_list};
use crate::mutation::report::{
    FileReport, GateMetadata, Point, ReportedStrategy, ReportedTest, TestLocation,
};
use crate::text::format_count;

/// A function that every test calls would otherwise make a report grow with mutants times tests.
const MAX_COVERING_TESTS: usize = 100;
const MAX_REPORTED_FALLBACKS: usize = 3;

/// A test file index and a test index.
type TestId = (usize, usize);

pub struct ResultBuilder<'a> {
    run: &'a RunState<'a>,
    /// The test files whose tests and warnings are in some target's result already.
    reported_suites: HashSet<usize>,
}

impl<'a> ResultBuilder<'a> {
    pub fn new(run: &'a RunState<'a>) -> Self {
        Self { run, reported_suites: HashSet::new() }
    }

    /// Every selected mutant must be concluded, unless the target is blocked.
    pub fn build_result(&mut self, target_index: usize) -> GateRunResult {
        let (run, state) = (self.run, &self.run.targets[target_index]);
        let is_blocked = run.is_blocked(target_index);
        let (mut findings, mut listed_tests) = (Vec::new(), BTreeSet::new());
        for &index in state.suite_indexes {
            let suite = &run.suites[index];
            let baseline = suite.lock().baseline.clone().unwrap_or_default();
            let to_own_finding =
                |it: &Finding| Finding { file: state.target.gate.clone(), ..it.clone() };
            findings.extend(baseline.failure.as_ref().map(to_own_finding));
            let is_first = !is_blocked && self.reported_suites.insert(index);
            if is_first || !run.options.despite_skips {
                findings.extend(
                    baseline.skipped_tests.iter().cloned().chain(collect_flaky_findings(suite)),
                );
            }
            let lists_all = is_first || run.options.idle_tests;
            listed_tests.extend(
                (0..baseline.iter_tests().count()).filter(|_| lists_all).map(|it| (index, it)),
            );
        }
        let mut file_reads =
            merge_reads(state.suite_indexes.iter().map(|&it| run.suites[it].lock().reads.clone()));
        file_reads.is_complete &= !is_blocked;
        let results = (!is_blocked).then(|| {
            let report = self.build_report(target_index, &mut listed_tests);
            (report, self.build_metadata(state, listed_tests))
        });
        GateRunResult { results, findings, file_reads }
    }

    fn format_id(&self, &(suite_index, test_index): &TestId) -> String {
        format_test_id(self.run.suites[suite_index].get_path(), test_index)
    }

    /// Adds the tests that the report refers to to `listed_tests`.
    fn build_report(&self, target_index: usize, listed_tests: &mut BTreeSet<TestId>) -> FileReport {
        let (run, state) = (self.run, &self.run.targets[target_index]);
        let mut mutants: Vec<_> =
            state.located_mutants.iter().map(|it| it.reported.clone()).collect();
        for id in run.iter_mutants(target_index) {
            run.publish_mutant(id);
            let Some(conclusion) = run.conclude_mutant(id) else { continue };
            let covering_tests =
                self.list_covering_tests(id).filter(|_| !conclusion.status.is_not_evaluable());
            listed_tests.extend(conclusion.killers.iter().chain(covering_tests.iter().flatten()));
            let mutant = &mut mutants[id.index];
            mutant.killed_by = conclusion.killers.iter().map(|it| self.format_id(it)).collect();
            mutant.covered_by =
                covering_tests.map(|tests| tests.iter().map(|it| self.format_id(it)).collect());
            (mutant.status, mutant.status_reason) = (conclusion.status, conclusion.reason);
        }
        FileReport {
            rest: [("language".to_owned(), "dart".into())].into_iter().collect(),
            source: Some(state.target.get_gate_text().to_owned()),
            mutants,
        }
    }

    /// `None` if no test is known to cover the mutant, but some might.
    fn list_covering_tests(&self, id: MutantId) -> Option<Vec<TestId>> {
        let (placement, mut tests, mut is_known) = (self.run.get_placement(id), Vec::new(), true);
        for &index in self.run.get_target(id).suite_indexes {
            let (suite, remaining_count) =
                (&self.run.suites[index], MAX_COVERING_TESTS - tests.len());
            let observations = suite.lock();
            let to_id = |test| (index, test);
            match observations.coverage.as_ref().map(|it| it.find_covering_tests(placement)) {
                Some(CoveringTests::Some(covering)) => {
                    tests.extend(covering.iter().copied().map(to_id).take(remaining_count));
                }
                Some(CoveringTests::From(first)) => {
                    let count =
                        observations.baseline.as_ref().map_or(0, |it| it.iter_tests().count());
                    tests.extend((first..count).map(to_id).take(remaining_count));
                }
                _ => is_known &= suite.plan.annotations.is_never_loaded,
            }
        }
        (is_known || !tests.is_empty()).then_some(tests)
    }

    fn build_metadata(&self, state: &TargetState, listed_tests: BTreeSet<TestId>) -> GateMetadata {
        let mut tests = Vec::new();
        for &index in state.suite_indexes {
            let suite = &self.run.suites[index];
            let baseline = suite.lock().baseline.clone().unwrap_or_default();
            let listed = baseline
                .iter_tests()
                .enumerate()
                .filter(|it| listed_tests.contains(&(index, it.0)));
            tests.extend(listed.map(|(test_index, test)| {
                let location =
                    test.line.map(|line| TestLocation { start: Point { line, column: 1 } });
                let id = self.format_id(&(index, test_index));
                (
                    suite.get_path().to_owned(),
                    ReportedTest { id, name: test.name.clone(), location },
                )
            }));
        }
        let idle_tests = self.run.options.idle_tests.then(|| {
            let summary = state.lock_summary();
            let idle = listed_tests.iter().filter(|test| !summary.detecting_tests.contains(test));
            idle.map(|test| self.format_id(test)).collect()
        });
        let to_reported = |(strategy, reason): (Strategy, Option<String>)| ReportedStrategy {
            name: strategy.get_name().to_owned(),
            reason,
        };
        let strategies = list_strategies(self.run, state).into_iter().map(to_reported).collect();
        GateMetadata { tests, idle_tests, strategies }
    }
}

/// Each strategy of the target's test files, with the reason of the first file that needs it.
fn list_strategies(run: &RunState, state: &TargetState) -> BTreeMap<Strategy, Option<String>> {
    let mut strategies = BTreeMap::new();
    let suites = state.suite_indexes.iter().map(|&index| &run.suites[index]);
    for suite in suites.filter(|suite| !suite.plan.annotations.is_never_loaded) {
        let fallback = suite.lock().fallback.clone();
        strategies.entry(suite.get_strategy()).or_insert_with(|| {
            let (_, reason) = fallback?;
            let is_only_file = state.suite_indexes.len() == 1 || reason.applies_to_all_files();
            Some(if is_only_file {
                reason.to_string()
            } else {
                format!("{reason} ({})", suite.get_path())
            })
        });
    }
    strategies
}

/// The output line that names a target's strategies, its mutants' fallbacks and its optimizations.
pub fn describe_target(run: &RunState, state: &TargetState) -> String {
    let describe_strategy = |(strategy, reason): (Strategy, Option<String>)| {
        let reason = reason.map_or_default(|reason| format!(", because {reason}"));
        format!("{strategy} for each mutant{reason}")
    };
    let mut parts: Vec<String> =
        list_strategies(run, state).into_iter().map(describe_strategy).collect();
    if parts.is_empty() {
        parts.push("no test imports it".to_owned());
    }
    format!("{}: {}{}", state.target.gate, parts.join("; "), describe_mutants([state]))
}

/// Counts the fallbacks and the optimizations of the mutants of `targets`.
pub fn describe_mutants<'t>(targets: impl IntoIterator<Item = &'t TargetState<'t>>) -> String {
    let (mut reasons, mut fallback_count) = (BTreeSet::new(), 0);
    let mut optimizations = BTreeMap::new();
    for state in targets {
        let summary = state.lock_summary();
        reasons.extend(summary.mutant_fallbacks.keys().map(FallbackReason::to_string));
        fallback_count += BTreeSet::from_iter(summary.mutant_fallbacks.values().flatten()).len();
        for (&optimization, mutants) in &summary.optimizations {
            *optimizations.entry(optimization).or_insert(0) += mutants.len();
        }
    }
    let mut text = String::new();
    if fallback_count > 0 {
        let reasons = Vec::from_iter(reasons.into_iter().take(MAX_REPORTED_FALLBACKS)).join("; ");
        text += &format!(
            "; the test runner for {} ({reasons})",
            format_count(fallback_count, "mutant")
        );
    }
    let counts = optimizations.into_iter().map(|(it, count)| format!("{it}: {count}"));
    let counts = Vec::from_iter(counts).join(", ");
    if counts.is_empty() { text } else { format!("{text} [{counts}]") }
}

/// A line for each reason why `suites` cannot run in isolates, with the import chain to its cause.
pub fn describe_fallbacks(run: &RunState, suites: &[&SuiteState]) -> Vec<String> {
    let mut files_by_fallback = BTreeMap::<_, Vec<_>>::new();
    for &suite in suites {
        let fallback = suite.lock().fallback.clone().filter(|it| !it.1.applies_to_all_files());
        fallback.into_iter().for_each(|it| files_by_fallback.entry(it).or_default().push(suite));
    }
    let describe_fallback =
        |((strategy, reason), suites): ((Strategy, FallbackReason), Vec<&SuiteState>)| {
            let dependencies = suites[0].plan.get_dependencies();
            let chain = (reason.get_file()).map_or_default(|file| {
                dependencies.find_import_chain(run.package, suites[0].get_path(), file)
            });
            let chain =
                if chain.len() > 1 { format!(" ({})", chain.join(" → ")) } else { String::new() };
            let files = format_list(suites.iter().map(|suite| suite.get_path().to_owned()));
            format!("{files}: {strategy} for each mutant that it covers, because {reason}{chain}")
        };
    files_by_fallback.into_iter().map(describe_fallback).collect()
}
