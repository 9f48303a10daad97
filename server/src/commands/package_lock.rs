//! Serializes the runs in a package with a file lock, which the OS releases if a run is killed.

use std::fs::{File, TryLockError};

use anyhow::{Context, Result};

use crate::process::cancellation::POLL_INTERVAL;
use crate::project::{Package, STATE_DIRECTORY};
use crate::run_context::{RunContext, RunEvent};

/// Blocks until no other run holds the lock. Dropping the returned file releases it.
pub fn lock_package(package: &Package, context: &RunContext) -> Result<File> {
    let directory = package.to_absolute_path(STATE_DIRECTORY);
    let lock_path = directory.join("lock");
    let file = std::fs::create_dir_all(&directory)
        .and_then(|()| File::create(&lock_path))
        .with_context(|| format!("cannot write in {}", directory.display()))?;
    let mut has_warned = false;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => {
                return Err(error).with_context(|| format!("cannot lock {}", lock_path.display()));
            }
            Err(TryLockError::WouldBlock) if has_warned => std::thread::sleep(POLL_INTERVAL),
            Err(TryLockError::WouldBlock) => {
                let warning = "another dart-gates is running in this package; waiting for it";
                context.emit_event(RunEvent::Warning(warning));
                has_warned = true;
            }
        }
        context.cancel.check_cancelled()?;
    }
}
