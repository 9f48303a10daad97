/// Exports and redefines the same names as the real library, whose `test` and
/// `group` take fewer arguments than those of package:test.
library;

import 'package:flutter/widgets.dart';
import 'package:matcher/expect.dart' as base;
import 'package:test_api/scaffolding.dart' show Timeout;
// ignore: implementation_imports
import 'package:test_api/src/backend/declarer.dart';

export 'package:matcher/expect.dart' hide expect, isInstanceOf;
export 'package:test_api/fake.dart' show Fake;
export 'package:test_api/hooks.dart' show TestFailure;
export 'package:test_api/scaffolding.dart'
    show
        OnPlatform,
        Retry,
        Skip,
        Tags,
        TestOn,
        Timeout,
        addTearDown,
        markTestSkipped,
        printOnFailure,
        pumpEventQueue,
        registerException;

Declarer get _declarer => Declarer.current!;

void test(
  Object description,
  dynamic Function() body, {
  String? testOn,
  Timeout? timeout,
  dynamic skip,
  dynamic tags,
  Map<String, dynamic>? onPlatform,
  int? retry,
}) => _declarer.test(
  '$description',
  body,
  testOn: testOn,
  timeout: timeout,
  skip: skip,
  tags: tags,
  onPlatform: onPlatform,
  retry: retry,
);

void group(
  Object description,
  void Function() body, {
  dynamic skip,
  int? retry,
}) => _declarer.group('$description', body, skip: skip, retry: retry);

void setUp(dynamic Function() body) => _declarer.setUp(body);

void tearDown(dynamic Function() body) => _declarer.tearDown(body);

void setUpAll(dynamic Function() body) => _declarer.setUpAll(body);

void tearDownAll(dynamic Function() body) => _declarer.tearDownAll(body);

void expect(dynamic actual, dynamic matcher, {String? reason, dynamic skip}) =>
    base.expect(actual, matcher, reason: reason, skip: skip);

Future<void> expectLater(
  dynamic actual,
  dynamic matcher, {
  String? reason,
  dynamic skip,
}) => base.expectLater(actual, matcher, reason: reason, skip: skip);

base.TypeMatcher<T> isInstanceOf<T>() => base.isA<T>();

base.Matcher moreOrLessEquals(double value, {double epsilon = 1e-10}) =>
    base.closeTo(value, epsilon);

final throwsAssertionError = base.throwsA(base.isA<AssertionError>());
final throwsFlutterError = base.throwsA(base.isA<FlutterError>());

/// Has its own default timeout, which `--timeout` does not change.
void testWidgets(
  String description,
  Future<void> Function(WidgetTester) body, {
  bool? skip,
  Timeout? timeout,
  dynamic tags,
  int? retry,
}) => test(
  description,
  () {
    _rootWidget = null;
    return body(WidgetTester._());
  },
  skip: skip,
  timeout: timeout ?? const Timeout(Duration(minutes: 10)),
  tags: tags,
  retry: retry,
);

/// The widget last pumped. It is never built, so it has no children.
Widget? _rootWidget;

class WidgetTester {
  WidgetTester._();

  Future<void> pumpWidget(Widget widget) async => _rootWidget = widget;
}

const find = CommonFinders._();

class CommonFinders {
  const CommonFinders._();

  Iterable<Widget> text(String text) =>
      [_rootWidget].whereType<Text>().where((widget) => widget.data == text);
}

final findsOneWidget = base.hasLength(1);
final findsNothing = base.isEmpty;
