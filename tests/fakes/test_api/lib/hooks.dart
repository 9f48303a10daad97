/// The API through which a matcher library accesses the running test.
library;

import 'dart:async';

import 'src/backend/invoker.dart';

export 'src/backend/test_failure.dart';

final class TestHandle {
  TestHandle._(this._invoker);

  static TestHandle get current =>
      TestHandle._(Invoker.current ?? (throw OutsideTestException()));

  final Invoker _invoker;

  String get name => _invoker.liveTest.test.name;

  void markSkipped(String message) => _invoker.skip(message);

  /// Prevents the test from completing until the result is completed.
  OutstandingWork markPending() => OutstandingWork._(_invoker.addPendingWork());
}

final class OutstandingWork {
  OutstandingWork._(this._completer);

  final Completer<void> _completer;

  void complete() {
    if (!_completer.isCompleted) _completer.complete();
  }
}

final class OutsideTestException implements Exception {}
