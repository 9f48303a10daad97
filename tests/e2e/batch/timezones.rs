//! The command `timezones`.

use super::{append_text, create_two_gate_project, get_last_line};
use crate::support::{CommandOutput, has_dart};

#[test]
fn timezones_runs_tests_of_gates_that_depend_on_date_time() {
    let project = create_two_gate_project();
    project
        .run_batch(&["timezones", "--", "false"])
        .assert_exit_code(0)
        .assert_output_contains("no gate names DateTime");
    project
        .run_batch(&["timezones", "--zone", "Mars/Olympus"])
        .assert_exit_code(1)
        .assert_output_contains("no time zone");
    append_text(&project, "lib/rate.dart", "DateTime? since;\n");
    let runner = r#"echo "$TZ $*" >> runs; test "$TZ" != Pacific/Kiritimati"#;
    let output =
        project.run_batch(&["timezones", "--", "sh", "-c", runner, "sh"]).assert_exit_code(1);
    assert!(
        get_last_line(&output.stderr).contains("FAILED (in Pacific/Kiritimati; to reproduce: TZ=")
    );
    assert_eq!(
        project.read_file("runs"),
        "Pacific/Kiritimati test/tax_test.dart\nEtc/GMT+12 test/tax_test.dart\n"
    );
}

#[test]
fn timezones_follows_external_packages_except_test_framework() {
    let project = create_two_gate_project();
    project.write_files(
        r#"=== .dart_tool/package_config.json
{"packages": [{"name": "dates", "rootUri": "../.pub-cache/git/dates"},
              {"name": "test", "rootUri": "../.pub-cache/git/test"}]}
=== .pub-cache/git/dates/dates.dart
export 'parse.dart';
=== .pub-cache/git/dates/parse.dart
parseDate(String text) => DateTime.parse(text);
=== .pub-cache/git/dates/names.dart
// No DateTime.
=== .pub-cache/git/test/test.dart
DateTime? startTime;
=== test/fee_test.dart
import 'package:test/test.dart';
import 'package:dates/names.dart';
"#,
    );
    for uri in ["dates/dates.dart", "dates/missing.dart", "unlisted/a.dart"] {
        project.write_file("lib/rate.dart", &format!("import 'package:{uri}';"));
        let runner = r#"echo "$*" > arguments"#;
        project.write_file("arguments", "");
        project.run_batch(&["timezones", "--", "sh", "-c", runner, "sh"]).assert_exit_code(0);
        assert_eq!(project.read_file("arguments"), "test/tax_test.dart\n", "{uri}");
    }
}

#[test]
fn failure_without_report_is_not_attributed_to_a_test() {
    let output = create_two_gate_project()
        .run_batch_json(&["timezones", "--all", "--", "sh", "-c", "echo no license; false"])
        .assert_output_contains("no license");
    assert_eq!(output.list_findings(), ["timezone-failed test-gates.json"; 2]);
}

#[test]
fn failure_is_reported_at_failing_test_with_any_console_reporter() {
    if !has_dart() {
        return;
    }
    let project = create_two_gate_project();
    project.write_files(
        "=== test/tax_test.dart
import 'package:test/test.dart';
void main() => test('passes', () {});
=== test/fee_test.dart
import 'package:test/test.dart';
void main() {
  test('passes', () {});
  test('offset', () => expect(DateTime(2026).timeZoneOffset.inHours, 0));
}
",
    );
    project.resolve_dependencies();
    for runner in [&[][..], &["--", "sh", "-c", r#"dart test "$@""#, "sh"]] {
        let arguments = ["--batch", "--format=json", "timezones", "--all", "--zone=Asia/Tokyo"];
        let mut command = project.build_command(&[&arguments, runner].concat());
        let output = CommandOutput::capture(command.env("GITHUB_ACTIONS", "true"))
            .assert_exit_code(1)
            .assert_output_contains(r#"the test \"offset\" fails with TZ=Asia/Tokyo"#)
            .assert_output_contains("Actual: <9>");
        assert_eq!(output.list_findings(), ["timezone-failed test/fee_test.dart:4"]);
    }
}
