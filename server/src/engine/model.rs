//! The inputs and outputs of a mutation run.

use std::sync::Arc;

use crate::dart::mutators::Operators;
use crate::finding::{Finding, MutantKey};
use crate::manifest::IgnoreRule;
use crate::mutation::report::{FileReport, GateMetadata};
use crate::mutation::shards::Shard;
use crate::project::FileReads;
use crate::project::inputs::ImportClosure;

/// A gate to mutate, with a snapshot of every source that its tests import.
#[derive(Debug, Clone)]
pub struct MutationTarget {
    pub gate: String,
    pub tests: Vec<String>,
    pub closure: ImportClosure,
    pub ignore_rules: Arc<[IgnoreRule]>,
    /// The position among the selected files, which is the same in every shard.
    pub file_index: usize,
    /// If present, only the mutants on lines that differ from it run.
    pub base_text: Option<String>,
}

impl MutationTarget {
    pub(super) fn get_gate_text(&self) -> &str {
        self.get_text(&self.gate)
    }

    /// Empty if `path` is unreadable or not in the closure.
    pub(super) fn get_text(&self, path: &str) -> &str {
        self.closure.files.get(path).and_then(Option::as_ref).map_or("", |source| &source.text)
    }
}

#[derive(Debug, Clone, Default)]
pub struct EngineOptions {
    /// The test command, without the engine's flags and without test files.
    pub command: Vec<String>,
    pub operators: Operators,
    pub one_by_one: bool,
    /// Earlier runs' results may be reused for code that has not changed.
    pub allows_reuse: bool,
    pub jobs: Option<usize>,
    pub shard: Option<Shard>,
    pub idle_tests: bool,
    /// Mutate even if some tests are skipped. The report does not record the skips.
    pub despite_skips: bool,
    /// Run only the mutant with this key and occurrence.
    pub only: Option<(MutantKey, usize)>,
}

pub struct GateRunResult {
    /// `None` if the gate could not be tested.
    pub results: Option<(FileReport, GateMetadata)>,
    /// The gate's tests that failed, were skipped or are flaky.
    pub findings: Vec<Finding>,
    /// What the tests read, with or without a mutant.
    pub file_reads: FileReads,
}

/// The name of each test of an unmutated run, in order, and whether it passed (or was skipped).
pub type TestList = Vec<(String, bool)>;

/// The report's id of the test at `index` in `file`.
pub fn format_test_id(file: &str, index: usize) -> String {
    format!("{file}#{index}")
}
