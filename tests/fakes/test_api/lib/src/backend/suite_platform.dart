import 'compiler.dart';
import 'operating_system.dart';
import 'runtime.dart';

final class SuitePlatform {
  SuitePlatform(
    this.runtime, {
    Compiler? compiler,
    this.os = OperatingSystem.none,
  }) : compiler = compiler ?? runtime.defaultCompiler;

  final Runtime runtime;
  final Compiler compiler;
  final OperatingSystem os;
}
