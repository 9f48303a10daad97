// @dart=3.5

/// What the file observer asks before each file system operation.
library;

import 'dart:io';

/// The default behaviour of `dart:io`.
final class DefaultOverrides extends IOOverrides {
  // The SDK passes the path to native code without a terminator.
  @override
  Future<FileSystemEntityType> fseGetType(String path, bool followLinks) =>
      super.fseGetType('$path\x00', followLinks);

  @override
  FileSystemEntityType fseGetTypeSync(String path, bool followLinks) =>
      super.fseGetTypeSync('$path\x00', followLinks);
}

final unobserved = DefaultOverrides();
final separator = Platform.pathSeparator;
final separatorPattern = RegExp(Platform.isWindows ? r'[\\/]' : '/');

enum Access {
  read,
  list,

  /// Replaces or removes the content, so that later reads are not inputs.
  write,

  /// Creates the path or appends to it.
  modify,

  /// Both reads and changes the path.
  update,
}

String getBaseName(String path) => path.split(separatorPattern).last;

String joinPath(String directory, String name) => getBaseName(directory).isEmpty
    ? '$directory$name'
    : '$directory$separator$name';

/// The entries of the directory [path] by name.
Map<String, FileSystemEntity> listDirectory(String path, bool followLinks) => {
      for (final entry in unobserved
          .createDirectory(path)
          .listSync(followLinks: followLinks))
        getBaseName(entry.path): entry,
    };

/// The canonical path of the directory [path], or [path] if there is none.
String resolveDirectory(String path) {
  final directory = unobserved.createDirectory(path);
  return directory.existsSync() ? directory.resolveSymbolicLinksSync() : path;
}

abstract interface class AccessPolicy {
  /// Whether a path is accessed as soon as an entity is created for it, because
  /// unobserved code may use it.
  bool get isEager;

  /// Returns the path on which to perform the operation.
  String prepare(String path, Access access);

  /// Like [prepare], before [path] and everything below it is moved or linked.
  String prepareTree(String path);

  /// Marks [path] as created or deleted by a test, with everything below it.
  void detach(String path);

  /// The symbolic link that [path] stands for, if [path] itself is none.
  Link? findOriginalLink(String path);

  /// The entries of the directory [path] by name.
  Map<String, FileSystemEntity> listEntries(String path, bool followLinks);

  /// The canonical path of the directory that [path] stands for.
  String identifyDirectory(String path);
}
