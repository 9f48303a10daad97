use serde_json::{Value, json};

use super::overview::Overview;
use super::report::Report;
use super::shards::{Shard, merge_shards};
use super::*;
use crate::manifest::Gate;
use crate::testing::{TestProject, summarize_findings};
use crate::text::LineIndex;

const SOURCE: &str = "int low(int a) => a + 1;\nint high(int a) => a * 2;\n";

/// A mutant that replaces the first `original` in `source` by `-`.
fn create_mutant(source: &str, original: &str, status: &str) -> Value {
    let start = source.find(original).unwrap();
    let span = LineIndex::for_report(source).to_span(start..start + original.len());
    json!({"id": original, "mutatorName": "M", "replacement": "-", "status": status, "location": span})
}

/// Writes `file` and the report `r.json`, and selects the file. `lib/tax.dart` is the only gate.
fn create_project(file: &str, source: &str, mutants: &[(&str, &str)]) -> TestProject {
    let mutants = mutants.iter().map(|(original, status)| create_mutant(source, original, status));
    let report = json!({"files": {file: {"source": source, "mutants": Value::from_iter(mutants)}}});
    let mut project = TestProject::new("", &format!("=== r.json\n{report}"));
    project.write_file(file, source);
    project.package.gates = [Gate { path: file.into(), ..project.package.gates[0].clone() }].into();
    project
}

fn allow_originals(project: &mut TestProject, originals: &[&str]) {
    let to_entry =
        |it| json!({"mutator": "M", "original": it, "replacement": "-", "reason": "equal"});
    let entries = Value::from_iter(originals.iter().map(to_entry));
    let gate = json!({"path": "lib/tax.dart", "decides": "a", "impact": "b", "equivalentMutants": entries});
    project.write_file("test-gates.json", &json!({"gates": [gate]}).to_string());
}

fn check_scope(project: &TestProject, scope: Scope, min_score: Option<f64>) -> CheckedReport {
    let criteria = Criteria { scope, min_score: min_score.map(Score), ..Criteria::default() };
    check_report(&project.package, "r.json", &criteria)
}

fn list_errors(checked: CheckedReport) -> Vec<String> {
    let mut findings = checked.result.findings;
    findings.retain(Finding::is_error);
    summarize_findings(&findings)
}

fn create_diff_scope(file: &str, base_text: &str) -> Scope {
    Scope::Diff([(file.to_owned(), base_text.to_owned())].into())
}

#[test]
fn timeout_is_error_only_in_gate() {
    for (file, expected) in
        [("lib/tax.dart", &["mutant-timeout lib/tax.dart:1"][..]), ("lib/a.dart", &[])]
    {
        let project = create_project(file, SOURCE, &[("+", "Timeout")]);
        assert_eq!(list_errors(check_scope(&project, Scope::Files, None)), expected);
    }
}

#[test]
fn min_score_decides_only_if_every_mutant_has_result() {
    let too_low = ["score-too-low pubspec.yaml"];
    for (statuses, min_score, expected) in [
        (["Killed", "Timeout", "Survived"], 66.6, &[][..]),
        (["Killed", "Timeout", "NoCoverage"], 66.7, &too_low),
        (["Killed", "CompileError", "Survived"], 50.0, &[]),
        (["Killed", "Killed", "Pending"], 0.0, &["mutant-not-evaluated lib/a.dart:2"]),
        (["CompileError"; 3], 0.0, &["mutant-not-evaluated pubspec.yaml"]),
    ] {
        let mutants = Vec::from_iter(["+", "1", "*"].into_iter().zip(statuses));
        let project = create_project("lib/a.dart", SOURCE, &mutants);
        assert_eq!(list_errors(check_scope(&project, Scope::Files, Some(min_score))), expected);
    }
}

#[test]
fn score_is_rounded_down_and_parsed_as_percentage() {
    assert_eq!([99.96, 70.1, 100.0].map(|it| Score(it).to_string()), ["99.9%", "70.1%", "100.0%"]);
    assert_eq!("80.5%".parse(), Ok(Score(80.5)));
    for text in ["-1", "101", "NaN", "high"] {
        assert!(text.parse::<Score>().is_err(), "{text}");
    }
}

#[test]
fn diff_selects_block_only_if_all_its_code_has_changed() {
    let source = "void f(a) {\n  if (a > 0) {\n    g(a + 1);\n    h(2,\n      3);\n  }\n}\n";
    let (block, call) = ("{\n    g(a + 1);\n    h(2,\n      3);\n  }", "h(2,\n      3);");
    let mutants = [">", block, "+", call].map(|original| (original, "Survived"));
    let project = create_project("lib/a.dart", source, &mutants);
    for (base_text, expected) in [
        (source.replace("a > 0", "a > 5"), &[">"][..]),
        (source.replace("a + 1", "a"), &["+"]),
        (source.replace("h(", "i("), &[call]),
        ("void f(a) {\n  if (b) {\n  }\n}\n".into(), &[">", block, "+", call]),
        (source.replace("    g(", "    removed();\n    g("), &[]),
        (format!("\u{feff}{}", source.replace('\n', "\r\n")), &[]),
    ] {
        let checked = check_scope(&project, create_diff_scope("lib/a.dart", &base_text), None);
        let mutants = &checked.gates.as_ref().unwrap()[0].mutants;
        assert_eq!(Vec::from_iter(mutants.iter().map(|it| &it.reported.id)), expected);
        assert_eq!(list_errors(checked).len(), expected.len(), "{base_text}");
    }
}

#[test]
fn diff_applies_allowances_and_checks_only_those_on_changed_lines() {
    for (status, expected) in [
        ("Survived", &[][..]),
        ("Killed", &["allowance-stale test-gates.json:1"]),
        ("Pending", &["allowance-stale test-gates.json:1", "mutant-not-evaluated lib/tax.dart:2"]),
    ] {
        let mut project =
            create_project("lib/tax.dart", SOURCE, &[("+", "Pending"), ("*", status)]);
        allow_originals(&mut project, &["+", "*"]);
        let scope = create_diff_scope("lib/tax.dart", &SOURCE.replace('2', "3"));
        assert_eq!(list_errors(check_scope(&project, scope, None)), expected);
    }
}

#[test]
fn overview_ranks_functions_and_formats_patch() {
    let mutants = [("+", "Killed"), ("1", "Survived"), ("*", "NoCoverage"), ("2", "Survived")];
    let project = create_project("lib/a.dart", SOURCE, &mutants);
    let overview = Overview::new(check_scope(&project, Scope::Files, None).gates.unwrap());
    let functions = overview.list_weakest_functions();
    let scores = functions.iter().map(|it| (it.declaration, it.line, it.counts.compute_score()));
    assert_eq!(
        Vec::from_iter(scores),
        [("high", 2, Some(Score(0.0))), ("low", 1, Some(Score(50.0)))]
    );
    let file = &overview.files[0];
    assert_eq!(
        file.format_diff(file.iter_survivors().next().unwrap().mutant),
        "--- a/lib/a.dart\n+++ b/lib/a.dart\n@@ -1,2 +1,2 @@\n-int low(int a) => a + 1;\n\
         +int low(int a) => a + -;\n int high(int a) => a * 2;\n"
    );
}

#[test]
fn page_shows_allowance_reason_and_test_source_and_only_changed_mutants() {
    let mutants = [("+", "Pending"), ("*", "Survived"), ("2", "Survived")];
    let mut project = create_project("lib/tax.dart", SOURCE, &mutants);
    project.write_file("test/tax_test.dart", "main() {}");
    project.write_file("../other_test.dart", "main() {}");
    allow_originals(&mut project, &["*"]);
    let mut results = MutationResults::load(&project.package, "r.json").unwrap();
    let test_files = json!({"test/tax_test.dart": {}, "../other_test.dart": {}});
    results.report.header.insert("testFiles".into(), test_files);
    let scope = create_diff_scope("lib/tax.dart", &SOURCE.replace('2', "3"));
    let page = json!(html::build_page_report(&project.package, &scope, &results));
    let mutants = page["files"]["lib/tax.dart"]["mutants"].as_array().unwrap().iter();
    assert_eq!(
        Value::from_iter(mutants.map(|it| json!([it["status"], it["statusReason"]]))),
        json!([["Ignored", "Allowed: equal"], ["Survived", null]])
    );
    let expected = json!({"test/tax_test.dart": {"source": "main() {}"}, "../other_test.dart": {}});
    assert_eq!(page["testFiles"], expected);
    assert_eq!(page["thresholds"], json!({"high": 80, "low": 60}));
}

#[test]
fn shards_are_balanced_for_files_with_few_mutants() {
    for mutant_count in 1..=5 {
        let count_mutants = |index| {
            let mutants = (0..100).flat_map(|file| (0..mutant_count).map(move |it| (file, it)));
            mutants
                .filter(|&(file, it)| Shard { index, count: 4 }.contains_mutant(file, it))
                .count()
        };
        assert_eq!([1, 2, 3, 4].map(count_mutants), [25 * mutant_count; 4]);
    }
}

#[test]
fn merge_accepts_unevaluated_mutant_only_in_shards_of_same_diff() {
    let create_shard = |index: usize, status: &str, scope: &Scope| {
        let mutants = [("+", status), ("*", "Pending"), ("2", "Ignored")];
        let mutants = mutants.map(|(original, status)| create_mutant(SOURCE, original, status));
        let shard = json!({"index": index, "count": 2, "scope": scope});
        let report = json!({"config": {"shard": shard}, "files": {"a.dart": {"mutants": mutants}}});
        (index.to_string(), Report::parse(&report.to_string()).unwrap())
    };
    let merge_scopes = |first: &Scope, second: &Scope| {
        merge_shards(vec![create_shard(1, "Pending", first), create_shard(2, "Killed", second)])
    };
    let diff = create_diff_scope("a.dart", "");
    let (report, scope) = merge_scopes(&diff, &diff).unwrap();
    let statuses = report.files[0].mutants.iter().map(|mutant| mutant.status.to_string());
    assert_eq!(Vec::from_iter(statuses), ["Killed", "Pending", "Ignored"]);
    assert_eq!(scope, diff);
    for (first, second, expected) in [
        (&Scope::Files, &Scope::Files, "should not be Pending"),
        (&diff, &create_diff_scope("a.dart", "other"), "the base of --diff"),
    ] {
        let message = merge_scopes(first, second).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
