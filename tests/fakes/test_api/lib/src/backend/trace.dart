typedef Frame = ({Uri uri, int? line, int? column});

/// Where a test was declared: the part of package:stack_trace's class that
/// reporters read.
final class Trace {
  /// The caller's stack, without its first [level] frames.
  Trace.current(int level) : _stack = StackTrace.current, _level = level + 1;

  final StackTrace _stack;
  final int _level;

  late final List<Frame> frames = [
    for (final match in _frame.allMatches('$_stack').skip(_level))
      (
        uri: Uri.parse(match[1]!),
        line: int.tryParse(match[2] ?? ''),
        column: int.tryParse(match[3] ?? ''),
      ),
  ];
}

final _frame = RegExp(r' \((\S+?)(?::(\d+))?(?::(\d+))?\)$', multiLine: true);
