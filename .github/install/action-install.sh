#!/usr/bin/env bash
# The first step of action.yml: installs a release of the action's own repository.
set -euo pipefail

# The action's ref may be a commit or a branch, so the version comes from its files.
version=${INPUT_VERSION:-$(sed -n 's/^version = "\(.*\)"$/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")}
repository_url=$GITHUB_SERVER_URL/${ACTION_REPOSITORY:-$GITHUB_REPOSITORY}
export DART_GATES_RELEASE_URL=${INPUT_RELEASE_URL:-$repository_url/releases/download/v${version#v}}
export DART_GATES_INSTALL_DIR=$RUNNER_TEMP/dart-gates

PATH=$PATH:$DART_GATES_INSTALL_DIR sh "$GITHUB_ACTION_PATH/.github/install/install.sh"
printf '%s\n' "$DART_GATES_INSTALL_DIR" >>"$GITHUB_PATH"
