//! `mutation` and `mutation-result` on directories and on a diff.

use serde_json::{Value, json};

use super::{
    append_text, build_report, commit_all, create_two_gate_project, get_last_line, run_git,
};
use crate::support::{CommandOutput, Project, REPORT, has_dart};

/// Creates a committed package without a manifest, whose only test is named after no file.
fn create_package() -> Option<Project> {
    let project = has_dart().then(|| {
        Project::new(
            "=== .gitignore\n.dart_tool/\n*.json\n*.html
=== lib/shop.dart\nexport 'tax.dart';\nexport 'fee.dart';
=== lib/tax.dart\nbool isTaxed() => true;\nbool isExempt() => false;
=== lib/fee.dart\nbool hasFee() => true;
=== test/prices_test.dart
import 'package:shop/shop.dart';
import 'package:test/test.dart';
void main() {
  test('strict', () => expect([isTaxed(), hasFee()], [true, true]));
  test('weak', isExempt);
  test('later', () {}, skip: true);
}",
        )
    })?;
    for file in ["test-gates.json", "test/tax_test.dart"] {
        std::fs::remove_file(project.root.join(file)).unwrap();
    }
    project.resolve_dependencies();
    commit_all(&project);
    Some(project)
}

#[test]
fn package_without_manifest_is_mutated_whole_and_by_diff() {
    let Some(project) = create_package() else { return };
    let output = project.run_batch_json(&["mutation"]).assert_exit_code(1);
    let expected = ["mutant-survived lib/tax.dart:2", "test-skipped test/prices_test.dart:6"];
    assert_eq!(output.list_findings(), expected);
    let document = output.assert_output_contains("Mutation score: 66.6%").parse_json();
    assert_eq!(document["findings"][1]["severity"], "warning");
    assert!(document["mutation"]["files"][0]["strategies"][0]["name"].is_string());
    let survivor = &document["mutation"]["survivors"][0];
    assert_eq!([&survivor["declaration"], &survivor["status"]], ["isExempt", "Survived"]);
    let test = json!({"id": "test/prices_test.dart#1", "name": "weak", "file": "test/prices_test.dart", "line": 5});
    assert!(survivor["coveredBy"].as_array().unwrap().contains(&test), "{survivor}");
    project.run_batch(&["mutation-result", "--min-score", "66"]).assert_exit_code(0);

    append_text(&project, "lib/tax.dart", "bool isLate() => true;\n");
    project.replace_text("lib/fee.dart", "true", "(true)");
    for shard in ["1", "2"] {
        let (shard, report) = (format!("--shard={shard}/2"), format!("--report={shard}.json"));
        project
            .run_batch(&["mutation", "--diff", "HEAD", "--operators=standard", &shard, &report])
            .assert_exit_code(0);
    }
    let merge_shards = |flags: &[&str]| {
        let output = project.run_batch_json(&[&["merge", "1.json", "2.json"], flags].concat());
        output.assert_output_contains("Mutation score: 50.0% (1 of 2 mutants detected)")
    };
    merge_shards(&["--min-score", "51"]).assert_exit_code(1);
    assert_eq!(merge_shards(&[]).assert_exit_code(0).list_findings(), [""; 0]);
    let output = project.run_batch_json(&["mutation-result", "--diff", "HEAD"]);
    assert_eq!(output.assert_exit_code(1).list_findings(), ["mutant-survived lib/tax.dart:3"]);
    assert!(!project.root.join(REPORT).exists());
}

#[test]
fn failed_baseline_fails_despite_min_score() {
    let project = create_two_gate_project();
    let arguments = ["mutation", "lib/fee.dart", "--min-score", "0", "--", "--", "false"];
    let output = project.run_batch_json(&arguments).assert_exit_code(1);
    assert_eq!(output.list_findings(), ["tests-failed lib/fee.dart"]);
    assert!(get_last_line(&output.stderr).ends_with("FAILED (1 file could not be tested)"));
}

#[test]
fn overview_follows_limited_findings_and_partial_report_fails() {
    let project = create_two_gate_project();
    let files = Vec::from_iter((0..120).map(|index| format!("lib/many/f{index:03}.dart")));
    files.iter().for_each(|file| project.write_file(file, "int f(int a) => a + 1;\n"));
    let get_status = |index| if index < 12 { "Killed" } else { "Survived" };
    let statuses =
        Vec::from_iter(files.iter().zip(0..).map(|(it, index)| (&**it, get_status(index))));
    let check_report = |statuses: &[(&str, &str)], min_score: &str| {
        project.write_file("r.json", &build_report(&project, statuses));
        project.run_batch(&[
            "mutation-result",
            "lib/many",
            "--report=r.json",
            "--min-score",
            min_score,
        ])
    };
    let CommandOutput { stdout, stderr, .. } = check_report(&statuses, "10").assert_exit_code(0);
    assert_eq!(stderr.lines().count(), 101, "{stderr}");
    assert!(get_last_line(&stderr).contains("and 8 more of mutant-survived"), "{stderr}");
    for expected in [
        "  Score  Detected  Survived  No coverage  File\n   0.0%         0         1            0  lib/many/f012.dart\n",
        "Weakest functions\n   0.0%          1  f (lib/many/f012.dart:1)\n",
        "\nMutation score: 10.0% (12 of 120 mutants detected)\ndart-gates mutation: OK",
    ] {
        assert!(stdout.contains(expected), "{stdout}");
    }
    check_report(&statuses, "10.1").assert_exit_code(1).assert_output_contains("below --min-score");
    check_report(&statuses[..12], "10").assert_exit_code(1);
}

#[test]
fn diff_covers_commits_staged_unstaged_untracked_and_renamed_files() {
    let project = create_two_gate_project();
    let create_source = |name: &str| {
        format!("// The library {name}, with one function.\nint {name}(int a) => a + 1;\n")
    };
    let names = ["committed", "staged", "unstaged", "crlf", "comment", "upstream", "old", "moved"];
    names
        .iter()
        .for_each(|name| project.write_file(&format!("lib/{name}.dart"), &create_source(name)));
    // The package is a subdirectory of the repository.
    run_git(&project, &["init", "-q", "--initial-branch=main", ".."]);
    run_git(&project, &["add", "."]);
    run_git(&project, &["commit", "-qm", "base"]);
    run_git(&project, &["branch", "feature"]);
    let edit_file = |name: &str| project.replace_text(&format!("lib/{name}.dart"), "+ 1", "+ 2");
    edit_file("upstream");
    run_git(&project, &["commit", "-qam", "upstream"]);
    run_git(&project, &["checkout", "-q", "feature"]);
    edit_file("committed");
    run_git(&project, &["mv", "lib/old.dart", "lib/renamed.dart"]);
    run_git(&project, &["commit", "-qam", "feature"]);
    edit_file("staged");
    run_git(&project, &["add", "."]);
    edit_file("unstaged");
    project.write_file("lib/new é.dart", "double other(double b) => b + 9;\n");
    project.write_file("lib/crlf.dart", &create_source("crlf").replace('\n', "\r\n"));
    append_text(&project, "lib/comment.dart", "\n// int f() => 1 + 1;\n");
    std::fs::remove_file(project.root.join("lib/moved.dart")).unwrap();
    project.write_file("lib/src/moved.dart", &(create_source("moved") + "var a = 1;\n"));

    let files = ["committed", "new é", "src/moved", "staged", "unstaged"]
        .map(|it| format!("lib/{it}.dart"));
    project.write_file(
        "r.json",
        &build_report(&project, &files.each_ref().map(|it| (&**it, "Survived"))),
    );
    let check_diff = |flags: &[&str]| {
        project.run_batch_json(
            &[&["mutation-result", "--diff", "main", "--report=r.json"], flags].concat(),
        )
    };
    let expected = ["committed.dart:2", "new é.dart:1", "staged.dart:2", "unstaged.dart:2"];
    let expected = expected.map(|location| format!("mutant-survived lib/{location}"));
    assert_eq!(check_diff(&[]).assert_exit_code(1).list_findings(), expected);
    assert_eq!(check_diff(&["lib/staged.dart", "lib/crlf.dart"]).list_findings(), expected[2..3]);
    std::fs::remove_file(project.root.join("test-gates.json")).unwrap();
    assert_eq!(check_diff(&["--recursive", "--dir", ".."]).list_findings(), expected);
    check_diff(&["--dir", ".."]).assert_exit_code(2).assert_output_contains("no `pubspec.yaml`");
}

#[test]
fn empty_diff_passes_without_sdk_and_keeps_report_of_gates() {
    let project = create_two_gate_project();
    commit_all(&project);
    let report = build_report(&project, &[("lib/tax.dart", "Survived")]);
    project.write_file(REPORT, &report);
    append_text(&project, "lib/tax.dart", "// A comment.\n");
    let output =
        project.run_batch_json(&["mutation", "--diff=HEAD", "--min-score=100", "--html=a.html"]);
    let document =
        output.assert_exit_code(0).assert_output_contains("have no mutants").parse_json();
    assert_eq!(document["mutation"]["score"], Value::Null);
    assert_eq!(document["mutation"]["survivors"], json!([]));
    assert!(project.root.join("a.html").exists());
    project.run_batch(&["mutation", "--diff=HEAD", "--report", REPORT]).assert_exit_code(2);
    assert_eq!(project.read_file(REPORT), report);
}

#[test]
fn diff_without_revision_or_merge_base_is_usage_error() {
    let project = create_two_gate_project();
    let assert_error = |revision: &str, expected: &str| {
        let output = project.run_batch(&["mutation", "--diff", revision]);
        output.assert_exit_code(2).assert_output_contains(expected);
    };
    assert_error("HEAD", "--diff needs git");
    commit_all(&project);
    assert_error("none", "--diff: unknown revision");
    run_git(&project, &["tag", "base"]);
    run_git(&project, &["commit", "-q", "--amend", "-m", "unrelated"]);
    assert_error("base", "git fetch --unshallow");
}

#[test]
fn all_prints_output_of_coverage_command_only_if_it_fails() {
    let project = create_two_gate_project();
    let mock = super::get_mock_path("coverage");
    for exit_code in [0, 1] {
        let script = format!("echo first line; seq 50; '{mock}'; exit {exit_code}");
        project.write_file("cover.sh", &script);
        project.edit_manifest(|it| it["settings"]["gateCommand"] = json!(["sh", "cover.sh"]));
        let output = project.run_batch(&["all", "--no-mutation"]).assert_exit_code(exit_code);
        assert_eq!(output.stdout.contains("first line"), exit_code == 1, "{output:?}");
    }
}
