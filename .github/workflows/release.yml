name: Release

on:
  push:
    tags: ["v*"]
  # Builds everything and publishes nothing.
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-gnu, platform: linux-x64 }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu, platform: linux-arm64 }
          - { os: macos-26, target: aarch64-apple-darwin, platform: darwin-arm64 }
          - { os: macos-26-intel, target: x86_64-apple-darwin, platform: darwin-x64 }
          - { os: windows-2025, target: x86_64-pc-windows-msvc, platform: win32-x64, suffix: .exe }
    runs-on: ${{ matrix.os }}
    env:
      TARGET: ${{ matrix.target }}
      PLATFORM: ${{ matrix.platform }}
      DART_GATES_BINARY: ${{ github.workspace }}/target/${{ matrix.target }}/release/dart-gates${{ matrix.suffix }}
      RUSTUP_TOOLCHAIN: "1.100"
      GLIBC_VERSION: "2.17"
      MACOSX_DEPLOYMENT_TARGET: "11.0"
      # Needs no Visual C++ Redistributable.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      # Zig links against an older glibc than the runner's. A static musl binary would also run
      # everywhere, but its allocator serializes the threads that parse.
      - name: Build for Linux
        if: runner.os == 'Linux'
        run: |
          python3 -m venv "$RUNNER_TEMP/zig"
          "$RUNNER_TEMP/zig/bin/pip" install cargo-zigbuild
          PATH=$RUNNER_TEMP/zig/bin:$PATH cargo zigbuild --release --locked --target "$TARGET.$GLIBC_VERSION"
          newest_version=$(objdump -T "$DART_GATES_BINARY" | grep -oP 'GLIBC_\K[0-9.]+' | sort -V | tail -n 1)
          printf '%s\n' "$newest_version" "$GLIBC_VERSION" | sort -V --check
      - name: Build for macOS or Windows
        if: runner.os != 'Linux'
        run: cargo build --release --locked --target "$TARGET"
      - name: Check that the tag is the binary's version
        if: github.ref_type == 'tag'
        run: diff <("$DART_GATES_BINARY" --version) <(echo "dart-gates ${GITHUB_REF_NAME#v}")
      - name: Archive the binary
        run: |
          mkdir dist stage
          cp "$DART_GATES_BINARY" LICENSE stage/
          cp server/vendor/LICENSE stage/LICENSE-mutation-testing-elements
          (cd stage && tar -czf "../dist/dart-gates-$PLATFORM.tar.gz" -- *)
      - name: Build the extension
        working-directory: editors/vscode
        run: |
          npm ci
          npm run package -- --target "$PLATFORM" --out "../../dist/dart-gates-$PLATFORM.vsix"
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.platform }}
          path: dist

  publish:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - name: Publish the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          release_url=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME
          .github/install/package-release.sh dist "$release_url"
          notes="Linux and macOS: \`curl -fsSL $release_url/install.sh | sh\`

          Windows: \`irm $release_url/install.ps1 | iex\`

          GitHub Actions: \`uses: $GITHUB_REPOSITORY@$GITHUB_REF_NAME\`"
          gh release create "$GITHUB_REF_NAME" dist/* --notes "$notes" --generate-notes

  install:
    needs: publish
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
      - uses: ./
        with:
          install-only: true
      - run: dart-gates --version
      - if: runner.os == 'Windows'
        shell: powershell
        run: irm "$env:GITHUB_SERVER_URL/$env:GITHUB_REPOSITORY/releases/download/$env:GITHUB_REF_NAME/install.ps1" | iex
