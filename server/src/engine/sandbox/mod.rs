//! A copy of the package in which tests run, so that no mutant is written to a user's file. It lies
//! in a mirror of the file system, into which other paths are copied when tests access them.

mod outside_paths;
mod resolution;
mod tree;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Result;
use resolution::PubEnvironment;
pub use resolution::{ensure_lock_file_applies, is_resolution_current};
use serde_json::json;
pub use tree::write_if_changed;
use tree::{MirrorTree, Selection};
use url::Url;

use super::driver::{Access, OBSERVER_LIBRARIES};
use super::observation::{
    self, DIRECTORY_PLACEHOLDER, OBSERVER_DIRECTORY, PROBE_LOG_DIRECTORY, SETTINGS_FILE, TestFile,
    add_reads,
};
use crate::dart::quote_string;
use crate::fs::paths;
use crate::project::inputs::ImportClosure;
use crate::project::test_config::list_test_config_files;
use crate::project::{FileReads, Package, STATE_DIRECTORY, lock_ignoring_poison};
use crate::toolchain::sdk::Sdk;

pub struct Sandbox {
    /// The copy of the package root.
    pub root: PathBuf,
    tree: MirrorTree,
    shared: Arc<Mutex<SharedState>>,
}

/// What all sandboxes of a run have in common.
#[derive(Default)]
struct SharedState {
    pub_environment: PubEnvironment,
    setup: TestSetup,
}

#[derive(Default)]
struct TestSetup {
    /// The sources that a reset writes, even if the user has edited them since.
    closure: Arc<ImportClosure>,
    may_bypass_observer: bool,
    /// Empty if the tests run uninstrumented.
    instrumented_files: BTreeMap<String, String>,
    /// The paths that a reset copies besides the package.
    selection: Selection,
    /// By test file, for those that have been observed.
    reads: HashMap<String, FileReads>,
    /// The paths that failed runs have reported as missing.
    unobserved_paths: BTreeSet<String>,
}

impl TestSetup {
    fn select_path(&mut self, path: PathBuf, max_depth: usize) {
        let depth = self.selection.entry(path).or_default();
        *depth = max_depth.max(*depth);
    }
}

impl Sandbox {
    pub fn new(package: &Package, sdk: Option<&Sdk>) -> Self {
        // Pub would resolve again if another SDK wrote the config.
        let version = sdk.map(|sdk| ("generatorVersion".to_owned(), json!(sdk.version)));
        let pub_environment = version.into_iter().collect();
        let shared = SharedState { pub_environment, setup: TestSetup::default() };
        Self::with_shared_state(package, 0, Arc::new(Mutex::new(shared)))
    }

    fn with_shared_state(package: &Package, index: usize, shared: Arc<Mutex<SharedState>>) -> Self {
        // Tests see a canonical working directory, even if `.dart_tool` is a symbolic link.
        let (parent, name) = STATE_DIRECTORY.split_once('/').unwrap_or((".", STATE_DIRECTORY));
        let parent = paths::resolve_symlinks(&package.to_absolute_path(parent));
        let tree = MirrorTree::new(parent.join(name).join(format!("sandbox-{index}")));
        Self { root: tree.to_copy_path(&package.root), tree, shared }
    }

    /// Creates the sandbox of another job, with the caches of this one.
    pub fn create_sibling(&self, package: &Package, job_index: usize) -> Result<Self> {
        let mut sibling = Self::with_shared_state(package, job_index, self.shared.clone());
        sibling.reset(package)?;
        resolution::copy_runner_caches(&sibling.tree, package, |it| self.tree.to_copy_path(it));
        Ok(sibling)
    }

    fn lock_state(&self) -> MutexGuard<'_, SharedState> {
        lock_ignoring_poison(&self.shared)
    }

    /// Applies from the next reset of this sandbox and of each sibling. `closure` includes those
    /// of `test_files`.
    pub fn begin_tests(
        &self,
        package: &Package,
        closure: &ImportClosure,
        test_files: &[&TestFile],
        argv: &[String],
    ) {
        let mut setup = TestSetup {
            closure: closure.clone().into(),
            instrumented_files: test_files.iter().flat_map(|it| it.instrument_files()).collect(),
            selection: resolution::select_pub_files(package),
            ..TestSetup::default()
        };
        let configs = list_test_config_files(package);
        let configs = configs.iter().map(|file| package.to_absolute_path(file));
        for path in configs.chain(outside_paths::find_argument_paths(package, argv)) {
            setup.select_path(path, 0);
        }
        for file in test_files.iter().filter(|file| file.observation.may_bypass_observer) {
            setup.may_bypass_observer = true;
            for path in outside_paths::find_literal_paths(package, &file.closure) {
                setup.select_path(path, usize::MAX);
            }
        }
        self.lock_state().setup = setup;
    }

    /// Undoes whatever tests have changed.
    pub fn reset(&mut self, package: &Package) -> Result<()> {
        self.collect_accesses(package);
        let preserved = resolution::list_preserved_paths(package);
        let state = self.lock_state();
        let generated = self.generate_observer_files(package, &state.setup, &preserved);
        let (mut selection, closure, environment) = (
            state.setup.selection.clone(),
            state.setup.closure.clone(),
            state.pub_environment.clone(),
        );
        drop(state);
        selection.insert(package.root.clone(), usize::MAX);
        let sources = closure.iter_sources().map(|(path, it)| (path, it.text.as_str()));
        let texts: HashMap<PathBuf, &str> = sources
            .chain(generated.iter().map(|(path, text)| (path.as_str(), text.as_str())))
            .map(|(path, text)| (package.to_absolute_path(path), text))
            .collect();
        self.tree.sync(&selection, &texts, &preserved)?;
        resolution::write_resolution(&self.tree, package, &environment)
    }

    /// The URI by which any isolate or subprocess can import one of the observer's libraries.
    pub fn to_observer_uri(&self, library: &str) -> String {
        let uri = Url::from_directory_path(self.root.join(OBSERVER_DIRECTORY));
        uri.map_or_default(|it| it.as_str().replace('$', "%24").replace('\'', "%27")) + library
    }

    pub fn write_file(&self, path: &str, text: &str) -> Result<()> {
        write_if_changed(&self.root.join(path), text).map(drop)
    }

    /// The observer's libraries and settings and the instrumented files, by package-relative path.
    fn generate_observer_files(
        &self,
        package: &Package,
        setup: &TestSetup,
        preserved: &[PathBuf],
    ) -> Vec<(String, String)> {
        let to_path = |name: &str| format!("{OBSERVER_DIRECTORY}/{name}");
        let log_directory = quote_string(&self.root.join(PROBE_LOG_DIRECTORY).to_string_lossy());
        let generate_library = |(name, text): &(&str, &str)| {
            (to_path(name), text.replace("'OUTPUT_DIRECTORY'", &log_directory))
        };
        let mut files: Vec<_> = OBSERVER_LIBRARIES.iter().map(generate_library).collect();
        if setup.instrumented_files.is_empty() {
            return files;
        }
        let (uri, mut uninstrumented_files) = (self.to_observer_uri(""), BTreeMap::new());
        for (index, (path, text)) in setup.instrumented_files.iter().enumerate() {
            let original = setup.closure.files.get(path).and_then(Option::as_ref);
            let backup = to_path(&format!("original-{index}"));
            uninstrumented_files.insert(package.to_absolute_path(path), self.root.join(&backup));
            files.push((backup, original.map_or_default(|source| source.text.clone())));
            files.push((path.clone(), text.replace(DIRECTORY_PLACEHOLDER, &uri)));
        }
        let config = package.config.as_deref();
        let dependencies = config.into_iter().flat_map(|it| &it.dependencies);
        let user_directories: Vec<&Path> = (dependencies.filter(|it| it.is_local))
            .map(|dependency| dependency.root.as_path())
            .chain([package.root.as_path()])
            .chain(paths::find_repository_root(&package.root))
            .collect();
        let settings = json!({
            "base": self.tree.base,
            "fileSystemRoot": self.tree.file_system_root,
            "stateDirectory": package.to_absolute_path(STATE_DIRECTORY),
            "userDirectories": user_directories,
            "preservedPaths": preserved,
            "uninstrumentedFiles": uninstrumented_files,
            "isEager": setup.may_bypass_observer,
        });
        files.push((to_path(SETTINGS_FILE), settings.to_string()));
        files
    }

    /// Adds what the last run accessed to the reads, and to the paths that each reset copies.
    pub fn collect_accesses(&self, package: &Package) {
        let logs = observation::take_logs::<(Access, PathBuf)>(&self.root.join(OBSERVER_DIRECTORY));
        // Before the first reset, the logs are those of an earlier run.
        if !self.tree.is_synced() {
            return;
        }
        let setup = &mut self.lock_state().setup;
        for mut log in logs {
            let label = log.extract_if(.., |(access, _)| *access == Access::TestFile).last();
            let test_file = label.map_or_default(|(_, path)| path.to_string_lossy().into_owned());
            add_reads(setup.reads.entry(test_file).or_default(), package, &log);
            // A file that a test creates needs its directory.
            let existing =
                log.iter().filter_map(|(_, path)| path.ancestors().find(|it| it.exists()));
            existing.for_each(|path| setup.select_path(path.to_owned(), 0));
        }
    }

    /// The reads of `file` since [`Self::begin_tests`] that have been collected.
    pub fn get_file_reads(&self, package: &Package, file: &TestFile) -> FileReads {
        if !file.observation.may_access_files {
            return FileReads::none();
        }
        let setup = &self.lock_state().setup;
        let observed = setup.reads.get(&file.path);
        let mut reads = observed.cloned().unwrap_or_default();
        reads.is_complete = observed.is_some()
            && setup.instrumented_files.contains_key(&file.path)
            && setup.unobserved_paths.is_empty()
            && !file.observation.may_bypass_observer;
        if !reads.is_complete {
            // Unobserved code can read any outside path that was copied for it.
            let literals = outside_paths::find_literal_paths(package, &file.closure).into_iter();
            let unobserved = setup.unobserved_paths.iter().map(|it| package.to_absolute_path(it));
            add_reads(&mut reads, package, &tree::list_accesses(literals.chain(unobserved)));
        }
        reads
    }

    pub fn is_instrumented(&self) -> bool {
        !self.lock_state().setup.instrumented_files.is_empty()
    }

    /// From the next reset, tests run unchanged, with every path that they might need. Returns
    /// the argument of [`Self::restore_instrumentation`].
    pub fn remove_instrumentation(&self, package: &Package) -> BTreeMap<String, String> {
        let setup = &mut self.lock_state().setup;
        let directories = setup.reads.values().flat_map(|reads| &reads.listed_directories);
        for directory in Vec::from_iter(directories.map(|it| package.to_absolute_path(it))) {
            setup.select_path(directory, 1);
        }
        for path in outside_paths::find_literal_paths(package, &setup.closure) {
            setup.select_path(path, usize::MAX);
        }
        std::mem::take(&mut setup.instrumented_files)
    }

    pub fn restore_instrumentation(&self, instrumented_files: BTreeMap<String, String>) {
        self.lock_state().setup.instrumented_files = instrumented_files;
    }

    /// Selects the paths that the `output` of a failed run reports as missing from this sandbox.
    /// Returns whether there is a new one.
    pub fn select_missing_paths(&self, package: &Package, output: &str) -> bool {
        self.collect_accesses(package);
        let mut missing = outside_paths::find_missing_paths(&self.tree, package, output);
        let setup = &mut self.lock_state().setup;
        // A path that was copied is missing because a test has deleted it.
        missing.retain(|path| !self.tree.was_copied(path) && !setup.selection.contains_key(path));
        for path in &missing {
            setup.unobserved_paths.insert(paths::to_relative(&package.root, path));
            setup.select_path(path.clone(), usize::MAX);
        }
        !missing.is_empty()
    }

    /// Whether [`Self::select_missing_paths`] has found a path.
    pub fn has_unobserved_paths(&self) -> bool {
        !self.lock_state().setup.unobserved_paths.is_empty()
    }

    /// Fails if the last run resolved a dependency differently from the package. Returns whether it
    /// resolved again for a reason that later runs no longer have.
    pub fn verify_resolution(&self, package: &Package) -> Result<bool> {
        let environment = resolution::verify_resolution(&self.tree, package)?;
        let mut state = self.lock_state();
        let config = package.config.as_ref();
        let is_changed = environment.iter().any(|(key, value)| {
            state.pub_environment.get(key).or(config.map(|it| &it.json[key])) != Some(value)
        });
        state.pub_environment.extend(environment);
        Ok(is_changed)
    }
}
