//! Requirements of the LSP 3.17 specification that no feature test covers.

use std::collections::HashSet;

use super::*;

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;
const SERVER_NOT_INITIALIZED: i32 = -32002;
const REQUEST_FAILED: i32 = -32803;

impl Client {
    fn request_error(&mut self, method: &str, params: Value) -> Value {
        let id = self.send_request(method, params);
        self.wait_for_response(id)["error"].take()
    }

    /// Builds the `executeCommand` parameters that allow the survivor of
    /// [`Project::with_survivor`].
    fn build_allow_mutant_params(&mut self) -> Value {
        let details = self.request_result("dartGates/details", json!({"uri": self.get_uri(GATE)}));
        let arguments = json!([self.get_uri(GATE), details["mutants"][0]["id"], "a reason"]);
        json!({"command": "dartGates.allowMutant", "arguments": arguments})
    }
}

#[test]
fn requests_are_rejected_before_initialize_and_after_shutdown() {
    let project = Project::new("");
    let params = client::build_initialize_params(&project.root);
    let mut client = Client::spawn(project.build_command(&["--stdio"]), project.root.clone());
    client.replace_range(GATE, 0..0, "import 'dart:io';");
    assert_eq!(client.request_error("dartGates/status", json!({}))["code"], SERVER_NOT_INITIALIZED);

    client.initialize(params.clone());
    client.assert_diagnostics(&[]);
    assert_eq!(client.request_error("initialize", params)["code"], INVALID_REQUEST);
    assert_eq!(client.request_error("textDocument/hover", json!({}))["code"], INVALID_PARAMS);

    client.request_result("shutdown", Value::Null);
    assert_eq!(client.request_error("dartGates/status", json!({}))["code"], INVALID_REQUEST);
}

#[test]
fn unknown_request_gets_method_not_found_even_with_dollar_prefix() {
    let project = Project::new("");
    let mut client = project.start_client();
    for method in ["unknown", "$/unknown"] {
        let id = client.send_request(method, json!({}));
        client.request_status();
        assert!(client.has_response(id), "{method}");
        assert_eq!(client.wait_for_response(id)["error"]["code"], METHOD_NOT_FOUND);
    }
}

#[test]
fn unparsable_message_gets_error_response() {
    let project = Project::new("");
    let mut client = project.start_client();
    client.received.clear();
    client.send_frame("{");
    client.send_frame(r#"{"jsonrpc": "2.0", "id": "a", "method": 5}"#);
    for charset in ["utf8", "UTF-8", "latin1"] {
        let header = format!("Content-Type: application/vscode-jsonrpc; charset={charset}\r\n");
        client.send_bytes(header.as_bytes());
        client.send_message(json!({"id": charset, "method": "dartGates/status"}));
    }
    client.request_status();
    let responses: HashSet<String> = client
        .received
        .iter()
        .map(|message| format!("{} {}", message["id"], message["error"]["code"]))
        .collect();
    let expected = [
        format!("null {PARSE_ERROR}"),
        format!(r#""a" {INVALID_REQUEST}"#),
        r#""utf8" null"#.into(),
        r#""UTF-8" null"#.into(),
        format!(r#""latin1" {INVALID_REQUEST}"#),
    ];
    assert_eq!(responses, expected.into());
}

#[test]
fn unknown_enum_values_are_ignored() {
    let project = Project::new(IMPORT_CHAIN);
    let mut client = project.start_client_with(|params| {
        let capabilities = &mut params["capabilities"];
        capabilities["workspace"]["workspaceEdit"]["resourceOperations"] = json!(["copy"]);
        capabilities["textDocument"]["hover"]["contentFormat"] = json!(["html", "markdown"]);
    });
    assert!(client.request_hover(GATE, "rate").contains("```"));
}

#[test]
fn root_path_is_used_without_root_uri() {
    let project = Project::new("=== lib/tax.dart\nimport 'dart:io';");
    let mut client = Client::spawn(project.build_command(&["--stdio"]), project.root.clone());
    client.initialize(json!({"rootUri": null, "rootPath": project.root, "capabilities": {}}));
    client.assert_diagnostics(&["impure-import lib/tax.dart:1"]);
}

#[test]
fn byte_order_mark_from_client_counts_as_character() {
    for encoding in ["utf-8", "utf-16"] {
        let project = Project::new("");
        let mut client = project.start_client_with(|params| {
            params["capabilities"]["general"] = json!({"positionEncodings": [encoding]});
        });
        client.open_document_with_text(GATE, "\u{feff}import 'dart:math';".into());
        client.replace_text(GATE, "math", "io");
        assert_eq!(client.get_diagnostic_source(GATE, "impure-import"), "'dart:io'");
    }
}

#[test]
fn hover_uses_preferred_content_format() {
    let project = Project::new(IMPORT_CHAIN);
    let mut client = project.start_client_with(|params| {
        params["capabilities"]["textDocument"]["hover"]["contentFormat"] =
            json!(["plaintext", "markdown"]);
    });
    let hover =
        client.request_result("textDocument/hover", client.build_position_params(GATE, "rate"));
    assert_eq!(hover["contents"]["kind"], "plaintext");
}

#[test]
fn completion_kind_is_in_default_value_set() {
    const MAX_DEFAULT_COMPLETION_KIND: u64 = 18;
    let project = Project::new("");
    project.write_file(MANIFEST, r#"{"settings": {"imports": {"mode": "allow"}}}"#);
    let mut client = project.start_client();
    let items = client
        .request_result("textDocument/completion", client.build_position_params(MANIFEST, "allow"));
    assert!(items[0]["kind"].as_u64().unwrap() <= MAX_DEFAULT_COMPLETION_KIND, "{items}");
}

#[test]
fn completion_range_stays_on_its_line_after_lone_carriage_return() {
    let project = Project::new("");
    project.write_file(MANIFEST, "{\"gat\r  ");
    let mut client = project.start_client();
    let mut params = client.build_document_params(MANIFEST);
    params["position"] = json!({"line": 1, "character": 2});
    let items = client.request_result("textDocument/completion", params);
    assert_eq!(items[0]["textEdit"]["range"]["start"]["line"], 1);
}

#[test]
fn apply_edit_is_not_sent_without_client_support() {
    let project = Project::with_survivor();
    let mut client = project.start_client_with(|params| params["capabilities"] = json!({}));
    assert_eq!(
        collect_strings(&client.request_actions(GATE, "> 100"), "/command"),
        ["dartGates.retestMutant"]
    );
    let params = client.build_allow_mutant_params();
    assert_eq!(client.request_error("workspace/executeCommand", params)["code"], REQUEST_FAILED);
    assert!(client.filter_received("workspace/applyEdit").is_empty());
}

#[test]
fn rejected_edit_fails_command_with_failure_reason() {
    let project = Project::with_survivor();
    let mut client = project.start_client();
    let rejection = json!({"applied": false, "failureReason": "read-only"});
    client.response_overrides.insert("workspace/applyEdit", Some(rejection));
    let params = client.build_allow_mutant_params();
    let error = client.request_error("workspace/executeCommand", params);
    assert_eq!(error["code"], REQUEST_FAILED);
    assert!(expect_string(&error["message"]).contains("read-only"), "{error}");
}

#[test]
fn progress_begins_and_ends_when_token_is_accepted_after_run() {
    const CREATE_PROGRESS: &str = "window/workDoneProgress/create";
    let project = Project::new(IMPORT_CHAIN);
    let mut client = project.start_client();
    client.response_overrides.insert(CREATE_PROGRESS, None);
    client.execute_command("runAll", GATE);
    assert!(client.filter_received("$/progress").is_empty());

    let create =
        client.received.iter().find(|message| message["method"] == CREATE_PROGRESS).unwrap();
    client.send_message(json!({"id": create["id"], "result": null}));
    client.request_status();
    assert_eq!(
        collect_strings(client.filter_received("$/progress"), "/value/kind"),
        ["begin", "end"]
    );
}
