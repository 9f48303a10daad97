export 'foundation.dart';

abstract class Widget {
  const Widget();
}

class Text extends Widget {
  const Text(this.data);

  final String data;
}
