//! `merge`: combines the reports of all shards into one.

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::mutation::report_store::{ensure_report_replaceable, write_html_report};
use super::mutation::select_files;
use super::package_lock::lock_package;
use crate::fs::disk;
use crate::mutation::report::Report;
use crate::mutation::{MutationResults, Scope, carry_bindings, shards};
use crate::project::Package;
use crate::run_context::RunContext;

pub struct MergedReport {
    report: Report,
    pub scope: Scope,
}

impl MergedReport {
    /// Selects the shards' files in `package`, unless they are its gates.
    pub fn from_shards(package: &mut Package, shard_paths: &[String]) -> Result<Self> {
        let shard_reports: Vec<_> =
            shard_paths.par_iter().map(|path| read_shard_report(package, path)).collect();
        let (report, scope) =
            shards::merge_shards(shard_reports.into_iter().collect::<Result<_>>()?)?;
        if scope != Scope::Gates {
            select_files(package, &Vec::from_iter(report.files.keys().cloned()));
        }
        Ok(Self { report, scope })
    }

    pub fn save(
        &mut self,
        package: &Package,
        report_path: &str,
        html_path: Option<&str>,
        context: &RunContext,
    ) -> Result<()> {
        let _lock = lock_package(package, context)?;
        ensure_report_replaceable(package, &self.scope, report_path, html_path)?;
        // Shards that were written elsewhere lack the bindings of the report that they replace.
        if let Ok(old) = MutationResults::load(package, report_path) {
            let bindings = carry_bindings(&old, &package.manifest.gates);
            if !bindings.0.is_empty() {
                bindings.write_to_report(&mut self.report);
            }
        }
        disk::write_file(&package.to_absolute_path(report_path), self.report.to_json())?;
        let Some(html_path) = html_path else { return Ok(()) };
        write_html_report(package, &self.scope, html_path, self.report.clone())
    }
}

fn read_shard_report(package: &Package, path: &str) -> Result<(String, Report)> {
    let text = disk::read_text(&package.to_absolute_path(path), disk::MAX_RESULTS_BYTES)
        .with_context(|| format!("cannot read {path}"))?;
    let report =
        Report::parse(&text).with_context(|| format!("{path} is not a mutation report"))?;
    Ok((path.to_owned(), report))
}
