//! Tests of the language server through a scripted LSP client.

mod ad_hoc_runs;
pub mod client;
mod code_actions;
mod diagnostics;
mod file_watching;
mod lifecycle;
mod navigation;
mod protocol;
mod results;
mod runs;

use client::Client;
use serde_json::{Value, json};

use crate::support::{Project, REPORT};

const GATE: &str = "lib/tax.dart";
const TEST: &str = "test/tax_test.dart";
const MANIFEST: &str = "test-gates.json";
const TRACEFILE: &str = "coverage/lcov.info";

/// A gate that imports `dart:io` through two other files.
const IMPORT_CHAIN: &str = "
=== lib/tax.dart
import 'rate.dart';
=== lib/rate.dart
// Rates.
import 'package:shop/table.dart';
=== lib/table.dart
import 'dart:io';
";

const TAX_SOURCE: &str = "int tax(int net) {
  if (net > 100) {
    return net * 2;
  }
  return net > 5 ? 1 : 0;
}
";

impl Project {
    fn start_client(&self) -> Client {
        self.start_client_with(|_| {})
    }

    /// Starts a client after `edit_params` has modified its `initialize` parameters.
    fn start_client_with(&self, edit_params: impl FnOnce(&mut Value)) -> Client {
        let mut params = client::build_initialize_params(&self.root);
        edit_params(&mut params);
        let mut client = Client::start(self.build_command(&["--stdio"]), params);
        client.request_status();
        client
    }

    /// Creates the gate [`TAX_SOURCE`] with a report in which the mutant of the first `>` survives
    /// and that of `*` is killed.
    fn with_survivor() -> Self {
        let project = Self::new("=== test/tax_test.dart\nvoid main() {\n  test('a', () {});\n}");
        project.write_file(GATE, TAX_SOURCE);
        project.write_report(&[("> 100", ">=", "Survived"), ("* 2", "/", "Killed")]);
        project
    }

    /// Writes a report with a mutant for each `(code, replacement, status)`, located at the first
    /// character of `code` in the gate.
    fn write_report(&self, mutants: &[(&str, &str, &str)]) {
        let source = self.read_file(GATE);
        let build_mutant = |(code, replacement, status): &(&str, &str, &str)| {
            let prefix = &source[..source.find(code).unwrap()];
            let line = prefix.matches('\n').count() + 1;
            let column = prefix.rsplit('\n').next().unwrap().encode_utf16().count() + 1;
            let [start, end] =
                [column, column + 1].map(|column| json!({"line": line, "column": column}));
            json!({
                "id": code, "mutatorName": "Operator", "replacement": replacement, "status": status,
                "location": {"start": start, "end": end},
            })
        };
        let mutants: Value = mutants.iter().map(build_mutant).collect();
        let file = json!({"source": source, "mutants": mutants});
        self.write_file(REPORT, &json!({"schemaVersion": "2", "files": {GATE: file}}).to_string());
    }

    /// Writes a tracefile for [`TAX_SOURCE`] in which the `if` body is not covered.
    fn write_partial_coverage(&self) {
        self.edit_manifest(|manifest| manifest["settings"]["lcov"] = json!({"file": TRACEFILE}));
        let entries = "DA:2,1\nDA:3,0\nDA:5,1\nBRDA:1,0,0,1\nBRDA:2,0,0,0";
        self.write_file(TRACEFILE, &format!("SF:{GATE}\n{entries}\nend_of_record\n"));
    }
}

impl Client {
    /// The server responds only after it has published the diagnostics for all earlier messages.
    fn request_status(&mut self) -> Value {
        self.request_result("dartGates/status", Value::Null)
    }

    /// Formats the current diagnostics as sorted `code file:line`, except the informational ones
    /// for a missing tracefile or report.
    fn list_diagnostics(&self) -> Vec<String> {
        let mut formatted = Vec::new();
        for (file, diagnostics) in &self.diagnostics {
            let file = pathdiff::diff_paths(file, &self.root).unwrap();
            for diagnostic in diagnostics {
                let line = diagnostic["range"]["start"]["line"].as_u64().unwrap() + 1;
                let code = expect_string(&diagnostic["code"]);
                if !(diagnostic["severity"] == 3 && code.ends_with("-invalid")) {
                    formatted.push(format!("{code} {}:{line}", file.display()));
                }
            }
        }
        formatted.sort();
        formatted
    }

    /// Asserts that the diagnostics equal `expected` once the server has processed all earlier
    /// messages.
    #[track_caller]
    fn assert_diagnostics(&mut self, expected: &[&str]) {
        self.request_status();
        assert_eq!(self.list_diagnostics(), expected, "{:#?}", self.diagnostics);
    }

    /// Waits until the diagnostics equal `expected`, without sending a request.
    #[track_caller]
    fn wait_for_diagnostics(&mut self, expected: &[&str]) {
        self.wait_until(&format!("the diagnostics are {expected:?}"), |client| {
            client.list_diagnostics() == expected
        });
    }

    #[track_caller]
    fn expect_diagnostic(&mut self, file: &str, code: &str) -> Value {
        self.request_status();
        let mut diagnostics = self.diagnostics.get(&self.root.join(file)).into_iter().flatten();
        let found = diagnostics.find(|diagnostic| diagnostic["code"] == code).cloned();
        found.unwrap_or_else(|| panic!("{file} has no {code} diagnostic"))
    }

    #[track_caller]
    fn get_diagnostic_source(&mut self, file: &str, code: &str) -> String {
        let range = self.expect_diagnostic(file, code)["range"].take();
        self.read_text(file)[self.to_byte_range(file, &range)].to_owned()
    }

    fn request_actions(&mut self, file: &str, needle: &str) -> Vec<Value> {
        to_array(
            self.request_result(
                "textDocument/codeAction",
                self.build_position_params(file, needle),
            ),
        )
    }

    #[track_caller]
    fn expect_action(&mut self, file: &str, needle: &str, title: &str) -> Value {
        let actions = self.request_actions(file, needle);
        let found = actions.iter().find(|action| expect_string(&action["title"]).contains(title));
        assert!(found.is_some(), "expected {title:?} in {:?}", collect_strings(&actions, "/title"));
        found.unwrap().clone()
    }

    /// Applies the code action at `needle` whose title contains `title`.
    #[track_caller]
    fn apply_action(&mut self, file: &str, needle: &str, title: &str) {
        let action = self.expect_action(file, needle, title);
        self.apply_workspace_edit(&action["edit"]);
        match &action["command"] {
            Value::Null => {}
            Value::String(_) => _ = self.request_result("workspace/executeCommand", action),
            command => _ = self.request_result("workspace/executeCommand", command.clone()),
        }
    }

    fn request_lens_titles(&mut self, file: &str) -> Vec<String> {
        collect_strings(
            &to_array(
                self.request_result("textDocument/codeLens", self.build_document_params(file)),
            ),
            "/command/title",
        )
    }

    fn request_hover(&mut self, file: &str, needle: &str) -> String {
        let hover =
            self.request_result("textDocument/hover", self.build_position_params(file, needle));
        hover["contents"]["value"].as_str().unwrap_or_default().to_owned()
    }

    /// Sends `dartGates.<command>` for `file` and returns the request ID.
    fn start_command(&mut self, command: &str, file: &str) -> u64 {
        let params =
            json!({"command": format!("dartGates.{command}"), "arguments": [self.get_uri(file)]});
        self.send_request("workspace/executeCommand", params)
    }

    fn list_shown_messages(&self) -> Vec<String> {
        collect_strings(self.filter_received("window/showMessage"), "/message")
    }

    fn execute_command(&mut self, command: &str, file: &str) -> Value {
        let id = self.start_command(command, file);
        self.wait_for_response(id)["result"].take()
    }
}

#[track_caller]
fn expect_string(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn to_array(value: Value) -> Vec<Value> {
    value.as_array().cloned().unwrap_or_default()
}

/// Collects the string at the JSON `pointer` of each item that has one.
fn collect_strings<'a>(items: impl IntoIterator<Item = &'a Value>, pointer: &str) -> Vec<String> {
    items.into_iter().filter_map(|item| Some(item.pointer(pointer)?.as_str()?.into())).collect()
}
