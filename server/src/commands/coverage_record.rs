//! Records the inputs of a coverage run, and writes them into its tracefile.

use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;

use super::mutation::{ReadRecorder, RunnableGate};
use crate::coverage::CoverageReport;
use crate::coverage::embedded_record::{EXTERNAL_RECORDS, embed_record};
use crate::coverage::last_record::get_record_path;
use crate::engine::is_resolution_current;
use crate::fs::disk;
use crate::manifest::Manifest;
use crate::mutation::MutationResults;
use crate::project::inputs::GateInputs;
use crate::project::record::InputRecord;
use crate::project::{FileReads, InputRecorder, Package, ResultKind, STATE_DIRECTORY, TestSuite};
use crate::run_context::{RunContext, resolve_test_command};

const KINDS: &[ResultKind] = &[ResultKind::Coverage];

/// The inputs before the coverage command starts, so that an edit during it makes its result stale.
/// Covers every gate of the manifest: the command runs all tests, whichever gates are selected.
pub struct CoverageRecorder<'a> {
    tracefile: &'a str,
    context: &'a RunContext,
    recorder: InputRecorder,
    /// The records of the old results, if a gate can read files.
    old_records: Vec<InputRecord>,
    /// If false, the command may run `pub get` first.
    is_resolved: bool,
    start: SystemTime,
}

impl<'a> CoverageRecorder<'a> {
    /// Call while the old `tracefile` is still in place.
    pub fn new(package: &Package, tracefile: &'a str, context: &'a RunContext) -> Self {
        let package = &package.with_empty_vfs();
        let inputs = GateInputs::new(package, &package.manifest.gates);
        let mut old_records = Vec::new();
        if !inputs.find_file_reading_gates(package).is_empty() {
            let package = &package.with_empty_vfs();
            let report = MutationResults::load(package, &package.manifest.settings.report);
            let record = CoverageReport::load(package, tracefile).ok().and_then(|it| it.record);
            old_records.extend(record.filter(|record| !record.is_partial));
            old_records.extend(report.ok().and_then(|it| it.record));
        }
        let mut recorder = InputRecorder::new(package, &inputs, KINDS);
        recorder.add_importing_tests(&TestSuite::new(package));
        let sdk = context.locate_sdk(package);
        Self {
            tracefile,
            context,
            recorder,
            old_records,
            is_resolved: sdk.is_ok_and(|sdk| is_resolution_current(package, &sdk)),
            start: SystemTime::now(),
        }
    }

    /// Writes `text`, the output of the coverage command, to the tracefile with its record.
    pub fn write_tracefile(self, text: &str) -> Result<()> {
        let Self { tracefile, context, mut recorder, old_records, is_resolved, start } = self;
        let mut package = recorder.package.clone();
        let manifest = Manifest::clone(&package.manifest);
        let reloaded = Package::with_manifest(&package.root, manifest, Arc::default());
        if !is_resolved {
            package.config.clone_from(&reloaded.config);
        }
        let inputs = GateInputs::new(&package, &package.manifest.gates);
        let suite = TestSuite::new(&package);
        if !is_resolved {
            let resolution = recorder.resolution.reload_lock(&reloaded);
            recorder = InputRecorder::with_resolution(&package, resolution, &inputs, KINDS);
            recorder.add_importing_tests(&suite);
        }
        let mut readers = inputs.find_file_reading_gates(&package);
        for old in &old_records {
            recorder.record.copy_current_reads(old, &package, &mut readers);
        }

        let mut recorder = ReadRecorder::new(recorder, start, &[tracefile], context);
        let mut selected = Vec::new();
        for gate in package.gates.iter().map(|gate| &gate.path) {
            if let Ok(tests) = package.find_runnable_tests(gate)
                && readers.remove(gate)
            {
                selected.push(RunnableGate { gate: gate.clone(), tests });
            }
        }
        recorder.observe_reads(&reloaded, selected, &resolve_test_command(&package, &[]))?;
        recorder.add_unobserved_reads()?;
        readers.iter().try_for_each(|gate| recorder.add_reads(gate, &FileReads::default()))?;
        // Observing these tests would take as long as the coverage command itself.
        for gate in suite.find_gates_with_other_readers(&package) {
            recorder.add_package_files(&gate)?;
        }

        let text = embed_record(&package, &recorder.inputs.record, text);
        disk::write_file(&package.to_absolute_path(tracefile), text)?;
        let record = serde_json::to_string(&recorder.inputs.record.to_checksummed())?;
        disk::write_file(&get_record_path(&package), record)?;
        // Otherwise another tool's tracefile with the same bytes would be taken for an old one.
        _ = std::fs::remove_dir_all(
            package.to_absolute_path(STATE_DIRECTORY).join(EXTERNAL_RECORDS),
        );
        Ok(())
    }
}
