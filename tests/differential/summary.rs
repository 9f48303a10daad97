//! Accumulates and formats the results of comparisons.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::oracle::Status;

#[derive(Default)]
pub struct Summary {
    pub package_count: usize,
    pub kinds: BTreeSet<&'static str>,
    /// Compared mutants by the oracle's status.
    pub counts_by_status: BTreeMap<Status, usize>,
    /// Compared mutants by the execution strategy of their gate.
    pub counts_by_strategy: BTreeMap<&'static str, usize>,
    pub disagreements: Vec<String>,
    /// Mutants for which three runs of the oracle gave different statuses.
    pub racy_mutants: Vec<String>,
    /// Packages that could not be compared.
    pub errors: Vec<String>,
}

impl Summary {
    pub fn count_mutants(&self) -> usize {
        self.counts_by_status.values().sum()
    }

    pub fn merge(&mut self, other: Self) {
        self.package_count += other.package_count;
        self.kinds.extend(other.kinds);
        for (status, count) in other.counts_by_status {
            *self.counts_by_status.entry(status).or_default() += count;
        }
        for (strategy, count) in other.counts_by_strategy {
            *self.counts_by_strategy.entry(strategy).or_default() += count;
        }
        self.disagreements.extend(other.disagreements);
        self.racy_mutants.extend(other.racy_mutants);
        self.errors.extend(other.errors);
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "packages: {}, mutants: {} {:?} {:?}",
            self.package_count,
            self.count_mutants(),
            self.counts_by_status,
            self.counts_by_strategy
        )?;
        let lists = [
            ("disagreements", &self.disagreements),
            ("racy mutants", &self.racy_mutants),
            ("errors", &self.errors),
        ];
        for (title, entries) in lists {
            write!(f, ", {title}: {}", entries.len())?;
        }
        for (title, entries) in lists.iter().filter(|(_, entries)| !entries.is_empty()) {
            write!(f, "\n{title}:\n  {}", entries.join("\n  "))?;
        }
        Ok(())
    }
}
