//! Measures coverage under the test runner, where it includes other isolates and subprocesses.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use super::command::TestCommand;
use crate::engine::observation::{PROBE_LOG_DIRECTORY, take_logs};
use crate::engine::sandbox::Sandbox;
use crate::engine::state::{RunState, SuiteCoverage, SuiteState};
use crate::toolchain::json_reporter::is_same_file;

pub const PROBE_LIBRARY: &str = "runner_probe.dart";

/// A probe, with the test file and the name of the test that was running in its isolate.
type Hit = (usize, Option<String>, Option<String>);

/// Returns the probes that the last run in `sandbox` has hit.
pub fn take_hits(sandbox: &Sandbox) -> Vec<Hit> {
    take_logs(&sandbox.root.join(PROBE_LOG_DIRECTORY)).into_iter().flatten().collect()
}

/// Call it after a reset, which removes the directory.
pub fn create_log_directory(sandbox: &Sandbox) -> Result<()> {
    Ok(std::fs::create_dir_all(sandbox.root.join(PROBE_LOG_DIRECTORY))?)
}

/// Records the coverage of each of `suites` that passes with probes in the mutated files.
pub fn measure_coverage(
    command: &TestCommand,
    run: &RunState,
    suites: &[&SuiteState],
    sandbox: &mut Sandbox,
) -> Result<()> {
    sandbox.reset(run.package)?;
    create_log_directory(sandbox)?;
    let files = run.targets.iter().map(|state| state.target.gate.as_str());
    let files = files.flat_map(|file| [file, run.instrumenter.sources.get_library(file)]);
    let probe_uri = sandbox.to_observer_uri(PROBE_LIBRARY);
    for file in BTreeSet::from_iter(files) {
        if let Some(text) = run.instrumenter.add_runner_probes(file, &probe_uri) {
            sandbox.write_file(file, &text)?;
        }
    }
    let paths: Vec<&str> = suites.iter().map(|suite| suite.get_path()).collect();
    let output = command.run_to_completion(&sandbox.root, &paths)?;
    let hits = take_hits(sandbox);
    // Without any hit, a custom command may check the code by other means than running it.
    if hits.is_empty() || !output.is_complete() {
        return Ok(());
    }
    for suite in suites {
        let Some(baseline) = suite.lock().baseline.clone() else { continue };
        let Some(tests) = output.list_tests(suite.get_path()) else { continue };
        let names =
            tests.iter().filter(|test| !test.is_synthetic).map(|it| (it.name.clone(), !it.skipped));
        if tests.iter().any(|test| test.failed) || !baseline.has_same_tests(&names.collect()) {
            continue;
        }
        let mut indexes_by_name = HashMap::<&str, Vec<Option<usize>>>::new();
        for (index, test) in baseline.iter_tests().enumerate() {
            indexes_by_name.entry(&test.name).or_default().push(Some(index));
        }
        let is_in_suite = |(_, file, _): &&Hit| {
            file.as_ref().is_none_or(|it| is_same_file(&it.replace('\\', "/"), suite.get_path()))
        };
        let indexed_hits = hits.iter().filter(is_in_suite).flat_map(|(probe, _, name)| {
            let indexes = name.as_deref().and_then(|name| indexes_by_name.get(name));
            indexes.map_or(&[None][..], Vec::as_slice).iter().map(|&index| (*probe, index))
        });
        suite.lock().coverage = Some(SuiteCoverage::new(indexed_hits, false).into());
    }
    Ok(())
}
