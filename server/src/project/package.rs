//! A Dart package with its manifest: the entry point to its files, URIs and tests.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use indexmap::IndexSet;

use super::config::{Dependency, PUBSPEC, PackageConfig, Pubspec};
use super::uris::{ResolvedUri, UriResolver};
use super::vfs::{EntryKind, SourceResult, Vfs};
use crate::finding::{Code, Finding, Subject, UsageError};
use crate::fs::{disk, paths};
use crate::manifest::{self, Gate, Manifest, PathGlob, TestGlob};

/// The package-relative directory for caches and other state that can be regenerated.
pub const STATE_DIRECTORY: &str = ".dart_tool/dart-gates";

#[derive(Debug, Clone)]
pub struct Package {
    /// An absolute path.
    pub root: PathBuf,
    pub manifest: Arc<Manifest>,
    /// The selected gates: all of the manifest's, unless an option has narrowed them.
    pub gates: Arc<[Gate]>,
    /// The command-line option that narrowed `gates`.
    pub narrowed_by: Option<&'static str>,
    pub pubspec: Option<Pubspec>,
    pub config: Option<Arc<PackageConfig>>,
    /// Set if `config` is `None` because the file is corrupt or unreadable. Names path and cause.
    pub config_error: Option<String>,
    pub vfs: Arc<Vfs>,
    /// For files that are mutated in place of the gates: the tests that import them transitively.
    pub indirect_tests: Arc<HashMap<String, Vec<String>>>,
}

impl Package {
    /// The directories under `search_root` that contain a manifest.
    pub fn discover_roots(search_root: &Path, vfs: &Vfs) -> Vec<PathBuf> {
        let files = vfs.list_files(search_root).into_iter();
        let manifests = files.filter(|path| path.ends_with(manifest::FILE));
        let mut roots: Vec<_> =
            manifests.filter_map(|path| Some(path.parent()?.to_owned())).collect();
        roots.sort();
        roots
    }

    /// Reads the package at `root` from disk, with an empty cache.
    pub fn load(root: &Path) -> Result<Self> {
        Self::open(root, Arc::default()).map_err(|finding| {
            let Finding { file, span, message, .. } = *finding;
            let position =
                span.map_or_default(|span| format!(":{}:{}", span.start.line, span.start.column));
            UsageError(format!("{file}{position}: {message}")).into()
        })
    }

    /// Fails with the finding that makes the manifest unusable.
    pub fn open(root: &Path, vfs: Arc<Vfs>) -> Result<Self, Box<Finding>> {
        let source = vfs.read_source(&root.join(manifest::FILE)).map_err(|error| {
            let message = match error.kind() {
                io::ErrorKind::NotFound => {
                    format!("not found in {}. `dart-gates init` writes one", root.display())
                }
                _ => format!("cannot be read: {error}"),
            };
            Finding::new(Code::ManifestInvalid, manifest::FILE, message)
        })?;
        Ok(Self::with_manifest(root, Manifest::parse(&source.text)?, vfs))
    }

    pub fn with_manifest(root: &Path, manifest: Manifest, vfs: Arc<Vfs>) -> Self {
        let pubspec = match vfs.read_source(&root.join(PUBSPEC)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            result => Some(Pubspec::parse(result.as_ref().map_or("", |source| &source.text))),
        };
        let (config, config_error) = match PackageConfig::find_nearest(root, &vfs) {
            Ok(config) => (config.map(Arc::new), None),
            Err(error) => (None, Some(format!("{error:#}"))),
        };
        Self {
            root: root.to_owned(),
            gates: manifest.gates.as_slice().into(),
            manifest: manifest.into(),
            narrowed_by: None,
            pubspec,
            config,
            config_error,
            vfs,
            indirect_tests: Arc::default(),
        }
    }

    /// A copy that reads every file from disk again.
    pub fn with_empty_vfs(&self) -> Self {
        Self { vfs: Arc::default(), ..self.clone() }
    }

    /// Keeps the gates that satisfy `predicate`, as requested by the command-line `option`.
    pub fn retain_gates(&mut self, option: &'static str, mut predicate: impl FnMut(&Gate) -> bool) {
        self.gates = self.gates.iter().filter(|gate| predicate(gate)).cloned().collect();
        self.narrowed_by = Some(option);
    }

    /// The part of a command's last line that counts the selected gates, if they were narrowed.
    pub fn describe_scope(&self) -> Option<String> {
        let (selected, total) = (self.gates.len(), self.manifest.gates.len());
        self.narrowed_by.map(|option| format!("for {selected} of {total} gate(s) ({option})"))
    }

    pub fn name(&self) -> Option<&str> {
        self.pubspec.as_ref()?.name.as_deref()
    }

    pub fn uses_flutter(&self) -> bool {
        self.pubspec.as_ref().is_some_and(|pubspec| pubspec.uses_flutter)
    }

    /// Returns the package config, or an error that advises to run `<executable> pub get`.
    pub fn require_config(&self, executable: &str) -> Result<&Arc<PackageConfig>> {
        match (&self.config, &self.config_error) {
            (Some(config), _) => Ok(config),
            (None, Some(error)) => bail!("{error}. Run `{executable} pub get` to regenerate it"),
            (None, None) => bail!("the package is not resolved. Run `{executable} pub get` first"),
        }
    }

    pub fn find_dependency(&self, name: &str) -> Option<&Dependency> {
        self.config.as_ref()?.find_dependency(name)
    }

    /// Resolves `uri` as written in `importer`, a file id as in [`ResolvedUri`].
    pub fn resolve_uri(&self, importer: &str, uri: &str) -> ResolvedUri {
        self.to_resolver().resolve_uri(importer, uri)
    }

    /// The absolute path of `file_id`. `None` if the package config does not list its package.
    pub fn locate_file(&self, file_id: &str) -> Option<PathBuf> {
        self.to_resolver().locate_file(file_id)
    }

    /// The absolute path that Dart's tools load for `uri` in the file `importer`.
    pub fn locate_uri(&self, importer: &Path, uri: &str) -> Option<PathBuf> {
        self.to_resolver().locate_uri(importer, uri)
    }

    /// The URI with which `importer` imports `path`.
    pub fn to_import_uri(&self, path: &str, importer: &str) -> String {
        if let Some((name, path_in_lib)) = self.name().zip(path.strip_prefix("lib/")) {
            return format!("package:{name}/{path_in_lib}");
        }
        let directory = self.to_absolute_path(paths::get_directory(importer));
        paths::to_relative(&directory, &self.to_absolute_path(path))
    }

    fn to_resolver(&self) -> UriResolver<'_> {
        UriResolver {
            root: &self.root,
            package_name: self.name(),
            settings: &self.manifest.settings,
            config: self.config.as_deref(),
            vfs: &self.vfs,
        }
    }

    pub fn to_absolute_path(&self, path: &str) -> PathBuf {
        paths::join(&self.root, path)
    }

    pub fn get_entry_kind(&self, path: &str) -> Option<EntryKind> {
        self.vfs.get_entry_kind(&self.root, path)
    }

    pub fn is_file(&self, path: &str) -> bool {
        self.get_entry_kind(path) == Some(EntryKind::File)
    }

    /// Whether `path` belongs to this package and not to a dependency, which may be nested in it.
    pub fn owns_file(&self, path: &str) -> bool {
        let file = self.to_absolute_path(path);
        let dependencies = self.config.iter().flat_map(|config| &config.dependencies);
        let mut nested_roots = dependencies
            .map(|dependency| &dependency.root)
            .filter(|root| **root != self.root && root.starts_with(&self.root));
        !paths::is_outside(path) && !nested_roots.any(|root| file.starts_with(root))
    }

    /// Reads the package-relative `path`, which must match the file name case-sensitively.
    pub fn read_source(&self, path: &str) -> SourceResult {
        if !self.is_file(path) {
            return Err(io::Error::new(io::ErrorKind::NotFound, "there is no such file").into());
        }
        if self.has_symlink_cycle(path) {
            return Err(io::Error::other("its path contains a symlink cycle").into());
        }
        self.vfs.read_source(&self.to_absolute_path(path))
    }

    /// Reads a local or external file by its id, as in [`ResolvedUri`].
    pub fn read_file_id(&self, file_id: &str) -> SourceResult {
        match self.locate_file(file_id).filter(|_| file_id.starts_with("package:")) {
            Some(path) => self.vfs.read_source(&path),
            None => self.read_source(file_id),
        }
    }

    /// Whether the package-relative `path` is a library file of a hosted, git or SDK package.
    pub fn is_external_file(&self, path: &str) -> bool {
        let mut dependencies = self.config.iter().flat_map(|config| &config.dependencies);
        !path.starts_with("lib/") && {
            let file = self.to_absolute_path(path);
            dependencies.any(|dependency| !dependency.is_local && file.starts_with(&dependency.lib))
        }
    }

    /// Through a symlink cycle, a file that imports itself would have infinitely many paths.
    fn has_symlink_cycle(&self, path: &str) -> bool {
        let segments: Vec<&str> = path.split('/').filter(|segment| *segment != "..").collect();
        if !(1..segments.len()).any(|index| segments[..index].contains(&segments[index])) {
            return false;
        }
        let (file, mut visited) = (self.to_absolute_path(path), HashSet::new());
        let directories = file.ancestors().skip(1).take(segments.len());
        directories.map(paths::resolve_symlinks).any(|directory| !visited.insert(directory))
    }

    /// Empty if `path` cannot be read.
    pub fn fingerprint_file(&self, path: &str) -> String {
        self.read_source(path).map_or_default(|source| source.fingerprint().to_owned())
    }

    /// Reads a tracefile, report or history. `path` may be absolute.
    pub fn read_results(&self, path: &str) -> SourceResult {
        self.vfs.read_from_disk(&self.to_absolute_path(path), disk::MAX_RESULTS_BYTES)
    }

    /// The Dart files of the package, excluding those of nested packages.
    pub fn list_dart_files(&self) -> Vec<String> {
        let files = self.vfs.list_files(&self.root);
        let files: Vec<String> =
            files.iter().map(|path| paths::to_relative(&self.root, path)).collect();
        let pubspec_prefixes = files.iter().filter_map(|path| path.strip_suffix(PUBSPEC));
        let nested_roots: Vec<&str> =
            pubspec_prefixes.filter(|prefix| prefix.ends_with('/')).collect();
        let is_nested = |path: &str| nested_roots.iter().any(|root| path.starts_with(root));
        files.iter().filter(|path| path.ends_with(".dart") && !is_nested(path)).cloned().collect()
    }

    /// The longest of `gateExtensions` that `gate` ends with.
    pub fn find_gate_extension(&self, gate: &str) -> Option<&str> {
        let extensions = self.manifest.settings.gate_extensions.iter().map(String::as_str);
        extensions.filter(|suffix| gate.ends_with(suffix)).max_by_key(|suffix| suffix.len())
    }

    pub fn get_test_suffixes(&self, gate: &str) -> Vec<String> {
        self.manifest.settings.test_suffixes.clone().unwrap_or_else(|| {
            vec![format!("_test{}", self.find_gate_extension(gate).unwrap_or(".dart"))]
        })
    }

    /// The paths at which the test of `gate` may exist, the conventional one first.
    pub fn list_test_paths(&self, gate: &str) -> Vec<String> {
        let stem = gate.strip_suffix(self.find_gate_extension(gate).unwrap_or("")).unwrap_or(gate);
        let mut stems = vec![stem.to_owned()];
        if let Some(rewrites) = &self.manifest.settings.test_rewrites {
            for (pattern, replacement) in rewrites {
                stems[0] = pattern.replace_first(&stems[0], replacement);
            }
        } else if let Some(path_in_lib) = stem.strip_prefix("lib/") {
            stems.insert(0, format!("test/{path_in_lib}"));
        }
        let (suffixes, mut test_paths) = (self.get_test_suffixes(gate), IndexSet::new());
        for stem in stems {
            test_paths.extend(suffixes.iter().map(|suffix| format!("{stem}{suffix}")));
        }
        test_paths.into_iter().collect()
    }

    /// The gate at `path`, or the gate whose test is at `path`.
    pub fn find_gate_for_file(&self, path: &str) -> Option<&Gate> {
        let has_test = |gate: &&Gate| self.is_test_path(&gate.path, path);
        self.manifest.find_gate(path).or_else(|| self.gates.iter().find(has_test))
    }

    /// Empty unless `gate` has `tests` in the manifest.
    pub fn get_test_globs(&self, gate: &str) -> &[TestGlob] {
        self.manifest.find_gate(gate).map_or(&[], |gate| &gate.test_globs)
    }

    /// Whether a file at `path` would be a test of `gate`.
    pub fn is_test_path(&self, gate: &str, path: &str) -> bool {
        let globs = self.get_test_globs(gate);
        if globs.is_empty() {
            return self.list_test_paths(gate).iter().any(|test| test == path);
        }
        let has_suffix = || self.list_glob_suffixes(gate).iter().any(|it| path.ends_with(it));
        let last_match = globs.iter().rfind(|TestGlob { glob, is_negated, .. }| {
            glob.source == path || (glob.is_match(path) && (*is_negated || has_suffix()))
        });
        last_match.is_some_and(|glob| !glob.is_negated)
    }

    /// A glob selects only the files with one of these suffixes, so that `test/**` omits helpers.
    pub fn list_glob_suffixes(&self, gate: &str) -> IndexSet<String> {
        self.get_test_suffixes(gate).into_iter().chain(["_test.dart".into()]).collect()
    }

    /// The tests that one of the `tests` globs of `gate` matches, sorted.
    pub fn expand_test_glob(&self, gate: &str, glob: &PathGlob) -> Vec<String> {
        if self.is_file(&glob.source) {
            let is_test = glob.source != gate && glob.source.ends_with(".dart");
            return Vec::from_iter(is_test.then(|| glob.source.clone()));
        }
        let matches = self.vfs.memoize_file_list(&self.root, &glob.source, || {
            let files = self.vfs.memoize_file_list(&self.root, "", || self.list_dart_files());
            let prefix = glob.get_literal_prefix();
            let is_match = |file: &&String| file.starts_with(prefix) && glob.is_match(file);
            files.iter().filter(is_match).cloned().collect()
        });
        let suffixes = self.list_glob_suffixes(gate);
        matches
            .iter()
            .filter(|file| suffixes.iter().any(|it| file.ends_with(it)))
            .cloned()
            .collect()
    }

    pub fn find_tests(&self, gate: &str) -> Vec<String> {
        let (globs, mut tests) = (self.get_test_globs(gate), IndexSet::new());
        if globs.is_empty() {
            tests.extend(self.list_test_paths(gate).into_iter().filter(|test| self.is_file(test)));
        }
        for TestGlob { glob, is_negated, .. } in globs {
            if *is_negated {
                tests.retain(|test: &String| !glob.is_match(test));
            } else {
                tests.extend(self.expand_test_glob(gate, glob));
            }
        }
        tests.extend(self.indirect_tests.get(gate).into_iter().flatten().cloned());
        tests.into_iter().collect()
    }

    /// Returns an error for each of the `tests` globs of `gate` that matches no test.
    pub fn check_test_globs(&self, gate: &str) -> impl Iterator<Item = Finding> {
        let globs = self.get_test_globs(gate).iter().filter(|glob| !glob.is_negated);
        let unmatched = globs.filter(move |it| self.expand_test_glob(gate, &it.glob).is_empty());
        unmatched.map(move |TestGlob { glob, span, .. }| {
            let message = format!(
                "{:?} in the `tests` of {gate} matches no test file. Correct or remove it: it is \
                 relative to the package and case-sensitive, and a glob or directory selects only \
                 the files that end in {}",
                glob.source,
                Vec::from_iter(self.list_glob_suffixes(gate)).join(" or ")
            );
            Finding::new(Code::TestMissing, manifest::FILE, message).with_span(*span)
        })
    }

    /// Returns the tests of `gate`, or the finding that prevents running it.
    pub fn find_runnable_tests(&self, gate: &str) -> Result<Vec<String>, Box<Finding>> {
        if !paths::is_plain(gate) || self.read_source(gate).is_err() {
            return Err(self.create_gate_missing_finding(gate).into());
        }
        if let Some(finding) = self.check_test_globs(gate).next() {
            return Err(finding.into());
        }
        let tests = self.find_tests(gate);
        if tests.is_empty() {
            return Err(self.create_test_missing_finding(gate).into());
        }
        Ok(tests)
    }

    pub fn create_gate_missing_finding(&self, gate: &str) -> Finding {
        let reason = match self.read_source(gate) {
            Ok(_) => "its path is not a normalized package-relative path".to_owned(),
            Err(error) => error.to_string(),
        };
        let message = format!(
            "the gate {gate} cannot be read: {reason}. Correct its path in {} (paths are \
             case-sensitive), or remove the entry",
            manifest::FILE
        );
        Finding::new(Code::GateMissing, gate, message)
    }

    pub fn create_test_missing_finding(&self, gate: &str) -> Finding {
        if let Some(TestGlob { span, .. }) = self.get_test_globs(gate).last() {
            let message = format!(
                "the `tests` of {gate} select no file: a `!` glob only excludes earlier matches"
            );
            return Finding::new(Code::TestMissing, manifest::FILE, message).with_span(*span);
        }
        let test_paths = self.list_test_paths(gate);
        let Some(conventional_path) = test_paths.first() else {
            let message = "no test can be found, because `spec.suffixes` is empty";
            return Finding::new(Code::TestMissing, gate, message);
        };
        let message = format!(
            "this gate has no test of its own. Create {}, or list its tests in `tests`",
            test_paths.join(" or ")
        );
        Finding::new(Code::TestMissing, gate, message)
            .with_subject(Subject::Test(conventional_path.clone()))
    }
}
