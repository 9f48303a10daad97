name: Test

on:
  pull_request:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      RUSTUP_TOOLCHAIN: "1.100"
      DART_GATES_NO_SKIP: "1"
    steps:
      - uses: actions/checkout@v7
      - uses: subosito/flutter-action@v2
        with:
          channel: stable
          cache: true
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy
      - uses: Swatinem/rust-cache@v2
      - name: Lint the code for this system
        run: cargo clippy --locked -- -D warnings
      # It resolves the real package:test first. Windows has the unit and architecture tests.
      - name: Run the Rust tests
        if: ${{ !cancelled() }}
        run: tests/run rust
      - name: Run the portable end-to-end tests, with Flutter
        if: ${{ !cancelled() }}
        run: cargo test --locked --test e2e portable -- --ignored
