name: dart-gates
description: Mutation-tests the Dart lines that a pull request changes, and annotates the survivors.
branding:
  icon: shield
  color: blue

inputs:
  base:
    description: The branch or commit to compare with. The default is the base of the pull request or merge group.
    default: ${{ github.base_ref || github.event.merge_group.base_sha }}
  arguments:
    description: More arguments for `dart-gates mutation`, separated by whitespace, such as `--min-score 80`.
    default: ""
  working-directory:
    description: The directory of the package.
    default: .
  install-only:
    description: With `true`, only puts `dart-gates` on PATH.
    default: "false"
  version:
    description: The tag of the release to install. The default is the version of this action.
    default: ""
  release-url:
    description: The URL of a mirror of the release's files. It takes precedence over `version`.
    default: ""

runs:
  using: composite
  steps:
    - name: Install dart-gates
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/.github/install/action-install.sh"
      env:
        # Empty for `uses: ./`.
        ACTION_REPOSITORY: ${{ github.action_repository }}
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_RELEASE_URL: ${{ inputs.release-url }}
    - name: Mutate the changed lines
      if: inputs.install-only != 'true'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: bash "$GITHUB_ACTION_PATH/.github/install/action-mutate.sh"
      env:
        INPUT_BASE: ${{ inputs.base }}
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
