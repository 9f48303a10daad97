//! Renders a report as a self-contained HTML page with Stryker's mutation-testing-elements.

use serde_json::json;

use super::allowances::select_allowance_list;
use super::located::LocatedMutant;
use super::report::{Report, ReportedMutant, Status};
use super::results::MutationResults;
use super::scope::Scope;
use crate::fs::paths;
use crate::manifest::Gate;
use crate::project::Package;

const VIEWER: &str = include_str!("../../vendor/mutation-test-elements.js");
const PAGE_TEMPLATE: &str = include_str!("page.html");

pub fn render_page(report: &Report) -> String {
    // In JSON, `<` occurs only inside strings, where the escape sequence is equivalent.
    let json = report.to_json().replace('<', "\\u003c");
    let viewer = VIEWER.replace("</script", "<\\/script").replace("<!--", "\\x3c!--");
    let parts: Vec<&str> = PAGE_TEMPLATE.split("/*insert*/").collect();
    [parts[0], &viewer, parts[1], &json, parts[2]].concat()
}

/// The report that the page shows: the mutants in `scope` with their allowances, and the sources of
/// the tests.
pub fn build_page_report(package: &Package, scope: &Scope, results: &MutationResults) -> Report {
    let mut report = results.report.clone();
    report.header.shift_remove("config");
    report.header.extend(Report::empty().header.shift_remove_entry("thresholds"));
    let ignore_rules = &package.manifest.settings.ignore_rules;
    for gate in scope.list_report_files(package) {
        let Some(file) = report.files.get_mut(&gate.path) else { continue };
        if gate.allowances.is_empty() && ignore_rules.is_empty() && !scope.is_diff() {
            continue;
        }
        let mut result = results.check_gate(gate, "", ignore_rules);
        if !result.mutants.is_empty() {
            scope.restrict_result(package, results, &mut result);
            file.mutants = result.mutants.iter().map(|it| annotate_allowance(gate, it)).collect();
        }
    }
    report.files.retain(|_, file| !file.mutants.is_empty());
    let test_files = report.header.get_mut("testFiles").and_then(|files| files.as_object_mut());
    for (path, entry) in test_files.into_iter().flatten() {
        // A shard from elsewhere must not pull a file outside the package into the page.
        if paths::is_plain(path)
            && path.ends_with(".dart")
            && let Some(entry) = entry.as_object_mut()
            && let Ok(source) = package.read_source(path)
        {
            entry.entry("source").or_insert(json!(source.text));
        }
    }
    report
}

/// The schema has no status for an allowed survivor. `Ignored` keeps it out of the score too, and
/// `page.html` finds it by the prefix of its reason.
fn annotate_allowance(gate: &Gate, mutant: &LocatedMutant) -> ReportedMutant {
    let mut reported = mutant.reported.clone();
    let list = select_allowance_list(&reported.status).filter(|_| mutant.is_allowed);
    let mut entries = gate.allowances.iter();
    if let Some(entry) = entries.find(|it| Some(it.list) == list && mutant.matches_allowance(it)) {
        reported.status_reason = Some(format!("Allowed: {}", entry.reason));
        if reported.status.is_survivor() {
            reported.status = Status::Ignored;
        }
    }
    reported
}
