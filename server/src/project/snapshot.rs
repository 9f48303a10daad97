//! Sets of files with their sources as of one point in time. Gates share most of their imports, so
//! all snapshots share one table, and each selects its rows with a bit set.

use std::collections::HashMap;
use std::ops::Index;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use rayon::prelude::*;

use super::source::Source;

/// A path and its source, which is `None` if the file cannot be read.
pub type SourceRow = (String, Option<Arc<Source>>);

#[derive(Debug, Clone, Default)]
pub struct SourceSnapshot {
    /// Sorted by path.
    table: Arc<[SourceRow]>,
    rows: FixedBitSet,
    /// This snapshot's replacements for sources in `table`, by row index.
    overrides: HashMap<usize, Option<Arc<Source>>>,
}

impl SourceSnapshot {
    /// `table` must be sorted by path.
    pub(super) fn new(table: Arc<[SourceRow]>, rows: FixedBitSet) -> Self {
        Self { table, rows, overrides: HashMap::new() }
    }

    pub fn get(&self, path: &str) -> Option<&Option<Arc<Source>>> {
        let row = self.table.binary_search_by(|(other, _)| other.as_str().cmp(path)).ok()?;
        self.rows.contains(row).then(|| self.get_source(row))
    }

    /// Sorted by path.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Option<Arc<Source>>)> {
        self.rows.ones().map(|row| (self.table[row].0.as_str(), self.get_source(row)))
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.iter().map(|(path, _)| path)
    }

    /// Lets `edit` replace each source in this snapshot only. If any call returns `None`, the
    /// snapshot is unchanged.
    pub fn try_edit(
        &mut self,
        edit: impl Fn(&str, &mut Arc<Source>) -> Option<()> + Sync,
    ) -> Option<()> {
        let clone_row = |row| Some((row, self.get_source(row).clone()?));
        let mut sources: Vec<_> = self.rows.ones().filter_map(clone_row).collect();
        sources.par_iter_mut().try_for_each(|(row, source)| edit(&self.table[*row].0, source))?;
        for (row, source) in sources {
            if self.get_source(row).as_ref().is_some_and(|old| !Arc::ptr_eq(old, &source)) {
                self.overrides.insert(row, Some(source));
            }
        }
        Some(())
    }

    fn get_source(&self, row: usize) -> &Option<Arc<Source>> {
        self.overrides.get(&row).unwrap_or(&self.table[row].1)
    }
}

impl<Path: AsRef<str> + ?Sized> Index<&Path> for SourceSnapshot {
    type Output = Option<Arc<Source>>;

    fn index(&self, path: &Path) -> &Self::Output {
        self.get(path.as_ref()).expect("the path is in the snapshot")
    }
}
