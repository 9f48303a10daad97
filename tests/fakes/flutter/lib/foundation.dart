/// Simulates the real framework's import of `dart:ui`: code that imports this
/// library compiles under `flutter test` but not for the standalone VM.
// ignore: const_eval_throws_idbze, unused_element
const _requiresFlutterEngine = 1 ~/ int.fromEnvironment('flutter.engine');

const kReleaseMode = bool.fromEnvironment('dart.vm.product');
const kDebugMode = !kReleaseMode;

class FlutterError extends Error {
  FlutterError(this.message);

  final String message;

  @override
  String toString() => message;
}
