name: test
description: A fake of package:test and its runner, for tests that run offline.
version: 1.31.0
publish_to: none

environment:
  sdk: ^3.8.0

dependencies:
  matcher:
    path: ../matcher
  test_api:
    path: ../test_api
