//! The commands `mutation`, `mutants` and `merge`, with the built-in engine and the real Dart SDK.

use serde_json::{Value, json};

use super::{
    append_text, assert_matches_schema, create_two_gate_project, get_last_line, get_mock_path,
};
use crate::support::{CommandOutput, Project, REPORT, has_dart};

/// Creates a package in which `lib/tax.dart` has survivors and `lib/name.dart` has a mutant that
/// does not compile. Returns `None` without Dart.
fn create_package() -> Option<Project> {
    let project = has_dart().then(|| {
        Project::new(
            "=== lib/tax.dart
// </script><script>document.title = 'taken'</script>
int tax(int price) => price > 10 ? price * 2 : 0;
=== lib/name.dart
String joinNames(String first, String last) => first + last;
int? keepPositive(int? a) => a != null && a > 0 ? a : null;
=== test/tax_test.dart
import 'package:shop/tax.dart';
import 'package:test/test.dart';
void main() {
  test('high', () => expect(tax(20), 40));
  test('low', () => expect(tax(1), 0));
  test('idle', () => expect(1, 1));
}
=== test/name_test.dart
import 'package:shop/name.dart';
import 'package:test/test.dart';
void main() => test('all', () {
  expect(joinNames('a', 'b'), 'ab');
  expect([keepPositive(null), keepPositive(0), keepPositive(1)], [null, null, 1]);
});",
        )
    })?;
    project.edit_manifest(|manifest| {
        manifest["gates"] = json!([
            super::build_gate_entry("lib/tax.dart"),
            super::build_gate_entry("lib/name.dart")
        ]);
    });
    project.resolve_dependencies();
    Some(project)
}

fn list_statuses(report: &Value) -> Vec<String> {
    let files = report["files"].as_object().unwrap().values();
    let mutants = files.flat_map(|file| file["mutants"].as_array().unwrap());
    mutants.map(|mutant| format!("{} {}", mutant["id"], mutant["status"])).collect()
}

#[test]
fn suggested_allowance_accepts_survivor_without_rerun() {
    let Some(project) = create_package() else { return };
    let log = project.root.join(".dart_tool/starts");
    let run_with_shim = |arguments: &[&str]| {
        let path = format!("{}:{}", get_mock_path(""), std::env::var("PATH").unwrap());
        let mut command =
            project.build_command(&[&["mutation", "--format", "json"], arguments].concat());
        command.env("PATH", path).env("SHIM_LOG", &log);
        CommandOutput::capture(command.env("SHIM_TARGET", which::which("dart").unwrap()))
    };
    let output = run_with_shim(&["--not-evaluable"])
        .assert_exit_code(1)
        .assert_output_contains("(CompileError)");
    assert!(get_last_line(&output.stderr).starts_with("dart-gates mutation: FAILED (mutants "));
    assert_eq!(output.list_findings()[0], "mutant-survived lib/tax.dart:2");
    let build_allowance = |finding: &Value| {
        let mut allowance = finding["allowance"].clone();
        allowance["reason"] = "no price is 10".into();
        allowance
    };
    let allowances: Value =
        output.parse_json()["findings"].as_array().unwrap().iter().map(build_allowance).collect();
    project.edit_manifest(|manifest| manifest["gates"][0]["equivalentMutants"] = allowances);

    std::fs::remove_file(&log).unwrap();
    run_with_shim(&[]).assert_exit_code(0).assert_output_contains("nothing has changed");
    assert!(!log.exists(), "Dart was started");

    append_text(&project, "test/name_test.dart", "// edited\n");
    run_with_shim(&["--gate", "lib/tax.dart"])
        .assert_exit_code(0)
        .assert_output_contains("nothing has changed");
    assert_eq!(
        project.run_batch_json(&["mutation-result"]).list_findings(),
        ["report-stale lib/name.dart"]
    );
}

#[test]
fn failed_run_keeps_report_but_does_not_let_it_pass_for_same_inputs() {
    let project = create_two_gate_project();
    super::dart_mutant::run_and_get_rerun_plan(&project);
    let report = project.read_file(REPORT);
    let run_failing_mutation = || {
        let arguments = ["mutation", "--gate", "lib/fee.dart", "--", "--", "false"];
        project.run_batch_json(&arguments).assert_exit_code(1).list_findings()
    };
    for (file, edit, expected) in [
        ("lib/fee.dart", "int broken = ;", "syntax-error lib/fee.dart:2"),
        ("test/fee_test.dart", "// edited", "tests-failed lib/fee.dart"),
    ] {
        let original = project.read_file(file);
        append_text(&project, file, edit);
        assert_eq!(run_failing_mutation(), [expected]);
        assert_eq!(project.read_file(REPORT), report);
        project.run_batch(&["mutation-result"]).assert_exit_code(1);
        project.write_file(file, &original);
        project.run_batch(&["mutation-result"]).assert_exit_code(0);
    }

    assert_eq!(run_failing_mutation(), ["tests-failed lib/fee.dart"]);
    assert_eq!(list_statuses(&project.read_json(REPORT)).len(), 2);
    let output = project.run_batch_json(&["mutation-result"]).assert_exit_code(1);
    assert_eq!(output.list_findings(), ["tests-failed lib/fee.dart"]);
}

#[test]
fn merged_shards_equal_unsharded_run() {
    let Some(project) = create_package() else { return };
    let unsharded = project
        .run_batch_json(&["mutation", "--idle-tests", "--html", "page.html"])
        .assert_exit_code(1);
    assert!(unsharded.list_findings().contains(&"test-kills-nothing test/tax_test.dart:6".into()));
    assert!(!project.read_file("page.html").contains("<script>document.title"));
    let expected = list_statuses(&project.read_json(REPORT));
    std::fs::remove_file(project.root.join(REPORT)).unwrap();

    project
        .run_batch(&["mutation", "--idle-tests", "--shard", "1/2", "--report", "1.json"])
        .assert_exit_code(0);
    project
        .run_batch(&["mutation", "--idle-tests", "--report", "2.json", "--", "--shard=2/2"])
        .assert_exit_code(0);
    let shard_output = project.run_batch_json(&["mutation-result", "--report", "1.json"]);
    assert_eq!(shard_output.list_findings(), ["report-invalid 1.json"]);
    project
        .write_file("other.json", &project.read_file("2.json").replace("price > 10", "price > 11"));
    for (shard_reports, expected_error) in [
        (&["1.json"][..], "shard 2/2 is missing"),
        (&["1.json", "1.json"], "given twice"),
        (&["1.json", "other.json"], "the source of lib/tax.dart"),
        (&["1.json", "test-gates.json"], "is not a shard"),
    ] {
        project
            .run_batch(&[&["merge"], shard_reports].concat())
            .assert_exit_code(1)
            .assert_output_contains(expected_error);
        assert!(!project.root.join(REPORT).exists());
    }
    project.run_batch(&["merge", "2.json", "1.json"]).assert_exit_code(0);
    assert_eq!(list_statuses(&project.read_json(REPORT)), expected);
    assert_matches_schema("mutation-testing-report-schema.json", &project.read_json(REPORT));
    assert_eq!(
        project.run_batch_json(&["mutation-result"]).list_findings(),
        unsharded.list_findings()
    );
}

#[test]
fn file_argument_needs_no_manifest_or_matching_test_name() {
    let Some(project) = create_package() else { return };
    std::fs::remove_file(project.root.join("test-gates.json")).unwrap();
    let tests = project.root.join("test");
    std::fs::rename(tests.join("tax_test.dart"), tests.join("prices_test.dart")).unwrap();
    let output = project.run_batch_json(&["mutation", "lib/tax.dart"]).assert_exit_code(1);
    assert_eq!(output.list_findings()[0], "mutant-survived lib/tax.dart:2");
    assert!(!project.root.join(REPORT).exists());

    project.write_file("lib/untested.dart", "bool isUsed() => true;\n");
    let untested = project.run_batch_json(&["mutation", "lib/untested.dart"]).assert_exit_code(1);
    assert_eq!(untested.list_findings(), ["mutant-survived lib/untested.dart:1"]);
}

#[test]
fn unrelated_file_is_rejected_as_output_before_run() {
    let project = create_two_gate_project();
    let pubspec = project.read_file("pubspec.yaml");
    for option in ["--report", "--html"] {
        let output = project.run_batch(&["mutation", option, "pubspec.yaml"]).assert_exit_code(1);
        assert_eq!(output.assert_output_contains("was not replaced").stdout, "");
        assert_eq!(project.read_file("pubspec.yaml"), pubspec);
    }
}

#[test]
fn missing_or_outdated_dart_sdk_is_reported() {
    let project = create_two_gate_project();
    CommandOutput::capture(project.build_command(&["mutation"]).env("PATH", ""))
        .assert_exit_code(1)
        .assert_output_contains("no Dart SDK found");
    project.write_files(
        "=== .fvm/flutter_sdk/version\n2.19.6\n=== .fvm/flutter_sdk/lib/core/core.dart",
    );
    project.run_batch(&["mutation"]).assert_exit_code(1).assert_output_contains("Dart 2.19.6");
}

#[test]
fn additional_operators_keep_standard_mutants_unchanged() {
    if !has_dart() {
        return;
    }
    let project = Project::empty();
    project
        .write_file("a.dart", "void f(int a) {\n  a += 2;\n  print(a > 1 ? a & 3 : a > 1);\n}\n");
    let list_mutants = |operators| {
        let document = project
            .run_batch_json(&["mutants", "a.dart", "--operators", operators])
            .assert_exit_code(0)
            .parse_json();
        document["mutants"].as_array().unwrap().clone()
    };
    let (standard, all) = (list_mutants("standard"), list_mutants("all"));
    assert!(all.len() > standard.len() && standard.iter().all(|mutant| all.contains(mutant)));
    project
        .run_batch(&["mutants", "a.dart"])
        .assert_output_contains("a.dart:3:11 / EqualityOperator / > → >=");
    project
        .run_batch(&["mutants", "none.dart"])
        .assert_exit_code(1)
        .assert_output_contains("cannot read none.dart");
}
