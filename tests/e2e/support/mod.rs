//! Creates packages in temporary directories and runs the binary in them.

mod dart;
mod processes;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub use dart::{format_fake_overrides, has_dart};
#[cfg(unix)]
pub use processes::send_signal;
pub use processes::{find_processes, wait_until};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_dart-gates");
pub const REPORT: &str = "reports/mutation/mutation.json";

pub fn get_repository_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub struct Project {
    pub root: PathBuf,
    _temp_directory: TempDir,
}

impl Project {
    /// Creates an empty directory whose path contains a space and a non-ASCII character.
    pub fn empty() -> Self {
        let temp_directory = tempfile::tempdir().unwrap();
        let root = dunce::canonicalize(temp_directory.path()).unwrap().join("my café").join("shop");
        fs::create_dir_all(&root).unwrap();
        Self { root, _temp_directory: temp_directory }
    }

    /// Creates the unresolved package `shop` with the gate `lib/tax.dart` and its test. Both are
    /// empty unless `files` overwrites them; see [`Self::write_files`].
    pub fn new(files: &str) -> Self {
        let project = Self::empty();
        let gates =
            json!({"gates": [{"path": "lib/tax.dart", "decides": "tax", "impact": "fines"}]});
        project.write_file("test-gates.json", &format!("{gates:#}\n"));
        project.write_file(
            "pubspec.yaml",
            "name: shop\nenvironment:\n  sdk: ^3.7.0\ndev_dependencies:\n  test: any\n",
        );
        project.write_files("=== lib/tax.dart\n=== test/tax_test.dart\n");
        project.write_files(files);
        project
    }

    /// Creates a report in which a block, a block inside it, an operator inside that and another
    /// operator after them survive.
    pub fn with_surviving_block() -> Self {
        let source = "void f(a) {\n  if (a) {\n    if (a) { a + 1; }\n  }\n  a + 2;\n}\n";
        let mutants = [
            ("BlockStatement", "{}", [2, 10, 4, 4]),
            ("BlockStatement", "{}", [3, 12, 3, 22]),
            ("Operator", "-", [3, 16, 3, 17]),
            ("Operator", "*", [5, 5, 5, 6]),
        ];
        let mutants =
            mutants.map(|(mutator, replacement, [line, column, end_line, end_column])| {
                json!({
                    "mutatorName": mutator, "replacement": replacement, "status": "Survived",
                    "location": {
                        "start": {"line": line, "column": column},
                        "end": {"line": end_line, "column": end_column},
                    },
                })
            });
        let report = json!({"files": {"lib/tax.dart": {"source": source, "mutants": mutants}}});
        Self::new(&format!("=== lib/tax.dart\n{source}=== {REPORT}\n{report}"))
    }

    /// Creates a resolved copy of `tests/example`.
    pub fn from_example() -> Self {
        let project = Self::empty();
        for path in ["lib", "test", "pubspec.yaml", "test-gates.json"] {
            copy_recursively(
                &get_repository_root().join("tests/example").join(path),
                &project.root.join(path),
            );
        }
        project.resolve_dependencies();
        project
    }

    /// Writes each file in `files`, where a line `=== path` starts a file.
    pub fn write_files(&self, files: &str) {
        for file in format!("\n{}", files.trim_start()).split("\n=== ").skip(1) {
            let (path, text) = file.split_once('\n').unwrap_or((file, ""));
            let line_break = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
            self.write_file(path, &format!("{text}{line_break}"));
        }
    }

    pub fn write_file(&self, path: &str, text: &str) {
        let file = self.root.join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }

    pub fn read_file(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    pub fn read_json(&self, path: &str) -> Value {
        serde_json::from_str(&self.read_file(path)).unwrap()
    }

    /// Replaces the first occurrence of `old` in `path`. Panics if there is none.
    pub fn replace_text(&self, path: &str, old: &str, new: &str) {
        let text = self.read_file(path);
        assert!(text.contains(old), "{path} does not contain {old:?}");
        self.write_file(path, &text.replacen(old, new, 1));
    }

    pub fn edit_manifest(&self, edit: impl FnOnce(&mut Value)) {
        let mut manifest = self.read_json("test-gates.json");
        edit(&mut manifest);
        self.write_file("test-gates.json", &format!("{manifest:#}\n"));
    }

    /// Builds a `dart-gates` command in `root`, without the inherited environment variables that
    /// change its behaviour.
    pub fn build_command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command
            .args(arguments)
            .current_dir(&self.root)
            .env_remove("CI")
            .env_remove("TEST_GATES_DART_MUTANT");
        command
    }

    /// Runs `dart-gates --batch` with `arguments`.
    pub fn run_batch(&self, arguments: &[&str]) -> CommandOutput {
        CommandOutput::capture(&mut self.build_command(&[&["--batch"], arguments].concat()))
    }

    /// Runs `dart-gates --batch --format json` with `arguments`.
    pub fn run_batch_json(&self, arguments: &[&str]) -> CommandOutput {
        self.run_batch(&[&["--format", "json"], arguments].concat())
    }
}

#[derive(Debug)]
pub struct CommandOutput {
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl CommandOutput {
    pub fn capture(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { exit_code: output.status.code().unwrap_or(-1), stdout, stderr }
    }

    #[track_caller]
    pub fn assert_exit_code(self, expected: i32) -> Self {
        assert_eq!(
            self.exit_code, expected,
            "unexpected exit code\n{}\n{}",
            self.stdout, self.stderr
        );
        self
    }

    /// Asserts that stdout or stderr contains `expected`.
    #[track_caller]
    pub fn assert_output_contains(self, expected: &str) -> Self {
        assert!(
            self.stdout.contains(expected) || self.stderr.contains(expected),
            "expected {expected:?} in the output:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    pub fn parse_json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// Formats each finding of `--format json` as `code file:line`.
    pub fn list_findings(&self) -> Vec<String> {
        let format_finding = |finding: &Value| {
            let line = finding["line"].as_u64().map_or_default(|line| format!(":{line}"));
            format!(
                "{} {}{line}",
                finding["code"].as_str().unwrap(),
                finding["file"].as_str().unwrap()
            )
        };
        self.parse_json()["findings"].as_array().unwrap().iter().map(format_finding).collect()
    }
}

pub fn copy_recursively(source: &Path, destination: &Path) {
    for entry in walkdir::WalkDir::new(source)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file())
    {
        let target: PathBuf =
            destination.join(entry.path().strip_prefix(source).unwrap()).components().collect();
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        fs::copy(entry.path(), target).unwrap();
    }
}
