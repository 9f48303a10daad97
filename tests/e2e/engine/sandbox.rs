//! Tests behave in the sandbox as they do in the package, and change no user file.

use super::*;

/// The mutants of `rate` are `2 → 3` and `2 → 1`. `body` is that of the only test.
fn create_package_with_test(body: &str, extra_files: &str) -> Project {
    create_package(&format!(
        "=== lib/tax.dart\nint rate() => 2;\n=== test/tax_test.dart\n\
         import 'dart:io';\n{IMPORTS}String up(String path) => ['..', path].join('/');\n\
         void main() => test('files', () async {{{body}}});{extra_files}"
    ))
}

/// The path of each copy in the first sandbox.
fn list_sandbox_files(project: &Project) -> String {
    let entries = walkdir::WalkDir::new(project.root.join(".dart_tool/dart-gates/sandbox-0"));
    entries.into_iter().map(|entry| format!("{}\n", entry.unwrap().path().display())).collect()
}

/// Creates a workspace whose member `core` is a dependency. `root_keys` end the root's pubspec.
fn create_workspace(root_keys: &str, test_body: &str) -> Project {
    let project = create_package_with_test(
        test_body,
        &format!(
            "\n=== ../core/lib/core.dart\nconst base = 5;\n\
             === ../core/pubspec.yaml\n{{name: core, resolution: workspace, environment: {{sdk: ^3.7.0}}}}\n\
             === ../pubspec.yaml\nname: all\nworkspace: [shop, core]\nenvironment: {{sdk: ^3.7.0}}\n{root_keys}"
        ),
    );
    project.replace_text(
        "lib/tax.dart",
        "int rate() => 2",
        "import 'package:core/core.dart';\nbool isFree() => false",
    );
    project.replace_text(
        "pubspec.yaml",
        "dev_dep",
        "resolution: workspace\ndependencies: {core: any}\ndev_dep",
    );
    project.run_dart(&["pub", "get", "--offline"]).assert_exit_code(0);
    crate::support::copy_recursively(
        &project.root.join(".dart_tool/pub/bin"),
        &project.root.join("../.dart_tool/pub/bin"),
    );
    project
}

with_dart! {
    fn accessed_paths_are_copied_by_any_spelling_and_originals_stay_unchanged() {
        let project = create_package_with_test(
            r#"
              final parent = Directory.current.parent;
              expect(File('${parent.path}/data/a.txt').readAsStringSync(), 'a\n');
              expect(await File.fromUri(Uri.base.resolve(up('data/b.txt'))).readAsLines(), ['b']);
              expect(FileSystemEntity.isFileSync(up('empty/../../deep.txt')), isTrue);
              expect(File(up('../' * 30 + 'ROOT/build/c.txt')).lengthSync(), 2);
              final entries = await Directory(up('listed')).list(recursive: true).toList();
              expect(entries.map((it) => it.path), [up('listed/sub'), up('listed/sub/d.txt')]);
              expect(File(entries.last.path).copySync(up('empty/d.txt')).readAsStringSync(), 'd\n');
              expect(File('test/tax_test.dart').readAsLinesSync().first, "import 'dart:io';");
              File('/ROOT/../data/a.txt').writeAsStringSync('overwritten');
              Directory(up('data')).deleteSync(recursive: true);
              expect(File(up('data/unread.txt')).existsSync(), isFalse);
              expect(File(up('rate${rate()}.txt')).existsSync(), isTrue);"#,
            "\n=== ../data/a.txt\na\n=== ../data/b.txt\nb\n=== build/c.txt\nc\n=== ../listed/sub/d.txt\nd\n\
             === ../data/unread.txt\n=== ../empty/unread.txt\n=== ../../deep.txt\n=== ../.git/HEAD\n\
             === ../rate2.txt\n=== ../rate3.txt\n",
        );
        let root = project.root.to_str().unwrap().trim_start_matches('/');
        project.write_file("test/tax_test.dart", &project.read_file("test/tax_test.dart").replace("ROOT", root));
        let results = assert_strategies_agree(&project, PROCESS_STRATEGY);
        assert_eq!(results.list_statuses(), ["2 → 3: Survived", "2 → 1: Killed"]);
        assert_eq!(project.read_file("../data/a.txt"), "a\n");
        assert!(!project.root.join("../empty/d.txt").exists());
        assert!(!list_sandbox_files(&project).contains("unread.txt"));
    }

    fn paths_that_only_a_subprocess_reads_are_copied() {
        let project = create_package_with_test(
            r#"
              final result = Process.runSync('cat', ['../literal.txt', up('rate${rate()}.txt')]);
              expect(result.stderr, isEmpty);"#,
            "\n=== ../literal.txt\n=== ../rate2.txt\n=== ../rate3.txt\n",
        );
        let results = run_mutation(&project, &[]);
        assert_eq!(results.list_statuses(), ["2 → 3: Survived", "2 → 1: Killed"]);
    }

    fn tests_that_detect_instrumentation_run_without_it() {
        let project = create_package_with_test(
            r#"
              expect(File(up('limit.txt')).readAsStringSync(), '3\n');
              expect(IOOverrides.current, isNull);
              expect(rate(), lessThan(3));"#,
            "\n=== ../limit.txt\n3",
        );
        assert_eq!(run_mutation(&project, &[]).list_statuses(), ["2 → 3: Killed", "2 → 1: Survived"]);
    }

    fn filtered_tests_are_reported_wherever_they_are_declared() {
        let project = create_package(
            r#"
            === lib/tax.dart
            int rate() => 0;
            === test/helper.dart
            import 'package:test/test.dart';
            void declare(String name, String platform) => test(name, () {}, testOn: platform);
            === test/tax_test.dart
            import 'helper.dart';
            @imports
            Future<void> main() async {
              await null;
              group('loop', () {
                for (final platform in ['vm', 'browser']) test(platform, rate, testOn: platform);
              });
              declare('twin', 'browser');
              declare('twin', 'vm');
            }"#,
        );
        let output = project.run_batch_json(&["mutation"]).assert_exit_code(1).assert_output_contains(r#"filtered \"loop browser\" out"#);
        assert_eq!(output.list_findings(), ["test-skipped test/tax_test.dart:7", "test-skipped test/tax_test.dart:9"]);
    }

    fn workspace_member_keeps_siblings_and_root_files_after_sdk_upgrade() {
        let project = create_workspace(
            "hooks: {user_defines: {shop: {data: assets/hook.bin}}}\n=== ../assets/hook.bin\n\
             === dart_test.yaml\ninclude: ../base.yaml\n=== ../base.yaml\nreporter: expanded",
            "expect(isFree(), isFalse);",
        );
        let config_path = "../.dart_tool/package_config.json";
        let mut config = project.read_json(config_path);
        config["generatorVersion"] = "3.5.0".into();
        config["flutterVersion"] = "3.24.0".into();
        project.write_file(config_path, &config.to_string());
        run_mutation(&project, &[]).expect_mutant("false → true: Killed");
        assert_eq!(project.read_json(config_path), config);
        let copies = list_sandbox_files(&project);
        for file in ["pubspec.yaml", "assets/hook.bin", "base.yaml"] {
            assert!(copies.contains(&format!("/my café/{file}\n")), "{file} is not in:\n{copies}");
        }
    }

    fn replaced_dependency_asks_for_pub_get() {
        let pubspec = "{name: money, environment: {sdk: ^3.7.0}}";
        let project = create_package_with_test("", &format!("\n=== ../old/pubspec.yaml\n{pubspec}\n=== ../new/pubspec.yaml\n{pubspec}"));
        project.replace_text("pubspec.yaml", "dev_dep", "dependencies: {money: {path: ../old}}\ndev_dep");
        project.run_dart(&["pub", "get", "--offline"]).assert_exit_code(0);
        let lock_file = project.read_file("pubspec.lock");
        project.replace_text("pubspec.yaml", "../old", "../new");
        let output = project.run_batch(&["mutation"]).assert_output_contains("pubspec.lock is outdated. Run `dart pub get`");
        assert_ne!(output.exit_code, 0);
        assert_eq!(project.read_file("pubspec.lock"), lock_file);
    }
}
