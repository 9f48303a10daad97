//! The command `perf` and its history file.

use serde_json::json;

use super::create_two_gate_project;
use crate::support::{CommandOutput, Project};

const HISTORY: &str = "perf-history.json";

fn record_measurement(project: &Project, measurements: &str) -> CommandOutput {
    project.write_file("bench.txt", measurements);
    project.run_batch_json(&["perf", "bench.txt", "--record"])
}

#[test]
fn failed_run_is_not_recorded_in_history() {
    let project = create_two_gate_project();
    record_measurement(&project, "Fee(RunTime): 1 us.")
        .assert_exit_code(2)
        .assert_output_contains("settings.perf.metrics");
    project.edit_manifest(|manifest| manifest["settings"]["perf"] = json!({"metrics": ["Fee"]}));
    project.run_batch(&["perf", "bench.txt"]).assert_exit_code(0);
    assert!(!project.root.join(HISTORY).exists());
    for measurements in ["Fee(RunTime): 100.0 us.", r#"{"Fee": 900}"#, "Fee(RunTime): 1e2 us."] {
        assert_eq!(
            record_measurement(&project, measurements).assert_exit_code(0).list_findings(),
            [""; 0]
        );
    }
    let history = project.read_file(HISTORY);
    let regression =
        record_measurement(&project, "Built.\nFee(RunTime): 200 us.").assert_exit_code(1);
    assert_eq!(regression.list_findings(), ["perf-regression bench.txt:2"]);
    record_measurement(&project, "")
        .assert_exit_code(1)
        .assert_output_contains("neither the output of benchmark_harness");
    record_measurement(&project, "Other(RunTime): 1 us.")
        .assert_exit_code(1)
        .assert_output_contains("Fee was not measured");
    assert_eq!(project.read_file(HISTORY), history);

    let document =
        record_measurement(&project, "Fee(RunTime): 130 us.").assert_exit_code(0).parse_json();
    assert_eq!(document["findings"][0]["severity"], "warning");
    assert_eq!(project.read_json(HISTORY)["runs"].as_array().unwrap().len(), 4);

    project.write_file(HISTORY, "<<<<<<< HEAD");
    record_measurement(&project, "Fee(RunTime): 1 us.")
        .assert_exit_code(1)
        .assert_output_contains("this is not a history");
    assert_eq!(project.read_file(HISTORY), "<<<<<<< HEAD");
}
