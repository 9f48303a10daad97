// @dart=3.0
/// One run of one test file in the current isolate, equivalent to `dart test`.
library;

// The newest test_api exports these from backend.dart; older ones do not.
// ignore_for_file: implementation_imports, unnecessary_import

import 'dart:async';
import 'dart:io' show IOOverrides, Platform;
import 'dart:isolate';
import 'dart:typed_data';

import 'package:test_api/backend.dart';
import 'package:test_api/scaffolding.dart' show Timeout;
import 'package:test_api/src/backend/declarer.dart';
import 'package:test_api/src/backend/group.dart';
import 'package:test_api/src/backend/invoker.dart';
import 'package:test_api/src/backend/operating_system.dart';
import 'package:test_api/src/backend/state.dart';
import 'package:test_api/src/backend/suite.dart';
import 'package:test_api/src/backend/test.dart';

import 'access_policy.dart';
import 'clock.dart';
import 'loop_monitor.dart';
import 'mirror.dart';
import 'probe.dart' as probe;
import 'process_guard.dart';
import 'request.dart';

/// The duration that test_api multiplies by a `Timeout.factor`.
const _baseTimeout = Duration(seconds: 30);

/// A timer that is due within this margin of a timeout may fire before it.
const _timeoutMargin = Duration(milliseconds: 200);

/// The delay of a progress message, and so the cost of a blocked test.
const _progressDelay = Duration(milliseconds: 2);

/// How long leftover timers run after the last test.
const _virtualGracePeriod = Duration(seconds: 1);
const _realGracePeriod = Duration(milliseconds: 20);

/// Sends [supervisor] each failure, occasional progress, and a final `status`.
///
/// Timeouts start no timer here, so an isolate whose test is blocked has no
/// pending event and exits immediately.
class SuiteRun {
  SuiteRun(this.request, this.supervisor, String tempPath) {
    _clock = request.useVirtualTime
        ? VirtualClock(onSkip: _checkDelay, markInconclusive: _markInconclusive)
        : Clock();
    probe.activeMutant = request.mutantIndex ?? -1;
    probe.mutatedProbe = request.mutatedProbe ?? -1;
    probe.isHit = Uint8List(request.probeCount);
    probe.collectsCoverage = request.collectCoverage;
    _restartLoopMonitor(0);
    switch (request.fileAccess) {
      case FileAccess.none:
        break;
      case FileAccess.readOnly:
        probe.onTrap = (api, file) => _exitWith({
              'status': 'trapped',
              'trap': [api, file]
            });
        IOOverrides.global = ProcessGuard(ReadOnlyPolicy(tempPath,
            onAccess: _recordAccess,
            onTrap: (reason) =>
                _exitWith({'status': 'trapped', 'reason': reason})));
      case FileAccess.sandbox:
        observeFiles(request.observerDirectory, request.testFile);
    }
  }

  final Request request;
  final SendPort supervisor;
  late final Clock _clock;
  late final _loopMonitor = LoopMonitor(
      onInfiniteLoop: ({required hasCycle}) => _isInGracePeriod
          ? _markInconclusive('a leftover timer does not terminate')
          : _exitWith({'status': 'iterationLimit', 'hasCycle': hasCycle}));

  final _probesOutsideTests = <int>[];
  final _reads = <(Access, String)>{};
  var _hasAccessedFiles = false;

  /// The first error of the last test that failed.
  Object? _error;
  final _testCoverage = <Map<String, Object?>>[];
  final _realTime = Stopwatch()..start();

  /// The timers that may still be pending.
  final _timers = <Timer>[];
  var _hasLeftoverTimer = false;
  var _isInGracePeriod = false;
  var _testCount = 0;
  var _timerDuration = Duration.zero;
  var _hasDelays = false;
  late final Suite _suite;
  int? _runningTest;
  String? _runningTestName;
  Duration? _timeout;

  /// [_timeout], unless the running test has `retry`, so that it might still pass.
  Duration? _fatalTimeout;

  /// When the test runner would last have restarted that timeout.
  Duration? _lastHeartbeat;
  Timer? _progressTimer;

  void start(Function main) => runZonedGuarded(
        () => _runSuite(main),
        (error, _) => _markInconclusive('an error outside any test: $error'),
        zoneSpecification: ZoneSpecification(
          print: (self, parent, zone, line) {},
          createTimer: (self, parent, zone, duration, callback) => _recordTimer(
              duration,
              _clock.createTimer(parent, zone, duration, () {
                _timerDuration += duration;
                callback();
              })),
          createPeriodicTimer: (self, parent, zone, period, callback) =>
              _recordTimer(
                  period,
                  _clock.createPeriodicTimer(parent, zone, period, (timer) {
                    _timerDuration += period;
                    callback(timer);
                  })),
        ),
      );

  void _restartLoopMonitor(int testIndex) {
    final limits = request.loopLimits.where((it) => it.firstTest <= testIndex);
    if (limits.lastOrNull case final last?) _loopMonitor.restart(last);
  }

  /// Virtual time would advance while a file operation is pending.
  void _recordAccess(Access access, String? path) {
    if (request.useVirtualTime) _exitWith({'status': 'requiresRealTime'});
    _hasAccessedFiles = true;
    if (path != null && _reads.add((access, path))) {
      supervisor.send({
        'read': [access.name, path]
      });
    }
  }

  /// Ends a run whose test would time out during [delay] in real time.
  void _checkDelay(Duration delay) {
    final timeout = _fatalTimeout;
    final idleTime = _clock.now - (_lastHeartbeat ?? _clock.now);
    if (timeout != null && idleTime + delay > timeout + _timeoutMargin) {
      skippedTime += timeout - idleTime;
      _exitWith({'status': 'blocked'});
    }
    if (_clock.now + delay > request.runTimeout) {
      _exitWith({
        'status': 'timedOut',
        'reason': 'the tests reached their time limit'
      });
    }
  }

  Timer _recordTimer(Duration duration, Timer timer) {
    _hasDelays |= duration > Duration.zero;
    if (_timers.lastOrNull?.isActive == false) _timers.removeLast();
    _timers.add(timer);
    return timer;
  }

  Future<void> _runSuite(Function main) async {
    if (main is! FutureOr<void> Function()) {
      _markInconclusive('`main` takes arguments');
    }
    final declarer = Declarer(
      metadata: Metadata(
          retry: request.retryCount,
          timeout: switch (request.testTimeout) {
            final duration? => Timeout(duration),
            null => Timeout.none
          }),
    );
    try {
      await declarer.declare(main);
    } catch (error) {
      _inspectError(error);
      _error = error;
      _exitWith({'status': 'setupFailed', 'reason': '`main` threw'});
    }
    final platform = SuitePlatform(
      Runtime.vm,
      os: OperatingSystem.findByIoName(Platform.operatingSystem),
    );
    final declared = declarer.build();
    _suite = _UntimedSuite(declared, platform,
        onHeartbeat: () => _lastHeartbeat = _clock.now);
    await runZoned(
      () => Invoker.guard(() => _runGroup([_suite.group])),
      zoneValues: {#test.declarer: declarer},
    );
    if (request.mutantIndex != null) await _waitForLateErrors();
    _exitWith({
      'status': 'completed',
      if (_testCount == 0) 'reason': 'no test ran',
      'cost': probe.cost,
      'hasDelays': _hasDelays,
      'tests': _testCoverage,
      'hasAccessedFiles': _hasAccessedFiles,
      'hasFilteredTests': declared.testCount != _testCount,
      'probesOutsideTests': _probesOutsideTests,
    });
  }

  /// The test runner may or may not still be running when a leftover timer
  /// fails a completed test, so only it can decide such a mutant.
  Future<void> _waitForLateErrors() async {
    if (!_timers.any((timer) => timer.isActive)) return;
    _fatalTimeout = null;
    _isInGracePeriod = true;
    await Future<void>.delayed(
        request.useVirtualTime ? _virtualGracePeriod : _realGracePeriod);
  }

  Future<void> _runGroup(List<Group> groups) async {
    final group = groups.last;
    final setUpAll = group.metadata.skip ? null : group.setUpAll;
    if (setUpAll != null) await _runLiveTest(setUpAll, groups, null);
    for (final entry in group.entries) {
      if (entry is Group) {
        await _runGroup([...groups, entry]);
        continue;
      }
      final index = _testCount++;
      if (request.selectedTests?.contains(index) ?? true) {
        await _runTest(entry as Test, groups, index);
      }
    }
    final tearDownAll = group.metadata.skip ? null : group.tearDownAll;
    if (tearDownAll != null) await _runLiveTest(tearDownAll, groups, null);
  }

  Future<void> _runTest(Test test, List<Group> groups, int index) async {
    _timerDuration = Duration.zero;
    _restartLoopMonitor(index);
    if (request.collectCoverage) _probesOutsideTests.addAll(probe.takeHits());
    final (startTime, initialCost) =
        (_realTime.elapsedMicroseconds, probe.cost);
    final result = test.metadata.skip
        ? Result.skipped
        : await _runLiveTest(test, groups, index);
    if (!request.collectCoverage) return;
    _testCoverage.add({
      'name': test.name,
      'passed': result == Result.success,
      'durationMicros': _realTime.elapsedMicroseconds - startTime,
      'cost': probe.cost - initialCost,
      'timeoutMillis':
          test.metadata.timeout.apply(_baseTimeout)?.inMilliseconds,
      'timerMicros': _timerDuration.inMicroseconds,
      'probes': probe.takeHits()..sort(),
    });
  }

  /// [index] is null for a `setUpAll` or a `tearDownAll`.
  Future<Result> _runLiveTest(Test test, List<Group> groups, int? index) async {
    final timeout = test.metadata.timeout.apply(_baseTimeout);
    _runningTest = index;
    _error = null;
    probe.callDepth = 0;
    stopwatchWasRead = false;
    _runningTestName = test.name;
    _timeout = timeout;
    _fatalTimeout = test.metadata.retry == 0 ? timeout : null;
    _scheduleProgress();
    final liveTest = test.load(_suite, groups: groups);
    var isFinished = false;
    liveTest.onStateChange.listen((state) {
      if (state.shouldBeDone) isFinished = true;
    });
    liveTest.onError.listen((failure) {
      if (index == null) _inspectError(failure.error);
      _error ??= failure.error;
      if (isFinished) _markInconclusive('"${test.name}" failed after it ended');
    });
    final (startTime, realStartTime) = (_clock.now, _realTime.elapsed);
    _lastHeartbeat = null;
    await liveTest.run();
    final elapsed = _clock.now - startTime;
    await Future<void>(() {});
    isFinished = true;
    _timers.retainWhere((timer) => timer.isActive);
    _hasLeftoverTimer |= _timers.isNotEmpty;

    final result = liveTest.state.result;
    if (timeout != null && elapsed > timeout) {
      _markInconclusive('"${test.name}" ran past its timeout');
    }
    if (result.isPassing) return result;
    if (stopwatchWasRead) supervisor.send({'failedAfterStopwatchRead': true});
    if (index == null) {
      _exitWith({'status': 'setupFailed', 'reason': '${test.name} failed'});
    }
    supervisor.send({'failedTest': index});
    if (request.continueAfterFailure) return result;
    final failure = {'status': 'completed', 'reason': '"${test.name}" failed'};
    final realDuration = _realTime.elapsed - realStartTime;
    if (request.failureRepeat == FailureRepeat.never ||
        realDuration > realStartTime + request.restartCost) {
      _exitWith(failure);
    }
    supervisor.send({..._result, ...failure, 'isRepeating': true});
    _exitWith(
        {...failure, 'hasRepeatFailed': await _repeatFailure(test, groups)});
  }

  /// Returns whether [test] fails again, or null if it also fails unmutated.
  Future<bool?> _repeatFailure(Test test, List<Group> groups) async {
    Future<bool> runAgain() async {
      final liveTest = test.load(_suite, groups: groups);
      await liveTest.run();
      return liveTest.state.result.isPassing;
    }

    if (request.failureRepeat == FailureRepeat.afterUnmutatedPass) {
      probe.activeMutant = -1;
      if (!await runAgain()) return null;
      probe.activeMutant = request.mutantIndex!;
    }
    return !await runAgain();
  }

  /// A message per test would cost more than most tests do. A pending timer
  /// also saves the VM a system call in each cycle of the event loop.
  void _scheduleProgress() {
    _progressTimer ??= Zone.root.createTimer(_progressDelay, () {
      _progressTimer = null;
      supervisor.send(_progress);
    });
  }

  Map<String, Object?> get _progress => {
        'runningTest': _runningTest,
        'runningTestName': _runningTestName,
        'timeoutMillis': _timeout?.inMilliseconds,
        'hasLeftoverTimer': _hasLeftoverTimer,
        'hasMutantRun': probe.hasMutantRun,
        'hasFatalTimeout': _fatalTimeout != null,
        'skippedMicros': skippedTime.inMicroseconds,
        'hasDeepRecursion': probe.hasDeepRecursion,
      };

  /// In a sandbox, an error may name a file that was not copied.
  Map<String, Object?> get _result => {
        ..._progress,
        'probes': probe.hits,
        if (request.fileAccess == FileAccess.sandbox)
          'error': '${_error ?? ''}',
      };

  /// The test runner's output has only such text to identify a compile error.
  void _inspectError(Object error) {
    if (RegExp(request.compileErrorPattern).hasMatch('$error')) {
      _markInconclusive('a setup error matches a compile error');
    }
  }

  /// Makes the mutant fall back to the test runner.
  Never _markInconclusive(String reason) =>
      _exitWith({'status': 'inconclusive', 'reason': reason});

  /// Exiting also cancels the timers and closes the ports that tests left.
  Never _exitWith(Map<String, Object?> message) =>
      Isolate.exit(supervisor, {..._result, ...message});
}

/// test_api reads [ignoreTimeouts] whenever it would restart a timeout.
class _UntimedSuite extends Suite {
  _UntimedSuite(super.group, super.platform, {required this.onHeartbeat});

  final void Function() onHeartbeat;

  @override
  bool get ignoreTimeouts {
    onHeartbeat();
    return true;
  }
}
