//! Tracks the gates with an input that has changed since a tracefile or report was written.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::mem::take;

use crate::project::Package;
use crate::project::record::{InputChange, InputRecord};

#[derive(Default)]
pub struct StalenessTracker {
    stale_gates: BTreeMap<String, InputChange>,
    /// Whether `stale_gates` is up to date, apart from `edited_files`.
    is_valid: bool,
    edited_files: HashSet<String>,
    /// The only file edited before `stale_gates` was computed, if its fingerprint was unrecorded.
    unrecorded_file: Option<String>,
}

impl StalenessTracker {
    pub fn is_stale(&self, gate: &str) -> bool {
        self.stale_gates.contains_key(gate)
    }

    pub fn get_change(&self, gate: &str) -> Option<&InputChange> {
        self.stale_gates.get(gate)
    }

    pub fn record_edit(&mut self, file: &str) {
        self.edited_files.insert(file.to_owned());
    }

    /// Call when the input record or any file may have changed.
    pub fn invalidate(&mut self) {
        self.is_valid = false;
    }

    /// Returns the gates that have become stale, stale for another reason, or up to date again.
    pub fn update_stale_gates(
        &mut self,
        record: Option<&InputRecord>,
        package: &Package,
    ) -> Vec<String> {
        let edited_files: Vec<String> = take(&mut self.edited_files).into_iter().collect();
        let unrecorded_file = match (edited_files.as_slice(), record) {
            // Only parts of a pubspec are inputs, so its unrecorded texts are not all alike.
            ([file], Some(record))
                if file.ends_with(".dart")
                    && !record.has_fingerprint(&package.fingerprint_file(file)) =>
            {
                Some(file.clone())
            }
            _ => None,
        };
        // Comparing every input is slow, and all unrecorded texts of a file give the same result.
        let is_same_file = unrecorded_file.is_some() && unrecorded_file == self.unrecorded_file;
        if self.is_valid && (edited_files.is_empty() || is_same_file) {
            return Vec::new();
        }
        let stale_gates = record.map_or_default(|record| record.find_stale_gates(package));
        let gates: BTreeSet<&String> = stale_gates.keys().chain(self.stale_gates.keys()).collect();
        let has_changed = |gate: &&String| stale_gates.get(*gate) != self.stale_gates.get(*gate);
        let changed_gates = gates.into_iter().filter(has_changed).cloned().collect();
        *self = Self { stale_gates, is_valid: true, edited_files: HashSet::new(), unrecorded_file };
        changed_gates
    }
}
