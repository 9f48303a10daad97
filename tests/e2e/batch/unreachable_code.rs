//! Coverage of code that no ordinary test reaches, as the real Dart VM reports it.

use crate::support::{Project, has_dart};

const SOURCES: &str = "\
=== lib/tax.dart
enum Plan {
  free(0),
  paid(490);

  const Plan(this.cents);
  final int cents;
}

class Vat {
  Vat._();
  static int compute(int cents) {
    assert(
      cents >= 0,
      'negative: $cents',
    );
    return cents ~/ 5;
  }
}

abstract class Names {
  Names._();
  static String parseMonth(String period) {
    final [_, month] = period.split('-');
    return month;
  }
}

extension type Cents(int value) {
  Cents.zero() : value = 0;
}

external int readRate();

int computeFee(Plan plan) {
  switch (plan) {
    case Plan.free:
      return 0;
    case Plan.paid:
      return plan.cents;
    default:
      throw ArgumentError(plan);
  }
}

int computeDiscount(Plan? plan) {
  return switch (plan) {
    Plan.free => 0,
    Plan.paid => 1,
    _ => 2,
  };
}
=== test/tax_test.dart
import 'package:shop/tax.dart';
import 'package:test/test.dart';

void main() => test('tax', () {
  expect(Vat.compute(10), 2);
  expect(Names.parseMonth('2026-03'), '03');
  expect(Plan.values.map(computeFee).toList(), [0, 490]);
  expect(Plan.values.map(computeDiscount).toList(), [0, 1]);
});
";

#[test]
fn only_reachable_code_is_reported_and_its_advice_works() {
    if !has_dart() {
        return;
    }
    let project = Project::new(SOURCES);
    project.resolve_dependencies();
    let command = "test --file lcov.info -- dart test --coverage-path=lcov.info --branch-coverage";
    let arguments: Vec<&str> = command.split(' ').collect();
    project.run_dart(&arguments[5..]).assert_exit_code(0);
    let output = project.run_batch_json(&["lcov", "--file", "lcov.info"]).assert_exit_code(1);
    assert_eq!(
        output.list_findings(),
        ["line-uncovered lib/tax.dart:14", "branch-uncovered lib/tax.dart:49"]
    );
    output.assert_output_contains("assert message").assert_output_contains("matches no other case");

    let added_expectations = "expect(computeDiscount(null), 2);\n\
                              expect(() => Vat.compute(-1), throwsA(isA<AssertionError>()));\n});";
    project.replace_text("test/tax_test.dart", "});", added_expectations);
    project.run_batch(&arguments).assert_exit_code(0);
}
