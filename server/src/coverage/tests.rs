use proptest::prelude::*;

use super::lcov::is_tracefile;
use super::probes::{Probe, remove_probe_entries};
use super::*;
use crate::testing::{TestProject, create_seeded_config, summarize_findings};

fn check_project(project: &TestProject) -> CommandResult {
    check_tracefile(&project.package, "lcov.info")
}

/// `tracefile` may be followed by further files.
fn create_project(gate_text: &str, tracefile: &str) -> TestProject {
    TestProject::new("", &format!("=== lib/tax.dart\n{gate_text}\n=== lcov.info\n{tracefile}"))
}

fn format_record(path: &str, hits: u8) -> String {
    format!("SF:{path}\nDA:1,{hits}\nBRDA:1,0,0,1\nend_of_record\n")
}

fn check_records(records: &[(&str, u8)], files: &str) -> Vec<String> {
    let tracefile: String = records.iter().map(|(path, hits)| format_record(path, *hits)).collect();
    summarize_findings(
        &check_project(&create_project("int f() => 1;", &format!("{tracefile}{files}"))).findings,
    )
}

#[test]
fn record_of_another_package_never_covers_gate() {
    let uncovered = ["line-uncovered lib/tax.dart:1"];
    let missing = ["coverage-missing lib/tax.dart"];
    let sibling = "=== ../till/lib/tax.dart\n";
    assert_eq!(check_records(&[("lib/tax.dart", 0), ("/app/lib/tax.dart", 1)], ""), uncovered);
    assert_eq!(
        check_records(&[("/ci/shop/lib/tax.dart", 0), ("/ci/x/lib/tax.dart", 1)], ""),
        uncovered
    );
    assert_eq!(
        check_records(&[("shop/lib/tax.dart", 0), ("till/lib/tax.dart", 1)], sibling),
        uncovered
    );
    assert_eq!(check_records(&[("@ROOT@/../till/lib/tax.dart", 1)], sibling), missing);
    assert_eq!(check_records(&[("../till/lib/tax.dart", 1)], sibling), missing);
    assert_eq!(
        check_records(&[("/h/.pub-cache/hosted/x/shop-1.0.0/lib/tax.dart", 1)], ""),
        missing
    );
    assert_eq!(check_records(&[(r"C:\U\Pub\Cache\git\shop-1a\lib\tax.dart", 1)], ""), missing);
}

#[test]
fn two_external_path_prefixes_are_ambiguous() {
    assert_eq!(
        check_records(&[("/a/lib/tax.dart", 1), ("/b/lib/tax.dart", 1)], ""),
        ["tracefile-invalid lcov.info", "coverage-missing lib/tax.dart"]
    );
}

#[test]
fn input_record_applies_only_to_its_tracefile() {
    let tracefile = format_record("lib/tax.dart", 1);
    let mut project =
        TestProject::new("", "=== test/tax_test.dart\nimport 'help.dart';\n=== test/help.dart\n");
    let text =
        embedded_record::embed_record(&project.package, &project.record_inputs(), &tracefile);
    project.write_file("lcov.info", &text);
    project.write_file("test/tax_test.dart", "\u{feff}import 'help.dart';\r\n");
    project.write_file("lib/tax.dart", &crate::dart::probe::generate_probe("lib/tax.dart", b""));
    assert!(check_project(&project).is_success());
    project.write_file("test/help.dart", "// changed");
    assert_eq!(
        summarize_findings(&check_project(&project).findings),
        ["coverage-stale lib/tax.dart"]
    );
    project.write_file("lcov.info", &format_record("lib/tax.dart", 2));
    assert!(check_project(&project).is_success());
}

#[test]
fn unloaded_file_counts_against_floor() {
    let files = format!(
        "=== lcov.info\n{}=== lib/idle.dart\nint f() {{\n  return 1;\n}}\n=== lib/a.g.dart\nf() {{}}\n\
         === lib/ui/a.dart\nf() {{}}\n=== lib/names.dart\nconst a = 1;\n",
        format_record("lib/tax.dart", 1)
    );
    let check_floor = |percent: f64| {
        let settings =
            format!(r#""lcov": {{"summaryExclude": ["/ui/"], "floors": {{"lib/": {percent}}}}}"#);
        check_project(&TestProject::new(&settings, &files)).findings
    };
    assert_eq!(check_floor(33.33), []);
    assert_eq!(
        check_floor(33.34)[0].message,
        "lib/ is below its floor: 33.33% (1/3 lines), floor 33.34%; no test loads lib/idle.dart. Add tests"
    );
}

#[test]
fn only_unexecuted_probe_entries_are_removed() {
    let probe = Probe { line: 9, name: "p".into() };
    let remove_probe =
        |text: &str| remove_probe_entries(text, |path| (path == "a").then_some(&probe));
    let text = "SF:a\r\nFN:9,p\r\nFNDA:0,p\r\nFNF:2\r\nDA:1,1\r\nDA:9,0\r\nLF:2\r\nBRDA:9,0,0,-\r\nend_of_record\r\n";
    assert_eq!(remove_probe(text), "SF:a\r\nFNF:1\r\nDA:1,1\r\nLF:1\r\nend_of_record\r\n");
    for unchanged in [text.replace("DA:9,0\r", "DA:9,1\r"), text.replace("SF:a", "SF:b")] {
        assert_eq!(remove_probe(&unchanged), unchanged);
    }
}

#[test]
fn probe_entries_in_lcov_2_format_are_removed() {
    let probe = Probe { line: 9, name: "p".into() };
    let remove_probe = |text: &str| remove_probe_entries(text, |_| Some(&probe));
    let text = "SF:a\nFNL:0,1,2\nFNA:0,0,f\nFNL:1,9,9\nFNA:1,0,p\nFNF:2\n\
                BRDA:9,0,f(a, b),0\nBRF:3\nend_of_record\n";
    assert_eq!(remove_probe(text), "SF:a\nFNL:0,1,2\nFNA:0,0,f\nFNF:1\nBRF:2\nend_of_record\n");
    let called = text.replace("FNA:1,0", "FNA:1,1");
    assert_eq!(remove_probe(&called), called);
}

#[test]
fn branch_expression_count_is_last_field() {
    let is_taken = |branch: &str| {
        let tracefile = Tracefile::parse(&format!("SF:a\nBRDA:1,{branch}\nend_of_record\n"));
        assert_eq!(tracefile.malformed_lines, [0; 0], "{branch}");
        tracefile.records["a"].branches[&(1, 0)]
    };
    assert!(!is_taken("0,a,1,0") && !is_taken("f0,is<A,1>,-") && !is_taken("U0,0,0"));
    assert!(is_taken("0,c == ',',1") && is_taken("e0,a,0,3"));
}

#[test]
fn conflicting_file_versions_invalidate_tracefile() {
    let check_versions = |first: &str, second: &str| {
        let [first, second] = [(first, 0), (second, 1)]
            .map(|(version, hits)| format_record(&format!("lib/tax.dart\nVER:{version}"), hits));
        summarize_findings(
            &check_project(&TestProject::new("", &format!("=== lcov.info\n{first}{second}")))
                .findings,
        )
    };
    assert_eq!(check_versions("1", "1"), [""; 0]);
    assert_eq!(check_versions("1", "2"), ["tracefile-invalid lcov.info:7"]);
}

#[test]
fn duplicate_entry_is_executed_if_any_copy_is() {
    let text = "SF:a\nDA:2,1\nDA:1,0\nDA:2,0\nDA:1,0,checksum\nDA:3,0\nDA:3,1\nend_of_record\n";
    assert_eq!(
        Tracefile::parse(text).records["a"].lines,
        [(1, false), (2, true), (3, true)].into()
    );
}

#[test]
fn parse_accepts_lf_crlf_and_cr() {
    for line_break in ["\n", "\r\n", "\r"] {
        let text = "SF:a\nDA:1,0\nDA:x\nend_of_record".replace('\n', line_break);
        let Tracefile { records, malformed_lines, unclosed_record_lines, .. } =
            Tracefile::parse(&text);
        assert_eq!(
            (records["a"].count_lines_found(), malformed_lines, unclosed_record_lines),
            (1, vec![3], vec![])
        );
    }
}

#[test]
fn is_tracefile_rejects_other_formats() {
    assert!(
        ["\u{feff}\r\nSF:a", "TN:\nSF:a", "# made by lcov\nSF:a"].into_iter().all(is_tracefile)
    );
    assert!(!["name: shop", "# Notes", "void main() {}\n// SF:a"].into_iter().any(is_tracefile));
}

#[test]
fn notes_have_overall_coverage_and_one_row_per_gate() {
    let gate = "SF:lib/tax.dart\nDA:1,1\nDA:2,0\nDA:3,1\nBRDA:1,0,0,1\nBRDA:2,0,0,0\nBRDA:3,0,0,-\nend_of_record\n";
    let totals = "SF:bare.dart\nLF:4\nLH:3\nend_of_record\n".repeat(2);
    let files = format!(
        "=== lib/tax.dart\n\n\n\n=== lcov.info\n{gate}{totals}{}{}",
        format_record("b.dart", 1),
        format_record("a.g.dart", 0)
    );
    assert_eq!(
        check_project(&TestProject::new(r#""lcov": {"summaryExclude": ["\\.g\\."]}"#, &files))
            .notes,
        [
            "reference: overall line coverage 75.00% (9/12, not gated)",
            "  ✗ lib/tax.dart: 2/3 lines, 1/3 branches",
            NO_RECORD_NOTE,
        ]
    );
    let empty = check_project(&create_project("f() {}", "SF:lib/tax.dart\nend_of_record\n"));
    assert_eq!(empty.notes, ["reference: no instrumented lines in the lcov file", NO_RECORD_NOTE]);
}

#[test]
fn floor_is_raised_to_measured_coverage_and_lowering_is_reported() {
    let files = "=== lcov.info\nSF:lib/tax.dart\nDA:1,1\nDA:2,1\nDA:3,0\nend_of_record\n";
    let create_project =
        |floors: &str| TestProject::new(&format!(r#""lcov": {{"floors": {{{floors}}}}}"#), files);
    let raise_floor = |floors: &str| {
        let TestProject { package, .. } = &create_project(floors);
        floors::measure_floors(package, &CoverageReport::load(package, "lcov.info").unwrap().files)
            [0]
        .raise_floor()
        .map(|((_, number), _)| number)
    };
    assert_eq!(raise_floor(r#""lib": 50"#).as_deref(), Some("66.66"));
    assert_eq!(raise_floor(r#""lib": 66.66"#), None);
    assert_eq!(raise_floor(r#""lib": 70"#), None);
    assert!(
        check_project(&create_project(r#""gone": 0"#))
            .findings
            .last()
            .unwrap()
            .message
            .contains("matches no file")
    );

    let old_project = create_project(r#""lib": 50"#);
    let count_lowered = |floors: &str| {
        floors::find_lowered_floors(
            &old_project.package.manifest,
            &create_project(floors).package.manifest,
            "main",
        )
        .len()
    };
    assert_eq!(
        [r#""lib": 50"#, r#""lib": 51"#, r#""lib": 49"#, r#""bin": 50"#].map(count_lowered),
        [0, 0, 1, 1]
    );
}

#[test]
fn floors_exclude_test_files() {
    let files = format!(
        "=== lcov.info\n{}=== lib/a_test.dart\nf() {{}}\n=== test/support.dart\nf() {{}}\n",
        format_record("lib/tax.dart", 1)
    );
    assert_eq!(
        check_project(&TestProject::new(r#""lcov": {"floors": {".": 100}}"#, &files)).findings,
        []
    );
}

#[test]
fn execution_count_accepts_any_finite_number() {
    let text = "SF:a\nDA:1,0.5\nDA:2,0.0\nDA:3,-1\nDA:4,1e3\nBRDA:1,0,0,2,x\nBRDA:1,0,f(a,b),0\nend_of_record\n";
    let coverage = &lcov::Tracefile::parse(text).records["a"];
    assert_eq!(coverage.lines, [(1, true), (2, false), (3, false), (4, true)].into());
    assert_eq!(coverage.branches, [((1, 0), true), ((1, 1), false)].into());
    assert_eq!(Coverage::default().count_branches_taken(), 0);
}

#[test]
fn entries_of_other_functions_are_preserved() {
    let probe = Probe { line: 9, name: "p".into() };
    let text = "SF:a\nFN:1,f\nFNDA:0,f\nBRDA:1,0,0,0\nend_of_record\n";
    assert_eq!(remove_probe_entries(text, |_| Some(&probe)), text);
}

#[test]
fn floor_is_compared_to_unrounded_percentage() {
    let files = "=== lcov.info\nSF:lib/tax.dart\nDA:1,1\nDA:2,0\nDA:3,0\nend_of_record\n=== lib/names.dart\nconst a = 1;\n";
    let format_row = |percent: f64| {
        check_project(&TestProject::new(
            &format!(r#""lcov": {{"floors": {{"lib": {percent}}}}}"#),
            files,
        ))
        .notes
        .into_iter()
        .find(|note| note.contains("floor"))
        .unwrap()
    };
    assert_eq!(format_row(33.333), "  ✓ lib: 33.33% (1/3 lines), floor 33.333%");
    assert!(format_row(33.334).starts_with("  ✗"));
}

/// Returns the `DA:` and `BRDA:` entries of lib/tax.dart for pairs of a line and a hit count.
fn format_entries(lines: &[(usize, u8)], branches: &[(usize, u8)]) -> String {
    let lines = lines.iter().map(|(line, hits)| format!("DA:{line},{hits}\n"));
    let branches = branches.iter().map(|(line, hits)| format!("BRDA:{line},0,0,{hits}\n"));
    format!("SF:lib/tax.dart\n{}end_of_record\n", lines.chain(branches).collect::<String>())
}

fn list_findings(gate_text: &str, tracefile: &str) -> Vec<String> {
    summarize_findings(&check_project(&create_project(gate_text, tracefile)).findings)
}

#[track_caller]
fn assert_last_message_contains(gate_text: &str, tracefile: &str, expected: &str) {
    let findings = check_project(&create_project(gate_text, tracefile)).findings;
    assert!(findings.last().unwrap().message.contains(expected), "{gate_text}: {findings:#?}");
}

#[test]
fn function_without_entry_makes_tracefile_stale() {
    let tracefile = format_record("lib/tax.dart", 1);
    let text = "int f() => 1;\nint g() => 2;";
    assert_eq!(list_findings(text, &tracefile), ["coverage-stale lib/tax.dart:2"]);
    assert_last_message_contains(text, &tracefile, "no entry for `g`");
    let TestProject { package, .. } = &create_project(text, &tracefile);
    assert!(!CoverageReport::load(package, "lcov.info").unwrap().is_valid_and_current(package));
    assert_eq!(
        list_findings(&format!("{text} // coverage:ignore-line"), &tracefile),
        ["coverage-ignore lib/tax.dart:2"]
    );
}

#[test]
fn entry_past_last_line_makes_tracefile_stale() {
    let stale = ["coverage-stale lib/tax.dart"];
    let check_entries =
        |lines, branches| list_findings("f() {\n}", &format_entries(lines, branches));
    assert_eq!(check_entries(&[(1, 1), (2, 1)], &[(1, 1)]), [""; 0]);
    assert_eq!(check_entries(&[(1, 1), (3, 1)], &[(1, 1)]), stale);
    assert_eq!(check_entries(&[(1, 1)], &[(1, 1), (3, 1)]), stale);
}

#[test]
fn record_with_different_lines_cannot_hide_gap() {
    let check_merged = |lines| {
        let own = format_entries(&[(1, 1), (3, 0)], &[(1, 1)]);
        list_findings("f() {\n\ng();\n}", &(own + &format_entries(lines, &[])))
    };
    assert_eq!(check_merged(&[(2, 1), (3, 1)]), ["tracefile-invalid lcov.info"]);
    assert_eq!(check_merged(&[(1, 1), (3, 1)]), [""; 0]);
}

#[test]
fn exempt_entries_pass_and_are_counted_in_the_row() {
    let text = "class A {\nA._();\nstatic f(l) {\nfinal [a] = g(l);\n}\n}";
    let format_tracefile =
        |hits| format_entries(&[(2, 0), (3, 1), (4, hits)], &[(2, 0), (3, 1), (4, 0)]);
    let result = check_project(&create_project(text, &format_tracefile(1)));
    assert_eq!(result.findings, []);
    assert_eq!(
        result.notes[1],
        "  ✓ lib/tax.dart: 2/2 lines, 1/1 branches, excluding 3 unreachable or generated"
    );
    assert_eq!(list_findings(text, &format_tracefile(0)), ["line-uncovered lib/tax.dart:4"]);
}

#[test]
fn gap_advice_names_the_cause() {
    let generic = "Add a test that does";
    for (text, expected) in [
        ("f(a) { assert(a,\n'$a'); }", "assert message"),
        ("f(a) {\nassert(a, '$a'); g(); }", generic),
        ("class A { f() {}\nconst A(); }", "without `const`"),
        ("class A { f() => A._();\nA._(); }", "private constructor"),
        ("f() {}\n_g() {}", "`_g` is private and unused"),
        ("f() => '$_g';\n_g() {}", generic),
        ("f() {}\nfinal a = f();", "first read"),
        ("f(a) { switch (a) {\ndefault: g(); } }", "default case is unreachable"),
        ("f(a) { switch (a) { default:\ng(); } }", generic),
        ("f(a) { switch (a) { case 1: return; }\ng(); }", "preceding `switch`"),
        ("const debug = false; f() { if (debug)\ng(); }", "the constant `debug`"),
        ("const debug = false; f(debug) { if (debug)\ng(); }", generic),
    ] {
        assert_last_message_contains(text, &format_entries(&[(1, 1), (2, 0)], &[(1, 1)]), expected);
    }
    let untaken_branch = format_entries(&[(1, 1), (2, 1)], &[(1, 1), (2, 0)]);
    for (statement, expected) in [
        ("final [b] = a.map((x) => x);", "destructuring pattern"),
        ("assert(a, a.map((x) => x));", "assert message"),
        ("assert(a.any((x) => x), 'none');", generic),
    ] {
        assert_last_message_contains(
            &format!("f(a) {{\n{statement}\n}}"),
            &untaken_branch,
            expected,
        );
    }
}

#[test]
fn gate_without_executable_code_needs_no_record() {
    assert_eq!(list_findings("const a = 1;", ""), [""; 0]);
    assert_eq!(list_findings("const a = 1;", &format_record("lib/other.dart", 1)), [""; 0]);
    assert_eq!(list_findings("const a = 1;", "SF:a\n"), ["tracefile-invalid lcov.info:1"]);
}

#[test]
fn missing_record_names_the_cause() {
    let findings = check_project(&create_project("f() {}", "\u{feff}\n")).findings;
    let is_named_empty = |finding: &Finding| finding.message.contains("the tracefile is empty");
    assert_eq!(Vec::from_iter(findings.iter().map(is_named_empty)), [true, true]);
    for (text, expected) in [
        ("export 'a.dart';", "no executable code of its own"),
        ("class A { final a = f(); }", "no coverage counters"),
        ("// coverage:ignore-file\nf() {}", "`coverage:ignore` comment"),
        ("f() {}", "Make sure that its test imports it"),
    ] {
        assert_last_message_contains(text, &format_record("lib/other.dart", 1), expected);
    }
}

#[test]
fn relative_import_of_lib_is_named() {
    let files = "=== test/tax_test.dart\nimport 'help.dart';\n=== lib/shop.dart\nexport 'tax.dart';\n\
                 === test/help.dart\n";
    let advice = "test/help.dart imports lib/shop.dart by a relative path, and coverage counts only \
                  `package:` imports: import 'package:shop/shop.dart' instead";
    for tracefile in [String::new(), format_record("lib/tax.dart", 0)] {
        let add_helper = |uri: &str| format!("{tracefile}{files}export '{uri}';");
        assert_last_message_contains("f() {}", &add_helper("../lib/shop.dart"), advice);
        let result =
            check_project(&create_project("f() {}", &add_helper("package:shop/shop.dart")));
        assert!(!result.findings.last().unwrap().message.contains("relative"));
    }
}

proptest! {
    #![proptest_config(create_seeded_config(500))]

    #[test]
    fn arbitrary_text_parses_and_passes_only_with_closed_record(
        text in "((SF:|DA:|BRDA:|LF:|LH:|FN:|end_of_record)(lib/tax.dart|[-0-9,e. é]{0,9}|9223372036854775807)\r?\n){0,9}"
    ) {
        thread_local!(static PROJECT: TestProject = TestProject::new("", ""));
        let passes = PROJECT.with(|TestProject { package, .. }| {
            let report = CoverageReport::parse(package, "lcov.info", &text);
            let gaps = report.find_gaps(package, "lib/tax.dart", &Source::new("é\n".into()));
            report.collect_findings().is_empty() && gaps.is_empty()
        });
        prop_assert!(!passes || text.contains("SF:lib/tax.dart") && text.contains("end_of_record"));
        let probe = Probe { line: 0, name: String::new() };
        prop_assert!(remove_probe_entries(&text, |_| Some(&probe)).lines().count() <= text.lines().count());
    }
}
