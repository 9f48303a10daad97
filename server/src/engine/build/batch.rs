//! Assigns the mutants that have to be compiled or run to programs, as schemata or as file copies.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::file_copies::CopyPlanner;
use crate::engine::fallback::FallbackReason;
use crate::engine::plan::Strategy;
use crate::engine::state::{Compilation, MutantId, RunState};

/// Generated source bytes per program. It bounds the memory of the compiler and of the VM.
const SOURCE_BUDGET: usize = 5 << 20;
/// What a schema adds to each copy.
const COPY_OVERHEAD: usize = 250;

/// The mutants of one program.
#[derive(Default)]
pub struct MutantBatch {
    pub(super) schema_mutants: Vec<MutantId>,
    pub(super) copied_mutants: Vec<CopiedMutant>,
    size: usize,
}

pub(super) struct CopiedMutant {
    pub id: MutantId,
    pub suite_indexes: Vec<usize>,
    pub files: BTreeSet<String>,
}

/// The batches for one round of `strategy`. For the test runner, mutants are only compiled.
/// `is_first_round` means that the coverage of the strategy's test files is not known yet.
pub fn plan_batches(
    run: &RunState,
    copies: &CopyPlanner,
    strategy: Strategy,
    is_first_round: bool,
) -> Vec<MutantBatch> {
    let mut batches = vec![MutantBatch::default()];
    let mut copied_mutants = Vec::new();
    for id in run.iter_runnable_mutants() {
        let pending = run.list_pending_suites(id).into_iter();
        let pending = pending.filter(|it| it.1 == strategy && strategy != Strategy::TestRunner);
        let mut suite_indexes: Vec<usize> = pending.map(|(index, _)| index).collect();
        let progress = run.lock_mutant(id);
        let is_compiled = progress.compilation != Compilation::Unknown;
        if is_compiled && (suite_indexes.is_empty() || is_first_round && progress.is_cached) {
            continue;
        }
        let placement = run.get_placement(id);
        let file = run.instrumenter.sources.files.get(run.get_path(id));
        if let Some(file) = file.filter(|_| placement.selector_probe.is_some())
            && !progress.requires_file_copies
            && !run.options.one_by_one
        {
            let size = file.scan.schema.get_copy_size(run.get_target(id).placements[id.index]);
            reserve_size(&mut batches, size + COPY_OVERHEAD).schema_mutants.push(id);
        } else if suite_indexes.len() <= 1 || !is_first_round {
            sort_by_relevance(run, id, &mut suite_indexes);
            let count = count_affordable_suites(run, copies, id, &suite_indexes);
            suite_indexes.truncate(count.max(4 * progress.results.len() + 1));
            copied_mutants.push((id, suite_indexes));
        }
    }
    for (id, suite_indexes) in copied_mutants {
        let suites = suite_indexes.iter().map(|&index| run.suites[index].get_path());
        let Some(files) = copies.select_files(suites, [run.get_path(id)]) else {
            run.record_compilation(id, Compilation::Impossible);
            run.record_mutant_fallback(id, FallbackReason::FilesNotCopyable);
            continue;
        };
        let batch = reserve_size(&mut batches, copies.compute_size(&files));
        batch.copied_mutants.push(CopiedMutant { id, suite_indexes, files });
    }
    batches.retain(|batch| batch.size > 0 || is_first_round && strategy != Strategy::TestRunner);
    batches
}

fn reserve_size(batches: &mut Vec<MutantBatch>, size: usize) -> &mut MutantBatch {
    if batches.last().is_none_or(|batch| batch.size > 0 && batch.size + size > SOURCE_BUDGET) {
        batches.push(MutantBatch::default());
    }
    let last_index = batches.len() - 1;
    batches[last_index].size += size.max(1);
    &mut batches[last_index]
}

/// Each test file is copied too, so a round takes only as many as double the size of the copies.
fn count_affordable_suites(
    run: &RunState,
    copies: &CopyPlanner,
    id: MutantId,
    suite_indexes: &[usize],
) -> usize {
    let first_suite = suite_indexes.first().map(|&index| run.suites[index].get_path());
    let files = copies.select_files(first_suite, [run.get_path(id)]);
    let mut budget = files.map(|files| copies.compute_size(&files));
    let is_affordable = |&&index: &&usize| {
        budget = budget.and_then(|it| it.checked_sub(run.suites[index].plan.file.get_text().len()));
        budget.is_some()
    };
    suite_indexes.iter().take_while(is_affordable).count()
}

/// Puts first the test files that exercise the mutant's file most for their size.
fn sort_by_relevance(run: &RunState, id: MutantId, suite_indexes: &mut [usize]) {
    let Some(file) = run.instrumenter.sources.files.get(run.get_path(id)) else { return };
    let probes = match run.get_placement(id).coverage_probe {
        Some(probe) => probe..probe + 1,
        None => file.first_probe..file.first_probe + file.scan.schema.count_probes(),
    };
    suite_indexes.sort_by_cached_key(|&index| {
        let suite = &run.suites[index];
        let hit_count =
            suite.lock().coverage.as_ref().map_or(0, |it| it.count_hits(probes.clone()));
        Reverse((hit_count << 20) / (suite.plan.file.get_text().len() + 1))
    });
}
