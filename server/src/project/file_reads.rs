//! The files that a gate's tests were observed to read.

use std::collections::BTreeSet;

/// Paths are relative to the package root, which is `.`, and may start with `../`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FileReads {
    /// Existing or missing. For a directory, only its existence was queried.
    pub paths: BTreeSet<String>,
    /// The directories whose direct entries were listed.
    pub listed_directories: BTreeSet<String>,
    /// False if the tests may also read by unobserved means, such as a subprocess.
    pub is_complete: bool,
}

impl FileReads {
    /// The reads of tests that cannot reach a file API.
    pub fn none() -> Self {
        Self { is_complete: true, ..Self::default() }
    }
}
