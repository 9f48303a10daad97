import 'group.dart';
import 'group_entry.dart';
import 'live_test.dart';
import 'suite.dart';
import 'suite_platform.dart';

abstract class Test implements GroupEntry {
  /// Prepares one run. Honouring `metadata.skip` is up to the caller.
  LiveTest load(Suite suite, {Iterable<Group>? groups});

  @override
  Test? forPlatform(SuitePlatform platform);

  @override
  Test? filter(bool Function(Test) predicate) => predicate(this) ? this : null;
}
