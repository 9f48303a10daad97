use super::{CheckChanges, Checker, check_package, find_impurities};
use crate::manifest;
use crate::project::Package;
use crate::testing::{TestProject, summarize_findings};

fn collect_findings(settings: &str, files: &str) -> Vec<String> {
    summarize_findings(&check_package(&TestProject::new(settings, files).package).findings)
}

const LOCAL_DEPENDENCY: &str = r#"=== lib/tax.dart
import 'package:core/core.dart';
=== ../core/lib/core.dart
import 'src/clock.dart';
=== ../core/lib/src/clock.dart

import 'dart:io';
"#;

const CONFIG: &str = r#"=== .dart_tool/package_config.json
{"packages": [{"name": "core", "rootUri": "../../core", "packageUri": "lib/"}]}
"#;

#[test]
fn violation_in_path_dependency_is_reported_with_import_chain() {
    let project = TestProject::new("", &format!("{LOCAL_DEPENDENCY}{CONFIG}"));
    let findings = check_package(&project.package).findings;
    assert_eq!(summarize_findings(&findings), ["impure-import lib/tax.dart:1"]);
    let related: Vec<_> = findings[0]
        .related
        .iter()
        .map(|location| (location.file.as_str(), location.span.start.line))
        .collect();
    assert_eq!(related, [("../core/lib/core.dart", 1), ("../core/lib/src/clock.dart", 2)]);
    let chain = "(lib/tax.dart → ../core/lib/core.dart → ../core/lib/src/clock.dart)";
    assert!(findings[0].message.ends_with(chain), "{}", findings[0].message);
}

#[test]
fn relative_uri_in_library_is_clamped_to_lib() {
    // Dart loads `io.dart` in `lib`. `path_target` is the URI's target if resolved as a path.
    for (lib, uri, path_target) in [
        ("lib", "/io.dart", "lib/src/io.dart"),
        ("lib", "../../io.dart", "io.dart"),
        ("lib", "/../../io.dart", "io.dart"),
        ("../core/lib", "/io.dart", "../core/lib/src/io.dart"),
        ("../core/lib", "../../../io.dart", "../io.dart"),
    ] {
        let name = if lib == "lib" { "shop" } else { "core" };
        let files = format!(
            "{CONFIG}=== lib/tax.dart\nimport 'package:{name}/src/a.dart';\n\
             === {lib}/src/a.dart\nimport '{uri}';\n\
             === {lib}/io.dart\nimport 'dart:io';\n=== {path_target}\n"
        );
        assert_eq!(collect_findings("", &files), ["impure-import lib/tax.dart:1"], "{lib} {uri}");
        assert_eq!(
            collect_findings("", &files.replace("dart:io", "dart:math")),
            [""; 0],
            "{lib} {uri}"
        );
    }
}

#[test]
fn workspace_member_is_followed_unless_exempt() {
    let workspace = r#"=== ../.dart_tool/package_config.json
{"packages": [{"name": "core", "rootUri": "../core", "packageUri": "lib/"},
              {"name": "shop", "rootUri": "../shop", "packageUri": "lib/"}]}
"#;
    let files = format!("{LOCAL_DEPENDENCY}{workspace}");
    assert_eq!(collect_findings("", &files), ["impure-import lib/tax.dart:1"]);
    assert_eq!(
        collect_findings(r#""impureImports": {"allow": ["^package:core/"]}"#, &files),
        [""; 0]
    );
}

#[test]
fn missing_config_adds_note_with_unresolved_imports() {
    let result = check_package(&TestProject::new("", LOCAL_DEPENDENCY).package);
    assert!(result.is_success());
    assert!(result.notes[0].ends_with("lib/tax.dart (package:core)"), "{:?}", result.notes);
    assert_eq!(
        check_package(&TestProject::new("", &format!("{LOCAL_DEPENDENCY}{CONFIG}")).package).notes,
        [""; 0]
    );
}

#[test]
fn banned_name_is_found_through_exports_and_in_parts() {
    let ban_settings =
        r#""impureNamedImports": {"add": [{"module": "dart:math", "names": ["Random"]}]}"#;
    let gate = "=== lib/tax.dart\nimport 'a.dart';\nvar r = Random();\n=== lib/a.dart\n";
    let expected = ["impure-name lib/tax.dart:1"];
    assert_eq!(
        collect_findings(
            ban_settings,
            &format!("{gate}export 'b.dart';\n=== lib/b.dart\nexport 'dart:math';")
        ),
        expected
    );
    assert_eq!(
        collect_findings(ban_settings, &format!("{gate}export 'dart:math' hide Random;")),
        [""; 0]
    );
    assert_eq!(collect_findings(ban_settings, &format!("{gate}import 'dart:math';")), [""; 0]);
    let part = "import 'dart:math';\npart 'b.dart';\n=== lib/b.dart\npart of 'a.dart';\nRandom? r;";
    assert_eq!(collect_findings(ban_settings, &format!("{gate}{part}")), expected);
}

#[test]
fn candidate_directory_accepts_trailing_slash() {
    let create_manifest = |path: &str| {
        let gate = r#"{"path": "lib/tax.dart", "decides": "a", "impact": "b"}"#;
        let candidate = format!(r#"{{"path": "{path}", "decides": "a", "blocker": "b"}}"#);
        format!("=== test-gates.json\n{{\"gates\": [{gate}], \"candidates\": [{candidate}]}}")
    };
    assert_eq!(collect_findings("", &create_manifest("lib/")), [""; 0]);
    for invalid_path in ["pubspec.yaml/", "Lib", "./lib/", "/"] {
        assert_eq!(
            collect_findings("", &create_manifest(invalid_path)),
            ["candidate-missing test-gates.json:1"],
            "{invalid_path}"
        );
    }
}

#[test]
fn long_import_chain_is_elided() {
    let create_file =
        |index: usize| format!("=== lib/f{index}.dart\nimport 'f{}.dart';\n", index + 1);
    let files = "=== lib/tax.dart\nimport 'f0.dart';\n".to_owned()
        + &(0..50).map(create_file).collect::<String>();
    let findings = check_package(&TestProject::new("", &files).package).findings;
    assert_eq!(summarize_findings(&findings), ["unreadable-file lib/tax.dart:1"]);
    assert!(findings[0].message.contains("(lib/tax.dart → lib/f0.dart → … → lib/f19.dart → "));
}

#[test]
fn test_path_rewrites_apply_in_order() {
    let rewrite = r#""spec": {"suffixes": [".spec.dart"], "rewrite":
        [{"from": "^lib/(.*)", "to": "unit/$1"}, {"from": "^", "to": "test/"}]}"#;
    assert_eq!(collect_findings(rewrite, ""), ["test-missing lib/tax.dart"]);
    assert_eq!(collect_findings(rewrite, "=== test/unit/tax.spec.dart\n"), [""; 0]);
}

/// Applies each edit as the server does, and compares its findings with those of a full check.
/// Returns whether the purity findings and the others were collected again.
fn apply_edits(settings: &str, files: &str, edits: &[(&str, &str)]) -> Vec<[bool; 2]> {
    let project = TestProject::new(settings, files);
    let (mut package, mut checker) = (project.package.clone(), Checker::default());
    let mut findings = [Vec::new(), Vec::new()];
    let mut update_findings = |checker: &mut Checker, package: &Package| {
        let CheckChanges { purity_findings, other_findings } = checker.collect_changes(package);
        let changes = [purity_findings, other_findings];
        let has_changed = changes.each_ref().map(Option::is_some);
        for (old, new) in findings.iter_mut().zip(changes) {
            *old = new.unwrap_or(old.clone());
        }
        let (actual, expected) = (findings.concat(), Checker::default().collect_findings(package));
        assert_eq!(actual.len(), expected.len(), "{actual:?}");
        assert!(expected.iter().all(|finding| actual.contains(finding)), "{actual:?}");
        has_changed
    };
    checker.apply_manifest(&package);
    update_findings(&mut checker, &package);
    let apply_edit = |&(path, text): &(&str, &str)| {
        package.vfs.set_buffer(&package.to_absolute_path(path), Some(text.into()));
        if path == manifest::FILE {
            package = Package::open(&package.root, package.vfs.clone()).unwrap();
            checker.apply_manifest(&package);
        } else {
            checker.recheck_file(&package, path);
        }
        update_findings(&mut checker, &package)
    };
    edits.iter().map(apply_edit).collect()
}

#[test]
fn incremental_check_matches_full_check() {
    let ban_settings =
        r#""impureNamedImports": {"add": [{"module": "dart:math", "names": ["Random"]}]}"#;
    let files = "=== lib/tax.dart\nimport 'a.dart';\nRandom? r;\n=== lib/a.dart\n=== lib/b.dart\n";
    let edits = [
        ("lib/a.dart", "import 'dart:io';"),
        ("lib/a.dart", "export 'b.dart';"),
        ("lib/b.dart", "export 'dart:math';"),
        ("lib/tax.dart", "// coverage:ignore-file\nimport 'dart:math';\npart 'a.dart';"),
        ("lib/a.dart", "part of 'tax.dart';\nRandom? r;"),
        ("test/tax_test.dart", "main() => test('', f, skip: true);"),
        ("test/tax_test.dart", "main() => test('', f, skip: true);\nint? a;"),
    ];
    for settings in ["", ban_settings] {
        assert_eq!(apply_edits(settings, files, &edits)[5..], [[false, true], [false, false]]);
    }
}

#[test]
fn manifest_edit_keeps_purity_findings_unless_gates_or_rules_change() {
    let files = "=== lib/tax.dart\nimport 'dart:io';\n=== lib/a.dart\nimport 'tax.dart';\n\
                 === test/tax_test.dart\nmain() => test('', f, skip: condition);\n";
    let manifests = [
        r#"{"gates": [{"path": "lib/tax.dart", "tests": ["test/*"]}]}"#,
        r#"{"gates": [{"path": "lib/tax.dart"}], "settings": {"lcov": {"file": "a"}}}"#,
        r#"{"gates": [{"path": "lib/a.dart"}]}"#,
        r#"{"gates": [{"path": "lib/a.dart"}], "settings": {"impureImports": {"allow": ["io"]}}}"#,
    ];
    let changes = apply_edits("", files, &manifests.map(|text| (manifest::FILE, text)));
    assert_eq!(changes, [[false, true], [false, true], [true, true], [true, true]]);
}

#[test]
fn find_impurities_returns_nearest_violation_per_file() {
    let files = "=== lib/a.dart\nimport 'b.dart';\n=== lib/b.dart\nimport 'dart:io';\n";
    let findings = find_impurities(
        &TestProject::new("", files).package,
        &["lib/tax.dart".into(), "lib/a.dart".into()],
    );
    assert_eq!(findings[0], None);
    assert_eq!(summarize_findings(findings[1].as_slice()), ["impure-import lib/a.dart:1"]);
}

#[test]
fn violation_is_reported_once_in_cycle_and_not_through_gate_part() {
    let cycle = "=== lib/tax.dart\nimport 'dart:io';\nimport 'a.dart';\n=== lib/a.dart\nimport 'tax.dart';\n";
    assert_eq!(collect_findings("", cycle), ["impure-import lib/tax.dart:1"]);
    assert_eq!(
        collect_findings("", "=== lib/tax.dart\npart 'gone.dart';\n"),
        ["part-not-allowed lib/tax.dart:1"]
    );
}

#[test]
fn unresolved_imports_note_names_cause() {
    let get_note = |files: &str| {
        let imports =
            "=== lib/tax.dart\nimport 'package:meta/meta.dart';\nimport 'package:b/b.dart';\n";
        let mut project = TestProject::new("", &format!("{imports}{files}"));
        if files.is_empty() {
            std::fs::remove_file(project.package.to_absolute_path("pubspec.yaml")).unwrap();
            project.write_file("other.txt", "");
        }
        check_package(&project.package).notes.concat()
    };
    assert!(get_note("").ends_with("there is no pubspec.yaml: lib/tax.dart (package:b)"));
    assert!(get_note("=== other.txt\n").contains("there is no package config"));
    assert!(get_note(CONFIG).contains("the package config lacks the entry"));
    let corrupt_config = "=== .dart_tool/package_config.json\n{";
    assert!(get_note(corrupt_config).contains("package_config.json is corrupt: EOF while parsing"));
}

#[test]
fn only_g_and_freezed_parts_are_skipped_as_generated() {
    let check_part = |suffix: &str| {
        let part = format!("tax.{suffix}.dart");
        collect_findings("", &format!("=== lib/tax.dart\npart '{part}';\n=== lib/{part}\n"))
    };
    for suffix in ["g", "freezed"] {
        assert_eq!(check_part(suffix), [""; 0], "{suffix}");
    }
    for suffix in ["gr", "mocks"] {
        assert_eq!(check_part(suffix), ["part-not-allowed lib/tax.dart:1"], "{suffix}");
    }
}

#[test]
fn relative_import_from_outside_package_is_rejected() {
    let files = "=== lib/tax.dart\nimport '../../core/a.dart';\n=== ../core/a.dart\n";
    let findings = check_package(&TestProject::new("", files).package).findings;
    assert_eq!(summarize_findings(&findings), ["unreadable-file lib/tax.dart:1"]);
    assert!(findings[0].message.starts_with("../core/a.dart cannot be checked: it is outside"));
}

#[test]
fn built_in_list_matches_whole_names() {
    let is_impure = |uri| super::libraries::find_impurity(uri).is_some();
    assert!(
        ["dart:js_util", "package:flutter_a/a", "package:a_flutter/a"].into_iter().all(is_impure)
    );
    assert!(!["dart:js_", "dart:js_A", "package:flutters/a"].into_iter().any(is_impure));
}

#[test]
fn forbidden_pattern_and_ignore_comment_have_exact_spans() {
    let gate = "=== lib/tax.dart\n\nvar a = now(); //  coverage:ignore-line why\n";
    let findings =
        check_package(&TestProject::new(r#""forbiddenSource": {"add": ["now"]}"#, gate).package)
            .findings;
    let columns = findings
        .iter()
        .filter_map(|finding| finding.span)
        .map(|span| (span.start.column, span.end.column));
    assert_eq!(columns.collect::<Vec<_>>(), [(9, 12), (16, 40)]);
}
