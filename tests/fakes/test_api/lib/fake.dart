/// A base for test doubles whose other members throw.
abstract mixin class Fake {
  @override
  dynamic noSuchMethod(Invocation invocation) =>
      throw UnimplementedError('${invocation.memberName}');
}
