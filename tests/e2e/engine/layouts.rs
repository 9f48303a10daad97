//! Pub workspaces, `path:` dependencies and other package layouts use the same strategies as a
//! standalone package.

use super::*;
use crate::support::{copy_recursively, format_fake_overrides, get_repository_root};

/// Resolves `project` against a copy of `tests/fakes` with `patch` applied to each file.
fn resolve_with_patched_framework(project: &Project, patch: impl Fn(&str) -> String) {
    let (original, patched) =
        (get_repository_root().join("tests/fakes"), project.root.with_file_name("fakes"));
    copy_recursively(&original, &patched);
    for entry in walkdir::WalkDir::new(&patched).into_iter().flatten() {
        if let Ok(text) = std::fs::read_to_string(entry.path()) {
            std::fs::write(entry.path(), patch(&text)).unwrap();
        }
    }
    let overrides = format_fake_overrides(&["test", "test_api", "matcher"]);
    project.resolve_with_overrides(
        &overrides.replace(original.to_str().unwrap(), patched.to_str().unwrap()),
    );
}

/// Creates a package with one mutant, a test that kills it, and `extra_files`.
fn create_tested_package(extra_files: &str) -> Project {
    create_package(&format!(
        "=== lib/tax.dart\nint rate() => 0;\n=== test/tax_test.dart\n@imports\n\
         void main() => test('rate', () => expect(rate(), 0));{extra_files}"
    ))
}

with_dart! {
    fn workspace_member_with_path_dependency_uses_isolates() {
        let project = create_package(
            r#"
            === lib/tax.dart
            import 'package:core/core.dart';
            const extra = 0;
            int rate() => base + extra;
            === test/tax_test.dart
            import 'package:money/money.dart';
            @imports
            void main() => test('rate', () => expect(rate(), five));
            === ../core/lib/core.dart
            const base = 5;
            === ../core/pubspec.yaml
            {name: core, resolution: workspace, environment: {sdk: ^3.7.0}}
            === ../money/lib/money.dart
            const five = 5;
            === ../money/pubspec.yaml
            {name: money, environment: {sdk: ^3.7.0}}
            === ../pubspec.yaml
            {name: all, workspace: [shop, core], environment: {sdk: ^3.7.0}}"#,
        );
        let dependencies = "resolution: workspace\ndependencies:\n  core: any\n  money: {path: ../money}\n";
        project.write_file("pubspec.yaml", &(project.read_file("pubspec.yaml") + dependencies));
        project.run_dart(&["pub", "get", "--offline"]).assert_exit_code(0);
        let results = assert_strategies_agree(&project, ISOLATE_STRATEGY);
        results.expect_mutant("0 → 1: Killed");
        results.expect_mutant("+ → -: Survived");
    }

    fn gate_in_import_cycle_with_old_language_version_uses_isolates() {
        let project = create_package(
            r#"
            === lib/tax.dart
            // @dart=2.17
            library tax;
            import 'zone.dart';
            class Tax {
              final int rate;
              Tax(Zone zone) : rate = 0;
            }
            bool isFree(Zone zone) => !identical(zone.tax, zone);
            === lib/zone.dart
            import 'package:shop/tax.dart';
            class Zone {
              late final Tax tax = Tax(this);
            }
            === test/tax_test.dart
            import 'package:shop/zone.dart';
            @imports
            void main() => test('rate', () => expect([Zone().tax.rate, isFree(Zone())], [0, true]));"#,
        );
        let results = assert_strategies_agree(&project, ISOLATE_STRATEGY);
        assert_eq!(results.list_statuses(), ["!identical(zone.tax, zone) → identical(zone.tax, zone): Killed", "0 → 1: Killed"]);
    }

    fn package_imported_by_test_framework_uses_isolates() {
        let project = Project::new(&format!(
            "=== lib/tax.dart\nint rate() => 0;\n=== lib/other.dart\n=== test/tax_test.dart\n{IMPORTS}main() => test('', () => expect(rate(), 0));"
        ));
        resolve_with_patched_framework(&project, |text| text.replace("export 'src/", "export 'package:shop/other.dart';\nexport 'src/"));
        assert_eq!(run_mutation(&project, &[]).output.lines().nth(1), Some(&*format!("{ISOLATE_STRATEGY} [mutant schemata: 1]")));
    }

    fn library_for_browser_leaves_tests_in_isolates() {
        let project = create_package(
            r#"
            === lib/tax.dart
            export 'stub.dart' if (dart.library.js_interop) 'web.dart';
            int rate() => 0;
            === lib/stub.dart
            === lib/web.dart
            import 'dart:js_interop';
            JSNumber fee() => 0.toJS;
            === test/web_test.dart
            @TestOn('browser')
            library;
            import 'package:shop/web.dart';
            void main() => fee();
            === test/tax_test.dart
            @imports
            void main() => test('rate', () => expect(rate(), 0));"#,
        );
        let findings = project.run_batch_json(&["mutation", "lib"]).assert_output_contains("(NoCoverage)").list_findings();
        assert_eq!(findings, ["mutant-survived lib/web.dart:2", "test-skipped test/web_test.dart"]);
        assert!(!project.root.join(".dart_tool/dart-gates/sandbox-0").exists());
    }

    fn failing_test_of_one_gate_does_not_stop_other_gates() {
        let project = create_tested_package(
            r#"
            === lib/fee.dart
            int fee() => 0;
            === test/fee_test.dart
            @imports
            void main() => test('fee', () => fail('always'));"#,
        );
        let fee = serde_json::json!({"path": "lib/fee.dart", "decides": "fees", "impact": "losses"});
        project.edit_manifest(|manifest| manifest["gates"].as_array_mut().unwrap().insert(0, fee));
        assert_eq!(project.run_batch_json(&["mutation"]).assert_exit_code(1).assert_output_contains(ISOLATE_STRATEGY).list_findings(), ["tests-failed lib/fee.dart"]);
    }

    fn isolate_strategy_creates_no_sandbox() {
        let project = create_tested_package("");
        run_mutation(&project, &[]).expect_mutant("0 → 1: Killed");
        assert!(!project.root.join(".dart_tool/dart-gates/sandbox-0").exists());
        run_mutation(&project, &["--one-by-one"]);
        assert!(project.root.join(".dart_tool/dart-gates/sandbox-0").exists());
    }

    fn outdated_lock_file_is_not_modified() {
        let project = create_tested_package(
            r#"
            === ../money/pubspec.yaml
            {name: money, environment: {sdk: ^3.7.0}}"#,
        );
        let lock_file = project.read_file("pubspec.lock");
        project.write_file("pubspec.yaml", &(project.read_file("pubspec.yaml") + "dependencies:\n  money: {path: ../money}\n"));
        run_mutation(&project, &[]).expect_mutant("0 → 1: Killed");
        assert_eq!(project.read_file("pubspec.lock"), lock_file);
    }

    fn incompatible_test_api_falls_back_to_test_runner() {
        let project = Project::new(&format!(
            "=== lib/tax.dart\nint rate() => 0;\n=== test/tax_test.dart\n{IMPORTS}main() => test('', () => expect(rate(), 0));"
        ));
        resolve_with_patched_framework(&project, |text| text.replace("findByIoName", "named"));
        assert_strategies_agree(&project, "do not compile on the plain VM").expect_mutant("0 → 1: Killed");
    }

    fn sandbox_includes_sibling_files_and_resets_build_directories() {
        let project = create_package(
            r#"
            === lib/tax.dart
            int rate() => 2;
            === ../fixtures/limit.txt
            3
            === test/tax_test.dart
            import 'dart:io';
            @imports
            void main() => test('files', () {
              for (final leftover in [File('build/leftover'), File('.dart_tool/leftover')]) {
                expect(leftover.existsSync(), isFalse);
                leftover.createSync(recursive: true);
              }
              final limit = File('../fixtures/limit.txt');
              expect(stdin.readLineSync(), isNull);
              expect(rate(), lessThan(int.parse(limit.readAsStringSync())));
              limit.writeAsStringSync('');
            });"#,
        );
        assert_eq!(assert_strategies_agree(&project, PROCESS_STRATEGY).list_statuses(), ["2 → 3: Killed", "2 → 1: Survived"]);
        assert_eq!(project.read_file("../fixtures/limit.txt"), "3\n");
    }

    fn unresolved_import_falls_back_to_test_runner() {
        let project = create_package(
            r#"
            === lib/tax.dart
            bool ok() => true;
            === data.txt
            kept
            === test/my io.dart
            export 'dart:io';
            === test/tax_test.dart
            import 'my%20io.dart';
            @imports
            void main() => test('deletes', () => ok() ? null : File('data.txt').deleteSync());"#,
        );
        assert_strategies_agree(&project, TEST_RUNNER_STRATEGY).expect_mutant("true → false: Survived");
        assert_eq!(project.read_file("data.txt"), "kept\n");
    }

    fn gate_not_imported_by_its_test_is_still_compiled() {
        let project = create_package(
            r#"
            === lib/tax.dart
            int square(int a) => a * a;
            class Base { void show(String a, dynamic b) {} }
            class Derived extends Base { @override show(a, b) => b ?? a; }
            === test/tax_test.dart
            import 'package:test/test.dart';
            void main() => test('nothing', () {});"#,
        );
        assert_eq!(assert_strategies_agree(&project, ISOLATE_STRATEGY).list_statuses(), ["* → /: CompileError", "b ?? a → a: NoCoverage"]);
    }
}
