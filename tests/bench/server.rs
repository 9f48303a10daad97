//! Times the language server with the messages that VS Code sends.
//!
//!     cargo bench --bench server [-- <size factor> <real package> <another dart-gates> <sections>]
//!
//! Every argument is optional. [`SECTIONS`] lists the section names.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../e2e/server/client.rs"]
mod client;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../e2e/support/mod.rs"]
mod support;
#[path = "server/workload.rs"]
mod workload;

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use client::Client;
use serde_json::{Value, json};
use workload::{
    BANNED_IMPORT, GATE, MANIFEST, PLACEHOLDER_COMMENT, TRACEFILE, TRANSITIVE_IMPORT, Workload,
};

const SECTIONS: [&str; 7] =
    ["start", "requests", "edits", "notifications", "results", "memory", "dart"];
const SAMPLE_COUNT: usize = 11;
const SLOW_SAMPLE_COUNT: usize = 3;
const KEYSTROKE_INTERVAL: Duration = Duration::from_millis(80);
const LARGE_TRACEFILE_BYTES: usize = 100_000_000;
const EDIT_COUNT: usize = 50_000;
const IDLE_DURATION: Duration = Duration::from_secs(10);

type SendNotification<'a> = &'a dyn Fn(&mut Client);

struct Bench {
    workload: Workload,
    binary: PathBuf,
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let mut sections = SECTIONS.to_vec();
    if arguments.iter().any(|argument| SECTIONS.contains(&argument.as_str())) {
        sections.retain(|section| arguments.iter().any(|argument| argument == section));
    }
    let factor: f64 = arguments.iter().find_map(|argument| argument.parse().ok()).unwrap_or(1.0);
    let list_paths = || arguments.iter().filter_map(|argument| dunce::canonicalize(argument).ok());
    let package = list_paths().find(|path| path.is_dir());
    let binary = list_paths().find(|path| path.is_file()).unwrap_or(support::BINARY.into());
    let workload = match &package {
        Some(package) => Workload::from_package(package, factor as usize),
        None => Workload::from_size_factor(factor),
    };
    let bench = Bench { workload, binary };
    println!("| {} gates | Median | 90th percentile |\n|---|---|---|", bench.workload.gates.len());
    for section in sections {
        match section {
            "start" => bench.time_startup(),
            "requests" => {
                time_requests(&mut bench.start_client(), bench.workload.find_largest_gate())
            }
            "edits" => bench.time_edits(),
            "notifications" => bench.time_notifications(),
            "results" => bench.time_new_results(),
            "memory" => bench.measure_memory(),
            "dart" if package.is_none() && support::has_dart() => bench.time_with_dart(),
            _ => println!("| Skipped: `{section}` needs Dart and the generated package | | |"),
        }
    }
}

impl Bench {
    fn start_client(&self) -> Client {
        let root = &self.workload.project.root;
        let mut params = client::build_initialize_params(root);
        params["initializationOptions"] = json!({"statusNotifications": true});
        let mut command = Command::new(&self.binary);
        command.arg("--stdio").current_dir(root);
        let mut client = Client::start(command, params);
        client.request_result("dartGates/status", Value::Null);
        client
    }

    fn time_startup(&self) {
        let (mut startup_times, mut shutdown_times, mut megabytes) = (Vec::new(), Vec::new(), 0);
        for _ in 0..=SLOW_SAMPLE_COUNT {
            let start_time = Instant::now();
            let mut client = self.start_client();
            startup_times.push(start_time.elapsed());
            megabytes = megabytes.max(client.measure_usage().megabytes);
            shutdown_times
                .push(measure_duration(|| client.request_result("shutdown", Value::Null)));
        }
        print_row("Start, with an empty outline cache", vec![startup_times.remove(0)]);
        print_row("Start, to all diagnostics", startup_times);
        println!("| Memory after startup | {megabytes} MB | |");
        print_row("shutdown", shutdown_times);
    }

    fn time_edits(&self) {
        let mut client = self.start_client();
        let gate = self.workload.find_largest_gate();
        print_row(
            "Edit at import depth 10, to the gate's diagnostic",
            time_transitive_edits(&mut client),
        );
        let imported_file = self.workload.find_most_imported_file();
        // Each case types spaces after `prefix`, which it first inserts after `anchor`.
        for (name, file, anchor, prefix, suffix) in [
            ("the largest gate", gate, ";", "", ""),
            ("an import in the most imported file", &imported_file, "", "import 'a", "';\n"),
            ("a gate's entry in the manifest", MANIFEST, "a price", "", ""),
            (
                "a rule in the manifest",
                MANIFEST,
                r#""settings": {"#,
                r#""impurePaths": {"add": ["^a"#,
                r#""]},"#,
            ),
        ] {
            let start = client.read_text(file).find(anchor).unwrap() + anchor.len();
            client.replace_range(file, start..start, &format!("{prefix}{suffix}"));
            let end = start + prefix.len();
            let time_keystroke = || {
                time_notification(&mut client, &|client| client.replace_range(file, end..end, " "))
            };
            print_row(
                &format!("didChange of {name}"),
                collect_samples(SAMPLE_COUNT, time_keystroke),
            );
            client.close_document(file);
        }
    }

    fn time_notifications(&self) {
        let mut client = self.start_client();
        let gate = self.workload.find_largest_gate();
        let root = &self.workload.project.root;
        let folder = json!([{"uri": client::to_uri(root), "name": "workspace"}]);
        let folders = json!({"event": {"added": folder, "removed": folder}});
        let settings = json!({"settings": {"dartGates": {"idleTests": true}}});
        let rename =
            json!({"oldUri": client.get_uri("lib/a.dart"), "newUri": client.get_uri("lib/b.dart")});
        let add_file = |client: &mut Client| {
            tempfile::Builder::new().tempfile_in(root.join("lib")).unwrap().keep().unwrap();
            notify_file_change(client);
        };
        let notifications: [(&str, SendNotification); 7] = [
            ("didOpen", &|client| client.open_document(gate)),
            ("didSave", &|client| client.save_document(gate)),
            ("didClose", &|client| client.close_document(gate)),
            ("didChangeWatchedFiles, of a new file", &add_file),
            ("didChangeWorkspaceFolders", &|client| {
                client.send_notification("workspace/didChangeWorkspaceFolders", folders.clone());
            }),
            ("didChangeConfiguration", &|client| {
                client.send_notification("workspace/didChangeConfiguration", settings.clone());
            }),
            ("didRenameFiles", &|client| {
                client.send_notification("workspace/didRenameFiles", json!({"files": [rename]}));
            }),
        ];
        let mut times = notifications.map(|_| Vec::new());
        for _ in 0..SLOW_SAMPLE_COUNT {
            for ((_, send), times) in notifications.iter().zip(&mut times) {
                client.request_result("dartGates/status", Value::Null);
                times.push(time_notification(&mut client, *send));
            }
        }
        for ((name, _), times) in notifications.iter().zip(times) {
            print_row(name, times);
        }
    }

    fn time_new_results(&self) {
        let mut client = self.start_client();
        client.open_document(TRANSITIVE_IMPORT);
        let mutants = self.workload.write_report();
        time_results_reload(&mut client, &format!("a report of {mutants} mutants"));
        self.workload.write_tracefile(TRACEFILE, LARGE_TRACEFILE_BYTES);
        time_results_reload(&mut client, "a tracefile of 100 MB");
        println!("| Memory with that tracefile | {} MB | |", client.measure_usage().megabytes);
        self.workload.write_tracefile(TRACEFILE, 0);
    }

    fn measure_memory(&self) {
        let mut client = self.start_client();
        let before = client.measure_usage().cpu_time;
        std::thread::sleep(IDLE_DURATION);
        let idle = (client.measure_usage().cpu_time - before).div_duration_f64(IDLE_DURATION);
        println!("| Idle | {:.2}% of a core | |", 100.0 * idle);
        let mut megabytes = Vec::new();
        let mut current_text = PLACEHOLDER_COMMENT.to_owned();
        for edit in 1..=EDIT_COUNT {
            // Each edit imports a different missing file, as typing an import does.
            let next = format!("import 'typo{edit}.dart';");
            client.replace_range(TRANSITIVE_IMPORT, 0..current_text.len(), &next);
            wait_for_server(&mut client);
            current_text = next;
            if edit % (EDIT_COUNT / 5) == 0 {
                megabytes.push(client.measure_usage().megabytes);
            }
        }
        println!("| Memory after each fifth of {EDIT_COUNT} edits | {megabytes:?} MB | |");
    }

    fn time_with_dart(&self) {
        let project = &self.workload.project;
        project.resolve_dependencies();
        self.time_dart_language_server();
        let mut client = self.start_client();
        let mutate_params =
            json!({"command": "dartGates.mutateGate", "arguments": [client.get_uri(GATE)]});
        let cold_time = measure_duration(|| {
            client.request_result("workspace/executeCommand", mutate_params.clone())
        });
        print_row("mutateGate, cold", vec![cold_time]);
        time_run_on_save(&mut client);
        let time_dart_test = || {
            measure_duration(|| {
                project.run_dart(&["test", "test/gates/g0_test.dart"]).assert_exit_code(0)
            })
        };
        print_row("One `dart test` invocation", collect_samples(SLOW_SAMPLE_COUNT, time_dart_test));

        let queued_ids: Vec<u64> = (0..50)
            .map(|_| client.send_request("workspace/executeCommand", mutate_params.clone()))
            .collect();
        print_row(
            "Edit at import depth 10, while a mutation runs",
            time_transitive_edits(&mut client),
        );
        assert!(
            !client.has_response(*queued_ids.last().unwrap()),
            "the queued runs ended before the measurement"
        );
        println!("| Memory after the runs | {} MB | |", client.measure_usage().megabytes);
    }

    fn time_dart_language_server(&self) {
        let mut command = Command::new("dart");
        command.arg("language-server");
        let mut client =
            Client::start(command, client::build_initialize_params(&self.workload.project.root));
        // Exclude the initial analysis of the package from the timing.
        client.wait_until("the initial analysis ends", has_ended_progress);
        let time_edit = || {
            time_diagnostic(
                &mut client,
                "import 'gone.dart';",
                TRANSITIVE_IMPORT,
                "uri_does_not_exist",
            )
        };
        print_row(
            "`dart language-server`: an edit, to an error in that file",
            collect_samples(SAMPLE_COUNT, time_edit),
        );
    }
}

fn time_requests(client: &mut Client, gate: &str) {
    let details = json!({"uri": client.get_uri(gate)});
    let mutant = client.request_result("dartGates/details", details.clone())["mutants"][0].take();
    let mut survivor_params = client.build_position_params(gate, "");
    survivor_params["position"] = mutant["range"]["start"].clone();
    survivor_params["range"] = mutant["range"].clone();
    let rename =
        json!({"oldUri": client.get_uri(gate), "newUri": client.get_uri("lib/moved.dart")});
    let requests = [
        ("textDocument/codeLens", "", client.build_document_params(gate)),
        ("textDocument/hover", "", survivor_params.clone()),
        ("textDocument/codeAction", "", survivor_params),
        (
            "textDocument/codeAction",
            ", whole gate",
            client.build_position_params(gate, &client.read_text(gate)),
        ),
        ("textDocument/completion", ", of a path", client.build_position_params(MANIFEST, GATE)),
        ("textDocument/documentLink", "", client.build_document_params(MANIFEST)),
        ("workspace/willRenameFiles", "", json!({"files": [rename]})),
        ("workspace/executeCommand", ", cancel", json!({"command": "dartGates.cancel"})),
        ("dartGates/status", "", json!({})),
        ("dartGates/details", "", details),
    ];
    for (method, case, params) in requests {
        let times = collect_samples(SAMPLE_COUNT, || {
            measure_duration(|| client.request_result(method, params.clone()))
        });
        print_row(&format!("{method}{case}"), times);
    }
}

/// Times the reload of a changed result file, and the latency of edits during it.
fn time_results_reload(client: &mut Client, label: &str) {
    let start_time = Instant::now();
    notify_file_change(client);
    let status = client.send_request("dartGates/status", Value::Null);
    let mut max_latency = Duration::ZERO;
    while !client.has_response(status) {
        max_latency = max_latency.max(measure_duration(|| {
            client.replace_range(TRANSITIVE_IMPORT, 0..0, " ");
            wait_for_server(client);
        }));
        std::thread::sleep(Duration::from_millis(5));
    }
    print_row(&format!("Reading {label}"), vec![start_time.elapsed()]);
    print_row("Maximum edit latency during the reload", vec![max_latency]);
}

fn time_run_on_save(client: &mut Client) {
    let settings = json!({"settings": {"dartGates": {"runOnSave": true}}});
    client.send_notification("workspace/didChangeConfiguration", settings);
    let time_save = || {
        client.replace_text(GATE, "library;", "library;\n// Changed.");
        client.received.clear();
        measure_duration(|| {
            client.save_document(GATE);
            client.wait_until("the run ends", has_ended_progress);
        })
    };
    let times = collect_samples(SLOW_SAMPLE_COUNT, time_save);
    let status = client.request_result("dartGates/status", Value::Null);
    let mutants = &status["packages"][0]["gates"][0]["mutation"]["mutants"];
    print_row(&format!("Save of a changed gate, to all survivors of its {mutants} mutants"), times);
}

fn time_transitive_edits(client: &mut Client) -> Vec<Duration> {
    collect_samples(SAMPLE_COUNT, || time_diagnostic(client, BANNED_IMPORT, GATE, "impure-import"))
}

/// Inserts `directive` into [`TRANSITIVE_IMPORT`], times until `file` has a diagnostic with `code`,
/// and reverts the edit.
fn time_diagnostic(client: &mut Client, directive: &str, file: &str, code: &str) -> Duration {
    let file = client.root.join(file);
    let is_published = |client: &Client| {
        client
            .diagnostics
            .get(&file)
            .into_iter()
            .flatten()
            .any(|diagnostic| diagnostic["code"] == code)
    };
    client.open_document(TRANSITIVE_IMPORT);
    std::thread::sleep(KEYSTROKE_INTERVAL);
    let duration = measure_duration(|| {
        client.replace_text(TRANSITIVE_IMPORT, PLACEHOLDER_COMMENT, directive);
        client.wait_until("the diagnostic is published", is_published);
    });
    client.replace_text(TRANSITIVE_IMPORT, directive, PLACEHOLDER_COMMENT);
    client.wait_until("the diagnostic is cleared", |client| !is_published(client));
    duration
}

/// Times until the server has processed the notification and responded to the next request.
fn time_notification(client: &mut Client, send: SendNotification) -> Duration {
    std::thread::sleep(KEYSTROKE_INTERVAL);
    measure_duration(|| {
        send(client);
        wait_for_server(client);
    })
}

/// Synchronizes with the server through a request of negligible cost.
fn wait_for_server(client: &mut Client) {
    client.request_result(
        "textDocument/documentLink",
        client.build_document_params(TRANSITIVE_IMPORT),
    );
    client.received.clear();
}

fn notify_file_change(client: &mut Client) {
    let changes = json!({"changes": [{"uri": client.get_uri("lib"), "type": 2}]});
    client.send_notification("workspace/didChangeWatchedFiles", changes);
}

fn has_ended_progress(client: &Client) -> bool {
    client.filter_received("$/progress").iter().any(|progress| progress["value"]["kind"] == "end")
}

/// Dropping the result is not timed.
fn measure_duration<T>(operation: impl FnOnce() -> T) -> Duration {
    let start_time = Instant::now();
    let _result = operation();
    start_time.elapsed()
}

fn collect_samples(count: usize, measure: impl FnMut() -> Duration) -> Vec<Duration> {
    std::iter::repeat_with(measure).take(count).collect()
}

fn print_row(label: &str, mut times: Vec<Duration>) {
    times.sort();
    let get_percentile = |percent: usize| 1e3 * times[times.len() * percent / 100].as_secs_f64();
    println!("| {label} | {:.2} ms | {:.2} ms |", get_percentile(50), get_percentile(90));
}
