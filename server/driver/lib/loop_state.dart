// @dart=3.0
/// Detects that the local variables of a loop repeat, by Brent's algorithm.
library;

class LoopState {
  /// A loop that starts again repeats its states without being infinite.
  var hasRestarted = false;
  var hasCycle = false;

  /// The probes' cost at the last iteration.
  var lastCost = 0;
  var _iterationCount = 0;
  List<Object?>? _checkpoint;

  void recordIteration(List<Object?> variables, int cost) {
    lastCost = cost;
    // A callback may have state that no probe sees.
    if (hasRestarted || hasCycle || variables.any((it) => it is Function)) {
      return;
    }
    final values = [
      for (final value in variables) ...[
        value,
        if (value is Iterator) _readCurrent(value),
      ],
    ];
    if (_checkpoint case final checkpoint?) {
      hasCycle = checkpoint.length == values.length &&
          values.indexed.every((it) => _isSame(it.$2, checkpoint[it.$1]));
    }
    _iterationCount++;
    if (_iterationCount & (_iterationCount - 1) == 0) _checkpoint = values;
  }
}

/// `current` may throw before the first element and after the last.
Object? _readCurrent(Iterator<Object?> iterator) {
  try {
    return iterator.current;
  } catch (_) {
    return null;
  }
}

/// The `==` of any other class could be the mutated code.
bool _isSame(Object? a, Object? b) => identical(a, b) || a is String && a == b;
