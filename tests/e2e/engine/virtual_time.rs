//! Virtual time: tests and mutants that wait for timers or read the clock.

use super::*;

#[track_caller]
fn assert_no_fallback(results: &MutationResults) {
    assert!(!results.output.contains("the test runner"), "{}", results.output);
}

#[track_caller]
fn assert_virtual_time(results: &MutationResults) {
    assert_no_fallback(results.assert_optimized("virtual time"));
}

with_dart! {
    fn future_that_never_completes_kills_mutant() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool isReady() => true;
            === test/tax_test.dart
            import 'dart:async';
            @imports
            void main() => test('waits', () => isReady() ? null : Completer<void>().future, timeout: const Timeout(Duration(seconds: 2)));"#,
        );
        let results = assert_strategies_agree(&project, ISOLATE_STRATEGY);
        results.expect_mutant("true → false: Killed");
        assert_no_fallback(&results);
    }

    fn timeout_followed_by_passing_retry_does_not_kill_mutant() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool isReady() => true;
            === test/tax_test.dart
            import 'dart:async';
            @imports
            var attempts = 0;
            void main() => test('waits', () => isReady() || ++attempts > 1 ? null : Completer<void>().future,
                retry: 1, timeout: const Timeout(Duration(seconds: 2)));"#,
        );
        assert_strategies_agree(&project, ISOLATE_STRATEGY).expect_mutant("true → false: Survived");
    }

    fn tests_that_need_real_time_run_concurrently() {
        let project = create_package(
            r#"
            === lib/tax.dart
            int rate() => 2;
            === test/tax_test.dart
            @imports
            void main() => test('waits', () async {
              DateTime now() => new DateTime.now();
              final start = now();
              await Future<void>.delayed(const Duration(milliseconds: 1500));
              expect(now().difference(start).inMilliseconds, greaterThan(1400));
              expect(rate(), lessThan(3));
            });"#,
        );
        assert_eq!(assert_strategies_agree(&project, ISOLATE_STRATEGY).assert_optimized("oversubscription").list_statuses(), ["2 → 3: Killed", "2 → 1: Survived"]);
    }

    fn virtual_time_preserves_timer_order() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool firesEarly() => true;
            bool shouldCancel() => true;
            bool hasShortPeriod() => true;
            bool hasShortDelay() => true;
            bool skipsLongDelay() => true;
            === test/tax_test.dart
            import 'dart:async';
            @imports
            Duration ms(int count) => Duration(milliseconds: count);
            void main() => test('order', () async {
              final events = <Object>[];
              Timer(ms(firesEarly() ? 150 : 450), () => scheduleMicrotask(() => events.add('first')));
              Timer(ms(300), () => Timer.run(() => events.add('second')));
              final cancellable = Timer(ms(600), () => events.add('cancelled'));
              if (shouldCancel()) cancellable.cancel();
              Timer.periodic(ms(hasShortPeriod() ? 375 : 900), (timer) {
                events.add(timer.tick);
                if (timer.tick == 2) timer.cancel();
              });
              await Future<void>.delayed(ms(hasShortDelay() ? 1200 : 1500));
              if (!skipsLongDelay()) await Future<void>.delayed(ms(9000));
              expect(events, ['first', 'second', 1, 2]);
            }, timeout: const Timeout(Duration(seconds: 4)));"#,
        );
        let killed = "true → false: Killed";
        let results = assert_strategies_agree(&project, ISOLATE_STRATEGY);
        assert_eq!(results.list_statuses(), [killed, killed, killed, "true → false: Survived", killed]);
        assert_virtual_time(&results);
    }

    /// The dry run never compares the times, so it passes even if the clock omits the delay.
    fn clock_read_only_under_mutant_includes_virtual_delay() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool skipsClockCheck() => true;
            bool hasShortDelay() => true;
            === lib/time.dart
            part 'start.dart';
            === test/tax_test.dart
            import 'package:shop/time.dart';
            @imports
            void main() => test('waits', () async {
              final getDuration = start();
              await Future<void>.delayed(Duration(milliseconds: hasShortDelay() ? 300 : 3000));
              expect(skipsClockCheck() || getDuration().inMilliseconds > 250, isTrue);
            }, timeout: const Timeout(Duration(seconds: 2)));"#,
        );
        for (start_body, is_instrumented) in [
            ("final from = DateTime.now(); DateTime? at; return () => (at ?? DateTime.now()).difference(from);", true),
            ("final watch = Stopwatch()..start(); return () => (watch..stop()..start()).elapsed;", true),
            ("const now = DateTime.now; final from = now(); return () => now().difference(from);", true),
            ("now() => new DateTime.now(); final from = now(); return () => now().difference(from);", false),
        ] {
            project.write_file("lib/start.dart", &format!("part of 'time.dart'; Duration Function() start() {{ {start_body} }}"));
            let results = assert_strategies_agree(&project, ISOLATE_STRATEGY);
            assert_eq!(results.list_statuses(), ["true → false: Survived", "true → false: Killed"]);
            if is_instrumented {
                assert_virtual_time(&results);
            } else {
                assert_eq!(results.count_optimized("virtual time"), 0);
            }
        }
    }

    /// The replacement text of the mutant that removes `!` contains its own clock read.
    fn clock_read_in_gate_includes_virtual_delay() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool hasShortDelay() => true;
            bool isEarly(DateTime due) => !DateTime.now().isAfter(due);
            === test/tax_test.dart
            @imports
            void main() => test('waits', () async {
              final due = DateTime.now().add(const Duration(milliseconds: 250));
              await Future<void>.delayed(Duration(milliseconds: hasShortDelay() ? 300 : 3000));
              expect(isEarly(due), isFalse);
            }, timeout: const Timeout(Duration(seconds: 2)));"#,
        );
        assert_virtual_time(&assert_strategies_agree(&project, ISOLATE_STRATEGY));
    }

    fn clock_read_in_external_package_includes_virtual_delay() {
        let project = create_package(
            r#"
            === ../.pub-cache/hosted/example.org/clock-1.0.0/pubspec.yaml
            {name: clock, environment: {sdk: ^3.7.0}}
            === ../.pub-cache/hosted/example.org/clock-1.0.0/lib/clock.dart
            part 'src/time.dart';
            === ../.pub-cache/hosted/example.org/clock-1.0.0/lib/src/time.dart
            part of '../clock.dart';
            Stopwatch start() => Stopwatch()..start();
            === lib/tax.dart
            bool skipsClockCheck() => true;
            bool hasShortDelay() => true;
            === test/tax_test.dart
            import 'package:clock/clock.dart';
            @imports
            void main() => test('waits', () async {
              final watch = start();
              await Future<void>.delayed(Duration(milliseconds: hasShortDelay() ? 300 : 3000));
              expect(skipsClockCheck() || watch.elapsedMilliseconds > 250, isTrue);
            }, timeout: const Timeout(Duration(seconds: 2)));"#,
        );
        let dependency = "dependencies: {clock: {path: ../.pub-cache/hosted/example.org/clock-1.0.0}}";
        project.write_file("pubspec.yaml", &format!("{}\n{dependency}\n", project.read_file("pubspec.yaml")));
        project.resolve_dependencies();
        let results = assert_strategies_agree(&project, ISOLATE_STRATEGY);
        assert_eq!(results.list_statuses(), ["true → false: Survived", "true → false: Killed"]);
        assert_virtual_time(&results);
    }

    fn paused_periodic_stream_keeps_its_schedule() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool shouldPause() => false;
            === test/tax_test.dart
            @imports
            Future<void> pause(int ms) => Future<void>.delayed(Duration(milliseconds: ms));
            void main() => test('ticks', () async {
              var ticks = 0;
              final subscription = Stream<void>.periodic(const Duration(milliseconds: 900)).listen((_) => ticks++);
              for (var step = 0; step < 2; step++) {
                await pause(350);
                if (shouldPause()) subscription..pause()..resume();
              }
              await pause(725);
              await subscription.cancel();
              expect(ticks, 1);
            });"#,
        );
        assert_strategies_agree(&project, "a periodic stream was resumed").assert_optimized("virtual time").expect_mutant("false → true: Survived");
    }

    fn test_progress_resets_timeout_but_timers_do_not() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool isDone() => true;
            bool hasShortDelay() => true;
            === test/tax_test.dart
            @imports
            Future<void> delay(int ms) => Future<void>.delayed(Duration(milliseconds: ms));
            void main() => test('waits', () async {
              while (!isDone()) await delay(100);
              for (var step = 0; step < 3; step++) {
                addTearDown(() => delay(hasShortDelay() ? 1 : 1000));
              }
            }, timeout: const Timeout(Duration(seconds: 2)));"#,
        );
        let results = assert_strategies_agree(&project, ISOLATE_STRATEGY);
        assert_eq!(results.list_statuses(), ["true → false: Killed", "true → false: Survived"]);
        assert!(results.output.contains("the test runner for 1 mutant (\"waits\" ran past"), "{}", results.output);
    }

    /// Together the delays exceed the ten minutes that one run may take.
    fn virtual_delays_count_towards_run_timeout() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool hasShortDelay() => true;
            === test/tax_test.dart
            @imports
            void main() {
              for (var i = 0; i < 100; i++) {
                test('waits $i', () => Future<void>.delayed(Duration(milliseconds: hasShortDelay() ? 1 : 7000)));
              }
            }"#,
        );
        let results = run_mutation(&project, &[]);
        results.expect_mutant("true → false: Timeout");
        assert_virtual_time(&results);
    }
}
