//! Anchored allowances under edits. In a source, each ` > ` has a surviving mutant, and ` ≫ ` is
//! the ` > ` that the entry is for.

use serde_json::{Value, json};

use super::allowances::apply_allowances;
use super::located::{LocatedMutant, locate_generated_mutants};
use super::report::Status;
use crate::dart::mutators::tests::list_untyped_mutants;
use crate::dart::mutators::{Mutant, Operators};
use crate::finding::{AllowanceList, Code, Finding, Subject};
use crate::manifest::Manifest;
use crate::text::apply_edits;

const LIST: AllowanceList = AllowanceList::EquivalentMutants;

fn locate_survivors(text: &str, mutants: &[Mutant]) -> Vec<LocatedMutant> {
    let mut located = locate_generated_mutants("a.dart", text, mutants);
    located.iter_mut().for_each(|mutant| mutant.reported.status = Status::Survived);
    located
}

/// Returns the text, its mutants, and the index of the marked one.
fn parse_source(source: &str) -> (String, Vec<LocatedMutant>, Option<usize>) {
    let text = source.replace('≫', ">");
    let create_mutant = |(offset, _): (usize, _)| Mutant {
        mutator: "M",
        range: offset + 1..offset + 2,
        replacement: ">=".into(),
    };
    let mutants: Vec<_> = text.match_indices(" > ").map(create_mutant).collect();
    let marked = mutants.iter().position(|mutant| source.find('≫') == Some(mutant.range.start));
    let located = locate_survivors(&text, &mutants);
    (text, located, marked)
}

fn create_entry(source: &str) -> Value {
    let (_, mutants, marked) = parse_source(source);
    mutants[marked.unwrap()].to_subject(LIST).unwrap().to_allowance_json("equal at the bound")
}

fn create_manifest(entries: &[Value]) -> Manifest {
    let gate = json!({"path": "a.dart", "decides": "a", "impact": "b", LIST.as_key(): entries});
    let manifest = Manifest::parse(&format!("{:#}", json!({"gates": [gate]}))).unwrap();
    assert_eq!(manifest.collect_findings(), []);
    manifest
}

/// Asserts that `manifest` allows the marked mutant of `source` and no other.
#[track_caller]
fn check_source(manifest: &Manifest, source: &str) -> Vec<Finding> {
    let (text, mut mutants, marked) = parse_source(source);
    let gate = &manifest.gates[0];
    let findings = apply_allowances(gate, &text, &mut mutants, &[]);
    for (index, mutant) in mutants.iter().enumerate() {
        assert_eq!(mutant.is_allowed, marked == Some(index), "{index} in {source}: {findings:?}");
        assert_eq!(mutant.matches_allowance(&gate.allowances[0]), mutant.is_allowed, "{source}");
    }
    findings
}

#[test]
fn entry_follows_its_expression() {
    for (old, new) in [
        ("f() => a ≫ b;", "g() => a > b; f() { g(); return a ≫ b; }"),
        ("f() { g(a ≫ b); g(a > c); }", "f() { g(a > c); if (d) { g(a ≫ b); } }"),
        ("f() => a > b == a ≫ b;", "f() => a > b ==\n a ≫ b; g() => a > b == a > b;"),
        (
            "class A { f() => a ≫ b; } class B { f() => a > b; }",
            "class B { f() => a > b; } class A { f() => a ≫ b; }",
        ),
        (
            "get x { g(a > b); } set x(v) { g(a ≫ b); }",
            "set x(v) { g(a ≫ b); } get x { g(a > b); }",
        ),
        (
            "extension on A { f() => a ≫ b; } extension on B { f() => a > b; }",
            "extension on B { f() => a > b; } extension on A { f() => a ≫ b; }",
        ),
        (
            "f() { g(() { return a ≫ b; }); h(() { return a > b; }); }",
            "f() { h(() { return a > b; }); g(() { i(); return a ≫ b; }); }",
        ),
        (
            "f() => switch (x) { 1 => a ≫ b, 2 => a > b };",
            "f() => switch (x) { 3 => a > b, 2 => a > b, 1 => a ≫ b };",
        ),
        (
            "f() { if (x) g(a ≫ b); if (y) g(a > b); }",
            "f() { g(a > b); if (y) g(a > b); if (x) g(a ≫ b); }",
        ),
        ("f() { if (a ≫ b) g(); if (a > b) h(); }", "f() { if (a > b) h(); if (a ≫ b) g(); }"),
        ("f() { if (a > b) g(); if (a ≫ b) h(); }", "f() { if (a ≫ b) h(); }"),
        (
            "f() { x(); g(a > b); y(); g(a ≫ b); z(); }",
            "f() { w(); x(); g(a > b); y(); w(); g(a ≫ b); z(); }",
        ),
        ("f() { g(a > b); g(a ≫ b); g(a > b); }", "f() {\n g(a > b);\n g(a ≫ b);\n g(a > b); }"),
    ] {
        let manifest = create_manifest(&[create_entry(old)]);
        assert_eq!(check_source(&manifest, old), []);
        assert_eq!(check_source(&manifest, new), []);
    }
}

#[test]
fn entry_never_allows_another_expression() {
    use Code::{AllowanceAmbiguous as Ambiguous, AllowanceStale as Stale};
    for (old, new, expected) in [
        ("f() => a ≫ b;", "f() => 0; g() => a > b;", Stale),
        ("f() { if (x) g(a ≫ b); }", "f() { if (x) g(0); if (y) g(a > b); }", Stale),
        ("f() => a ≫ b;", "f() => a > c;", Stale),
        ("f() => a ≫ b ? a : b;", "f() => a > b ? b : a;", Stale),
        ("f() { g(() { return a ≫ b; }); }", "f() { h(() { return a > b; }); }", Stale),
        ("f() { if (x) g(a ≫ b); else g(a > b); }", "f() { if (x) h(); else g(a > b); }", Stale),
        ("f() { if (a ≫ b) g(); if (a > b) h(); }", "f() { if (a > b) h(); }", Stale),
        ("f() { g(a ≫ b); }", "f() { g(a > b); x(); g(a > b); }", Ambiguous),
        ("f() { g(a ≫ b); x(); g(a > b); }", "f() { x(); g(a > b); }", Ambiguous),
        ("f() { g(a > b); x(); g(a ≫ b); }", "f() { x(); g(a > b); y(); g(a > b); }", Ambiguous),
        (
            "f() { x(); g(a ≫ b); y(); g(a > b); }",
            "f() { y(); g(a > b); x(); g(a > b); }",
            Ambiguous,
        ),
    ] {
        let findings = check_source(&create_manifest(&[create_entry(old)]), new);
        assert_eq!(Vec::from_iter(findings.iter().map(|f| f.code)), [expected], "{new}");
    }
}

#[test]
fn anchor_wins_over_occurrence() {
    let source = "f() => a > b; g() => c ≫ d;";
    let mut entry = create_entry(source);
    entry["occurrence"] = 1.into();
    assert_eq!(check_source(&create_manifest(&[entry]), source), []);
}

#[test]
fn every_entry_survives_formatting() {
    let old = "class A { int f(int a,{int b=1}){ if(a>b&&g(a,b)){h('x${a+1}',[1,2]);return -1;} \
               for(var i=0;i<a;i++){b+=i*2;} return a>0?g(a,b):xs.where((x){return x>b;}).length;} }";
    let new = old.replace(',', ", // it's a (comment\r\n").replace("b)", "b,\r\n)");
    let new = new.replace(";", "; /* c */\n").replace("2]", "2,]").replace("a+1", "a + 1");
    let [old_mutants, new_mutants] =
        [old, &new].map(|text| locate_survivors(text, &list_untyped_mutants(text, Operators::All)));
    assert!(old_mutants.len() > 30);
    for (written_for, text, mut mutants) in [
        (&old_mutants, new.as_str(), new_mutants.clone()),
        (&new_mutants, old, old_mutants.clone()),
    ] {
        let entries =
            written_for.iter().map(|m| m.to_subject(LIST).unwrap().to_allowance_json("r"));
        let manifest = create_manifest(&entries.collect::<Vec<_>>());
        assert_eq!(apply_allowances(&manifest.gates[0], text, &mut mutants, &[]), []);
        assert!(mutants.iter().all(|mutant| mutant.is_allowed));
    }
}

#[test]
fn finding_names_likely_mutant_and_its_fix_keeps_reason() {
    let old = "f() => cents ≫ cap ? cap : cents;";
    for new in [
        "g() => x > y;\nf() { h(x > 0);\nreturn amount ≫ cap ? cap : amount; }",
        "g() => x > y;\n\nrenamed() => cents ≫ cap ? cap : cents;",
    ] {
        let manifest = create_manifest(&[create_entry(old)]);
        let finding = check_source(&manifest, &new.replace('≫', ">")).remove(0);
        assert!(finding.message.contains("The likely new mutant is a.dart:3:"), "{finding:?}");
        let Subject::Allowance { targets, .. } = finding.subject else { panic!("{finding:?}") };
        let edits = manifest.anchor_allowance("a.dart", 0, &targets[0].1).unwrap();
        assert_eq!(apply_edits(&manifest.text, edits), create_manifest(&[create_entry(new)]).text);
    }
    let unrelated = check_source(&create_manifest(&[create_entry(old)]), "g() => x > y;");
    assert!(unrelated[0].message.ends_with("in f. Remove it"), "{unrelated:?}");
}
