class State {
  const State(this.status, this.result);

  final Status status;
  final Result result;

  /// Whether the test has passed, so that no further error is expected.
  bool get shouldBeDone => status == Status.complete && result.isPassing;
}

enum Status { pending, running, complete }

enum Result {
  success,
  skipped,
  failure,
  error;

  bool get isPassing => !isFailing;

  bool get isFailing => this == failure || this == error;

  @override
  String toString() => name;
}
