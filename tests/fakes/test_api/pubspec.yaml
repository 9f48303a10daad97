name: test_api
description: A fake of package:test_api, for tests that run offline.
version: 0.7.0
publish_to: none

environment:
  sdk: ^3.8.0
