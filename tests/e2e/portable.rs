//! The main paths without a Unix shell, for `.github/workflows/test.yml`, which runs them on every
//! system. They are ignored by default: one needs Flutter, and on Linux other tests cover the rest.

#[cfg(not(unix))]
#[path = "server/client.rs"]
mod client;

use std::process::Stdio;

use dart_gates::process::build_command;
use serde_json::{Value, json};

#[cfg(unix)]
use crate::server::client;
use crate::support::{CommandOutput, Project, REPORT, find_processes, wait_until};

/// Formats each mutant of `file` in the report as `replacement: status`.
fn list_statuses(project: &Project, file: &str) -> Vec<String> {
    let format_mutant = |mutant: &Value| {
        let [replacement, status] =
            ["replacement", "status"].map(|key| mutant[key].as_str().unwrap());
        format!("{replacement}: {status}")
    };
    let report = project.read_json(REPORT);
    report["files"][file]["mutants"].as_array().unwrap().iter().map(format_mutant).collect()
}

/// VS Code sends `file:///C:/a` as `file:///c%3A/a`.
fn encode_like_vscode(uri: &str) -> String {
    match uri.strip_prefix("file:///").and_then(|path| path.split_once(":/")) {
        Some((drive, path)) => format!("file:///{}%3A/{path}", drive.to_lowercase()),
        None => uri.to_owned(),
    }
}

#[test]
#[ignore = "for the workflow"]
fn server_runs_typed_mutants_for_vscode_uris() {
    let project = Project::new(
        "=== lib/tax.dart\nint rate(List<int> rates) => rates.first;\n\
         === test/tax_test.dart\nimport 'package:shop/tax.dart';\nimport 'package:test/test.dart';\n\
         void main() => test('rate', () => expect(rate([1, 2]), 1));",
    );
    project.resolve_dependencies();
    let mut params = client::build_initialize_params(&project.root);
    params["workspaceFolders"][0]["uri"] =
        encode_like_vscode(&client::to_uri(&project.root)).into();
    let mut client = client::Client::start(project.build_command(&["--stdio"]), params);
    let uri = encode_like_vscode(&client.get_uri("lib/tax.dart"));
    let command = json!({"command": "dartGates.mutateGate", "arguments": [uri]});
    let result = client.request_result("workspace/executeCommand", command);
    assert_eq!(result["passed"], true, "{result}");
    let statuses = list_statuses(&project, "lib/tax.dart");
    assert!(statuses.iter().any(|it| it.ends_with("last: Killed")), "{statuses:?}");
}

#[test]
#[ignore = "for the workflow"]
fn descendants_end_when_dart_gates_is_killed() {
    let project = Project::new(
        "=== wait.dart\nimport 'dart:io';\n\
         void main(List<String> arguments) {\n\
           if (arguments.isEmpty) {\n\
             Process.start(Platform.resolvedExecutable, [Platform.script.toFilePath(), 'child']);\n\
           } else {\n\
             File('started').createSync();\n\
           }\n\
           Future.delayed(const Duration(minutes: 5), () {});\n\
         }",
    );
    let arguments = ["--batch", "test", "--file", "lcov.info", "--", "dart", "wait.dart"];
    let mut child = project.build_command(&arguments).stdout(Stdio::null()).spawn().unwrap();
    wait_until("the grandchild has started", || project.root.join("started").exists());
    assert!(find_processes(&project.root).len() >= 3);
    child.kill().unwrap();
    child.wait().unwrap();
    wait_until("no process is left", || find_processes(&project.root).is_empty());
}

#[test]
#[ignore = "needs a Flutter SDK on PATH"]
fn flutter_unit_and_widget_tests_kill_mutants() {
    let format_test = |file: &str, test: &str| {
        format!(
            "=== test/{file}_test.dart\nimport 'package:flutter_test/flutter_test.dart';\n\
             import 'package:shop/{file}.dart';\nvoid main() => {test};\n"
        )
    };
    let project = Project::new(&String::from_iter([
        "=== pubspec.yaml\nname: shop\nenvironment:\n  sdk: ^3.7.0\n\
         dependencies:\n  flutter:\n    sdk: flutter\n\
         dev_dependencies:\n  flutter_test:\n    sdk: flutter\n\
         === lib/tax.dart\nint rate() => 2;\n=== lib/fee.dart\nint rate() => 2;\n",
        &format_test("tax", "test('rate', () => expect(rate(), lessThan(3)))"),
        &format_test("fee", "testWidgets('rate', (_) async => expect(rate(), lessThan(3)))"),
    ]));
    let mut pub_get = build_command(&["flutter", "pub", "get"], &project.root);
    CommandOutput::capture(&mut pub_get).assert_exit_code(0);
    for options in [&[][..], &["--force", "--one-by-one"]] {
        let arguments = [&["mutation", "lib", "--report", REPORT], options].concat();
        project.run_batch(&arguments).assert_exit_code(1);
        for file in ["lib/tax.dart", "lib/fee.dart"] {
            assert_eq!(list_statuses(&project, file), ["3: Killed", "1: Survived"], "{options:?}");
        }
    }
}
