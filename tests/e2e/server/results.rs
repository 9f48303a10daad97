//! Coverage and mutation results as diagnostics, code lenses and hovers.

use super::*;

const RESULT_DIAGNOSTICS: [&str; 3] = [
    "branch-uncovered lib/tax.dart:2",
    "line-uncovered lib/tax.dart:3",
    "mutant-survived lib/tax.dart:2",
];

fn create_project_with_results() -> Project {
    let project = Project::with_survivor();
    project.write_partial_coverage();
    project
}

#[test]
fn uncovered_code_and_survivors_are_reported() {
    let project = create_project_with_results();
    let mut client = project.start_client();
    client.assert_diagnostics(&RESULT_DIAGNOSTICS);
    assert_eq!(client.get_diagnostic_source(GATE, "mutant-survived"), ">");
    assert_eq!(client.get_diagnostic_source(GATE, "line-uncovered"), "return net * 2;");
}

#[test]
fn missing_results_produce_one_information_diagnostic_each() {
    let project = Project::new("");
    project.edit_manifest(|manifest| manifest["settings"] = json!({"lcov": {"file": TRACEFILE}}));
    let mut client = project.start_client();
    assert_eq!(client.diagnostics.values().flatten().count(), 2);
    assert_eq!(client.expect_diagnostic(MANIFEST, "report-invalid")["severity"], 3);
    assert_eq!(client.expect_diagnostic(MANIFEST, "tracefile-invalid")["severity"], 3);
    assert_eq!(
        client.get_diagnostic_source(MANIFEST, "tracefile-invalid"),
        "\"coverage/lcov.info\""
    );
}

#[test]
fn diagnostics_move_with_edits_and_clear_when_their_code_changes() {
    let project = create_project_with_results();
    let mut client = project.start_client();
    client.replace_text(GATE, "int tax", "// Tax.\n\nint tax");
    let stale_diagnostic = "report-stale lib/tax.dart:1";
    client.assert_diagnostics(&[
        "branch-uncovered lib/tax.dart:4",
        "line-uncovered lib/tax.dart:5",
        "mutant-survived lib/tax.dart:4",
        stale_diagnostic,
    ]);
    assert_eq!(client.expect_diagnostic(GATE, "report-stale")["severity"], 3);
    client.replace_text(GATE, "> 100", "< 100");
    client.save_document(GATE);
    client.assert_diagnostics(&["line-uncovered lib/tax.dart:5", stale_diagnostic]);
    client.replace_text(GATE, &client.read_text(GATE), TAX_SOURCE);
    client.assert_diagnostics(&RESULT_DIAGNOSTICS);
}

#[test]
fn results_are_reloaded_from_disk_even_when_partially_written() {
    let project = create_project_with_results();
    let mut client = project.start_client();
    project.write_file(TRACEFILE, "SF:lib/tax.dart\nBRDA:1,0,0,1\nDA:2,1\nDA:");
    project.write_file(REPORT, "{\"files\": {");
    client.wait_until("both files are reported as invalid", |client| {
        let is_reported =
            |code| client.list_diagnostics().iter().any(|diagnostic| diagnostic.starts_with(code));
        is_reported("tracefile-invalid test-gates.json")
            && is_reported("report-invalid test-gates.json")
    });
    project.write_partial_coverage();
    project.write_report(&[("> 100", ">=", "Survived")]);
    client.wait_for_diagnostics(&RESULT_DIAGNOSTICS);
}

#[test]
fn edit_is_checked_while_status_waits_for_large_results() {
    let project = create_project_with_results();
    let mut client = project.start_client();
    let other_records = "SF:lib/other.dart\nDA:1,1\nend_of_record\n".repeat(300_000);
    project.write_file(
        TRACEFILE,
        &(other_records + &project.read_file(TRACEFILE).replace(",0\n", ",1\n")),
    );
    client.save_document(TEST);
    let status_id = client.send_request("dartGates/status", Value::Null);
    client.replace_range(TEST, 0..0, "{");
    let error = "syntax-error test/tax_test.dart:1";
    client.wait_until("the syntax error is published", |client| {
        client.list_diagnostics().contains(&error.into())
    });
    assert!(!client.has_response(status_id));
    client.wait_for_response(status_id);
    assert_eq!(client.list_diagnostics(), ["mutant-survived lib/tax.dart:2", error]);
}

#[test]
fn coverage_is_stale_while_imported_file_differs_from_record() {
    let project = Project::new("=== lib/tax.dart\nimport 'rate.dart';\n=== lib/rate.dart\n// 1");
    project.edit_manifest(|manifest| manifest["settings"] = json!({"lcov": {"file": TRACEFILE}}));
    project.write_file(TRACEFILE, "");
    project.write_file("measured", "SF:lib/tax.dart\nDA:1,1\nBRDA:1,0,0,1\nend_of_record\n");
    project.run_batch(&["test", "--", "cp", "measured", TRACEFILE]).assert_exit_code(0);
    let mut client = project.start_client();
    let stale = ["coverage-stale lib/tax.dart:1"];
    for (old, new, expected) in [("1", "2", &stale[..]), ("2", "3", &stale), ("3", "1", &[])] {
        client.replace_text("lib/rate.dart", old, new);
        client.assert_diagnostics(expected);
    }
    project.write_file(TEST, "// Changed on disk.");
    client.wait_for_diagnostics(&stale);
}

#[test]
fn coverage_is_stale_while_manifest_has_unrecorded_gate_or_test() {
    let project = Project::new("=== lib/fee.dart\n=== test/fee_test.dart\n=== test/tax_spec.dart");
    let settings = json!({"lcov": {"file": TRACEFILE}, "spec": {"suffixes": ["_test.dart"]}});
    project.edit_manifest(|manifest| manifest["settings"] = settings);
    project.write_file(TRACEFILE, "");
    let format_record = |file| format!("SF:{file}\nDA:1,1\nBRDA:1,0,0,1\nend_of_record\n");
    project.write_file("measured", &[GATE, "lib/fee.dart"].map(format_record).concat());
    project.run_batch(&["test", "--", "cp", "measured", TRACEFILE]).assert_exit_code(0);
    let mut client = project.start_client();
    client.replace_text(MANIFEST, GATE, "lib/fee.dart");
    client.assert_diagnostics(&["coverage-stale lib/fee.dart:1"]);
    let message = client.expect_diagnostic("lib/fee.dart", "coverage-stale")["message"].to_string();
    assert!(message.contains("was not a gate") && message.contains("`dart-gates test`"));
    client.replace_text(MANIFEST, "lib/fee.dart", GATE);
    client.assert_diagnostics(&[]);
    client.replace_text(MANIFEST, "_test.dart", "_spec.dart");
    client.assert_diagnostics(&["coverage-stale lib/tax.dart:1"]);
}

#[test]
fn diagnostics_clear_when_gate_is_removed_from_manifest() {
    let project = create_project_with_results();
    project.write_files("=== lib/fee.dart\nint fee() => 1;\n=== test/fee_test.dart");
    let mut client = project.start_client();
    client.replace_text(MANIFEST, GATE, "lib/fee.dart");
    client.assert_diagnostics(&[
        "coverage-missing lib/fee.dart:1",
        "report-missing-gate lib/fee.dart:1",
    ]);
    client.replace_text(MANIFEST, "lib/fee.dart", GATE);
    client.assert_diagnostics(&RESULT_DIAGNOSTICS);
}

#[test]
fn coverage_is_restored_when_deleted_gate_is_recreated() {
    let project = create_project_with_results();
    std::fs::remove_file(project.root.join(GATE)).unwrap();
    let mut client = project.start_client();
    project.write_file(GATE, TAX_SOURCE);
    client.save_document(TEST);
    client.assert_diagnostics(&RESULT_DIAGNOSTICS);
}

#[test]
fn floor_diagnostic_updates_with_manifest() {
    let project = create_project_with_results();
    project.edit_manifest(|manifest| manifest["settings"]["lcov"]["floors"] = json!({"lib": 90}));
    let mut client = project.start_client();
    assert_eq!(client.get_diagnostic_source(MANIFEST, "coverage-floor"), "90");
    client.replace_text(MANIFEST, "90", "60");
    client.assert_diagnostics(&RESULT_DIAGNOSTICS);
}

#[test]
fn gate_and_its_test_have_code_lenses() {
    let project = create_project_with_results();
    let mut client = project.start_client();
    let common_titles = ["Run mutants", "1/2 mutants killed", "2/3 lines, 1/2 branches"];
    assert_eq!(client.request_lens_titles(GATE), [&common_titles[..], &["Gate: tax"]].concat());
    assert_eq!(
        client.request_lens_titles(TEST),
        [&common_titles[..], &["Test of the gate lib/tax.dart"]].concat()
    );
    client.replace_text(GATE, "100", "200");
    assert_eq!(client.request_lens_titles(GATE)[1], "1/2 mutants killed (out of date)");
}

#[test]
fn lens_status_and_details_count_timeouts_alike() {
    let project = Project::with_survivor();
    project.write_report(&[("> 100", ">=", "Timeout"), ("* 2", "/", "Killed")]);
    for (max_timeouts, killed_count, score) in
        [(0, 1, "1/2 mutants killed, 1 timed out"), (1, 2, "2/2 mutants killed (1 by timeout)")]
    {
        project.edit_manifest(|it| it["settings"]["mutation"]["maxTimeouts"] = max_timeouts.into());
        let mut client = project.start_client();
        assert_eq!(client.request_lens_titles(GATE)[1], score);
        let status = client.request_status();
        assert_eq!(status["packages"][0]["gates"][0]["label"], score.replace(" mutants", ""));
        let mut details =
            client.request_result("dartGates/details", json!({"uri": client.get_uri(GATE)}));
        let mutants = to_array(details["mutants"].take());
        assert_eq!(mutants.iter().filter(|it| it["killed"] == true).count(), killed_count);
    }
}

#[test]
fn deleting_mutant_is_described_as_removed() {
    let project = Project::with_survivor();
    for replacement in ["", ";"] {
        project.write_report(&[("> 100", replacement, "Survived")]);
        let mut client = project.start_client();
        let diagnostic = client.expect_diagnostic(GATE, "mutant-survived");
        assert!(expect_string(&diagnostic["message"]).starts_with("Operator / > → (removed)"));
        client.expect_action(GATE, "> 100", "Retest > → (removed)");
    }
}

#[test]
fn hover_on_survivor_shows_diff() {
    let project = create_project_with_results();
    let mut client = project.start_client();
    assert_eq!(
        client.request_hover(GATE, "> 100"),
        "```diff\n-   if (net > 100) {\n+   if (net >= 100) {\n```"
    );
    assert_eq!(client.request_hover(GATE, "* 2"), "");
}

#[test]
fn status_and_details_describe_each_gate() {
    let project = create_project_with_results();
    let mut client = project.start_client_with(|params| {
        params["initializationOptions"] = json!({"statusNotifications": true});
        params["capabilities"]["workspace"]["codeLens"] = json!({"refreshSupport": true});
    });
    let status = client.request_status();
    assert_eq!(client.filter_received("dartGates/status").last(), Some(&&status));
    let gate = &status["packages"][0]["gates"][0];
    assert_eq!((&gate["errors"], &gate["mutation"]["survivors"]), (&json!(3), &json!(1)));
    client.wait_until("lenses are refreshed", |client| {
        !client.filter_received("workspace/codeLens/refresh").is_empty()
    });
    client.replace_text(GATE, "int tax", "\nint tax");
    let details = client.request_result("dartGates/details", json!({"uri": client.get_uri(GATE)}));
    assert_eq!(details["mutants"][0]["range"]["start"], json!({"line": 2, "character": 10}));
    assert_eq!(details["lines"][1], json!({"line": 3, "hit": false}));
}

#[test]
fn grouped_survivor_has_no_diagnostic_but_keeps_its_quick_fix() {
    let project = Project::with_surviving_block();
    let mut client = project.start_client();
    client
        .assert_diagnostics(&["mutant-survived lib/tax.dart:2", "mutant-survived lib/tax.dart:5"]);
    let block = client.expect_diagnostic(GATE, "mutant-survived");
    assert_eq!(block["relatedInformation"].as_array().unwrap().len(), 2);
    assert_eq!(client.request_status()["packages"][0]["gates"][0]["errors"], 4);
    client.expect_action(GATE, "+ 1", "Allow + → -");
}

#[test]
fn ignore_rules_apply_while_the_manifest_is_edited() {
    let project = Project::with_surviving_block();
    let rule = json!({"mutators": ["Operator"], "reason": "Arithmetic"});
    project.edit_manifest(|manifest| manifest["settings"]["mutation"]["ignore"] = json!([rule]));
    let mut client = project.start_client();
    client.assert_diagnostics(&["mutant-survived lib/tax.dart:2"]);
    assert!(client.request_hover(GATE, "+ 2").ends_with("This mutant is ignored: Arithmetic"));
    assert_eq!(client.request_lens_titles(GATE)[1], "0/2 mutants killed, 2 ignored");
    client.open_document(MANIFEST);
    client.replace_text(MANIFEST, "Operator", "Other");
    client.assert_diagnostics(&[
        "ignore-rule-unused test-gates.json:12",
        "mutant-survived lib/tax.dart:2",
        "mutant-survived lib/tax.dart:5",
    ]);
}
