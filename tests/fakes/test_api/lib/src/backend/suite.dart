import 'group.dart';
import 'metadata.dart';
import 'suite_platform.dart';
import 'test.dart';

/// The tests of one file that run on [platform].
class Suite {
  Suite(Group group, this.platform, {this.path, this.ignoreTimeouts = false})
    : group =
          group.forPlatform(platform) ??
          Group.root([], metadata: group.metadata);

  final Group group;
  final SuitePlatform platform;
  final String? path;
  final bool ignoreTimeouts;

  Metadata get metadata => group.metadata;

  Suite filter(bool Function(Test) predicate) => Suite(
    group.filter(predicate) ?? Group.root([], metadata: metadata),
    platform,
    path: path,
    ignoreTimeouts: ignoreTimeouts,
  );
}
