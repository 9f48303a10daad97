//! The inputs from which a tracefile or report was produced. The record is stored in that file.
//!
//! Gates share most of their inputs, but may have been run on different versions of them. Inputs are
//! therefore stored in a Merkle DAG, like git trees: each group's hash covers all that it reaches.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt;

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::{Deserialize, Deserializer, Serialize};

use super::input::Input;
use super::inputs::{self, Fingerprints};
use super::package::Package;
use super::package_files::list_possible_inputs;
use super::resolution::Resolution;
use crate::cache::hash_key;
use crate::dart::mutators::Operators;
use crate::manifest::Settings;

/// The fingerprint of a version that was installed while the lock file named another one.
pub(super) const OUTDATED_VERSION: &str = "outdated";

/// The default has no gates, so every gate is unrecorded in it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct InputRecord {
    pub gates: BTreeMap<String, GateRecord>,
    /// Keyed by hash, each after the groups that it reaches.
    #[serde(with = "indexmap::map::serde_seq")]
    groups: IndexMap<String, InputGroup>,
    /// Keyed by hash. What a run depended on besides its inputs, such as the SDK.
    environments: BTreeMap<String, Fingerprints>,
    /// If set, a gate that is not in `gates` is not stale for that reason.
    #[serde(skip)]
    pub is_partial: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GateRecord {
    /// The fingerprint of the gate, by its path.
    pub roots: Fingerprints,
    /// The group of the gate's tests and their Flutter configs. It is also in `reaches`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub tests: String,
    /// The groups of the inputs that are known before a run, including `roots`.
    pub reaches: BTreeSet<String>,
    /// The groups of the files that the tests read.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub reads: BTreeSet<String>,
    /// Whether the tests can also read by means that were not observed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_unobserved_reads: bool,
    /// The name of the operator set of a mutation run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operators: Option<String>,
    /// Whether dart_mutant produced the results.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_delegated: bool,
    /// The hash of the run's environment. `None` if the results must not be reused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
    /// The hash of the gate's mutants and their statuses.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub results: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct InputGroup {
    /// Each input with its fingerprint, sorted.
    inputs: Vec<(Input, String)>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    reaches: BTreeSet<String>,
}

/// The stored form of a record.
#[derive(Debug, Serialize, Deserialize)]
pub struct ChecksummedRecord {
    checksum: String,
    record: InputRecord,
}

/// The reason why a gate's results are stale.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum InputChange {
    Edited(Input),
    /// A test or config that was not an input of the gate.
    Added(String),
    /// A test that still exists but no longer belongs to the gate.
    Removed(String),
    /// The run used another version of this package than the lock file named.
    Outdated(String),
    /// The manifest selects this operator set, and the run used a smaller one.
    MoreOperators(Operators),
    Unrecorded,
}

impl InputChange {
    pub fn from_edited_file(path: &str) -> Self {
        Self::Edited(Input::File(path.to_owned()))
    }

    /// `event` completes "… since", and `command` is the one that updates the results.
    pub fn format_message(&self, event: &str, command: &str) -> String {
        let advice = format!("Run `dart-gates {command}`");
        match self {
            Self::Edited(input) => format!("{input} has changed since {event}. {advice}"),
            Self::Added(file) => {
                format!("{file} has become an input of this gate since {event}. {advice}")
            }
            Self::Removed(file) => {
                format!("{file} has ceased to be an input of this gate since {event}. {advice}")
            }
            Self::Outdated(name) => format!(
                "package:{name} was not at its locked version when {event}. Run `pub get`, then \
                 `dart-gates {command}`"
            ),
            Self::MoreOperators(operators) => format!(
                "the manifest selects the operators `{}`, but a smaller set was used when \
                 {event}. {advice}",
                operators.get_name()
            ),
            Self::Unrecorded => format!(
                "the inputs of this gate's results are unknown: it was not a gate when {event}, \
                 the results are from another tool or an earlier version, or their record is \
                 damaged. {advice}"
            ),
        }
    }
}

/// The short form, for the reason of a rerun.
impl fmt::Display for InputChange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Edited(input) => write!(f, "{input} changed"),
            Self::Added(file) | Self::Removed(file) => write!(f, "{file} changed"),
            Self::Outdated(name) => write!(f, "package:{name} was not at its locked version"),
            Self::MoreOperators(_) => f.write_str("the set of operators changed"),
            Self::Unrecorded => f.write_str("the report has no record of its inputs"),
        }
    }
}

impl InputRecord {
    /// Drops the groups and environments that no gate refers to.
    pub fn to_checksummed(&self) -> ChecksummedRecord {
        let mut reachable: HashSet<&String> =
            self.gates.values().flat_map(GateRecord::iter_groups).collect();
        for (hash, group) in self.groups.iter().rev() {
            if reachable.contains(hash) {
                reachable.extend(&group.reaches);
            }
        }
        reachable.extend(self.gates.values().flat_map(|gate| &gate.environment));
        let mut record = self.clone();
        record.groups.retain(|hash, _| reachable.contains(hash));
        record.environments.retain(|hash, _| reachable.contains(hash));
        ChecksummedRecord { checksum: hash_key(&record), record }
    }

    /// Returns `None` if the record is damaged or has a format that this version does not know.
    pub fn from_checksummed<'de>(stored: impl Deserializer<'de>) -> Option<Self> {
        let ChecksummedRecord { checksum, record } = Deserialize::deserialize(stored).ok()?;
        (checksum == hash_key(&record)).then_some(record)
    }

    /// Returns the hash of the group. The groups in `reaches` must have been added before.
    pub(super) fn add_group(
        &mut self,
        mut inputs: Vec<(Input, String)>,
        reaches: BTreeSet<String>,
    ) -> String {
        inputs.sort();
        inputs.dedup();
        let group = InputGroup { inputs, reaches };
        let hash = hash_key(&group);
        self.groups.insert(hash.clone(), group);
        hash
    }

    /// Returns the value for [`GateRecord::environment`].
    pub fn add_environment(&mut self, environment: Fingerprints) -> String {
        let hash = hash_key(&environment);
        self.environments.insert(hash.clone(), environment);
        hash
    }

    /// Returns `None` if the results of `gate` must not be reused.
    pub fn get_environment(&self, gate: &str) -> Option<&Fingerprints> {
        self.environments.get(self.gates.get(gate)?.environment.as_ref()?)
    }

    /// Copies the groups and environments of `other`, so that its gates can be inserted here.
    pub fn merge_groups(&mut self, other: &Self) {
        for (hash, group) in &other.groups {
            self.groups.entry(hash.clone()).or_insert_with(|| group.clone());
        }
        self.environments.extend(other.environments.clone());
    }

    /// Adds the inputs of `other`, for results that combine those of both runs.
    pub fn merge_run(&mut self, other: Self) {
        self.merge_groups(&other);
        for (gate, new) in other.gates {
            self.gates.entry(gate).and_modify(|old| old.merge_run(&new)).or_insert(new);
        }
    }

    /// Copies the reads of those `gates` whose results in `old` are current and whose reads were all
    /// observed: with the same inputs, tests read the same files. Leaves the others in `gates`.
    pub fn copy_current_reads(
        &mut self,
        old: &Self,
        package: &Package,
        gates: &mut HashSet<String>,
    ) {
        let stale = old.find_stale_gates(package);
        self.merge_groups(old);
        for (gate, entry) in &mut self.gates {
            if let Some(old) = old.gates.get(gate)
                && !old.has_unobserved_reads
                && !stale.contains_key(gate)
                && gates.remove(gate)
            {
                entry.reads.extend(old.reads.iter().cloned());
            }
        }
    }

    pub fn is_missing_gate(&self, gate: &str) -> bool {
        !self.gates.contains_key(gate)
    }

    /// Whether any recorded input has this `fingerprint`.
    pub fn has_fingerprint(&self, fingerprint: &str) -> bool {
        let mut inputs = self.groups.values().flat_map(|group| &group.inputs);
        inputs.any(|(_, recorded)| recorded == fingerprint)
    }

    /// Maps each gate to the result of `check` for one of its inputs, unless that is `None` for
    /// all. `check` also receives the recorded fingerprint.
    pub fn find_gates_with_input<T: Clone + Send>(
        &self,
        check: impl Fn(&Input, &str) -> Option<T> + Sync,
    ) -> HashMap<&str, T> {
        let check_group = |group: &&InputGroup| {
            group.inputs.iter().find_map(|(input, fingerprint)| check(input, fingerprint))
        };
        let results: Vec<_> =
            Vec::from_iter(self.groups.values()).par_iter().map(check_group).collect();
        let mut matches: HashMap<&String, T> = HashMap::new();
        for ((hash, group), result) in self.groups.iter().zip(results) {
            let find_inherited = || group.reaches.iter().find_map(|it| matches.get(it)).cloned();
            let result = result.or_else(find_inherited);
            matches.extend(result.map(|result| (hash, result)));
        }
        let gates = self.gates.iter().filter_map(|(path, gate)| {
            Some((path.as_str(), gate.iter_groups().find_map(|it| matches.get(it))?.clone()))
        });
        gates.collect()
    }

    /// Returns a note if the recorded versions of external packages cannot be compared.
    pub fn describe_unverified_versions(&self, package: &Package) -> Option<String> {
        let resolution = Resolution::load(package);
        let mut inputs = self.groups.values().flat_map(|group| &group.inputs);
        let is_unverified = |(input, _): &(Input, String)| matches!(input, Input::Version(name) if resolution.find_version(package, name).is_none());
        inputs.any(is_unverified).then(|| {
            format!(
                "note: the versions of dependencies were not verified, only their pubspec entries, \
                 because there is neither {} nor a package config. Run `pub get` first",
                resolution.lock_path
            )
        })
    }

    /// Names a new or a deleted file instead of the list of files, if it can.
    fn describe_change(&self, package: &Package, input: &Input) -> InputChange {
        let Input::PackageFiles { outputs } = input else {
            return InputChange::Edited(input.clone());
        };
        let inputs =
            self.groups.values().flat_map(|group| &group.inputs).filter(|it| !it.1.is_empty());
        let recorded =
            BTreeSet::from_iter(inputs.filter_map(|(input, _)| input.find_path(package)));
        let mut files = list_possible_inputs(package, outputs).into_iter();
        let deleted = recorded.iter().find(|path| package.get_entry_kind(path).is_none());
        (files.find(|path| !recorded.contains(path)).map(InputChange::Added))
            .or(deleted.map(|path| InputChange::from_edited_file(path)))
            .unwrap_or_else(|| InputChange::Edited(input.clone()))
    }

    /// Maps each gate of `package` or of this record whose results are stale to one reason.
    pub fn find_stale_gates(&self, package: &Package) -> BTreeMap<String, InputChange> {
        let resolution = Resolution::load(package);
        let mut edits = self.find_gates_with_input(|input, recorded| match input {
            Input::Version(name) if recorded == OUTDATED_VERSION => {
                Some(InputChange::Outdated(name.clone()))
            }
            _ => (input.compute_fingerprint(package, &resolution)? != recorded)
                .then(|| self.describe_change(package, input)),
        });
        let mut stale = BTreeMap::new();
        for (gate, record) in &self.gates {
            let change = record
                .find_root_change(package, gate, self.groups.get(&record.tests))
                .or_else(|| edits.remove(gate.as_str()))
                .or_else(|| record.find_operator_change(&package.manifest.settings));
            stale.extend(change.map(|change| (gate.clone(), change)));
        }
        let gates = package.gates.iter().chain(&package.manifest.gates);
        let unrecorded = gates.filter(|gate| !self.is_partial && self.is_missing_gate(&gate.path));
        stale.extend(unrecorded.map(|gate| (gate.path.clone(), InputChange::Unrecorded)));
        stale
    }
}

impl GateRecord {
    /// Adds the inputs of `other`. If the runs differ in one, the result is stale from now on.
    pub fn merge_run(&mut self, other: &Self) {
        self.reaches.extend(other.reaches.iter().cloned());
        self.reads.extend(other.reads.iter().cloned());
        self.has_unobserved_reads |= other.has_unobserved_reads;
        self.environment.take_if(|hash| Some(&*hash) != other.environment.as_ref());
    }

    fn iter_groups(&self) -> impl Iterator<Item = &String> {
        self.reaches.iter().chain(&self.reads)
    }

    /// A new file or a manifest edit can change a gate's tests without changing a recorded file.
    fn find_root_change(
        &self,
        package: &Package,
        gate: &str,
        tests: Option<&InputGroup>,
    ) -> Option<InputChange> {
        let edited = self.roots.iter().find(|(path, old)| package.fingerprint_file(path) != **old);
        if let Some((path, _)) = edited {
            return Some(InputChange::from_edited_file(path));
        }
        let tests = tests.iter().flat_map(|group| &group.inputs);
        let tests = tests.filter_map(|(input, _)| input.find_path(package));
        let old_roots = BTreeSet::from_iter(tests.chain(self.roots.keys().cloned()));
        let new_roots = BTreeSet::from_iter(inputs::find_roots(package, gate));
        let added = new_roots.difference(&old_roots).next().cloned().map(InputChange::Added);
        let removed = old_roots.difference(&new_roots).next();
        match removed {
            Some(file) if !package.is_file(file) => Some(InputChange::from_edited_file(file)),
            _ => added.or(removed.cloned().map(InputChange::Removed)),
        }
    }

    /// Delegating a run to dart_mutant selects its operators, unless the manifest names a set.
    fn find_operator_change(&self, settings: &Settings) -> Option<InputChange> {
        let used = Operators::from_name(self.operators.as_ref()?);
        let is_required = settings.has_explicit_operators || !self.is_delegated;
        used.is_none_or(|used| is_required && used < settings.operators)
            .then_some(InputChange::MoreOperators(settings.operators))
    }
}

#[cfg(test)]
mod tests;
