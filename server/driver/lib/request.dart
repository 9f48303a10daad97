// @dart=3.0
/// The other side of `DriverRequest` in `engine/driver.rs`.
library;

enum FailureRepeat { never, directly, afterUnmutatedPass }

enum FileAccess { none, readOnly, sandbox }

class LoopLimits {
  LoopLimits.fromJson(Map<String, Object?> json)
      : firstTest = json['firstTest'] as int,
        cycleCheckIteration = json['cycleCheckIteration'] as int,
        iterationLimit = json['iterationLimit'] as int;

  final int firstTest;
  final int cycleCheckIteration;
  final int iterationLimit;
}

class Request {
  Request.fromJson(Map<String, Object?> json)
      : token = json['token'] as String,
        suiteIndex = json['suiteIndex'] as int,
        mutantIndex = json['mutantIndex'] as int?,
        mutatedProbe = json['mutatedProbe'] as int?,
        probeCount = json['probeCount'] as int,
        fileAccess = FileAccess.values.byName(json['fileAccess'] as String),
        testFile = json['testFile'] as String,
        observerDirectory = json['observerDirectory'] as String,
        retryCount = json['retryCount'] as int?,
        selectedTests = (json['selectedTests'] as List<Object?>?)?.toSet(),
        loopLimits = [
          for (final limits in json['loopLimits'] as List<Object?>)
            LoopLimits.fromJson(limits as Map<String, Object?>),
        ],
        continueAfterFailure = json['continueAfterFailure'] as bool,
        failureRepeat =
            FailureRepeat.values.byName(json['failureRepeat'] as String),
        restartCost = _parseDuration(json['restartCostMillis'])!,
        collectCoverage = json['collectCoverage'] as bool,
        useVirtualTime = json['useVirtualTime'] as bool,
        testTimeout = _parseDuration(json['testTimeoutMillis']),
        runTimeout = _parseDuration(json['runTimeoutMillis'])!,
        compileErrorPattern = json['compileErrorPattern'] as String;

  /// Prefixes the response. Tests can print too, but they do not know it.
  final String token;
  final int suiteIndex;
  final int? mutantIndex;
  final int? mutatedProbe;
  final int probeCount;
  final FileAccess fileAccess;
  final String testFile;
  final String observerDirectory;
  final int? retryCount;
  final Set<Object?>? selectedTests;
  final List<LoopLimits> loopLimits;
  final bool continueAfterFailure;
  final FailureRepeat failureRepeat;
  final Duration restartCost;
  final bool collectCoverage;
  final bool useVirtualTime;

  /// The test file's default timeout of a test. Null for `timeout: none`.
  final Duration? testTimeout;

  /// The limit of the whole run, including virtual time.
  final Duration runTimeout;

  /// Matches output that makes a test runner's failure a compile error.
  final String compileErrorPattern;
}

Duration? _parseDuration(Object? milliseconds) =>
    milliseconds is int ? Duration(milliseconds: milliseconds) : null;
