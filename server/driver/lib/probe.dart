// @dart=3.0
/// The functions that instrumented code calls. State is per isolate.
///
/// A probe is the number of a function, a statement or an expression. It is
/// unique in a program.
library;

import 'dart:typed_data';

export 'clock.dart' show VirtualDateTime, createVirtualStopwatch;

/// The probe that selects the active mutant, or -1.
///
/// An isolate that a test spawns gets this and [activeMutant] from the VM's
/// `-D` options, which only a call without `const` can read.
int mutatedProbe = int.fromEnvironment('dart_gates.probe', defaultValue: -1);

/// The index of the active mutant in its file, or -1.
int activeMutant = int.fromEnvironment('dart_gates.mutant', defaultValue: -1);
bool hasMutantRun = false;

/// If false, only the probes of functions are recorded.
bool collectsCoverage = false;

/// The probes that were hit since [takeHits].
List<int> hits = [];

/// Indexed by probe. Empty in an isolate that a test spawns.
Uint8List isHit = Uint8List(0);

List<int> takeHits() {
  final taken = hits;
  for (final probe in taken) {
    isHit[probe] = 0;
  }
  hits = [];
  return taken;
}

// A function has many probes. If they were inlined, the VM would take several
// times as long to optimize it.
@pragma('vm:never-inline')
void _recordHit(int probe) {
  final flags = isHit;
  if (probe < flags.length && flags[probe] == 0) {
    flags[probe] = 1;
    hits.add(probe);
  }
}

/// The cost so far. A call or a step costs a tenth of a loop iteration, because
/// a recursion or a collection can be large and still finite.
int cost = 0;

const iterationCost = 10;

/// A literal, since any other initializer costs a check at each read.
int costLimit = 0x3fffffffffffffff;

/// Called when [cost] exceeds [costLimit]. It raises the limit or exits.
late void Function() onCostLimit;

/// Called first in each function.
@pragma('vm:never-inline')
bool enterFunction(int probe) {
  if (probe < isHit.length && isHit[probe] == 0) _recordHit(probe);
  if (++cost > costLimit) onCostLimit();
  return true;
}

/// The calls of functions that may change something other than their variables.
int impureCallCount = 0;

@pragma('vm:never-inline')
bool enterImpureFunction(int probe) {
  impureCallCount++;
  return enterFunction(probe);
}

/// Called before each statement or expression that has a mutant.
@pragma('vm:never-inline')
bool cover(int probe) {
  if (collectsCoverage) _recordHit(probe);
  return true;
}

/// Returns [activeMutant] if [probe] selects it, and otherwise -1.
@pragma('vm:never-inline')
int selectMutant(int probe) {
  if (probe != mutatedProbe) return -1;
  hasMutantRun = true;
  return activeMutant;
}

/// Evaluates an initializer, or its active mutant. The context determines [T].
T evaluateInitializer<T>(
  int probe,
  T Function() original,
  Map<int, T Function()> mutants,
) {
  cover(probe);
  return (mutants[selectMutant(probe)] ?? original)();
}

/// For an initializer without a context type: the original determines [T].
class Initializer<T> {
  Initializer(this._probe, this._original);

  final int _probe;
  final T Function() _original;

  T evaluate(Map<int, T Function()> mutants) =>
      evaluateInitializer(_probe, _original, mutants);
}

/// Set while tests must not touch process state. It exits the isolate.
Never Function(String api, String file)? onTrap;

/// Called before code in [file] that uses [api], which has no `IOOverrides`.
bool trap(String api, String file) {
  onTrap?.call(api, file);
  return true;
}

/// The schema copies on the stack, plus those that threw in the running test.
int callDepth = 0;

/// Whether the extra frame of each schema copy may have overflowed the stack.
bool hasDeepRecursion = false;

/// Calls the schema copy that [select] returns.
@pragma('vm:never-inline')
T callCopy<T>(T Function() Function() select) {
  if (++callDepth > 1000) hasDeepRecursion = true;
  final result = select()();
  callDepth--;
  return result;
}

/// Called in each iteration of a loop.
@pragma('vm:never-inline')
bool countIteration() {
  if ((cost += iterationCost) > costLimit) onCostLimit();
  return true;
}

/// Called in each step of a `for`-`in` loop, and in each call of a callback.
@pragma('vm:never-inline')
bool countStep() {
  if (++cost > costLimit) onCostLimit();
  return true;
}

/// Receives the variables of loops and the operands of their comparisons, by
/// the index of the loop or the comparison.
abstract interface class LoopObserver {
  void recordEntry(int index);
  void recordState(int index, List<Object?> variables);
  void recordLeft(int index, Object? value);
  void recordRight(int index, bool isLoopCondition, Object? value);
  void recordLength(int index, bool isLoopCondition, Object? value);
}

/// Null unless a run is near its iteration limit.
LoopObserver? loopObserver;

@pragma('vm:prefer-inline')
T observeLeft<T>(int index, T value) {
  loopObserver?.recordLeft(index, value);
  return value;
}

@pragma('vm:prefer-inline')
T observeRight<T>(int index, bool isLoopCondition, T value) {
  loopObserver?.recordRight(index, isLoopCondition, value);
  return value;
}

/// Wraps the receiver of `isEmpty` or `isNotEmpty`.
@pragma('vm:prefer-inline')
T observeLength<T>(int index, bool isLoopCondition, T value) {
  loopObserver?.recordLength(index, isLoopCondition, value);
  return value;
}
