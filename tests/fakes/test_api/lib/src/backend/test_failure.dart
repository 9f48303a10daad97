/// A failed expectation, as opposed to any other error.
class TestFailure implements Exception {
  TestFailure(this.message);

  final String? message;

  @override
  String toString() => '$message';
}
