import 'group_entry.dart';
import 'metadata.dart';
import 'suite_platform.dart';
import 'test.dart';
import 'trace.dart';

class Group implements GroupEntry {
  Group(
    this.name,
    Iterable<GroupEntry> entries, {
    Metadata? metadata,
    this.trace,
    this.setUpAll,
    this.tearDownAll,
  }) : entries = List.unmodifiable(entries),
       metadata = metadata ?? Metadata();

  Group.root(Iterable<GroupEntry> entries, {Metadata? metadata})
    : this('', entries, metadata: metadata);

  @override
  final String name;
  @override
  final Metadata metadata;
  @override
  final Trace? trace;
  final List<GroupEntry> entries;
  final Test? setUpAll;
  final Test? tearDownAll;

  int get testCount => entries.fold(
    0,
    (sum, entry) => sum + (entry is Group ? entry.testCount : 1),
  );

  @override
  Group? forPlatform(SuitePlatform platform) =>
      metadata.testOn.evaluate(platform)
      ? _mapEntries(
          metadata.forPlatform(platform),
          (entry) => entry.forPlatform(platform),
        )
      : null;

  @override
  Group? filter(bool Function(Test) predicate) =>
      _mapEntries(metadata, (entry) => entry.filter(predicate));

  Group? _mapEntries(Metadata metadata, GroupEntry? Function(GroupEntry) map) {
    final mappedEntries = entries.map(map).nonNulls.toList();
    if (mappedEntries.isEmpty && entries.isNotEmpty) return null;
    return Group(
      name,
      mappedEntries,
      metadata: metadata,
      trace: trace,
      setUpAll: setUpAll,
      tearDownAll: tearDownAll,
    );
  }
}
