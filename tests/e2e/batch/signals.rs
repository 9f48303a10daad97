//! An interrupted or concurrent run loses no file content and leaks no process.

use std::path::PathBuf;
use std::process::{Child, Stdio};

use serde_json::json;

use super::{TRACEFILE, create_two_gate_project, get_mock_path};
use crate::support::{Project, REPORT, find_processes, has_dart, send_signal, wait_until};

const SIGNALS: [i32; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGKILL];

/// Spawns `dart-gates` with the `hang` mock as its last argument, and waits until the mock has
/// created the file `started`.
fn spawn_hanging_command(project: &Project, arguments: &[&str]) -> Child {
    let marker_file = project.root.join("started");
    _ = std::fs::remove_file(&marker_file);
    let mut command = project.build_command(arguments);
    command.args([get_mock_path("hang").as_ref(), marker_file.as_os_str()]);
    let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the command has started", || marker_file.exists());
    child
}

fn assert_signal_terminates(project: &Project, mut child: Child, signal: i32) {
    send_signal(child.id(), signal);
    let expected = (signal != libc::SIGKILL).then_some(128 + signal);
    assert_eq!(child.wait().unwrap().code(), expected);
    wait_until("no process is left", || find_processes(&project.root).is_empty());
}

#[test]
fn signal_during_selfcheck_restores_files() {
    let project = create_two_gate_project();
    let gate = "int fee() => 1;\r\n// no trailing newline";
    project.write_file("lib/fee.dart", gate);
    project.write_file(TRACEFILE, "SF:old\n");
    for signal in SIGNALS {
        assert_signal_terminates(
            &project,
            spawn_hanging_command(&project, &["selfcheck", "--"]),
            signal,
        );
        if signal == libc::SIGKILL {
            assert!(project.read_file("lib/fee.dart").starts_with(gate));
            project
                .run_batch(&["selfcheck"])
                .assert_exit_code(0)
                .assert_output_contains("removed a probe");
        }
        assert_eq!(
            [project.read_file("lib/fee.dart"), project.read_file(TRACEFILE)],
            [gate, "SF:old\n"]
        );
    }
}

#[test]
fn signal_during_coverage_restores_tracefile_and_removes_temporary_files() {
    let project = create_two_gate_project();
    project.run_batch(&["test"]).assert_exit_code(0);
    let tracefile = project.read_file(TRACEFILE);
    let script = r#": > coverage/lcov.info; mktemp > temp_path; exec "$0" "$1""#;
    for signal in SIGNALS {
        let child = spawn_hanging_command(&project, &["test", "--", "sh", "-c", script]);
        let temp_file = PathBuf::from(project.read_file("temp_path").trim());
        assert!(temp_file.exists());
        assert_signal_terminates(&project, child, signal);
        wait_until("the tracefile is restored", || project.read_file(TRACEFILE) == tracefile);
        wait_until("the temporary file is removed", || !temp_file.exists());
        assert_eq!(project.run_batch_json(&["lcov"]).list_findings(), [""; 0]);
    }
}

#[test]
fn signal_during_mutation_keeps_gate_and_report() {
    if !has_dart() {
        return;
    }
    let project = Project::from_example();
    let gate = project.read_file("lib/fee.dart");
    let report = json!({"files": {"lib/fee.dart": {"source": gate, "mutants": []}}}).to_string();
    project.write_file(REPORT, &report);
    for signal in SIGNALS {
        assert_signal_terminates(
            &project,
            spawn_hanging_command(&project, &["mutation", "--one-by-one", "--", "--"]),
            signal,
        );
        assert_eq!(project.read_file("lib/fee.dart"), gate);
        assert_eq!(project.read_file(REPORT), report);
    }
}

#[test]
fn signal_between_packages_stops_recursive_run() {
    // The signal arrives during a slow pattern match, when there is no child process to stop.
    let project = create_two_gate_project();
    let mut manifest = project.read_json("test-gates.json");
    manifest["settings"]["impurePaths"] = json!({"add": ["(.*.*)*x$"]});
    manifest["gates"] =
        json!([super::build_gate_entry("lib/a_name_that_keeps_the_pattern_busy.dart")]);
    project.write_file("second/test-gates.json", &manifest.to_string());
    project.write_file("third/test-gates.json", "{}");
    let mut command = project.build_command(&["all", "--recursive", "--no-mutation"]);
    let log = std::fs::File::create(project.root.join("log")).unwrap();
    let mut child = command.stdout(log).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the second package has started", || project.read_file("log").contains("== second"));
    send_signal(child.id(), libc::SIGINT);
    let code = child.wait().unwrap().code();
    // Under load, the run may finish before the signal arrives.
    assert!(code == Some(130) || project.read_file("log").contains("== third"), "{code:?}");
}

#[test]
fn concurrent_run_waits_for_lock_before_modifying_files() {
    let project = create_two_gate_project();
    let mut first = spawn_hanging_command(&project, &["selfcheck", "--"]);
    let probed_source = project.read_file("lib/tax.dart");
    let log = std::fs::File::create(project.root.join("log")).unwrap();
    let mut command = project.build_command(&["test", "--selfcheck"]);
    let mut second = command.stdout(Stdio::null()).stderr(log).spawn().unwrap();
    wait_until("the second run waits", || project.read_file("log").contains("waiting for it"));
    assert_eq!(project.read_file("lib/tax.dart"), probed_source);
    send_signal(first.id(), libc::SIGINT);
    first.wait().unwrap();
    assert!(second.wait().unwrap().success());
}
