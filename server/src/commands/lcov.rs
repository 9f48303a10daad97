//! `lcov`: checks an existing tracefile, and optionally raises the coverage floors.

use anyhow::Result;

use super::coverage::check_last_run;
use super::manifest_file::write_manifest;
use crate::coverage::CoverageReport;
use crate::coverage::floors::{FloorCoverage, measure_floors};
use crate::finding::{CommandResult, Finding};
use crate::project::Package;
use crate::text;

pub fn run_lcov(package: &Package, tracefile: &str, raises_floors: bool) -> Result<CommandResult> {
    let report = CoverageReport::load(package, tracefile);
    let mut result = match &report {
        Ok(report) => report.check_package(package),
        Err(finding) => CommandResult::from_findings(vec![Finding::clone(finding)]),
    };
    result.findings.extend(check_last_run(package, tracefile));
    if raises_floors {
        result.notes.extend(match report {
            Ok(report) if report.is_valid_and_current(package) => raise_floors(package, &report)?,
            _ => vec!["no floor was raised, because the tracefile is invalid or stale".into()],
        });
    }
    Ok(result)
}

/// Rewrites the manifest, and returns a note for each raised floor.
fn raise_floors(package: &Package, report: &CoverageReport) -> Result<Vec<String>> {
    let (edits, notes): (Vec<_>, Vec<_>) = measure_floors(package, &report.files)
        .iter()
        .filter_map(FloorCoverage::raise_floor)
        .unzip();
    if !edits.is_empty() {
        write_manifest(package, &text::apply_edits(&package.manifest.text, edits))?;
    }
    Ok(notes)
}
