import 'annotations.dart';
import 'platform_selector.dart';
import 'suite_platform.dart';

/// The settings of a suite, group or test.
final class Metadata {
  Metadata({
    PlatformSelector? testOn,
    Timeout? timeout,
    bool? skip,
    this.skipReason,
    int? retry,
    Iterable<String>? tags,
    Map<PlatformSelector, Metadata>? onPlatform,
    bool? verboseTrace,
    bool? chainStackTraces,
  }) : testOn = testOn ?? PlatformSelector.all,
       timeout = timeout ?? const Timeout.factor(1),
       _skip = skip,
       _retry = retry,
       tags = {...?tags},
       onPlatform = {...?onPlatform};

  /// Takes the arguments as `test` and `group` do.
  factory Metadata.parse({
    String? testOn,
    Timeout? timeout,
    Object? skip,
    int? retry,
    Object? tags,
    Map<String, dynamic>? onPlatform,
  }) => Metadata(
    testOn: testOn == null ? null : PlatformSelector.parse(testOn),
    timeout: timeout,
    skip: switch (skip) {
      bool? _ => skip,
      String _ => true,
      _ => throw ArgumentError.value(skip, 'skip', 'not a String or a bool'),
    },
    skipReason: skip is String ? skip : null,
    retry: retry,
    tags: tags is String ? [tags] : (tags as Iterable?)?.cast(),
    onPlatform: onPlatform?.map((selector, value) {
      final annotations = value is List ? value : [value];
      final skip = annotations.whereType<Skip>().firstOrNull;
      return MapEntry(
        PlatformSelector.parse(selector),
        Metadata.parse(
          timeout: annotations.whereType<Timeout>().firstOrNull,
          skip: skip == null ? null : skip.reason ?? true,
        ),
      );
    }),
  );

  static final empty = Metadata();

  final PlatformSelector testOn;
  final Timeout timeout;
  final String? skipReason;
  final Set<String> tags;
  final Map<PlatformSelector, Metadata> onPlatform;
  final bool? _skip;
  final int? _retry;

  bool get skip => _skip ?? false;

  int get retry => _retry ?? 0;

  /// These settings, overridden by those of the [inner] group or test.
  Metadata merge(Metadata inner) => Metadata(
    testOn: testOn.intersection(inner.testOn),
    timeout: timeout.merge(inner.timeout),
    skip: inner._skip ?? _skip,
    skipReason: inner.skipReason ?? skipReason,
    retry: inner._retry ?? _retry,
    tags: tags.union(inner.tags),
    onPlatform: {...onPlatform, ...inner.onPlatform},
  );

  Metadata change({
    Timeout? timeout,
    bool? skip,
    String? skipReason,
    int? retry,
    Map<PlatformSelector, Metadata>? onPlatform,
  }) => Metadata(
    testOn: testOn,
    timeout: timeout ?? this.timeout,
    skip: skip ?? _skip,
    skipReason: skipReason ?? this.skipReason,
    retry: retry ?? _retry,
    tags: tags,
    onPlatform: onPlatform ?? this.onPlatform,
  );

  Metadata forPlatform(SuitePlatform platform) => onPlatform.entries
      .where((entry) => entry.key.evaluate(platform))
      .fold(
        change(onPlatform: {}),
        (merged, entry) => merged.merge(entry.value),
      );
}
