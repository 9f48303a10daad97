import 'compiler.dart';

enum Runtime {
  vm;

  String get identifier => name;

  Compiler get defaultCompiler => Compiler.kernel;
}
