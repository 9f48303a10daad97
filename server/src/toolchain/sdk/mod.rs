//! Locates the Dart SDK of a package, and the Flutter SDK that contains it.

mod fvm;
mod query;

use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::fs::paths;

const MIN_SUPPORTED_VERSION: (u32, u32) = (3, 5);
const FLUTTER_DART_SDK_PATH: &str = "bin/cache/dart-sdk";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sdk {
    pub root: PathBuf,
    pub version: String,
    /// The Flutter SDK that this Dart SDK is part of.
    pub flutter_root: Option<PathBuf>,
}

impl Sdk {
    /// Returns the SDK at `configured_path`, else the package's FVM SDK, else the one on PATH.
    pub fn locate(
        configured_path: Option<&Path>,
        package_root: &Path,
        uses_flutter: bool,
    ) -> Result<Self> {
        if let Some(sdk) = Self::find_configured(configured_path, package_root)? {
            return Ok(sdk);
        }
        let programs: &[&str] = if uses_flutter { &["flutter", "dart"] } else { &["dart"] };
        let root = programs.iter().find_map(|name| find_root_on_path(name, package_root));
        Self::from_root(
            &root.context("no Dart SDK found: put `dart` or `flutter` on PATH")?,
            package_root,
        )
    }

    /// Returns the SDK that the editor or FVM selects, which may differ from the one on PATH.
    pub fn find_configured(
        configured_path: Option<&Path>,
        package_root: &Path,
    ) -> Result<Option<Self>> {
        let root = match configured_path {
            Some(configured_path) => {
                Some(find_root_for_setting(configured_path, package_root).with_context(|| {
                    format!("{} is neither a Dart nor a Flutter SDK", configured_path.display())
                })?)
            }
            None => find_fvm_root(package_root, &fvm::UserSettings::from_environment(), || {
                find_root_on_path("flutter", package_root)
            })?,
        };
        root.map(|root| Self::from_root(&root, package_root)).transpose()
    }

    pub fn get_program_path(&self, name: &str) -> PathBuf {
        build_program_path(&self.root, name)
    }

    /// Returns the path of the tool snapshot `name`, if this SDK version includes it.
    pub fn find_snapshot(&self, name: &str) -> Option<PathBuf> {
        Some(self.root.join("bin/snapshots").join(name)).filter(|path| path.is_file())
    }

    /// The VM's platform kernel, relative to `root`. Older SDKs have only the `_strong` name, which
    /// the SDK is phasing out.
    pub fn select_platform_kernel(&self) -> &'static str {
        let (current, legacy) =
            ("lib/_internal/vm_platform.dill", "lib/_internal/vm_platform_strong.dill");
        if self.root.join(current).is_file() { current } else { legacy }
    }

    /// Replaces a bare `dart` or `flutter` in `argv[0]` with this SDK's executable.
    pub fn resolve_argv(&self, argv: &[String]) -> Vec<String> {
        let program = match (argv.first().map(String::as_str), &self.flutter_root) {
            (Some("dart"), _) => self.get_program_path("dart"),
            (Some("flutter"), Some(flutter_root)) => paths::join(flutter_root, "bin/flutter"),
            _ => return argv.to_vec(),
        };
        let program = program.to_string_lossy().into_owned();
        std::iter::once(program).chain(argv[1..].iter().cloned()).collect()
    }

    /// Changes whenever either SDK is upgraded.
    pub fn read_fingerprint(&self) -> String {
        let stamp_file =
            self.flutter_root.as_ref().map(|root| root.join("bin/cache/flutter_tools.stamp"));
        let flutter_revision = stamp_file.and_then(|path| std::fs::read_to_string(path).ok());
        format!("{} {}", self.version, flutter_revision.unwrap_or_default())
    }

    fn from_root(root: &Path, package_root: &Path) -> Result<Self> {
        let version = match std::fs::read_to_string(root.join("version")) {
            Ok(text) => text.trim().to_owned(),
            // conda-forge's build lacks the file.
            Err(_) => query::query_version(&build_program_path(root, "dart"), package_root)
                .with_context(|| format!("cannot run Dart in {}", root.display()))?,
        };
        if parse_major_minor(&version).is_none_or(|major_minor| major_minor < MIN_SUPPORTED_VERSION)
        {
            let (major, minor) = MIN_SUPPORTED_VERSION;
            bail!(
                "Dart {version} in {} is too old: {major}.{minor} or later is required",
                root.display()
            );
        }
        let flutter_root = get_flutter_root(root).map(Path::to_owned);
        Ok(Self { root: root.to_owned(), version, flutter_root })
    }
}

/// Makes an editor's SDK setting absolute, as the Dart extension does. `None` if it is empty.
pub fn resolve_configured_path(path: &Path, base_directory: &Path) -> Option<PathBuf> {
    match path.strip_prefix("~") {
        Ok(path_in_home) => Some(std::env::home_dir().unwrap_or("~".into()).join(path_in_home)),
        Err(_) => (!path.as_os_str().is_empty()).then(|| base_directory.join(path)),
    }
}

/// Like the Dart extension, accepts an SDK's root, its `bin` directory, or a directory with a link
/// to its executable, such as `/opt/homebrew/bin`.
fn find_root_for_setting(directory: &Path, package_root: &Path) -> Option<PathBuf> {
    let find_by_program = |name| {
        let search_path = std::env::join_paths([directory, &directory.join("bin")]).ok();
        resolve_program(name, &which::which_in(name, search_path, directory).ok()?, package_root)
    };
    let parent = directory.parent().filter(|_| directory.ends_with("bin"));
    let root = std::iter::once(directory).chain(parent).find_map(find_root_in_directory);
    root.or_else(|| ["flutter", "dart"].into_iter().find_map(find_by_program))
}

/// The Dart SDK of the nearest FVM project. A pinned version is never replaced by another one, so
/// the result of `find_path_root` counts only if it is that version, as in a CI job without FVM.
fn find_fvm_root(
    package_root: &Path,
    settings: &fvm::UserSettings,
    find_path_root: impl Fn() -> Option<PathBuf>,
) -> Result<Option<PathBuf>> {
    for directory in package_root.ancestors() {
        let Some(pinned) = fvm::PinnedVersion::read(directory, settings)? else {
            match find_root_in_directory(&directory.join(fvm::SDK_LINK)) {
                Some(root) => return Ok(Some(root)),
                None => continue,
            }
        };
        let is_pinned_version =
            |root: &PathBuf| get_flutter_root(root).is_some_and(|it| pinned.is_installed_in(it));
        let root = pinned.list_roots().find_map(|root| find_root_in_directory(&root));
        let root = root.or_else(|| find_path_root().filter(is_pinned_version));
        return root.map(Some).with_context(|| {
            format!(
                "{} pins Flutter {name}, which is not installed with its Dart SDK in {}. Run \
                 `fvm use {name}`",
                pinned.config_file.display(),
                pinned.cached_root.display(),
                name = pinned.name,
            )
        });
    }
    Ok(None)
}

fn get_flutter_root(dart_root: &Path) -> Option<&Path> {
    dart_root.ancestors().nth(3).filter(|_| dart_root.ends_with(FLUTTER_DART_SDK_PATH))
}

fn find_root_in_directory(directory: &Path) -> Option<PathBuf> {
    let directory = dunce::canonicalize(directory).ok()?;
    [paths::join(&directory, FLUTTER_DART_SDK_PATH), directory]
        .into_iter()
        .find(|root| root.join("lib/core").is_dir())
}

fn find_root_on_path(name: &str, package_root: &Path) -> Option<PathBuf> {
    resolve_program(name, &which::which(name).ok()?, package_root)
}

fn resolve_program(name: &str, program: &Path, package_root: &Path) -> Option<PathBuf> {
    match find_root_for_program(program) {
        // The path of a version manager's shim is unrelated to the SDK root.
        None if name == "dart" => {
            find_root_for_program(&query::resolve_shim(program, package_root)?)
        }
        root => root,
    }
}

fn find_root_for_program(program: &Path) -> Option<PathBuf> {
    find_root_in_directory(dunce::canonicalize(program).ok()?.parent()?.parent()?)
}

fn build_program_path(root: &Path, name: &str) -> PathBuf {
    root.join("bin").join(format!("{name}{EXE_SUFFIX}"))
}

fn parse_major_minor(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.split('.').map(|number| number.parse().ok());
    Some((numbers.next()??, numbers.next()??))
}

#[cfg(test)]
mod tests;
