//! Input that exceeds a limit produces a finding with the cause, not a hang or a stack overflow.

use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::json;

use super::{TRACEFILE, create_two_gate_project};
use crate::support::{BINARY, CommandOutput, Project, REPORT};

/// Each kind of input file, with a command that reads it.
const INPUT_FILES: [(&str, &str); 9] = [
    ("test-gates.json", "check"),
    ("pubspec.yaml", "check"),
    ("lib/tax.dart", "check"),
    ("lib/rate.dart", "check"),
    ("test/tax_test.dart", "check"),
    (TRACEFILE, "lcov"),
    (REPORT, "mutation-result"),
    ("bench.txt", "perf bench.txt"),
    ("perf-history.json", "perf bench.txt"),
];

/// Runs a command with limits of 60 s of CPU time and 2 GB of data, far above its expected usage.
fn run_with_ulimits(project: &Project, arguments: &str) -> CommandOutput {
    let script = format!("ulimit -t 60; ulimit -d 2000000; exec \"$0\" --batch {arguments}");
    CommandOutput::capture(
        Command::new("sh").args(["-c", &script, BINARY]).current_dir(&project.root),
    )
}

fn assert_each_file_rejected(cause: &str, create_file: impl Fn(&std::path::Path)) {
    for (file, command) in INPUT_FILES {
        let project = create_two_gate_project();
        project.edit_manifest(|manifest| manifest["settings"]["perf"] = json!({"metrics": ["a"]}));
        project.write_file("bench.txt", r#"{"a": 1}"#);
        project.write_file(file, "");
        std::fs::remove_file(project.root.join(file)).unwrap();
        create_file(&project.root.join(file));
        let output = run_with_ulimits(&project, command);
        assert!(
            matches!(output.exit_code, 1 | 2) && output.stderr.contains(cause),
            "{file}: {output:?}"
        );
    }
}

#[test]
fn named_pipe_is_rejected() {
    assert_each_file_rejected("not a regular file", |file| {
        CommandOutput::capture(Command::new("mkfifo").arg(file)).assert_exit_code(0);
    });
}

#[test]
fn file_above_size_limit_is_rejected() {
    assert_each_file_rejected("larger than the limit", |file| {
        std::fs::File::create(file).unwrap().set_len(2 << 30).unwrap();
    });
}

#[test]
fn utf_16_file_is_rejected() {
    assert_each_file_rejected("UTF-16", |file| {
        let bytes: Vec<u8> = "\u{feff}{}\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        std::fs::write(file, bytes).unwrap();
    });
}

#[test]
fn symlink_cycles_do_not_hang() {
    let project = create_two_gate_project();
    project.edit_manifest(|manifest| manifest["settings"]["lcov"]["floors"] = json!({"lib": 1}));
    symlink("..", project.root.join("lib/up")).unwrap();
    run_with_ulimits(&project, "all --recursive --no-mutation").assert_exit_code(0);

    symlink(".", project.root.join("lib/a")).unwrap();
    symlink(".", project.root.join("lib/b")).unwrap();
    project.write_file("lib/rate.dart", "import 'a/rate.dart';\nimport 'b/rate.dart';\n");
    run_with_ulimits(&project, "check").assert_exit_code(1).assert_output_contains("symlink cycle");
    run_with_ulimits(&project, "timezones").assert_exit_code(0);

    std::fs::remove_file(project.root.join("lib/rate.dart")).unwrap();
    symlink("rate.dart", project.root.join("lib/rate.dart")).unwrap();
    run_with_ulimits(&project, "check")
        .assert_exit_code(1)
        .assert_output_contains("lib/rate.dart cannot be checked");
}

#[test]
fn deep_nesting_is_rejected() {
    let build_nested = |open: &str, close: &str| open.repeat(200_000) + &close.repeat(200_000);
    let project = create_two_gate_project();
    project.write_file("lib/fee.dart", &format!("var a = {};", build_nested("[", "]")));
    run_with_ulimits(&project, "check").assert_exit_code(1).assert_output_contains("limit");
    run_with_ulimits(&project, "mutants lib/fee.dart")
        .assert_exit_code(1)
        .assert_output_contains("limit");
    project.write_file(REPORT, &format!("{{\"config\": {}}}", build_nested("[", "]")));
    run_with_ulimits(&project, "mutation-result")
        .assert_exit_code(1)
        .assert_output_contains("limit");
    for settings in [
        json!({"impurePaths": {"add": [build_nested("(", ")")]}}),
        json!({"impurePaths": {"add": ["a|".repeat(200_000)]}}),
        json!({"lcov": {"floors": {build_nested("{", "}"): 1}}}),
    ] {
        project.edit_manifest(|manifest| manifest["settings"] = settings);
        run_with_ulimits(&project, "check").assert_exit_code(2).assert_output_contains("exceeds");
    }
    project.write_file("test-gates.json", &build_nested("[", "]"));
    run_with_ulimits(&project, "check").assert_exit_code(2).assert_output_contains("limit");
}

#[test]
fn chain_of_20_000_imports_is_traversed() {
    let project = create_two_gate_project();
    project.write_file("lib/rate.dart", "import '0.dart';\n");
    for index in 0..20_000 {
        let text = format!("import '{}.dart';\n", index + 1);
        std::fs::write(project.root.join(format!("lib/{index}.dart")), text).unwrap();
    }
    project.write_file("lib/20000.dart", "import 'dart:io';\n");
    let output = run_with_ulimits(&project, "check --format json").assert_exit_code(1);
    assert_eq!(output.list_findings(), ["impure-import lib/tax.dart:1"]);

    project.write_file("old.info", "SF:lib/tax.dart\nend_of_record\n");
    run_with_ulimits(&project, "test --file new.info -- cp old.info new.info").assert_exit_code(1);
    project.write_file("lib/20000.dart", "");
    run_with_ulimits(&project, "lcov --file new.info")
        .assert_exit_code(1)
        .assert_output_contains("lib/20000.dart has changed");
}

#[test]
fn catastrophic_backtracking_is_reported_as_pattern_too_slow() {
    let project = create_two_gate_project();
    project.write_file("lib/fee.dart", &format!("var {}b;\n", "a".repeat(60)));
    project.edit_manifest(|manifest| {
        manifest["settings"]["forbiddenSource"] = json!({"add": ["(a+)+$"]});
    });
    let output = run_with_ulimits(&project, "check --format json").assert_exit_code(1);
    assert!(output.list_findings()[0].starts_with("pattern-too-slow test-gates.json:"));
}

#[test]
fn many_mutants_on_one_long_line_are_located() {
    const TERM_COUNT: usize = 40_000;
    let project = create_two_gate_project();
    project.write_file("lib/fee.dart", &format!("var a = {}'';", "'é😀' + ".repeat(TERM_COUNT)));
    let build_mutant = |term: usize| {
        let build_position = |column| json!({"line": 1, "column": 8 * term + column});
        let status = if term + 1 < TERM_COUNT { "Killed" } else { "Survived" };
        json!({"mutatorName": "A", "status": status, "location": {"start": build_position(15), "end": build_position(16)}})
    };
    let mutants: Vec<_> = (0..TERM_COUNT).map(build_mutant).collect();
    project
        .write_file(REPORT, &json!({"files": {"lib/fee.dart": {"mutants": mutants}}}).to_string());
    let output =
        run_with_ulimits(&project, "mutation-result --gate lib/fee.dart").assert_exit_code(1);
    output.assert_output_contains(&format!(
        "lib/fee.dart:1:{} / A / + → (removed)",
        8 * TERM_COUNT + 7
    ));
}
