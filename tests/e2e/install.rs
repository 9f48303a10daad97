//! The installer and the scripts of the GitHub Action, on a release in a local directory.

use std::path::PathBuf;
use std::process::Command;

use url::Url;

use crate::support::{BINARY, CommandOutput, Project, get_repository_root};

const RELEASE: &str = concat!("team/tool/releases/download/v", env!("CARGO_PKG_VERSION"));

/// Runs `script` in bash, in `project`, with the variables of a runner whose server is `project`.
fn run_script(project: &Project, script: &str) -> CommandOutput {
    let variables: [(_, PathBuf); _] = [
        ("GITHUB_ACTION_PATH", get_repository_root().into()),
        ("GITHUB_SERVER_URL", Url::from_file_path(&project.root).unwrap().as_str().into()),
        ("GITHUB_REPOSITORY", "customer/shop".into()),
        ("ACTION_REPOSITORY", "team/tool".into()),
        ("GITHUB_PATH", project.root.join("path.txt")),
        ("RUNNER_TEMP", project.root.join("temp")),
        ("HOME", project.root.clone()),
        ("RELEASE", RELEASE.into()),
        ("BINARY", BINARY.into()),
    ];
    let mut command = Command::new("bash");
    CommandOutput::capture(command.args(["-ec", script]).envs(variables).current_dir(&project.root))
}

/// The archives contain a script that starts the binary, which would take seconds to compress.
fn create_release() -> Project {
    let project = Project::empty();
    project.write_file("dart-gates", "#!/bin/sh\nexec \"$BINARY\" \"$@\"\n");
    let script = r#"
        chmod +x dart-gates
        mkdir -p "$RELEASE"
        for platform in {linux,darwin}-{x64,arm64}; do
          tar -czf "$RELEASE/dart-gates-$platform.tar.gz" dart-gates
        done
        "$GITHUB_ACTION_PATH/.github/install/package-release.sh" "$RELEASE" "$GITHUB_SERVER_URL/$RELEASE""#;
    run_script(&project, script).assert_exit_code(0);
    project
}

#[test]
fn installer_replaces_binary_only_if_checksum_matches() {
    let (project, install) = (create_release(), r#"sh <"$RELEASE/install.sh""#);
    run_script(&project, &format!("{install}; .local/bin/dart-gates --version"))
        .assert_exit_code(0)
        .assert_output_contains("Add that directory to PATH");

    project.write_file(".local/bin/dart-gates", "old");
    let corrupt = r#"for archive in "$RELEASE"/*.tar.gz; do echo >>"$archive"; done"#;
    for (script, message) in [
        (format!("{corrupt}; {install}"), "is not the one in SHA256SUMS"),
        (format!(r#"rm "$RELEASE/SHA256SUMS"; {install}"#), "cannot download"),
        (
            r#"sh "$GITHUB_ACTION_PATH/.github/install/install.sh""#.into(),
            "set DART_GATES_RELEASE_URL",
        ),
    ] {
        run_script(&project, &script).assert_exit_code(1).assert_output_contains(message);
        assert_eq!(project.read_file(".local/bin/dart-gates"), "old");
        assert_eq!(project.root.join(".local/bin").read_dir().unwrap().count(), 1);
    }
}

#[test]
fn action_installs_own_version_and_fetches_base_of_shallow_clone() {
    let project = create_release();
    project
        .write_files("=== origin/pubspec.yaml\nname: shop\n=== origin/lib/tax.dart\nint a() => 1;");
    let script = r#"
        "$GITHUB_ACTION_PATH/.github/install/action-install.sh"
        cd origin
        commit() { git -c user.name=Test -c user.email=test@example.com commit -qm "$@"; }
        git init -qb main && git add . && commit base
        git switch -qc feature && commit first --allow-empty && commit second --allow-empty
        git switch -q main && echo 'int b() => 2;' >lib/tax.dart && commit later -a
        git clone -q --depth 1 --branch feature "$GITHUB_SERVER_URL/origin" ../checkout"#;
    run_script(&project, script).assert_exit_code(0);
    let run_action = |inputs: &str| {
        let script = r#"PATH=$(cat ../path.txt):$PATH "$GITHUB_ACTION_PATH/.github/install/action-mutate.sh""#;
        run_script(&project, &format!("cd checkout; {inputs} {script}"))
    };
    // The change to `main` is not part of the pull request, so there is nothing to mutate.
    run_action("INPUT_BASE=main").assert_exit_code(0).assert_output_contains("OK");
    run_action("INPUT_BASE=main INPUT_ARGUMENTS=$'--min-score\n$(true)'")
        .assert_exit_code(2)
        .assert_output_contains("::error title=dart-gates::invalid value '$(true)'");
    run_action("INPUT_BASE=missing").assert_exit_code(2).assert_output_contains("cannot fetch");
    run_action("").assert_exit_code(2).assert_output_contains("not a pull request");
}
