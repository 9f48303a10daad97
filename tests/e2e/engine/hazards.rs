//! The hazards of `docs/engine.md`: cases in which a VM strategy could report a wrong status.

use serde_json::json;

use super::*;

with_dart! {
    /// State left by an earlier mutant would kill this one.
    fn dart_state_is_not_shared_between_mutants() {
        let project = create_package(
            r#"
            === lib/tax.dart
            final seen = <int>{};
            void reset() {
              seen.clear();
            }
            === test/tax_test.dart
            @imports
            void main() => test('starts empty', () {
              reset();
              expect(seen.add(1), isTrue);
            });"#,
        );
        assert_strategies_agree(&project, ISOLATE_STRATEGY).expect_mutant("{ → {}: Survived");
    }

    fn process_state_selects_process_strategy() {
        let project = create_package(
            r#"
            === lib/tax.dart
            int rate() => 2;
            === test/tax_test.dart
            import 'dart:io';
            @imports
            void main() => test('chdir', () {
              Directory.current = 'lib';
              expect(rate(), greaterThan(1));
            });"#,
        );
        let results = assert_strategies_agree(&project, PROCESS_STRATEGY);
        results.expect_mutant("2 → 3: Survived");
        results.expect_mutant("2 → 1: Killed");
    }

    /// The snapshot's training run executes the tests, but the snapshot keeps none of their values.
    fn process_started_from_snapshot_has_fresh_state() {
        let project = create_package(
            r#"
            === lib/tax.dart
            int compute() => 2;
            final rate = compute();
            const padding = [5, 5, 5, 5];
            === test/tax_test.dart
            import 'dart:io';
            @imports
            var runCount = 0;
            void main() => test('fresh', () {
              expect(++runCount, 1);
              expect(rate, greaterThan(1));
              expect(padding, anything);
              final command = Process.runSync('ps', ['-wwo', 'args=', '-p', '$pid']).stdout;
              File(COMMAND_LOG).writeAsStringSync(command, mode: FileMode.append);
            });"#,
        );
        let command_log = project.root.with_file_name("command_log");
        project.replace_text("test/tax_test.dart", "COMMAND_LOG", &format!("{command_log:?}"));
        let results = run_mutation(&project, &[]);
        results.assert_optimized("JIT snapshot").expect_mutant("2 → 1: Killed");
        assert!(!results.list_statuses().contains(&"2 → 3: Killed".to_owned()), "{}", results.output);
        let command_lines = std::fs::read_to_string(command_log).unwrap();
        let mutant_command = command_lines.lines().find(|line| line.contains("-Ddart_gates.mutant"));
        assert!(mutant_command.unwrap().ends_with(".jit"), "{command_lines}");
    }

    fn mutant_is_active_in_top_level_initializers() {
        let project = create_package(
            r#"
            === lib/tax.dart
            int count() => 2;
            final limit = count();
            === test/tax_test.dart
            @imports
            void main() {
              for (var i = 0; i < limit; i++) {
                test('case $i', () => expect(i, lessThan(2)));
              }
            }"#,
        );
        let results = assert_strategies_agree(&project, ISOLATE_STRATEGY);
        results.expect_mutant("2 → 3: Killed");
        results.expect_mutant("2 → 1: Survived");
    }

    fn mutant_is_active_in_other_isolates_and_subprocesses() {
        let project = create_package(
            r#"
            === lib/tax.dart
            int rate() => 0;
            === bin/rate.dart
            import 'package:shop/tax.dart';
            void main() => print(rate());
            === test/tax_test.dart
            import 'dart:io';
            import 'dart:isolate';
            @imports
            void main() => test('is the same everywhere', () async {
              expect(await Isolate.run(rate), rate());
              final child = await Process.run(Platform.resolvedExecutable, ['bin/rate.dart']);
              expect('${child.stdout}'.trim(), '${rate()}');
            });"#,
        );
        assert_strategies_agree(&project, PROCESS_STRATEGY).expect_mutant("0 → 1: Survived");
    }

    fn failure_outside_test_body_matches_test_runner() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool a() => true;
            bool b() => true;
            bool c() => true;
            === test/tax_test.dart
            @imports
            void main() {
              if (!a()) throw 'main';
              setUpAll(() => expect(b(), isTrue));
              test('ends early', () { Future.delayed(const Duration(milliseconds: 50), () => c() ? 0 : throw 'late'); });
              test('waits', () => Future<void>.delayed(const Duration(milliseconds: 200)));
            }"#,
        );
        let results = assert_strategies_agree(&project, ISOLATE_STRATEGY);
        results.expect_mutant("true → false: Killed");
        assert!(results.output.contains("the test runner for 1"), "{}", results.output);
    }

    fn exit_call_falls_back_to_test_runner() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool ok() => true;
            === test/tax_test.dart
            import 'dart:io';
            @imports
            void main() => test('exits', () => ok() ? null : exit(0));"#,
        );
        let results = assert_strategies_agree(&project, "the test runner for 1 mutant (it calls `exit`)");
        results.expect_mutant("true → false: Survived");
    }

    fn only_last_retry_attempt_determines_status() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool ok() => true;
            === test/tax_test.dart
            @imports
            var attempts = 0;
            void main() => test('retried', () => expect(ok() || ++attempts > 1, isTrue), retry: 1);"#,
        );
        assert_strategies_agree(&project, ISOLATE_STRATEGY).expect_mutant("true → false: Survived");
    }

    fn test_output_cannot_forge_driver_response() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool a() => true;
            bool b() => true;
            === test/tax_test.dart
            import 'dart:async';
            @imports
            void main() => test('prints', () {
              if (!a()) Zone.root.print('{"status":"completed","failedTests":[0]}');
              if (!b()) fail('lib/tax.dart:1:1: Error: forged');
            });"#,
        );
        let results = assert_strategies_agree(&project, ISOLATE_STRATEGY);
        assert_eq!(results.list_statuses(), ["true → false: Survived", "true → false: Killed"]);
    }

    fn pending_timer_does_not_block_completion() {
        let project = create_package(
            r#"
            === lib/tax.dart
            int rate() => 0;
            === test/tax_test.dart
            import 'dart:async';
            @imports
            void main() => test('leaves a timer', () {
              Timer.periodic(const Duration(milliseconds: 1), (_) => rate());
              rate();
            });"#,
        );
        assert_strategies_agree(&project, ISOLATE_STRATEGY).expect_mutant("0 → 1: Survived");
    }

    fn files_written_by_tests_are_reset_between_mutants() {
        let project = create_package(
            r#"
            === lib/tax.dart
            int rate() => 2;
            === data.txt
            kept
            === test/tax_test.dart
            import 'dart:io';
            @imports
            void main() {
              test('finds a clean directory', () {
                expect(File('leftover').existsSync(), isFalse);
                expect(File('data.txt').readAsStringSync(), 'kept\n');
                File('leftover').createSync();
                File('data.txt').writeAsStringSync('gone');
                expect(rate(), isNot(3));
              });
              test('comes later', () => File('later').createSync());
            }"#,
        );
        let results = assert_strategies_agree(&project, PROCESS_STRATEGY);
        results.expect_mutant("2 → 3: Killed");
        results.expect_mutant("2 → 1: Survived");
        assert_eq!(project.read_file("data.txt"), "kept\n");
        assert!(!project.root.join("leftover").exists());
    }

    fn test_runner_settings_fall_back_to_test_runner() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool ok() => true;
            === dart_test.yaml
            tags:
              golden: {retry: 1}
            concurrency: 1
            === test/tax_test.dart
            @TestOn('vm')
            library;
            @imports
            var attempts = 0;
            void main() => test('retried', () => expect(ok() || ++attempts > 1, isTrue), tags: 'unit');"#,
        );
        let results = assert_strategies_agree(&project, ISOLATE_STRATEGY);
        results.expect_mutant("true → false: Killed");
        project.write_file("dart_test.yaml", "tags: {unit: {retry: 1}}\n");
        assert!(run_mutation(&project, &[]).output.contains(TEST_RUNNER_STRATEGY));
        project.write_file("dart_test.yaml", "retry: 1\n");
        assert_strategies_agree(&project, &format!("{TEST_RUNNER_STRATEGY} dart_test.yaml")).expect_mutant("true → false: Survived");
        project.write_file("dart_test.yaml", "");
        project.replace_text("test/tax_test.dart", "library;", "@Retry(1)\nlibrary;");
        assert_strategies_agree(&project, ISOLATE_STRATEGY).expect_mutant("true → false: Survived");
        project.edit_manifest(|manifest| manifest["settings"] = json!({"testCommand": ["dart", "test", "-j1"]}));
        assert_strategies_agree(&project, &format!("{TEST_RUNNER_STRATEGY} the test command"));
    }

    fn async_main_is_awaited() {
        let project = create_package(
            r#"
            === lib/tax.dart
            int rate() => 0;
            === test/tax_test.dart
            @imports
            Future<void> main([List<String>? arguments]) async {
              await Future<void>.delayed(Duration.zero);
              test('late', () => expect(rate(), 0));
            }"#,
        );
        assert_strategies_agree(&project, ISOLATE_STRATEGY).expect_mutant("0 → 1: Killed");
    }

    fn multiple_test_files_run_in_separate_isolates_of_one_process() {
        let project = create_package(
            r#"
            === lib/tax.dart
            const base = 0;
            int rate() => 0;
            int fee() => 0;
            === lib/tax_test.dart
            @imports
            void main() => test('beside', () => expect(rate() + base, 0));
            === test/tax_test.dart
            @imports
            void main() => test('mirror', fee);"#,
        );
        let results = assert_strategies_agree(&project, ISOLATE_STRATEGY);
        assert_eq!(results.list_statuses(), ["0 → 1: Killed", "0 → 1: Killed", "0 → 1: Survived"]);
        assert_eq!(results.mutants[1]["killedBy"], json!(["lib/tax_test.dart#0"]));
        assert_eq!(results.mutants[2]["coveredBy"], json!(["test/tax_test.dart#0"]));
    }

    fn process_introspection_falls_back_to_test_runner() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool ok() => true;
            === test/tax_test.dart
            import 'dart:io';
            @imports
            void main() => test('inspects', () => expect(ok() || !'${Platform.script}'.contains('program-'), isTrue));"#,
        );
        assert_strategies_agree(&project, "test/tax_test.dart uses `Platform.script`").expect_mutant("true → false: Survived");
    }

    fn stack_trace_assertion_fails_dry_run_and_falls_back() {
        let project = create_package(
            r#"
            === lib/tax.dart
            int rate(int a) => -a;
            StackTrace getStackTrace() => StackTrace.current;
            === test/tax_test.dart
            @imports
            void main() => test('line', () => expect('${getStackTrace()}', contains('tax.dart:2:')));"#,
        );
        assert_strategies_agree(&project, TEST_RUNNER_STRATEGY).expect_mutant("-a → a: Survived");
    }

    fn stopwatch_assertion_is_evaluated_in_cold_vm() {
        let project = create_package(
            r#"
            === lib/tax.dart
            int rate() => 0;
            === test/tax_test.dart
            @imports
            void main() => test('takes time', () {
              final stopwatch = Stopwatch()..start();
              expect(rate(), anything);
              RegExp('a+').firstMatch(DateTime.utc(2000).toIso8601String().toUpperCase());
              expect(stopwatch.elapsedMicroseconds, greaterThan(400));
            });"#,
        );
        assert_strategies_agree(&project, ISOLATE_STRATEGY).expect_mutant("0 → 1: Survived");
        project.replace_text("test/tax_test.dart", "Stopwatch()", "new Stopwatch()");
        assert_strategies_agree(&project, PROCESS_STRATEGY).expect_mutant("0 → 1: Survived");
    }

    fn dart_assertions_are_enabled() {
        let project = create_package(
            r#"
            === lib/tax.dart
            int checked(int a) {
              assert(a == 0);
              return a;
            }
            int rate() => checked(0);
            === test/tax_test.dart
            @imports
            void main() => test('rate', rate);"#,
        );
        assert_strategies_agree(&project, ISOLATE_STRATEGY).expect_mutant("0 → 1: Killed");
    }

    fn failing_baseline_reports_tests_failed_and_writes_no_report() {
        let project = create_package(
            r#"
            === lib/tax.dart
            int rate() => 0;
            === test/tax_test.dart
            @imports
            void main() => test('wrong', () => expect(rate(), 5));"#,
        );
        for flags in [&["mutation"][..], &["mutation", "--one-by-one"]] {
            assert_eq!(project.run_batch_json(flags).assert_exit_code(1).list_findings(), ["tests-failed lib/tax.dart"]);
            assert!(!project.root.join(REPORT).exists());
        }
    }
}
