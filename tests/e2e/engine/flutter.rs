//! Flutter apps, run against the FAKE Flutter SDK in `tests/fakes`.

use serde_json::json;

use super::*;
use crate::support::{format_fake_overrides, get_repository_root};

const PUBSPEC: &str = "name: shop\nenvironment:\n  sdk: ^3.7.0\ndependencies:\n  flutter:\n    sdk: flutter\n\
                       dev_dependencies:\n  flutter_test:\n    sdk: flutter\n";

/// Creates an app whose gate test has the additional `imports` and the body `main`.
fn create_app(imports: &str, main: &str) -> Project {
    let imports = format!(
        "{imports}import 'package:flutter_test/flutter_test.dart';\nimport 'package:shop/tax.dart';"
    );
    let project = Project::new(&format!(
        "=== lib/tax.dart\nint rate() => 2;\n=== test/tax_test.dart\n{imports}\nvoid main() {{ {main} }}"
    ));
    project.write_file("pubspec.yaml", PUBSPEC);
    project.resolve_with_overrides(&format_fake_overrides(&[
        "flutter",
        "flutter_test",
        "test",
        "test_api",
        "matcher",
    ]));
    // Use FVM's directory layout, so that no test depends on a `flutter` on `PATH`.
    let dart = which::which("dart").unwrap().canonicalize().unwrap();
    let sdk = project.root.with_file_name(".fvm").join("flutter_sdk/bin");
    std::fs::create_dir_all(sdk.join("cache")).unwrap();
    std::os::unix::fs::symlink(dart.ancestors().nth(2).unwrap(), sdk.join("cache/dart-sdk"))
        .unwrap();
    let launcher = get_repository_root().join("tests/fakes/flutter/bin/flutter");
    std::fs::write(sdk.join("flutter"), format!("#!/bin/sh\nexec {launcher:?} \"$@\"\n")).unwrap();
    std::fs::set_permissions(
        sdk.join("flutter"),
        std::os::unix::fs::PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    project
}

const UNIT_TEST: &str = "group('tax', () => test('rate', () => expect(rate(), lessThan(3))));";

with_dart! {
    fn unit_test_runs_on_dart_vm() {
        let project = create_app("", UNIT_TEST);
        assert_eq!(assert_strategies_agree(&project, ISOLATE_STRATEGY).list_statuses(), ["2 → 3: Killed", "2 → 1: Survived"]);
        let command = json!(["flutter", "test", "--no-pub", "--dart-define=A=b"]);
        project.edit_manifest(|manifest| manifest["settings"] = json!({"testCommand": command}));
        assert!(run_mutation(&project, &[]).output.contains(ISOLATE_STRATEGY));
        project.replace_text("test/tax_test.dart", "lessThan(3)", "lessThan(int.fromEnvironment('N', defaultValue: 3))");
        assert!(run_mutation(&project, &[]).output.contains(TEST_RUNNER_STRATEGY));
    }

    /// Also covers golden files, which require widgets.
    fn widget_test_falls_back_to_flutter_test() {
        let project = create_app("", "testWidgets('rate', (_) async => expect(rate(), lessThan(3)));");
        assert_strategies_agree(&project, "do not compile on the plain VM").expect_mutant("2 → 3: Killed");
    }

    fn test_that_writes_file_falls_back_to_flutter_test() {
        let main = "test('', () { expect(File('leftover').existsSync(), false); File('leftover').createSync(); rate(); });";
        assert_strategies_agree(&create_app("import 'dart:io';\n", main), &format!("{TEST_RUNNER_STRATEGY} it writes leftover")).expect_mutant("2 → 1: Survived");
    }

    fn flutter_test_config_falls_back_to_flutter_test() {
        let project = create_app("", UNIT_TEST);
        project.write_files(
            "=== test/flutter_test_config.dart
            import 'dart:async';
            import 'package:flutter_test/flutter_test.dart';
            import 'package:shop/tax.dart';
            Future<void> testExecutable(FutureOr<void> Function() main) async {
              setUp(() => expect(rate(), isNot(1)));
              await main();
            }",
        );
        assert_strategies_agree(&project, "flutter_test_config.dart").expect_mutant("2 → 1: Killed");
    }
}
