//! Lets the other gates run while a manifest entry has errors.

use std::sync::Arc;

use crate::finding::Finding;
use crate::project::Package;

/// Deselects each gate whose entry has an error, and removes all entry errors from the manifest of
/// `package`. The caller must report the returned errors, so that the run cannot pass.
#[must_use]
pub fn exclude_unfinished_gates(package: &mut Package) -> Vec<Finding> {
    if package.gates.iter().any(|gate| gate.entry_error.is_some()) {
        package.retain_gates("complete entries", |gate| gate.entry_error.is_none());
    }
    Arc::make_mut(&mut package.manifest).take_entry_findings()
}
