//! Argument parsing, exit codes, output streams and summary lines.

use super::{create_two_gate_project, get_last_line};
use crate::support::{CommandOutput, Project};

#[test]
fn usage_error_exits_with_2_and_prints_one_json_object() {
    let project = create_two_gate_project();
    for arguments in [
        "",
        "chekc",
        "check --file a",
        "check stray",
        "check -- a",
        "all -- a",
        "test --",
        "lcov --file",
        "lcov --file=",
        "test --selfcheck=yes",
        "selfcheck --all --first",
        "timezones --zone ../a",
        "mutation-result --gate lib/none.dart",
        "mutation -- dart test",
        "mutation -- --report=a",
        "mutation -- --unknown",
        "mutation --shard 3/2",
        "mutation --jobs 0",
        "mutation lib/none.dart",
        "mutation test",
        "mutation --min-score 101",
        "mutation --min-score 80 --shard 1/2",
        "mutation --diff HEAD --since HEAD",
        "check --since none",
        "check --dir lib",
        "check --dir lib --recursive",
    ] {
        let argument_list: Vec<&str> = arguments.split_whitespace().collect();
        let output = project.run_batch_json(&argument_list);
        assert_eq!(output.exit_code, 2, "{arguments}: {output:?}");
        assert_eq!(output.list_findings(), [""; 0], "{arguments}");
        assert!(!output.stderr.is_empty(), "{arguments}");
    }
}

#[test]
fn help_version_and_completions_work_without_package() {
    let project = Project::empty();
    project.run_batch(&["--help"]).assert_exit_code(0).assert_output_contains("Examples:");
    project.run_batch(&["lcov", "-h"]).assert_exit_code(0).assert_output_contains("--raise-floors");
    let version = project.run_batch(&["check", "--help", "-v"]).assert_exit_code(0).stdout;
    assert_eq!(version, concat!("dart-gates ", env!("CARGO_PKG_VERSION"), "\n"));
    for shell in ["bash", "zsh", "fish", "powershell"] {
        project
            .run_batch(&["completions", shell])
            .assert_exit_code(0)
            .assert_output_contains("mutation-result");
    }
}

#[test]
fn repeated_option_overrides_unless_it_is_a_list() {
    let project = create_two_gate_project();
    let zones = ["--zone", "UTC", "--zone=Asia/Tokyo", "--zone", "UTC"];
    let output =
        project.run_batch(&[&["timezones", "--all"], &zones[..], &["--", "true"]].concat());
    output.assert_exit_code(0).assert_output_contains("in UTC, Asia/Tokyo)");
    project
        .run_batch(&["mutation-result", "--gate", "none", "--gate", "lib/fee.dart"])
        .assert_exit_code(2);
    project.run_batch(&["check", "--dir", "none", "--dir=."]).assert_exit_code(0);
    project.run_batch(&["test", "--file=a", "--file", "coverage/lcov.info"]).assert_exit_code(0);
}

#[test]
fn results_go_to_stdout_and_findings_to_stderr() {
    let project = create_two_gate_project();
    let passed = project.run_batch(&["all", "--selfcheck", "--no-mutation"]).assert_exit_code(0);
    assert_eq!(passed.stderr, "");
    assert_eq!(
        get_last_line(&passed.stdout),
        "dart-gates all: OK (check, test --selfcheck, timezones)"
    );

    project.write_file("lib/fee.dart", "int untested() => 1;\n");
    let failed = project.run_batch(&["all"]).assert_exit_code(1);
    assert!(failed.stdout.contains("  ✗ lib/fee.dart: 0/1 lines, 0/1 branches\n"));
    assert!(failed.stderr.starts_with("dart-gates lcov: 2 violations\n  - lib/fee.dart:1: "));
    assert_eq!(
        get_last_line(&failed.stderr),
        "dart-gates all: stopped at \"test\" (exit code 1). Not run: timezones, mutation"
    );
}

#[test]
fn summary_omits_not_run_list_when_last_step_fails() {
    let project = create_two_gate_project();
    project.write_file("test/fee_test.dart", "DateTime? now;\n");
    project.edit_manifest(|manifest| manifest["settings"]["testCommand"] = ["false"].into());
    let output = project.run_batch(&["all", "--no-mutation"]).assert_exit_code(1);
    assert_eq!(
        get_last_line(&output.stderr),
        "dart-gates all: stopped at \"timezones\" (exit code 1)"
    );
}

#[test]
fn child_output_goes_to_stderr_in_json_format() {
    let output =
        create_two_gate_project().run_batch_json(&["all", "--no-mutation"]).assert_exit_code(0);
    assert_eq!(output.list_findings(), [""; 0]);
    assert!(output.stderr.contains("output of the tests"));
}

#[test]
#[cfg(target_os = "linux")]
fn report_fails_when_stdout_is_not_writable() {
    let project = create_two_gate_project();
    let full_disk = std::fs::File::create("/dev/full").unwrap();
    let mut command = project.build_command(&["check", "--format", "sarif"]);
    CommandOutput::capture(command.stdout(full_disk))
        .assert_exit_code(1)
        .assert_output_contains("cannot write to stdout");
}

#[test]
#[cfg(target_os = "linux")]
fn mutants_fails_when_stdout_is_not_writable() {
    if !crate::support::has_dart() {
        return;
    }
    let project = create_two_gate_project();
    let full_disk = std::fs::File::create("/dev/full").unwrap();
    let mut command = project.build_command(&["mutants", "lib/fee.dart"]);
    CommandOutput::capture(command.stdout(full_disk))
        .assert_exit_code(1)
        .assert_output_contains("cannot write to stdout");
}
