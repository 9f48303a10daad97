//! `Killed` means that the package's own `dart test` fails because of the mutant.

use super::*;

const STRATEGY_FLAGS: [&[&str]; 2] = [&[], &["--one-by-one"]];

/// A package with the mutants `2 → 3` and `2 → 1`, which no test detects. Each run of the test
/// `sometimes` appends a line to a log, and fails if `failure_condition` holds for `count`, the number
/// of its earlier runs with the same `rate()`.
fn create_flaky_package(failure_condition: &str) -> Project {
    let project = create_package(
        r#"
            === lib/tax.dart
            int rate() => 2;
            === test/tax_test.dart
            import 'dart:io';
            @imports
            void main() => test('sometimes', () {
              final log = File(LOG_FILE)..createSync();
              final count = log.readAsLinesSync().where((line) => line == '${rate()}').length;
              log.writeAsStringSync('${rate()}\n', mode: FileMode.append);
              expect(CONDITION, isFalse);
            });"#,
    );
    let log_file = format!("{:?}", project.root.with_file_name("log"));
    project.replace_text("test/tax_test.dart", "LOG_FILE", &log_file);
    project.replace_text("test/tax_test.dart", "CONDITION", failure_condition);
    project
}

with_dart! {
    /// The first mutant fails twice in a row, before the second shows that the test is flaky.
    fn flaky_test_is_named_and_its_earlier_kills_are_retracted() {
        for flags in STRATEGY_FLAGS {
            let project = create_flaky_package("rate() == 3 && count < 2 || rate() == 1 && count == 0");
            let results = run_mutation(&project, flags);
            assert_eq!(results.list_statuses(), ["2 → 3: Survived", "2 → 1: Survived"], "{}", results.output);
            assert!(results.output.contains("\"sometimes\" is flaky"), "{}", results.output);
        }
    }

    fn flaky_test_still_kills_if_it_always_fails_with_mutant() {
        let project = create_flaky_package("rate() == 3 || rate() == 1 && count == 0");
        assert_eq!(run_mutation(&project, &[]).list_statuses(), ["2 → 3: Killed", "2 → 1: Survived"]);
        assert!(project.read_file("../log").matches('3').count() >= 8);
    }

    /// `early` fails in the first three runs of the mutant, which it detects only by the gate's text.
    fn failure_before_mutant_runs_needs_more_than_one_repeat() {
        for flags in STRATEGY_FLAGS {
            let project = create_package(
                r#"
            === lib/tax.dart
            bool ok() => true;
            === test/tax_test.dart
            import 'dart:io';
            @imports
            void main() {
              test('early', () {
                if (!File('lib/tax.dart').readAsStringSync().contains('false')) return;
                final log = File(LOG_FILE)..writeAsStringSync('x', mode: FileMode.append);
                expect(log.lengthSync(), greaterThan(3));
              });
              test('late', ok);
            }"#,
            );
            project.replace_text("test/tax_test.dart", "LOG_FILE", &format!("{:?}", project.root.with_file_name("log")));
            let results = run_mutation(&project, flags);
            results.expect_mutant("true → false: Survived");
            assert!(results.output.contains("\"early\" is flaky"), "{}", results.output);
        }
    }

    fn mutant_that_removes_all_tests_survives() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool isOpen() => true;
            === test/tax_test.dart
            @imports
            void main() { if (isOpen()) test('open', () {}); }"#,
        );
        let results = assert_strategies_agree(&project, ISOLATE_STRATEGY);
        assert_eq!(results.expect_mutant("true → false: Survived")["statusReason"], "no test ran");
    }

    /// Whether such a failure counts depends on when the test runner exits, so only it can decide.
    fn expectation_after_last_test_falls_back_to_test_runner() {
        for delay in [0, 900] {
            let project = create_package(&format!(
                "=== lib/tax.dart\nbool ok() => true;\n=== test/tax_test.dart\n@imports\nvoid main() => test('unawaited', () {{ \
                 final value = ok(); Future.delayed(Duration(milliseconds: {delay}), () => expect(value, isTrue)); }});"
            ));
            let output = run_mutation(&project, &[]).output;
            assert!(output.contains("the test runner for 1 mutant (\"unawaited\" failed after it ended"), "{output}");
        }
    }

    fn package_timeout_decides_whether_delay_kills() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool isQuick() => true;
            === test/tax_test.dart
            @imports
            void main() => test('waits', () => Future<void>.delayed(Duration(seconds: isQuick() ? 0 : 45)));"#,
        );
        for (config, status) in [("", "Killed"), ("timeout: 2m", "Survived"), ("timeout: 2x", "Survived"), ("timeout: none", "Survived")] {
            project.write_file("dart_test.yaml", config);
            run_mutation(&project, &[]).assert_optimized("virtual time").expect_mutant(&format!("true → false: {status}"));
        }
        project.write_file("dart_test.yaml", "timeout: 3s");
        assert_strategies_agree(&project, ISOLATE_STRATEGY).expect_mutant("true → false: Killed");
    }

    /// The test runner's CPU time limit is far below the delay, which takes no CPU time.
    fn slow_test_passes_baseline_and_mutant_under_its_own_timeout() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool isQuick() => true;
            === dart_test.yaml
            timeout: 1s
            === test/tax_test.dart
            @imports
            void main() => test('waits', () => Future<void>.delayed(Duration(seconds: isQuick() ? 2 : 14)),
                timeout: const Timeout.factor(20));"#,
        );
        assert_strategies_agree(&project, ISOLATE_STRATEGY).expect_mutant("true → false: Survived");
    }
}
