// @dart=3.0
/// The main isolate of a warm VM. It reads one JSON request per line, runs each
/// in a new isolate, and responds with one line.
///
/// Isolates share compiled code, but no variables.
library;

import 'dart:async';
import 'dart:convert';
import 'dart:io';
import 'dart:isolate';

import 'request.dart';
import 'suite_run.dart';

/// Only quick tests are repeated in their isolate.
const _repeatTimeout = Duration(seconds: 1);

/// [suites] are the `main` functions of the test files and of their copies.
Future<void> serveRequests(List<Function> suites) async {
  final lines = stdin.transform(utf8.decoder).transform(const LineSplitter());
  // Tests that share this VM find this directory empty.
  final tempDirectory = Directory('${Directory.systemTemp.path}'
      '${Platform.pathSeparator}dg$pid');
  await for (final line in lines) {
    final request = Request.fromJson(jsonDecode(line) as Map<String, Object?>);
    final response = await _superviseRun(
        suites[request.suiteIndex], request, tempDirectory.path);
    print('\n${request.token}${jsonEncode(response)}');
    if (request.fileAccess == FileAccess.readOnly &&
        tempDirectory.existsSync()) {
      tempDirectory.deleteSync(recursive: true);
    }
  }
  exit(0);
}

Future<Map<Object?, Object?>> _superviseRun(
  Function main,
  Request request,
  String tempPath,
) async {
  final messages = ReceivePort();
  final port = messages.sendPort;
  final isolate = await Isolate.spawn(
      _runSuite, (main, request, port, tempPath),
      onExit: port);
  final failedTests = <Object?>[];
  final reads = <Object?>[];
  final response = <Object?, Object?>{
    'failedTests': failedTests,
    'reads': reads
  };
  // After the running test's timeout, only the test runner can tell the result.
  // An isolate in an infinite loop handles no ping, so the engine has to end it.
  Timer startWatchdog() {
    const slow = {'status': 'inconclusive', 'reason': 'a test is slow'};
    final timeout = switch (response['timeoutMillis']) {
      final int milliseconds => Duration(milliseconds: milliseconds),
      _ => request.testTimeout ?? request.runTimeout,
    };
    return Timer(
        timeout,
        () => isolate.ping(port,
            response: slow, priority: Isolate.beforeNextEvent));
  }

  var watchdog = startWatchdog();
  var isRepeating = false;
  await for (final message in messages) {
    if (isRepeating) {
      // The response is complete. Whatever else ends the repeat is no result.
      if (message is Map && !message.containsKey('status')) continue;
      if (message is Map) {
        response['hasRepeatFailed'] = message['hasRepeatFailed'];
      }
      break;
    }
    if (message is! Map<Object?, Object?>) {
      response['status'] = 'blocked';
    } else if (message.containsKey('failedTest')) {
      failedTests.add(message['failedTest']);
    } else if (message.containsKey('read')) {
      reads.add(message['read']);
    } else {
      response.addAll(message);
    }
    watchdog.cancel();
    isRepeating = response.remove('isRepeating') == true;
    if (response.containsKey('status') && !isRepeating) break;
    watchdog =
        isRepeating ? Timer(_repeatTimeout, messages.close) : startWatchdog();
  }
  watchdog.cancel();
  isolate.kill(priority: Isolate.immediate);
  return response;
}

void _runSuite((Function, Request, SendPort, String) arguments) {
  final (main, request, supervisor, tempPath) = arguments;
  SuiteRun(request, supervisor, tempPath).start(main);
}
