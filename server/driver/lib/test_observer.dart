// @dart=3.5

/// Records the tests that a suite declares, before the test runner filters any.
library;

// ignore_for_file: implementation_imports

import 'dart:async';
import 'dart:convert';

import 'package:test_api/src/backend/declarer.dart';

/// Runs [main], and prints [prefix], [file] and each test's name and line. A
/// printed line reaches the JSON reporter from every platform.
Future<void> observeTests(Function main, String file, String prefix) async {
  // Another suite, or no test runner, may call `main`.
  if (Declarer.current case null || _RecordingDeclarer()) return await main();
  final tests = <Object?>[];
  final linePattern = RegExp('/${RegExp.escape(file)}[: ](\\d+)');
  await _RecordingDeclarer(null, (name) {
    final line = linePattern.firstMatch('${StackTrace.current}')?[1];
    tests.add({'name': name, 'line': int.tryParse(line ?? '')});
  }).record(main);
  print('$prefix${jsonEncode([file, tests])}');
}

/// Forwards each call dynamically, since the parameters differ between versions
/// of `test_api`.
class _RecordingDeclarer implements Declarer {
  _RecordingDeclarer(this._groupName, this._onTest);

  final Declarer _delegate = Declarer.current!;
  final String? _groupName;
  final void Function(String name) _onTest;

  dynamic record(Function body) =>
      runZoned<dynamic>(() => body(), zoneValues: {#test.declarer: this});

  @override
  dynamic noSuchMethod(Invocation invocation) {
    final arguments = [...invocation.positionalArguments];
    String getFullName() => [_groupName, arguments[0]].nonNulls.join(' ');
    final Function method;
    switch (invocation.memberName) {
      case #test:
        method = _delegate.test;
        _onTest(getFullName());
      case #group:
        method = _delegate.group;
        final body = arguments[1] as Function;
        arguments[1] =
            () => _RecordingDeclarer(getFullName(), _onTest).record(body);
      case #setUp:
        method = _delegate.setUp;
      case #tearDown:
        method = _delegate.tearDown;
      case #setUpAll:
        method = _delegate.setUpAll;
      case #tearDownAll:
        method = _delegate.tearDownAll;
      default:
        return super.noSuchMethod(invocation);
    }
    return Function.apply(method, arguments, invocation.namedArguments);
  }
}
