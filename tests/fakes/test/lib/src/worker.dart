/// Runs one suite inside its isolate.
///
/// It imports only package:test_api, because a Flutter app does not resolve
/// package:test. It also compiles against the real package:test_api.
library;

// ignore_for_file: implementation_imports, unnecessary_import

import 'dart:async';
import 'dart:io';
import 'dart:isolate';

import 'package:test_api/backend.dart';
import 'package:test_api/hooks.dart';
import 'package:test_api/scaffolding.dart' show Timeout;
import 'package:test_api/src/backend/declarer.dart';
import 'package:test_api/src/backend/group.dart';
import 'package:test_api/src/backend/group_entry.dart';
import 'package:test_api/src/backend/invoker.dart';
import 'package:test_api/src/backend/live_test.dart';
import 'package:test_api/src/backend/operating_system.dart';
import 'package:test_api/src/backend/state.dart';
import 'package:test_api/src/backend/suite.dart';
import 'package:test_api/src/backend/test.dart';

final hostPlatform = SuitePlatform(
  Runtime.vm,
  os: OperatingSystem.findByIoName(Platform.operatingSystem),
);

/// Returns [metadata] with its skip reason, or null if it is not skipped.
Metadata? resolveSkipMetadata(
  Metadata metadata,
  Map<Object?, Object?> skippedTags,
) {
  if (metadata.skip) return metadata;
  final tag = metadata.tags.where(skippedTags.containsKey).firstOrNull;
  return tag == null
      ? null
      : metadata.change(skip: true, skipReason: skippedTags[tag] as String?);
}

/// Sends the events of [main]'s tests to the port in [request], then whether
/// all of them passed.
void runSuite(Map<Object?, Object?> request, Function main) {
  final port = request['port'] as SendPort;
  final events = SuiteEventEmitter(
    request['id'] as int,
    request['path'] as String,
    port.send,
  );
  // The isolate must outlive its tests for coverage to be collected.
  RawReceivePort();
  var isLoaded = false;
  var hasUncaughtError = false;
  runZonedGuarded(
    () => Invoker.guard(() async {
      final suite = await _loadSuite(request, main);
      isLoaded = true;
      events.emitLoadSuccess();
      final runner = _SuiteRunner(suite, events, request);
      await runner.runGroup(suite.group, const [], const []);
      port.send(runner.passed && !hasUncaughtError);
    }),
    (error, trace) {
      hasUncaughtError = true;
      if (isLoaded) return events.emitError(events.loadId, error, trace);
      events.emitLoadError(error, trace);
      port.send(false);
    },
    zoneSpecification: ZoneSpecification(
      print: (_, _, _, line) =>
          events.emitMessage(events.loadId, 'print', line),
    ),
  );
}

Future<Suite> _loadSuite(Map<Object?, Object?> request, Function main) async {
  final timeoutMicroseconds = request['timeout'] as int?;
  final declarer = Declarer(
    collectTraces: true,
    metadata: Metadata(
      timeout: timeoutMicroseconds == null
          ? Timeout.none
          : Timeout(Duration(microseconds: timeoutMicroseconds)),
      retry: request['retry'] as int,
      tags: (request['tags'] as List).cast<String>(),
    ),
  );
  await declarer.declare<dynamic>(() => main());
  final namePatterns = (request['namePatterns'] as List).cast<String>().map(
    RegExp.new,
  );
  final excludedTags = request['excludedTags'] as List;
  return Suite(
    declarer.build(),
    hostPlatform,
    path: request['path'] as String,
  ).filter(
    (test) =>
        namePatterns.every(test.name.contains) &&
        !test.metadata.tags.any(excludedTags.contains),
  );
}

class _SuiteRunner {
  _SuiteRunner(this.suite, this.events, Map<Object?, Object?> request)
    : failFast = request['failFast'] as bool,
      skippedTags = request['skippedTags'] as Map;

  final Suite suite;
  final SuiteEventEmitter events;
  final bool failFast;
  final Map<Object?, Object?> skippedTags;

  /// Tests that failed, including those that failed after completing.
  final failed = <LiveTest>{};

  bool get passed => failed.isEmpty;

  bool get isStopped => failFast && !passed;

  Future<void> runGroup(
    Group group,
    List<Group> parents,
    List<int> parentIds,
  ) async {
    if (group.entries.isEmpty && group.tearDownAll == null) return;
    final groups = [...parents, group];
    final ids = [...parentIds, events.emitGroup(group, parentIds.lastOrNull)];
    final skipped = resolveSkipMetadata(group.metadata, skippedTags) != null;
    Future<bool> runHook(Test? hook) async =>
        hook == null ||
        skipped ||
        isStopped ||
        await runTest(hook, groups, ids, hook: true);

    if (await runHook(group.setUpAll)) {
      for (final entry in group.entries) {
        if (isStopped) return;
        if (entry is Group) {
          await runGroup(entry, groups, ids);
        } else if (resolveSkipMetadata(entry.metadata, skippedTags)
            case final skip?) {
          events.emitSkippedTest(entry.name, skip, ids, entry);
        } else {
          await runTest(entry as Test, groups, ids);
        }
      }
    }
    await runHook(group.tearDownAll);
  }

  Future<bool> runTest(
    Test test,
    List<Group> groups,
    List<int> groupIds, {
    bool hook = false,
  }) async {
    final id = events.emitTestStart(test.name, test.metadata, groupIds, test);
    final liveTest = test.load(suite, groups: groups);
    var isComplete = false;
    liveTest.onMessage.listen(
      (message) => events.emitMessage(id, message.type.name, message.text),
    );
    liveTest.onError.listen((error) {
      events.emitError(id, error.error, error.stackTrace);
      if (isComplete) failed.add(liveTest);
    });
    await liveTest.run();
    await Future(() {});
    isComplete = true;
    final result = liveTest.state.result;
    if (result.isFailing) failed.add(liveTest);
    events.emitTestDone(id, result, hidden: hook && result.isPassing);
    return result.isPassing;
  }
}

/// Builds the JSON protocol's events for the suite at one path.
class SuiteEventEmitter {
  SuiteEventEmitter(this._id, this._path, this._send);

  final int _id;
  final String _path;
  final void Function(Map<String, dynamic>) _send;
  late var _lastId = loadId;

  /// The id of the hidden test that represents loading the suite.
  int get loadId => _id + 1;

  void emitLoadStart() {
    _send({
      'type': 'suite',
      'suite': {'id': _id, 'platform': 'vm', 'path': _path},
    });
    _lastId = _id;
    emitTestStart('loading $_path', Metadata(), const []);
  }

  void emitLoadSuccess() => emitTestDone(loadId, Result.success, hidden: true);

  /// Reports a suite that is skipped entirely, without being compiled.
  void emitSkippedSuite(Metadata metadata) {
    emitLoadSuccess();
    final test = LocalTest('(suite)', metadata, () {});
    final root = emitGroup(Group.root([test], metadata: metadata), null);
    emitSkippedTest(test.name, metadata, [root]);
  }

  void emitLoadError(Object cause, StackTrace trace) {
    final separator = '$cause'.contains('\n') ? '\n' : ' ';
    emitError(loadId, 'Failed to load "$_path":$separator$cause', trace);
    emitTestDone(loadId, Result.error);
  }

  int emitGroup(Group group, int? parentId) {
    _send({
      'type': 'group',
      'group': {
        ..._serializeEntry(group.name, group.metadata, group),
        'parentID': parentId,
        'testCount': group.testCount,
      },
    });
    return _lastId;
  }

  int emitTestStart(
    String name,
    Metadata metadata,
    List<int> groupIds, [
    GroupEntry? test,
  ]) {
    _send({
      'type': 'testStart',
      'test': {..._serializeEntry(name, metadata, test), 'groupIDs': groupIds},
    });
    return _lastId;
  }

  void emitSkippedTest(
    String name,
    Metadata metadata,
    List<int> groupIds, [
    GroupEntry? test,
  ]) {
    final id = emitTestStart(name, metadata, groupIds, test);
    if (metadata.skipReason case final reason?)
      emitMessage(id, 'skip', 'Skip: $reason');
    emitTestDone(id, Result.skipped);
  }

  void emitMessage(int id, String kind, String text) => _send({
    'type': 'print',
    'testID': id,
    'messageType': kind,
    'message': text,
  });

  void emitError(int id, Object error, StackTrace trace) => _send({
    'type': 'error',
    'testID': id,
    'error': '$error',
    'stackTrace': '$trace',
    'isFailure': error is TestFailure,
  });

  void emitTestDone(int id, Result result, {bool hidden = false}) => _send({
    'type': 'testDone',
    'testID': id,
    'result': result.isPassing ? 'success' : '$result',
    'skipped': result == Result.skipped,
    'hidden': hidden,
  });

  Map<String, Object?> _serializeEntry(
    String name,
    Metadata metadata,
    GroupEntry? entry,
  ) {
    final suiteUri = File(_path).absolute.uri.normalizePath();
    final frames = entry?.trace?.frames;
    final caller = frames?.firstOrNull;
    final root = frames?.where((frame) => frame.uri == suiteUri).firstOrNull;
    return {
      'id': ++_lastId,
      'suiteID': _id,
      'name': name,
      'metadata': {'skip': metadata.skip, 'skipReason': metadata.skipReason},
      'line': caller?.line,
      'column': caller?.column,
      'url': caller?.uri.toString(),
      if (root != null && root != caller) ...{
        'root_line': root.line,
        'root_column': root.column,
        'root_url': '${root.uri}',
      },
    };
  }
}
