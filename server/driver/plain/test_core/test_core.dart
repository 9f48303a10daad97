// @dart=3.0
/// What `package:test` takes from test_core, without the runner behind it,
/// which would double the time to compile.
library;

export 'package:test_api/hooks.dart' show TestFailure;
export 'package:test_api/scaffolding.dart';
