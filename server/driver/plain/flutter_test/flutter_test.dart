// @dart=3.0
/// The part of flutter_test that needs no Flutter. A test that uses more does
/// not compile against this, and falls back to `flutter test`.
library;

import 'package:matcher/expect.dart';

export 'dart:async' show Future;

export 'package:matcher/expect.dart' hide isInstanceOf;
export 'package:test_api/hooks.dart' show TestFailure;
export 'package:test_api/scaffolding.dart';

TypeMatcher<T> isInstanceOf<T>() => isA<T>();

final Matcher isAssertionError = isA<AssertionError>();

final Matcher throwsAssertionError = throwsA(isAssertionError);

Matcher moreOrLessEquals(double value, {double epsilon = 1e-10}) =>
    predicate<Object?>(
      (other) =>
          other is double &&
          (other == value || (other - value).abs() <= epsilon),
      '$value (±$epsilon)',
    );
