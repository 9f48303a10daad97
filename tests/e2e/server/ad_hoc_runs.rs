//! Runs of files, a package and changed lines, which need no manifest and are not gates' results.

use std::process::Command;

use super::runs::{SURVIVOR, create_resolved_project, wait_for_progress_ends};
use super::*;
use crate::support::has_dart;

const FEE: &str = "lib/fee.dart";
const UNTESTED_FEE: &str = "bool isFree() => true;\n";
const FEE_SURVIVOR: &str = "mutant-survived lib/fee.dart:1";

fn commit_all_files(project: &Project) {
    project.write_file(".gitignore", ".dart_tool/\n");
    let commit = "-c user.name=a -c user.email=a@example.com -c commit.gpgsign=false commit -ma";
    for arguments in ["init -b main", "add .", commit] {
        let mut git = Command::new("git");
        let output = git.args(arguments.split(' ')).current_dir(&project.root).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}

fn enable_run_on_save(client: &mut Client) {
    let settings = json!({"settings": {"dartGates": {"runOnSave": true}}});
    client.send_notification("workspace/didChangeConfiguration", settings);
}

#[test]
fn files_without_manifest_have_informational_survivors_with_hover_retest_and_run_on_save() {
    if !has_dart() {
        return;
    }
    let project = create_resolved_project();
    std::fs::remove_file(project.root.join(MANIFEST)).unwrap();
    project.write_file(FEE, UNTESTED_FEE);
    let mut client = project.start_client();
    assert!(client.diagnostics.is_empty(), "{:?}", client.diagnostics);
    client.execute_command("mutateGate", FEE);
    client.execute_command("mutateFile", TEST);
    client.assert_diagnostics(&[FEE_SURVIVOR, SURVIVOR]);
    let survivor = client.expect_diagnostic(GATE, "mutant-survived");
    assert_eq!(survivor["severity"], 3);
    assert!(expect_string(&survivor["message"]).ends_with("add one that does"), "{survivor}");
    assert!(client.request_hover(GATE, "> limit").contains("Covered by: “taxes large sums”"));
    assert_eq!(client.request_lens_titles(FEE)[1], "0/1 mutants killed");
    let package = client.request_status()["packages"][0].take();
    assert_eq!((&package["errors"], &package["manifest"]), (&json!(0), &Value::Null));
    assert_eq!(collect_strings(&to_array(package["files"].clone()), "/path"), [FEE, GATE]);

    client.replace_text(TEST, "99", "100");
    client.save_document(TEST);
    let stale = "report-stale lib/tax.dart:1";
    client.assert_diagnostics(&[FEE_SURVIVOR, SURVIVOR, stale]);
    client.apply_action(GATE, "> limit", "Retest");
    client.assert_diagnostics(&[FEE_SURVIVOR]);

    enable_run_on_save(&mut client);
    client.replace_text(TEST, "101", "1");
    client.save_document(TEST);
    wait_for_progress_ends(&mut client, 4);
    assert_eq!(client.expect_diagnostic(TEST, "tests-failed")["severity"], 2);
    assert!(client.request_lens_titles(GATE)[1].starts_with("errored: the test \"taxes large"));
    client.replace_text(TEST, "(1,", "(101,");
    client.replace_text(TEST, "(100,", "(99,");
    client.save_document(TEST);
    wait_for_progress_ends(&mut client, 5);
    client.assert_diagnostics(&[FEE_SURVIVOR, SURVIVOR]);

    client.execute_command("clearResults", GATE);
    client.assert_diagnostics(&[]);
    assert!(!project.root.join(MANIFEST).exists() && !project.root.join(REPORT).exists());
}

#[test]
fn package_and_changed_lines_leave_gates_report_alone() {
    if !has_dart() {
        return;
    }
    let project = create_resolved_project();
    project.write_file(FEE, UNTESTED_FEE);
    let mut client = project.start_client();
    assert_eq!(client.execute_command("mutateChangedLines", GATE)["broken"], true);
    commit_all_files(&project);
    let result = client.execute_command("mutateChangedLines", GATE);
    assert_eq!(result["message"], "no mutants on the lines changed since main");

    client.replace_text(FEE, "true;\n", "true;\nbool isCapped() => false;\n");
    client.save_document(FEE);
    let result = client.execute_command("mutateChangedLines", GATE);
    assert_eq!(result["message"], "0/1 killed, 1 survivor on the lines changed since main");
    let changed_survivor = "mutant-survived lib/fee.dart:2";
    client.apply_action(FEE, "false", "Retest");
    client.assert_diagnostics(&[changed_survivor]);
    enable_run_on_save(&mut client);
    client.replace_text(FEE, "bool isCapped", "\nbool isCapped");
    client.save_document(FEE);
    assert_eq!(wait_for_progress_ends(&mut client, 5)[4], result["message"]);

    let message = client.execute_command("mutatePackage", GATE)["message"].take();
    assert!(expect_string(&message).ends_with("3 survivors in 2 files"), "{message}");
    assert!(client.list_shown_messages().last().unwrap().ends_with(expect_string(&message)));
    let moved_survivor = "mutant-survived lib/fee.dart:3";
    client.assert_diagnostics(&[
        FEE_SURVIVOR,
        moved_survivor,
        SURVIVOR,
        "report-stale lib/tax.dart:1",
    ]);
    assert_eq!(client.expect_diagnostic(GATE, "mutant-survived")["severity"], 1);
    assert_eq!(client.request_status()["packages"][0]["gates"][0]["mutation"]["stale"], true);
    assert!(!project.root.join(REPORT).exists());

    client.execute_command("mutateGate", GATE);
    client.assert_diagnostics(&[FEE_SURVIVOR, moved_survivor, SURVIVOR]);
}

#[test]
fn open_file_loads_no_package_from_linked_sdk_or_outside_workspace() {
    let files = [".fvm/sdk/lib/a.dart", "../cache/lib/a.dart"];
    let project = Project::new("=== .fvm/sdk/pubspec.yaml\n=== ../cache/pubspec.yaml");
    std::fs::remove_file(project.root.join(MANIFEST)).unwrap();
    let mut client = project.start_client();
    for file in files {
        project.write_file(file, "");
        client.open_document(file);
        assert_eq!(client.request_lens_titles(file).len(), 0, "{file}");
    }
    assert_eq!(to_array(client.request_status()["packages"].take()).len(), 1);
}

#[test]
fn gate_in_nested_package_without_manifest_belongs_to_outer_manifest() {
    const NESTED_GATE: &str = "example/lib/a.dart";
    let project = Project::new(
        "=== example/pubspec.yaml\nname: example\n=== example/lib/a.dart\n=== example/lib/b.dart\n\
         === example/lib/b.g.dart",
    );
    project.edit_manifest(|manifest| manifest["gates"][0]["path"] = NESTED_GATE.into());
    let mut client = project.start_client();
    assert_eq!(client.request_lens_titles(NESTED_GATE)[3], "Gate: tax");
    assert_eq!(client.request_lens_titles("example/lib/b.dart").len(), 2);
    assert_eq!(client.request_lens_titles("example/lib/b.g.dart").len(), 0);
    let settings = json!({"settings": {"dartGates": {"fileLenses": false}}});
    client.send_notification("workspace/didChangeConfiguration", settings);
    assert_eq!(client.request_lens_titles("example/lib/b.dart").len(), 0);
}
