//! Mutant schemata and file copies must have the static types and the behaviour of the mutant
//! compiled alone.

use super::*;

with_dart! {
    fn constants_are_mutated_in_file_copies() {
        let project = create_package(
            r#"
            === lib/tax.dart
            const free = 0;
            const names = {free: true, 1: null};
            enum Zone { home(0); const Zone(this.fee); final int fee; }
            int fee([int extra = 0]) => extra;
            === lib/shop.dart
            export 'tax.dart';
            === test/tax_test.dart
            import 'package:shop/shop.dart';
            @imports
            void main() => test('defaults', () {
              expect(fee(), Zone.home.fee);
              expect(names, hasLength(2));
            });"#,
        );
        let results = assert_strategies_agree(&project, ISOLATE_STRATEGY);
        results.assert_optimized("file copies");
        results.expect_mutant("0 → 1: CompileError");
        results.expect_mutant("0 → 1: Killed");
        results.expect_mutant("true → false: Survived");
    }

    fn constants_and_initializers_need_no_file_copies() {
        let project = create_package(
            r#"
            === lib/tax.dart
            const free = 0;
            final num half = free / one;
            class Box {
              Box(int a) : size = a + a;
              final int size;
              toJson() => -size;
            }
            final one = 'a'.length;
            === test/tax_test.dart
            @imports
            void main() => test('values', () {
              expect([free, '$half', Box(2).toJson()], [0, '0.0', isNotNull]);
            });"#,
        );
        let results = assert_strategies_agree(&project, ISOLATE_STRATEGY);
        assert_eq!(results.count_optimized("file copies"), 0, "{}", results.output);
        results.expect_mutant("/ → *: Killed");
        results.expect_mutant("-size → size: Survived");
    }

    fn schemata_keep_static_types_of_each_mutant() {
        let project = create_package(
            r#"
            === lib/tax.dart
            int square(int a) => a * a;
            Type getProductType(int a) => [a * a].runtimeType;
            int getLength(String? s) => s == null ? s.hashCode : s.length;
            === test/tax_test.dart
            @imports
            void main() => test('types', () => expect(getProductType(1), List<int>));"#,
        );
        let results = assert_strategies_agree(&project, ISOLATE_STRATEGY);
        results.assert_optimized("mutant schemata");
        results.expect_mutant("* → /: CompileError");
        results.expect_mutant("* → /: Killed");
        results.expect_mutant("== → !=: CompileError");
    }

    fn schemata_keep_scopes_and_function_kinds() {
        let project = create_package(
            r#"
            === lib/tax.dart
            class Counter {
              var total = 0;
              set add(int a) => total += a;
              Future<void> negate() async => total = -total;
              Iterable<int> doubleTotal(int a) sync* {
                final a = total;
                yield a + a;
              }
            }
            === test/tax_test.dart
            @imports
            void main() => test('counter', () async {
              final counter = Counter()..add = 2;
              await counter.negate();
              expect(counter.doubleTotal(9), [-4]);
            });"#,
        );
        let results = assert_strategies_agree(&project, ISOLATE_STRATEGY);
        results.assert_optimized("mutant schemata");
        results.expect_mutant("+= → -=: Killed");
        results.expect_mutant("-total → total: Killed");
        results.expect_mutant("+ → -: Killed");
    }

    /// A schema that awaited the mutated body would complete one microtask later.
    fn async_schema_completes_in_same_microtask() {
        let project = create_package(
            r#"
            === lib/tax.dart
            Future<bool> isReady() async => true;
            void logAfter(Future<void> first, List<bool> log) async {
              await first;
              log.add(true);
            }
            === test/tax_test.dart
            @imports
            void main() => test('order', () async {
              final log = <Object>[];
              isReady().then((_) => log.add('ready'));
              await Future.microtask(() => log.add('later'));
              expect(log.first, 'ready');
              final dynamic dynamicLogAfter = logAfter;
              expect(dynamicLogAfter(Future<void>.value(), <bool>[]), isA<Future<void>>());
            });"#,
        );
        let results = assert_strategies_agree(&project, ISOLATE_STRATEGY);
        results.assert_optimized("mutant schemata");
        results.expect_mutant("true → false: Survived");
    }

    /// The schema cannot name a return type that is inherited, or that a parameter shadows.
    fn schemata_support_inherited_or_shadowed_return_types() {
        let project = create_package(
            r#"
            === lib/tax.dart
            class Box<T> {
              Box(int? size) : size = size! {
                full = size.isEven;
              }
              factory Box.of(int size) => Box(size * size);
              final int size;
              late bool full;
              @override
              get hashCode => size * size;
            }
            num negate(num num) => -num;
            === test/tax_test.dart
            @imports
            void main() => test('box', () {
              expect(Box<String>.of(2).runtimeType, Box<String>);
              expect([Box(2).full, Box(3).hashCode, negate(1)], [true, 9, -1]);
            });"#,
        );
        let results = assert_strategies_agree(&project, ISOLATE_STRATEGY);
        results.assert_optimized("mutant schemata");
        assert_eq!(results.list_statuses().iter().filter(|status| *status == "* → /: CompileError").count(), 2);
        results.expect_mutant("-num → num: Killed");
    }

    /// The program runs despite the errors, which different compiler phases report.
    fn compile_error_does_not_affect_other_mutants_in_batch() {
        let project = create_package(
            r#"
            === lib/tax.dart
            int rate(int a, bool b) {
              const sizes = {0, 1};
              final sign = switch (b) { true => sizes.length, false => a };
              return sign * a;
            }
            === test/tax_test.dart
            @imports
            void main() => test('rate', () => expect(rate(3, true), 6));"#,
        );
        let results = assert_strategies_agree(&project, ISOLATE_STRATEGY);
        results.assert_optimized("mutant schemata");
        results.expect_mutant("0 → 1: CompileError");
        results.expect_mutant("* → /: CompileError");
        results.expect_mutant("1 → 2: Survived");
    }

    /// The other mutants' bodies also assign `a`, and a mutated body may end without returning a
    /// value.
    fn compile_status_does_not_depend_on_other_schemata() {
        let project = create_package(
            r#"
            === lib/tax.dart
            int getHash(bool b) {
              while (true) {
                return b.hashCode;
              }
            }
            Object capture(Object a, Object b) {
              if (identical(a, b)) {
                a = b;
              }
              return () => a;
            }
            === test/tax_test.dart
            @imports
            void main() => test('runs', () => expect([getHash(true), capture(1, 2)], isNotEmpty));"#,
        );
        let results = assert_strategies_agree(&project, ISOLATE_STRATEGY);
        results.assert_optimized("mutant schemata");
        results.expect_mutant("true → false: CompileError");
        results.expect_mutant("{ → {}: NoCoverage");
    }

    /// A compile error attributed to the wrong mutant would hide a survivor.
    fn lone_carriage_returns_do_not_shift_compile_errors() {
        let project = create_package(
            r#"
            === test/tax_test.dart
            @imports
            void main() => test('runs', () => f(2, 'a'));"#,
        );
        let gate = "//a\n//a\n//a\n//a\nString f(\n  int a,\n  String s,\n) => a > 1 ? s + s : s;\n";
        let collect_statuses = |gate: &str| -> Vec<Value> {
            project.write_file("lib/tax.dart", gate);
            run_mutation(&project, &[]).mutants.iter().map(|mutant| mutant["status"].clone()).collect()
        };
        assert_eq!(collect_statuses(&gate.replacen('\n', "\r", 3)), collect_statuses(gate));
    }

    fn part_file_is_instrumented_for_coverage_and_iteration_limit() {
        let project = create_package(
            r#"
            === lib/tax.dart
            part of 'shop.dart';
            const shouldLoop = false;
            bool unused() => true;
            void runLoop() { while (shouldLoop) {} }
            === lib/shop.dart
            part 'tax.dart';
            === test/tax_test.dart
            import 'package:shop/shop.dart';
            import 'package:test/test.dart';
            void main() => test('ends', runLoop);"#,
        );
        let results = run_mutation(&project, &[]);
        results.expect_mutant("true → false: NoCoverage");
        assert_eq!(results.expect_mutant("false → true: Timeout")["statusReason"], "a loop repeats its state");
    }

    fn schemata_support_part_files_byte_order_marks_and_name_clashes() {
        let project = create_package(
            r#"
            === lib/tax.dart
            part of 'shop.dart';
            int rate() => 0;
            === lib/shop.dart
            part 'tax.dart';
            === test/tax_test.dart
            import 'package:shop/shop.dart';
            import 'package:test/test.dart';
            import '../lib/shop.dart' as relative;
            void main() => test('one gate', () => expect(rate(), relative.rate()));"#,
        );
        let results = assert_strategies_agree(&project, ISOLATE_STRATEGY);
        results.assert_optimized("mutant schemata");
        results.expect_mutant("0 → 1: Survived");
        project.write_files(&format!("=== test/tax_test.dart\n{IMPORTS}main() => test('', () => expect(rate(), 0));"));
        for gate in ["\u{feff}int rate() => 0;\r\n", "int rate([$dartGates]) => 0;"] {
            project.write_file("lib/tax.dart", gate);
            assert_strategies_agree(&project, ISOLATE_STRATEGY).expect_mutant("0 → 1: Killed");
        }
    }
}
