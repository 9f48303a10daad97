//! `--recursive` and `--since`.

use serde_json::json;

use super::{append_text, commit_all, create_two_gate_project, get_last_line, run_git};
use crate::support::{Project, copy_recursively};

/// Creates two packages, `packages/a` and `packages/b`, where `a` has a path dependency on `b`.
fn create_monorepo() -> Project {
    let project = Project::empty();
    for name in ["a", "b"] {
        copy_recursively(
            &create_two_gate_project().root,
            &project.root.join("packages").join(name),
        );
        project.write_file(&format!("packages/{name}/pubspec.yaml"), &format!("name: {name}\n"));
    }
    let config = json!({"packages": [
        {"name": "a", "rootUri": "../", "packageUri": "lib/"},
        {"name": "b", "rootUri": "../../b", "packageUri": "lib/"},
    ]});
    project.write_file("packages/a/.dart_tool/package_config.json", &config.to_string());
    project.write_file("packages/a/lib/rate.dart", "export 'package:b/rate.dart';\n");
    commit_all(&project);
    project
}

#[test]
fn recursive_run_continues_after_failing_package() {
    let project = create_monorepo();
    project.write_file("packages/a/build/test-gates.json", "{}");
    let passed = project.run_batch(&["all", "--recursive", "--no-mutation"]).assert_exit_code(0);
    assert_eq!(get_last_line(&passed.stdout), "dart-gates all: OK (2 package(s))");

    project.write_file("packages/b/lib/rate.dart", "import 'dart:io';\n");
    let failed = project.run_batch_json(&["check", "--recursive"]).assert_exit_code(1);
    assert_eq!(failed.list_findings(), ["impure-import lib/tax.dart:1"; 2]);
    assert_eq!(failed.parse_json()["findings"][1]["package"], "packages/b");

    project.write_file("packages/a/test-gates.json", "{");
    let invalid_manifest = project.run_batch_json(&["check", "--recursive"]).assert_exit_code(2);
    assert_eq!(invalid_manifest.list_findings().len(), 1);
    assert!(
        get_last_line(&invalid_manifest.stderr)
            .ends_with("(2 of 2 package(s): packages/a, packages/b)")
    );
}

#[test]
fn coverage_of_another_package_is_ignored() {
    let project = create_monorepo();
    project.run_batch(&["test", "--dir", "packages/b"]).assert_exit_code(0);
    let root_prefix = format!("{}/", project.root.display());
    for prefix in [root_prefix.as_str(), "/ci/work/", ""] {
        if prefix.is_empty() {
            std::fs::remove_dir_all(project.root.join(".git")).unwrap();
        }
        let merged =
            project.read_file("packages/b/coverage/lcov.info").replace(&root_prefix, prefix);
        project.write_file("merged.info", &merged);
        let run_lcov = |directory| {
            project.run_batch_json(&["lcov", "--dir", directory, "--file", "../../merged.info"])
        };
        run_lcov("packages/b").assert_exit_code(0);
        assert_eq!(run_lcov("packages/a").list_findings()[0], "coverage-missing lib/tax.dart");
    }
}

#[test]
fn since_selects_gates_affected_by_change() {
    let project = create_monorepo();
    let assert_selected_count = |count: usize| {
        let output = project.run_batch(&["check", "--recursive", "--since", "HEAD"]);
        let stream = if output.exit_code == 0 { &output.stdout } else { &output.stderr };
        assert!(get_last_line(stream).contains(&format!("for {count} of 4 gate(s)")), "{output:?}");
        run_git(&project, &["checkout", "-q", "."]);
        run_git(&project, &["clean", "-qf"]);
    };
    project.write_file("README.md", "");
    assert_selected_count(0);
    append_text(&project, "packages/a/test/fee_test.dart", "// edited\n");
    assert_selected_count(1);
    append_text(&project, "packages/b/lib/rate.dart", "// imported by both packages\n");
    assert_selected_count(2);
    project.write_file("packages/a/dart_test.yaml", "");
    assert_selected_count(2);
    project.write_file("packages/a/lib/fee_test.dart", "// a second test\n");
    assert_selected_count(1);
    std::fs::remove_file(project.root.join("packages/a/lib/rate.dart")).unwrap();
    assert_selected_count(1);
    project.replace_text("packages/a/test-gates.json", "refunds", "fines");
    assert_selected_count(1);
}

#[test]
fn since_selects_gate_whose_tests_can_read_changed_file() {
    for (helper, count) in
        [("import 'dart:io';", 1), ("var a = rootBundle;", 1), ("var rootBundles; // asset", 0)]
    {
        let project = create_two_gate_project();
        project.write_file("test/fee_test.dart", "import 'helper.dart';\n");
        project.write_file("test/helper.dart", helper);
        commit_all(&project);
        project.write_file("rates.csv", "19\n");
        project
            .run_batch(&["check", "--since", "HEAD"])
            .assert_output_contains(&format!("for {count} of 2 gate(s)"));
    }
}

#[test]
fn since_includes_commits_and_runs_nothing_without_changes() {
    let project = create_two_gate_project();
    project.edit_manifest(|manifest| manifest["settings"]["gateCommand"] = ["false"].into());
    commit_all(&project);
    let output = project.run_batch(&["all", "--since", "HEAD"]).assert_exit_code(0);
    assert!(
        get_last_line(&output.stdout)
            .starts_with("dart-gates all: OK for 0 of 2 gate(s) (--since)")
    );

    project.write_file("lib/rate.dart", "import 'dart:io';\n");
    commit_all(&project);
    project.run_batch(&["check", "--since", "HEAD"]).assert_exit_code(0);
    project
        .run_batch(&["all", "--since", "HEAD~"])
        .assert_exit_code(1)
        .assert_output_contains("for 1 of 2 gate(s)");
}

#[test]
fn sharded_run_passes_without_changes() {
    let project = create_two_gate_project();
    commit_all(&project);
    for (shard, report_path) in [("1/2", "reports/1.json"), ("2/2", "reports/2.json")] {
        project
            .run_batch(&["mutation", "--since", "HEAD", "--shard", shard, "--report", report_path])
            .assert_exit_code(0);
    }
    project.run_batch(&["merge", "reports/1.json", "reports/2.json"]).assert_exit_code(0);
    project
        .run_batch(&["mutation-result", "--since", "HEAD"])
        .assert_exit_code(0)
        .assert_output_contains("for 0 of 2 gate(s)");
    project
        .run_batch(&["mutation-result"])
        .assert_exit_code(1)
        .assert_output_contains("the report has no mutants for this gate");
}
