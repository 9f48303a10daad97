//! Output formats for CI services. Paths are relative to the repository root, and user-supplied
//! text is escaped.

use serde_json::{Value, json};

use super::{assert_matches_schema, build_gate_entry};
use crate::support::{CommandOutput, Project};

const REASON: &str = "{0} \\[a\\](b) <x> ]]> 100%\u{1b}[31m\u{1}\n::error::é";
const GATE: &str = "lib/a, b#é.dart";

/// Runs `command` in a repository whose package `app` has a missing gate and a finding that
/// contains [`REASON`].
fn run_with_format(format: &str, command: &str) -> CommandOutput {
    let project = Project::empty();
    project.write_files(&format!("=== .git/HEAD\n=== app/{GATE}\nvar secret;"));
    let rule = json!({"pattern": "secret", "reason": REASON});
    let manifest = json!({
        "gates": [build_gate_entry(GATE), build_gate_entry("lib/gone\n::error::.dart")],
        "settings": {"forbiddenSource": {"add": [rule]}, "spec": {"suffixes": []}},
    });
    project.write_file("app/test-gates.json", &manifest.to_string());
    project.run_batch(&[command, "--dir", "app", "--format", format])
}

#[test]
fn text_format_escapes_control_characters_and_workflow_commands() {
    let output = run_with_format("text", "check").assert_exit_code(1);
    assert!(!output.stderr.contains(['\u{1b}', '\u{1}']));
    assert!(!output.stderr.lines().any(|line| line.trim_start().starts_with("::")), "{output:?}");
}

#[test]
fn sarif_is_valid_and_escapes_links_and_placeholders() {
    let log = run_with_format("sarif", "all").assert_exit_code(1).parse_json();
    assert_matches_schema("sarif-2.1.0.json", &log);
    let results = &log["runs"][0]["results"];
    let get_location =
        |result: &Value| result["locations"][0]["physicalLocation"]["artifactLocation"].clone();
    let build_location = |uri: &str| json!({"uri": uri, "uriBaseId": "%SRCROOT%"});
    assert_eq!(get_location(&results[0]), build_location("app/lib/a%2C%20b%23%C3%A9.dart"));
    assert_eq!(get_location(&results[1]), build_location("app/test-gates.json"));
    assert_eq!(log["runs"][0]["newlineSequences"], json!(["\r\n", "\n", "\r"]));
    let message = results[0]["message"]["text"].as_str().unwrap();
    assert!(message.contains(r"{{0}} \\\[a\\\](b)"), "{message}");

    let failed_log = run_with_format("sarif", "lcov").assert_exit_code(2).parse_json();
    assert_matches_schema("sarif-2.1.0.json", &failed_log);
    assert_eq!(failed_log["runs"][0]["invocations"][0]["executionSuccessful"], false);
    let [result] = &failed_log["runs"][0]["results"].as_array().unwrap()[..] else {
        panic!("expected one result: {failed_log}")
    };
    assert_eq!([&result["ruleId"], &result["level"]], ["run-failed", "error"]);
    assert_eq!(get_location(result), build_location("app/test-gates.json"));
}

#[test]
fn github_format_prints_one_line_per_finding() {
    let stdout = run_with_format("github", "all").assert_exit_code(1).stdout;
    assert_eq!(stdout.lines().count(), 2);
    let expected_prefix =
        "::error file=app/lib/a%2C b#é.dart,line=1,col=5,endColumn=11,title=forbidden-source::";
    assert!(stdout.starts_with(expected_prefix) && stdout.contains("100%25"), "{stdout}");
    assert!(!stdout.contains(['\u{1b}', '\u{1}']));
}

#[test]
fn gitlab_format_prints_code_quality_issues() {
    let issues = run_with_format("gitlab", "all").assert_exit_code(1).parse_json();
    assert_eq!(
        issues[0]["location"],
        json!({"path": format!("app/{GATE}"), "lines": {"begin": 1}})
    );
    assert!(issues[0]["description"].as_str().unwrap().ends_with(REASON));
    assert_ne!(issues[0]["fingerprint"], issues[1]["fingerprint"]);
}

#[test]
fn junit_format_is_well_formed_xml() {
    let xml = run_with_format("junit", "all").assert_exit_code(1).stdout;
    let mut reader = quick_xml::Reader::from_str(&xml);
    while reader.read_event().unwrap() != quick_xml::events::Event::Eof {}
    assert!(xml.contains(r#"tests="2" failures="2" errors="0""#), "{xml}");
    assert!(xml.contains(&format!("file=\"app/{GATE}\"")));
    assert!(!xml.contains(['\u{1b}', '\u{1}']) && !xml.contains("<x>") && !xml.contains("]]>"));
    run_with_format("junit", "lcov").assert_exit_code(2).assert_output_contains("errors=\"1\"");
}
