enum Compiler {
  kernel,
  source,
  exe;

  String get identifier => name;
}
