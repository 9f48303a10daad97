//! The default operators report logic that no test evaluates, and pass once tests evaluate it.

use crate::support::{Project, has_dart};

#[test]
fn unevaluated_logic_survives_until_tested() {
    if !has_dart() {
        return;
    }
    let project = Project::new(
        "=== lib/tax.dart
bool isRefund(int? receipt, bool approved) => receipt != null && approved && receipt.isOdd;
int price(int? offer, int list) => offer ?? list;
int find(List<int> all, bool Function(int) test, Error error) => all.firstWhere(test, orElse: () => throw error);
int pick(bool Function() test, int a, int b) => test() ? a : b;
=== test/tax_test.dart
import 'package:shop/tax.dart';
import 'package:test/test.dart';
void main() => test('all', () {
  expect([isRefund(1, true), isRefund(2, true), isRefund(null, true)], [true, false, false]);
  expect(price(3, 5), 3);
  expect(find([1, 2], (_) => true, StateError('none')), 1);
  expect(pick(() => true, 1, 2), 1);
  // more
});",
    );
    project.resolve_dependencies();
    let mut findings = project.run_batch_json(&["mutation"]).assert_exit_code(1).list_findings();
    findings.dedup();
    assert_eq!(findings, [1, 2, 3, 4].map(|line| format!("mutant-survived lib/tax.dart:{line}")));

    let assertions = "expect(isRefund(1, false), false);
  expect(price(null, 5), 5);
  expect(() => find([], (_) => true, StateError('none')), throwsStateError);
  expect(pick(() => false, 1, 2), 2);";
    project.replace_text("test/tax_test.dart", "// more", assertions);
    project.run_batch(&["mutation"]).assert_exit_code(0);
}
