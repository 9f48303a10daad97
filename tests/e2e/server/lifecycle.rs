//! Malformed messages, cancellation and termination. A shell script simulates slow tests.

use std::process::{Command, Stdio};

use super::*;
use crate::support::{find_processes, send_signal, wait_until};

/// Creates a package with results, whose coverage command and its child process hang.
fn create_hanging_project() -> Project {
    let project = Project::with_survivor();
    project.write_partial_coverage();
    project.edit_manifest(|manifest| {
        manifest["settings"]["gateCommand"] =
            json!(["sh", "-c", "sleep 600 & touch started; wait"]);
    });
    project
}

fn start_hanging_run(project: &Project, client: &mut Client) -> u64 {
    let id = client.start_command("runCoverage", GATE);
    wait_until("the tests run", || std::fs::remove_file(project.root.join("started")).is_ok());
    id
}

fn wait_for_exit_code(client: &mut Client) -> Option<i32> {
    wait_until("the server exits", || client.process.try_wait().unwrap().is_some());
    client.process.try_wait().unwrap()?.code()
}

#[test]
fn opening_workspace_and_saving_spawn_no_process() {
    let project = create_hanging_project();
    project.write_file(".vscode/settings.json", r#"{"dartGates.runOnSave": true}"#);
    let mut client = project.start_client();
    client.replace_text(GATE, "100", "200");
    client.save_document(GATE);
    client.send_notification("workspace/didChangeConfiguration", json!({"settings": null}));
    client.request_status();
    assert_eq!(find_processes(&project.root).len(), 1);
    assert!(!project.root.join(".dart_tool").exists());
    let id = start_hanging_run(&project, &mut client);
    client.execute_command("cancel", GATE);
    client.wait_for_response(id);
    assert_eq!(client.filter_received("window/workDoneProgress/create").len(), 1);
}

#[test]
fn cancellation_kills_children_and_preserves_results() {
    let project = create_hanging_project();
    let mut client = project.start_client();
    let (tracefile, diagnostics) = (project.read_file(TRACEFILE), client.list_diagnostics());
    for trigger in ["command", "progress", "request"] {
        client.received.clear();
        let id = start_hanging_run(&project, &mut client);
        client.wait_until("progress begins", |client| {
            !client.filter_received("$/progress").is_empty()
        });
        client.save_document(TEST);
        assert_eq!(client.request_status()["packages"][0]["running"], true);
        assert_eq!(client.list_diagnostics(), diagnostics);
        let token = client.filter_received("$/progress")[0]["token"].clone();
        match trigger {
            "command" => _ = client.execute_command("cancel", GATE),
            "progress" => {
                client.send_notification("window/workDoneProgress/cancel", json!({"token": token}))
            }
            _ => client.send_notification("$/cancelRequest", json!({"id": id})),
        }
        let response = client.wait_for_response(id);
        assert!(response["result"]["cancelled"] == true || response["error"]["code"] == -32800);
        client
            .wait_until("progress ends", |client| client.filter_received("$/progress").len() == 2);
        wait_until("only the server is left", || find_processes(&project.root).len() == 1);
        assert_eq!(
            (project.read_file(TRACEFILE), client.list_diagnostics()),
            (tracefile.clone(), diagnostics.clone())
        );
    }
}

#[test]
fn client_token_progress_ends_before_cancelled_response() {
    let project = create_hanging_project();
    let mut client = project.start_client();
    start_hanging_run(&project, &mut client);
    let params = json!({"command": "dartGates.runCoverage", "workDoneToken": 7});
    let queued_id = client.send_request("workspace/executeCommand", params);
    client.request_status();
    client.send_notification("$/cancelRequest", json!({"id": queued_id}));
    assert_eq!(client.wait_for_response(queued_id)["error"]["code"], -32800);
    let progress_events =
        client.filter_received("$/progress").into_iter().filter(|progress| progress["token"] == 7);
    assert_eq!(collect_strings(progress_events, "/value/kind"), ["begin", "end"]);
}

#[test]
fn termination_leaks_no_process() {
    let project = create_hanging_project();
    for (trigger, expected_code) in
        [("shutdown", 0), ("exit", 1), ("end of input", 1), ("signal", 1), ("parent exit", 1)]
    {
        let mut parent_process = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        let mut client =
            project.start_client_with(|params| params["processId"] = parent_process.id().into());
        start_hanging_run(&project, &mut client);
        match trigger {
            "shutdown" => {
                client.request_result("shutdown", Value::Null);
                client.send_notification("exit", Value::Null);
            }
            "exit" => client.send_notification("exit", Value::Null),
            "end of input" => client.process.stdin = None,
            "signal" => send_signal(client.process.id(), libc::SIGTERM),
            _ => _ = (parent_process.kill(), parent_process.wait()),
        }
        assert_eq!(wait_for_exit_code(&mut client), Some(expected_code), "{trigger}");
        _ = (parent_process.kill(), parent_process.wait());
        wait_until("no process is left", || find_processes(&project.root).is_empty());
    }
}

#[test]
fn malformed_frames_do_not_terminate_server() {
    let project = Project::new("");
    let mut client = project.start_client();
    for body in ["", "{", "[]", "7", r#"{"id": 1}"#, r#"{"jsonrpc": "2.0", "method": 5}"#] {
        client.send_frame(body);
    }
    client.send_bytes(b"Content-Length: 2\r\n\r\n\xff\xfe");
    client.send_bytes(b"Content-Length: many\r\n\r\n");
    client.send_bytes(b"Content-Length: 3\r\n\r\n{\"too\": \"long\"}");
    client.send_notification("textDocument/didChange", json!({"textDocument": 1}));
    client.send_notification("unknown", json!({}));
    client.replace_range(GATE, 0..0, "import 'dart:io';");
    client.assert_diagnostics(&["impure-import lib/tax.dart:1"]);
}

#[test]
fn unpaired_surrogate_keeps_document_in_sync() {
    let project = Project::new("=== lib/tax.dart\n/**/ import 'dart:io';");
    let mut client = project.start_client();
    client.open_document(GATE);
    let position = json!({"line": 0, "character": 2});
    let params = json!({
        "textDocument": {"uri": client.get_uri(GATE), "version": 1},
        "contentChanges": [{"range": {"start": position, "end": position}, "text": "SURROGATE😀"}],
    });
    let message = json!({"jsonrpc": "2.0", "method": "textDocument/didChange", "params": params});
    client.send_frame(&message.to_string().replace("SURROGATE", "\\ud83d"));
    assert_eq!(client.expect_diagnostic(GATE, "impure-import")["range"]["start"]["character"], 15);
}

#[test]
fn invalid_commands_and_failed_spawns_report_reason() {
    let project = Project::new(IMPORT_CHAIN);
    project.edit_manifest(|manifest| {
        manifest["settings"] =
            json!({"gateCommand": ["./no-such-runner"], "lcov": {"file": TRACEFILE}});
    });
    let mut client = project.start_client();
    for (command, file, expected_message) in [
        ("unknown", GATE, "unknown command"),
        ("mutateGate", "pubspec.yaml", "Open a Dart file below lib/"),
        ("retestMutant", GATE, "has no mutant"),
    ] {
        let id = client.start_command(command, file);
        assert!(
            expect_string(&client.wait_for_response(id)["error"]["message"])
                .contains(expected_message)
        );
    }
    let result = client.execute_command("runCoverage", GATE);
    assert_eq!((&result["passed"], &result["broken"]), (&json!(false), &json!(true)));
    assert!(
        expect_string(&client.filter_received("window/showMessage")[0]["message"])
            .contains("no-such-runner")
    );
    let message = "mutation was not run: 1 violation in the static checks";
    assert_eq!(
        client.execute_command("runAll", GATE),
        json!({"passed": false, "cancelled": false, "broken": false, "message": message, "shown": true})
    );
    client.execute_command("cancel", GATE);
    let expected = [message, "no run is in progress"].map(|it| format!("dart-gates: {it}"));
    assert_eq!(client.list_shown_messages()[1..], expected);
}
