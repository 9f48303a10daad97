/// `flutter test`, as the stand-in `flutter` command runs it.
library;

import 'dart:io';

import 'package:test/src/runner.dart';

Future<void> main(List<String> arguments) async =>
    exit(await run(arguments, flutter: true));
