//! Runs the model-labelled cases of `tests/cases/conformance.jsonl`. Each has files, arguments, and
//! the expected exit code and findings.

use serde_json::Value;

use crate::support::Project;

#[test]
fn every_case_produces_expected_exit_code_and_findings() {
    let cases = include_str!("../cases/conformance.jsonl")
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let mismatches: Vec<String> = cases
        .filter_map(|case| Some(format!("{}: {}", case["name"], find_mismatch(&case)?)))
        .collect();
    assert_eq!(mismatches, [""; 0]);
}

fn find_mismatch(case: &Value) -> Option<String> {
    let project = Project::empty();
    for (path, text) in case["files"].as_object().unwrap() {
        project.write_file(
            path,
            &text.as_str().unwrap().replace("@ROOT@", project.root.to_str().unwrap()),
        );
    }
    let output = project.run_batch_json(&Vec::from_iter(
        case["args"].as_array().unwrap().iter().filter_map(Value::as_str),
    ));
    if case["exit"] != output.exit_code {
        return Some(format!("exit {}: {}", output.exit_code, output.stderr));
    }
    let mut unmatched = output.parse_json()["findings"].as_array().unwrap().clone();
    // The allowances of the cases are in the format of test_gates, which has no anchors.
    unmatched.retain(|actual| actual["code"] != "allowance-unanchored");
    let mut expected_findings = case["findings"].as_array().unwrap().clone();
    expected_findings.sort_by_key(|finding| finding["line"].is_null());
    for expected in &expected_findings {
        let is_match = |actual: &Value| {
            expected.as_object().unwrap().iter().all(|(key, value)| actual[key] == *value)
        };
        let Some(index) = unmatched.iter().position(is_match) else {
            return Some(format!("missing {expected}"));
        };
        unmatched.remove(index);
        // A case lists only the first uncovered line, but later lines are reported too.
        let is_per_line = expected["code"].as_str().unwrap().ends_with("-uncovered");
        let is_on_later_line = |actual: &Value| {
            (&actual["code"], &actual["file"]) == (&expected["code"], &expected["file"])
                && actual["line"].as_u64() >= expected["line"].as_u64()
        };
        unmatched.retain(|actual| !(is_per_line && is_on_later_line(actual)));
    }
    unmatched.first().map(|actual| format!("unexpected {actual}"))
}
