//! `perf`: compares measurements with the recorded history.

use std::io::ErrorKind;

use anyhow::{Result, anyhow, bail};

use super::package_lock::lock_package;
use crate::finding::{CommandResult, UsageError};
use crate::fs::disk;
use crate::manifest::Settings;
use crate::perf::{History, check_measurements};
use crate::project::Package;
use crate::run_context::RunContext;

/// Checks the measurements in `file`. With a `record_context`, takes the package lock and appends
/// them to the history if they pass.
pub fn run_perf(
    package: &Package,
    file: &str,
    record_context: Option<&RunContext>,
) -> Result<CommandResult> {
    let Settings { perf_metrics, perf_history, .. } = &package.manifest.settings;
    if perf_metrics.is_empty() {
        let message = "no metric is configured: list their names in `settings.perf.metrics`";
        bail!(UsageError(message.into()));
    }
    let _lock = record_context.map(|context| lock_package(package, context)).transpose()?;
    let measurements =
        package.read_results(file).map_err(|error| anyhow!("cannot read {file}: {error}"))?;
    let history = match package.read_results(perf_history) {
        Ok(source) => match History::parse(perf_history, &source.text) {
            Ok(history) => history,
            Err(finding) => return Ok(CommandResult::from_findings(vec![*finding])),
        },
        Err(error) if error.kind() == ErrorKind::NotFound => History::default(),
        Err(error) => bail!("cannot read {perf_history}: {error}"),
    };
    let (mut result, run) = check_measurements(file, &measurements.text, perf_metrics, &history);
    if record_context.is_some() && result.is_success() {
        disk::write_file(&package.to_absolute_path(perf_history), history.serialize_with_run(run))?;
        result.notes.push(format!("recorded in {perf_history}"));
    }
    Ok(result)
}
