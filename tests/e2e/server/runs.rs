//! Commands and run-on-save, with the real Dart SDK.

use std::collections::BTreeSet;

use super::*;
use crate::support::{find_processes, has_dart, wait_until};

pub const SURVIVOR: &str = "mutant-survived lib/tax.dart:2";
/// The test does not check the boundary value, so only the mutant `>=` survives.
const GATE_WITH_SURVIVOR: &str = "
=== lib/tax.dart
bool isTaxed(int net, int limit) {
  return net > limit;
}
=== test/tax_test.dart
import 'package:shop/tax.dart';
import 'package:test/test.dart';

void main() {
  test('taxes large sums', () {
    expect(isTaxed(101, 100), true);
    expect(isTaxed(99, 100), false);
  });
}
";

pub fn create_resolved_project() -> Project {
    let project = Project::new(GATE_WITH_SURVIVOR);
    project.resolve_dependencies();
    project
}

fn list_progress_titles(client: &Client) -> Vec<String> {
    collect_strings(client.filter_received("$/progress"), "/value/title")
}

pub fn wait_for_progress_ends(client: &mut Client, count: usize) -> Vec<String> {
    let list_end_messages = |client: &Client| {
        let ends = client
            .filter_received("$/progress")
            .into_iter()
            .filter(|progress| progress["value"]["kind"] == "end");
        collect_strings(ends, "/value/message")
    };
    client.wait_until("the runs end", |client| list_end_messages(client).len() == count);
    list_end_messages(client)
}

#[test]
fn mutate_and_retest_update_diagnostics_then_release_engine() {
    if !has_dart() {
        return;
    }
    let project = create_resolved_project();
    let mut client = project.start_client();
    let params = json!({"command": "dartGates.mutateGate", "arguments": [client.get_uri(TEST)], "workDoneToken": 7});
    let result = client.request_result("workspace/executeCommand", params);
    assert_eq!(
        result,
        json!({"passed": false, "cancelled": false, "broken": false, "message": "1 survivor"})
    );
    assert_eq!(client.list_diagnostics(), [SURVIVOR]);
    let progress = client.filter_received("$/progress");
    assert!(progress.iter().all(|report| report["token"] == 7));
    let mut kinds = collect_strings(progress, "/value/kind");
    kinds.dedup();
    assert_eq!(kinds, ["begin", "report", "end"]);
    assert!(client.request_hover(GATE, "> limit").contains("Covered by: “taxes large sums”"));
    assert_eq!(project.run_batch_json(&["mutation-result"]).list_findings(), [SURVIVOR]);
    assert!(find_processes(&project.root).len() > 1, "the engine's processes must stay resident");

    client.replace_text(TEST, "99", "100");
    client.save_document(TEST);
    let stale_diagnostic = "report-stale lib/tax.dart:1";
    client.assert_diagnostics(&[SURVIVOR, stale_diagnostic]);
    client.send_notification(
        "workspace/didChangeConfiguration",
        json!({"settings": {"dartGates": {"keepWarmSeconds": 0}}}),
    );
    client.apply_action(GATE, "> limit", "Retest");
    client.assert_diagnostics(&[stale_diagnostic]);
    project
        .run_batch_json(&["mutation-result"])
        .assert_exit_code(1)
        .assert_output_contains("report-stale");
    wait_until("the engine is released", || find_processes(&project.root).len() == 1);
}

#[test]
fn run_with_failing_test_is_reported_as_broken() {
    if !has_dart() {
        return;
    }
    let project = create_resolved_project();
    project.replace_text(TEST, "101", "1");
    let mut client = project.start_client();
    let result = client.execute_command("mutateGate", GATE);
    assert_eq!((&result["passed"], &result["broken"]), (&json!(false), &json!(true)));
    client
        .assert_diagnostics(&["tests-failed lib/tax.dart:1", "tests-failed test/tax_test.dart:5"]);
    let failure = "the test \"taxes large sums\" fails";
    assert_eq!(result["message"], format!("{failure} in {TEST}"));
    assert_eq!(client.request_status()["packages"][0]["gates"][0]["failure"], failure);
    assert_eq!(client.request_lens_titles(GATE)[1], format!("errored: {failure}"));
}

#[test]
fn failing_test_has_diagnostic_until_its_step_passes() {
    if !has_dart() {
        return;
    }
    const OTHER_TEST: &str = "test/other_test.dart";
    let project = create_resolved_project();
    project.write_file(
        OTHER_TEST,
        "import 'package:test/test.dart';\nvoid main() {\n  test('adds', () => expect(1 + 1, 3));\n}\n",
    );
    project.edit_manifest(|manifest| {
        let script = "dart test --coverage-path=coverage/lcov.info --branch-coverage";
        manifest["settings"] =
            json!({"gateCommand": ["sh", "-c", script], "lcov": {"file": TRACEFILE}});
    });
    let mut client = project.start_client();
    let message = "mutation was not run: test/other_test.dart: the test \"adds\" fails, so coverage was not checked";
    assert_eq!(client.execute_command("runAll", GATE)["message"], message);
    assert_eq!(client.list_diagnostics(), ["tests-failed test/other_test.dart:3"]);
    assert_eq!(client.request_result("dartGates/status", json!({}))["packages"][0]["errors"], 1);

    drop(client);
    let mut client = project.start_client();
    client.assert_diagnostics(&["tests-failed test/other_test.dart:3"]);
    client.replace_text(OTHER_TEST, "void main", "// A comment.\nvoid main");
    client.replace_text(OTHER_TEST, "1, 3", "1, 2");
    client.save_document(OTHER_TEST);
    client.assert_diagnostics(&["tests-failed test/other_test.dart:4"]);
    assert_eq!(client.execute_command("runCoverage", GATE)["passed"], true);
    client.assert_diagnostics(&[]);
}

#[test]
fn failure_without_test_is_reported_on_manifest_and_keeps_coverage() {
    let project =
        Project::new("=== lib/tax.dart\nDateTime? get due => null;\n=== test/tax_test.dart\n");
    let tracefile = "SF:lib/tax.dart\nDA:1,1\nBRDA:1,0,0,1\nend_of_record\n";
    project.write_file("next.info", tracefile);
    project.edit_manifest(|manifest| {
        let script = "mkdir -p coverage; cat next.info > coverage/lcov.info";
        manifest["settings"] = json!({
            "gateCommand": ["sh", "-c", script], "testCommand": ["false"], "lcov": {"file": TRACEFILE},
        });
    });
    let mut client = project.start_client();
    let list_codes = |client: &Client| {
        let diagnostics = client.list_diagnostics();
        BTreeSet::from_iter(diagnostics.iter().map(|it| it.split(' ').next().unwrap().to_owned()))
    };
    client.execute_command("runAll", GATE);
    assert_eq!(list_codes(&client), ["timezone-failed".into()].into());

    let recorded_tracefile = project.read_file(TRACEFILE);
    assert!(recorded_tracefile.ends_with(tracefile));
    std::fs::remove_file(project.root.join("next.info")).unwrap();
    client.execute_command("runAll", GATE);
    assert_eq!(list_codes(&client), ["tests-failed".into(), "timezone-failed".into()].into());
    assert!(client.list_diagnostics().contains(&"tests-failed test-gates.json:1".into()));
    assert_eq!(project.read_file(TRACEFILE), recorded_tracefile);

    project.write_file("next.info", tracefile);
    client.execute_command("runCoverage", GATE);
    assert_eq!(list_codes(&client), ["timezone-failed".into()].into());
}

#[test]
fn save_reruns_affected_gates_and_cancels_previous_run() {
    if !has_dart() {
        return;
    }
    let project = create_resolved_project();
    project.write_files(
        "=== lib/fee.dart\nconst fee = 1;\n=== test/fee_test.dart\n=== lib/other.dart",
    );
    project.edit_manifest(|manifest| {
        let fee = json!({"path": "lib/fee.dart", "decides": "fees", "impact": "loss"});
        manifest["gates"].as_array_mut().unwrap().push(fee);
    });
    let mut client = project
        .start_client_with(|params| params["initializationOptions"] = json!({"runOnSave": true}));
    client.save_document("lib/other.dart");
    client.replace_text(
        TEST,
        "expect(isTaxed(101, 100)",
        "while (true) {} expect(isTaxed(101, 100)",
    );
    client.save_document(TEST);
    client.wait_until("a run begins", |client| list_progress_titles(client).len() == 1);
    client.replace_text(TEST, "while (true) {} ", "");
    client.save_document(TEST);
    assert_eq!(wait_for_progress_ends(&mut client, 2), ["cancelled", "1 survivor"]);
    let missing_gate = "report-missing-gate lib/fee.dart:1";
    client.assert_diagnostics(&[SURVIVOR, missing_gate]);
    client.replace_text(TEST, "99", "100");
    client.save_document(TEST);
    assert_eq!(wait_for_progress_ends(&mut client, 3)[2], "no survivors");
    client.assert_diagnostics(&[missing_gate]);
    assert_eq!(list_progress_titles(&client), ["Mutating lib/tax.dart"; 3]);
}

#[test]
fn save_does_not_cancel_coverage_run() {
    let project = Project::new("=== next.info\nSF:lib/tax.dart\nDA:1,1\nend_of_record\n");
    project.edit_manifest(|manifest| {
        let script = "until [ -e go ]; do sleep 0.05; done; cat next.info > lcov.info";
        manifest["settings"] =
            json!({"gateCommand": ["sh", "-c", script], "lcov": {"file": "lcov.info"}});
    });
    let settings = json!({"runOnSave": true, "sdkPath": "no-sdk"});
    let mut client = project.start_client_with(|params| params["initializationOptions"] = settings);
    let id = client.start_command("runCoverage", GATE);
    client.save_document(GATE);
    client.wait_until("both runs begin", |client| list_progress_titles(client).len() == 2);
    project.write_file("go", "");
    assert_eq!(client.wait_for_response(id)["result"]["cancelled"], false);
    assert!(project.root.join("lcov.info").exists());
}

#[test]
fn unfinished_entry_blocks_only_its_own_gate_and_fails_batch_commands() {
    if !has_dart() {
        return;
    }
    const UNFINISHED: &str = "lib/fee.dart";
    let project = create_resolved_project();
    project.replace_text(TEST, "99", "100");
    project.write_file(UNFINISHED, "");
    project.edit_manifest(|manifest| {
        let entry = json!({"path": UNFINISHED, "decides": "", "impact": "loss"});
        manifest["gates"].as_array_mut().unwrap().push(entry);
        let command = ["dart", "test", "--coverage-path=coverage/lcov.info", "--branch-coverage"];
        manifest["settings"] = json!({"gateCommand": command, "lcov": {"file": TRACEFILE}});
    });
    let entry_error = ["manifest-entry test-gates.json:10"];
    for command in ["mutation", "timezones"] {
        assert_eq!(
            project.run_batch_json(&[command]).assert_exit_code(1).list_findings(),
            entry_error
        );
    }
    assert!(project.read_json(REPORT)["files"][GATE].is_object());
    project.run_batch(&["all"]).assert_exit_code(1);

    let mut client = project.start_client();
    assert_eq!(client.execute_command("mutateGate", GATE)["message"], "no survivors");
    for (command, file, prefix) in
        [("mutateGate", UNFINISHED, MANIFEST), ("runAll", GATE, "the other gates pass, but")]
    {
        let result = client.execute_command(command, file);
        let message = expect_string(&result["message"]);
        assert!(message.starts_with(prefix) && message.contains("needs \"decides\""), "{message}");
        assert_eq!(result["passed"], false);
    }
}

#[test]
fn saving_any_file_reruns_gate_whose_test_can_read_files() {
    let project = Project::new("=== test/tax_test.dart\nimport 'dart:io';\n=== rates.csv");
    let settings = json!({"runOnSave": true, "sdkPath": "no-sdk"});
    let mut client = project.start_client_with(|params| params["initializationOptions"] = settings);
    client.save_document("rates.csv");
    wait_for_progress_ends(&mut client, 1);
    assert_eq!(list_progress_titles(&client), ["Mutating lib/tax.dart"]);
}

#[test]
fn survivors_are_published_during_run_and_cancellation_keeps_report() {
    if !has_dart() {
        return;
    }
    let project = create_resolved_project();
    project.write_report(&[("> limit", "<", "Killed")]);
    let reported_source = project.read_file(GATE);
    // The mutant of `isFree` delays the test by 600 s, so the run lasts until it is cancelled.
    project.replace_text(
        TEST,
        "() {\n    expect",
        "() async {\n    await Future.delayed(Duration(seconds: isFree(1) ? 600 : 0));\n    expect",
    );
    project.write_file(GATE, &(project.read_file(GATE) + "bool isFree(int net) => false;\n"));
    let mut client = project.start_client();
    let id = client.start_command("mutateGate", GATE);
    client.wait_until("the survivor is published", |client| {
        client.list_diagnostics().contains(&SURVIVOR.into())
    });
    client.execute_command("cancel", GATE);
    assert_eq!(client.wait_for_response(id)["result"]["cancelled"], true);
    assert_eq!(project.read_json(REPORT)["files"][GATE]["source"], reported_source);
    client.assert_diagnostics(&["report-stale lib/tax.dart:1"]);
    drop(client);
    wait_until("no process is left", || find_processes(&project.root).is_empty());
}

#[test]
fn run_all_passes_and_stale_coverage_alone_is_reported_on_manifest() {
    if !has_dart() {
        return;
    }
    let project = create_resolved_project();
    project.replace_text(TEST, "99", "100");
    project.edit_manifest(|manifest| {
        let command = ["dart", "test", "--coverage-path=coverage/lcov.info", "--branch-coverage"];
        manifest["settings"] = json!({"gateCommand": command, "lcov": {"file": TRACEFILE}});
    });
    let mut client = project.start_client();
    assert_eq!(client.execute_command("runAll", GATE)["message"], "all gates pass");
    assert!(client.diagnostics.is_empty(), "{:?}", client.diagnostics);
    project.run_batch(&["lcov"]).assert_exit_code(0);
    client.replace_text(TEST, "large", "big");
    client.save_document(TEST);
    client.assert_diagnostics(&["report-stale lib/tax.dart:1"]);
    client.execute_command("mutateGate", GATE);
    client.assert_diagnostics(&["coverage-stale test-gates.json:4"]);
}
