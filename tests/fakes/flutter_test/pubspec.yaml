name: flutter_test
description: A fake of package:flutter_test, for tests without a Flutter SDK.
version: 0.0.0
publish_to: none

environment:
  sdk: ^3.8.0

dependencies:
  flutter:
    path: ../flutter
  matcher:
    path: ../matcher
  test_api:
    path: ../test_api
