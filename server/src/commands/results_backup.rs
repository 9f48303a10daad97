//! Preserves a tracefile or report while a child process writes a new one to the same path.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::fs::disk;
use crate::process::ExitHook;
use crate::project::{Package, STATE_DIRECTORY};
use crate::text;

/// The old results file, moved aside. It is restored on drop, and by a hook after SIGKILL.
pub struct ResultsBackup {
    results_path: PathBuf,
    backup_path: PathBuf,
    /// `None` if there was no old file. Needed because the child may delete `backup_path`, as
    /// `flutter clean` does.
    old_content: Option<Vec<u8>>,
    /// `None` after `restore` or `discard`.
    exit_hook: Option<ExitHook>,
}

impl ResultsBackup {
    /// Leaves no file at `file`, so that old results cannot pass as new ones. `lock` is the package
    /// lock.
    ///
    /// A backup that an earlier run could not restore is kept if `file` is missing or empty, or
    /// with `is_recovery`, which means that a killed run has written `file`.
    pub fn new(package: &Package, file: &str, lock: &File, is_recovery: bool) -> Result<Self> {
        let results_path = package.to_absolute_path(file);
        let backup_path = get_backup_path(package, file);
        let content = read_if_exists(&results_path)?;
        let is_worthless = is_recovery || content.as_ref().is_none_or(|it| it.is_empty());
        let earlier_backup = if is_worthless { read_if_exists(&backup_path)? } else { None };
        let has_earlier_backup = earlier_backup.is_some();
        let old_content = earlier_backup.or(content);
        let script = match old_content {
            Some(_) => r#"mkdir -p "${1%/*}"; mv -f "$2" "$1""#,
            None => r#"rm -f "$1""#,
        };
        if !has_earlier_backup {
            disk::remove_file(&backup_path)?;
        }
        let exit_hook = Some(ExitHook::spawn(script, &[&results_path, &backup_path], Some(lock))?);
        match &old_content {
            Some(content) if !has_earlier_backup => {
                move_file(&results_path, &backup_path, content)?;
            }
            _ => disk::remove_file(&results_path)?,
        }
        Ok(Self { results_path, backup_path, old_content, exit_hook })
    }

    /// Restores the old file, or removes the new one if there was no old one.
    pub fn restore(mut self) -> Result<()> {
        self.restore_once()
    }

    /// Removes the backup and leaves the new file in place.
    pub fn discard(mut self) -> Result<()> {
        self.exit_hook = None;
        disk::remove_file(&self.backup_path)
    }

    fn restore_once(&mut self) -> Result<()> {
        let Some(_exit_hook) = self.exit_hook.take() else { return Ok(()) };
        let Self { results_path, backup_path, old_content, .. } = self;
        let Some(content) = old_content else { return disk::remove_file(results_path) };
        // Removing first frees disk space.
        disk::remove_file(results_path)
            .and_then(|()| move_file(backup_path, results_path, content))
            .with_context(|| format!("the old file is kept as {}", backup_path.display()))
    }
}

impl Drop for ResultsBackup {
    fn drop(&mut self) {
        _ = self.restore_once();
    }
}

/// While a file exists at this path, the content of the results `file` is provisional.
pub fn get_backup_path(package: &Package, file: &str) -> PathBuf {
    let path_hash = text::hash_bytes(package.to_absolute_path(file).as_os_str().as_encoded_bytes());
    package.to_absolute_path(&format!("{STATE_DIRECTORY}/backup-{path_hash}"))
}

fn read_if_exists(path: &Path) -> Result<Option<Vec<u8>>> {
    match disk::read_bytes(path, disk::MAX_RESULTS_BYTES) {
        Ok(content) => Ok(Some(content)),
        Err(error) if disk::is_not_found(&error) => Ok(None),
        Err(error) => bail!("cannot read {}: {error}", path.display()),
    }
}

/// Renames `source`, which preserves its metadata. If that fails, as it does between file systems,
/// or if `source` is a symlink, which may be relative, writes `content` instead.
fn move_file(source: &Path, destination: &Path, content: &[u8]) -> Result<()> {
    if source.is_symlink() || fs::rename(source, destination).is_err() {
        disk::write_file(destination, content)?;
        disk::remove_file(source)?;
    }
    Ok(())
}
