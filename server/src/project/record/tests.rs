use std::time::{Duration, SystemTime};

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::fs::disk;
use crate::project::config::PACKAGE_CONFIG;
use crate::project::inputs::{GateInputs, ImportClosure};
use crate::project::{FileReads, InputRecorder, ResultKind};
use crate::testing::{TestProject, create_seeded_config};

/// Creates the gates `lib/0.dart` and so on. `imports[n]` lists the imports of `lib/<n>.dart`.
fn create_project(gates: usize, imports: &[Vec<usize>]) -> TestProject {
    let entry = |n| json!({"path": format!("lib/{n}.dart"), "decides": "a", "impact": "b"});
    let entries: Vec<_> = (0..gates).map(entry).collect();
    let mut files = format!("=== test-gates.json\n{}\n", json!({"gates": entries}));
    for (file, targets) in imports.iter().enumerate() {
        files += &format!("=== lib/{file}.dart\n");
        files.extend(targets.iter().map(|target| format!("import '{target}.dart';\n")));
    }
    TestProject::new("", &files)
}

/// The gate imports the hosted `a`, which imports the git package `b`, and the local `core`. It does
/// not reach `unused`.
fn create_project_with_dependencies(cache: &str, host: &str) -> TestProject {
    let roots = [
        ("a", format!("{cache}/hosted/{host}/a-1.0.0")),
        ("b", format!("{cache}/git/b-abc")),
        ("core", "core".into()),
    ];
    let to_entry = |(name, root): &(_, _)| json!({"name": name, "rootUri": format!("../../{root}"), "packageUri": "lib/"});
    let config =
        json!({"pubCache": format!("../../{cache}"), "packages": roots.each_ref().map(to_entry)});
    let files = format!(
        "=== {PACKAGE_CONFIG}\n{config}\n\
         === pubspec.yaml\nname: shop\nversion: 1.0.0\nenvironment: {{sdk: ^3.5.0}}\n\
         dependencies: {{a: ^1.0.0, unused: any, core: {{path: ../core}}}}\n\
         === pubspec.lock\npackages:\n  \
         a: {{source: hosted, version: 1.0.0, description: {{sha256: aaa, url: {host}}}}}\n  \
         b: {{source: git, version: 2.0.0, description: {{resolved-ref: abc, url: {host}}}}}\n  \
         unused: {{source: hosted, version: 3.0.0, description: {{sha256: uuu}}}}\n\
         === dart_test.yaml\ninclude: ../shared.yaml\n=== ../shared.yaml\nretry: 0\n\
         === lib/tax.dart\nimport 'package:a/a.dart';\nimport 'package:core/core.dart';\n\
         === ../{}/lib/a.dart\nimport 'package:b/b.dart';\n=== ../{}/lib/b.dart\n\
         === ../core/pubspec.yaml\nname: core\nenvironment: {{sdk: ^3.5.0}}\n\
         === ../core/lib/core.dart\nconst rate = 19;\n=== env.json\n{{}}\n",
        roots[0].1, roots[1].1
    );
    let settings = r#""testCommand": ["runner", "--defines=env.json"], "gateCommand": ["cover"]"#;
    TestProject::new(settings, &files)
}

fn list_changes(record: &InputRecord, project: &TestProject) -> Vec<String> {
    let stale = record.find_stale_gates(&project.package);
    stale.into_iter().map(|(gate, change)| format!("{gate}: {change}")).collect()
}

fn round_trip(record: &InputRecord) -> InputRecord {
    InputRecord::from_checksummed(json!(record.to_checksummed())).unwrap()
}

fn replace_text(project: &mut TestProject, path: &str, old: &str, new: &str) {
    let text = project.package.read_source(path).unwrap().text.clone();
    assert!(text.contains(old), "{path} lacks {old}");
    project.write_file(path, &text.replace(old, new));
}

fn remove_file(project: &mut TestProject, path: &str) {
    disk::remove_file(&project.package.to_absolute_path(path)).unwrap();
    project.package = Package::load(&project.package.root).unwrap();
}

/// Records that the gate's tests read `paths` and listed `directories` in a run since `start`.
fn record_reads(
    project: &TestProject,
    paths: &[&str],
    directories: &[&str],
    start: SystemTime,
) -> InputRecord {
    let to_set = |paths: &[&str]| paths.iter().map(ToString::to_string).collect();
    let reads = FileReads {
        paths: to_set(paths),
        listed_directories: to_set(directories),
        ..FileReads::none()
    };
    let inputs = GateInputs::new(&project.package, &project.package.gates);
    let mut recorder = InputRecorder::new(&project.package, &inputs, &[ResultKind::Mutation]);
    recorder.add_reads("lib/tax.dart", &reads, start);
    round_trip(&recorder.record)
}

#[test]
fn record_size_is_linear_in_file_count() {
    let measure_size = |gates: usize| {
        let chain = (gates..2 * gates).map(|link| vec![link + 1]);
        let imports: Vec<_> = std::iter::repeat_n(vec![gates], gates).chain(chain).collect();
        json!(create_project(gates, &imports).record_inputs()).to_string().len()
    };
    assert!(measure_size(100) < 11 * measure_size(10));
}

#[test]
fn gates_record_separate_versions_of_shared_file() {
    let mut project = create_project(2, &[vec![2], vec![2], vec![3], vec![]]);
    let mut record = project.record_inputs();
    project.write_file("lib/3.dart", "// edited");
    let new_record = project.record_inputs();
    record.merge_groups(&new_record);
    record.gates.insert("lib/1.dart".into(), new_record.gates["lib/1.dart"].clone());
    assert_eq!(list_changes(&round_trip(&record), &project), ["lib/0.dart: lib/3.dart changed"]);
    project.write_file("lib/3.dart", "");
    assert_eq!(list_changes(&round_trip(&record), &project), ["lib/1.dart: lib/3.dart changed"]);

    record.gates.insert("lib/0.dart".into(), new_record.gates["lib/0.dart"].clone());
    assert_eq!(round_trip(&record), new_record, "unreachable groups are dropped");
}

#[test]
fn edited_record_is_rejected() {
    let mut stored = json!(create_project(1, &[vec![]]).record_inputs().to_checksummed());
    stored["record"]["groups"].as_array_mut().unwrap().pop();
    assert_eq!(InputRecord::from_checksummed(stored), None);
}

#[test]
fn declared_dependencies_of_test_framework_are_inputs() {
    let roots =
        [("test", "hosted/host/test-1"), ("path", "hosted/host/path-1"), ("a", "hosted/host/a-1")];
    let entries =
        roots.map(|(name, root)| json!({"name": name, "rootUri": format!("../../{root}")}));
    let files = format!(
        "=== {PACKAGE_CONFIG}\n{}\n=== lib/tax.dart\nimport 'package:test/test.dart';\n\
         === pubspec.lock\npackages: {{path: {{description: {{sha256: ppp}}}}, a: {{description: {{sha256: aaa}}}}}}\n\
         === ../hosted/host/test-1/pubspec.yaml\n{{dependencies: {{path: any}}, dev_dependencies: {{a: any}}}}\n",
        json!({"pubCache": "../..", "packages": entries})
    );
    let mut project = TestProject::new("", &files);
    let record = project.record_inputs();
    replace_text(&mut project, "pubspec.lock", "aaa", "bbb");
    assert_eq!(list_changes(&record, &project), [""; 0]);
    replace_text(&mut project, "pubspec.lock", "ppp", "qqq");
    assert_eq!(
        list_changes(&record, &project),
        ["lib/tax.dart: the resolved version of package:path changed"]
    );
}

#[test]
fn configuration_and_reached_dependencies_are_inputs() {
    let (version_a, manifest) = ("the resolved version of package:a", "test-gates.json");
    let aliases = r#""importAliases": [{"prefix": "package:x/", "target": "lib/"}], "gateCommand""#;
    for (path, old, new, expected) in [
        ("pubspec.lock", "aaa", "bbb", Some(version_a)),
        ("pubspec.lock", "1.0.0", "1.0.1", Some(version_a)),
        ("pubspec.lock", "abc", "def", Some("the resolved version of package:b")),
        ("pubspec.lock", "uuu", "vvv", None),
        ("pubspec.yaml", "a: ^1.0.0", "a: ^2.0.0", Some("the pubspec entry of package:a")),
        ("pubspec.yaml", "../core", "../fork", Some("the pubspec entry of package:core")),
        ("pubspec.yaml", "^3.5.0", "^3.9.0", Some("pubspec.yaml")),
        ("pubspec.yaml", "unused: any", "unused: ^3.0.0", None),
        ("pubspec.yaml", "version: 1.0.0", "version: 1.1.0 # A release.", None),
        ("../core/pubspec.yaml", "^3.5.0", "^3.9.0", Some("the pubspec of package:core")),
        ("../core/lib/core.dart", "19", "7", Some("../core/lib/core.dart")),
        (PACKAGE_CONFIG, "../../core", "../../fork", Some("the pubspec of package:core")),
        ("dart_test.yaml", "include", "exclude_tags", Some("dart_test.yaml")),
        ("../shared.yaml", "0", "2", Some("../shared.yaml")),
        ("env.json", "{}", "[]", Some("env.json")),
        (manifest, "runner", "other", Some("`settings.testCommand`")),
        (manifest, "cover", "other", Some("`settings.gateCommand`")),
        (manifest, r#""gateCommand""#, aliases, Some("`settings.importAliases`")),
        (manifest, "\"fines", "\"refunds", None),
    ] {
        let mut project = create_project_with_dependencies("cache", "pub.dev");
        project.write_file("../fork/lib/core.dart", "const rate = 19;\n");
        let record = round_trip(&project.record_inputs());
        replace_text(&mut project, path, old, new);
        let expected = Vec::from_iter(expected.map(|it| format!("lib/tax.dart: {it} changed")));
        assert_eq!(list_changes(&record, &project), expected, "{path}: {new}");
    }
}

#[test]
fn record_is_current_in_another_clone() {
    let record = create_project_with_dependencies("cache", "pub.dev").record_inputs();
    let mut clone = create_project_with_dependencies("home/pub", "mirror.example");
    assert_eq!(clone.record_inputs(), record);
    for path in ["pubspec.yaml", "pubspec.lock", "../shared.yaml", "../core/lib/core.dart"] {
        replace_text(&mut clone, path, "\n", "\r\n");
    }
    for path in [PACKAGE_CONFIG, "pubspec.lock"] {
        assert_eq!(list_changes(&record, &clone), [""; 0]);
        remove_file(&mut clone, path);
    }
    assert_eq!(list_changes(&record, &clone), [""; 0]);
    replace_text(&mut clone, "../core/lib/core.dart", "19", "7");
    assert_eq!(list_changes(&record, &clone), ["lib/tax.dart: ../core/lib/core.dart changed"]);
}

#[test]
fn lock_file_that_disagrees_with_package_config_makes_results_stale() {
    let mut project = create_project_with_dependencies("cache", "pub.dev");
    let record = project.record_inputs();
    replace_text(&mut project, "pubspec.lock", "abc", "def");
    assert_eq!(
        list_changes(&project.record_inputs(), &project),
        ["lib/tax.dart: package:b was not at its locked version"]
    );
    remove_file(&mut project, "pubspec.lock");
    assert_eq!(list_changes(&record, &project).len(), 1);
}

#[test]
fn workspace_lock_file_is_found_without_package_config() {
    let mut project = TestProject::new(
        "",
        "=== pubspec.yaml\nname: shop\nresolution: workspace\n\
         === ../pubspec.yaml\nname: root\nworkspace: [shop]\n\
         === ../pubspec.lock\npackages: {a: {source: hosted, version: 1.0.0}}\n\
         === lib/tax.dart\nimport 'package:a/a.dart';\n",
    );
    let record = project.record_inputs();
    assert_eq!(list_changes(&record, &project), [""; 0]);
    replace_text(&mut project, "../pubspec.lock", "1.0.0", "1.1.0");
    let expected = ["lib/tax.dart: the resolved version of package:a changed"];
    assert_eq!(list_changes(&record, &project), expected);
}

#[test]
fn files_that_tests_read_are_inputs() {
    for (path, bytes, expected) in [
        ("../fees.txt", &b"1\r\n2\r\n"[..], None),
        ("../fees.txt", b"1\n3\n", Some("../fees.txt")),
        ("logo.png", b"\xfe\n", Some("logo.png")),
        ("logo.png", b"\xff\r\n", Some("logo.png")),
        ("missing.txt", b"", Some("missing.txt")),
        ("cases/b.txt", b"", Some("the list of files in cases/")),
        ("cases/a.txt", b"never opened", None),
        ("reports/mutation/mutation.json", b"", None),
        (".dart_tool/version", b"", None),
    ] {
        let mut project = TestProject::new("", "=== ../fees.txt\n1\n2\n=== cases/a.txt\n");
        disk::write_file(&project.package.to_absolute_path("logo.png"), b"\xff\n").unwrap();
        let paths = ["../fees.txt", "logo.png", "missing.txt", ".dart_tool/version", "."];
        let record = record_reads(&project, &paths, &["cases", "."], SystemTime::now());
        disk::write_file(&project.package.to_absolute_path(path), bytes).unwrap();
        project.package = project.package.with_empty_vfs();
        let changes = list_changes(&record, &project);
        assert_eq!(changes.len(), expected.iter().len(), "{path}: {changes:?}");
        if let Some(expected) = expected {
            assert_eq!(changes[0], format!("lib/tax.dart: {expected} changed"));
        }
    }
}

#[test]
fn file_modified_during_run_is_stale() {
    let project = TestProject::new("", "=== fees.txt\n");
    let start = SystemTime::now() - Duration::from_secs(60);
    let record = record_reads(&project, &["fees.txt"], &[], start);
    assert_eq!(list_changes(&record, &project), ["lib/tax.dart: fees.txt changed"]);
}

#[test]
fn smaller_operator_set_than_manifest_is_stale() {
    for (used, required, is_stale) in [
        ("standard", "all", true),
        ("all", "standard", false),
        ("all", "all", false),
        ("unknown", "standard", true),
    ] {
        let project =
            TestProject::new(&format!(r#""mutation": {{"operators": "{required}"}}"#), "");
        let mut record = project.record_inputs();
        record.gates.get_mut("lib/tax.dart").unwrap().operators = Some(used.into());
        assert_eq!(!list_changes(&record, &project).is_empty(), is_stale, "{used}, {required}");
    }
}

proptest! {
    #![proptest_config(create_seeded_config(64))]

    #[test]
    fn edit_makes_exactly_the_importing_gates_stale(
        imports in prop::collection::vec(prop::collection::vec(0..9_usize, 0..3), 8),
        edited in 0..9,
    ) {
        let mut project = create_project(4, &imports);
        let edited = format!("lib/{edited}.dart");
        let imports_edited_file = |gate: &&str| {
            ImportClosure::from_gates(&project.package, &[(gate, &[])])[0].files.get(&edited).is_some()
        };
        let gates = ["lib/0.dart", "lib/1.dart", "lib/2.dart", "lib/3.dart"].into_iter();
        let expected: Vec<_> =
            gates.filter(imports_edited_file).map(|gate| format!("{gate}: {edited} changed")).collect();
        let record = round_trip(&project.record_inputs());
        project.write_file(&edited, "// edited");
        prop_assert_eq!(list_changes(&record, &project), expected);
    }
}
