use proptest::prelude::*;
use serde_json::{Value, json};

use super::report::{FileReport, GateMetadata, Report, Status};
use super::results::NIMBLESITE_REPORT;
use super::*;
use crate::dart::probe;
use crate::finding::AllowanceList;
use crate::testing::{TestProject, create_seeded_config, summarize_findings};
use crate::text::Span;

fn create_mutant(status: &str, line: i64, columns: [i64; 2]) -> Value {
    let [start, end] = columns.map(|column| json!({"line": line, "column": column}));
    json!({"mutatorName": "M", "replacement": "-", "status": status, "location": {"start": start, "end": end}})
}

fn check_gate_source(gate: &str, report: &Value) -> CommandResult {
    let project =
        TestProject::new("", &format!("=== lib/tax.dart\n{gate}=== r.json\n\u{feff}{report}"));
    check_report(
        &project.package,
        "r.json",
        &Criteria { list_not_evaluable: true, ..Criteria::default() },
    )
    .result
}

#[test]
fn summary_counts_each_status() {
    let statuses = ["Killed", "Timeout", "NoCoverage", "CompileError", "RuntimeError", "Odd"];
    let mutants = statuses.map(|status| create_mutant(status, 1, [2, 3]));
    let result =
        check_gate_source("a+b\n", &json!({"files": {"/ci/lib/tax.dart": {"mutants": mutants}}}));
    assert_eq!(
        result.summary.unwrap(),
        "(mutants 6 / detected 2 (timeout 1) / allowed equivalent 0 / not evaluable 2 / unallowed survivors 1)"
    );
    assert!(
        result.findings[0]
            .message
            .starts_with("M / + → - / occurrence 3 of 6 (NoCoverage). No test covers")
    );
    assert_eq!(
        result.notes[1],
        "  lib/tax.dart:1:2 / M / + → - / occurrence 4 of 6 (CompileError)"
    );
}

#[test]
fn nimblesite_report_uses_byte_columns_and_detects_changed_original() {
    let mut survivor = create_mutant("Survived", 1, [6, 11]);
    survivor["description"] = "M: (a\n+) → -".into();
    let report = json!({"mutationScore": 0, "files": {"./lib/tax.dart": {"mutants": [survivor]}}});
    let span = check_gate_source("'é' (a\r\n+)\n", &report).findings[0].span.unwrap();
    assert_eq!([span.start.line, span.start.column, span.end.line, span.end.column], [1, 5, 2, 3]);
    assert_eq!(
        summarize_findings(&check_gate_source("'é' (b\n+)\n", &report).findings)[0],
        "report-stale lib/tax.dart"
    );
}

#[test]
fn type_mismatch_invalidates_report() {
    let mut fractional = create_mutant("Killed", 1, [1, 2]);
    fractional["location"]["end"]["line"] = json!(1.5);
    let wrap_file = |file| json!({"files": {"other.dart": file}});
    for report in [
        json!([]),
        wrap_file(json!([])),
        wrap_file(json!({"source": 1})),
        wrap_file(json!({"mutants": [fractional]})),
    ] {
        assert_eq!(
            summarize_findings(&check_gate_source("", &report).findings),
            ["report-invalid r.json:1"],
            "{report}"
        );
    }
}

fn create_shard(index: usize, statuses: [&str; 3]) -> (String, Report) {
    let mutants = statuses.map(|status| create_mutant(status, 1, [1, 2]));
    let config = json!({"shard": {"index": index, "count": 2, "notTested": []}});
    let report =
        json!({"config": config, "files": {"a.dart": {"source": "a", "mutants": mutants}}});
    (format!("p{index}"), Report::parse(&report.to_string()).unwrap())
}

#[test]
fn merge_combines_shards_and_rejects_inconsistent_ones() {
    let first_shard = || create_shard(1, ["Killed", "Pending", "Timeout"]);
    let second_shard = || create_shard(2, ["Pending", "Survived", "Pending"]);
    let (merged, _) = shards::merge_shards(vec![second_shard(), first_shard()]).unwrap();
    let statuses: Vec<_> =
        merged.files["a.dart"].mutants.iter().map(|m| m.status.clone()).collect();
    assert_eq!(statuses, [Status::Killed, Status::Survived, Status::Timeout]);
    assert_eq!(merged.get_config("shard"), None);

    let modify_second_shard = |change: fn(&mut Report)| {
        let mut shard = second_shard();
        change(&mut shard.1);
        vec![first_shard(), shard]
    };
    for (shards, expected) in [
        (vec![first_shard()], "shard 2/2 is missing"),
        (vec![second_shard()], "shard 1/2 is missing"),
        (vec![first_shard(), first_shard(), second_shard()], "given twice"),
        (vec![first_shard(), ("whole".into(), merged)], "whole is not a shard"),
        (vec![first_shard(), create_shard(2, ["Pending"; 3])], "should not be Pending"),
        (vec![first_shard(), create_shard(2, ["Killed"; 3])], "should not be Killed"),
        (
            modify_second_shard(|r| r.get_config_mut()["shard"]["count"] = 3.into()),
            "one of 3 shards",
        ),
        (
            modify_second_shard(|r| r.get_config_mut()["shard"]["notTested"] = json!(["b"])),
            "could not test",
        ),
        (
            modify_second_shard(|r| {
                _ = r.get_config_mut().insert("mutatorsVersion".into(), 1.into())
            }),
            "mutatorsVersion",
        ),
        (
            modify_second_shard(|r| _ = r.header.insert("framework".into(), 1.into())),
            "tool's version",
        ),
        (modify_second_shard(|r| r.files[0].source = None), "the source of a.dart"),
        (
            modify_second_shard(|r| r.files[0].mutants[0].replacement.clear()),
            "the mutants of a.dart",
        ),
        (modify_second_shard(|r| r.files.clear()), "their files"),
    ] {
        let message = shards::merge_shards(shards).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn html_page_escapes_script_terminators() {
    let mut report = Report::empty();
    let file = FileReport { source: Some("'</script><!--'".into()), ..FileReport::default() };
    report.files.insert("a.dart".into(), file);
    let page = html::render_page(&report);
    assert_eq!((page.matches("</script").count(), page.matches("<!--").count()), (3, 0));
}

#[test]
fn unmerged_shard_and_missing_report_are_invalid() {
    let shard = check_gate_source("", &json!({"config": {"shard": {}}, "files": {}}));
    assert_eq!(summarize_findings(&shard.findings), ["report-invalid r.json"]);
    let get_advice = |files: &str| {
        check_report(&TestProject::new("", files).package, "r.json", &Criteria::default())
            .result
            .findings[0]
            .message
            .clone()
    };
    assert!(get_advice("").ends_with("`dart-gates mutation` writes it"));
    assert!(get_advice(&format!("=== {NIMBLESITE_REPORT}\n")).contains(NIMBLESITE_REPORT));
}

#[test]
fn input_change_makes_report_stale_but_probe_does_not() {
    let report = |mutants: Value| {
        json!({"files": {"lib/tax.dart": {"source": "a+b\n", "mutants": mutants}}}).to_string()
    };
    let mut project = TestProject::new("", "");
    project.write_file(
        "lib/tax.dart",
        &format!("a+b\n{}", probe::generate_probe("lib/tax.dart", b"a+b\n")),
    );
    let record = project.record_inputs();
    let mut check_source = |report: String, test: &str| {
        let mut report = report::Report::parse(&report).unwrap();
        embedded_record::embed_record(&mut report, record.clone());
        project.write_file("r.json", &report.to_json());
        project.write_file("test/tax_test.dart", test);
        check_report(&project.package, "r.json", &Criteria::default()).result
    };
    let killed = || report(json!([create_mutant("Killed", 1, [2, 3])]));
    let fresh = check_source(killed(), "");
    assert!(fresh.is_success() && fresh.notes.is_empty());
    assert_eq!(
        summarize_findings(&check_source(killed(), "// changed").findings)[0],
        "report-stale lib/tax.dart"
    );
    assert_eq!(
        summarize_findings(&check_source(report(json!([])), "// changed").findings)[0],
        "report-missing-gate lib/tax.dart"
    );
}

#[test]
fn report_without_valid_record_is_stale_unless_from_another_tool() {
    let file = json!({"source": "a+b\n", "mutants": [create_mutant("Killed", 1, [2, 3])]});
    let mut project = TestProject::new("", "=== lib/tax.dart\na+b\n");
    for (tool, config, expected) in [
        ("dart_mutant", json!({}), None),
        ("dart-gates", json!({}), Some("report-stale lib/tax.dart")),
        ("dart_mutant", json!({"inputs": {"checksum": 1}}), Some("report-stale lib/tax.dart")),
    ] {
        let report =
            json!({"framework": {"name": tool}, "config": config, "files": {"lib/tax.dart": file}});
        project.write_file("r.json", &report.to_string());
        let findings =
            check_report(&project.package, "r.json", &Criteria::default()).result.findings;
        assert_eq!(summarize_findings(&findings).first().map(String::as_str), expected, "{report}");
    }
}

#[test]
fn allowed_survivor_is_counted_and_idle_test_is_warning() {
    let allowance = json!({"mutator": "M", "original": "+", "replacement": "-", "reason": "r"});
    let manifest = json!({"gates": [{"path": "lib/tax.dart", "decides": "a", "impact": "b", "equivalentMutants": [allowance]}]});
    let tests = ["idle", "busy"].map(|id| json!(["test/tax_test.dart", {"id": id, "name": id}]));
    let report = json!({
        "config": {"gates": {"lib/tax.dart": {"tests": tests, "idleTests": ["idle"]}}},
        "files": {"lib/tax.dart": {"mutants": [create_mutant("Survived", 1, [2, 3])]}},
    });
    let files =
        format!("=== lib/tax.dart\na+b\n=== r.json\n{report}=== test-gates.json\n{manifest}");
    let result =
        check_report(&TestProject::new("", &files).package, "r.json", &Criteria::default()).result;
    assert!(result.is_success());
    assert_eq!(
        summarize_findings(&result.findings),
        ["allowance-unanchored test-gates.json:1", "test-kills-nothing test/tax_test.dart"]
    );
    assert!(result.summary.unwrap().contains("allowed equivalent 1 /"));
}

#[test]
fn mutant_on_line_zero_is_reported_without_span() {
    let report =
        json!({"files": {"lib/tax.dart": {"mutants": [create_mutant("Killed", 0, [1, 2])]}}});
    assert_eq!(
        summarize_findings(&check_gate_source("a\n", &report).findings)[0],
        "report-invalid lib/tax.dart"
    );
}

#[test]
fn generated_mutants_have_occurrences_and_round_trip() {
    let text = "a+b+c*d";
    let create_mutant_at = |offset: usize| crate::dart::mutators::Mutant {
        mutator: "M",
        range: offset..offset + 1,
        replacement: "-".into(),
    };
    let located = located::locate_generated_mutants(
        "a.dart",
        text,
        &[create_mutant_at(3), create_mutant_at(1), create_mutant_at(5)],
    );
    let occurrences = located.iter().map(|mutant| mutant.occurrence);
    assert_eq!(occurrences.collect::<Vec<_>>(), [(2, 2), (1, 2), (1, 1)]);
    assert_ne!(located[0].compute_handle(), located[1].compute_handle());

    let match_allowance = |original: &str, occurrence: Option<usize>| {
        let allowance = crate::manifest::Allowance {
            list: AllowanceList::EquivalentMutants,
            index: 0,
            span: Span::from_line(1),
            original_span: Span::from_line(1),
            key: crate::finding::MutantKey::new("M", original, "-"),
            occurrence,
            anchor: None,
            reason: String::new(),
        };
        located.iter().map(|mutant| mutant.matches_allowance(&allowance)).collect::<Vec<_>>()
    };
    assert_eq!(match_allowance("+", Some(1)), [false, true, false]);
    assert_eq!(match_allowance("+", None), [false; 3]);
    assert_eq!(match_allowance("*", None), [false, false, true]);

    let mutants = located.into_iter().map(|mutant| mutant.reported).collect();
    let file = FileReport { source: Some(text.into()), mutants, ..FileReport::default() };
    let mut report = Report::empty();
    report.set_gates([("a.dart".to_owned(), file.clone(), GateMetadata::default())]);
    let parsed = Report::parse(&report.to_json()).unwrap();
    assert_eq!((&parsed.files["a.dart"], &parsed.header["schemaVersion"]), (&file, &json!("2")));
}

#[test]
fn nimblesite_report_matches_file_with_added_bom() {
    let mut killed = create_mutant("Killed", 1, [2, 3]);
    killed["description"] = "M: + → -".into();
    let report = json!({"mutationScore": 0, "files": {"lib/tax.dart": {"mutants": [killed]}}});
    assert!(check_gate_source("\u{feff}a+b\n", &report).is_success());
}

#[test]
fn deleted_unreported_gate_is_missing_from_report() {
    let mut project = TestProject::new("", "=== r.json\n{}");
    std::fs::remove_file(project.package.to_absolute_path("lib/tax.dart")).unwrap();
    project.package.retain_gates("--gate", |_| true);
    let findings = check_report(&project.package.with_empty_vfs(), "r.json", &Criteria::default())
        .result
        .findings;
    assert_eq!(summarize_findings(&findings)[0], "report-missing-gate lib/tax.dart");
}

#[test]
fn later_major_schema_version_is_rejected() {
    let check_version = |version: &str| {
        let files = json!({"lib/tax.dart": {"mutants": [create_mutant("Killed", 1, [2, 3])]}});
        summarize_findings(
            &check_gate_source("a+b\n", &json!({"schemaVersion": version, "files": files}))
                .findings,
        )
    };
    assert_eq!(check_version("2.1.0"), [""; 0]);
    assert_eq!(check_version("3.0"), ["report-invalid r.json:1"]);
}

#[test]
fn merge_preserves_fields_of_other_tools() {
    let killed = json!({
        "id": "1", "mutatorName": "M", "replacement": "-", "status": "Killed",
        "location": create_mutant("", 1, [2, 3])["location"],
        "killedBy": ["t"], "duration": 1.5, "static": false, "testsCompleted": 1,
    });
    let shard = json!({
        "config": {"shard": {"index": 1, "count": 1}},
        "files": {"a.dart": {"language": "dart", "source": "a+b", "mutants": [killed]}},
        "testFiles": {"a_test.dart": {"tests": [{"id": "t", "name": "adds"}]}},
    });
    let merged =
        shards::merge_shards(vec![("1".into(), Report::parse(&shard.to_string()).unwrap())]);
    let merged = json!(merged.unwrap().0);
    assert_eq!([&merged["files"], &merged["testFiles"]], [&shard["files"], &shard["testFiles"]]);
}

#[test]
fn is_mutant_allowed_agrees_with_report_check() {
    let allowance = json!({"mutator": "M", "original": "+", "replacement": "-", "reason": "r"});
    for (list, allowed_statuses) in [
        ("equivalentMutants", ["Survived", "NoCoverage"].as_slice()),
        ("expectedTimeouts", &["Timeout"]),
    ] {
        let json = json!({"gates": [{"path": "a.dart", list: [allowance]}]});
        let gate = &manifest::Manifest::parse(&json.to_string()).unwrap().gates[0];
        for status in ["Survived", "NoCoverage", "Timeout", "Killed", "CompileError", "Pending"] {
            let reported = serde_json::from_value(create_mutant(status, 1, [2, 3])).unwrap();
            let mut mutants =
                located::locate_reported_mutants(&[reported], "a+b", false).ok().unwrap();
            allowances::apply_allowances(gate, "a+b", &mut mutants, &[]);
            let (mutant, expected) = (&mutants[0], allowed_statuses.contains(&status));
            assert_eq!(mutant.is_allowed, expected, "{list} {status}");
            assert_eq!(allowances::is_mutant_allowed(gate, mutant), expected, "{list} {status}");
            assert!(allowances::has_allowance(gate, mutant));
        }
    }
}

proptest! {
    #![proptest_config(create_seeded_config(300))]

    #[test]
    fn survivor_at_any_location_fails(
        text in "[aé😀\r\n\u{feff}]{0,12}",
        line in -1..5_i64,
        columns in prop::array::uniform2(prop_oneof![-1..9_i64, Just(i64::MAX)]),
        is_nimblesite: bool,
    ) {
        let mut survivor = create_mutant("Survived", line, columns);
        survivor["description"] = "M: é".into();
        let mut report = json!({"files": {"lib/tax.dart": {"mutants": [survivor]}}});
        if is_nimblesite {
            report["mutationScore"] = 0.into();
        }
        prop_assert!(!check_gate_source(&text, &report).is_success());
    }
}
