import 'metadata.dart';
import 'suite_platform.dart';
import 'test.dart';
import 'trace.dart';

/// A test or a group.
abstract class GroupEntry {
  /// The name, prefixed with those of the enclosing groups.
  String get name;

  Metadata get metadata;

  Trace? get trace;

  /// This entry as it runs on [platform], or null if it does not.
  GroupEntry? forPlatform(SuitePlatform platform);

  /// This entry with only the tests that match [predicate]; null if none do.
  GroupEntry? filter(bool Function(Test) predicate);
}
