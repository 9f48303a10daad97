//! Stores the input record in the report, as `config.inputs`.

use serde_json::json;

use super::report::{FileReport, Report, ReportedMutant};
use crate::cache::hash_key;
use crate::project::record::InputRecord;

const CONFIG_KEY: &str = "inputs";

/// Replaces the record in `report` by the entries of `record` for the files in `report`.
pub fn embed_record(report: &mut Report, mut record: InputRecord) {
    record.gates.retain(|gate, _| report.files.contains_key(gate));
    for (gate, entry) in &mut record.gates {
        entry.results = hash_results(&report.files[gate]);
    }
    report.get_config_mut().insert(CONFIG_KEY.into(), json!(record.to_checksummed()));
}

/// Removes the record from `report`. Returns `None` for another tool's report. If the record is
/// damaged, or a report of dart-gates has none, the result is empty: every gate is stale.
pub fn take_record(report: &mut Report) -> Option<InputRecord> {
    if report.get_config(CONFIG_KEY).is_none() {
        let framework = report.header.get("framework")?;
        return (framework["name"] == "dart-gates").then(InputRecord::default);
    }
    let stored = report.get_config_mut().shift_remove(CONFIG_KEY)?;
    Some(InputRecord::from_checksummed(stored).unwrap_or_default())
}

/// The value of `GateRecord::results`.
pub fn hash_results(file: &FileReport) -> String {
    let mutants = file.mutants.iter().map(|mutant| {
        let ReportedMutant { mutator_name, replacement, location, status, .. } = mutant;
        (mutator_name, replacement, location, status)
    });
    hash_key(&Vec::from_iter(mutants))
}
