// @dart=3.0
/// The clock and the timers of one run.
library;

import 'dart:async';
import 'dart:collection';

/// The time by which virtual time is ahead of real time.
Duration skippedTime = Duration.zero;

/// Replaces `DateTime` where the user's code reads the clock.
abstract final class VirtualDateTime {
  static DateTime now() => DateTime.now().add(skippedTime);

  static DateTime timestamp() => DateTime.timestamp().add(skippedTime);
}

/// Replaces `Stopwatch()`, with the same static type.
Stopwatch createVirtualStopwatch() => _TrackedStopwatch();

/// Whether such a stopwatch was read since this flag was last cleared.
bool stopwatchWasRead = false;

/// Real time, with the VM's own timers.
class Clock {
  final _stopwatch = _VirtualStopwatch()..start();

  Duration get now => _stopwatch.elapsed;

  Timer createTimer(ZoneDelegate parent, Zone zone, Duration duration,
          void Function() callback) =>
      parent.createTimer(zone, duration, callback);

  Timer createPeriodicTimer(ZoneDelegate parent, Zone zone, Duration period,
          void Function(Timer) callback) =>
      parent.createPeriodicTimer(zone, period, callback);
}

/// Advances to the next timer whenever the isolate is idle.
///
/// Computing takes its real time, and timers fire in the VM's order. So code
/// that has no other event source, and reads the clock only through the
/// replacements above, cannot detect it.
class VirtualClock extends Clock {
  VirtualClock({required this.onSkip, required this.markInconclusive});

  final void Function(Duration delay) onSkip;
  final Never Function(String reason) markInconclusive;

  final _pendingTimers = SplayTreeSet<_VirtualTimer>(
    (a, b) => a.dueTime != b.dueTime
        ? a.dueTime - b.dueTime
        : a.sequenceNumber - b.sequenceNumber,
  );
  var _enqueuedCount = 0;
  var _isScheduled = false;
  var _hasStoppedPeriodic = false;

  @override
  Timer createTimer(ZoneDelegate parent, Zone zone, Duration duration,
      void Function() callback) {
    // A resumed `Stream.periodic` gets its delay from a stopwatch in the SDK.
    if (_hasStoppedPeriodic &&
        duration != Duration.zero &&
        '${StackTrace.current}'.contains('Stream.periodic')) {
      markInconclusive('a periodic stream was resumed');
    }
    final boundCallback = zone.bindCallback(callback);
    return _startTimer(_VirtualTimer(this, duration, (_) => boundCallback(),
        isPeriodic: false));
  }

  @override
  Timer createPeriodicTimer(ZoneDelegate parent, Zone zone, Duration period,
      void Function(Timer) callback) {
    final boundCallback = zone.bindUnaryCallback<void, Timer>(callback);
    return _startTimer(
        _VirtualTimer(this, period, boundCallback, isPeriodic: true));
  }

  /// The VM counts whole milliseconds, and adds one so that no timer is early.
  Timer _startTimer(_VirtualTimer timer) {
    final delay = timer.period == 0 ? 0 : timer.period + 1;
    _enqueueTimer(timer, now.inMilliseconds + delay);
    return timer;
  }

  void _enqueueTimer(_VirtualTimer timer, int dueTime) {
    _pendingTimers.add(timer
      ..dueTime = dueTime
      ..sequenceNumber = _enqueuedCount++);
    _scheduleNextTimer();
  }

  /// A real timer fires only when no microtask is left.
  void _scheduleNextTimer() {
    if (_isScheduled) return;
    _isScheduled = true;
    Zone.root.createTimer(Duration.zero, _fireNextTimer);
  }

  void _fireNextTimer() {
    _isScheduled = false;
    if (_pendingTimers.isEmpty) return;
    final timer = _pendingTimers.first;
    final delay = Duration(milliseconds: timer.dueTime) - now;
    if (delay > Duration.zero) {
      onSkip(delay);
      skippedTime += delay;
    }
    _pendingTimers.remove(timer);
    if (_pendingTimers.isNotEmpty) _scheduleNextTimer();
    timer.fire();
  }
}

class _VirtualTimer implements Timer {
  _VirtualTimer(this._clock, Duration duration, this._callback,
      {required this.isPeriodic})
      : period = duration.isNegative ? 0 : duration.inMilliseconds;

  final VirtualClock _clock;
  final void Function(Timer) _callback;
  final bool isPeriodic;

  /// In milliseconds, as is [dueTime].
  final int period;
  var dueTime = 0;
  var sequenceNumber = 0;

  @override
  var isActive = true;

  @override
  var tick = 0;

  @override
  void cancel() {
    isActive = false;
    _clock._pendingTimers.remove(this);
    _clock._hasStoppedPeriodic |= isPeriodic;
  }

  void fire() {
    final overdue = _clock.now.inMilliseconds - dueTime;
    final missedTicks =
        isPeriodic && period > 0 && overdue > period ? overdue ~/ period : 0;
    tick += missedTicks + 1;
    isActive = isPeriodic;
    _callback(this);
    if (!isActive) return;
    _clock._enqueueTimer(
        this,
        period == 0
            ? _clock.now.inMilliseconds
            : dueTime + (missedTicks + 1) * period);
  }
}

class _TrackedStopwatch extends _VirtualStopwatch {
  @override
  int get elapsedTicks {
    stopwatchWasRead = true;
    return super.elapsedTicks;
  }
}

class _VirtualStopwatch extends Stopwatch {
  /// The time skipped during earlier intervals, and [skippedTime] at the last start.
  var _skippedEarlier = Duration.zero;
  var _skippedAtStart = Duration.zero;

  Duration get _skippedWhileRunning => isRunning
      ? _skippedEarlier + skippedTime - _skippedAtStart
      : _skippedEarlier;

  @override
  int get elapsedTicks =>
      super.elapsedTicks +
      (_skippedWhileRunning.inMicroseconds * (frequency / 1e6)).ceil();

  @override
  void start() {
    if (!isRunning) _skippedAtStart = skippedTime;
    super.start();
  }

  @override
  void stop() {
    _skippedEarlier = _skippedWhileRunning;
    super.stop();
  }

  @override
  void reset() {
    _skippedEarlier = Duration.zero;
    _skippedAtStart = skippedTime;
    super.reset();
  }
}
