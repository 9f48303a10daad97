import 'dart:io';

import 'package:test/src/runner.dart';

Future<void> main(List<String> arguments) async =>
    exit(await runTests(arguments));
