name: matcher
description: A fake of package:matcher, for tests that run offline.
version: 0.12.0
publish_to: none

environment:
  sdk: ^3.8.0

dependencies:
  test_api:
    path: ../test_api
