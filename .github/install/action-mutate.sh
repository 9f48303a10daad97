#!/usr/bin/env bash
# The second step of action.yml: runs `mutation --diff`, and fetches the history that it needs.
set -euo pipefail

exit_with_error() {
  echo "::error title=dart-gates::$1"
  exit 2
}

base=${INPUT_BASE:-}
[ -n "$base" ] || exit_with_error "this event is not a pull request. Set the input 'base', or 'install-only'"
git rev-parse --git-dir >/dev/null || exit_with_error "there is no repository. Run actions/checkout first"

base=${base#origin/}
commit=$(git rev-parse --verify --quiet --end-of-options "refs/remotes/origin/$base" ||
  git rev-parse --verify --quiet --end-of-options "$base^{commit}" || true)
# By default, actions/checkout fetches only one commit.
if [ -z "$commit" ] || ! git merge-base "$commit" HEAD >/dev/null; then
  fetch=(git fetch --quiet --no-tags --no-recurse-submodules)
  [ "$(git rev-parse --is-shallow-repository)" = false ] || fetch+=(--unshallow)
  "${fetch[@]}" --end-of-options origin "$base" ||
    exit_with_error "cannot fetch the base. Check the input 'base', or set 'fetch-depth: 0' for actions/checkout"
  commit=$(git rev-parse FETCH_HEAD)
fi

# Splits at whitespace and expands nothing. `read` fails at the end of its input.
read -rd '' -a arguments <<<"${INPUT_ARGUMENTS:-}" || true
# Bash 3.2 of macOS treats an empty array as unset.
exec dart-gates --batch --format github mutation --diff "$commit" ${arguments[@]+"${arguments[@]}"}
