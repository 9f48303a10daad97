import 'dart:convert';
import 'dart:io';

import 'options.dart';

/// Writes events of package:test's JSON protocol, as JSON or as text.
class Reporter {
  Reporter(Options options)
    : _format = options.reporter,
      _file = options.jsonFile == null
          ? null
          : (File(
              options.jsonFile!,
            )..createSync(recursive: true)).openSync(mode: FileMode.write);

  final String _format;
  final RandomAccessFile? _file;
  final _stopwatch = Stopwatch()..start();
  final _namesById = <Object?, String>{};
  var _passedCount = 0;
  var _skippedCount = 0;
  final _failedIds = <Object?>{};

  bool get hasTests => _passedCount + _skippedCount + _failedIds.length > 0;

  void emitEvent(Map<String, dynamic> event) {
    final json = jsonEncode({...event, 'time': _stopwatch.elapsedMilliseconds});
    _file?.writeStringSync('$json\n');
    final text = _formatEvent(event);
    if (_format == 'json') {
      print(json);
    } else if (text != null && _format != 'silent') {
      print(text);
    }
  }

  String? _formatEvent(Map<String, dynamic> event) {
    final id = event['testID'];
    switch (event) {
      case {'test': {'id': final int id, 'name': final String name}}:
        _namesById[id] = name;
        if (_format != 'failures-only') return _formatProgress(name);
      case {'type': 'print', 'message': final String message}:
        return event['messageType'] == 'skip' ? '  $message' : message;
      case {'type': 'error'}:
        _failedIds.add(id);
        final details = '${event['error']}\n${event['stackTrace']}'.trim();
        return '${_formatProgress('${_namesById[id]} [E]')}\n$details'
            .replaceAll('\n', '\n  ');
      case {'type': 'testDone', 'result': 'success'}:
        _failedIds.remove(id);
        if (event['hidden'] == true) break;
        event['skipped'] == true ? _skippedCount++ : _passedCount++;
      case {'type': 'done', 'success': final success}:
        if (!hasTests) return 'No tests ran.';
        if (success != true) return _formatProgress('Some tests failed.');
        return _formatProgress(
          _passedCount == 0 ? 'All tests skipped.' : 'All tests passed!',
        );
    }
    return null;
  }

  String _formatProgress(String text) {
    final time = '${_stopwatch.elapsed}'.substring(2, 7);
    final skipped = _skippedCount == 0 ? '' : ' ~$_skippedCount';
    final failed = _failedIds.isEmpty ? '' : ' -${_failedIds.length}';
    return '$time +$_passedCount$skipped$failed: $text';
  }
}
