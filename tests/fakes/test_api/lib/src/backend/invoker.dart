import 'dart:async';

import 'group.dart';
import 'live_test.dart';
import 'message.dart';
import 'metadata.dart';
import 'state.dart';
import 'suite.dart';
import 'suite_platform.dart';
import 'test.dart';
import 'test_failure.dart';
import 'trace.dart';

class LocalTest extends Test {
  LocalTest(
    this.name,
    this.metadata,
    this._body, {
    this.trace,
    this.groupTearDowns,
    this.isTearDownAll = false,
  });

  @override
  final String name;
  @override
  final Metadata metadata;
  @override
  final Trace? trace;
  final dynamic Function() _body;

  /// The list that `addTearDown` appends to in a `setUpAll` or `tearDownAll`.
  final List<dynamic Function()>? groupTearDowns;

  /// Whether this test is the one that runs [groupTearDowns].
  final bool isTearDownAll;

  @override
  LiveTest load(Suite suite, {Iterable<Group>? groups}) =>
      _LocalLiveTest(suite, this, [
        ...groups ?? [suite.group],
      ]);

  @override
  Test? forPlatform(SuitePlatform platform) =>
      metadata.testOn.evaluate(platform)
      ? LocalTest(
          name,
          metadata.forPlatform(platform),
          _body,
          trace: trace,
          groupTearDowns: groupTearDowns,
          isTearDownAll: isTearDownAll,
        )
      : null;
}

/// One attempt of a test, stored as a value of the zone that it runs in.
class Invoker {
  Invoker._(this._liveTest);

  static Invoker? get current => Zone.current[#test.invoker] as Invoker?;

  /// Runs [body] in a zone that attributes each uncaught error to the test that
  /// threw it. All tests share that error zone, so failed futures can propagate
  /// between them. Errors from outside a test go to the parent zone.
  static T? guard<T>(T Function() body) {
    final parentZone = Zone.current;
    return runZoned(
      body,
      zoneSpecification: ZoneSpecification(
        handleUncaughtError: (_, _, origin, error, trace) {
          if (origin[#test.invoker] case final Invoker invoker) {
            parentZone.run(() => invoker._handleError(error, trace));
          } else {
            parentZone.handleUncaughtError(error, trace);
          }
        },
      ),
    );
  }

  final _LocalLiveTest _liveTest;
  final _tearDowns = <dynamic Function()>[];
  final _printsOnFailure = <String>[];

  /// The work that the current step, the body or a tear-down, waits for.
  final _pendingWork = <Completer<void>>[];
  Timer? _timer;

  LiveTest get liveTest => _liveTest;

  void addTearDown(dynamic Function() callback) =>
      (_liveTest.test.groupTearDowns ?? _tearDowns).add(callback);

  /// Prevents the current step from completing until the result is completed.
  Completer<void> addPendingWork() {
    final work = Completer<void>();
    _pendingWork.add(work);
    return work;
  }

  void skip([String? reason]) {
    if (_liveTest.state.shouldBeDone) {
      throw StateError('The test was skipped after it had completed.');
    }
    if (reason != null) _liveTest.emitMessage(Message.skip(reason));
    _liveTest.setState(Status.pending, Result.skipped);
  }

  void printOnFailure(String text) => _liveTest.state.result.isFailing
      ? _liveTest.emitMessage(Message.print(text))
      : _printsOnFailure.add(text);

  Future<void> _runAttempt() => runZoned(
    () async {
      await Future(() {});
      await _runStep(_liveTest.test._body);
      final tearDowns = _liveTest.test.isTearDownAll
          ? _liveTest.test.groupTearDowns!
          : _tearDowns;
      while (tearDowns.isNotEmpty) {
        await _runStep(tearDowns.removeLast());
      }
      _timer?.cancel();
    },
    zoneValues: {#test.invoker: this},
    zoneSpecification: ZoneSpecification(
      print: (_, _, _, line) => _liveTest.emitMessage(Message.print(line)),
    ),
  );

  Future<void> _runStep(dynamic Function() body) async {
    final done = addPendingWork();
    _restartTimer();
    // An error is left uncaught intentionally: [guard] handles it.
    Future.sync(body).whenComplete(() {
      if (!done.isCompleted) done.complete();
    });
    while (_pendingWork.isNotEmpty) {
      final work = _pendingWork.first;
      await work.future;
      _pendingWork.remove(work);
      // Lets the work's error arrive before the step counts as passed.
      await null;
      _restartTimer();
    }
  }

  void _restartTimer() {
    // Once a test has failed, progress no longer resets its timeout.
    if (_liveTest.isComplete && (_timer?.isActive ?? false)) return;
    _timer?.cancel();
    final timeout = _liveTest.test.metadata.timeout.apply(
      const Duration(seconds: 30),
    );
    if (timeout == null || _liveTest.suite.ignoreTimeouts) return;
    _timer = Zone.root.createTimer(timeout, () {
      final seconds = timeout.inMilliseconds / 1000;
      _handleError(
        TimeoutException('Test timed out after $seconds seconds.', timeout),
        StackTrace.empty,
      );
      for (final work in _pendingWork.where((work) => !work.isCompleted)) {
        work.complete();
      }
    });
  }

  void _handleError(Object error, StackTrace trace) {
    if (_liveTest.invoker != this) return;
    final wasComplete = _liveTest.state.shouldBeDone;
    final isAssertionFailure =
        error is TestFailure && _liveTest.state.result != Result.error;
    _liveTest.setState(
      Status.complete,
      isAssertionFailure ? Result.failure : Result.error,
    );
    _liveTest.reportError(AsyncError(error, trace));
    _printsOnFailure
      ..map(Message.print).forEach(_liveTest.emitMessage)
      ..clear();
    if (wasComplete)
      _handleError('This test failed after it had already completed.', trace);
  }
}

class _LocalLiveTest extends LiveTest {
  _LocalLiveTest(this.suite, this.test, this.groups);

  @override
  final Suite suite;
  @override
  final LocalTest test;
  @override
  final List<Group> groups;
  @override
  final errors = <AsyncError>[];
  @override
  State state = const State(Status.pending, Result.success);

  /// The latest attempt. Errors of earlier attempts are ignored.
  Invoker? invoker;

  final _states = StreamController<State>.broadcast(sync: true);
  final _errors = StreamController<AsyncError>.broadcast(sync: true);
  final _messages = StreamController<Message>.broadcast(sync: true);
  final _done = Completer<void>();

  @override
  Stream<State> get onStateChange => _states.stream;
  @override
  Stream<AsyncError> get onError => _errors.stream;
  @override
  Stream<Message> get onMessage => _messages.stream;
  @override
  Future<void> get onComplete => _done.future;

  @override
  Future<void> run() {
    if (invoker != null || _errors.isClosed) {
      throw StateError('This test has been run or closed already.');
    }
    _done.complete(_runAttempts());
    return onComplete;
  }

  @override
  Future<void> close() {
    _states.close();
    _errors.close();
    if (!_done.isCompleted) _done.complete();
    return onComplete;
  }

  Future<void> _runAttempts() async {
    for (var remainingRetries = test.metadata.retry; ; remainingRetries--) {
      setState(Status.running, Result.success);
      await (invoker = Invoker._(this))._runAttempt();
      if (remainingRetries == 0 || state.result == Result.success) break;
      emitMessage(Message.print('Retry: ${test.name}'));
    }
    setState(Status.complete, state.result);
  }

  void setState(Status status, Result result) {
    if (_states.isClosed) return;
    if (status == state.status && result == state.result) return;
    _states.add(state = State(status, result));
  }

  void reportError(AsyncError error) {
    if (_errors.isClosed) return;
    errors.add(error);
    _errors.add(error);
  }

  void emitMessage(Message message) => _messages.hasListener
      ? _messages.add(message)
      : Zone.root.print(message.text);
}
