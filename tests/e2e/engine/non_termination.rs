//! Mutants that do not terminate, or that exhaust memory or the stack.

use super::*;
use crate::support::{find_processes, send_signal, wait_until};

with_dart! {
    /// The loop catches every exception, so throwing cannot stop it.
    fn infinite_loop_times_out_without_affecting_other_mutants() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool shouldLoop() => false;
            int rate() {
              while (shouldLoop()) try {} catch (_) {}
              return 0;
            }
            === dart_test.yaml
            timeout: 5s
            === test/tax_test.dart
            @imports
            void main() => test('rate', () => expect(rate(), 0));"#,
        );
        let results = assert_strategies_agree(&project, ISOLATE_STRATEGY);
        results.expect_mutant("0 → 1: Killed");
        assert_eq!(results.expect_mutant("false → true: Timeout")["statusReason"], "a loop repeats its state");
    }

    /// Each mutant starts one finite loop whose own variables repeat.
    fn loop_with_state_outside_its_variables_is_not_a_cycle() {
        let project = create_package(
            r#"
            === lib/tax.dart
            const startsLoop = [false, false, false, false, false];
            === lib/loops.dart
            var total = 0;
            bool step() => ++total == 300000;
            void callImpureFunction() { while (!step()) {} }
            void callCallback(bool Function() isDone) { while (!isDone()) {} }
            void exhaustIterator() { final it = Iterable.generate(300000).iterator; while (it.moveNext()) {} }
            void fillList() { final items = []; while (items.length < 300000) items.add(0); }
            void runShortLoop(_) { var isOpen = true; for (var i = 0; isOpen; i++) isOpen = i < 2; }
            === test/tax_test.dart
            import 'package:shop/loops.dart';
            @imports
            void main() => test('loops', () {
              var count = 0;
              if (startsLoop[0]) callImpureFunction();
              if (startsLoop[1]) callCallback(() => ++count == 300000);
              if (startsLoop[2]) exhaustIterator();
              if (startsLoop[3]) fillList();
              if (startsLoop[4]) Iterable.generate(300000).forEach(runShortLoop);
            });"#,
        );
        let mut statuses = run_mutation(&project, &[]).list_statuses();
        statuses.retain(|status| status.starts_with("false"));
        assert_eq!(statuses, ["false → true: Survived"; 5]);
    }

    fn loop_outside_gate_is_limited_through_calls_into_gate() {
        let project = create_package(
            r#"
            === lib/tax.dart
            import 'iterables.dart';
            bool shouldContinue() => false;
            Iterable<int> takePrefix(Iterable<int> values) => takeWhile(values, (_) => shouldContinue());
            class StepIterator implements Iterator<int> {
              get current => hashCode;
              bool moveNext() => shouldContinue();
            }
            === lib/iterables.dart
            Iterable<int> takeWhile(Iterable<int> values, bool Function(int) test) => values.takeWhile(test);
            === test/tax_test.dart
            @imports
            void main() {
              var iterationCount = 0;
              // Throws only if the iteration limit does not end the loop.
              void countIteration(_) => ++iterationCount < 600000000 ? null : throw 'too many';
              test('ends', () {
                takePrefix(Iterable.generate(1 << 40)).forEach(countIteration);
              });
            }"#,
        );
        let assert_iteration_limit = || {
            let results = run_mutation(&project, &[]);
            assert_eq!(results.expect_mutant("false → true: Timeout")["statusReason"], "a loop did not terminate");
        };
        assert_iteration_limit();
        // `moveNext` counts as an iteration, so it reaches the limit before calls alone would.
        project.replace_text("test/tax_test.dart", "600000000", "60000000");
        project.replace_text("test/tax_test.dart", "takePrefix(Iterable.generate(1 << 40)).forEach(countIteration)", "while (StepIterator().moveNext()) countIteration(0)");
        assert_iteration_limit();
    }

    fn finite_loops_beyond_iteration_limit_get_their_real_status() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool counts() => false;
            bool folds() => false;
            bool drains() => false;
            int countUp(int n, int zero, int one) { for (var i = zero; ; i += one) { if (i == n) return i; } }
            int fold(int n, int zero) => Iterable.generate(n, (i) => i).fold(zero, (sum, _) => sum);
            void drain(List<void> items) { while (items.isNotEmpty) items.removeLast(); }
            === test/tax_test.dart
            import 'dart:typed_data';
            @imports
            void main() => test('loops', () {
              if (counts()) expect(countUp(60000000, 0, 1), 0);
              if (folds()) fold(20000000, 0);
              if (drains()) drain(List.of(Uint8List(12000000)));
            });"#,
        );
        let results = run_mutation(&project, &[]);
        assert_eq!(results.list_statuses()[..3], ["false → true: Killed", "false → true: Survived", "false → true: Survived"]);
        assert!(!results.output.contains("the test runner"), "{}", results.output);
    }

    /// The first loop diverges, and the second would converge only after hours.
    fn loop_without_timely_progress_ends_at_iteration_limit() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool diverges() => false;
            bool isHuge() => false;
            void iterate(int n, int zero, int step) { for (var i = zero; i < n; i += step) {} }
            === test/tax_test.dart
            @imports
            void main() => test('loops', () {
              if (diverges()) iterate(1, 0, -1);
              if (isHuge()) iterate(1 << 50, 0, 1);
            });"#,
        );
        let results = run_mutation(&project, &[]);
        for mutant in &results.mutants[..2] {
            assert_eq!(mutant["statusReason"], "a loop did not terminate");
        }
    }

    fn killed_compiler_is_restarted() {
        let project = create_package(&format!("=== lib/tax.dart\nint rate() => 0;\n=== test/tax_test.dart\n{IMPORTS}main() => test('', () => expect(rate(), 0));"));
        std::thread::scope(|scope| {
            let run = scope.spawn(|| run_mutation(&project, &[]));
            wait_until("the compiler runs", || {
                let compiler = find_processes(&project.root).into_iter().find(|(_, command_line)| command_line.contains("--output-dill=output.dill"));
                compiler.map(|(pid, _)| send_signal(pid, libc::SIGKILL)).is_some()
            });
            let results = run.join().unwrap();
            assert!(results.output.contains(ISOLATE_STRATEGY), "{}", results.output);
            results.expect_mutant("0 → 1: Killed");
        });
    }

    fn test_runner_killed_once_does_not_kill_mutant() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool ok() => true;
            === test/tax_test.dart
            import 'dart:io';
            @imports
            void main() => test('is killed once', () {
              if (ok() || File(MARKER_FILE).existsSync()) return;
              File(MARKER_FILE).createSync();
              Process.killPid(pid, ProcessSignal.sigkill);
            });"#,
        );
        let marker_file = format!("{:?}", project.root.with_file_name("marker"));
        project.write_file("test/tax_test.dart", &project.read_file("test/tax_test.dart").replace("MARKER_FILE", &marker_file));
        run_mutation(&project, &["--one-by-one"]).expect_mutant("true → false: Survived");
    }

    fn memory_limit_ends_one_vm_without_affecting_other_mutants() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool isDone() => true;
            int rate() => 0;
            === test/tax_test.dart
            import 'dart:typed_data';
            @imports
            void main() => test('allocates', () {
              final buffers = <Object>[];
              for (final stop = isDone(); !stop;) {
                buffers.add(Uint64List(1 << 20)..fillRange(0, 1 << 20, 1));
              }
              expect(rate(), 0);
            });"#,
        );
        let results = assert_strategies_agree(&project, ISOLATE_STRATEGY);
        results.expect_mutant("true → false: Timeout");
        results.expect_mutant("0 → 1: Killed");
        assert!(results.output.contains("the test runner for 1 mutant (the VM reached its memory limit"), "{}", results.output);
    }

    fn slow_loop_and_stack_overflow_are_not_timeouts() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool isLarge() => false;
            bool shouldRecurse() => false;
            int countItems(int n) => [for (final i in Iterable<int>.generate(n)) identity(i)].length;
            int identity(int i) => i;
            === test/tax_test.dart
            @imports
            int recurse() => shouldRecurse() ? recurse() + 1 : 0;
            void main() => test('ends', () => countItems(isLarge() ? 2000000 : 1) + recurse());"#,
        );
        let results = assert_strategies_agree(&project, ISOLATE_STRATEGY);
        results.expect_mutant("false → true: Survived");
        results.expect_mutant("false → true: Killed");
    }

    /// Mutant schemata use a second stack frame per call.
    fn recursion_has_same_stack_depth_as_under_test_runner() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool isCached() => true;
            int recurse(List<void> items) {
              if (items.isEmpty || isCached()) return items.length;
              try {
                return recurse(items..removeLast());
              } catch (_) {
                return items.hashCode;
              }
            }
            === test/tax_test.dart
            @imports
            void main() => test('recurses', () {
              expect(recurse([for (var i = 0; i < 7000; i++) i]), anyOf(0, 7000));
            });"#,
        );
        let results = assert_strategies_agree(&project, ISOLATE_STRATEGY);
        results.expect_mutant("true → false: Survived");
        assert!(!results.output.contains("the test runner"), "{}", results.output);
    }

    /// 60 million iterations exceed the limit of the test `light`, but not that of `heavy`, which
    /// runs 500,000 without a mutant.
    fn iteration_limit_scales_with_dry_run_count_of_each_test() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool extendsLight() => false;
            bool extendsHeavy() => false;
            int iterate(int n) => [for (var i = n; i.isNegative; i += one) ...[]].length;
            final one = 'a'.length;
            === test/tax_test.dart
            @imports
            void main() {
              test('light', () => iterate(extendsLight() ? -60000000 : -1));
              test('heavy', () => iterate(extendsHeavy() ? -60000000 : -500000));
            }"#,
        );
        let statuses = run_mutation(&project, &[]).list_statuses();
        assert_eq!(statuses[..2], ["false → true: Timeout", "false → true: Survived"]);
    }

    fn exponential_recursion_without_cache_terminates() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool isCached() => true;
            final identity = (int n) => n;
            int callIdentity(int n) => identity(n);
            === test/tax_test.dart
            @imports
            int fib(int n) => callIdentity(n) < 2 ? n : fib(n - 1) + fib(n - 2);
            void main() => test('fib', () => expect(isCached() ? 3524578 : fib(33), 3524578));"#,
        );
        assert_strategies_agree(&project, ISOLATE_STRATEGY).expect_mutant("true → false: Survived");
    }
}
