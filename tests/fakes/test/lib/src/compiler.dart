import 'dart:io';
import 'dart:isolate';

import 'options.dart';

/// The package config nearest to the working directory.
final File packageConfig = () {
  for (var directory = Directory.current; ; directory = directory.parent) {
    final file = File('${directory.path}/.dart_tool/package_config.json');
    if (file.existsSync() || directory.parent.path == directory.path)
      return file;
  }
}();

/// Compiles [suite] to a kernel file in the empty directory [outputDirectory].
///
/// Throws a [FormatException] with the compiler's messages. The ahead-of-time
/// front end is several times faster than spawning an isolate from source.
Future<Uri> compileSuite(
  File suite,
  Directory outputDirectory,
  Options options,
) async {
  final worker = Isolate.resolvePackageUriSync(
    Uri.parse('package:test/src/worker.dart'),
  );
  final config = options.flutter ? _findFlutterConfig(suite) : null;
  final entry = File('${outputDirectory.path}/main.dart')
    ..writeAsStringSync('''
import "${suite.absolute.uri}" as suite;
import "$worker";
${config == null ? '' : 'import "${config.uri}" as config;'}

void main(_, request) => runSuite(request, ${config == null ? 'suite.main' : '() => config.testExecutable(suite.main)'});
''');
  final kernel = File('${outputDirectory.path}/main.dill');
  final result = await _runCompiler(entry, kernel, [
    '--initialize-from-dill=${(await _frameworkKernel).path}',
    if (options.flutter) '-Dflutter.engine=1',
    for (final define in options.defines) '-D$define',
  ]);
  if (result.exitCode == 0) return kernel.uri;

  // The messages are between `result <key>` and the next `<key>`.
  final output = '${result.stdout}';
  final messages = RegExp(r'result (\S+)\s([^]*?)\s\1').firstMatch(output)?[2];
  throw FormatException(
    [
      if (options.flutter) 'Compilation failed for testPath=${suite.path}',
      messages ?? '$output${result.stderr}',
    ].join(': '),
  );
}

/// The compiled framework, cached where the real runner keeps its kernel.
final Future<File> _frameworkKernel = () async {
  final cache = File('.dart_tool/test/incremental_kernel.fake').absolute;
  if (cache.existsSync()) return cache;
  final entry = File('${cache.parent.path}/framework.dart')
    ..createSync(recursive: true)
    ..writeAsStringSync('''
import 'package:test/src/worker.dart';
import 'package:test/test.dart';
void main() {}
''');
  await _runCompiler(entry, cache, []);
  entry.deleteSync();
  return cache;
}();

Future<ProcessResult> _runCompiler(
  File entry,
  File kernel,
  List<String> flags,
) {
  final bin = File(Platform.resolvedExecutable).parent.path;
  return Process.run('$bin/dartaotruntime', [
    '$bin/snapshots/frontend_server_aot.dart.snapshot',
    '--sdk-root=$bin/..',
    '--platform=lib/_internal/vm_platform_strong.dill',
    '--incremental',
    '--no-link-platform',
    '--no-print-incremental-dependencies',
    '--enable-asserts',
    '--packages=${packageConfig.path}',
    '--output-dill=${kernel.path}',
    ...flags,
    entry.path,
  ]);
}

/// The nearest `flutter_test_config.dart` within the package of [suite].
File? _findFlutterConfig(File suite) {
  for (var directory = suite.absolute.parent; ; directory = directory.parent) {
    final file = File('${directory.path}/flutter_test_config.dart');
    if (file.existsSync()) return file;
    final isPackageRoot = File('${directory.path}/pubspec.yaml').existsSync();
    if (isPackageRoot || directory.parent.path == directory.path) return null;
  }
}
