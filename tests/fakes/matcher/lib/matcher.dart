/// The matchers that do not require a running test.
library;

abstract class Matcher {
  const Matcher();

  bool matches(dynamic item, Map matchState);

  Description describe(Description description);
}

abstract class Description {
  Description add(String text);

  Description addDescriptionOf(Object? value);
}

class StringDescription implements Description {
  final _text = StringBuffer();

  @override
  Description add(String text) => this.._text.write(text);

  @override
  Description addDescriptionOf(Object? value) => add(_formatValue(value));

  @override
  String toString() => '$_text';
}

/// Wraps a predicate function in [predicate], and any other value in [equals].
Matcher wrapMatcher(Object? value) => switch (value) {
  Matcher _ => value,
  bool Function(Never) _ => _PredicateMatcher(
    'satisfies',
    value,
    (item) => (value as dynamic)(item) as bool,
  ),
  _ => equals(value),
};

const Matcher anything = TypeMatcher<Object?>();
const Matcher isNull = TypeMatcher<Null>();
const Matcher isNotNull = TypeMatcher<Object>();
const Matcher isTrue = _EqualsMatcher(true);
const Matcher isFalse = _EqualsMatcher(false);
const Matcher isZero = _EqualsMatcher(0);
const isArgumentError = TypeMatcher<ArgumentError>();
const isException = TypeMatcher<Exception>();
const isFormatException = TypeMatcher<FormatException>();
const isRangeError = TypeMatcher<RangeError>();
const isStateError = TypeMatcher<StateError>();
const isUnsupportedError = TypeMatcher<UnsupportedError>();

final isEmpty = predicate<dynamic>((item) => item.isEmpty as bool, 'empty');
final isNotEmpty = predicate<dynamic>(
  (item) => item.isNotEmpty as bool,
  'not empty',
);
final isPositive = greaterThan(0);
final isNegative = lessThan(0);
final isNonNegative = greaterThanOrEqualTo(0);
final returnsNormally = predicate<Function>((function) {
  function();
  return true;
}, 'returns normally');

/// Compares collections deeply; [expected] may contain matchers.
Matcher equals(Object? expected) => _EqualsMatcher(expected);

Matcher same(Object? expected) => _PredicateMatcher(
  'identical to',
  expected,
  (item) => identical(item, expected),
);

Matcher predicate<T>(
  bool Function(T) test, [
  String description = 'satisfies a predicate',
]) => _PredicateMatcher(description, '', (item) => item is T && test(item));

Matcher isNot(Object? matcher) =>
    _PredicateMatcher('not', matcher, (item) => !_matchesValue(matcher, item));

Matcher allOf(Object? first, [Object? second, Object? third, Object? fourth]) {
  final matchers = first is List ? first : [first, ?second, ?third, ?fourth];
  return _PredicateMatcher(
    'all of',
    matchers,
    (item) => matchers.every((element) => _matchesValue(element, item)),
  );
}

Matcher anyOf(Object? first, [Object? second, Object? third, Object? fourth]) {
  final matchers = first is List ? first : [first, ?second, ?third, ?fourth];
  return _PredicateMatcher(
    'any of',
    matchers,
    (item) => matchers.any((element) => _matchesValue(element, item)),
  );
}

Matcher greaterThan(Object bound) =>
    _createOrderMatcher('above', bound, (item) => item > bound);

Matcher greaterThanOrEqualTo(Object bound) => _createOrderMatcher(
  'at least',
  bound,
  (item) => item == bound || item > bound,
);

Matcher lessThan(Object bound) =>
    _createOrderMatcher('below', bound, (item) => item < bound);

Matcher lessThanOrEqualTo(Object bound) => _createOrderMatcher(
  'at most',
  bound,
  (item) => item == bound || item < bound,
);

Matcher closeTo(num value, num delta) => predicate<num>(
  (item) => (item - value).abs() <= delta,
  'within $delta of $value',
);

Matcher inInclusiveRange(num low, num high) =>
    predicate<num>((item) => low <= item && item <= high, 'from $low to $high');

Matcher startsWith(String prefix) => predicate<String>(
  (item) => item.startsWith(prefix),
  'starts with "$prefix"',
);

Matcher endsWith(String suffix) =>
    predicate<String>((item) => item.endsWith(suffix), 'ends with "$suffix"');

Matcher matches(Pattern pattern) => predicate<String>(
  (item) => item.contains(pattern is String ? RegExp(pattern) : pattern),
  'matches $pattern',
);

Matcher hasLength(Object? length) => _PredicateMatcher(
  'has length',
  length,
  (item) => _matchesValue(length, item.length),
);

Matcher contains(Object? part) => _PredicateMatcher(
  'contains',
  part,
  (item) => switch (item) {
    String _ => part is Pattern && item.contains(part),
    Iterable _ when part is Matcher => item.any(
      (element) => _matchesValue(part, element),
    ),
    Iterable _ => item.contains(part),
    Map _ => item.containsKey(part),
    _ => false,
  },
);

Matcher everyElement(Object? matcher) => _PredicateMatcher(
  'only has',
  matcher,
  (item) =>
      item is Iterable &&
      item.every((element) => _matchesValue(matcher, element)),
);

Matcher orderedEquals(Iterable<Object?> expected) => equals([...expected]);

Matcher unorderedEquals(Iterable<Object?> expected) => _PredicateMatcher(
  'in any order',
  expected,
  (item) => item is Iterable && _hasSameElements(expected, item),
);

TypeMatcher<T> isA<T>() => TypeMatcher<T>();

class TypeMatcher<T> extends Matcher {
  const TypeMatcher() : _features = const [];

  TypeMatcher._(this._features);

  final List<Matcher> _features;

  TypeMatcher<T> having(
    Object? Function(T) feature,
    String name,
    Object? matcher,
  ) => TypeMatcher._([
    ..._features,
    _PredicateMatcher(
      'with $name',
      matcher,
      (item) => _matchesValue(matcher, feature(item as T)),
    ),
  ]);

  @override
  bool matches(dynamic item, Map matchState) =>
      item is T && _features.every((feature) => _matchesValue(feature, item));

  @override
  Description describe(Description description) =>
      description.add(['a $T', ..._features.map(_formatValue)].join(' '));
}

// ignore: camel_case_types
class isInstanceOf<T> extends TypeMatcher<T> {
  const isInstanceOf();
}

class _PredicateMatcher extends Matcher {
  _PredicateMatcher(this._label, this._operand, this._test);

  final String _label;
  final Object? _operand;
  final bool Function(dynamic) _test;

  @override
  bool matches(dynamic item, Map matchState) => _test(item);

  @override
  Description describe(Description description) => description.add(
    _operand == '' ? _label : '$_label ${_formatValue(_operand)}',
  );
}

class _EqualsMatcher extends Matcher {
  const _EqualsMatcher(this._expected);

  final Object? _expected;

  @override
  bool matches(dynamic item, Map matchState) => _isDeepEqual(_expected, item);

  @override
  Description describe(Description description) =>
      description.addDescriptionOf(_expected);
}

bool _matchesValue(Object? matcher, Object? item) =>
    wrapMatcher(matcher).matches(item, {});

/// A value that cannot be compared with [bound] does not match.
Matcher _createOrderMatcher(
  String label,
  Object bound,
  dynamic Function(dynamic) compare,
) => _PredicateMatcher(label, bound, (item) {
  try {
    return compare(item) as bool;
  } catch (_) {
    return false;
  }
});

bool _isDeepEqual(Object? expected, Object? actual) =>
    switch ((expected, actual)) {
      (final Matcher matcher, _) => matcher.matches(actual, {}),
      _ when expected == actual => true,
      (final Set a, final Iterable b) => _hasSameElements(a, b),
      (final Iterable a, final Iterable b) => _hasSameSequence([...a], [...b]),
      (final Map a, final Map b) =>
        a.length == b.length &&
            a.keys.every(
              (key) => b.containsKey(key) && _isDeepEqual(a[key], b[key]),
            ),
      _ => false,
    };

bool _hasSameSequence(List<Object?> expected, List<Object?> actual) =>
    expected.length == actual.length &&
    expected.indexed.every(
      (element) => _isDeepEqual(element.$2, actual[element.$1]),
    );

bool _hasSameElements(Iterable<Object?> expected, Iterable<Object?> actual) {
  final unmatched = [...actual];
  for (final expectedElement in expected) {
    final index = unmatched.indexWhere(
      (element) => _isDeepEqual(expectedElement, element),
    );
    if (index < 0) return false;
    unmatched.removeAt(index);
  }
  return unmatched.isEmpty;
}

String _formatValue(Object? value) => switch (value) {
  Matcher _ => '${value.describe(StringDescription())}',
  String _ => "'$value'",
  Iterable _ => '[${value.map(_formatValue).join(', ')}]',
  _ => '<$value>',
};
