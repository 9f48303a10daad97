// @dart=3.5

/// Lets tests share a VM: they may read any file and write to a temporary
/// directory of their own. Any other use of process state is trapped before it
/// takes effect.
library;

import 'dart:io';

import 'access_policy.dart';
import 'file_observer.dart';

final class ReadOnlyPolicy implements AccessPolicy {
  ReadOnlyPolicy(
    this._tempPath, {
    required this.onAccess,
    required this.onTrap,
  });

  final String _tempPath;

  /// Called before each operation. [path] is null in the temporary directory.
  final void Function(Access access, String? path) onAccess;
  final Never Function(String reason) onTrap;

  late final _tempDirectory = unobserved.createDirectory(_tempPath)
    ..createSync();

  @override
  bool get isEager => false;

  @override
  String prepare(String path, Access access) {
    final absolute = unobserved.createFile(path).absolute.uri.toFilePath();
    final isTemporary =
        joinPath(absolute, '').startsWith(joinPath(_tempPath, ''));
    if (!isTemporary && access != Access.read && access != Access.list) {
      onTrap('it writes $path');
    }
    onAccess(access, isTemporary ? null : absolute);
    return path;
  }

  /// A link could otherwise lead out of the temporary directory.
  @override
  String prepareTree(String path) => prepare(path, Access.update);

  @override
  void detach(String path) {}

  @override
  Link? findOriginalLink(String path) => null;

  @override
  Map<String, FileSystemEntity> listEntries(String path, bool followLinks) =>
      listDirectory(prepare(path, Access.list), followLinks);

  @override
  String identifyDirectory(String path) => resolveDirectory(path);
}

final class ProcessGuard extends ObservingOverrides {
  ProcessGuard(this._readOnly) : super(_readOnly);

  final ReadOnlyPolicy _readOnly;

  @override
  Directory getSystemTempDirectory() =>
      createDirectory(_readOnly._tempDirectory.path);

  @override
  Never setCurrentDirectory(String path) =>
      _readOnly.onTrap('it changes the working directory');

  @override
  Never get stdin => _readOnly.onTrap('it uses `stdin`');

  /// The SDK calls this since Dart 3.10. Before, the whole VM exits.
  @override
  Never exit(int code) => _readOnly.onTrap('it calls `exit`');
}
