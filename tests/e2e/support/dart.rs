//! Resolves packages against the real `package:test` if the pub cache has it, else against the
//! fake.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use super::{CommandOutput, Project, copy_recursively, get_repository_root};

/// Returns whether `dart` is on `PATH`. If not, reports the calling test as skipped, or panics if
/// `DART_GATES_NO_SKIP` is set.
pub fn has_dart() -> bool {
    let is_on_path = which::which("dart").is_ok();
    if !is_on_path {
        let test_name = std::thread::current().name().unwrap_or("a test").to_owned();
        assert!(
            std::env::var_os("DART_GATES_NO_SKIP").is_none(),
            "{test_name} needs `dart` on PATH"
        );
        print_uncaptured(&format!("SKIPPED: {test_name} needs `dart` on PATH"));
    }
    is_on_path
}

/// Writes to stderr directly, because the test harness captures `eprintln!`.
fn print_uncaptured(line: &str) {
    std::io::stderr().write_all(format!("{line}\n").as_bytes()).unwrap();
}

/// Returns a `pubspec_overrides.yaml` that resolves `package_names` to `tests/fakes`.
pub fn format_fake_overrides(package_names: &[&str]) -> String {
    let format_entry = |name: &&str| {
        format!("  {name}:\n    path: {:?}\n", get_repository_root().join("tests/fakes").join(name))
    };
    format!("dependency_overrides:\n{}", package_names.iter().map(format_entry).collect::<String>())
}

const RUNNER_CACHES: [&str; 2] = [".dart_tool/pub/bin", ".dart_tool/test"];

/// The overrides that `package:test` needs, and a directory with the caches of its runner.
static RUNNER_TEMPLATE: LazyLock<(String, PathBuf)> = LazyLock::new(|| {
    let project = Project::new(
        "=== test/tax_test.dart\nimport 'package:test/test.dart';\nvoid main() => test('a', () {});",
    );
    let is_real = project.run_dart(&["pub", "get", "--offline"]).exit_code == 0;
    let overrides = if is_real {
        String::new()
    } else {
        format_fake_overrides(&["test", "test_api", "matcher"])
    };
    print_uncaptured(if is_real {
        "package:test is the real one"
    } else {
        "package:test is the FAKE"
    });
    project.resolve_with_overrides(&overrides);
    project.run_dart(&["test"]).assert_exit_code(0);
    // Another test binary may be running, with another `package:test`.
    let runner_directory = PathBuf::from(env!("CARGO_TARGET_TMPDIR"))
        .join(concat!("runner-", env!("CARGO_CRATE_NAME")));
    _ = std::fs::remove_dir_all(&runner_directory);
    for cache in RUNNER_CACHES {
        copy_recursively(&project.root.join(cache), &runner_directory.join(cache));
    }
    (overrides, runner_directory)
});

impl Project {
    pub fn run_dart(&self, arguments: &[&str]) -> CommandOutput {
        CommandOutput::capture(Command::new("dart").args(arguments).current_dir(&self.root))
    }

    /// Runs `pub get` for a package whose only external dependency is `test`.
    pub fn resolve_dependencies(&self) {
        let (overrides, runner_directory) = &*RUNNER_TEMPLATE;
        self.resolve_with_overrides(overrides);
        copy_recursively(runner_directory, &self.root);
    }

    pub fn resolve_with_overrides(&self, overrides: &str) {
        if !overrides.is_empty() {
            self.write_file("pubspec_overrides.yaml", overrides);
        }
        self.run_dart(&["pub", "get", "--offline"]).assert_exit_code(0);
    }
}
