#!/usr/bin/env bash
# Adds the installers and SHA256SUMS to the archives of a release.
#
#   .github/install/package-release.sh DIRECTORY RELEASE_URL
set -euo pipefail
source_directory=$(cd "$(dirname "$0")" && pwd)
cd "$1"
for installer in install.sh install.ps1; do
  script=$(<"$source_directory/$installer")
  printf '%s\n' "${script%%@RELEASE_URL@*}$2${script#*@RELEASE_URL@}" >"$installer"
done
shasum -a 256 -- dart-gates-* install.* >SHA256SUMS
