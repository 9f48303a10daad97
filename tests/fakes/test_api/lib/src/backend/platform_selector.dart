import 'suite_platform.dart';

/// Platform names combined with `!`, `&&`, `||` and parentheses.
final class PlatformSelector {
  const PlatformSelector.parse(this._text);

  static const all = PlatformSelector.parse('vm || !vm');

  final String _text;

  PlatformSelector intersection(PlatformSelector other) => other == all
      ? this
      : PlatformSelector.parse('($_text) && (${other._text})');

  bool evaluate(SuitePlatform platform) {
    if (this == all) return true;
    final trueVariables = {
      'dart-vm',
      platform.runtime.identifier,
      platform.compiler.identifier,
      platform.os.identifier,
      if (platform.os.isPosix) 'posix',
    };
    // Replaces names with 0 or 1, then reduces in order of operator precedence.
    var text = _text
        .replaceAllMapped(
          RegExp(r'[\w-]+'),
          (name) => trueVariables.contains(name[0]) ? '1' : '0',
        )
        .replaceAll(' ', '');
    while (text.length > 1) {
      final rule = _reductions.keys.firstWhere(
        text.contains,
        orElse: () => throw FormatException('Invalid selector "$_text".'),
      );
      text = text.replaceFirst(rule, _reductions[rule]!);
    }
    return text == '1';
  }
}

final _reductions = <Pattern, String>{
  '(0)': '0',
  '(1)': '1',
  '!0': '1',
  '!1': '0',
  '1&&1': '1',
  RegExp('[01]&&[01]'): '0',
  RegExp(r'(?<!&)0\|\|0(?!&)'): '0',
  RegExp(r'(?<!&)[01]\|\|[01](?!&)'): '1',
};
