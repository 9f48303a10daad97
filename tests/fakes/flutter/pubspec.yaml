name: flutter
description: A fake of the Flutter framework and the flutter command.
version: 0.0.0
publish_to: none

environment:
  sdk: ^3.8.0
