// @dart=3.5

/// Copies a user's file into the sandbox when a test first accesses it, and
/// logs the access. `engine/observation.rs` writes the settings and reads the
/// log.
library;

import 'dart:convert';
import 'dart:io';

import 'access_policy.dart';
import 'file_observer.dart';

/// A normalized absolute path, as a prefix of the paths below it.
extension type _Path(String prefix) {
  _Path.parse(Object? path) : this(joinPath(path as String, ''));

  String get path => prefix.indexOf(separator) == prefix.length - 1
      ? prefix
      : prefix.substring(0, prefix.length - 1);

  _Path get parent => _Path.parse(FileSystemEntity.parentOf(path));

  _Path join(String name) => _Path('$prefix$name$separator');

  bool contains(_Path other) => other.prefix.startsWith(prefix);

  _Path rebase(_Path from, _Path to) =>
      _Path(to.prefix + prefix.substring(from.prefix.length));
}

File? _log;

/// Routes this isolate's file operations through a [Mirror], and attributes them
/// to [testFile]. Does nothing unless [directoryUri], which may be relative to
/// the working directory, contains the settings.
void observeFiles(String directoryUri, [String? testFile]) {
  if (!const bool.fromEnvironment('dart.library.io')) return;
  if (_log == null) {
    final directory = Uri.base.resolve(directoryUri);
    final settings = File.fromUri(directory.resolve('settings.json'));
    if (!settings.existsSync()) return;
    // Appending is not atomic, so each isolate has its own log.
    final logDirectory = Directory.fromUri(directory).createTempSync('log');
    final log = _log = File(joinPath(logDirectory.path, 'log.jsonl'));
    final json = jsonDecode(settings.readAsStringSync());
    IOOverrides.global =
        ObservingOverrides(Mirror(json as Map<String, Object?>, log));
  }
  if (testFile != null) _appendEntry(_log!, 'testFile', testFile);
}

void _appendEntry(File log, String kind, String path) => log.writeAsStringSync(
      '${jsonEncode([kind, path])}\n',
      mode: FileMode.append,
    );

/// Holds no handle, so that a `File` can be sent to another isolate.
final class Mirror implements AccessPolicy {
  Mirror(Map<String, Object?> settings, this._log)
      : isEager = settings['isEager'] as bool,
        _base = _Path.parse(settings['base']),
        _fileSystemRoot = _Path.parse(settings['fileSystemRoot']),
        _stateDirectory = _Path.parse(settings['stateDirectory']),
        _userDirectories = _parsePaths(settings['userDirectories']),
        _detached = _parsePaths(settings['preservedPaths']),
        _uninstrumentedFiles = (settings['uninstrumentedFiles'] as Map).cast();

  @override
  final bool isEager;
  final File _log;

  /// The copy of [_fileSystemRoot].
  final _Path _base;
  final _Path _fileSystemRoot;
  final _Path _stateDirectory;

  /// An absolute path in one of these is redirected to its copy.
  final Set<_Path> _userDirectories;

  /// The originals at and below which nothing is copied or logged.
  final Set<_Path> _detached;

  /// For each instrumented file, a file with its original text.
  final Map<String, String> _uninstrumentedFiles;

  /// The getter creates a `Directory`, which must not be observed in turn.
  final _systemTemp = _Path.parse(IOOverrides.runWithIOOverrides(
      () => Directory.systemTemp.path, unobserved));
  final _copied = <_Path>{};
  final _logged = <(Access, _Path)>{};

  static Set<_Path> _parsePaths(Object? paths) => {
        for (final path in paths as List) _Path.parse(path),
      };

  @override
  String prepare(String path, Access access) {
    final (original, isRedirected) = _findOriginal(path);
    if (original == null) return path;
    if (access == Access.update) access = Access.read;
    if (!_isDetached(original)) {
      _copyEntry(original);
      final isOwnOutput =
          access == Access.read && _logged.contains((Access.write, original));
      if (!isOwnOutput && _logged.add((access, original))) {
        _appendEntry(_log, access.name, original.path);
      }
    }
    return _uninstrumentedFiles[original.path] ??
        (isRedirected ? _toCopy(original).path : path);
  }

  @override
  String prepareTree(String path) {
    final prepared = prepare(path, Access.read);
    if (_findOriginal(path).$1 != null &&
        unobserved.createDirectory(prepared).existsSync()) {
      for (final entry in Directory(path).listSync(recursive: true)) {
        prepare(entry.path, Access.read);
      }
    }
    return prepared;
  }

  @override
  void detach(String path) {
    if (_findOriginal(path) case (final original?, _)) _detached.add(original);
  }

  /// The original of [path] if it is a symbolic link, since its copy is not.
  @override
  Link? findOriginalLink(String path) {
    final (original, _) = _findOriginal(path);
    if (original == null || _isDetached(original)) return null;
    final link = unobserved.createLink(original.path);
    return link.existsSync() ? link : null;
  }

  /// Includes the entries that are not copied yet.
  @override
  Map<String, FileSystemEntity> listEntries(String path, bool followLinks) {
    final copies = listDirectory(prepare(path, Access.list), followLinks);
    final (original, _) = _findOriginal(path);
    if (original == null ||
        _isDetached(original) ||
        !unobserved.createDirectory(original.path).existsSync()) {
      return copies;
    }
    final entries = listDirectory(original.path, followLinks)
      ..removeWhere((name, _) {
        final child = original.join(name);
        return _isDetached(child) ||
            _copied.contains(child) && !copies.containsKey(name);
      });
    copies.forEach((name, copy) {
      if (entries[name] is! Link) entries[name] = copy;
    });
    return entries
      ..removeWhere((name, _) => original.join(name) == _stateDirectory);
  }

  @override
  String identifyDirectory(String path) =>
      resolveDirectory(_findOriginal(path).$1?.path ?? path);

  /// The user's file that [path] stands for, and whether [path] does not lead
  /// to its copy.
  (_Path?, bool) _findOriginal(String path) {
    if (path.isEmpty) return (null, false);
    final absolutePath = unobserved.createFile(path).isAbsolute
        ? path
        : joinPath(unobserved.getCurrentDirectory().path, path);
    final [root, ...names] = absolutePath.split(separatorPattern);
    var (current, isRedirected) = (_Path('$root$separator'), false);
    for (final name in names.where((name) => name != '' && name != '.')) {
      if (name != '..') {
        current = current.join(name);
      } else if (current == _base) {
        // The parent of the file system's root is the root itself.
        isRedirected = true;
      } else {
        // The operating system requires the directory before `..` to exist.
        if (_base.contains(current)) {
          _copyEntry(current.rebase(_base, _fileSystemRoot));
        }
        current = current.parent;
      }
    }
    if (_base.contains(current)) {
      return (current.rebase(_base, _fileSystemRoot), isRedirected);
    }
    return (_isUserPath(current) ? current : null, true);
  }

  bool _isUserPath(_Path path) {
    return !_stateDirectory.contains(path) &&
        _userDirectories.any(
          (directory) =>
              directory.contains(path) &&
              !(directory.contains(_systemTemp) && _systemTemp.contains(path)),
        );
  }

  bool _isDetached(_Path original) =>
      _stateDirectory.contains(original) || _hasDetachedAncestor(original);

  bool _hasDetachedAncestor(_Path path) =>
      _detached.contains(path) ||
      path.parent != path && _hasDetachedAncestor(path.parent);

  _Path _toCopy(_Path original) => original.rebase(_fileSystemRoot, _base);

  /// Copies a file, or creates a directory without its entries.
  void _copyEntry(_Path original) {
    if (original == _fileSystemRoot || _isDetached(original)) return;
    if (!_copied.add(original)) return;
    _copyEntry(original.parent);
    final copy = _toCopy(original).path;
    if (unobserved.fseGetTypeSync(copy, false) !=
        FileSystemEntityType.notFound) {
      return;
    }
    final stat = unobserved.statSync(original.path);
    try {
      if (stat.type == FileSystemEntityType.directory) {
        unobserved.createDirectory(copy).createSync();
      } else if (stat.type == FileSystemEntityType.file) {
        // A concurrent suite must not see a partial copy.
        IOOverrides.runWithIOOverrides(() {
          File(original.path).copySync('${_log.path}.partial')
            ..setLastModifiedSync(stat.modified)
            ..renameSync(copy);
        }, unobserved);
      }
    } on FileSystemException {
      // The original is unreadable, or a test has removed the copy's parent.
    }
  }
}
