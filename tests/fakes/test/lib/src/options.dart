import 'dart:convert';
import 'dart:io';

/// The command line of `dart test`, or of `flutter test` if [flutter].
class Options {
  /// Throws a [FormatException] for an option that the fake does not support.
  Options.parse(List<String> arguments, {required this.flutter}) {
    final remaining = [...arguments];
    var flutterCoverage = false;
    while (remaining.isNotEmpty) {
      final argument = remaining.removeAt(0);
      final option = RegExp(r'^(--[^=]+|-\w)=?(.+)?$').firstMatch(argument);
      String takeValue() =>
          option![2] ??
          (remaining.isEmpty
              ? throw FormatException('Missing argument for "$argument".')
              : remaining.removeAt(0));
      switch (option?[1]) {
        case null:
          paths.add(argument);
        case '--fail-fast':
          failFast = true;
        case '--timeout':
          timeout = takeValue();
        case '--reporter' || '-r':
          reporter = takeValue();
        case '--file-reporter':
          final [format, ...path] = takeValue().split(':');
          if (format != 'json') throw FormatException('No "$format" reporter.');
          jsonFile = path.join(':');
        case '--concurrency' || '-j':
          concurrency = int.parse(takeValue());
        case '--name' || '-n':
          namePatterns.add(takeValue());
        case '--plain-name' || '-N':
          namePatterns.add(RegExp.escape(takeValue()));
        case '--exclude-tags' || '-x':
          excludedTags.add(takeValue());
        case '--coverage-path':
          lcovFile = takeValue();
        case '--branch-coverage':
          branchCoverage = flutterCoverage = true;
        case '--color' || '--no-color':
          break;
        case '--coverage' when flutter:
          flutterCoverage = true;
        case '--dart-define' when flutter:
          defines.add(takeValue());
        case '--pub' || '--no-pub' || '--no-test-assets' when flutter:
          break;
        default:
          throw FormatException('Could not find an option named "$argument".');
      }
    }
    // Unlike package:test, the fake reads a global configuration only as JSON.
    if (Platform.environment['DART_TEST_CONFIG'] case final path?) {
      if (jsonDecode(File(path).readAsStringSync()) case {
        'file_reporters': {'json': final String file},
      }) {
        jsonFile ??= file;
      }
    }
    if (flutter) {
      lcovFile = flutterCoverage ? lcovFile ?? 'coverage/lcov.info' : null;
    }
  }

  final bool flutter;
  final paths = <String>[];

  /// Patterns that a test's name must all match.
  final namePatterns = <String>[];
  final excludedTags = <String>[];
  final defines = <String>[];
  var reporter = 'expanded';
  var concurrency = (Platform.numberOfProcessors + 1) ~/ 2;
  var failFast = false;
  var branchCoverage = false;
  String? timeout;
  String? jsonFile;
  String? lcovFile;
}
