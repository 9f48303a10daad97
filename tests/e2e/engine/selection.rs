//! Test selection changes no status: a mutant runs every test of each file that covers it,
//! unless the tests are independent.

use serde_json::json;

use super::*;

/// For packages whose slow test would make a selection worthwhile.
#[track_caller]
fn assert_selection_refused(project: &Project) -> MutationResults {
    let results = assert_strategies_agree(project, ISOLATE_STRATEGY);
    assert_eq!(results.assert_optimized("mutant schemata").count_optimized("test selection"), 0);
    results
}

with_dart! {
    fn only_covering_tests_run_if_tests_are_independent() {
        let project = create_package(
            r#"
            === lib/tax.dart
            int rate() => 2;
            int unused() => 0;
            === test/tax_test.dart
            @imports
            void main() {
              @slow
              test('weak', rate);
              test('strong', () => expect(rate(), lessThan(3)));
            }"#,
        );
        let results = assert_strategies_agree(&project, ISOLATE_STRATEGY);
        assert_eq!(results.count_optimized("test selection"), 2);
        results.expect_mutant("2 → 1: Survived");
        results.expect_mutant("0 → 1: NoCoverage");
        let killed = results.expect_mutant("2 → 3: Killed");
        assert_eq!(killed["killedBy"], json!(["test/tax_test.dart#2"]));
        assert_eq!(killed["coveredBy"], json!(["test/tax_test.dart#1", "test/tax_test.dart#2"]));
        let reported_test = &project.read_json(REPORT)["testFiles"]["test/tax_test.dart"]["tests"][2];
        assert_eq!((&reported_test["id"], &reported_test["name"]), (&killed["killedBy"][0], &json!("strong")));
    }

    fn coverage_is_that_of_each_mutant() {
        let project = create_package(
            r#"
            === lib/tax.dart
            String rate(bool isFree, bool isLate) {
              if (isFree) return 'free';
              return isLate ? 'late' : 'full';
            }
            === test/tax_test.dart
            @imports
            void main() {
              test('free', () => rate(true, false));
              test('full', () => rate(false, false));
            }"#,
        );
        let results = run_mutation(&project, &[]);
        assert_eq!(results.expect_mutant("'free' → '': Survived")["coveredBy"], json!(["test/tax_test.dart#0"]));
        assert_eq!(results.expect_mutant("'full' → '': Survived")["coveredBy"], json!(["test/tax_test.dart#1"]));
        assert_eq!(results.expect_mutant("'late' → '': NoCoverage")["coveredBy"], json!([]));
    }

    fn selection_keeps_test_that_reads_lazily_initialized_value() {
        let project = create_package(
            r#"
            === lib/tax.dart
            int compute() => 0;
            final rate = compute();
            === test/tax_test.dart
            @imports
            void main() {
              test('computes', () => rate);
              @slow
              test('checks', () => expect(rate, 0));
            }"#,
        );
        assert_selection_refused(&project).expect_mutant("0 → 1: Killed");
    }

    fn selection_keeps_earlier_test_that_sets_global_state() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool prepare() => true;
            === test/tax_test.dart
            @imports
            var ready = false;
            void main() {
              test('prepares by hand', () => ready = true);
              @slow
              test('needs it', () => expect(prepare() || ready, isTrue));
            }"#,
        );
        assert_selection_refused(&project).expect_mutant("true → false: Survived");
    }

    fn selection_keeps_earlier_test_that_mutates_shared_object() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool skips() => true;
            === test/tax_test.dart
            @imports
            void main() {
              final cart = StringBuffer();
              test('fills', () => cart.write('a'));
              @slow
              test('needs it', () => expect(skips() || cart.isNotEmpty, isTrue));
            }"#,
        );
        assert_selection_refused(&project).expect_mutant("true → false: Survived");
    }

    fn selection_keeps_test_that_prepares_argument_of_helper() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool isFrozen(List<bool> flags) => flags.followedBy([false]).elementAt(0);
            === test/tax_test.dart
            @imports
            void declareTests(List<bool> flags) {
              test('prepares', () => flags.add(false));
              @slow
              test('is not frozen', () => expect(isFrozen(flags), isFalse));
            }
            void main() => declareTests([]);"#,
        );
        assert_selection_refused(&project).expect_mutant("false → true: Survived");
    }

    fn timer_failure_during_later_test_kills_mutant() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool ok() => true;
            === test/tax_test.dart
            import 'dart:async';
            @imports
            void main() {
              test('starts it', () { if (!ok()) Timer(const Duration(milliseconds: 100), () => throw 'late'); });
              @slow
              test('waits', () => Future<void>.delayed(const Duration(milliseconds: 150)));
            }"#,
        );
        assert_strategies_agree(&project, "failed after it ended").assert_optimized("test selection").expect_mutant("true → false: Killed");
    }
}
