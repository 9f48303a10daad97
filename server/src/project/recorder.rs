//! Collects the inputs of gates. Staleness, reuse, run-on-save and `--since` share this definition.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::SystemTime;

use super::external::{ExternalClosure, ExternalSourceCache};
use super::file_reads::FileReads;
use super::input::{Input, LocalDependency, is_output_file, list_entry_names};
use super::inputs::GateInputs;
use super::package::Package;
use super::record::{GateRecord, InputRecord, OUTDATED_VERSION};
use super::resolution::{Resolution, map_framework_dependencies};
use super::suite::TestSuite;
use super::test_config::list_test_config_files;
use super::uris::parse_package_name;
use crate::fs::paths;

/// The fingerprint of a file that was modified while the tests that read it were running.
const MODIFIED_DURING_RUN: &str = "modified";

/// The kind of results, which determines the command that is an input.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ResultKind {
    Coverage,
    Mutation,
}

impl ResultKind {
    pub const ALL: [Self; 2] = [Self::Coverage, Self::Mutation];
}

pub struct InputRecorder {
    /// Its file cache keeps each file as it was when it was first read.
    pub package: Package,
    pub resolution: Resolution,
    pub record: InputRecord,
    /// Innermost first, since one may be nested in another.
    local_dependencies: Vec<LocalDependency>,
}

impl InputRecorder {
    /// Records the inputs of `gates` that are known without running their tests.
    pub fn new(package: &Package, gates: &GateInputs, kinds: &[ResultKind]) -> Self {
        Self::with_resolution(package, Resolution::load(package), gates, kinds)
    }

    pub fn with_resolution(
        package: &Package,
        resolution: Resolution,
        gates: &GateInputs,
        kinds: &[ResultKind],
    ) -> Self {
        let local_dependencies = list_local_dependencies(package);
        let record = InputRecord::default();
        let mut recorder =
            Self { package: package.clone(), resolution, record, local_dependencies };
        let shared_group = recorder.add_group(list_shared_inputs(package, kinds), BTreeSet::new());
        let file_groups = recorder.add_file_groups(gates);
        // Gates with the same tests share one group, so the record does not grow with gates × tests.
        let mut test_groups: HashMap<Vec<&str>, String> = HashMap::new();
        for (gate, roots) in gates.iter_roots() {
            let tests = roots.iter().map(|file| file.path.as_str()).filter(|path| *path != gate);
            let tests = test_groups.entry(tests.collect()).or_insert_with_key(|tests| {
                let inputs = tests.iter().map(|&test| Input::File(test.to_owned()));
                let reaches = tests.iter().map(|test| file_groups[test].clone());
                recorder.add_group(inputs.collect(), reaches.collect())
            });
            let entry = GateRecord {
                roots: [(gate.into(), gates.graph.get_file(gate).fingerprint().into())].into(),
                tests: tests.clone(),
                reaches: [&file_groups[gate], &*tests, &shared_group].map(String::clone).into(),
                ..GateRecord::default()
            };
            recorder.record.gates.insert(gate.to_owned(), entry);
        }
        recorder
    }

    /// Makes each test of `suite`, with its imports, an input of every gate that it imports.
    pub fn add_importing_tests(&mut self, suite: &TestSuite) {
        let file_groups = self.add_file_groups(&suite.inputs);
        // For each file, the groups of the tests that reach it, as far as they have been visited.
        let mut importers: HashMap<&str, BTreeSet<String>> = HashMap::new();
        for (_, roots) in suite.inputs.iter_roots() {
            let groups = roots.iter().map(|file| file_groups[file.path.as_str()].clone());
            let group = self.add_group(Vec::new(), groups.collect());
            for file in roots {
                importers.entry(&file.path).or_default().insert(group.clone());
            }
        }
        for files in Vec::from_iter(suite.inputs.graph.find_components()).into_iter().rev() {
            let groups = files.iter().filter_map(|file| importers.remove(file.path.as_str()));
            let group = self.add_group(Vec::new(), groups.flatten().collect());
            for file in files {
                if let Some(entry) = self.record.gates.get_mut(&file.path) {
                    entry.reaches.insert(group.clone());
                }
                for import in &file.imports {
                    importers.entry(import).or_default().insert(group.clone());
                }
            }
        }
    }

    /// Maps each file in the graph of `gates` to the group of its import closure.
    fn add_file_groups<'g>(&mut self, gates: &'g GateInputs) -> HashMap<&'g str, String> {
        let external_groups = self.add_external_groups(gates);
        let mut file_groups: HashMap<&str, String> = HashMap::new();
        for files in gates.graph.find_components() {
            // Imports within the component have no group yet, and need none.
            let imports = files.iter().flat_map(|file| &file.imports);
            let external_uris = files.iter().flat_map(|file| &file.external_uris);
            let reaches = imports
                .filter_map(|path| file_groups.get(path.as_str()))
                .chain(external_uris.filter_map(|uri| external_groups.get(uri.as_str())));
            let mut reaches: BTreeSet<String> = reaches.cloned().collect();
            let inputs: Vec<Input> =
                files.iter().map(|file| self.to_file_input(&file.path)).collect();
            reaches.extend(self.add_owner_groups(&inputs));
            let group = self.add_group(inputs, reaches);
            file_groups.extend(files.iter().map(|file| (file.path.as_str(), group.clone())));
        }
        file_groups
    }

    /// Panics unless `gate` was passed to [`Self::new`].
    pub fn get_gate_mut(&mut self, gate: &str) -> &mut GateRecord {
        self.record.gates.get_mut(gate).expect("the gate is recorded")
    }

    /// Adds the files that the tests of `gate` were seen to read in a run that began at `start`.
    pub fn add_reads(&mut self, gate: &str, reads: &FileReads, start: SystemTime) {
        let files = reads.paths.iter().cloned().map(Input::File);
        let inputs = files.chain(reads.listed_directories.iter().cloned().map(Input::Listing));
        let groups = self.add_directory_groups(inputs, start);
        let entry = self.get_gate_mut(gate);
        entry.reads.extend(groups);
        entry.has_unobserved_reads |= !reads.is_complete;
    }

    /// Adds a group for a gate with unobserved reads, and returns its hash. It has `files`, the list
    /// of the package's files without `outputs`, and the listing of each subdirectory that contains
    /// only `files`.
    pub fn add_package_files(
        &mut self,
        files: Vec<String>,
        outputs: Vec<String>,
        start: SystemTime,
    ) -> String {
        let files = HashSet::<String>::from_iter(files);
        let mut directories = HashSet::new();
        for file in &files {
            let mut directory = paths::get_directory(file);
            while !directory.is_empty() && directories.insert(directory) {
                directory = paths::get_directory(directory);
            }
        }
        let is_known = |path: &String| files.contains(path) || directories.contains(path.as_str());
        let listings = directories
            .iter()
            .filter(|directory| list_entry_names(&self.package, directory).iter().all(is_known))
            .map(|directory| Input::Listing((*directory).to_owned()));
        let inputs = Vec::from_iter(files.iter().cloned().map(Input::File).chain(listings));
        let groups = self.add_directory_groups(inputs, start);
        self.add_group(vec![Input::PackageFiles { outputs }], groups)
    }

    /// Adds one group per directory, so that gates share the directories that they read alike.
    fn add_directory_groups(
        &mut self,
        inputs: impl IntoIterator<Item = Input>,
        start: SystemTime,
    ) -> BTreeSet<String> {
        let package = &self.package;
        let mut inputs_by_directory: BTreeMap<String, Vec<_>> = BTreeMap::new();
        for input in inputs {
            let path = input.find_path(package).filter(|path| !is_output_file(package, path));
            let Some(path) = path else { continue };
            let mut fingerprint = self.compute_fingerprint(&input);
            // The fingerprint is computed after the tests, so it may not describe what they read.
            let metadata = package.to_absolute_path(&path).metadata().ok();
            let modified = metadata.filter(|it| it.is_file()).and_then(|it| it.modified().ok());
            // A gate was fingerprinted before the run, and `selfcheck` rewrites it during the run.
            if !self.record.gates.contains_key(&path)
                && modified.is_some_and(|time| (start..SystemTime::now()).contains(&time))
            {
                fingerprint = MODIFIED_DURING_RUN.into();
            }
            let directory = paths::get_directory(&path).to_owned();
            inputs_by_directory.entry(directory).or_default().push((input, fingerprint));
        }
        let groups = inputs_by_directory.into_values();
        groups.map(|inputs| self.record.add_group(inputs, BTreeSet::new())).collect()
    }

    /// Maps each external `package:` URI to a group of the packages that are reachable from it.
    fn add_external_groups<'g>(&mut self, gates: &'g GateInputs) -> HashMap<&'g str, String> {
        let uris = gates.graph.iter_files().flat_map(|file| &file.external_uris);
        let uris: BTreeSet<&str> =
            uris.map(String::as_str).filter(|uri| parse_package_name(uri).is_some()).collect();
        let cache = ExternalSourceCache::default();
        let package = self.package.clone();
        let frameworks = map_framework_dependencies(&package);
        let closure =
            ExternalClosure::new(&package, &uris, &cache, |it| frameworks.contains_key(it));
        let list_framework_packages = |uri: &str| {
            let names = parse_package_name(uri).and_then(|name| frameworks.get(name));
            names.into_iter().flatten().map(|&name| name.to_owned())
        };
        let files = Vec::from_iter(closure.graph.iter_files());
        let mut groups = HashMap::new();
        for uri in uris {
            let (mut names, mut inputs) =
                (BTreeSet::from_iter(list_framework_packages(uri)), Vec::new());
            let entry_point =
                package.resolve_uri("", uri).into_file_id().filter(|_| names.is_empty());
            for index in closure.graph.iter_reachable(entry_point.as_slice()) {
                names.extend(
                    files[index].external_uris.iter().flat_map(|it| list_framework_packages(it)),
                );
                match parse_package_name(&files[index].path) {
                    Some(name) => _ = names.insert(name.to_owned()),
                    None => inputs.push(self.to_file_input(&files[index].path)),
                }
            }
            let mut reaches = self.add_owner_groups(&inputs);
            for name in names {
                let inputs = vec![Input::Version(name.clone()), Input::Declaration(name)];
                reaches.insert(self.add_group(inputs, BTreeSet::new()));
            }
            groups.insert(uri, self.add_group(inputs, reaches));
        }
        groups
    }

    /// Adds a group for each local dependency that owns a file in `inputs`.
    fn add_owner_groups(&mut self, inputs: &[Input]) -> BTreeSet<String> {
        let owners = inputs.iter().filter_map(|input| match input {
            Input::DependencyFile { owner, .. } => Some(owner),
            _ => None,
        });
        let add_group = |owner: &LocalDependency| {
            let declaration = Input::Declaration(owner.name.clone());
            let inputs = vec![Input::DependencyPubspec(owner.clone()), declaration];
            self.add_group(inputs, BTreeSet::new())
        };
        BTreeSet::from_iter(owners).into_iter().map(add_group).collect()
    }

    fn add_group(&mut self, inputs: Vec<Input>, reaches: BTreeSet<String>) -> String {
        let to_entry = |input: Input| (input.clone(), self.compute_fingerprint(&input));
        let inputs = inputs.into_iter().map(to_entry).collect();
        self.record.add_group(inputs, reaches)
    }

    fn compute_fingerprint(&self, input: &Input) -> String {
        match input {
            Input::Version(name) if self.resolution.is_config_outdated(&self.package, name) => {
                OUTDATED_VERSION.into()
            }
            _ => input.compute_fingerprint(&self.package, &self.resolution).unwrap_or_default(),
        }
    }

    fn to_file_input(&self, path: &str) -> Input {
        let in_dependency = self.local_dependencies.iter().find_map(|owner| {
            let path = path.strip_prefix(&owner.root)?.strip_prefix('/')?;
            (!paths::is_outside(path))
                .then(|| Input::DependencyFile { owner: owner.clone(), path: path.to_owned() })
        });
        in_dependency.unwrap_or_else(|| Input::File(path.to_owned()))
    }
}

fn list_local_dependencies(package: &Package) -> Vec<LocalDependency> {
    let dependencies = package.config.iter().flat_map(|config| &config.dependencies);
    let mut local: Vec<LocalDependency> = dependencies
        .filter(|dependency| dependency.is_local && dependency.root != package.root)
        .map(|dependency| LocalDependency {
            name: dependency.name.clone(),
            root: paths::to_relative(&package.root, &dependency.root),
        })
        .collect();
    local.sort_by_key(|dependency| std::cmp::Reverse(dependency.root.len()));
    local
}

const SCRIPT_SUFFIXES: [&str; 6] = [".sh", ".dart", ".py", ".js", ".ps1", ".bat"];

/// The inputs of every gate: the configuration of pub, of the test runner and of dart-gates.
fn list_shared_inputs(package: &Package, kinds: &[ResultKind]) -> Vec<Input> {
    let settings = &package.manifest.settings;
    let mut inputs = vec![Input::Pubspec, Input::ImportAliases];
    inputs.extend(list_test_config_files(package).into_iter().map(Input::Yaml));
    for kind in kinds {
        // A coverage command's later arguments often name the files that it writes, so of those
        // only scripts count.
        let (input, command, max_arguments) = match kind {
            ResultKind::Coverage => (Input::GateCommand, &settings.gate_command, 2),
            ResultKind::Mutation => (Input::TestCommand, &settings.test_command, usize::MAX),
        };
        let arguments = command.iter().flatten().enumerate().filter_map(|(index, argument)| {
            let is_script = SCRIPT_SUFFIXES.iter().any(|suffix| argument.ends_with(suffix));
            (index < max_arguments || is_script && !argument.ends_with("_test.dart"))
                .then_some(argument)
        });
        // A script, or the value of a flag such as `--dart-define-from-file=env.json`.
        let files = arguments
            .filter_map(|argument| argument.rsplit('=').next())
            .filter(|path| std::path::Path::new(path).is_relative())
            .map(paths::normalize)
            .filter(|path| package.is_file(path) && !is_output_file(package, path));
        inputs.extend(files.map(Input::File).chain([input]));
    }
    inputs
}
