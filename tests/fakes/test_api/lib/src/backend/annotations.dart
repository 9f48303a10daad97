final class Timeout {
  const Timeout(this.duration) : scaleFactor = null;

  const Timeout.factor(this.scaleFactor) : duration = null;

  /// Reads `none`, a factor such as `2x`, or a duration such as `1m 30s`.
  factory Timeout.parse(String text) {
    if (text == 'none') return none;
    if (text.endsWith('x')) {
      return Timeout.factor(num.parse(text.substring(0, text.length - 1)));
    }
    final componentPattern = RegExp(r'([\d.]+)(us|ms|s|m|h) *');
    if (text.isEmpty || text.replaceAll(componentPattern, '').isNotEmpty) {
      throw FormatException('"$text" is not a timeout.');
    }
    const microseconds = {'us': 1, 'ms': 1e3, 's': 1e6, 'm': 6e7, 'h': 3.6e9};
    num total = 0;
    for (final match in componentPattern.allMatches(text)) {
      total += num.parse(match[1]!) * microseconds[match[2]]!;
    }
    return Timeout(Duration(microseconds: total.round()));
  }

  static const none = Timeout(null);

  final Duration? duration;
  final num? scaleFactor;

  /// A duration in [other] replaces this one, a factor scales it, and [none]
  /// on either side takes precedence.
  Timeout merge(Timeout other) => switch ((this, other)) {
    (none, _) || (_, none) => none,
    (_, Timeout(duration: _?)) => other,
    (Timeout(:final duration?), _) => Timeout(other.apply(duration)),
    _ => Timeout.factor(scaleFactor! * other.scaleFactor!),
  };

  Duration? apply(Duration base) =>
      scaleFactor == null ? duration : base * scaleFactor!;
}

final class Skip {
  const Skip([this.reason]);

  final String? reason;
}

final class Tags {
  const Tags(this.tags);

  final Iterable<String> tags;
}

final class TestOn {
  const TestOn(this.expression);

  final String expression;
}

final class Retry {
  const Retry(this.count);

  final int count;
}

final class OnPlatform {
  const OnPlatform(this.annotationsByPlatform);

  final Map<String, dynamic> annotationsByPlatform;
}
