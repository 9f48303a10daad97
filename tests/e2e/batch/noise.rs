//! Grouped survivors and ignore rules.

use serde_json::{Value, json};

use crate::support::{Project, REPORT, has_dart};

#[test]
fn formats_group_survivors_under_their_surviving_block() {
    let project = Project::with_surviving_block();
    let run_format = |format| project.run_batch(&["mutation-result", "--format", format]);
    let output = run_format("text").assert_exit_code(1).assert_output_contains("4 violations");
    assert_eq!(output.stderr.matches("  - lib/tax.dart").count(), 2, "{}", output.stderr);
    output.assert_output_contains(
        "| 2 more survivors in this block\n    |   lib/tax.dart:3:12 / BlockStatement",
    );
    assert_eq!(run_format("github").stdout.matches("::error").count(), 2);
    assert_eq!(run_format("gitlab").parse_json().as_array().unwrap().len(), 2);
    let sarif = run_format("sarif").parse_json();
    super::assert_matches_schema("sarif-2.1.0.json", &sarif);
    let results = sarif["runs"][0]["results"].as_array().unwrap();
    let count_related = |result: &Value| result["relatedLocations"].as_array().unwrap().len();
    assert_eq!(Vec::from_iter(results.iter().map(count_related)), [2, 0]);
    assert_eq!(run_format("json").list_findings().len(), 4);
}

#[test]
fn survivors_in_an_allowed_block_are_errors_of_their_own() {
    let project = Project::with_surviving_block();
    let allow_mutant = |location| {
        project.run_batch(&["allow", location, "--reason", "r"]).assert_exit_code(0);
        project.run_batch(&["mutation-result"]).assert_exit_code(1)
    };
    allow_mutant("lib/tax.dart:2:10").assert_output_contains("  - lib/tax.dart:3:12 / Block");
    allow_mutant("lib/tax.dart:3:12").assert_output_contains("  - lib/tax.dart:3:16 / Operator");
}

#[test]
fn ignored_mutants_run_only_after_their_rule_is_removed() {
    if !has_dart() {
        return;
    }
    let project = Project::new(
        "=== lib/tax.dart\nint tax(int a) {\n  print('tax');\n  return a + 1;\n}
=== test/tax_test.dart
import 'package:shop/tax.dart';
import 'package:test/test.dart';
void main() => test('tax', () => expect(tax(2), 3));",
    );
    let set_rules =
        |rules| project.edit_manifest(|it| it["settings"]["mutation"]["ignore"] = rules);
    set_rules(json!([{"calls": ["print"], "reason": "Only a log"}]));
    project.resolve_dependencies();
    let output = project.run_batch(&["mutation"]).assert_exit_code(0);
    output.assert_output_contains("2 mutants ignored: Only a log");
    let report = project.read_json(REPORT);
    super::assert_matches_schema("mutation-testing-report-schema.json", &report);
    let mutants = report["files"]["lib/tax.dart"]["mutants"].as_array().unwrap();
    let is_ignored = |it: &&Value| it["status"] == "Ignored" && it["statusReason"] == "Only a log";
    assert_eq!(mutants.iter().filter(is_ignored).count(), 2);
    project.run_batch(&["mutation"]).assert_output_contains("nothing has changed");

    set_rules(json!([]));
    let output = project.run_batch_json(&["mutation-result"]);
    assert_eq!(output.list_findings(), ["mutant-not-evaluated lib/tax.dart:2"; 2]);
    let output = project.run_batch_json(&["mutation"]);
    assert_eq!(output.list_findings(), ["mutant-survived lib/tax.dart:2"; 2]);
}
