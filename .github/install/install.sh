#!/bin/sh
# Installs the dart-gates binary of one release, after verifying its checksum.
#
#   DART_GATES_INSTALL_DIR   The target directory. Default: ~/.local/bin
#   DART_GATES_RELEASE_URL   The directory of the release's files. Default: this script's release
set -eu

exit_with_error() {
  printf 'install.sh: %s\n' "$1" >&2
  exit 1
}

detect_platform() {
  case $(uname -m) in
    x86_64 | amd64) architecture=x64 ;;
    aarch64 | arm64) architecture=arm64 ;;
    *) exit_with_error "there is no binary for the architecture $(uname -m); build from source" ;;
  esac
  case $(uname -s) in
    Linux) echo "linux-$architecture" ;;
    Darwin) echo "darwin-$architecture" ;;
    # Windows on Arm emulates x64.
    MINGW* | MSYS* | CYGWIN*) echo win32-x64 ;;
    *) exit_with_error "there is no binary for the system $(uname -s); build from source" ;;
  esac
}

# download_file NAME: saves a file of the release in temp_directory.
download_file() {
  if command -v curl >/dev/null; then
    curl --fail --silent --show-error --location --retry 3 --output "$temp_directory/$1" "$release_url/$1"
  else
    wget -q -O "$temp_directory/$1" "$release_url/$1"
  fi || exit_with_error "cannot download $release_url/$1 with curl or wget"
}

# Reads stdin, because sha256sum escapes its output for a path with a backslash.
compute_checksum() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d ' ' -f 1
}

# A function, so that a truncated download of this script runs nothing.
install_binary() {
  # The release workflow fills in the placeholder.
  release_url=${DART_GATES_RELEASE_URL:-'@RELEASE_URL@'}
  case $release_url in
    *://*) release_url=${release_url%/} ;;
    *) exit_with_error "set DART_GATES_RELEASE_URL to the URL of a release's files, or use a release's copy of this script" ;;
  esac
  install_directory=${DART_GATES_INSTALL_DIR:-$HOME/.local/bin}
  platform=$(detect_platform)
  archive=dart-gates-$platform.tar.gz
  program=dart-gates
  [ "$platform" != win32-x64 ] || program=dart-gates.exe

  # Beside the target, so that the last step is an atomic rename, also over a running server.
  temp_directory=$(mkdir -p "$install_directory" && mktemp -d "$install_directory/.dart-gates.XXXXXX") ||
    exit_with_error "cannot write in $install_directory; set DART_GATES_INSTALL_DIR"
  trap 'rm -rf "$temp_directory"' EXIT
  trap 'exit 1' HUP INT TERM

  download_file SHA256SUMS
  download_file "$archive"
  checksum=$(compute_checksum <"$temp_directory/$archive")
  grep -Fqx "$checksum  $archive" "$temp_directory/SHA256SUMS" ||
    exit_with_error "the SHA-256 checksum of $archive, $checksum, is not the one in SHA256SUMS; nothing was installed"
  (cd "$temp_directory" && tar -xzf "$archive" "$program")
  version=$("$temp_directory/$program" --version) ||
    exit_with_error "the binary does not run on this system; on Linux it needs glibc 2.17 or later"
  mv -f "$temp_directory/$program" "$install_directory/$program"

  printf 'Installed %s in %s\n' "$version" "$install_directory"
  case :$PATH: in
    *:"$install_directory":*) ;;
    *) printf 'Add that directory to PATH.\n' ;;
  esac
}

install_binary
