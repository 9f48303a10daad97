//! Times mutation against the test runner. `docs/performance.md` defines the columns.
//!
//!     cargo bench --bench mutation [-- package/lib/file.dart … | package … | edit]
//!
//! Without arguments it measures generated gates. A package must be resolved.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../e2e/server/client.rs"]
mod client;
#[path = "mutation/package.rs"]
mod package;
#[allow(dead_code, unused_imports)]
#[path = "../e2e/support/mod.rs"]
mod support;
mod timing;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use client::Client;
use serde_json::{Value, json};
use support::{BINARY, CommandOutput, Project};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};
use timing::measure_median_seconds;

const RUN_COUNT: usize = 3;

fn main() {
    let files: Vec<PathBuf> = std::env::args()
        .skip(1)
        .filter(|argument| argument != "--bench")
        .map(PathBuf::from)
        .collect();
    if files == [Path::new("edit")] {
        return benchmark_edit(&generate_project(21, generate_branches));
    }
    if !files.is_empty() && files.iter().all(|path| path.is_dir()) {
        return package::benchmark_packages(&files);
    }
    println!("| Gate | Mutants | Survivors | Timeouts | `dart test` | Cold | Ratio | Memory |");
    println!("|---|---|---|---|---|---|---|---|");
    for file in &files {
        let file = file.canonicalize().unwrap();
        let root =
            file.ancestors().find(|directory| directory.join("pubspec.yaml").exists()).unwrap();
        let (package, gate) = (root.file_name().unwrap(), file.file_name().unwrap());
        let name = format!("{}, `{}`", package.display(), gate.display());
        benchmark_gate(&name, root, file.strip_prefix(root).unwrap().to_str().unwrap());
    }
    if files.is_empty() {
        for (name, project) in [
            ("Decisions", generate_project(16, generate_branches)),
            ("Ten times as many", generate_project(160, generate_branches)),
            ("In a pub workspace", add_to_workspace(generate_project(16, generate_branches))),
            ("Survivors", generate_project(16, generate_survivors)),
            ("Infinite loops", generate_project(20, generate_loops)),
            ("Constants", generate_project(50, generate_constants)),
            ("Tests that wait", generate_project(16, generate_delays)),
            (
                "Tests that read a fixture",
                add_fixture_read(generate_project(16, generate_branches)),
            ),
        ] {
            benchmark_gate(name, &project.root, "lib/tax.dart");
        }
    }
}

fn benchmark_gate(name: &str, root: &Path, gate: &str) {
    let temp_directory = tempfile::tempdir().unwrap();
    let report = temp_directory.path().join("report.json");
    let build_cold_command = || {
        _ = std::fs::remove_dir_all(root.join(".dart_tool/dart-gates"));
        let mut command = Command::new(BINARY);
        command.args(["--batch", "mutation", gate, "--force", "--report"]).arg(&report);
        command.args(["--operators", "standard"]).current_dir(root);
        command
    };
    let megabytes = measure_peak_memory(build_cold_command()) >> 20;
    let report_json: Value = serde_json::from_slice(&std::fs::read(&report).unwrap()).unwrap();
    let tests = report_json["testFiles"].as_object().unwrap();
    let run_dart_test = || {
        CommandOutput::capture(
            Command::new("dart").arg("test").args(tests.keys()).current_dir(root),
        )
        .assert_exit_code(0);
    };
    run_dart_test();
    let dart_test_seconds = measure_median_seconds(RUN_COUNT, run_dart_test);
    let mut stdout = String::new();
    let cold_seconds = measure_median_seconds(RUN_COUNT, || {
        stdout = CommandOutput::capture(&mut build_cold_command()).stdout
    });

    let mutants = report_json["files"][gate]["mutants"].as_array().unwrap();
    let count_mutants =
        |status: &str| mutants.iter().filter(|mutant| mutant["status"] == status).count();
    let core_count = std::thread::available_parallelism().unwrap().get();
    let test_runner_seconds = (mutants.len() - count_mutants("CompileError")) as f64
        * dart_test_seconds
        / core_count as f64;
    println!(
        "| {name} | {} | {} | {} | {dart_test_seconds:.2} s | {cold_seconds:.1} s | {:.0}× | {megabytes} MB |",
        mutants.len(),
        count_mutants("Survived") + count_mutants("NoCoverage"),
        count_mutants("Timeout"),
        test_runner_seconds / cold_seconds
    );
    for line in
        stdout.lines().filter(|line| line.contains("because") || line.contains("runner for"))
    {
        eprintln!("{line}");
    }
}

/// Times a run after an edit of one function, from the language server and from the command line.
fn benchmark_edit(project: &Project) {
    let dart_test_seconds = measure_median_seconds(RUN_COUNT, || _ = project.run_dart(&["test"]));
    let mut params = client::build_initialize_params(&project.root);
    params["initializationOptions"] = json!({"runOnSave": true});
    let (mut client, mut run_count) = (Client::start(project.build_command(&[]), params), 0);
    client.open_document("lib/tax.dart");
    let editor_seconds = measure_median_seconds(3 * RUN_COUNT, || {
        run_count += 1;
        client.replace_text("lib/tax.dart", "final base = 1 +", "final base = 1 + /* edit */");
        client.save_document("lib/tax.dart");
        client.wait_until("the run ends", |client| {
            let progress = client.filter_received("$/progress").into_iter();
            progress.filter(|it| it["value"]["kind"] == "end").count() == run_count
        });
    });
    drop(client);
    let command_seconds = measure_median_seconds(RUN_COUNT, || {
        project.replace_text("lib/tax.dart", "final base = 1 +", "final base = 1 + /* edit */");
        project.run_batch(&["mutation"]).assert_output_contains("reused");
    });
    println!("\n| After an edit | `dart test` | Warm | Starts |\n|---|---|---|---|");
    for (name, seconds) in
        [("On save in the editor", editor_seconds), ("On the command line", command_seconds)]
    {
        let ratio = seconds / dart_test_seconds;
        println!("| {name} | {dart_test_seconds:.2} s | {seconds:.2} s | {ratio:.2} |");
    }
}

/// Returns the highest resident size, in bytes, sampled from `command` or any one of its
/// descendants.
fn measure_peak_memory(mut command: Command) -> u64 {
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let root_pid = Pid::from_u32(child.id());
    let (mut system, mut peak_bytes) = (System::new().unwrap(), 0);
    while child.try_wait().unwrap().is_none() {
        let refresh_kind = ProcessRefreshKind::nothing().without_tasks().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, refresh_kind);
        for (&id, process) in system.processes() {
            let mut ancestors = std::iter::successors(Some(id), |&id| system.process(id)?.parent());
            if ancestors.any(|id| id == root_pid) {
                peak_bytes = peak_bytes.max(process.memory());
            }
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    peak_bytes
}

/// Generates a gate and its test from `count` calls of `generate_case`, which returns code for
/// both.
fn generate_project(count: usize, generate_case: fn(usize) -> (String, String)) -> Project {
    let (gate, tests): (String, String) = (1..=count).map(generate_case).unzip();
    let imports = "import 'package:shop/tax.dart';\nimport 'package:test/test.dart';";
    let project = Project::new(&format!(
        "=== lib/tax.dart\n{gate}=== test/tax_test.dart\n{imports}\nvoid main() {{\n{tests}}}"
    ));
    project.resolve_dependencies();
    project
}

fn add_to_workspace(project: Project) -> Project {
    project.write_files(
        "=== ../pubspec.yaml\n{name: all, workspace: [shop], environment: {sdk: ^3.7.0}}",
    );
    project.write_file(
        "pubspec.yaml",
        &(project.read_file("pubspec.yaml") + "resolution: workspace\n"),
    );
    project.run_dart(&["pub", "get", "--offline"]).assert_exit_code(0);
    project
}

fn add_fixture_read(project: Project) -> Project {
    let test = "test/tax_test.dart";
    project.write_file("test/fixture.txt", "fixture");
    project.write_file(test, &format!("import 'dart:io';\n{}", project.read_file(test)));
    let set_up = "void main() {\nsetUp(() => File('test/fixture.txt').readAsStringSync());";
    project.replace_text(test, "void main() {", set_up);
    project
}

fn generate_branches(n: usize) -> (String, String) {
    let gate = format!(
        "int fee{n}(int grams, bool express) {{\n  if (grams <= 0) {{\n    return 0;\n  }}\n  \
         final base = {n} + grams ~/ 500;\n  return express ? base * 2 : base;\n}}\n"
    );
    let cases = [(0, false, 0), (1, false, n), (499, true, 2 * n), (500, false, n + 1)];
    let assertions = cases
        .map(|(grams, express, fee)| format!("expect(fee{n}({grams}, {express}), {fee});"))
        .join("\n");
    (gate, format!("test('fee {n}', () {{\n{assertions}\n}});\n"))
}

fn generate_survivors(n: usize) -> (String, String) {
    (generate_branches(n).0, format!("test('fee {n}', () => fee{n}(700, true));\n"))
}

fn generate_delays(n: usize) -> (String, String) {
    let (gate, test) = generate_branches(n);
    let delay = "await Future<void>.delayed(const Duration(milliseconds: 50));";
    (gate, test.replacen("() {", &format!("() async {{\n{delay}"), 1))
}

fn generate_loops(n: usize) -> (String, String) {
    let gate = format!(
        "int sum{n}(int to) {{\n  var sum = 0;\n  for (var i = 0; i < to; i++) {{\n    sum += i * {n};\n  }}\n  return sum;\n}}\n"
    );
    (gate, format!("test('sum {n}', () => expect(sum{n}(4), {}));\n", 6 * n))
}

fn generate_constants(n: usize) -> (String, String) {
    (
        format!("const rate{n} = {n} + 100;\n"),
        format!("test('rate {n}', () => expect(rate{n}, {}));\n", n + 100),
    )
}
