//! The `allow` command, and the detection of unanchored allowances that have moved.

use serde_json::{Value, json};

use super::build_report;
use crate::support::{Project, REPORT, has_dart};

const GATE: &str = "lib/tax.dart";
const MANIFEST: &str = "test-gates.json";

/// Writes `source` and another tool's report, in which the mutant of the first `+` has `status`.
fn write_gate(project: &Project, source: &str, status: &str) {
    project.write_file(GATE, source);
    project.write_file(REPORT, &build_report(project, &[(GATE, status)]));
}

fn create_project(status: &str) -> Project {
    let project = Project::new("");
    write_gate(&project, "int tax(int a) => a + 0;\n", status);
    project
}

fn read_entries(project: &Project) -> Value {
    project.read_json(MANIFEST)["gates"][0]["equivalentMutants"].clone()
}

fn build_entry(expression: &str) -> Value {
    json!({
        "mutator": "ArithmeticOperator", "original": "+", "replacement": "-",
        "anchor": {"declaration": "tax", "expression": expression}, "reason": "zero",
    })
}

#[test]
fn allow_adds_entry_once_and_moves_it_with_its_reason() {
    let project = create_project("Survived");
    let arguments = ["allow", "lib/tax.dart:1:21", "./lib/tax.dart:1", GATE, "--reason", "zero"];
    project.run_batch(&arguments).assert_exit_code(0).assert_output_contains("already allowed");
    assert_eq!(read_entries(&project), json!([build_entry("a «+» 0")]));
    assert_eq!(project.run_batch_json(&["mutation-result"]).list_findings(), [""; 0]);

    write_gate(&project, "int tax(int net) => net + 0;\n", "Survived");
    project
        .run_batch(&["mutation-result"])
        .assert_exit_code(1)
        .assert_output_contains("`dart-gates allow --move lib/tax.dart:1:25`");
    project.run_batch(&["allow", "--move", "lib/tax.dart:1:25"]).assert_exit_code(0);
    assert_eq!(read_entries(&project), json!([build_entry("net «+» 0")]));
}

#[test]
fn allow_adds_timeout_to_expected_timeouts() {
    let project = create_project("Timeout");
    project.run_batch(&["allow", "lib/tax.dart:1", "--reason", "zero"]).assert_exit_code(0);
    let entries = &project.read_json(MANIFEST)["gates"][0]["expectedTimeouts"];
    assert_eq!(*entries, json!([build_entry("a «+» 0")]));
    project.run_batch(&["mutation-result"]).assert_exit_code(0);
}

#[test]
fn rejected_allow_leaves_manifest_unchanged() {
    let project = create_project("Survived");
    let manifest = project.read_file(MANIFEST);
    let assert_rejected = |arguments: &[&str], exit_code, message| {
        let output = project.run_batch(&[&["allow"], arguments].concat());
        output.assert_exit_code(exit_code).assert_output_contains(message);
        assert_eq!(project.read_file(MANIFEST), manifest);
    };
    assert_rejected(&["lib/tax.dart:1"], 2, "--reason");
    assert_rejected(&["lib/tax.dart:1", "--reason", " "], 2, "write why");
    assert_rejected(&["lib/tax.dart:1", "lib/tax.dart:2", "--reason", "r"], 2, "no mutant");
    assert_rejected(&["lib/tax.dart:1", "--move"], 2, "no finding names");

    let mut report = project.read_json(REPORT);
    let mutants = report["files"][GATE]["mutants"].as_array_mut().unwrap();
    mutants.push(mutants[0].clone());
    mutants[1]["replacement"] = "*".into();
    project.write_file(REPORT, &report.to_string());
    assert_rejected(&["lib/tax.dart:1:21", "--reason", "r"], 2, "lib/tax.dart:1:21:2  Arith");

    write_gate(&project, "int tax(int a) => a + 1;\n", "Killed");
    assert_rejected(&["lib/tax.dart:1", "--reason", "r"], 2, "is Killed");
    project.write_file(GATE, "int tax(int a) => a + 2;\n");
    assert_rejected(&["lib/tax.dart:1", "--reason", "r"], 1, "Run `dart-gates mutation`");
}

#[test]
fn anchor_option_resolves_warning_and_preserves_formatting() {
    let project = create_project("Survived");
    let format_manifest = |entry: Value| {
        let mut gate = super::build_gate_entry(GATE);
        gate["equivalentMutants"] = json!([entry]);
        let manifest = json!({"gates": [gate]});
        format!("\u{feff}{manifest:#}\n").replace("  ", "\t").replace('\n', "\r\n")
    };
    let key = r#""mutator": "ArithmeticOperator", "original": "+", "replacement": "-""#;
    for occurrence in ["", r#""occurrence": 1, "#] {
        let entry = format!(r#"{{{key}, {occurrence}"reason": "zero"}}"#);
        project.write_file(MANIFEST, &format_manifest(serde_json::from_str(&entry).unwrap()));
        project
            .run_batch(&["mutation-result"])
            .assert_exit_code(0)
            .assert_output_contains("`dart-gates allow --anchor`");
        project.run_batch(&["allow", "--anchor"]).assert_exit_code(0);
        assert_eq!(project.read_file(MANIFEST), format_manifest(build_entry("a «+» 0")));
        assert_eq!(project.run_batch_json(&["mutation-result"]).list_findings(), [""; 0]);
    }
}

#[test]
fn output_formats_contain_anchored_entry() {
    let project = create_project("Survived");
    for format in ["text", "json", "sarif", "github", "junit"] {
        let output = project.run_batch(&["mutation-result", "--format", format]);
        assert!(format == "text" || output.stdout.contains("a «+» 0"), "{output:?}");
        output.assert_output_contains("a «+» 0");
    }
}

#[test]
fn moved_entry_is_an_error_until_it_is_anchored_to_its_code() {
    if !has_dart() {
        return;
    }
    let project = Project::new(
        "=== test/tax_test.dart
import 'package:shop/tax.dart';
import 'package:test/test.dart';
void main() => test('tax', () => expect(tax(1), 1));",
    );
    project.resolve_dependencies();
    let (tax, fee) = ("int tax(int a) => a + 0;\n", "int fee(int b) => b + 5;\n");
    write_gate(&project, tax, "Survived");
    let entry = json!({
        "mutator": "ArithmeticOperator", "original": "+", "replacement": "-",
        "occurrence": 1, "reason": "zero",
    });
    project.edit_manifest(|manifest| manifest["gates"][0]["equivalentMutants"] = json!([entry]));
    let unanchored_manifest = project.read_file(MANIFEST);

    // Before the next run, the report is stale and the mutants are generated.
    project.write_file(GATE, &format!("{fee}{tax}"));
    project.run_batch(&["allow", "--anchor"]).assert_exit_code(0);
    assert_eq!(read_entries(&project), json!([build_entry("a «+» 0")]));

    project.write_file(MANIFEST, &unanchored_manifest);
    for _ in 0..2 {
        let output = project.run_batch_json(&["mutation"]).assert_exit_code(1);
        assert!(output.list_findings()[0].starts_with("allowance-moved "), "{output:?}");
        output.assert_output_contains("allowed equivalent 0");
    }
    project.run_batch(&["allow", "--anchor"]).assert_exit_code(0);
    assert_eq!(read_entries(&project), json!([build_entry("a «+» 0")]));

    // If its code is gone, the entry is not anchored to the code that it now matches.
    project.write_file(MANIFEST, &unanchored_manifest);
    project.write_file(GATE, fee);
    let output = project.run_batch_json(&["allow", "--anchor"]).assert_exit_code(1);
    assert!(output.list_findings()[0].starts_with("allowance-moved "), "{output:?}");
    assert_eq!(project.read_file(MANIFEST), unanchored_manifest);
}
