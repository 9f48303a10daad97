//! `--since`: selects the gates that a change can affect. An undecidable case counts as affected.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use serde_json::Value;

use crate::coverage::floors;
use crate::finding::{Finding, format_list};
use crate::fs::paths;
use crate::git::ChangeSet;
use crate::manifest::{self, Gate, Manifest};
use crate::mutation::MutationResults;
use crate::process::Cancelled;
use crate::project::imports::ImportGraph;
use crate::project::input::{Input, list_entry_names};
use crate::project::inputs::{self, GateInputs};
use crate::project::record::InputRecord;
use crate::project::{
    EntryKind, InputRecorder, Package, Resolution, ResultKind, Source, TestSuite,
};
use crate::text::strip_bom;

const FLAG: &str = "--since";

#[derive(Default)]
pub struct Selection {
    /// One for each lowered or removed floor.
    pub findings: Vec<Finding>,
    /// Why gates are selected although git shows no change to their inputs.
    pub notes: Vec<String>,
}

/// What a command's result depends on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dependencies {
    /// Files that tests might read select no gate while git shows no change at all.
    Sources,
    /// Also the runs of each gate's own tests.
    OwnTests,
    /// Also every other test that imports a gate, as its coverage does.
    AllTests,
}

/// Retains the affected gates of `package`.
pub fn select_affected_gates(
    package: &mut Package,
    changes: &ChangeSet,
    dependencies: Dependencies,
) -> Result<Selection, Cancelled> {
    let root = paths::resolve_symlinks(&package.root);
    let old_text = changes.read_base_text(&root.join(manifest::FILE))?;
    let Some(old_manifest) = old_text.and_then(|text| Manifest::parse(&text).ok()) else {
        package.retain_gates(FLAG, |_| true);
        return Ok(Selection::default());
    };
    let resolution = Resolution::load(package);
    let includes_reads = dependencies != Dependencies::Sources || !changes.changed_files.is_empty();
    let suite = (dependencies == Dependencies::AllTests).then(|| TestSuite::new(package));
    let package_changes =
        PackageChanges { package, resolution, root, changes, includes_reads, suite };
    let (mut affected, notes) = package_changes.find_affected_gates(&old_manifest);
    if package_changes.suite.is_some() && affected.len() < package.gates.len() {
        affected.extend(package_changes.find_files_with_removed_importer()?);
    }
    package.retain_gates(FLAG, |gate| affected.contains(&gate.path));
    let findings = floors::find_lowered_floors(&old_manifest, &package.manifest, &changes.revision);
    Ok(Selection { findings, notes })
}

/// A `ChangeSet` queried by package-relative paths.
struct PackageChanges<'a> {
    package: &'a Package,
    resolution: Resolution,
    /// With symlinks resolved, like the paths in `changes`.
    root: PathBuf,
    changes: &'a ChangeSet,
    includes_reads: bool,
    /// Present for [`Dependencies::AllTests`].
    suite: Option<TestSuite>,
}

impl PackageChanges<'_> {
    /// Also returns [`Selection::notes`].
    fn find_affected_gates(&self, old_manifest: &Manifest) -> (HashSet<String>, Vec<String>) {
        let package = self.package;
        let (old_json, new_json) =
            (parse_manifest_json(old_manifest), parse_manifest_json(&package.manifest));
        // A deleted Flutter config is no longer among the inputs.
        let has_changed_flutter_config = self.changes.changed_files.iter().any(|file| {
            file.starts_with(&self.root) && file.ends_with(inputs::FLUTTER_TEST_CONFIG)
        });
        if old_json["settings"] != new_json["settings"]
            || inputs::list_context_files(package).iter().any(|file| self.has_changed(file))
            || has_changed_flutter_config
        {
            return (package.gates.iter().map(|gate| gate.path.clone()).collect(), Vec::new());
        }
        let inputs = GateInputs::new(package, &package.gates);
        let mut recorder = InputRecorder::new(package, &inputs, &ResultKind::ALL);
        let mut other_readers = None;
        if let Some(suite) = &self.suite {
            recorder.add_importing_tests(suite);
            other_readers = Some(suite.find_gates_with_other_readers(package));
        }
        let mut record = recorder.record;
        let unobserved =
            self.includes_reads.then(|| add_recorded_reads(package, &inputs, &mut record));
        let changed = record.find_gates_with_input(|input, _| self.is_changed(input).then_some(()));
        let mut reasons: HashMap<&str, String> =
            record.find_gates_with_input(|input, _| self.explain_untracked(input));
        for (gate, file) in inputs.find_gates_with_input(|file| file.unresolved_import.is_some()) {
            reasons.extend(file.unresolved_import.clone().map(|reason| (gate, reason)));
        }
        for gate in unobserved.iter().chain(&other_readers).flatten() {
            let reason = "the tests can read files, and no current report lists all of them";
            reasons.entry(gate).or_insert_with(|| reason.into());
        }

        let changed_files = self.changes.changed_files.iter();
        let mut deleted_files =
            Vec::from_iter(changed_files.map(|file| paths::to_relative(&self.root, file)));
        deleted_files.retain(|file| file.ends_with(".dart") && !package.is_file(file));
        let (mut affected, mut gates_by_reason) = (HashSet::new(), BTreeMap::<_, Vec<_>>::new());
        for Gate { path, index, .. } in package.gates.iter() {
            let old_entry = old_manifest.find_gate(path).map(|old| &old_json["gates"][old.index]);
            let has_changed = changed.contains_key(path.as_str())
                || old_entry != Some(&new_json["gates"][*index])
                || package.find_runnable_tests(path).is_err()
                || deleted_files.iter().any(|file| package.is_test_path(path, file));
            if !has_changed {
                let Some(reason) = reasons.get(path.as_str()) else { continue };
                gates_by_reason.entry(reason).or_default().push(path);
            }
            affected.insert(path.clone());
        }
        let notes = gates_by_reason
            .into_iter()
            .map(|(reason, gates)| format!("{FLAG} includes {}: {reason}", format_list(gates)));
        (affected, notes.collect())
    }

    /// The files that are reachable from an import that the change has removed. A test may no longer
    /// cover them, which the current imports do not show.
    fn find_files_with_removed_importer(&self) -> Result<Vec<String>, Cancelled> {
        let (package, mut targets) = (self.package, Vec::new());
        for file in &self.changes.changed_files {
            let path = paths::to_relative(&self.root, file);
            if !path.ends_with(".dart") || paths::is_outside(&path) {
                continue;
            }
            let list_imports = |source: &Source| -> HashSet<String> {
                let uris = source.directives().iter().flat_map(|directive| &directive.uris);
                uris.filter_map(|uri| {
                    package.resolve_uri(&path, uri.value.as_ref()?).into_local_path()
                })
                .collect()
            };
            let old = Source::new(self.changes.read_base_text(file)?.unwrap_or_default());
            let new = package.read_source(&path).unwrap_or_default();
            targets.extend(&list_imports(&old) - &list_imports(&new));
        }
        Ok(ImportGraph::new(package, targets).iter_files().map(|file| file.path.clone()).collect())
    }

    /// The inputs without a path are parts of the manifest and of the context files.
    fn is_changed(&self, input: &Input) -> bool {
        input.find_path(self.package).is_some_and(|path| {
            let is_file = self.package.get_entry_kind(&path) == Some(EntryKind::File);
            self.has_changed(&path)
                || (!is_file && self.changes.has_changed_below(&paths::join(&self.root, &path)))
        })
    }

    /// Returns the reason why git would not report a change to `input`.
    fn explain_untracked(&self, input: &Input) -> Option<String> {
        let paths = match input {
            Input::Version(_) if !self.package.is_file(&self.resolution.lock_path) => {
                return Some(format!("there is no {}", self.resolution.lock_path));
            }
            Input::Version(_) => vec![self.resolution.lock_path.clone()],
            Input::Declaration(name) => {
                self.resolution.iter_declarations(name).map(|(path, _)| path.to_owned()).collect()
            }
            Input::Listing(directory) => list_entry_names(self.package, directory),
            _ => Vec::from_iter(input.find_path(self.package)),
        };
        let is_untracked = |path: &String| !self.changes.is_tracked(&paths::join(&self.root, path));
        Some(format!("git does not track {}", paths.into_iter().find(is_untracked)?))
    }

    fn has_changed(&self, file: &str) -> bool {
        self.changes.has_changed(&paths::join(&self.root, file))
    }
}

/// Copies the files that the tests read from the report to `record`. Returns the gates that can read
/// files and have no current results. A tracefile lacks the files that only a mutant reads.
fn add_recorded_reads(
    package: &Package,
    inputs: &GateInputs,
    record: &mut InputRecord,
) -> HashSet<String> {
    let mut unobserved = inputs.find_file_reading_gates(package);
    if !unobserved.is_empty()
        && let Ok(results) = MutationResults::load(package, &package.manifest.settings.report)
        && let Some(old) = results.record
    {
        record.copy_current_reads(&old, package, &mut unobserved);
    }
    unobserved
}

fn parse_manifest_json(manifest: &Manifest) -> Value {
    serde_json::from_str(strip_bom(&manifest.text)).unwrap_or_default()
}
