/// Reads `dart_test.yaml` and library annotations, in their common forms.
library;

import 'dart:io';

import 'package:test_api/backend.dart';
import 'package:test_api/scaffolding.dart';

/// The keys `timeout`, `retry` and `tags.<name>.skip` of `dart_test.yaml`.
class PackageSettings {
  PackageSettings.load() {
    final file = File('dart_test.yaml');
    if (!file.existsSync()) return;
    final root = _parseMapping(
      file.readAsStringSync().replaceAll(RegExp(r'(^|\s)#.*'), ''),
    );
    timeout = root['timeout']?.trim();
    retry = int.tryParse(root['retry'] ?? '');
    _parseMapping(root['tags'] ?? '').forEach((tag, body) {
      final skip = RegExp(r'''\bskip: *["']?([^"'}\n]*)''').firstMatch(body);
      if (skip != null && skip[1] != 'false') {
        skippedTags[tag] = skip[1] == 'true' ? null : skip[1];
      }
    });
  }

  String? timeout;
  int? retry;

  /// The skip reason, if any, by tag.
  final skippedTags = <String, String?>{};
}

/// The text of each value in a block mapping, by key.
Map<String, String> _parseMapping(String yaml) {
  final indent = RegExp(r'^( *)\S', multiLine: true).firstMatch(yaml)?[1] ?? '';
  final entry = RegExp(
    '^$indent([\\w-]+):(.*(?:\\n(?:$indent .*|\$))*)',
    multiLine: true,
  );
  return {for (final match in entry.allMatches(yaml)) match[1]!: match[2]!};
}

/// The annotations on the first directive of [source].
Metadata parseLibraryMetadata(String source) {
  final code = source.replaceAll(
    RegExp(r'^\s*(//.*|/\*[^]*?\*/)', multiLine: true),
    '',
  );
  final header =
      RegExp(
        r'^\s*(@[^]*?\))\s*(library|import|export)\b',
      ).firstMatch(code)?[1] ??
      '';
  final annotations = {
    for (final match in RegExp(
      r'@(?:[a-z_]\w*\.)?(\w+)([^@]*)',
    ).allMatches(header))
      match[1]!: match[2]!,
  };
  List<String>? parseStringArguments(String name) =>
      annotations.containsKey(name)
      ? [
          for (final match in RegExp(
            r'''(["'])(.*?)\1''',
          ).allMatches(annotations[name]!))
            match[2]!,
        ]
      : null;

  if (annotations.containsKey('OnPlatform')) {
    throw const FormatException('The fake does not support @OnPlatform.');
  }
  final skip = parseStringArguments('Skip');
  return Metadata.parse(
    testOn: parseStringArguments('TestOn')?.join(),
    skip: skip == null ? null : (skip.isEmpty ? true : skip.join()),
    tags: parseStringArguments('Tags'),
    retry: _parseNumber(annotations['Retry'] ?? '')?.toInt(),
    timeout: _parseTimeout(annotations['Timeout']),
  );
}

num? _parseNumber(String text) =>
    num.tryParse(RegExp(r'\d[\d.]*').stringMatch(text) ?? '');

Timeout? _parseTimeout(String? text) {
  if (text == null) return null;
  if (text.startsWith('.factor')) return Timeout.factor(_parseNumber(text));
  int parseComponent(String unit) =>
      int.parse(RegExp('\\b$unit: *(\\d+)').firstMatch(text)?[1] ?? '0');
  return Timeout(
    Duration(
      hours: parseComponent('hours'),
      minutes: parseComponent('minutes'),
      seconds: parseComponent('seconds'),
      milliseconds: parseComponent('milliseconds'),
    ),
  );
}
