name: dart_gates_driver
description: Runs a gate's tests against many mutants in one Dart VM. The dart-gates binary embeds it.
publish_to: none

environment:
  sdk: ^3.7.0

dependencies:
  matcher: any
  test_api: any

# Only for analysis. In a run, the user's package supplies both.
dependency_overrides:
  matcher:
    path: ../../tests/fakes/matcher
  test_api:
    path: ../../tests/fakes/test_api
