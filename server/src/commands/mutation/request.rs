//! The parameters of a mutation run.

use crate::engine::EngineOptions;
use crate::mutation::Criteria;

#[derive(Debug, Clone, Default)]
pub struct MutationRequest {
    pub criteria: Criteria,
    /// Path of the JSON report.
    pub report: String,
    pub engine: EngineOptions,
    /// Reuse no old results.
    pub force: bool,
    /// Keep the report's results of the files that are not selected.
    pub keeps_other_files: bool,
    /// The revision that a diff is relative to. The report records it.
    pub diff_revision: Option<String>,
    /// Path of the HTML report.
    pub html: Option<String>,
    /// Extra arguments for dart_mutant, if the run is delegated to it.
    pub delegated_arguments: Vec<String>,
}
