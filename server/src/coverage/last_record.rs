//! A copy of the last coverage run's record, for a tracefile that has lost its own to `lcov -a` or a
//! similar tool.
//!
//! Such a tracefile may equally come from a later run of another tool. It is therefore stale only if
//! an input differs from the record and was also modified after the tracefile.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::Value;

use crate::project::config::PUBSPEC;
use crate::project::input::Input;
use crate::project::record::{InputChange, InputRecord};
use crate::project::{Package, Resolution, STATE_DIRECTORY};

pub fn get_record_path(package: &Package) -> PathBuf {
    package.to_absolute_path(STATE_DIRECTORY).join("coverage-record.json")
}

/// Returns the record of the gates for which it also describes the file at `tracefile`.
pub(super) fn load_last_record(package: &Package, tracefile: &str) -> Option<InputRecord> {
    let stored: Value =
        serde_json::from_slice(&std::fs::read(get_record_path(package)).ok()?).ok()?;
    let mut record = InputRecord::from_checksummed(stored)?;
    record.is_partial = true;
    let tracefile_time = read_modification_time(&package.to_absolute_path(tracefile))?;
    let resolution = Resolution::load(package);
    let is_newer = |input: &Input| {
        let path = match input {
            Input::Version(_) => Some(resolution.lock_path.clone()),
            Input::Pubspec | Input::Declaration(_) => Some(PUBSPEC.to_owned()),
            _ => input.find_path(package),
        };
        let time = path.and_then(|path| read_modification_time(&package.to_absolute_path(&path)));
        time.is_some_and(|time| time > tracefile_time)
    };
    for (gate, change) in record.find_stale_gates(package) {
        if !matches!(change, InputChange::Edited(input) if is_newer(&input)) {
            record.gates.remove(&gate);
        }
    }
    Some(record)
}

/// For a deleted file, the time of its nearest existing directory.
fn read_modification_time(path: &Path) -> Option<SystemTime> {
    path.ancestors().find_map(|path| path.metadata().ok())?.modified().ok()
}
