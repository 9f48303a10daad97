//! Cleanup that runs after this process has exited, even by SIGKILL.

use std::fs::File;
use std::path::Path;
use std::process::Child;

use anyhow::Result;

use crate::platform;

/// A shell that runs a script once this process and all of its process groups have ended. Dropping
/// it cancels the script. Windows has no such shell, so the script never runs there.
pub struct ExitHook(Option<Child>);

impl ExitHook {
    /// `arguments` become `$1` and so on. The shell shares `lock`, which is therefore released only
    /// after `script` has finished.
    pub fn spawn(script: &str, arguments: &[&Path], lock: Option<&File>) -> Result<Self> {
        let arguments = arguments.iter().map(std::path::absolute).collect::<Result<Vec<_>, _>>()?;
        Ok(Self(platform::spawn_exit_shell(script, &arguments, lock)?))
    }
}

impl Drop for ExitHook {
    fn drop(&mut self) {
        if let Some(shell) = &mut self.0 {
            _ = shell.kill();
            _ = shell.wait();
        }
    }
}
