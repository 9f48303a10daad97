import 'dart:async';

import 'other.dart';
import 'other.dart' as other;

enum Role {
  guest,
  member,
  admin;

  bool get isAdmin => this == admin;
}

sealed class Shape {}

class Circle extends Shape {
  int radius = 0;
}

class Square extends Shape {
  int side = 0;
}

const low = 1, high = 9;
const editors = {Role.guest, Role.admin};
const bounds = {low, high};
const names = <Role, int>{Role.guest: low, Role.member: high};
const isRange = low < high && low is int ? low : high;

class Limit {
  const Limit(int? value, int other, bool a, bool b)
    : value = value ?? other,
      isBoth = a && b,
      picked = value == null ? other : other;
  final int value, picked;
  final bool isBoth;
}

class Counter {
  int? _count;
  int? cached;
  int total = 0;
  bool isAbove(int limit) => _count != null && _count! > limit;
  int load(int value) => cached ??= value;
  void store(int value) => total = value;
  set count(int value) => _count = value;
  Future<void> flush(Future<void> Function() save) => save();
  Future<void> close(void Function() save) async => save();
  void addAll(List<int> values) => values.forEach((value) => total += value);
}

int refund(int? receipt, bool approved) => receipt != null && approved ? receipt.bitLength : low;
bool isLong(Object value, bool strict) => value is! String || !strict || value.length > high;
bool isEven(int? a, bool b) => a!.isEven && b && a.isFinite;
bool isText(Object value) => value is String;
int measure(Object value) {
  final isString = value is String;
  if (isString && value.isNotEmpty) return value.length;
  return isString ? value.length : low;
}

int sum(Object value, int? extra, int total) {
  if (value is int) total += value;
  while (total < high && extra != null) {
    total += extra;
  }
  extra ??= total;
  return extra.abs();
}

int price(int? offer, int list, Circle? circle) => offer ?? circle?.radius ?? list;
int? pick(int? a, int? b, Map<int, int> c) => (a ?? b) ?? c[a];
List<int> orEmpty(List<int>? a) => a ?? [];
Object wrap(Circle? circle) => [circle?.radius.abs()];
int find(List<int> prices, int fallback) => prices.firstWhere(isText, orElse: () => fallback);
List<int> copy(List<int> values) {
  final copied = values.map((value) {
    return value;
  }).toList();
  return copied..add(low)..shuffle();
}

List<int>? fill(List<int>? values) => values?..add(low)..add(high);
int access(Role role, bool banned, int a, int b) => switch (role) {
  _ when banned => a,
  Role.admin || Role.member => b,
  Role.guest => a,
};
int area(Shape shape) => switch (shape) {
  Circle(:final radius) => radius,
  Square() => shape.side,
};
int grade(int? score, int a, int b) => switch (score) {
  null => a,
  < low || > high => b,
  >= low && <= high => score,
  _ => a,
};
int match(Role role, Color color, int? value, int a) => switch ((role, color)) {
  (Role.admin, Color.red || Color.blue) => a,
  (_, .green) when value != null => value,
  _ => low,
};
int rank(Role role, int a, int b) {
  switch (role) {
    case Role.guest:
    case Role.member:
      return a;
    case Role.admin:
      return b;
  }
}

int select(int key, int a, int b) {
  final int result;
  switch (key) {
    case low:
    case high:
      result = a;
    case == 5:
      return b;
    default:
      result = b;
  }
  a = result;
  return a;
}

Map<int, int> unpack(Object? value, int a, List<int> keys) {
  if (value case [int first, == low]) a = first;
  if (value case low || high) return {};
  return {if (value case int key) key: a, for (final key in keys) key: a, if (keys.contains(a)) a: a};
}

Iterable<int> generate(int a, int b) sync* {
  a |= b;
  yield ~a & b;
  yield* [a ^ b << a, a >>> b];
}

List<Object> listValues() => [Color.red, other.Color.blue, Size.large, Color.primary, Limits.max];
Color getColor() => .green;
FutureOr<void> run(FutureOr<void> Function() action) => action();
bool isEqual(Object a, Object b) {
  if (a is Set && b is Set) return a.containsAll(b);
  return a is Map && a.containsKey(b);
}
