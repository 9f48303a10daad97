//! Package discovery, and detection of file changes with or without client-side watching.

use super::*;

const IMPURE_GATE: &str = "=== lib/tax.dart\nimport 'dart:io';";

/// Creates a package with one impure gate in `directory`, relative to the project root.
fn add_package(project: &Project, directory: &str) {
    crate::support::copy_recursively(
        &Project::new(IMPURE_GATE).root,
        &project.root.join(directory),
    );
}

#[test]
fn server_detects_disk_changes_to_unopened_files_and_manifest() {
    let project = Project::new(IMPORT_CHAIN);
    let mut client = project.start_client();
    project.write_file("lib/table.dart", "");
    client.wait_for_diagnostics(&[]);
    std::fs::remove_file(project.root.join(TEST)).unwrap();
    client.wait_for_diagnostics(&["test-missing lib/tax.dart:1"]);
    project.replace_text(MANIFEST, GATE, "lib/rate.dart");
    client.wait_for_diagnostics(&["test-missing lib/rate.dart:1"]);
    std::fs::remove_file(project.root.join(MANIFEST)).unwrap();
    client.wait_until("all diagnostics are cleared", |client| client.diagnostics.is_empty());
}

#[test]
fn server_registers_and_uses_client_file_watcher() {
    let project = Project::new("");
    let mut client = project.start_client_with(|params| {
        params["capabilities"]["workspace"]["didChangeWatchedFiles"] =
            json!({"dynamicRegistration": true});
    });
    client.wait_until("the watcher is registered", |client| {
        !client.filter_received("client/registerCapability").is_empty()
    });
    project.write_files(IMPURE_GATE);
    let changes = json!({"changes": [{"uri": client.get_uri(GATE), "type": 2}]});
    client.send_notification("workspace/didChangeWatchedFiles", changes);
    client.assert_diagnostics(&["impure-import lib/tax.dart:1"]);
}

#[test]
fn packages_are_discovered_at_any_depth_except_in_build_output() {
    let project = Project::empty();
    for directory in ["apps/a", "build/b", ".dart_tool/c", "web/node_modules/d"] {
        add_package(&project, directory);
    }
    std::os::unix::fs::symlink(&project.root, project.root.join("loop")).unwrap();
    let mut client = project.start_client();
    client.assert_diagnostics(&["impure-import apps/a/lib/tax.dart:1"]);
    add_package(&project, "new");
    client.wait_for_diagnostics(&[
        "impure-import apps/a/lib/tax.dart:1",
        "impure-import new/lib/tax.dart:1",
    ]);
}

#[test]
fn workspace_folders_can_be_added_and_removed() {
    let project = Project::empty();
    let [a, b, c] = ["a", "b", "c"].map(|name| {
        add_package(&project, name);
        json!({"uri": client::to_uri(&project.root.join(name)), "name": name})
    });
    let mut client = project.start_client_with(|params| params["workspaceFolders"] = json!([a, b]));
    client
        .assert_diagnostics(&["impure-import a/lib/tax.dart:1", "impure-import b/lib/tax.dart:1"]);
    client.send_notification(
        "workspace/didChangeWorkspaceFolders",
        json!({"event": {"added": [c], "removed": [a]}}),
    );
    client
        .assert_diagnostics(&["impure-import b/lib/tax.dart:1", "impure-import c/lib/tax.dart:1"]);
}

#[test]
fn package_outside_workspace_is_checked_while_its_file_is_open() {
    let project = Project::new("");
    add_package(&project, "../other");
    let mut client = project.start_client();
    let gate = project.root.with_file_name("other").join(GATE);
    client.open_document(gate.to_str().unwrap());
    client.assert_diagnostics(&["impure-import ../other/lib/tax.dart:1"]);
    client.close_document(gate.to_str().unwrap());
    client.assert_diagnostics(&[]);
}

#[test]
fn real_path_and_symlinked_workspace_path_identify_same_file() {
    let project = Project::new(IMPURE_GATE);
    let link = project.root.with_file_name("link");
    std::os::unix::fs::symlink(&project.root, &link).unwrap();
    let mut client = project.start_client_with(|params| {
        params["workspaceFolders"][0]["uri"] = client::to_uri(&link).into();
    });
    client.assert_diagnostics(&["impure-import ../link/lib/tax.dart:1"]);
    client.open_document(GATE);
    client.assert_diagnostics(&["impure-import lib/tax.dart:1"]);
    client.replace_text(GATE, "dart:io", "dart:math");
    client.assert_diagnostics(&[]);
}

#[test]
fn file_opened_by_two_paths_has_two_buffers() {
    let project = Project::new(IMPURE_GATE);
    std::os::unix::fs::symlink(&project.root, project.root.with_file_name("link")).unwrap();
    let linked = project.root.with_file_name("link").join(GATE);
    let linked = linked.to_str().unwrap();
    let mut client = project.start_client();
    client.open_document(linked);
    client.replace_range(GATE, 0..0, "\n");
    client.replace_text(linked, "dart:io", "dart:math");
    client.assert_diagnostics(&[]);
    client.close_document(linked);
    client.assert_diagnostics(&["impure-import lib/tax.dart:2"]);
}

#[test]
fn server_detects_branch_switch() {
    let project = Project::new("");
    let check_out = |directory: &str, last_line: &str| {
        project.write_file(GATE, &format!("import '{directory}/0.dart';"));
        for index in 0..1_000 {
            project.write_file(
                &format!("lib/{directory}/{index}.dart"),
                &format!("import '{}.dart';", index + 1),
            );
        }
        project.write_file(&format!("lib/{directory}/1000.dart"), last_line);
    };
    check_out("old", "");
    let mut client = project.start_client();
    client.assert_diagnostics(&[]);
    std::fs::remove_dir_all(project.root.join("lib/old")).unwrap();
    check_out("new", "import 'dart:io';");
    client.wait_for_diagnostics(&[
        "impure-import lib/new/1000.dart:1",
        "impure-import lib/tax.dart:1",
    ]);
}
