//! Runs `all --selfcheck` on `tests/example` with the real Dart SDK, unmodified and with an
//! injected defect.

use super::{append_text, assert_matches_schema, get_last_line};
use crate::support::{Project, REPORT, has_dart};

fn assert_findings_after_edit(edit: impl FnOnce(&Project), expected: &[&str]) {
    if has_dart() {
        let project = Project::from_example();
        edit(&project);
        let mut findings =
            project.run_batch_json(&["all", "--selfcheck"]).assert_exit_code(1).list_findings();
        findings.dedup();
        assert_eq!(findings, expected);
    }
}

#[test]
fn example_passes_and_results_become_stale_when_input_changes() {
    if !has_dart() {
        return;
    }
    let project = Project::from_example();
    let gate = project.read_file("lib/fee.dart");
    let output = project.run_batch(&["all", "--selfcheck"]).assert_exit_code(0);
    assert_eq!(
        get_last_line(&output.stdout),
        "dart-gates all: OK (check, test --selfcheck, timezones, mutation)"
    );
    assert_eq!(project.read_file("lib/fee.dart"), gate);
    assert_matches_schema("mutation-testing-report-schema.json", &project.read_json(REPORT));

    for input in ["lib/fee.dart", "test/fee_test.dart", "lib/money.dart"] {
        let original = project.read_file(input);
        append_text(&project, input, "// edited\n");
        assert_eq!(
            project.run_batch_json(&["lcov"]).list_findings(),
            ["coverage-stale lib/fee.dart"]
        );
        assert_eq!(
            project.run_batch_json(&["mutation-result"]).list_findings(),
            ["report-stale lib/fee.dart"]
        );
        project.write_file(input, &original);
        project.run_batch(&["lcov"]).assert_exit_code(0);
        project.run_batch(&["mutation-result"]).assert_exit_code(0);
    }
}

#[test]
fn transitive_impure_import_is_reported() {
    assert_findings_after_edit(
        |project| project.replace_text("lib/money.dart", "///", "import 'dart:io';\n///"),
        &["impure-import lib/fee.dart:1"],
    );
}

#[test]
fn deleted_test_is_reported() {
    assert_findings_after_edit(
        |project| std::fs::remove_file(project.root.join("test/fee_test.dart")).unwrap(),
        &["test-missing lib/fee.dart"],
    );
}

#[test]
fn shared_line_is_reported() {
    assert_findings_after_edit(
        |project| {
            project.replace_text("lib/fee.dart", "if (express) {", "if (express) if (true) {")
        },
        &["shared-line lib/fee.dart:12"],
    );
}

#[test]
fn uncovered_branch_is_reported() {
    let branch = "  if (grams > 30000) {\n    return 0;\n  }\n  if (express)";
    assert_findings_after_edit(
        |project| project.replace_text("lib/fee.dart", "  if (express)", branch),
        &["branch-uncovered lib/fee.dart:12"],
    );
}

#[test]
fn weakened_assertion_is_reported_as_survivor() {
    assert_findings_after_edit(
        |project| project.replace_text("test/fee_test.dart", "0), refuses)", "0), anything)"),
        &["mutant-survived lib/fee.dart:8"],
    );
}

#[test]
fn time_zone_dependent_test_is_reported() {
    let assertion = "expect(DateTime(2026).timeZoneOffset.inHours, isNot(14));\nexpect(dueDate";
    assert_findings_after_edit(
        |project| project.replace_text("test/due_date_test.dart", "expect(dueDate", assertion),
        &["timezone-failed test/due_date_test.dart:9"],
    );
}
