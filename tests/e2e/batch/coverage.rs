//! The commands `test`, `selfcheck` and `lcov` (with coverage floors).

use serde_json::json;

use super::{
    TRACEFILE, append_text, build_gate_entry, build_report, commit_all, create_two_gate_project,
    get_last_line, get_mock_path,
};
use crate::support::{Project, REPORT};

fn create_project_with_floor(percent: u32) -> Project {
    let project = create_two_gate_project();
    project.edit_manifest(|manifest| {
        manifest["settings"]["lcov"]["floors"] = json!({"lib": percent});
    });
    project
}

#[test]
fn test_command_ignores_tracefile_of_earlier_run() {
    let project = create_two_gate_project();
    project.run_batch(&["test"]).assert_exit_code(0);
    for command in ["false", "no-such-program"] {
        let output = project.run_batch_json(&["test", "--", command]).assert_exit_code(1);
        assert_eq!(output.list_findings(), ["tests-failed test-gates.json"]);
        assert!(output.stderr.starts_with("dart-gates test: 1 violation\n"), "{output:?}");
    }
    let without_tracefile = project.run_batch_json(&["test", "--", "true"]).assert_exit_code(1);
    assert_eq!(without_tracefile.list_findings(), ["tracefile-invalid coverage/lcov.info"]);
}

#[test]
fn failed_run_restores_tracefile_and_lcov_warns_about_it() {
    let project = create_two_gate_project();
    project.run_batch(&["test"]).assert_exit_code(0);
    let tracefile = project.read_file(TRACEFILE);
    for script in [
        "echo SF:partial > coverage/lcov.info; exit 1",
        ": > coverage/lcov.info",
        "true",
        "rm -r coverage .dart_tool/dart-gates/backup-*; exit 1",
    ] {
        for command in [&["test"][..], &["test", "--selfcheck"]] {
            project.run_batch(&[command, &["--", "sh", "-c", script]].concat()).assert_exit_code(1);
            assert_eq!(project.read_file(TRACEFILE), tracefile, "{command:?} {script}");
            let output = project.run_batch(&["lcov"]).assert_exit_code(0);
            output.assert_output_contains("warning: the last coverage run failed");
        }
    }
    project.run_batch(&["test"]).assert_exit_code(0);
    assert_eq!(project.run_batch_json(&["lcov"]).list_findings(), [""; 0]);

    append_text(&project, "lib/rate.dart", "// edited\n");
    project.run_batch(&["test", "--", "false"]).assert_exit_code(1);
    let findings = project.run_batch_json(&["lcov"]).assert_exit_code(1).list_findings();
    assert_eq!(findings[0], "coverage-stale lib/tax.dart");
}

#[test]
fn file_that_is_not_a_tracefile_is_not_deleted() {
    let project = create_two_gate_project();
    let pubspec = project.read_file("pubspec.yaml");
    for command in ["test", "selfcheck"] {
        project
            .run_batch(&[command, "--file", "pubspec.yaml"])
            .assert_exit_code(1)
            .assert_output_contains("not an lcov");
        assert_eq!(project.read_file("pubspec.yaml"), pubspec);
    }
}

#[test]
fn selfcheck_restores_gates_and_tracefile() {
    let project = create_two_gate_project();
    let gate = "\u{feff}// é\r\nint fee() => 1;";
    project.write_file("lib/fee.dart", gate);
    project.write_file(TRACEFILE, "SF:old\n");
    project
        .run_batch(&["selfcheck"])
        .assert_exit_code(0)
        .assert_output_contains("OK (2 negative control(s) failed as they should)");
    project
        .run_batch(&["selfcheck", "--first"])
        .assert_exit_code(0)
        .assert_output_contains("OK (1 negative");
    assert_eq!(
        [project.read_file("lib/fee.dart"), project.read_file(TRACEFILE)],
        [gate, "SF:old\n"]
    );

    project.run_batch(&["test", "--selfcheck"]).assert_exit_code(0);
    let without_probes = project.read_file(TRACEFILE);
    project.run_batch(&["test"]).assert_exit_code(0);
    assert_eq!(project.read_file(TRACEFILE), without_probes);
}

#[test]
fn selfcheck_fails_when_probe_is_filtered_or_gate_is_edited() {
    let project = create_two_gate_project();
    let run_selfcheck_with = |script: &str| {
        let script = format!("\"$0\"; {script}");
        let output = project.run_batch_json(&[
            "selfcheck",
            "--first",
            "--",
            "sh",
            "-c",
            &script,
            &get_mock_path("coverage"),
        ]);
        assert!(
            get_last_line(&output.stderr).starts_with("dart-gates selfcheck: FAILED ("),
            "{output:?}"
        );
        output.assert_exit_code(1).list_findings()
    };
    let filter = "grep -v ',0$' coverage/lcov.info > filtered; mv filtered coverage/lcov.info";
    assert_eq!(run_selfcheck_with(filter), ["selfcheck-failed lib/tax.dart"]);
    assert_eq!(run_selfcheck_with("exit 1"), ["tests-failed test-gates.json"]);
    assert_eq!(
        run_selfcheck_with("echo '// edited' >> lib/tax.dart"),
        ["selfcheck-failed lib/tax.dart"]
    );
    assert!(project.read_file("lib/tax.dart").ends_with("// edited\n"));
}

#[test]
fn coverage_is_stale_for_gate_added_after_run() {
    let project = create_two_gate_project();
    project.run_batch(&["test"]).assert_exit_code(0);
    project.edit_manifest(|manifest| manifest["gates"][1] = build_gate_entry("lib/rate.dart"));
    let output = project.run_batch_json(&["lcov"]).assert_exit_code(1);
    assert_eq!(output.list_findings(), ["coverage-stale lib/rate.dart"]);
    output.assert_output_contains("was not a gate when coverage was collected");
    project
        .run_batch(&["lcov", "--raise-floors"])
        .assert_exit_code(1)
        .assert_output_contains("no floor was raised");
    project.run_batch(&["test"]).assert_exit_code(0);
}

#[test]
fn run_with_since_records_inputs_of_every_gate() {
    let project = create_two_gate_project();
    commit_all(&project);
    append_text(&project, "lib/rate.dart", "// edited\n");
    project
        .run_batch(&["test", "--since", "HEAD"])
        .assert_exit_code(0)
        .assert_output_contains("1 of 2 gate(s)");
    project.run_batch(&["lcov"]).assert_exit_code(0);
}

#[test]
fn tracefile_backup_is_restored_by_next_selfcheck() {
    let project = create_two_gate_project();
    project.write_file(TRACEFILE, "SF:old\n");
    let blocked =
        project.run_batch(&["selfcheck", "--", "sh", "-c", "rmdir coverage; touch coverage"]);
    blocked.assert_exit_code(1).assert_output_contains("the old file is kept as");
    std::fs::remove_file(project.root.join("coverage")).unwrap();
    project.run_batch(&["selfcheck"]).assert_exit_code(0);
    assert_eq!(project.read_file(TRACEFILE), "SF:old\n");
}

#[test]
fn tracefile_and_report_from_windows_are_accepted() {
    let project = create_two_gate_project();
    let format_record = |file, line| {
        format!(
            "SF:C:\\ci\\shop\\lib\\{file}\r\nDA:{line},1\r\nBRDA:{line},0,0,1\r\nend_of_record\r\n"
        )
    };
    project.write_file(
        TRACEFILE,
        &format!("\u{feff}{}{}", format_record("tax.dart", 2), format_record("fee.dart", 1)),
    );
    let text = build_report(&project, &[("lib/tax.dart", "Killed"), ("lib/fee.dart", "Survived")]);
    project
        .write_file(REPORT, &format!("\u{feff}{}", text.replace("lib/", r"C:\\ci\\shop\\lib\\")));
    for file in ["test-gates.json", "pubspec.yaml", "lib/fee.dart"] {
        project.write_file(
            file,
            &format!("\u{feff}{}", project.read_file(file).replace('\n', "\r\n")),
        );
    }
    project.run_batch(&["check"]).assert_exit_code(0);
    project.run_batch(&["lcov"]).assert_exit_code(0);
    assert_eq!(
        project.run_batch_json(&["mutation-result"]).list_findings(),
        ["mutant-survived lib/fee.dart:1"]
    );
}

#[test]
fn lcov_2_branch_records_are_parsed() {
    let project = create_two_gate_project();
    project.run_batch(&["test"]).assert_exit_code(0);
    let covered = project.read_file(TRACEFILE);
    for (branch, expected) in [
        ("1,e0,0,1", &[][..]),
        ("1,e0,0,-", &["branch-uncovered lib/fee.dart:1"]),
        ("1,0,f(a, b) > 0,2", &[]),
        ("1,0,f(a,1,b),0", &["branch-uncovered lib/fee.dart:1"]),
        ("1,0,1,0,7", &["branch-uncovered lib/fee.dart:1"]),
    ] {
        project.write_file(
            TRACEFILE,
            &format!("{covered}SF:lib/fee.dart\nBRDA:{branch}\nend_of_record"),
        );
        assert_eq!(project.run_batch_json(&["lcov"]).list_findings(), expected, "{branch}");
    }
}

#[test]
fn file_not_loaded_by_tests_counts_against_floor() {
    let project = create_project_with_floor(80);
    project.write_file("lib/deep/model.g.dart", "int generated() => 1;\n");
    project.run_batch(&["test"]).assert_exit_code(0).assert_output_contains("✓ lib: 100%");
    project.write_file("lib/deep/unloaded.dart", "int unloaded() => 1;\n");
    let output = project
        .run_batch_json(&["test"])
        .assert_exit_code(1)
        .assert_output_contains("no test loads lib/deep/unloaded.dart");
    assert!(output.list_findings()[0].starts_with("coverage-floor test-gates.json:"));
}

#[test]
fn floors_can_be_raised_but_not_lowered() {
    let project = create_project_with_floor(10);
    append_text(&project, "lib/rate.dart", "int untested() => 0;\n");
    let manifest = project.read_file("test-gates.json");
    project.run_batch(&["test"]).assert_exit_code(0);
    project
        .run_batch(&["lcov", "--raise-floors"])
        .assert_exit_code(0)
        .assert_output_contains("raised lib from 10% to 75%");
    assert_eq!(
        project.read_file("test-gates.json"),
        manifest.replace("\"lib\": 10", "\"lib\": 75")
    );

    commit_all(&project);
    project.write_file("test-gates.json", &manifest);
    for command in ["check", "lcov", "test", "all"] {
        project
            .run_batch(&[command, "--since", "HEAD"])
            .assert_exit_code(1)
            .assert_output_contains("was lowered to 10%");
    }
    project.edit_manifest(|manifest| manifest["settings"]["lcov"]["floors"] = json!({}));
    project
        .run_batch(&["lcov", "--since", "HEAD"])
        .assert_exit_code(1)
        .assert_output_contains("was removed");
}
