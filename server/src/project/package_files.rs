//! Decides which files of a package are inputs of tests whose reads cannot be observed.

use std::sync::LazyLock;
use std::time::SystemTime;

use same_file::Handle;

use super::config::{LOCK_FILE, PUBSPEC, PUBSPEC_OVERRIDES};
use super::package::Package;
use super::test_config::list_test_config_files;
use crate::fs::paths;
use crate::manifest;

/// What git says about a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GitStatus {
    Tracked,
    /// Also every file outside a repository.
    Untracked,
    Ignored,
}

const LOG_EXTENSIONS: [&str; 6] = ["log", "out", "sarif", "tmp", "pid", "iml"];
/// In these, files that git ignores are the output of Flutter and of other tools.
const TOOL_DIRECTORIES: [&str; 10] =
    ["android", "ios", "linux", "macos", "windows", "coverage", "doc", "reports", "target", "venv"];

/// The paths of the files that dart-gates writes, according to the manifest.
pub fn list_output_files(package: &Package) -> Vec<String> {
    let settings = &package.manifest.settings;
    let outputs = [&settings.report, &settings.perf_history].into_iter().chain(&settings.tracefile);
    outputs.map(|path| paths::to_relative(&package.root, &package.to_absolute_path(path))).collect()
}

/// Selects the inputs among `files`. `outputs` are the files that a run, begun at `start`, was told
/// to write. Also returns them together with the untracked files that it has written.
pub fn select_inputs(
    package: &Package,
    files: impl IntoIterator<Item = (String, GitStatus)>,
    outputs: &[String],
    start: SystemTime,
) -> (Vec<String>, Vec<String>) {
    let filter = InputFilter::new(package, outputs);
    let (mut inputs, mut written) = (Vec::new(), outputs.to_vec());
    for (path, status) in files.into_iter().filter(|(path, _)| !filter.is_excluded(path)) {
        let is_written = || {
            let modified = package.to_absolute_path(&path).metadata().and_then(|it| it.modified());
            modified.is_ok_and(|time| (start..SystemTime::now()).contains(&time))
                || is_standard_stream(package, &path)
        };
        // Git does not know the output of a tool from a new source file until it is ignored.
        let is_source = status == GitStatus::Untracked && path.contains('/');
        if status == GitStatus::Tracked {
            inputs.push(path);
        } else if filter.is_job_output(&path) || !is_source && is_tool_output(&path) {
            continue;
        } else if is_written() && !(is_source && is_test_or_dart_file(&path)) {
            written.push(path);
        } else {
            inputs.push(path);
        }
    }
    (inputs, written)
}

/// The files that are inputs whatever git says about them, so that a new one is noticed without git.
pub fn list_possible_inputs(package: &Package, written: &[String]) -> Vec<String> {
    let filter = InputFilter::new(package, &list_output_files(package));
    let files = package.vfs.list_files(&package.root).into_iter();
    let is_input = |path: &String| {
        !(written.contains(path)
            || filter.is_excluded(path)
            || filter.is_job_output(path)
            || is_tool_output(path)
            || is_standard_stream(package, path))
    };
    files.map(|file| paths::to_relative(&package.root, &file)).filter(is_input).collect()
}

struct InputFilter {
    /// The outputs, and the files of which only parts are inputs.
    excluded_files: Vec<String>,
    output_directories: Vec<String>,
}

impl InputFilter {
    fn new(package: &Package, outputs: &[String]) -> Self {
        let mut excluded_files = [outputs, &list_test_config_files(package)].concat();
        excluded_files
            .extend([manifest::FILE, LOCK_FILE, PUBSPEC, PUBSPEC_OVERRIDES].map(Into::into));
        let directories = outputs.iter().map(|it| paths::get_directory(it).to_owned());
        Self {
            excluded_files,
            output_directories: directories.filter(|it| !it.is_empty()).collect(),
        }
    }

    fn is_excluded(&self, path: &String) -> bool {
        self.excluded_files.contains(path)
            || self.output_directories.iter().any(|it| it == paths::get_directory(path))
    }

    /// Tools write further files below an output directory, as `dart test --coverage` does.
    fn is_job_output(&self, path: &str) -> bool {
        self.output_directories.iter().any(|directory| paths::is_below(path, directory))
            || has_log_extension(path) && !is_test_or_dart_file(path)
    }
}

fn is_test_or_dart_file(path: &str) -> bool {
    path.starts_with("test/") || path.ends_with(".dart")
}

/// Whether the shell has redirected this process's output to `path`.
fn is_standard_stream(package: &Package, path: &str) -> bool {
    static STREAMS: LazyLock<Vec<Handle>> = LazyLock::new(|| {
        let is_file = |it: &Handle| it.as_file().metadata().is_ok_and(|it| it.is_file());
        [Handle::stdout(), Handle::stderr()].into_iter().flatten().filter(is_file).collect()
    });
    let file = package.to_absolute_path(path);
    // Opening a named pipe would block.
    !STREAMS.is_empty()
        && file.is_file()
        && Handle::from_path(file).is_ok_and(|it| STREAMS.contains(&it))
}

fn has_log_extension(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| LOG_EXTENSIONS.contains(&extension))
}

/// Hidden files belong to editors and tools, except for those with environment variables.
fn is_tool_output(path: &str) -> bool {
    let is_generated = |name: &str| {
        (name.starts_with('.') && !name.starts_with(".env"))
            || ["__pycache__", "Thumbs.db", LOCK_FILE].contains(&name)
    };
    path.split('/').any(is_generated)
        || path.split_once('/').is_some_and(|(directory, _)| TOOL_DIRECTORIES.contains(&directory))
}
