export 'package:matcher/expect.dart';
export 'package:test_api/fake.dart';
export 'package:test_api/hooks.dart' show TestFailure;
export 'package:test_api/scaffolding.dart';
