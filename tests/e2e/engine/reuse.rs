//! A run repeats only the mutants whose results an edit can have changed.

use std::process::Stdio;

use super::*;
use crate::support::{send_signal, wait_until};

/// Each function has one mutant. `fallback` runs only under the mutant of `isDirect`.
const GATE: &str = "=== lib/tax.dart\nint rate() => 0;\nint fee() => 0;\nbool isDirect() => true;\n\
                    === lib/other.dart\nint fallback() => 7;\nint unrelated() => 7;\n\
                    === lib/shop.dart\nexport 'tax.dart';\nexport 'other.dart';\n";

with_dart! {
    fn edit_reruns_only_mutants_that_ran_changed_code() {
        let project = create_package(&format!(
            "{GATE}=== test/limit.txt\n0\n=== lib/tax_test.dart\nimport 'dart:io';\n@imports\n\
             void main() => test('fee', () => expect('${{fee()}}', File('test/limit.txt').readAsLinesSync().first));\n\
             === test/tax_test.dart\nimport 'package:shop/shop.dart';\nimport 'package:test/test.dart';\n\
             void main() => test('rate', () => expect(rate() + (isDirect() ? 0 : fallback()), 0));"
        ));
        let assert_rerun = |reused_count: usize, boolean_status: &str| {
            let results = read_results(&project, project.run_batch(&["mutation"]));
            assert_eq!(results.count_optimized("reused"), reused_count, "{}", results.output);
            assert_eq!(results.list_statuses(), [boolean_status, "0 → 1: Killed", "0 → 1: Killed"]);
        };
        assert_rerun(0, "true → false: Killed");
        project.replace_text("lib/other.dart", "unrelated() => 7", "unrelated() => 8");
        assert_rerun(3, "true → false: Killed");
        project.replace_text("lib/other.dart", "fallback() => 7", "fallback() => 0");
        assert_rerun(2, "true → false: Survived");
        project.write_file("test/limit.txt", "0\nunused");
        assert_rerun(2, "true → false: Survived");
        project.replace_text("test/tax_test.dart", "fallback()", "1");
        assert_rerun(1, "true → false: Killed");
        assert_eq!(run_mutation(&project, &[]).count_optimized("reused"), 0);
    }

    fn edit_that_adds_covering_test_file_reruns_mutant() {
        let project = create_package(
            "=== lib/tax.dart\nint rate() => 0;\n=== lib/other.dart\nimport 'tax.dart';\nint total() => 0;\n\
             === lib/tax_test.dart\n@imports\nvoid main() => test('weak', rate);\n\
             === test/tax_test.dart\nimport 'package:shop/other.dart';\n@imports\n\
             void main() => test('total', () => expect(total(), 0));",
        );
        run_mutation(&project, &[]).expect_mutant("0 → 1: Survived");
        project.replace_text("lib/other.dart", "=> 0", "=> rate()");
        read_results(&project, project.run_batch(&["mutation"])).expect_mutant("0 → 1: Killed");
    }

    /// The last mutant blocks in the test runner until the run is interrupted.
    fn interrupted_run_keeps_finished_results_but_no_report() {
        let project = create_package(&format!(
            "{GATE}=== test/tax_test.dart\nimport 'dart:io';\n@imports\nvoid main() => test('all', () {{\n\
             expect(rate() + fee(), 0);\nif (isDirect()) return;\n\
             File('${{Platform.environment['MARKER']}}').createSync();\n\
             sleep(Duration(seconds: int.parse(Platform.environment['DELAY']!)));\n}});"
        ));
        let marker = project.root.with_file_name("marker");
        let build_command = |delay: &str| {
            let mut command = project.build_command(&["--batch", "mutation"]);
            command.env("MARKER", &marker).env("DELAY", delay);
            command
        };
        let mut child = build_command("20").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_until("the last mutant runs", || marker.exists());
        send_signal(child.id() as _, libc::SIGINT);
        child.wait().unwrap();
        assert!(!project.root.join(REPORT).exists());

        let results = read_results(&project, CommandOutput::capture(&mut build_command("0")));
        assert_eq!(results.count_optimized("reused"), 2, "{}", results.output);
        assert_eq!(results.list_statuses(), ["true → false: Survived", "0 → 1: Killed", "0 → 1: Killed"]);
    }
}
