//! A result file that is parsed again only when it has changed.

use std::io::ErrorKind;
use std::sync::Arc;

use crate::finding::Finding;
use crate::project::{Package, Source};

pub struct ParsedFile<T> {
    pub value: Arc<T>,
    source: Arc<Source>,
}

/// What has changed since the previous snapshot, besides file contents.
#[derive(Clone, Copy)]
pub struct Invalidation {
    /// A file was created or deleted, so a path in the results may resolve to another file.
    pub paths_changed: bool,
    pub manifest_changed: bool,
}

impl<T> ParsedFile<T> {
    /// Reuses `old` if it is still valid. The error is the only finding of an unusable file.
    pub fn load(
        old: Option<&Self>,
        package: &Package,
        path: &str,
        invalidation: Invalidation,
        parse: impl FnOnce() -> Result<T, Box<Finding>>,
        on_missing: impl FnOnce() -> Finding,
    ) -> Result<Self, Box<Finding>> {
        let source = match package.read_results(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Err(on_missing().into()),
            // `parse` reports every other read error.
            source => source.unwrap_or_default(),
        };
        let value = match old {
            Some(old) if Arc::ptr_eq(&old.source, &source) && !invalidation.paths_changed => {
                old.value.clone()
            }
            _ => parse()?.into(),
        };
        Ok(Self { value, source })
    }

    pub fn has_same_source(&self, other: Option<&Self>) -> bool {
        other.is_some_and(|other| Arc::ptr_eq(&self.source, &other.source))
    }
}
