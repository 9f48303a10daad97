//! Import chain hovers, and completion, links and renames in the manifest.

use super::*;

/// Requests completion at the `|` in `manifest`. Returns the offered labels and the text after
/// applying the item `label`.
fn apply_completion(manifest: &str, label: &str) -> (Vec<String>, String) {
    let project = Project::new(IMPORT_CHAIN);
    project.write_file(MANIFEST, manifest);
    let mut client = project.start_client();
    let params = client.build_position_params(MANIFEST, "|");
    client.replace_text(MANIFEST, "|", "");
    let items = to_array(client.request_result("textDocument/completion", params));
    let selected = items.iter().find(|item| item["label"] == label).expect("no item has the label");
    client.apply_workspace_edit(
        &json!({"changes": {client.get_uri(MANIFEST): [selected["textEdit"]]}}),
    );
    (collect_strings(&items, "/label"), client.read_text(MANIFEST))
}

#[test]
fn hover_on_impure_import_shows_import_chain() {
    let project = Project::new(IMPORT_CHAIN);
    let hover = project.start_client().request_hover(GATE, "rate.dart");
    assert!(hover.contains("lib/tax.dart\n→ lib/rate.dart:2\n→ lib/table.dart:1"), "{hover}");
}

#[test]
fn completion_offers_keys_in_incomplete_manifest() {
    assert_eq!(
        apply_completion(r#"{"gates": [{"dec|"}]}"#, "decides").1,
        r#"{"gates": [{"decides"}]}"#
    );
    assert_eq!(
        apply_completion(r#"{"settings": {"lcov": {fi|"#, "file").1,
        r#"{"settings": {"lcov": {"file""#
    );
    assert_eq!(
        apply_completion(r#"{"gates": [{"equivalentMutants": [{"|"#, "reason").1,
        r#"{"gates": [{"equivalentMutants": [{"reason""#
    );
}

#[test]
fn completion_offers_only_unlisted_paths() {
    let manifest = r#"{"gates": [{"path": "lib/tax.dart"}, {"path": "lib/r|"}]}"#;
    let (labels, text) = apply_completion(manifest, "lib/rate.dart");
    assert_eq!(labels, ["lib/rate.dart", "lib/table.dart"]);
    assert_eq!(text, manifest.replace('|', "ate.dart"));
}

#[test]
fn document_links_resolve_paths_and_allowances() {
    let project = Project::with_survivor();
    let entry = json!({"mutator": "Operator", "original": ">", "replacement": ">=", "reason": "r"});
    project.edit_manifest(|manifest| manifest["gates"][0]["equivalentMutants"] = json!([entry]));
    let mut client = project.start_client();
    let links = to_array(
        client.request_result("textDocument/documentLink", client.build_document_params(MANIFEST)),
    );
    assert_eq!(
        collect_strings(&links, "/target"),
        [client.get_uri(GATE), client.get_uri(GATE) + "#L2"]
    );
    assert_eq!(
        &client.read_text(MANIFEST)[client.to_byte_range(MANIFEST, &links[1]["range"])],
        "\">\""
    );
}

#[test]
fn will_rename_updates_manifest_for_gate_or_directory() {
    let project = Project::new("");
    let mut client = project.start_client();
    for (old, new, expected_path) in
        [(GATE, "lib/vat.dart", "lib/vat.dart"), ("lib", "src", "src/vat.dart")]
    {
        let files =
            json!({"files": [{"oldUri": client.get_uri(old), "newUri": client.get_uri(new)}]});
        let edit = client.request_result("workspace/willRenameFiles", files);
        client.apply_workspace_edit(&edit);
        assert!(client.read_text(MANIFEST).contains(&format!("\"{expected_path}\"")));
    }
}

#[test]
fn did_rename_updates_manifest_without_will_rename_support() {
    let project = Project::new("");
    let mut client = project.start_client_with(|params| {
        params["capabilities"]["workspace"]["fileOperations"] = json!({"didRename": true});
    });
    std::fs::rename(project.root.join(GATE), project.root.join("lib/vat.dart")).unwrap();
    let rename = json!({"oldUri": client.get_uri(GATE), "newUri": client.get_uri("lib/vat.dart")});
    client.send_notification("workspace/didRenameFiles", json!({"files": [rename]}));
    client.wait_until("the manifest has the new path", |client| {
        client.read_text(MANIFEST).contains("lib/vat.dart")
    });
}

#[test]
fn completion_offers_test_files_and_directory_globs() {
    let (labels, _) = apply_completion(r#"{"gates": [{"tests": ["|"]}]}"#, "test/**");
    assert_eq!(labels, ["test/**", TEST]);
}

#[test]
fn test_globs_have_links_and_follow_new_and_renamed_files() {
    let project = Project::new("");
    project.edit_manifest(|it| it["gates"][0]["tests"] = json!(["test/cart/**", "!test/cart/a"]));
    let mut client = project.start_client();
    client.assert_diagnostics(&["test-missing test-gates.json:8"]);
    let test = "test/cart/add_test.dart";
    project.write_file(test, "void main() => test('a', () {}, skip: true);");
    client.wait_for_diagnostics(&["test-skipped test/cart/add_test.dart:1"]);
    client.open_document(test);
    client.replace_text(test, ", skip: true", "");
    client.assert_diagnostics(&[]);
    assert!(client.request_lens_titles(test).contains(&format!("Test of the gate {GATE}")));
    let params = client.build_document_params(MANIFEST);
    let links = to_array(client.request_result("textDocument/documentLink", params));
    assert_eq!(collect_strings(&links, "/target"), [client.get_uri(GATE), client.get_uri(test)]);

    let rename =
        json!({"oldUri": client.get_uri("test/cart"), "newUri": client.get_uri("test/bag")});
    let edit = client.request_result("workspace/willRenameFiles", json!({"files": [rename]}));
    client.apply_workspace_edit(&edit);
    let manifest: Value = serde_json::from_str(&client.read_text(MANIFEST)).unwrap();
    assert_eq!(manifest["gates"][0]["tests"], json!(["test/bag/**", "!test/bag/a"]));
}
