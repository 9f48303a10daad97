/// `expect` and the most common matchers.
library;

import 'dart:async';

import 'package:test_api/hooks.dart';

import 'matcher.dart';

export 'matcher.dart';

void expect(dynamic actual, dynamic matcher, {String? reason, Object? skip}) {
  expectLater(actual, matcher, reason: reason, skip: skip);
}

Future<void> expectLater(
  dynamic actual,
  dynamic matcher, {
  String? reason,
  Object? skip,
}) {
  final test = TestHandle.current;
  final expected = wrapMatcher(matcher);
  void assertMatched(bool matched) {
    if (matched) return;
    final expectedText = expected.describe(StringDescription());
    final actualText = StringDescription().addDescriptionOf(actual);
    fail('Expected: $expectedText\n  Actual: $actualText\n${reason ?? ''}');
  }

  if (skip != null && skip != false) {
    test.markSkipped('Skip expect: $skip');
    return Future.value();
  }
  final matchResult = expected is _AsyncMatcher
      ? expected.matchAsync(actual)
      : _tryMatch(expected, actual);
  if (matchResult is Future<bool>) {
    return matchResult
        .then(assertMatched)
        .whenComplete(test.markPending().complete);
  }
  assertMatched(matchResult);
  return Future.value();
}

Never fail(String message) => throw TestFailure(message);

/// Matches a function that throws, or a future that fails, with [error].
Matcher throwsA(Object? error) => _AsyncMatcher('throws', error, (actual) {
  bool matchesError(Object thrown) => _tryMatch(wrapMatcher(error), thrown);
  if (actual is! Function && actual is! Future) return false;
  try {
    final result = actual is Function ? actual() : actual;
    return result is Future
        ? result.then<bool>((_) => false, onError: matchesError)
        : false;
  } catch (thrown) {
    return matchesError(thrown);
  }
});

Matcher completion(Object? value) => _AsyncMatcher(
  'completes to',
  value,
  (actual) => actual is Future
      ? actual.then<bool>((result) => _tryMatch(wrapMatcher(value), result))
      : false,
);

final completes = completion(anything);
final throwsArgumentError = throwsA(isArgumentError);
final throwsException = throwsA(isException);
final throwsFormatException = throwsA(isFormatException);
final throwsRangeError = throwsA(isRangeError);
final throwsStateError = throwsA(isStateError);
final throwsUnsupportedError = throwsA(isUnsupportedError);

/// Wraps [callback] so that the test waits for [count] calls of it.
T Function() expectAsync0<T>(T Function() callback, {int count = 1}) {
  final wrapped = expectAsync1((_) => callback(), count: count);
  return () => wrapped(null);
}

/// Wraps [callback] so that the test waits for [count] calls of it.
T Function(A) expectAsync1<T, A>(T Function(A) callback, {int count = 1}) {
  final work = count == 0 ? null : TestHandle.current.markPending();
  var callCount = 0;
  return (argument) {
    if (++callCount > count)
      fail('Callback called more times than expected ($count).');
    try {
      return callback(argument);
    } finally {
      if (callCount == count) work?.complete();
    }
  };
}

/// An exception from [matcher] counts as a mismatch.
bool _tryMatch(Matcher matcher, Object? actual) {
  try {
    return matcher.matches(actual, {});
  } catch (_) {
    return false;
  }
}

class _AsyncMatcher extends Matcher {
  _AsyncMatcher(this._label, this._operand, this.matchAsync);

  final String _label;
  final Object? _operand;
  final FutureOr<bool> Function(Object?) matchAsync;

  /// When nested in another matcher, an asynchronous mismatch fails the test.
  @override
  bool matches(dynamic item, Map matchState) {
    final matchResult = matchAsync(item);
    if (matchResult is bool) return matchResult;
    expect(matchResult, completion(isTrue));
    return true;
  }

  @override
  Description describe(Description description) =>
      description.add('$_label ').addDescriptionOf(_operand);
}
