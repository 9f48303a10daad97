/// Finds the suites, runs each in its own isolate and reports the results.
library;

import 'dart:io';
import 'dart:isolate';

import 'package:test_api/backend.dart';
import 'package:test_api/scaffolding.dart' show Timeout;

import 'compiler.dart';
import 'coverage.dart';
import 'options.dart';
import 'reporter.dart';
import 'settings.dart';
import 'worker.dart';

/// Runs the tests that [arguments] select and returns the exit code.
Future<int> runTests(List<String> arguments, {bool flutter = false}) async {
  final _Runner runner;
  try {
    runner = _Runner(Options.parse(arguments, flutter: flutter));
  } on FormatException catch (error) {
    stderr.writeln(error.message);
    return 64;
  }
  return runner.runSuites();
}

/// Protocol ids are opaque, so each suite allocates them from its own range.
const _idsPerSuite = 1000000;

class _Runner {
  _Runner(this.options) {
    Timeout parseTimeout(String? text) => Timeout.parse(text ?? '1x');
    defaults = Metadata(
      timeout: parseTimeout(
        settings.timeout,
      ).merge(parseTimeout(options.timeout)),
      retry: settings.retry,
    );
  }

  final Options options;
  final settings = PackageSettings.load();
  late final Metadata defaults;
  late final reporter = Reporter(options);
  CoverageCollector? coverage;
  var passed = true;

  Future<int> runSuites() async {
    if (options.paths.isEmpty && !Directory('test').existsSync()) {
      stderr.writeln(
        'No test files were passed and there is no test directory.',
      );
      return options.flutter ? 1 : 65;
    }
    if (options.lcovFile != null)
      coverage = CoverageCollector(branches: options.branchCoverage);
    reporter.emitEvent({
      'type': 'start',
      'protocolVersion': '0.1.1',
      'runnerVersion': null,
      'pid': pid,
    });
    final suites = findSuites();
    reporter.emitEvent({'type': 'allSuites', 'count': suites.length});

    final queue = suites.indexed.iterator;
    Future<void> runWorker() async {
      while ((passed || !options.failFast) && queue.moveNext()) {
        final (index, path) = queue.current;
        await runFile(path, index * _idsPerSuite);
      }
    }

    await Future.wait([
      for (var index = 0; index < options.concurrency; index++) runWorker(),
    ]);
    coverage?.writeTracefile(options.lcovFile!, relative: options.flutter);
    reporter.emitEvent({'type': 'done', 'success': passed});
    if (reporter.hasTests) return passed ? 0 : 1;
    stderr.writeln('No tests were found.');
    return 79;
  }

  List<String> findSuites() => [
    for (final path in options.paths.isEmpty ? ['test'] : options.paths)
      if (Directory(path).existsSync())
        ...Directory(path)
            .listSync(recursive: true)
            .map((file) => file.path)
            .where((path) => path.endsWith('_test.dart'))
            .toList()
          ..sort()
      else
        path,
  ].map((path) => options.flutter ? File(path).absolute.path : path).toList();

  Future<void> runFile(String path, int id) async {
    final events = SuiteEventEmitter(id, path, reporter.emitEvent);
    final file = File(path);
    try {
      final metadata = defaults.merge(
        file.existsSync()
            ? parseLibraryMetadata(file.readAsStringSync())
            : Metadata(),
      );
      if (!metadata.testOn.evaluate(hostPlatform)) return;
      if (metadata.tags.any(options.excludedTags.contains)) return;
      events.emitLoadStart();
      if (!file.existsSync()) throw const FormatException('Does not exist.');
      if (!file.readAsStringSync().contains(RegExp(r'\bmain\s*\('))) {
        throw const FormatException('Missing definition of `main` method.');
      }
      if (resolveSkipMetadata(metadata, settings.skippedTags)
          case final skip?) {
        events.emitSkippedSuite(skip);
      } else {
        await runIsolate(file, id, metadata);
      }
    } on FormatException catch (error) {
      passed = false;
      events.emitLoadError(error.message, StackTrace.empty);
    }
  }

  Future<void> runIsolate(File file, int id, Metadata metadata) async {
    final receivePort = ReceivePort();
    // Only core types can be sent to an isolate started with `spawnUri`.
    final request = {
      'port': receivePort.sendPort,
      'id': id,
      'path': file.path,
      'failFast': options.failFast,
      'timeout': metadata.timeout
          .apply(const Duration(seconds: 30))
          ?.inMicroseconds,
      'retry': metadata.retry,
      'tags': [...metadata.tags],
      'namePatterns': options.namePatterns,
      'excludedTags': options.excludedTags,
      'skippedTags': settings.skippedTags,
    };
    final outputDirectory = Directory.systemTemp.createTempSync('fake_test.');
    final Isolate isolate;
    try {
      final kernel = await compileSuite(file, outputDirectory, options);
      isolate = await Isolate.spawnUri(
        kernel,
        [],
        request,
        checked: true,
        packageConfig: packageConfig.uri,
        onExit: receivePort.sendPort,
      );
    } finally {
      outputDirectory.deleteSync(recursive: true);
    }

    await for (final message in receivePort) {
      if (message == null)
        throw const FormatException('The suite isolate exited.');
      if (message is bool) {
        passed &= message;
        break;
      }
      reporter.emitEvent((message as Map).cast());
    }
    await coverage?.collectHits(isolate);
    isolate.kill(priority: Isolate.immediate);
  }
}
