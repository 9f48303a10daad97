name: checkout
description: The fees and payment terms of a small shop, as an example for dart-gates.
publish_to: none

environment:
  sdk: ^3.8.0

dev_dependencies:
  test: any
