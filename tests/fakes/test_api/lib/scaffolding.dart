/// The functions and annotations that test files are written with.
library;

import 'dart:async';

import 'src/backend/annotations.dart';
import 'src/backend/declarer.dart';
import 'src/backend/invoker.dart';

export 'src/backend/annotations.dart';

Declarer get _declarer =>
    Declarer.current ?? (throw StateError('Run this file with `dart test`.'));

Invoker get _invoker =>
    Invoker.current ?? (throw StateError('No test is running.'));

void test(
  Object? description,
  dynamic Function() body, {
  String? testOn,
  Timeout? timeout,
  Object? skip,
  Object? tags,
  Map<String, dynamic>? onPlatform,
  int? retry,
  bool solo = false,
}) => _declarer.test(
  '$description',
  body,
  testOn: testOn,
  timeout: timeout,
  skip: skip,
  tags: tags,
  onPlatform: onPlatform,
  retry: retry,
  solo: solo,
);

void group(
  Object? description,
  void Function() body, {
  String? testOn,
  Timeout? timeout,
  Object? skip,
  Object? tags,
  Map<String, dynamic>? onPlatform,
  int? retry,
  bool solo = false,
}) => _declarer.group(
  '$description',
  body,
  testOn: testOn,
  timeout: timeout,
  skip: skip,
  tags: tags,
  onPlatform: onPlatform,
  retry: retry,
  solo: solo,
);

void setUp(dynamic Function() callback) => _declarer.setUp(callback);

void tearDown(dynamic Function() callback) => _declarer.tearDown(callback);

void setUpAll(dynamic Function() callback) => _declarer.setUpAll(callback);

void tearDownAll(dynamic Function() callback) =>
    _declarer.tearDownAll(callback);

void addTearDown(dynamic Function() callback) => _invoker.addTearDown(callback);

void markTestSkipped(String message) => _invoker.skip(message);

void printOnFailure(String message) => _invoker.printOnFailure(message);

void registerException(Object error, [StackTrace trace = StackTrace.empty]) =>
    Zone.current.handleUncaughtError(error, trace);

Future<void> pumpEventQueue({int times = 20}) async {
  for (var iteration = 0; iteration < times; iteration++) {
    await Future(() {});
  }
}
