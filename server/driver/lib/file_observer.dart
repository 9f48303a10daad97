// @dart=3.5

/// Routes each file system operation of an isolate through an [AccessPolicy].
library;

import 'dart:convert';
import 'dart:io';
import 'dart:typed_data';

import 'access_policy.dart';

base class ObservingOverrides extends IOOverrides {
  ObservingOverrides(this._policy);

  final AccessPolicy _policy;

  String _prepareRead(String path) => _policy.prepare(path, Access.read);

  String _readType(String path, bool followLinks) {
    final link = followLinks ? null : _policy.findOriginalLink(path);
    final copy = _prepareRead(path);
    return link?.path ?? copy;
  }

  @override
  File createFile(String path) => _ObservedFile(path, _policy);

  @override
  Directory createDirectory(String path) => _ObservedDirectory(path, _policy);

  @override
  Link createLink(String path) => _ObservedLink(path, _policy);

  @override
  Directory getCurrentDirectory() =>
      createDirectory(super.getCurrentDirectory().path);

  @override
  void setCurrentDirectory(String path) =>
      super.setCurrentDirectory(_prepareRead(path));

  @override
  Future<FileStat> stat(String path) => super.stat(_prepareRead(path));

  @override
  FileStat statSync(String path) => super.statSync(_prepareRead(path));

  @override
  Future<bool> fseIdentical(String path1, String path2) =>
      super.fseIdentical(_prepareRead(path1), _prepareRead(path2));

  @override
  bool fseIdenticalSync(String path1, String path2) =>
      super.fseIdenticalSync(_prepareRead(path1), _prepareRead(path2));

  @override
  Future<FileSystemEntityType> fseGetType(String path, bool followLinks) =>
      unobserved.fseGetType(_readType(path, followLinks), followLinks);

  @override
  FileSystemEntityType fseGetTypeSync(String path, bool followLinks) =>
      unobserved.fseGetTypeSync(_readType(path, followLinks), followLinks);
}

/// Keeps the [path] that the test gave, and operates on the policy's path.
abstract class _ObservedEntity<T extends FileSystemEntity>
    implements FileSystemEntity {
  _ObservedEntity(this.path, this._policy) {
    if (_policy.isEager) _policy.prepare(path, Access.read);
  }

  @override
  final String path;
  final AccessPolicy _policy;

  T _createUnobserved(String path);

  T _withPath(String path);

  T _prepare(Access access) => _createUnobserved(_policy.prepare(path, access));

  T get _readable => _prepare(Access.read);

  T get _updatable => _prepare(Access.update);

  T get _writable => _prepare(Access.write);

  Future<T> _returnThis(Future<void> operation) =>
      operation.then((_) => this as T);

  String _prepareRename(String newPath) {
    _policy.prepareTree(path);
    return _policy.prepare(newPath, Access.write);
  }

  T _finishRename(String newPath) {
    _policy
      ..detach(path)
      ..detach(newPath);
    return _withPath(newPath);
  }

  T _prepareDelete(bool recursive) {
    // Deleting a directory that has entries must fail.
    if (!recursive && this is Directory) _policy.prepareTree(path);
    return _writable;
  }

  @override
  Uri get uri => _createUnobserved(path).uri;

  @override
  bool get isAbsolute => _createUnobserved(path).isAbsolute;

  @override
  T get absolute => _withPath(_createUnobserved(path).absolute.path);

  @override
  Directory get parent =>
      _ObservedDirectory(FileSystemEntity.parentOf(path), _policy);

  @override
  Future<bool> exists() => _readable.exists();

  @override
  bool existsSync() => _readable.existsSync();

  @override
  Future<FileStat> stat() => _readable.stat();

  @override
  FileStat statSync() => _readable.statSync();

  @override
  Future<String> resolveSymbolicLinks() => _readable.resolveSymbolicLinks();

  @override
  String resolveSymbolicLinksSync() => _readable.resolveSymbolicLinksSync();

  @override
  Stream<FileSystemEvent> watch({
    int events = FileSystemEvent.all,
    bool recursive = false,
  }) =>
      _readable.watch(events: events, recursive: recursive);

  @override
  Future<T> rename(String newPath) {
    final target = _prepareRename(newPath);
    return _writable.rename(target).then((_) => _finishRename(newPath));
  }

  @override
  T renameSync(String newPath) {
    final target = _prepareRename(newPath);
    _writable.renameSync(target);
    return _finishRename(newPath);
  }

  @override
  Future<T> delete({bool recursive = false}) => _returnThis(
        _prepareDelete(
          recursive,
        ).delete(recursive: recursive).then((_) => _policy.detach(path)),
      );

  @override
  void deleteSync({bool recursive = false}) {
    _prepareDelete(recursive).deleteSync(recursive: recursive);
    _policy.detach(path);
  }

  @override
  String toString() => _createUnobserved(path).toString();

  /// Keeps this library compiling if an SDK adds a member.
  @override
  dynamic noSuchMethod(Invocation invocation) =>
      throw UnsupportedError('${invocation.memberName} is not observed');
}

class _ObservedFile extends _ObservedEntity<File> implements File {
  _ObservedFile(super.path, super._policy);

  @override
  File _createUnobserved(String path) => unobserved.createFile(path);

  @override
  File _withPath(String path) => _ObservedFile(path, _policy);

  File _prepareMode(FileMode mode, {bool canRead = false}) => switch (mode) {
        FileMode.write || FileMode.writeOnly => _writable,
        FileMode.read when canRead => _readable,
        FileMode.append when canRead => _updatable,
        _ => _prepare(Access.modify),
      };

  @override
  Future<File> create({bool recursive = false, bool exclusive = false}) =>
      _returnThis(_prepare(Access.modify)
          .create(recursive: recursive, exclusive: exclusive));

  @override
  void createSync({bool recursive = false, bool exclusive = false}) =>
      _prepare(Access.modify)
          .createSync(recursive: recursive, exclusive: exclusive);

  @override
  Future<File> copy(String newPath) => _readable
      .copy(_policy.prepare(newPath, Access.write))
      .then((_) => _withPath(newPath));

  @override
  File copySync(String newPath) {
    _readable.copySync(_policy.prepare(newPath, Access.write));
    return _withPath(newPath);
  }

  @override
  Future<int> length() => _readable.length();

  @override
  int lengthSync() => _readable.lengthSync();

  @override
  Future<DateTime> lastAccessed() => _readable.lastAccessed();

  @override
  DateTime lastAccessedSync() => _readable.lastAccessedSync();

  @override
  Future<dynamic> setLastAccessed(DateTime time) =>
      _updatable.setLastAccessed(time);

  @override
  void setLastAccessedSync(DateTime time) =>
      _updatable.setLastAccessedSync(time);

  @override
  Future<DateTime> lastModified() => _readable.lastModified();

  @override
  DateTime lastModifiedSync() => _readable.lastModifiedSync();

  @override
  Future<dynamic> setLastModified(DateTime time) =>
      _updatable.setLastModified(time);

  @override
  void setLastModifiedSync(DateTime time) =>
      _updatable.setLastModifiedSync(time);

  @override
  Future<RandomAccessFile> open({FileMode mode = FileMode.read}) =>
      _prepareMode(mode, canRead: true).open(mode: mode);

  @override
  RandomAccessFile openSync({FileMode mode = FileMode.read}) =>
      _prepareMode(mode, canRead: true).openSync(mode: mode);

  @override
  Stream<List<int>> openRead([int? start, int? end]) =>
      _readable.openRead(start, end);

  @override
  IOSink openWrite(
          {FileMode mode = FileMode.write, Encoding encoding = utf8}) =>
      _prepareMode(mode).openWrite(mode: mode, encoding: encoding);

  @override
  Future<Uint8List> readAsBytes() => _readable.readAsBytes();

  @override
  Uint8List readAsBytesSync() => _readable.readAsBytesSync();

  @override
  Future<String> readAsString({Encoding encoding = utf8}) =>
      _readable.readAsString(encoding: encoding);

  @override
  String readAsStringSync({Encoding encoding = utf8}) =>
      _readable.readAsStringSync(encoding: encoding);

  @override
  Future<List<String>> readAsLines({Encoding encoding = utf8}) =>
      _readable.readAsLines(encoding: encoding);

  @override
  List<String> readAsLinesSync({Encoding encoding = utf8}) =>
      _readable.readAsLinesSync(encoding: encoding);

  @override
  Future<File> writeAsBytes(
    List<int> bytes, {
    FileMode mode = FileMode.write,
    bool flush = false,
  }) =>
      _returnThis(
        _prepareMode(mode).writeAsBytes(bytes, mode: mode, flush: flush),
      );

  @override
  void writeAsBytesSync(
    List<int> bytes, {
    FileMode mode = FileMode.write,
    bool flush = false,
  }) =>
      _prepareMode(mode).writeAsBytesSync(bytes, mode: mode, flush: flush);

  @override
  Future<File> writeAsString(
    String contents, {
    FileMode mode = FileMode.write,
    Encoding encoding = utf8,
    bool flush = false,
  }) =>
      _returnThis(
        _prepareMode(
          mode,
        ).writeAsString(contents, mode: mode, encoding: encoding, flush: flush),
      );

  @override
  void writeAsStringSync(
    String contents, {
    FileMode mode = FileMode.write,
    Encoding encoding = utf8,
    bool flush = false,
  }) =>
      writeAsBytesSync(encoding.encode(contents), mode: mode, flush: flush);
}

class _ObservedDirectory extends _ObservedEntity<Directory>
    implements Directory {
  _ObservedDirectory(super.path, super._policy);

  @override
  Directory _createUnobserved(String path) => unobserved.createDirectory(path);

  @override
  Directory _withPath(String path) => _ObservedDirectory(path, _policy);

  @override
  Future<Directory> create({bool recursive = false}) =>
      _returnThis(_prepare(Access.modify).create(recursive: recursive));

  @override
  void createSync({bool recursive = false}) =>
      _prepare(Access.modify).createSync(recursive: recursive);

  Directory _detachTemporary(Directory directory) {
    _policy.detach(directory.path);
    return _withPath(directory.path);
  }

  @override
  Future<Directory> createTemp([String? prefix]) =>
      _updatable.createTemp(prefix).then(_detachTemporary);

  @override
  Directory createTempSync([String? prefix]) =>
      _detachTemporary(_updatable.createTempSync(prefix));

  @override
  Stream<FileSystemEntity> list({
    bool recursive = false,
    bool followLinks = true,
  }) =>
      Stream.fromIterable(_walk(recursive, followLinks, const {}));

  @override
  List<FileSystemEntity> listSync({
    bool recursive = false,
    bool followLinks = true,
  }) =>
      [..._walk(recursive, followLinks, const {})];

  /// As in `dart:io`, a link that closes a cycle is listed as a link.
  Iterable<FileSystemEntity> _walk(
    bool recursive,
    bool followLinks,
    Set<String> ancestors,
  ) sync* {
    final entries = _policy.listEntries(path, followLinks);
    final visited = {...ancestors, _policy.identifyDirectory(path)};
    for (final MapEntry(key: name, value: entry) in entries.entries) {
      final child = joinPath(path, name);
      if (entry is File) {
        yield _ObservedFile(child, _policy);
      } else if (entry is Link ||
          recursive && visited.contains(_policy.identifyDirectory(child))) {
        yield _ObservedLink(child, _policy);
      } else {
        final directory = _ObservedDirectory(child, _policy);
        yield directory;
        if (recursive) yield* directory._walk(true, followLinks, visited);
      }
    }
  }
}

class _ObservedLink extends _ObservedEntity<Link> implements Link {
  _ObservedLink(super.path, super._policy);

  @override
  Link _createUnobserved(String path) => unobserved.createLink(path);

  @override
  Link _withPath(String path) => _ObservedLink(path, _policy);

  Link get _queryable {
    final copy = _readable;
    return _policy.findOriginalLink(path) ?? copy;
  }

  /// Accesses through the link are not attributed to [target], so all of it is
  /// copied now.
  String _prepareTarget(String target) {
    final isAbsolute = unobserved.createFile(target).isAbsolute;
    final copy = _policy.prepareTree(
      isAbsolute ? target : joinPath(parent.path, target),
    );
    return isAbsolute ? copy : target;
  }

  @override
  Future<bool> exists() => _queryable.exists();

  @override
  bool existsSync() => _queryable.existsSync();

  @override
  Future<String> target() => _queryable.target();

  @override
  String targetSync() => _queryable.targetSync();

  @override
  Future<Link> create(String target, {bool recursive = false}) => _returnThis(
        _writable.create(_prepareTarget(target), recursive: recursive),
      );

  @override
  void createSync(String target, {bool recursive = false}) =>
      _writable.createSync(_prepareTarget(target), recursive: recursive);

  @override
  Future<Link> update(String target) =>
      _returnThis(_writable.update(_prepareTarget(target)));

  @override
  void updateSync(String target) =>
      _writable.updateSync(_prepareTarget(target));
}
