import 'money.dart';

export 'money.dart';

/// What the carrier charges: a rate per started kilogram, plus fuel.
Cents freight(int grams) {
  final kilograms = (grams + 999) ~/ 1000;
  final rate = 300 + 100 * kilograms;
  return rate + percentOf(rate, 10);
}
