part 'part.dart';
enum Color { red, green, blue; static const primary = red; }
class Limits { static const max = 3; }
