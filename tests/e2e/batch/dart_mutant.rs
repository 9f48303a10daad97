//! Delegation to `TEST_GATES_DART_MUTANT`, with a mock. Incremental reuse is tested here too,
//! because the mock is fast.

use std::process::{Command, Stdio};

use serde_json::json;

use super::{append_text, build_report, create_two_gate_project, get_mock_path};
use crate::support::{CommandOutput, Project, REPORT, find_processes, send_signal, wait_until};

fn build_mutation_command(project: &Project, statuses: [&str; 2], arguments: &[&str]) -> Command {
    let files = [("lib/tax.dart", statuses[0]), ("lib/fee.dart", statuses[1])];
    project.write_file(".next.json", &build_report(project, &files));
    let mut command = project.build_command(&[&["--batch", "mutation"], arguments].concat());
    command.env("TEST_GATES_DART_MUTANT", get_mock_path("dart_mutant"));
    command
}

pub(super) fn build_passing_command(project: &Project, arguments: &[&str]) -> Command {
    build_mutation_command(project, ["Killed"; 2], arguments)
}

/// Runs `mutation` with all mutants killed. Returns the first line of stdout, which states the
/// gates that rerun.
pub(super) fn run_and_get_rerun_plan(project: &Project) -> String {
    CommandOutput::capture(&mut build_passing_command(project, &[]))
        .assert_exit_code(0)
        .stdout
        .lines()
        .next()
        .unwrap()
        .to_owned()
}

/// Returns the arguments that the mock received after the three paths.
fn read_mock_arguments(project: &Project) -> String {
    project.read_file(".arguments").split_once(REPORT).unwrap().1.trim().to_owned()
}

#[test]
fn dart_mutant_receives_plan_and_only_changed_gates() {
    let project = create_two_gate_project();
    run_and_get_rerun_plan(&project);
    assert_eq!(read_mock_arguments(&project), "--force");
    assert_eq!(
        project.read_json(".dart_tool/test_gates/mutation-plan.json"),
        json!({"version": 1, "targets": [
            {"file": "lib/tax.dart", "tests": ["test/tax_test.dart"]},
            {"file": "lib/fee.dart", "tests": ["test/fee_test.dart"]},
        ]})
    );
    run_and_get_rerun_plan(&project);
    assert_eq!([read_mock_arguments(&project), project.read_file(".previous.json")], ["", ""]);

    append_text(&project, "lib/rate.dart", "// edited\n");
    run_and_get_rerun_plan(&project);
    assert_eq!(read_mock_arguments(&project), "--force --only lib/tax.dart");
    let mut expected_report = project.read_json(".next.json");
    expected_report["files"].as_object_mut().unwrap().remove("lib/tax.dart");
    let mut previous_report = project.read_json(".previous.json");
    previous_report.as_object_mut().unwrap().remove("config");
    assert_eq!(previous_report, expected_report);

    let arguments = ["--gate", "lib/fee.dart", "--", "--jobs", "2", "--", "dart", "test"];
    CommandOutput::capture(&mut build_passing_command(&project, &arguments))
        .assert_exit_code(0)
        .assert_output_contains("OK for 1 of 2 gate(s) (--gate)");
    assert_eq!(read_mock_arguments(&project), "--force --only lib/fee.dart --jobs 2 -- dart test");
}

#[test]
fn dart_mutant_version_and_exit_code_are_checked() {
    let project = create_two_gate_project();
    for version in ["0.2.0", "0.3.0", "dart_mutant 0.2.1"] {
        CommandOutput::capture(build_passing_command(&project, &[]).env("MOCK_VERSION", version))
            .assert_exit_code(2);
    }
    CommandOutput::capture(
        build_passing_command(&project, &[]).env("TEST_GATES_DART_MUTANT", "./none"),
    )
    .assert_exit_code(2);
    CommandOutput::capture(build_passing_command(&project, &[]).env("MOCK_EXIT", "7"))
        .assert_exit_code(7)
        .assert_output_contains("not judged");
    CommandOutput::capture(build_passing_command(&project, &[]).env("MOCK_EXIT", "1"))
        .assert_exit_code(1)
        .assert_output_contains("not judged");
    let mut command = build_mutation_command(&project, ["Killed", "Survived"], &[]);
    CommandOutput::capture(command.env("MOCK_EXIT", "1"))
        .assert_exit_code(1)
        .assert_output_contains("unallowed survivors 1");
    CommandOutput::capture(command.args(["--", "--shard", "1/2"])).assert_exit_code(0);
}

#[test]
fn old_results_are_kept_but_fail_when_dart_mutant_cannot_test_gate() {
    let project = create_two_gate_project();
    run_and_get_rerun_plan(&project);
    let report = project.read_file(REPORT);
    let mut command = build_mutation_command(&project, ["Survived"; 2], &["--force"]);
    CommandOutput::capture(command.env("MOCK_EXIT", "7")).assert_exit_code(7);
    assert_eq!(project.read_file(REPORT), report);

    project.write_file(".next.json", &build_report(&project, &[("lib/fee.dart", "Killed")]));
    CommandOutput::capture(command.env("MOCK_EXIT", "1")).assert_exit_code(1);
    let findings = project.run_batch_json(&["mutation-result"]).list_findings();
    assert_eq!(findings, ["tests-failed lib/tax.dart"]);
    assert!(run_and_get_rerun_plan(&project).contains("1 of 2 gates: lib/tax.dart"));
}

#[test]
fn signal_is_forwarded_to_dart_mutant() {
    let project = create_two_gate_project();
    let mut command = build_passing_command(&project, &[]);
    command.env("MOCK_HANGS", "1").stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    wait_until("dart_mutant has started", || project.root.join("started").exists());
    send_signal(child.id(), libc::SIGINT);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(project.root.join("interrupted").exists());
    wait_until("no process is left", || find_processes(&project.root).is_empty());
}

#[test]
fn gate_reruns_only_when_its_inputs_change() {
    let project = create_two_gate_project();
    assert_eq!(run_and_get_rerun_plan(&project), "running all 2 gates: there is no earlier report");
    project.edit_manifest(|manifest| manifest["gates"][0]["impact"] = "other words".into());
    project.write_file("lib/unrelated.dart", "");
    assert!(run_and_get_rerun_plan(&project).starts_with("nothing has changed"));
    for input in ["lib/tax.dart", "lib/rate.dart", "test/tax_test.dart"] {
        append_text(&project, input, "// edited\n");
        assert_eq!(
            run_and_get_rerun_plan(&project),
            format!("running 1 of 2 gates: lib/tax.dart ({input} changed)")
        );
    }
    for shared_input in ["pubspec.lock", "dart_test.yaml", "test/flutter_test_config.dart"] {
        project.write_file(shared_input, "\n");
        assert_eq!(
            run_and_get_rerun_plan(&project),
            format!("running all 2 gates: {shared_input} changed")
        );
    }
    CommandOutput::capture(build_passing_command(&project, &[]).env("CI", "1"))
        .assert_output_contains("all 2 gates: CI is set");
    CommandOutput::capture(&mut build_passing_command(&project, &["--force"]))
        .assert_output_contains("all 2 gates: --force");
    CommandOutput::capture(&mut build_mutation_command(&project, ["Killed", "Timeout"], &[]))
        .assert_exit_code(1);
    assert!(run_and_get_rerun_plan(&project).ends_with("lib/fee.dart (a timeout is never reused)"));
}

#[test]
fn results_are_stale_while_manifest_selects_different_tests() {
    let project = create_two_gate_project();
    project.write_file("test/fee_spec.dart", "");
    let set_suffixes = |suffixes: &[&str]| {
        project
            .edit_manifest(|manifest| manifest["settings"]["spec"] = json!({"suffixes": suffixes}));
    };
    let run_all = || {
        project.run_batch(&["test"]).assert_exit_code(0);
        run_and_get_rerun_plan(&project)
    };
    let assert_stale = |reason: &str| {
        for (command, code) in [("lcov", "coverage-stale"), ("mutation-result", "report-stale")] {
            let findings = project
                .run_batch_json(&[command])
                .assert_exit_code(1)
                .assert_output_contains(reason)
                .list_findings();
            assert_eq!(findings, [format!("{code} lib/fee.dart")]);
        }
    };
    run_all();
    set_suffixes(&["_test.dart", "_spec.dart"]);
    assert_stale("test/fee_spec.dart has become an input");
    assert!(run_all().starts_with("running 1 of 2 gates: lib/fee.dart"));
    set_suffixes(&["_test.dart"]);
    assert_stale("test/fee_spec.dart has ceased to be an input");
    set_suffixes(&["_spec.dart", "_test.dart", "_none.dart"]);
    project.run_batch(&["lcov"]).assert_exit_code(0);
    project.run_batch(&["mutation-result"]).assert_exit_code(0);
}

#[test]
fn default_operators_warn_and_explicit_unsupported_operators_fail() {
    let project = create_two_gate_project();
    let run = |arguments| CommandOutput::capture(&mut build_passing_command(&project, arguments));
    let warning = "has only the `standard` operators";
    run(&[]).assert_exit_code(0).assert_output_contains(warning);
    assert!(!run(&["--operators", "standard"]).assert_exit_code(0).stderr.contains(warning));
    run(&["--operators", "recommended"]).assert_exit_code(2);
    project.edit_manifest(|manifest| {
        manifest["settings"]["mutation"]["operators"] = "recommended".into();
    });
    run(&[]).assert_exit_code(2);
}
