# Lets the example run offline. Delete this file to use the real package:test.
dependency_overrides:
  matcher:
    path: ../fakes/matcher
  test:
    path: ../fakes/test
  test_api:
    path: ../fakes/test_api
