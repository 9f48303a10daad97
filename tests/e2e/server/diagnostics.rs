//! Diagnostics for the findings of `check`, and their ranges.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::*;
use crate::support::wait_until;

#[test]
fn impure_import_is_reported_at_gate_and_at_offending_import() {
    let project = Project::new(IMPORT_CHAIN);
    let mut client = project.start_client();
    client.assert_diagnostics(&["impure-import lib/table.dart:1", "impure-import lib/tax.dart:1"]);
    assert_eq!(client.get_diagnostic_source(GATE, "impure-import"), "'rate.dart'");
    let gate_diagnostic = client.expect_diagnostic(GATE, "impure-import");
    let related = to_array(gate_diagnostic["relatedInformation"].clone());
    assert_eq!(
        collect_strings(&related, "/location/uri"),
        ["lib/rate.dart", "lib/table.dart"].map(|file| client.get_uri(file))
    );
    assert_eq!(related[0]["location"]["range"]["start"], json!({"line": 1, "character": 7}));
    assert_eq!(gate_diagnostic["severity"], 1);
    assert!(
        expect_string(&client.expect_diagnostic("lib/table.dart", "impure-import")["message"])
            .contains(GATE)
    );
}

#[test]
fn impure_dependency_is_reported_in_own_files_after_pub_get() {
    let project = Project::new(IMPORT_CHAIN);
    project.write_files(
        "=== lib/table.dart\nimport 'package:rates/rates.dart';\n\
         === .pub-cache/git/rates/rates.dart\nimport 'dart:io';\n",
    );
    let mut client = project.start_client();
    client.assert_diagnostics(&["import-unresolved lib/tax.dart:1"]);

    let config = json!({"packages": [{"name": "rates", "rootUri": "../.pub-cache/git/rates"}]});
    project.write_file(".dart_tool/package_config.json", &config.to_string());
    client.save_document(GATE);
    client
        .wait_for_diagnostics(&["impure-import lib/table.dart:1", "impure-import lib/tax.dart:1"]);
    let related =
        to_array(client.expect_diagnostic(GATE, "impure-import")["relatedInformation"].clone());
    assert_eq!(
        collect_strings(&related, "/location/uri"),
        ["lib/rate.dart", "lib/table.dart", ".pub-cache/git/rates/rates.dart"]
            .map(|file| client.get_uri(file))
    );

    client.apply_action(GATE, "import", "Allow package:rates/rates.dart in impureImports.allow");
    client.assert_diagnostics(&[]);
}

#[test]
fn unsaved_buffer_is_checked_until_closed() {
    let project = Project::new(IMPORT_CHAIN);
    let mut client = project.start_client();
    client.replace_text("lib/table.dart", "dart:io", "dart:math");
    client.assert_diagnostics(&[]);
    client.close_document("lib/table.dart");
    client.assert_diagnostics(&["impure-import lib/table.dart:1", "impure-import lib/tax.dart:1"]);
}

#[test]
fn diagnostics_are_published_for_each_document_version() {
    let project = Project::new("=== lib/tax.dart\nimport 'dart:io';\n// a");
    let mut client = project.start_client();
    client.replace_text(GATE, "// a", "// b");
    client.request_status();
    client.received.clear();
    client.replace_text(GATE, "// b", "// c");
    client.request_status();
    assert_eq!(client.filter_received("textDocument/publishDiagnostics").len(), 1);
}

#[test]
fn columns_use_negotiated_position_encoding() {
    for (encodings, expected_column) in
        [(json!(["utf-32", "utf-8"]), 20), (json!(["utf-16"]), 17), (json!(null), 17)]
    {
        let project = Project::new("=== lib/tax.dart\n\u{feff}/* é😀 */ import 'dart:math';");
        let mut client = project.start_client_with(|params| {
            params["capabilities"]["general"] = json!({"positionEncodings": encodings});
        });
        client.replace_text(GATE, "math", "io");
        assert_eq!(
            client.expect_diagnostic(GATE, "impure-import")["range"]["start"]["character"],
            expected_column
        );
        assert_eq!(client.get_diagnostic_source(GATE, "impure-import"), "'dart:io'");
    }
}

#[test]
fn missing_file_is_reported_on_its_manifest_entry() {
    let project = Project::new("");
    project.edit_manifest(|manifest| {
        manifest["gates"][0]["path"] = "lib/gone.dart".into();
        manifest["candidates"] = json!([{"path": "lib/lost.dart", "decides": "a", "blocker": "b"}]);
    });
    let mut client = project.start_client();
    assert_eq!(client.get_diagnostic_source(MANIFEST, "gate-missing"), "\"lib/gone.dart\"");
    assert_eq!(client.get_diagnostic_source(MANIFEST, "candidate-missing"), "\"lib/lost.dart\"");
    assert_eq!(client.diagnostics.len(), 1);
}

#[test]
fn syntax_errors_in_manifest_and_dart_clear_when_fixed() {
    let project = Project::new("=== lib/tax.dart\nint a = 1;");
    let mut client = project.start_client();
    client.replace_text(GATE, "1;", "(1;");
    client.assert_diagnostics(&["syntax-error lib/tax.dart:1"]);
    client.replace_text(MANIFEST, "\"fines\"", "\"fines\",");
    client.assert_diagnostics(&["manifest-invalid test-gates.json:7"]);
    assert_eq!(client.request_lens_titles(GATE), [""; 0]);
    client.replace_text(MANIFEST, "\"fines\",", "\"fines\"");
    client.assert_diagnostics(&["syntax-error lib/tax.dart:1"]);
    client.replace_text(GATE, "(", "");
    client.assert_diagnostics(&[]);
}

#[test]
fn pattern_timeout_is_reported_and_server_becomes_idle() {
    let project = Project::new("=== lib/tax.dart\nvar b;");
    project.edit_manifest(|manifest| {
        manifest["settings"] = json!({"forbiddenSource": {"add": ["(a+)+$"]}});
    });
    let mut client = project.start_client();
    client.replace_text(GATE, "b", &format!("{}b", "a".repeat(60)));
    assert_eq!(client.get_diagnostic_source(MANIFEST, "pattern-too-slow"), "\"(a+)+$\"");
    wait_until("the server is idle", || {
        let before = client.measure_usage().cpu_time;
        std::thread::sleep(Duration::from_millis(500));
        client.measure_usage().cpu_time == before
    });
}

const FILES: [&str; 5] = [GATE, "lib/fee.dart", "lib/rate.dart", "lib/table.dart", TEST];
const SNIPPETS: [&str; 14] = [
    "import 'dart:io';\n",
    "import 'rate.dart';\n",
    "export 'table.dart';\r\n",
    "import 'package:shop/fee.dart';\n",
    "import 'tax.dart';\n",
    "import 'gone.dart';\n",
    "part 'table.dart';\n",
    "/* é😀 */ ",
    "const e = String.fromEnvironment('e');\n",
    "void f(bool a) { if (a) f(a); else f(a); }\n",
    "void main() { test('a', () {}, skip: true); }\n",
    "// coverage:ignore-line\n",
    "'{",
    "",
];

#[test]
fn diagnostics_match_batch_run_after_random_edits() {
    let edit = (0..FILES.len(), 0..4_usize, 0..2_usize, 0..SNIPPETS.len(), any::<bool>());
    let config = Config {
        cases: 40,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let result = TestRunner::new(config).run(&prop::collection::vec(edit, 1..25), |edits| {
        let project =
            Project::new(&format!("{IMPORT_CHAIN}=== lib/fee.dart\n=== test/fee_test.dart"));
        project.edit_manifest(|manifest| {
            let fee = json!({"path": "lib/fee.dart", "decides": "fees", "impact": "loss"});
            manifest["gates"].as_array_mut().unwrap().push(fee);
        });
        let mut client = project.start_client();
        for (file_index, line, removed_count, snippet_index, should_sync) in edits {
            let old = client.read_text(FILES[file_index]);
            let get_line_offset = |line| old.split_inclusive('\n').take(line).map(str::len).sum();
            client.replace_range(
                FILES[file_index],
                get_line_offset(line)..get_line_offset(line + removed_count),
                SNIPPETS[snippet_index],
            );
            if should_sync {
                client.request_status();
            }
        }
        client.request_status();
        for file in FILES {
            project.write_file(file, &client.read_text(file));
        }
        prop_assert_eq!(collect_server_errors(&client), collect_batch_errors(&project));
        Ok(())
    });
    result.unwrap();
}

/// Excludes the secondary diagnostics at offending imports, which only the server reports.
fn collect_server_errors(client: &Client) -> Vec<String> {
    let mut errors = Vec::new();
    for (file, diagnostics) in &client.diagnostics {
        let file = json!(file.strip_prefix(&client.root).unwrap());
        for error in diagnostics.iter().filter(|diagnostic| diagnostic["severity"] == 1) {
            let start = &error["range"]["start"];
            let [line, column] = ["line", "character"].map(|key| start[key].as_u64().unwrap() + 1);
            errors.push(format!("{} {file} {line} {column} {}", error["code"], error["message"]));
        }
    }
    errors.retain(|error| !error.contains("This breaks the gate"));
    errors.sort();
    errors
}

fn collect_batch_errors(project: &Project) -> Vec<String> {
    let format_finding = |finding: &Value| {
        ["code", "file", "line", "column", "message"].map(|key| finding[key].to_string()).join(" ")
    };
    let findings = to_array(project.run_batch_json(&["check"]).parse_json()["findings"].take());
    let mut errors: Vec<String> = findings.iter().map(format_finding).collect();
    errors.sort();
    errors
}

#[test]
fn import_edit_reaches_every_closed_gate_also_while_manifest_is_invalid() {
    let project = Project::new("=== lib/rate.dart\n// import");
    let create_gate = |index| {
        let files =
            format!("=== lib/g{index}.dart\nimport 'rate.dart';\n=== test/g{index}_test.dart");
        project.write_files(&files);
        json!({"path": format!("lib/g{index}.dart"), "decides": "a", "impact": "b"})
    };
    project.edit_manifest(|manifest| manifest["gates"] = (0..30).map(create_gate).collect());
    let mut client = project.start_client();
    client.replace_text("lib/rate.dart", "// import", "import 'dart:io';");
    let count_dart_files =
        |client: &Client| client.diagnostics.keys().filter(|it| !it.ends_with(MANIFEST)).count();
    client.wait_until("each file has a diagnostic", |client| count_dart_files(client) == 31);

    for (edits_import, expected_count) in [(false, 31), (true, 0)] {
        client.replace_text(MANIFEST, "[", "[,");
        client.request_status();
        assert_eq!(count_dart_files(&client), 0);
        if edits_import {
            client.replace_text("lib/rate.dart", "dart:io", "dart:math");
            client.request_status();
        }
        client.replace_text(MANIFEST, "[,", "[");
        client.request_status();
        assert_eq!(count_dart_files(&client), expected_count);
    }
}
