//! Records the code that each unanchored allowance has matched, in `config.allowances` of the
//! report. Such an entry identifies its mutant by a file-wide index, so an edit can move it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::located::LocatedMutant;
use super::report::Report;
use crate::finding::{Anchor, MutantKey};
use crate::manifest::Allowance;

const CONFIG_KEY: &str = "allowances";

/// An unanchored entry and the code that it first matched.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    entry: EntryIdentity,
    /// The key that goes with `anchor`.
    pub key: MutantKey,
    pub anchor: Anchor,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct EntryIdentity {
    #[serde(flatten)]
    key: MutantKey,
    /// 1 for an entry without `occurrence`.
    occurrence: usize,
    reason: String,
}

/// The bindings of each gate that has any.
#[derive(Debug, Clone, Default)]
pub struct Bindings(pub BTreeMap<String, Vec<Binding>>);

impl EntryIdentity {
    fn new(allowance: &Allowance) -> Self {
        let Allowance { key, occurrence, reason, .. } = allowance;
        Self { key: key.clone(), occurrence: occurrence.unwrap_or(1), reason: reason.clone() }
    }
}

impl Binding {
    pub(super) fn new(allowance: &Allowance, mutant: &LocatedMutant) -> Option<Self> {
        let site = mutant.site.as_ref()?;
        let entry = EntryIdentity::new(allowance);
        Some(Self { entry, key: site.entry_key.clone(), anchor: site.to_anchor() })
    }

    /// Finds the binding of `allowance`, which now matches `matched`. An entry keeps its binding if
    /// its reason is reworded, or if its `occurrence` is updated to follow its code.
    pub(super) fn find<'a>(
        bindings: &'a [Self],
        allowance: &Allowance,
        matched: Option<&LocatedMutant>,
    ) -> Option<&'a Self> {
        let entry = EntryIdentity::new(allowance);
        let same_key = || bindings.iter().filter(|binding| binding.entry.key == entry.key);
        let is_renumbered = |binding: &&Self| {
            binding.entry.reason == entry.reason
                && matched.is_some_and(|m| m.matches_anchor(&binding.key, &binding.anchor))
        };
        same_key()
            .find(|binding| binding.entry == entry)
            .or_else(|| same_key().find(is_renumbered))
            .or_else(|| same_key().find(|binding| binding.entry.occurrence == entry.occurrence))
    }
}

impl Bindings {
    /// Reads the bindings of `gate`. A report of another tool has none.
    pub fn read_gate(report: &Report, gate: &str) -> Result<Vec<Binding>, serde_json::Error> {
        let bindings = report.get_config(CONFIG_KEY).and_then(|gates| gates.get(gate));
        bindings.map_or(Ok(Vec::new()), Vec::deserialize)
    }

    pub fn write_to_report(&self, report: &mut Report) {
        if !self.0.is_empty() {
            report.get_config_mut().insert(CONFIG_KEY.into(), json!(self.0));
        } else if report.get_config(CONFIG_KEY).is_some() {
            report.get_config_mut().shift_remove(CONFIG_KEY);
        }
    }
}
