// @dart=3.0
/// Tells a long loop from an infinite one by its variables and by the operands
/// of its comparisons.
library;

import 'dart:async';
import 'dart:collection';

import 'loop_state.dart';
import 'probe.dart' as probe;
import 'request.dart';

/// A loop that needs more iterations would reach any CPU time limit.
const _maxProjectedCost = 2e10 * probe.iterationCost;

/// A loop that shows neither convergence nor divergence gets this many
/// observation windows in a row, but only two after [_maxUndecidedTime].
const _maxUndecidedWindows = 5;
const _maxUndecidedTime = Duration(milliseconds: 200);

/// Below this cost, only a loop that diverges counts as infinite.
const _minUndecidedCost = 10000000 * probe.iterationCost;

/// Observation is slow, and a short window exposes most infinite loops.
const _firstWindowCost = 50000 * probe.iterationCost;

/// A cycle shows within a few iterations.
const _cycleWindowCost = 5000 * probe.iterationCost;

/// Observes the gate's loops in windows. The first looks only for a cycle. The
/// second ends at the iteration limit, and each later one adds half of the cost
/// so far.
class LoopMonitor implements probe.LoopObserver {
  LoopMonitor({required this.onInfiniteLoop});

  /// Exits the isolate. An exception would not do, since a mutant can catch it.
  final Never Function({required bool hasCycle}) onInfiniteLoop;
  var _initialCost = 0;
  var _windowCost = 0;
  var _impureCallCount = 0;
  final _loops = <int, LoopState>{};

  /// Indexed by comparison, and null for those that this window has not seen.
  final _comparisons = <_Comparison?>[];
  var _hasEventLoopRun = false;
  var _undecidedCount = 0;
  final _undecidedTime = Stopwatch();

  int get _cost => probe.cost - _initialCost;

  /// Counts iterations from now on, against [limits].
  void restart(LoopLimits limits) {
    _initialCost = probe.cost;
    probe.loopObserver = null;
    _resetUndecided();
    void finishCycleWindow() {
      _stopObserving();
      _scheduleShortWindow(
          limits.iterationLimit * probe.iterationCost - _firstWindowCost);
    }

    probe.costLimit =
        _initialCost + limits.cycleCheckIteration * probe.iterationCost;
    probe.onCostLimit = () => _observe(_cycleWindowCost, finishCycleWindow);
  }

  void _resetUndecided() {
    _undecidedCount = 0;
    _undecidedTime
      ..stop()
      ..reset();
  }

  void _scheduleShortWindow(int cost) {
    probe.costLimit = _initialCost + cost;
    probe.onCostLimit = () => _observe(_firstWindowCost, _finishWindow);
  }

  void _startWindow() => _observe(_cost ~/ 2, _finishWindow);

  void _observe(int windowCost, void Function() onFinished) {
    _windowCost = windowCost;
    _impureCallCount = probe.impureCallCount;
    _loops.clear();
    _comparisons.clear();
    _hasEventLoopRun = false;
    Zone.root.createTimer(Duration.zero, () => _hasEventLoopRun = true);
    probe.loopObserver = this;
    probe.costLimit = probe.cost + _windowCost;
    probe.onCostLimit = onFinished;
  }

  /// A loop that lets timers fire is ended by the test's own timeout.
  bool get _hasProgress =>
      _hasEventLoopRun ||
      _comparisons.nonNulls.any((it) => it.isConverging(_windowCost));

  /// Exits if a loop that is still running has returned to an earlier state.
  void _stopObserving() {
    probe.loopObserver = null;
    bool isInfinite(LoopState loop) =>
        loop.hasCycle &&
        !loop.hasRestarted &&
        probe.cost - loop.lastCost < _windowCost ~/ 10;
    if (probe.impureCallCount == _impureCallCount &&
        _loops.values.any(isInfinite) &&
        !_hasProgress) {
      onInfiniteLoop(hasCycle: true);
    }
  }

  void _finishWindow() {
    _stopObserving();
    if (_hasProgress) {
      _resetUndecided();
      // Most of a long loop runs without observation.
      probe.costLimit = _initialCost + _cost * 8;
      probe.onCostLimit = _startWindow;
      return;
    }
    if (_comparisons.nonNulls.any((it) => it.isStuckLoopCondition)) {
      onInfiniteLoop(hasCycle: false);
    }
    if (_cost < _minUndecidedCost) {
      return _scheduleShortWindow(_minUndecidedCost);
    }
    _undecidedTime.start();
    if (++_undecidedCount >= _maxUndecidedWindows ||
        _undecidedCount >= 2 && _undecidedTime.elapsed > _maxUndecidedTime) {
      onInfiniteLoop(hasCycle: false);
    }
    _startWindow();
  }

  _Comparison _getComparison(int index) {
    if (index >= _comparisons.length) _comparisons.length = index + 1;
    return _comparisons[index] ??= _Comparison();
  }

  @override
  void recordEntry(int index) =>
      (_loops[index] ??= LoopState()).hasRestarted = true;

  @override
  void recordState(int index, List<Object?> variables) =>
      (_loops[index] ??= LoopState()).recordIteration(variables, probe.cost);

  @override
  void recordLeft(int index, Object? value) {
    if (value is num) _getComparison(index).left = value.toDouble();
  }

  @override
  void recordRight(int index, bool isLoopCondition, Object? value) {
    if (value is! num) return;
    final comparison = _getComparison(index);
    comparison.recordDistance((comparison.left - value).abs(), isLoopCondition);
  }

  @override
  void recordLength(int index, bool isLoopCondition, Object? value) {
    // The length of any other iterable may take a traversal, with side effects.
    final length = switch (value) {
      String(:final length) ||
      List(:final length) ||
      Queue(:final length) ||
      Set(:final length) ||
      Map(:final length) =>
        length,
      _ => null,
    };
    if (length == null) return;
    _getComparison(index).recordDistance(length.toDouble(), isLoopCondition);
  }
}

/// How the distance between two operands changed within one window.
class _Comparison {
  var left = double.nan;
  var _isLoopCondition = false;
  var _distance = double.nan;
  var _totalDecrease = 0.0;
  var _sampleCount = 0;
  var _decreaseCount = 0;
  var _increaseCount = 0;

  void recordDistance(double distance, bool isLoopCondition) {
    if (distance < _distance) {
      _decreaseCount++;
      _totalDecrease += _distance - distance;
    } else if (distance > _distance) {
      _increaseCount++;
    }
    _sampleCount++;
    _distance = distance;
    _isLoopCondition = isLoopCondition;
  }

  /// An inner loop's distance increases at each restart. If it restarted at
  /// most twice, the window was too short to observe the loop around it.
  bool isConverging(int windowCost) =>
      _increaseCount <= 2 &&
      _decreaseCount > _increaseCount &&
      _distance / _totalDecrease * windowCost < _maxProjectedCost;

  /// Whether a loop's own condition moved only one way, or not at all. That
  /// excludes an inner loop that restarts.
  bool get isStuckLoopCondition =>
      _isLoopCondition &&
      _sampleCount > 2 &&
      (_decreaseCount == 0 || _increaseCount == 0);
}
