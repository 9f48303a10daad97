//! The input records in tracefiles and reports, and what `--since` does where git cannot tell.

use serde_json::{Value, json};

use super::dart_mutant::{build_passing_command, run_and_get_rerun_plan};
use super::{TRACEFILE, append_text, build_report, commit_all, create_two_gate_project, run_git};
use crate::support::{CommandOutput, Project, REPORT, copy_recursively, has_dart};

const KILLED_GATES: [(&str, &str); 2] = [("lib/tax.dart", "Killed"), ("lib/fee.dart", "Killed")];

/// Writes a tracefile and a report with the mocks.
fn write_results(project: &Project) {
    project.run_batch(&["test"]).assert_exit_code(0);
    run_and_get_rerun_plan(project);
}

/// Asserts that both results are stale for exactly `gates`.
#[track_caller]
fn assert_stale_gates(project: &Project, gates: &[&str]) {
    for (command, code) in [("lcov", "coverage-stale"), ("mutation-result", "report-stale")] {
        let mut findings = project.run_batch_json(&[command]).list_findings();
        // This follows from all gates being stale.
        findings.retain(|finding| finding != "mutant-not-evaluated test-gates.json");
        assert_eq!(findings, Vec::from_iter(gates.iter().map(|gate| format!("{code} {gate}"))));
    }
}

#[test]
fn records_apply_in_another_directory_without_dart_tool() {
    let (project, clone) = (create_two_gate_project(), Project::empty());
    write_results(&project);
    std::fs::remove_dir_all(project.root.join(".dart_tool")).unwrap();
    copy_recursively(&project.root, &clone.root);
    for path in ["lib/tax.dart", "lib/rate.dart", TRACEFILE, REPORT] {
        clone.write_file(path, &clone.read_file(path).replace('\n', "\r\n"));
    }
    assert_stale_gates(&clone, &[]);
    append_text(&clone, "lib/rate.dart", "// edited\n");
    assert_stale_gates(&clone, &["lib/tax.dart"]);
    clone.write_file("dart_test.yaml", "exclude_tags: slow\n");
    assert_stale_gates(&clone, &["lib/tax.dart", "lib/fee.dart"]);
}

#[test]
fn edit_during_coverage_run_makes_tracefile_stale() {
    let project = create_two_gate_project();
    let script = "\"$0\"; echo '// edited' >> lib/rate.dart";
    let mock = super::get_mock_path("coverage");
    let output = project.run_batch_json(&["test", "--", "sh", "-c", script, &mock]);
    assert_eq!(output.list_findings(), ["coverage-stale lib/tax.dart"]);
}

#[test]
fn narrowed_run_does_not_adopt_unrecorded_results() {
    let project = create_two_gate_project();
    project.write_file(REPORT, &build_report(&project, &KILLED_GATES));
    project.run_batch(&["mutation-result"]).assert_exit_code(0);
    CommandOutput::capture(&mut build_passing_command(&project, &["--gate", "lib/tax.dart"]))
        .assert_exit_code(0);
    let findings = project.run_batch_json(&["mutation-result"]).list_findings();
    assert_eq!(findings, ["report-stale lib/fee.dart"]);
    let plan = run_and_get_rerun_plan(&project);
    assert!(plan.ends_with("lib/fee.dart (the report has no record of its inputs)"), "{plan}");
}

#[test]
fn edited_results_and_damaged_records_are_not_reused() {
    let project = create_two_gate_project();
    run_and_get_rerun_plan(&project);
    project.write_file(REPORT, &format!("{:#}", project.read_json(REPORT)));
    assert!(run_and_get_rerun_plan(&project).starts_with("nothing has changed"));
    let mut report = project.read_json(REPORT);
    report["files"]["lib/fee.dart"]["mutants"][0]["status"] = "CompileError".into();
    project.write_file(REPORT, &report.to_string());
    assert!(run_and_get_rerun_plan(&project).starts_with("running 1 of 2 gates: lib/fee.dart"));
    project.replace_text(REPORT, "lib/rate.dart", "lib/other.dart");
    assert!(run_and_get_rerun_plan(&project).starts_with("running all 2 gates"));
}

#[test]
fn merge_keeps_the_record_of_its_shards_and_creates_none() {
    let project = create_two_gate_project();
    let merge_shard = |mut report: Value| {
        report["config"]["shard"] = json!({"index": 1, "count": 1});
        project.write_file("1.json", &report.to_string());
        project.run_batch(&["merge", "1.json"])
    };
    run_and_get_rerun_plan(&project);
    let mut report = project.read_json(REPORT);
    append_text(&project, "lib/rate.dart", "// edited\n");
    merge_shard(report.clone()).assert_exit_code(0);
    let findings = project.run_batch_json(&["mutation-result"]).list_findings();
    assert_eq!(findings, ["report-stale lib/tax.dart"]);

    report["config"] = json!({});
    merge_shard(report.clone()).assert_exit_code(0);
    assert_eq!(project.read_json(REPORT)["config"]["inputs"], Value::Null);
    report["framework"]["name"] = "dart-gates".into();
    merge_shard(report).assert_exit_code(1).assert_output_contains("Run the shard again");
}

#[test]
fn observed_fixture_is_input_of_staleness_reuse_and_since() {
    if !has_dart() {
        return;
    }
    let project = Project::new(
        "=== lib/tax.dart\nint tax(int a) => a + 1;
=== test/tax_test.dart
import 'dart:io';
import 'package:shop/tax.dart';
import 'package:test/test.dart';
void main() => test('tax', () => expect('${tax(2)}', File('taxes.txt').readAsStringSync().trim()));
=== taxes.txt\n3
=== test/unread.txt
=== .gitignore\n.dart_tool/\ncoverage/\nreports/\n",
    );
    project.edit_manifest(|manifest| {
        let command = [super::get_mock_path("coverage")];
        manifest["settings"] = json!({"gateCommand": command, "lcov": {"file": TRACEFILE}});
    });
    project.resolve_dependencies();
    commit_all(&project);
    project.run_batch(&["test"]).assert_exit_code(0);
    project.run_batch(&["mutation"]).assert_exit_code(0);
    project.write_file("test/unread.txt", "edited");
    assert_stale_gates(&project, &[]);
    project.run_batch(&["mutation"]).assert_output_contains("nothing has changed");

    project.write_file("taxes.txt", "4");
    assert_stale_gates(&project, &["lib/tax.dart"]);
    let output = project.run_batch(&["mutation", "--since", "HEAD"]).assert_exit_code(1);
    output.assert_output_contains("running 1 gate: taxes.txt changed");
}

/// The package is not resolved, so its tests cannot run under observation.
#[test]
fn unobserved_reads_make_every_listed_file_an_input() {
    let project = create_two_gate_project();
    project.write_file("test/fee_test.dart", "import 'dart:io';\n");
    project.write_file("data/prices.csv", "1");
    assert!(!project.run_batch(&["test"]).stderr.contains("git"));
    project.write_file(".git/HEAD", "");
    project.run_batch(&["test"]).assert_output_contains("git ls-files");
    std::fs::remove_dir_all(project.root.join(".git")).unwrap();
    append_text(&project, ".gitignore", "*.log\n");
    commit_all(&project);
    write_results(&project);
    for unlisted_file in ["lib/debug/run.log", "gates.sarif"] {
        project.write_file(unlisted_file, "");
        write_results(&project);
        project.write_file(unlisted_file, "edited");
        assert_stale_gates(&project, &[]);
    }
    let plan = run_and_get_rerun_plan(&project);
    assert!(plan.ends_with("lib/fee.dart (its tests can read files that are not observed)"));
    for path in ["data/prices.csv", "data/new.csv"] {
        project.write_file(path, "2");
        assert_stale_gates(&project, &["lib/fee.dart"]);
        write_results(&project);
    }
}

#[test]
fn side_effects_of_tools_keep_results_current() {
    let project = create_two_gate_project();
    project.write_file("test/fee_test.dart", "import 'dart:io';\n");
    project.write_file(".gitignore", ".dart_tool/\n.DS_Store\n");
    let script = format!(
        "{}\nmkdir -p coverage/test\necho $$ > coverage/test/hits.json\n",
        super::get_mock_path("coverage")
    );
    project.write_file("cover.sh", &script);
    project.edit_manifest(|it| it["settings"]["gateCommand"] = json!(["sh", "-e", "cover.sh"]));
    commit_all(&project);
    project.run_batch(&["test", "--selfcheck"]).assert_exit_code(0);
    project.write_file("test/.DS_Store", "");
    project.run_batch(&["lcov"]).assert_exit_code(0);
    project.write_file("cover.sh", "exit 1\n");
    let findings = project.run_batch_json(&["lcov"]).list_findings();
    assert_eq!(findings, ["coverage-stale lib/tax.dart", "coverage-stale lib/fee.dart"]);
}

#[test]
fn since_selects_gate_with_input_that_git_does_not_track() {
    let config = r#"{"packages": [{"name": "a", "rootUri": "../hosted/pub.dev/a-1.0.0"}]}"#;
    let lock = "packages: {a: {source: hosted, version: 1.0.0}}";
    for (source, ignored, expected_reason) in [
        ("import 'package:a/a.dart';", "", None),
        ("import 'package:a/a.dart';", "pubspec.lock", Some("git does not track pubspec.lock")),
        ("import 'rate.g.dart';", "*.g.dart", Some("git does not track lib/rate.g.dart")),
        ("import 'package:a/io.dart';", "", Some("the tests can read files")),
    ] {
        let project = create_two_gate_project();
        for (path, text) in [
            (".dart_tool/package_config.json", config),
            ("pubspec.lock", lock),
            ("hosted/pub.dev/a-1.0.0/a.dart", ""),
            ("hosted/pub.dev/a-1.0.0/io.dart", "import 'dart:io';"),
            ("lib/rate.g.dart", ""),
            ("lib/rate.dart", source),
        ] {
            project.write_file(path, text);
        }
        append_text(&project, ".gitignore", ignored);
        commit_all(&project);
        let expected = match expected_reason {
            Some(reason) => format!("--since includes lib/tax.dart: {reason}"),
            None => "for 0 of 2 gate(s)".to_owned(),
        };
        project.run_batch(&["test", "--since", "HEAD"]).assert_output_contains(&expected);
    }
}

#[test]
fn since_selects_gate_whose_changes_git_is_told_to_hide() {
    let project = create_two_gate_project();
    commit_all(&project);
    run_git(&project, &["update-index", "--assume-unchanged", "lib/rate.dart"]);
    project.write_file("lib/rate.dart", "import 'dart:io';\n");
    project.run_batch(&["check", "--since", "HEAD"]).assert_exit_code(1);
}

#[test]
fn git_hook_variables_reach_no_child_process() {
    let project = Project::empty();
    copy_recursively(&create_two_gate_project().root, &project.root.join("app"));
    commit_all(&project);
    append_text(&project, "app/lib/rate.dart", "// edited\n");
    let script = "test -z \"$GIT_DIR$GIT_INDEX_FILE\" && \"$0\"";
    let mock = super::get_mock_path("coverage");
    let arguments = ["test", "--dir", "app", "--since", "HEAD", "--", "sh", "-c", script, &mock];
    let mut command = project.build_command(&arguments);
    command.env("GIT_DIR", project.root.join(".git")).env("GIT_INDEX_FILE", ".git/index");
    CommandOutput::capture(&mut command)
        .assert_exit_code(0)
        .assert_output_contains("1 of 2 gate(s)");
}

#[test]
fn ignored_and_untracked_files_are_inputs_of_unobserved_reads() {
    let project = create_two_gate_project();
    project.write_file("test/fee_test.dart", "import 'dart:io';\n");
    append_text(&project, ".gitignore", "local/\n*.log\n.env\n.flutter-plugins\n");
    commit_all(&project);
    // The file is created, deleted, created empty, filled and emptied.
    let versions = [Some("1"), None, Some(""), Some("2"), Some("")];
    for (path, count) in [("local/a.csv", 5), ("a.csv", 2), (".env", 1), ("test/a.log", 1)] {
        for &text in &versions[..count] {
            write_results(&project);
            match text {
                Some(text) => project.write_file(path, text),
                None => std::fs::remove_file(project.root.join(path)).unwrap(),
            }
            assert_stale_gates(&project, &["lib/fee.dart"]);
            project.run_batch(&["lcov"]).assert_output_contains(&format!("{path} has "));
        }
    }
    let outputs = ["ci.log", ".flutter-plugins", "output.txt", "logs/output.txt"];
    outputs.iter().for_each(|path| project.write_file(path, "earlier step"));
    let script = "\"$0\" | tee -a output.txt logs/output.txt";
    let mock = super::get_mock_path("coverage");
    project.run_batch(&["test", "--", "sh", "-c", script, &mock]).assert_exit_code(0);
    outputs.iter().for_each(|path| project.write_file(path, "later step"));
    let stdout = std::fs::File::create(project.root.join("result.txt")).unwrap();
    assert!(project.build_command(&["--batch", "lcov"]).stdout(stdout).status().unwrap().success());
}

#[test]
fn every_importing_test_is_an_input_of_coverage() {
    const TEST: &str = "test/order_test.dart";
    let project = create_two_gate_project();
    let edits: [&dyn Fn(); 5] = [
        &|| append_text(&project, TEST, "// edited\n"),
        &|| project.write_file(TEST, ""),
        &|| std::fs::remove_file(project.root.join(TEST)).unwrap(),
        &|| project.write_file("test/data/orders.dart", "// edited\n"),
        &|| project.write_file("lib/api.dart", ""),
    ];
    for edit in edits {
        project.write_files(&format!(
            "=== {TEST}\nimport 'package:shop/api.dart';\nimport 'data/orders.dart';\n\
             === lib/api.dart\nexport 'tax.dart';\n=== test/data/orders.dart\n"
        ));
        write_results(&project);
        run_git(&project, &["init", "-q"]);
        run_git(&project, &["add", "."]);
        run_git(&project, &["commit", "--allow-empty", "-qm", "all"]);
        edit();
        for arguments in [&["lcov"][..], &["lcov", "--since", "HEAD"]] {
            let findings = project.run_batch_json(arguments).list_findings();
            assert_eq!(findings, ["coverage-stale lib/tax.dart"]);
        }
        let output = project.run_batch(&["mutation-result", "--since", "HEAD"]);
        output.assert_output_contains("0 of 2 gate(s)");
        project.run_batch(&["mutation-result"]).assert_exit_code(0);
    }
}

#[test]
fn fixture_of_another_importing_test_is_an_input_of_coverage() {
    let project = create_two_gate_project();
    project.write_files(
        "=== test/order_test.dart\nimport 'dart:io';\nimport 'package:shop/tax.dart';\n\
         === test/orders.csv\n1",
    );
    project.run_batch(&["test"]).assert_exit_code(0);
    project.write_file("test/orders.csv", "2");
    assert_eq!(project.run_batch_json(&["lcov"]).list_findings(), ["coverage-stale lib/tax.dart"]);
}

#[test]
fn tracefile_that_lost_its_record_is_stale_if_it_predates_an_edit() {
    let project = create_two_gate_project();
    let note = "freshness of this tracefile could not be verified";
    assert!(!project.run_batch(&["test"]).stdout.contains(note));
    let tracefile = project.read_file(TRACEFILE);
    let sections = &tracefile[tracefile.find("SF:").unwrap()..];
    project.write_file(TRACEFILE, sections);
    project.run_batch(&["lcov"]).assert_exit_code(0).assert_output_contains(note);
    project.write_file("test/fee_test.dart", "// edited\n");
    assert_eq!(project.run_batch_json(&["lcov"]).list_findings(), ["coverage-stale lib/fee.dart"]);
    // Another tool has collected the same coverage again.
    project.write_file(TRACEFILE, sections);
    project.run_batch(&["lcov"]).assert_exit_code(0).assert_output_contains(note);
}

#[test]
fn unresolved_clone_notes_that_versions_are_unverified() {
    let project = create_two_gate_project();
    project.write_files(
        "=== lib/rate.dart\nimport 'package:a/a.dart';\n\
         === pubspec.lock\npackages: {a: {source: hosted, version: 1.0.0}}",
    );
    write_results(&project);
    let note = "the versions of dependencies were not verified";
    assert!(!project.run_batch(&["lcov"]).stdout.contains(note));
    std::fs::remove_file(project.root.join("pubspec.lock")).unwrap();
    for command in ["lcov", "mutation-result"] {
        project.run_batch(&[command]).assert_exit_code(0).assert_output_contains(note);
    }
}

#[test]
fn comments_and_formatting_of_test_config_are_not_inputs() {
    let project = create_two_gate_project();
    project.write_file("dart_test.yaml", "tags: {slow: {timeout: 2x}}\n");
    write_results(&project);
    project.write_file("dart_test.yaml", "# Tags.\n\ntags:\n  slow:\n    timeout: '2x'  \n");
    assert_stale_gates(&project, &[]);
    project.replace_text("dart_test.yaml", "2x", "3x");
    assert_stale_gates(&project, &["lib/tax.dart", "lib/fee.dart"]);
}

#[test]
fn delegated_results_are_stale_once_the_manifest_selects_more_operators() {
    let project = create_two_gate_project();
    run_and_get_rerun_plan(&project);
    let output = project.run_batch(&["mutation-result"]).assert_exit_code(0);
    output.assert_output_contains("lack the `recommended` operators");
    project.edit_manifest(|it| it["settings"]["mutation"]["operators"] = "recommended".into());
    let output = project.run_batch(&["mutation-result"]).assert_exit_code(1);
    output.assert_output_contains("the manifest selects the operators `recommended`");
}
