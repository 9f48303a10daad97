//! Git queries: the files of a package, and the changes since a revision.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rayon::prelude::*;

use crate::finding::UsageError;
use crate::fs::paths;
use crate::process::{self, CancellationToken, Cancelled};

/// A git command that could not start or that failed. The message includes git's stderr.
#[derive(Debug)]
pub struct GitError(String);

impl std::fmt::Display for GitError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for GitError {}

/// Callers recover from a [`GitError`], but must propagate a cancellation.
pub type GitResult<T> = Result<Result<T, GitError>, Cancelled>;

/// Runs git in `directory` and returns its stdout.
fn run_git(directory: &Path, arguments: &[&str], cancel: &CancellationToken) -> GitResult<String> {
    let argv: Vec<String> = ["git"].iter().chain(arguments).map(|&word| word.into()).collect();
    let result = process::read_stdout(process::build_command(&argv, directory), cancel);
    cancel.check_cancelled()?;
    Ok(result.map_err(|error| GitError(format!("`{}`: {error:#}", process::format_command(&argv)))))
}

/// Splits the output of a git command that was run with `-z`.
fn split_file_names(stdout: &str) -> impl Iterator<Item = &str> {
    stdout.split('\0').filter(|name| !name.is_empty())
}

#[derive(Debug)]
pub struct ListedFile {
    pub path: String,
    pub is_tracked: bool,
}

/// Lists the files below `directory` that are tracked, or untracked and not ignored.
pub fn list_files(directory: &Path, cancel: &CancellationToken) -> GitResult<Vec<ListedFile>> {
    let arguments = ["ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard"];
    let parse_entry = |entry: &str| {
        let (tag, path) = entry.split_once(' ')?;
        Some(ListedFile { path: path.to_owned(), is_tracked: tag != "?" })
    };
    let stdout = run_git(directory, &arguments, cancel)?;
    Ok(stdout.map(|stdout| split_file_names(&stdout).filter_map(parse_entry).collect()))
}

/// The difference between the working tree and the merge base of `HEAD` and a revision.
pub struct ChangeSet {
    /// The value of `--since` or `--diff`.
    pub revision: String,
    repository_root: PathBuf,
    base_commit: String,
    /// If false, `base_commit` is the revision itself.
    has_merge_base: bool,
    /// Absolute paths, with symlinks resolved up to `repository_root`.
    pub changed_files: HashSet<PathBuf>,
    /// Without those for which `assume-unchanged` or `skip-worktree` hides changes.
    tracked_files: HashSet<PathBuf>,
    /// The ancestors of `changed_files`.
    changed_directories: HashSet<PathBuf>,
    /// The ancestors of `tracked_files`.
    tracked_directories: HashSet<PathBuf>,
    cancel: CancellationToken,
}

impl ChangeSet {
    /// Fails with a [`UsageError`] that names `flag` and includes git's stderr, or with
    /// [`Cancelled`].
    pub fn from_revision(
        directory: &Path,
        flag: &str,
        revision: &str,
        cancel: &CancellationToken,
    ) -> Result<Self> {
        let read_line = |arguments: &[&str]| -> GitResult<String> {
            let stdout = run_git(directory, arguments, cancel)?;
            Ok(stdout.map(|line| line.trim_end_matches(['\n', '\r']).to_owned()))
        };
        let root = read_line(&["rev-parse", "--show-toplevel"])?.map_err(|error| {
            let directory = directory.display();
            UsageError(format!("{flag} needs git and a repository containing {directory}\n{error}"))
        })?;
        let repository_root = paths::resolve_symlinks(root.as_ref());
        let peeled_revision = format!("{revision}^{{commit}}");
        let commit = read_line(&["rev-parse", "--verify", "--end-of-options", &peeled_revision])?
            .map_err(|error| {
            let advice = "In CI, fetch it first";
            UsageError(format!("{flag}: unknown revision {revision:?}. {advice}\n{error}"))
        })?;
        // A shallow clone may lack the merge base. The diff against `commit` shows more changes.
        let merge_base = read_line(&["merge-base", &commit, "HEAD"])?;
        let (has_merge_base, base_commit) = (merge_base.is_ok(), merge_base.unwrap_or(commit));

        // No argument in `command_line` contains a space. Entries without `tag` are dropped.
        let collect_paths = |command_line: &str, tag: &str| -> Result<HashSet<PathBuf>> {
            let arguments: Vec<&str> = command_line.split(' ').collect();
            let stdout = run_git(&repository_root, &arguments, cancel)?
                .map_err(|error| UsageError(format!("{flag}: {error}")))?;
            let names = split_file_names(&stdout).filter_map(|entry| entry.strip_prefix(tag));
            Ok(names.map(|name| repository_root.join(name)).collect())
        };
        let diff = "diff -z --name-only --no-renames --no-relative --ignore-submodules=none";
        let mut changed_files = collect_paths(&format!("{diff} {base_commit} --"), "")?;
        changed_files.extend(collect_paths("ls-files -z --others --exclude-standard", "")?);
        let tracked_files = collect_paths("ls-files -z -v --cached", "H ")?;
        Ok(Self {
            changed_directories: collect_ancestors(&changed_files),
            tracked_directories: collect_ancestors(&tracked_files),
            revision: revision.to_owned(),
            repository_root,
            base_commit,
            has_merge_base,
            changed_files,
            tracked_files,
            cancel: cancel.clone(),
        })
    }

    /// Like [`Self::from_revision`], but also fails without a merge base, since the changes of the
    /// revision itself would then count as those of the branch.
    pub fn from_merge_base(
        directory: &Path,
        flag: &str,
        revision: &str,
        cancel: &CancellationToken,
    ) -> Result<Self> {
        let changes = Self::from_revision(directory, flag, revision, cancel)?;
        if !changes.has_merge_base {
            bail!(UsageError(format!(
                "{flag}: HEAD and {revision:?} have no common ancestor here. In a shallow clone, \
                 run `git fetch --unshallow`, or check out with `fetch-depth: 0`"
            )));
        }
        Ok(changes)
    }

    /// Whether `file`, or a submodule or symlink among its ancestors, has changed.
    pub fn has_changed(&self, file: &Path) -> bool {
        let canonical_path = dunce::canonicalize(file).ok();
        file.ancestors()
            .chain(canonical_path.iter().flat_map(|path| path.ancestors()))
            .any(|path| self.changed_files.contains(path))
    }

    /// Whether a file in `directory` or in one of its subdirectories has changed.
    pub fn has_changed_below(&self, directory: &Path) -> bool {
        self.changed_directories.contains(directory)
            || self.changed_directories.contains(&paths::resolve_symlinks(directory))
    }

    /// Whether git would report a change to `file`. True for a file that is missing in the
    /// repository, and for a directory that has a tracked file.
    pub fn is_tracked(&self, file: &Path) -> bool {
        let Ok(canonical_path) = dunce::canonicalize(file) else {
            return file.starts_with(&self.repository_root);
        };
        self.tracked_directories.contains(&canonical_path)
            || canonical_path.ancestors().any(|path| self.tracked_files.contains(path))
    }

    /// Reads `file` at the base commit. Returns `None` if git cannot, as for a new file.
    pub fn read_base_text(&self, file: &Path) -> Result<Option<String>, Cancelled> {
        let blob =
            format!("{}:{}", self.base_commit, paths::to_relative(&self.repository_root, file));
        Ok(run_git(&self.repository_root, &["cat-file", "blob", &blob], &self.cancel)?.ok())
    }

    /// Reads the deleted Dart files at the base commit, in the order of their paths.
    pub fn read_deleted_dart_files(&self) -> Result<Vec<String>, Cancelled> {
        let is_deleted = |file: &&PathBuf| {
            file.extension().is_some_and(|extension| extension == "dart") && !file.exists()
        };
        let mut files = Vec::from_iter(self.changed_files.iter().filter(is_deleted));
        files.sort();
        files.par_iter().filter_map(|file| self.read_base_text(file).transpose()).collect()
    }
}

fn collect_ancestors(files: &HashSet<PathBuf>) -> HashSet<PathBuf> {
    let parents: HashSet<&Path> = files.iter().filter_map(|file| file.parent()).collect();
    parents.into_iter().flat_map(Path::ancestors).map(Path::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use tempfile::TempDir;

    use super::*;

    /// Creates a repository with one commit, in which `a.txt` contains `text`.
    fn create_repository(text: &str) -> TempDir {
        let directory = tempfile::tempdir().unwrap();
        std::fs::write(directory.path().join("a.txt"), text).unwrap();
        let commit =
            "-c user.name=a -c user.email=a@example.com -c commit.gpgsign=false commit -ma";
        for command_line in ["init", "add .", commit] {
            let arguments: Vec<&str> = command_line.split(' ').collect();
            run_git(directory.path(), &arguments, &CancellationToken::default()).unwrap().unwrap();
        }
        directory
    }

    #[test]
    fn errors_include_git_stderr() {
        let (repository, cancel) = (create_repository(""), CancellationToken::default());
        // Git translates its messages, so the assertions match the file name in them.
        for corrupt_file in [".git/index", ".git/config"] {
            std::fs::write(repository.path().join(corrupt_file), "[").unwrap();
            let error = ChangeSet::from_revision(repository.path(), "--since", "HEAD", &cancel)
                .err()
                .unwrap();
            assert!(error.is::<UsageError>());
            assert!(error.to_string().contains(corrupt_file), "{error}");
            let error = list_files(repository.path(), &cancel).unwrap().unwrap_err();
            assert!(error.to_string().contains(corrupt_file), "{error}");
        }
    }

    #[test]
    fn cancellation_is_not_reported_as_a_git_failure() {
        let (repository, cancel) = (create_repository("old"), CancellationToken::default());
        let root = paths::resolve_symlinks(repository.path());
        let changes = ChangeSet::from_revision(&root, "--since", "HEAD", &cancel).unwrap();
        assert_eq!(changes.read_base_text(&root.join("a.txt")), Ok(Some("old".into())));
        assert_eq!(changes.read_base_text(&root.join("new.txt")), Ok(None));

        cancel.cancel();
        assert_matches!(changes.read_base_text(&root.join("a.txt")), Err(Cancelled { .. }));
        assert_matches!(list_files(&root, &cancel), Err(Cancelled { .. }));
        assert!(
            ChangeSet::from_revision(&root, "--since", "HEAD", &cancel)
                .err()
                .unwrap()
                .is::<Cancelled>()
        );
    }

    #[cfg(unix)]
    #[test]
    fn cancellation_terminates_running_git() {
        let (repository, cancel) = (create_repository(""), CancellationToken::default());
        let arguments = ["-c", "alias.block=!touch started; sleep 600", "block"];
        std::thread::scope(|scope| {
            let git = scope.spawn(|| run_git(repository.path(), &arguments, &cancel));
            while !repository.path().join("started").exists() && !git.is_finished() {
                std::thread::sleep(process::cancellation::POLL_INTERVAL);
            }
            cancel.cancel();
            assert_matches!(git.join().unwrap(), Err(Cancelled { .. }));
        });
    }
}
