//! The command `init`.

use serde_json::json;

use crate::support::Project;

const BRANCHING_SOURCE: &str = "int f(int a) => a > 0 && a < 9 ? 1 : 2;";

#[test]
fn init_suggests_gates_with_empty_descriptions() {
    let project = Project::empty();
    project.run_batch(&["init"]).assert_exit_code(1).assert_output_contains("no pubspec.yaml");
    project.write_files(&format!(
        "=== pubspec.yaml\nname: shop\n\
         === lib/src/tax.dart\n{BRANCHING_SOURCE}\n=== test/tax_test.dart\n\
         === lib/src/fee.dart\nimport 'log.dart';\n{BRANCHING_SOURCE}\n=== test/fee_test.dart\n\
         === lib/src/log.dart\nimport 'dart:io';"
    ));
    project
        .run_batch(&["init"])
        .assert_exit_code(0)
        .assert_output_contains("lib/src/fee.dart → lib/src/log.dart");
    let manifest = project.read_json("test-gates.json");
    assert_eq!(
        manifest["gates"],
        json!([{"path": "lib/src/tax.dart", "decides": "", "impact": ""}])
    );
    assert_eq!(manifest["settings"]["gateCommand"][0], "dart");
    assert_eq!(
        project.run_batch_json(&["check"]).list_findings(),
        ["manifest-entry test-gates.json:5", "manifest-entry test-gates.json:6"]
    );

    project.edit_manifest(|manifest| {
        manifest["gates"][0] = super::build_gate_entry("lib/src/tax.dart")
    });
    let manifest_text = project.read_file("test-gates.json");
    project.run_batch(&["check"]).assert_exit_code(0);
    project.run_batch(&["init"]).assert_exit_code(1).assert_output_contains("is left as it is");
    assert_eq!(project.read_file("test-gates.json"), manifest_text);
}

#[test]
fn init_uses_flutter_test_for_flutter_package() {
    let project = Project::empty();
    project.write_file("pubspec.yaml", "name: app\ndependencies:\n  flutter:\n    sdk: flutter\n");
    project.run_batch_json(&["init"]).assert_exit_code(0).parse_json();
    assert_eq!(
        project.read_json("test-gates.json")["settings"]["gateCommand"],
        json!(["flutter", "test", "--coverage", "--branch-coverage"])
    );
}

#[test]
fn init_lists_the_importing_tests_of_a_gate() {
    let project = Project::empty();
    let import = "import 'package:shop/shop.dart';";
    project.write_files(&format!(
        "=== pubspec.yaml\nname: shop\n=== lib/shop.dart\nexport 'tax.dart';\n\
         === lib/tax.dart\n{BRANCHING_SOURCE}\n=== test/order_test.dart\n{import}\n\
         === test/cart/a_test.dart\n{import}\n=== test/cart/b_test.dart\n{import}\n\
         === test/cart/web_test.dart\n@TestOn('browser')\nlibrary;\n{import}\n\
         === test/ui/a_test.dart\n=== test/ui/b_test.dart\n"
    ));
    project.run_batch(&["init"]).assert_exit_code(0);
    assert_eq!(
        project.read_json("test-gates.json")["gates"][0]["tests"],
        json!(["test/cart/**", "test/order_test.dart", "!test/cart/web_test.dart"])
    );
}
