//! Applies each code action and checks its result.

use super::*;

fn set_equivalent_mutant(project: &Project, entry: Value) {
    project.edit_manifest(|manifest| manifest["gates"][0]["equivalentMutants"] = json!([entry]));
}

#[test]
fn allowance_without_reason_is_an_error() {
    let project = Project::with_survivor();
    let mut client = project.start_client();
    client.apply_action(GATE, "> 100", "equivalentMutants");
    client.save_document(MANIFEST);
    client.expect_diagnostic(MANIFEST, "manifest-entry");
    project.run_batch(&["mutation-result"]).assert_exit_code(1);
    client.replace_text(MANIFEST, "\"reason\": \"", "\"reason\": \"No order is worth 100");
    client.assert_diagnostics(&[]);
    client.save_document(MANIFEST);
    project.run_batch(&["mutation-result"]).assert_exit_code(0);
}

#[test]
fn added_allowance_preserves_manifest_formatting() {
    let project = Project::with_survivor();
    project.write_report(&[("> 100", ">=", "Killed"), ("> 5", ">=", "Timeout")]);
    let format_windows_style = |manifest: &Value| {
        format!("\u{feff}{manifest:#}\n").replace("  ", "\t").replace('\n', "\r\n")
    };
    let mut manifest = project.read_json(MANIFEST);
    manifest["settings"] = json!({"mutation": {"maxTimeouts": 0}});
    project.write_file(MANIFEST, &format_windows_style(&manifest));
    let mut client = project.start_client();
    client.apply_action(GATE, "> 5", "expectedTimeouts");
    client.save_document(MANIFEST);
    manifest["gates"][0]["expectedTimeouts"] = json!([
        {
            "mutator": "Operator", "original": ">", "replacement": ">=",
            "anchor": {"declaration": "tax", "expression": "net «>» 5 ? 1 : 0"}, "reason": "",
        },
    ]);
    assert_eq!(project.read_file(MANIFEST), format_windows_style(&manifest));
}

#[test]
fn allow_mutant_command_sets_reason_on_new_or_existing_entry() {
    for has_entry in [false, true] {
        let project = Project::with_survivor();
        let mut client = project.start_client();
        let action = client.expect_action(GATE, "> 100", "Allow");
        if has_entry {
            client.apply_workspace_edit(&action["edit"]);
        }
        let mut arguments = to_array(action["data"]["allowMutant"].clone());
        arguments.push("It is \"equal\"".into());
        let params = json!({"command": "dartGates.allowMutant", "arguments": arguments});
        assert_eq!(
            client.request_result("workspace/executeCommand", params)["uri"],
            client.get_uri(MANIFEST)
        );
        client.assert_diagnostics(&[]);
    }
}

#[test]
fn quick_fix_removes_stale_allowance() {
    let project = Project::with_survivor();
    set_equivalent_mutant(
        &project,
        json!({"mutator": "Operator", "original": "*", "replacement": "/", "reason": "r"}),
    );
    let mut client = project.start_client();
    client.assert_diagnostics(&[
        "allowance-stale test-gates.json:8",
        "mutant-survived lib/tax.dart:2",
    ]);
    client.apply_action(MANIFEST, "\"mutator\"", "Remove");
    client.assert_diagnostics(&["mutant-survived lib/tax.dart:2"]);
}

#[test]
fn quick_fix_anchors_ambiguous_allowance() {
    let project = Project::with_survivor();
    project.write_report(&[("> 100", ">=", "Killed"), ("> 5", ">=", "Survived")]);
    set_equivalent_mutant(
        &project,
        json!({"mutator": "Operator", "original": ">", "replacement": ">=", "reason": "r"}),
    );
    let mut client = project.start_client();
    client.apply_action(MANIFEST, "\"mutator\"", "at lib/tax.dart:5:14");
    client.assert_diagnostics(&[]);
}

#[test]
fn quick_fix_anchors_unanchored_allowances() {
    let project = Project::with_survivor();
    set_equivalent_mutant(
        &project,
        json!({"mutator": "Operator", "original": ">", "replacement": ">=", "reason": "r"}),
    );
    let mut client = project.start_client();
    client.assert_diagnostics(&["allowance-unanchored test-gates.json:8"]);
    client.apply_action(MANIFEST, "\"mutator\"", "Anchor");
    client.assert_diagnostics(&[]);
}

#[test]
fn quick_fix_at_entry_or_survivor_moves_allowance_with_reason() {
    for (file, needle) in [(MANIFEST, "\"mutator\""), (GATE, "> 100")] {
        let project = Project::with_survivor();
        let mut entry = json!({
            "mutator": "Operator", "original": ">", "replacement": ">=", "occurrence": 1,
            "anchor": {"declaration": "tax", "expression": "if (net «>» 99)"}, "reason": "r",
        });
        set_equivalent_mutant(&project, entry.clone());
        let mut client = project.start_client();
        client.apply_action(file, needle, "Move");
        client.assert_diagnostics(&[]);
        client.save_document(MANIFEST);
        entry["anchor"]["expression"] = "if (net «>» 100)".into();
        entry.as_object_mut().unwrap().shift_remove("occurrence");
        assert_eq!(project.read_json(MANIFEST)["gates"][0]["equivalentMutants"], json!([entry]));
    }
}

#[test]
fn quick_fix_adds_failing_test_named_after_survivor() {
    let project = Project::with_survivor();
    project.write_file(TEST, &project.read_file(TEST).replace('\n', "\r\n"));
    let mut client = project.start_client();
    client.apply_action(GATE, "> 100", "Add a failing test");
    let test = client.read_text(TEST);
    assert!(test.contains("  test('kills Operator: > → >=', () {\r\n    fail("), "{test}");
    assert_eq!(test.matches('\n').count(), test.matches("\r\n").count());
    client.assert_diagnostics(&["mutant-survived lib/tax.dart:2"]);
}

#[test]
fn quick_fix_creates_missing_test_for_dart_or_flutter() {
    let flutter = "name: shop\ndependencies:\n  flutter:\n    sdk: flutter\n";
    for (pubspec, framework) in
        [("name: shop", "test/test"), (flutter, "flutter_test/flutter_test")]
    {
        let project = Project::new("");
        project.write_file("pubspec.yaml", pubspec);
        std::fs::remove_dir_all(project.root.join("test")).unwrap();
        let mut client = project.start_client();
        // Neovim does not create parent directories, so the action's command does.
        let command = client.expect_action(GATE, "", "Create")["command"].take();
        client.request_result("workspace/executeCommand", command);
        assert!(project.root.join("test").is_dir());
        client.apply_action(GATE, "", "Create test/tax_test.dart");
        assert!(client.read_text(TEST).contains(&format!("import 'package:{framework}.dart';")));
        assert!(client.read_text(TEST).contains("import 'package:shop/tax.dart';"));
        client.assert_diagnostics(&[]);
    }
}

#[test]
fn quick_fix_does_not_overwrite_concurrently_created_test() {
    let project = Project::new("");
    std::fs::remove_file(project.root.join(TEST)).unwrap();
    let mut client = project.start_client();
    let action = client.expect_action(GATE, "", "Create");
    project.write_file(TEST, "// Existing.\n");
    assert_eq!(client.request_actions(GATE, ""), [Value::Null; 0]);
    client.apply_workspace_edit(&action["edit"]);
    assert!(client.read_text(TEST).contains("// Existing.\n"));
}

#[test]
fn quick_fix_splits_shared_line_preserving_file_style() {
    let project = Project::new("");
    project
        .write_file(GATE, "\u{feff}int f(bool a) {\r\n\tif (a) return 1; else return 2;\r\n}\r\n");
    let mut client = project.start_client();
    client.apply_action(GATE, "else", "Split");
    client.save_document(GATE);
    assert_eq!(
        project.read_file(GATE),
        "\u{feff}int f(bool a) {\r\n\tif (a) {\r\n\t\treturn 1;\r\n\t} else {\r\n\t\treturn 2;\r\n\t}\r\n}\r\n"
    );
    client.assert_diagnostics(&[]);
}

#[test]
fn quick_fix_allows_import_from_either_end_of_chain() {
    for file in [GATE, "lib/table.dart"] {
        let project = Project::new(IMPORT_CHAIN);
        let mut client = project.start_client();
        client.apply_action(file, "import", "Allow dart:io in impureImports.allow");
        client.assert_diagnostics(&[]);
    }
}

#[test]
fn quick_fix_removes_skips_and_coverage_ignores() {
    let project = Project::new("");
    project.write_file(
        GATE,
        "\u{feff}// coverage:ignore-file\r\nvar a = 1; // coverage:ignore-line\r\n",
    );
    project.write_file(TEST, "@Skip()\nlibrary;\nvoid main() {\n  test('é', f, skip: 'slow');\n  test(\n    'b',\n    f,\n    skip: true,\n  );\n}\n");
    let mut client = project.start_client();
    for (file, needle) in [
        (GATE, "ignore-file"),
        (GATE, "ignore-line"),
        (TEST, "@Skip"),
        (TEST, "skip: '"),
        (TEST, "skip: t"),
    ] {
        client.apply_action(file, needle, "Remove");
    }
    client.assert_diagnostics(&[]);
    assert_eq!(client.read_text(GATE), "var a = 1;\r\n");
    assert_eq!(
        client.read_text(TEST),
        "library;\nvoid main() {\n  test('é', f);\n  test(\n    'b',\n    f,\n  );\n}\n"
    );
}

#[test]
fn add_gate_action_creates_manifest() {
    let project = Project::new("");
    std::fs::remove_file(project.root.join(MANIFEST)).unwrap();
    let mut client = project.start_client();
    assert_eq!(client.request_actions(TEST, ""), [Value::Null; 0]);
    client.apply_action(GATE, "", "Make this file a gate");
    client.replace_text(MANIFEST, "\"decides\": \"", "\"decides\": \"tax");
    client.expect_diagnostic(MANIFEST, "manifest-entry");
    client.replace_text(MANIFEST, "\"impact\": \"", "\"impact\": \"fines");
    client.assert_diagnostics(&[]);
    assert_eq!(client.request_lens_titles(GATE)[3], "Gate: tax");
}

#[test]
fn add_gate_command_writes_descriptions_and_importing_tests() {
    let project = Project::new("=== test/orders_test.dart\nimport 'package:shop/tax.dart';");
    std::fs::remove_file(project.root.join(MANIFEST)).unwrap();
    let mut client = project.start_client();
    assert_eq!(client.request_lens_titles(GATE), ["Run mutants", "Make this file a gate"]);
    assert_eq!(client.request_lens_titles(TEST), ["Run mutants", "Test of lib/tax.dart"]);
    let arguments = json!([client.get_uri(GATE), "The \"tax\"", " Fines "]);
    let params = json!({"command": "dartGates.addGate", "arguments": arguments});
    client.request_result("workspace/executeCommand", params);
    client.save_document(MANIFEST);
    let tests = [TEST, "test/orders_test.dart"];
    assert_eq!(
        project.read_json(MANIFEST)["gates"],
        json!([{"path": GATE, "decides": "The \"tax\"", "impact": "Fines", "tests": tests}])
    );
    client.assert_diagnostics(&[]);
}

#[test]
fn edit_of_another_file_is_shown_at_its_empty_value_or_named() {
    let project = Project::with_survivor();
    let mut client = project.start_client();
    client.apply_action(GATE, "> 100", "Add a failing test");
    let expected = "dart-gates: edited tax_test.dart at line";
    assert!(client.list_shown_messages()[0].starts_with(expected));

    let mut client = project.start_client_with(|params| {
        params["capabilities"]["window"]["showDocument"] = json!({"support": true});
    });
    client.apply_action(GATE, "> 100", "Allow");
    let shown = client.filter_received("window/showDocument")[0].clone();
    assert_eq!(shown["uri"], client.get_uri(MANIFEST));
    let cursor = client.to_byte_range(MANIFEST, &shown["selection"]).start;
    assert!(client.read_text(MANIFEST)[..cursor].ends_with("\"reason\": \""));
}

#[test]
fn line_with_many_survivors_has_short_action_list_that_follows_cursor() {
    let project = Project::with_survivor();
    let codes = ["> 5", "5 ?", "? 1", "1 :", "0;"];
    project.write_report(&codes.map(|code| (code, "x", "Survived")));
    let mut client = project.start_client();
    assert_eq!(client.request_actions(GATE, "return net >").len(), 5);
    for code in codes {
        let mut params = client.build_position_params(GATE, code);
        params["range"]["end"] = params["position"].clone();
        let actions = client.request_result("textDocument/codeAction", params);
        assert_eq!(actions[0]["title"], format!("Allow {} → x in equivalentMutants", &code[..1]));
    }
}

#[test]
fn candidate_can_be_added_and_promoted() {
    for (file, needle) in [("lib/fee.dart", ""), (MANIFEST, "lib/fee.dart")] {
        let project = Project::new("=== lib/fee.dart");
        let mut client = project.start_client();
        client.apply_action("lib/fee.dart", "", "Make this file a candidate");
        client.replace_text(MANIFEST, "\"decides\": \"\"", "\"decides\": \"fees\"");
        client.apply_action(file, needle, "Promote");
        client.save_document(MANIFEST);
        let manifest = project.read_json(MANIFEST);
        assert_eq!(
            manifest["gates"][1],
            json!({"path": "lib/fee.dart", "decides": "fees", "impact": ""})
        );
        assert_eq!(manifest["candidates"], json!([]));
    }
}

#[test]
fn selection_returns_quick_fixes_for_at_most_50_findings() {
    let project = Project::new("");
    let imports: String =
        (0..60).map(|n| format!("import 'package:flutter/{n}.dart';\n")).collect();
    project.write_file(GATE, &imports);
    assert_eq!(project.start_client().request_actions(GATE, &imports).len(), 50);
}

#[test]
fn code_actions_are_filtered_by_requested_kind() {
    let project = Project::new(IMPORT_CHAIN);
    let mut client = project.start_client();
    for (kind, count) in [("quickfix", 1), ("source", 2), ("sou", 0), ("", 3)] {
        let mut params = client.build_position_params("lib/table.dart", "import");
        params["context"]["only"] = json!([kind]);
        assert_eq!(
            to_array(client.request_result("textDocument/codeAction", params)).len(),
            count,
            "{kind}"
        );
    }
}

#[test]
fn minimal_client_receives_only_supported_features() {
    let project = Project::new(IMPORT_CHAIN);
    std::fs::remove_file(project.root.join(TEST)).unwrap();
    let mut client = project.start_client_with(|params| {
        params["capabilities"] = json!({"workspace": {"applyEdit": true}});
    });
    assert!(client.expect_diagnostic(GATE, "impure-import")["relatedInformation"].is_null());
    assert!(!client.request_hover(GATE, "rate").contains("```"));
    assert_eq!(
        collect_strings(&client.request_actions(GATE, "rate"), "/command"),
        ["dartGates.applyEdit"]
    );
    client.apply_action(GATE, "rate", "Allow dart:io");
    client.assert_diagnostics(&["test-missing lib/tax.dart:1"]);
}
