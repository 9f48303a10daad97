//! Builds and formats command lines.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use crate::platform::Os;

/// Git exports these to hooks, where they override the repository of any directory: ours for git,
/// and the pub cache's or Flutter's for the git that pub and Flutter start. This is the output of
/// `git rev-parse --local-env-vars` without the two variables that carry `-c` settings such as
/// credentials, which git also keeps when it enters a submodule.
const GIT_REPOSITORY_VARIABLES: [&str; 13] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// Builds a command that runs `argv` in `directory`, without a shell.
pub fn build_command(argv: &[impl AsRef<OsStr>], directory: &Path) -> Command {
    let name = argv.first().map_or_default(AsRef::as_ref);
    // Windows resolves `flutter` to `flutter.bat` only through PATHEXT.
    let program = which::which_in(name, std::env::var_os("PATH"), directory);
    let mut command = Command::new(program.unwrap_or_else(|_| name.into()));
    command.args(argv.iter().skip(1)).current_dir(directory);
    for variable in GIT_REPOSITORY_VARIABLES {
        command.env_remove(variable);
    }
    command
}

/// Splits `arguments` into the fewest lists that each fit on a command line of `os` after `prefix`.
/// Returns at least one list.
pub fn split_arguments<'a, 's>(
    prefix: &[String],
    arguments: &'a [&'s str],
    os: Os,
) -> Vec<&'a [&'s str]> {
    // `flutter.bat` passes through `cmd.exe`, whose limit of 8,191 characters also covers the paths
    // that the script adds. The limit of macOS is 1 MiB, including the environment.
    let max_length = if os == Os::Windows { 6_000 } else { 256 << 10 };
    // An argument needs a separator, and perhaps quotes.
    let measure_argument = |argument: &str| argument.len() + 3;
    let prefix_length: usize = prefix.iter().map(|argument| measure_argument(argument)).sum();
    let (mut lists, mut start, mut length) = (Vec::new(), 0, prefix_length);
    for (index, argument) in arguments.iter().enumerate() {
        if index > start && length + measure_argument(argument) > max_length {
            lists.push(&arguments[start..index]);
            (start, length) = (index, prefix_length);
        }
        length += measure_argument(argument);
    }
    lists.push(&arguments[start..]);
    lists
}

/// Formats `argv` with shell quoting, so that it can be pasted into a shell.
pub fn format_command(argv: &[String]) -> String {
    let quote_argument = |argument: &String| {
        let is_safe = argument.chars().all(|c| c.is_alphanumeric() || "-_=+/.:,@".contains(c));
        // shlex would also quote `--flag=value`.
        match shlex::try_quote(argument) {
            Ok(quoted) if !is_safe || argument.is_empty() => quoted.into_owned(),
            _ => argument.clone(),
        }
    };
    argv.iter().map(quote_argument).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn split_arguments_respects_windows_limit() {
        let prefix = [r"C:\flutter\bin\flutter.bat", "test"].map(String::from);
        let files = ["test/features/checkout/payment_test.dart"; 500];
        let lists = split_arguments(&prefix, &files, Os::Windows);
        assert_eq!(Vec::from_iter(lists.iter().map(|list| list.len())), [138, 138, 138, 86]);
        assert_eq!(split_arguments(&prefix, &files, Os::Linux), [&files]);
        assert_eq!(split_arguments(&prefix, &[], Os::Windows), [[""; 0]]);
    }
}
