//! `merge`: writes the merged report, and prints the score of a run of files.

use std::path::Path;

use anyhow::Result;

use super::args::MergeArgs;
use super::console::Console;
use super::packages::load_or_infer_package;
use crate::commands::merge::MergedReport;
use crate::mutation::{self, Criteria, Scope};

/// Returns the exit code, which depends on the mutants only with `--min-score`.
pub fn run_merge(root: &Path, arguments: &MergeArgs, console: &mut Console) -> Result<u8> {
    let MergeArgs { parts, report, html, min_score } = arguments;
    let mut package = load_or_infer_package(root, &[])?;
    let mut merged = MergedReport::from_shards(&mut package, parts)?;
    let report_path = report.clone().unwrap_or(merged.scope.get_default_report(&package));
    merged.save(&package, &report_path, html.as_deref(), &console.create_run_context()?)?;

    let criteria = Criteria { scope: merged.scope, min_score: *min_score, ..Criteria::default() };
    let summary =
        format!("({} part(s) in {report_path}; `mutation-result` judges it)", parts.len());
    if criteria.scope == Scope::Gates && min_score.is_none() {
        console.print_summary("merge", true, &format!("OK {summary}"));
        return Ok(0);
    }
    let package = package.with_empty_vfs();
    let mut checked = mutation::check_report(&package, &report_path, &criteria);
    if min_score.is_none() {
        checked.omit_mutant_findings();
        checked.result.summary = Some(summary);
    }
    Ok(console.report_mutation(&package, "merge", &criteria, checked))
}
