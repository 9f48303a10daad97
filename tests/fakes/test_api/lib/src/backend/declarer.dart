import 'dart:async';

import 'annotations.dart';
import 'group.dart';
import 'group_entry.dart';
import 'invoker.dart';
import 'metadata.dart';
import 'trace.dart';

typedef _Callback = dynamic Function();

/// Collects the declarations of one group.
class Declarer {
  Declarer({Metadata? metadata, bool collectTraces = false})
    : this._(null, '', metadata ?? Metadata(), collectTraces, null);

  Declarer._(
    this._parent,
    this._name,
    this._metadata,
    this._collectTraces,
    this._trace,
  );

  static Declarer? get current => Zone.current[#test.declarer] as Declarer?;

  final Declarer? _parent;
  final String _name;
  final Metadata _metadata;
  final bool _collectTraces;
  final Trace? _trace;
  final _entries = <GroupEntry>[];
  final _solos = <GroupEntry>{};
  final _setUps = <_Callback>[];
  final _tearDowns = <_Callback>[];
  final _setUpAlls = <_Callback>[];
  final _tearDownAlls = <_Callback>[];
  Trace? _setUpAllTrace;
  Trace? _tearDownAllTrace;
  var _isBuilt = false;

  T declare<T>(T Function() body) =>
      runZoned(body, zoneValues: {#test.declarer: this});

  void test(
    String name,
    dynamic Function() body, {
    String? testOn,
    Timeout? timeout,
    Object? skip,
    Object? tags,
    Map<String, dynamic>? onPlatform,
    int? retry,
    bool solo = false,
  }) {
    final ownMetadata = Metadata.parse(
      testOn: testOn,
      timeout: timeout,
      skip: skip,
      tags: tags,
      onPlatform: onPlatform,
      retry: retry,
    );
    final test = LocalTest(
      _qualifyName(name),
      _metadata.merge(ownMetadata),
      trace: _captureCallerTrace(),
      () {
        for (final declarer in _ancestorsAndSelf) {
          declarer._tearDowns.forEach(Invoker.current!.addTearDown);
        }
        return _runCallbacks([
          for (final declarer in _ancestorsAndSelf) ...declarer._setUps,
          body,
        ]);
      },
    );
    _addDeclaration(_entries, test);
    if (solo) _solos.add(test);
  }

  void group(
    String name,
    void Function() body, {
    String? testOn,
    Timeout? timeout,
    Object? skip,
    Object? tags,
    Map<String, dynamic>? onPlatform,
    int? retry,
    bool solo = false,
  }) {
    final ownMetadata = Metadata.parse(
      testOn: testOn,
      timeout: timeout,
      skip: skip,
      tags: tags,
      onPlatform: onPlatform,
      retry: retry,
    );
    final inner = Declarer._(
      this,
      _qualifyName(name),
      _metadata.merge(ownMetadata),
      _collectTraces,
      _captureCallerTrace(),
    );
    if (inner.declare<dynamic>(body) is Future) {
      throw ArgumentError('Groups may not be async.');
    }
    final group = inner.build();
    _addDeclaration(_entries, group);
    if (solo || inner._solos.isNotEmpty) _solos.add(group);
  }

  void setUp(dynamic Function() callback) => _addDeclaration(_setUps, callback);

  void tearDown(dynamic Function() callback) =>
      _addDeclaration(_tearDowns, callback);

  void setUpAll(dynamic Function() callback) {
    _addDeclaration(_setUpAlls, callback);
    _setUpAllTrace ??= _captureCallerTrace();
  }

  void tearDownAll(dynamic Function() callback) {
    _addDeclaration(_tearDownAlls, callback);
    _tearDownAllTrace ??= _captureCallerTrace();
  }

  Group build() {
    _isBuilt = true;
    final hookMetadata = _metadata.change(
      timeout: const Timeout(Duration(minutes: 12)),
    );
    return Group(
      _name,
      _entries.map(
        (entry) => _solos.isEmpty || _solos.contains(entry)
            ? entry
            : _skipNonSoloEntry(entry),
      ),
      metadata: _metadata,
      trace: _trace,
      setUpAll: _setUpAlls.isEmpty
          ? null
          : LocalTest(
              _qualifyName('(setUpAll)'),
              hookMetadata,
              () => _runCallbacks(_setUpAlls),
              trace: _setUpAllTrace,
              groupTearDowns: _tearDownAlls,
            ),
      // A setUpAll may add tear-downs while it runs.
      tearDownAll: _setUpAlls.isEmpty && _tearDownAlls.isEmpty
          ? null
          : LocalTest(
              _qualifyName('(tearDownAll)'),
              hookMetadata,
              () {},
              trace: _tearDownAllTrace,
              groupTearDowns: _tearDownAlls,
              isTearDownAll: true,
            ),
    );
  }

  List<Declarer> get _ancestorsAndSelf => [
    ...?_parent?._ancestorsAndSelf,
    this,
  ];

  String _qualifyName(String name) => _parent == null ? name : '$_name $name';

  /// Captures the stack from the caller of `test`, `group` or a hook function.
  Trace? _captureCallerTrace() => _collectTraces ? Trace.current(3) : null;

  void _addDeclaration<T>(List<T> list, T item) {
    if (_isBuilt)
      throw StateError(
        'Cannot add a declaration after the tests have started.',
      );
    list.add(item);
  }

  Future<void> _runCallbacks(List<_Callback> callbacks) => declare(() async {
    for (final callback in callbacks) {
      await callback();
    }
  });
}

GroupEntry _skipNonSoloEntry(GroupEntry entry) => LocalTest(
  entry.name,
  entry.metadata.change(skip: true, skipReason: 'does not have "solo"'),
  () {},
  trace: entry.trace,
);
