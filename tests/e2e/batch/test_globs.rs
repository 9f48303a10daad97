//! A gate's `tests`, in every command.

use serde_json::{Value, json};

use super::dart_mutant::run_and_get_rerun_plan;
use super::{append_text, commit_all, create_two_gate_project};
use crate::support::Project;

const FEATURE_TESTS: &str = "=== test/cart/add_test.dart\n=== test/cart/deep/remove_test.dart\n\
    === test/cart/helper.dart\n=== test/cart/slow_test.dart\n=== test/build/smoke.dart\n";

fn create_project(globs: Value) -> Project {
    let project = create_two_gate_project();
    project.write_files(FEATURE_TESTS);
    project.edit_manifest(|manifest| manifest["gates"][0]["tests"] = globs);
    project
}

#[test]
fn globs_replace_the_default_lookup() {
    let project = create_project(json!(["test/build/smoke.dart", "./test/cart/", "!**/slow_*"]));
    run_and_get_rerun_plan(&project);
    let plan = project.read_json(".dart_tool/test_gates/mutation-plan.json");
    let expected =
        ["test/build/smoke.dart", "test/cart/add_test.dart", "test/cart/deep/remove_test.dart"];
    assert_eq!(plan["targets"][0]["tests"], json!(expected));
}

#[test]
fn check_reports_each_unmatched_glob_and_each_shared_test_once() {
    let project = create_project(json!(["test/cart/*_test.dart", "test/Cart/**", "**/help*"]));
    project.edit_manifest(|manifest| manifest["gates"][1]["tests"] = json!(["test/**"]));
    project.write_file("test/cart/add_test.dart", "void main() => test('a', () {}, skip: true);");
    project.write_file("test/cart/slow_test.dart", "void main() => test('a', f, skip: isWeb);");
    let unmatched = ["test-missing test-gates.json:9", "test-missing test-gates.json:10"];
    assert_eq!(
        project.run_batch_json(&["check"]).list_findings(),
        [unmatched[0], unmatched[1], "test-skipped test/cart/add_test.dart:1"]
    );
    assert_eq!(project.run_batch_json(&["timezones"]).list_findings(), [unmatched[0]]);
}

#[test]
fn invalid_or_empty_selection_fails() {
    for (globs, message) in [
        (json!("test/**"), "gates[0].tests must be an array of at least one glob"),
        (json!(["test/[a"]), "gates[0].tests[0]: error parsing glob"),
        (json!(["../other/test"]), "relative to the package"),
        (json!(["test/cart", "!test"]), "the `tests` of lib/tax.dart select no file"),
    ] {
        let output = create_project(globs).run_batch(&["check"]);
        output.assert_exit_code(1).assert_output_contains(message);
    }
}

#[test]
fn added_edited_or_deleted_match_affects_staleness_and_since() {
    let project = create_project(json!(["test/cart/**"]));
    let edits: [&dyn Fn(); 3] = [
        &|| project.write_file("test/cart/new_test.dart", ""),
        &|| append_text(&project, "test/cart/add_test.dart", "// edited\n"),
        &|| std::fs::remove_file(project.root.join("test/cart/slow_test.dart")).unwrap(),
    ];
    for edit in edits {
        run_and_get_rerun_plan(&project);
        commit_all(&project);
        edit();
        let output = project.run_batch_json(&["mutation-result"]);
        assert_eq!(output.list_findings(), ["report-stale lib/tax.dart"]);
        project.run_batch(&["check", "--since", "HEAD"]).assert_output_contains("1 of 2 gate(s)");
    }
}
