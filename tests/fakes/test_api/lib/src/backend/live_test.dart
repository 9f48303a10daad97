import 'dart:async';

import 'group.dart';
import 'message.dart';
import 'state.dart';
import 'suite.dart';
import 'test.dart';

/// One run of a test. Its [state] can change to a failure until it is closed.
abstract class LiveTest {
  Suite get suite;
  List<Group> get groups;
  Test get test;
  State get state;

  /// The errors of all attempts, so not empty after a successful retry.
  List<AsyncError> get errors;

  Stream<State> get onStateChange;
  Stream<AsyncError> get onError;
  Stream<Message> get onMessage;

  /// Completes after the last attempt's tear-downs.
  Future<void> get onComplete;

  bool get isComplete => state.status == Status.complete;

  Future<void> run();
  Future<void> close();
}
