//! Private temporary directories. A test runner that is killed leaves its compiled tests in the
//! temporary directory, often hundreds of megabytes.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use tempfile::TempDir;

use super::exit_hook::ExitHook;
use crate::platform::{self, Os};

const VARIABLES: &[&str] = match Os::CURRENT {
    Os::Windows => &["TMP", "TEMP"],
    _ => &["TMPDIR"],
};
/// The path of a Unix socket has at most 103 bytes on macOS. This limit admits the default `TMPDIR`
/// of macOS, and leaves a test 38 bytes below its private directory.
const MAX_PARENT_LENGTH: usize = 50;

/// The path prefix of all directories of this process, and the hook that removes them after SIGKILL.
static PREFIX: LazyLock<(PathBuf, Option<ExitHook>)> = LazyLock::new(|| {
    let random_id = RandomState::new().hash_one(std::process::id()) as u32;
    let prefix = select_parent(std::env::temp_dir()).join(format!("dg{random_id:08x}"));
    let exit_hook = ExitHook::spawn(r#"rm -rf "$1"*"#, &[&prefix], None).ok();
    (prefix, exit_hook)
});

/// Creates a directory that only its owner can access and that is removed on drop.
pub fn create_temp_directory() -> std::io::Result<TempDir> {
    let (prefix, _) = &*PREFIX;
    let mut builder = tempfile::Builder::new();
    builder.prefix(prefix.file_name().unwrap_or_default()).rand_bytes(4);
    if let Some(permissions) = platform::get_private_permissions() {
        builder.permissions(permissions);
    }
    builder.tempdir_in(prefix.parent().unwrap_or(prefix))
}

/// Makes a new directory the temporary directory of `command`. Returns `None` if `command` already
/// has its own, or if none can be created: `command` may not need one.
pub fn assign_temp_directory(command: &mut Command) -> Option<TempDir> {
    if command.get_envs().any(|(name, _)| VARIABLES.iter().any(|variable| name == *variable)) {
        return None;
    }
    let directory = create_temp_directory().ok()?;
    command.envs(VARIABLES.iter().map(|variable| (variable, directory.path())));
    Some(directory)
}

/// Prefers `/tmp` to a `system_directory` in which a subdirectory would be too long for sockets.
fn select_parent(system_directory: PathBuf) -> PathBuf {
    let short_directory = Path::new("/tmp");
    let is_too_long =
        Os::CURRENT != Os::Windows && system_directory.as_os_str().len() > MAX_PARENT_LENGTH;
    if is_too_long && tempfile::tempfile_in(short_directory).is_ok() {
        return short_directory.to_owned();
    }
    system_directory
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    #[test]
    fn select_parent_replaces_only_long_path() {
        let macos_default = PathBuf::from("/var/folders/zz/zyxvpxvq6csfxvn_n0000000000000/T/");
        assert_eq!(select_parent(macos_default.clone()), macos_default);
        assert_eq!(select_parent(macos_default.join("nested")), Path::new("/tmp"));
    }
}
