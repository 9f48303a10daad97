// @dart=3.0
/// Logs the probes that are hit under the test runner, in any isolate or
/// process. The engine writes this file into a sandbox, with the path filled in.
library;

import 'dart:async';
import 'dart:convert';
import 'dart:io';

/// `File` would use the tests' own `IOOverrides`, which may be a fake.
final class _RealFileSystem extends IOOverrides {}

/// Appending is not atomic, so each isolate has its own log.
final RandomAccessFile _log = IOOverrides.runWithIOOverrides(() {
  final directory = Directory('OUTPUT_DIRECTORY').createTempSync();
  return File('${directory.path}/log.jsonl').openSync(mode: FileMode.write);
}, _RealFileSystem());

/// test_api's `Invoker`, which is not imported: a subprocess needs none.
dynamic _invoker;
final _hits = <int>{};

bool cover(int probe) {
  final invoker = Zone.current[#test.invoker];
  if (!identical(invoker, _invoker)) {
    _invoker = invoker;
    _hits.clear();
  }
  if (_hits.add(probe)) {
    final test = _invoker?.liveTest;
    final entry = [probe, test?.suite.path, test?.test.name];
    _log.writeStringSync('${jsonEncode(entry)}\n');
  }
  return true;
}
