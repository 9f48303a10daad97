import 'dart:convert';
import 'dart:developer';
import 'dart:io';
import 'dart:isolate';

import 'compiler.dart';

/// Hit counts by line.
typedef _HitCounts = Map<int, int>;

/// Sums the VM's coverage of the root packages over several suites.
class CoverageCollector {
  CoverageCollector({required this.branches});

  final bool branches;
  final _server = Service.controlWebServer(enable: true, silenceOutput: true);
  final _files = <String, ({_HitCounts lines, _HitCounts branches})>{};

  /// The `lib` directory of the package, or of each member of its workspace.
  final Map<String, Uri> _libDirectories = () {
    dynamic readJson(Uri uri) =>
        jsonDecode(File.fromUri(uri).readAsStringSync());
    final roots =
        readJson(packageConfig.uri.resolve('package_graph.json'))['roots']
            as List;
    return {
      for (final package in readJson(packageConfig.uri)['packages'] as List)
        if (roots.contains(package['name']))
          'package:${package['name']}/': Directory.fromUri(
            packageConfig.uri.resolve(package['rootUri'] as String),
          ).uri.resolve('lib/'),
    };
  }();

  Future<void> collectHits(Isolate isolate) async {
    final socket = await WebSocket.connect(
      '${(await _server).serverWebSocketUri}',
    );
    socket.add(
      jsonEncode({
        'jsonrpc': '2.0',
        'id': '1',
        'method': 'getSourceReport',
        'params': {
          'isolateId': Service.getIsolateId(isolate),
          'reports': ['Coverage', if (branches) 'BranchCoverage'],
          'forceCompile': true,
          'reportLines': true,
          'libraryFilters': [..._libDirectories.keys],
        },
      }),
    );
    final report = jsonDecode(await socket.first as String)['result'];
    for (final range in report['ranges'] as List) {
      final uri = report['scripts'][range['scriptIndex']]['uri'] as String;
      final prefix = _libDirectories.keys.where(uri.startsWith).firstOrNull;
      if (prefix == null) continue;
      final path = _libDirectories[prefix]!
          .resolve(uri.substring(prefix.length))
          .toFilePath();
      final file = _files[path] ??= (lines: {}, branches: {});
      _addHits(file.lines, range['coverage']);
      _addHits(file.branches, range['branchCoverage']);
    }
  }

  /// Writes a tracefile, whose paths are absolute unless [relative].
  void writeTracefile(String lcovFile, {required bool relative}) {
    final text = StringBuffer();
    _files.forEach((path, file) {
      final source = File(path).readAsLinesSync();
      if (source.any((line) => _hasIgnoreComment('file', line))) return;
      final ignored = _findIgnoredLines(source);
      List<int> listCountedLines(_HitCounts hits) =>
          hits.keys.where((line) => !ignored.contains(line)).toList()..sort();
      final lines = listCountedLines(file.lines);
      text.writeAll([
        'SF:${relative ? path.replaceFirst(Directory.current.uri.toFilePath(), '') : path}',
        for (final line in lines) 'DA:$line,${file.lines[line]}',
        'LF:${lines.length}',
        'LH:${lines.where((line) => file.lines[line]! > 0).length}',
        for (final line in listCountedLines(file.branches))
          'BRDA:$line,0,0,${file.branches[line]}',
        'end_of_record\n',
      ], '\n');
    });
    File(lcovFile)
      ..createSync(recursive: true)
      ..writeAsStringSync('$text');
  }
}

void _addHits(_HitCounts hits, dynamic report) {
  if (report == null) return;
  for (final line in (report['misses'] as List).cast<int>()) {
    hits[line] ??= 0;
  }
  for (final line in (report['hits'] as List).cast<int>()) {
    hits[line] = (hits[line] ?? 0) + 1;
  }
}

bool _hasIgnoreComment(String kind, String line) =>
    line.contains(RegExp('//\\s*coverage:ignore-$kind'));

Set<int> _findIgnoredLines(List<String> source) {
  final ignored = <int>{};
  var inBlock = false;
  for (final (index, line) in source.indexed) {
    inBlock |= _hasIgnoreComment('start', line);
    if (inBlock || _hasIgnoreComment('line', line)) ignored.add(index + 1);
    inBlock &= !_hasIgnoreComment('end', line);
  }
  return ignored;
}
