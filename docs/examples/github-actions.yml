# Replace OWNER with the owner of the dart-gates repository, and v0.1.0 with the release that you use.
name: Gates

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  gates:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: dart-lang/setup-dart@v1
      - uses: OWNER/dart-gates@v0.1.0
        with: { install-only: true }
      - run: dart pub get
      - run: dart-gates --batch all --selfcheck --no-mutation --format github

  # Needs no manifest.
  changed-lines:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: dart-lang/setup-dart@v1
      - run: dart pub get
      - uses: OWNER/dart-gates@v0.1.0

  mutants:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v7
      - uses: dart-lang/setup-dart@v1
      - uses: OWNER/dart-gates@v0.1.0
        with: { install-only: true }
      - run: dart pub get
      - run: dart-gates --batch mutation --shard ${{ matrix.shard }}/4 --report shards/${{ matrix.shard }}.json --format github
      - uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.shard }}
          path: shards

  survivors:
    needs: mutants
    # Without this a failed shard would skip the job, and a skipped check counts as passed.
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: OWNER/dart-gates@v0.1.0
        with: { install-only: true }
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: shards
          merge-multiple: true
      - run: dart-gates --batch merge shards/*.json
      - run: dart-gates --batch mutation-result --format github

  perf:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: dart-lang/setup-dart@v1
      - uses: OWNER/dart-gates@v0.1.0
        with: { install-only: true }
      - uses: actions/cache@v6
        with:
          path: perf-history.json
          key: perf-${{ github.run_id }}
          restore-keys: perf-
      - run: dart pub get
      - run: dart run benchmark/main.dart > measurements.txt
      - run: dart-gates --batch perf measurements.txt --format github ${{ github.ref == 'refs/heads/main' && '--record' || '' }}
