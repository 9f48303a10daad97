export 'widgets.dart';
