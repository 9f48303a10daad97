//! Runs an analysis command in one package or, with `--recursive`, in all below a directory.

use std::path::Path;

use anyhow::{Result, bail};

use super::args::{AnalysisCommand, ScopeArgs};
use super::console::Console;
use super::dispatch::{Dispatcher, GateCount};
use super::packages;
use crate::finding::UsageError;
use crate::fs::paths;
use crate::git::ChangeSet;
use crate::manifest;
use crate::project::{Package, Vfs};

/// Returns the highest exit code of any package. Stops early only on cancellation.
pub fn run_in_packages(
    command: &AnalysisCommand,
    directory: &Path,
    trailing: &[String],
    console: &mut Console,
) -> Result<u8> {
    let ScopeArgs { recursive, since } = command.get_scope();
    let changes = since
        .map(|revision| ChangeSet::from_revision(directory, "--since", &revision, &console.cancel))
        .transpose()?;
    let report_arguments = command.get_report_arguments();
    let diff = report_arguments.and_then(|arguments| {
        let revision = arguments.diff.as_ref()?;
        // The paths may be in another repository than `directory`.
        let path = arguments.paths.first().map(|path| paths::join(directory, path));
        let root = path.and_then(|path| packages::find_package_root(&path));
        let root = root.unwrap_or(directory.to_owned());
        Some(ChangeSet::from_merge_base(&root, "--diff", revision, &console.cancel))
    });
    let (changes, diff) = (changes.as_ref(), diff.transpose()?);
    let diff = diff.as_ref();
    if !recursive {
        let mut dispatcher = Dispatcher::new(directory, trailing, changes, diff, console);
        return Ok(dispatcher.run_command(command));
    }
    let mut roots = Package::discover_roots(directory, &Vfs::default());
    if report_arguments.is_some() && (diff.is_some() || roots.is_empty() && changes.is_none()) {
        roots = packages::discover_library_roots(directory);
    }
    if roots.is_empty() {
        let expected = if report_arguments.is_some() && changes.is_none() {
            "package"
        } else {
            manifest::FILE
        };
        let message = format!("there is no {expected} at or below {}", directory.display());
        bail!(UsageError(message));
    }
    let (mut max_exit_code, mut failed_packages) = (0, Vec::new());
    let mut gate_count = GateCount::default();
    for root in &roots {
        let name = if root == directory { ".".into() } else { paths::to_relative(directory, root) };
        console.print_line(&format!("== {name}"));
        let mut dispatcher = Dispatcher::new(root, trailing, changes, diff, console);
        let exit_code = dispatcher.run_command(command);
        gate_count.selected += dispatcher.gate_count.selected;
        gate_count.total += dispatcher.gate_count.total;
        if console.is_cancelled() {
            return Ok(exit_code);
        }
        if exit_code != 0 {
            max_exit_code = max_exit_code.max(exit_code);
            failed_packages.push(name);
        }
    }
    let (scope, package_count) = (gate_count.format_scope(changes), roots.len());
    let summary = match failed_packages.len() {
        0 => format!("OK{scope} ({package_count} package(s))"),
        failure_count => format!(
            "FAILED{scope} ({failure_count} of {package_count} package(s): {})",
            failed_packages.join(", ")
        ),
    };
    console.print_summary(command.get_label(), failed_packages.is_empty(), &summary);
    Ok(max_exit_code)
}
