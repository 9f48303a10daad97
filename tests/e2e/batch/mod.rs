//! The batch commands, as a user or a CI job runs them.

mod allow;
mod command_line;
mod coverage;
mod dart_mutant;
mod example;
mod formats;
mod init;
mod limits;
mod monorepo;
mod mutation;
mod mutators;
mod noise;
mod outline_cache;
mod perf;
mod records;
mod signals;
mod test_globs;
mod timezones;
mod unreachable_code;
mod whole_package;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{CommandOutput, Project, get_repository_root};

const TRACEFILE: &str = "coverage/lcov.info";
const TAX_SOURCE: &str = "int tax(int a) => a + 1;\n";

fn get_mock_path(name: &str) -> String {
    get_repository_root().join("tests/e2e/batch/mocks").join(name).to_str().unwrap().to_owned()
}

fn build_gate_entry(path: &str) -> Value {
    json!({"path": path, "decides": "a price", "impact": "refunds"})
}

/// Creates a package with the gates `lib/tax.dart`, which imports `lib/rate.dart`, and
/// `lib/fee.dart`. A mock script writes their coverage, so Dart is not required.
fn create_two_gate_project() -> Project {
    let project = Project::new(&format!(
        "=== lib/tax.dart\nimport 'rate.dart';\n{TAX_SOURCE}\
         === lib/rate.dart\nint rate() => 19;\n\
         === lib/fee.dart\nint fee(int a) => a + 2;\n\
         === test/fee_test.dart\n\
         === .gitignore\n.dart_tool/\ncoverage/\nreports/\n"
    ));
    project.edit_manifest(|manifest| {
        manifest["gates"] =
            json!([build_gate_entry("lib/tax.dart"), build_gate_entry("lib/fee.dart")]);
        manifest["settings"] =
            json!({"gateCommand": [get_mock_path("coverage")], "lcov": {"file": TRACEFILE}});
    });
    project
}

/// Builds a report with one mutant, at the first `+`, for each `(file, status)` in `files`.
fn build_report(project: &Project, files: &[(&str, &str)]) -> String {
    let build_entry = |&(file, status): &(&str, &str)| {
        let source = project.read_file(file);
        let (line, column) = (1..)
            .zip(source.lines())
            .find_map(|(line, text)| Some((line, text.find('+')? + 1)))
            .unwrap();
        let mutant = json!({
            "id": file, "mutatorName": "ArithmeticOperator", "replacement": "-", "status": status,
            "location": {
                "start": {"line": line, "column": column},
                "end": {"line": line, "column": column + 1},
            },
        });
        (file.to_owned(), json!({"language": "dart", "source": source, "mutants": [mutant]}))
    };
    let files: Value = files.iter().map(build_entry).collect();
    json!({"schemaVersion": "2", "framework": {"name": "dart_mutant"}, "files": files}).to_string()
}

fn run_git(project: &Project, arguments: &[&str]) {
    let mut command = Command::new("git");
    command.args(["-c", "user.name=a", "-c", "user.email=a@example.com"]).args(arguments);
    command.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(&project.root);
    CommandOutput::capture(&mut command).assert_exit_code(0);
}

fn commit_all(project: &Project) {
    run_git(project, &["init", "-q"]);
    run_git(project, &["add", "."]);
    run_git(project, &["commit", "-qm", "all"]);
}

fn append_text(project: &Project, path: &str, text: &str) {
    project.write_file(path, &(project.read_file(path) + text));
}

fn get_last_line(text: &str) -> &str {
    text.lines().last().unwrap_or_default()
}

#[track_caller]
fn assert_matches_schema(schema: &str, document: &Value) {
    let schema =
        std::fs::read_to_string(get_repository_root().join("tests/schemas").join(schema)).unwrap();
    let validator = jsonschema::validator_for(&serde_json::from_str(&schema).unwrap()).unwrap();
    let errors: Vec<String> =
        validator.iter_errors(document).map(|error| error.to_string()).collect();
    assert_eq!(errors, [""; 0]);
}
