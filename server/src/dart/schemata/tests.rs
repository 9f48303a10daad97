use super::*;
use crate::dart::clock::ClockUse;
use crate::dart::mutators::{Mutant, MutantScan, Operators};
use crate::dart::syntax::Syntax;
use crate::text::apply_edits;

const SAMPLE: &str = "/// Doc.\nlibrary;\nconst limit = 3;\nfinal table = {'a': 1 + limit};\n\
    class A {\n  A(int a, {int c = 7}) : b = a + 1 { f(); }\n  const A.fixed() : b = 8;\n\
    A get self => this;\n  bool get t => true;\n\
    set x(int v) => b = v + 1;\n  g([d = 9]) async => d ?? -b;\n  int sum(int n) {\n    var s = 0;\n\
    while (n > 0) { for (;;) s += n--; }\n    return [for (var i = 0; i < s; i++) i][0];\n  }\n}\n";

pub fn scan_with_probes(text: &str) -> Schema {
    let options =
        SchemaOptions { has_probes: true, trap_location: Some("a.dart"), ..Default::default() };
    scan_file(text, options, &ClockUse::from_source(text))
}

/// The instrumented `text` without its import, function probes and prefixes.
pub fn render_rewrites(text: &str) -> String {
    let (schema, options) = (scan_with_probes(text), RenderOptions::default());
    let edits = Renderer::new(&schema, &options, "p.dart", false).build_edits(None);
    apply_edits(text, edits)
        .replace("import 'p.dart' as $dartGates;", "")
        .replace("$dartGates.", "")
}

fn list_mutants(text: &str) -> Vec<Mutant> {
    MutantScan::new(text, Operators::All).unwrap().resolve_mutants(&[]).unwrap().mutants
}

#[test]
fn copies_parse_and_errors_map_to_their_mutant() {
    let (schema, mutants) = (scan_with_probes(SAMPLE), list_mutants(SAMPLE));
    let (inside, outside): (Vec<_>, Vec<_>) = mutants
        .iter()
        .enumerate()
        .partition(|(_, it)| schema.place_mutant(it).selector_probe.is_some());
    let originals: std::collections::BTreeSet<_> =
        outside.iter().map(|(_, mutant)| &SAMPLE[mutant.range.clone()]).collect();
    assert_eq!(originals, ["7", "8", "9"].into());

    let coverage_probes = mutants.iter().filter_map(|it| schema.place_mutant(it).coverage_probe);
    let options = RenderOptions {
        coverage_probes: coverage_probes.collect(),
        variable_constants: [0].into(),
        ..RenderOptions::default()
    };
    let create_renderer = || Renderer::new(&schema, &options, "p.dart", true);
    let instrumented = create_renderer().generate_schemata(&inside);
    assert_eq!(Syntax::parse(&instrumented.text).collect_errors(), [], "{}", instrumented.text);
    let (mutant_index, _) = inside.iter().find(|(_, mutant)| mutant.replacement == "-=").unwrap();
    assert_eq!(
        instrumented.find_error_origin(instrumented.text.find("-=").unwrap()),
        Some(ErrorOrigin::Mutant(*mutant_index))
    );
    for mutant in &mutants {
        let text = apply_edits(SAMPLE, create_renderer().build_edits(Some(mutant)));
        assert_eq!(Syntax::parse(&text).collect_errors(), [], "{text}");
    }
}

#[test]
fn coverage_probe_is_that_of_innermost_conditional_code() {
    let text =
        "f(a, {b = 1}) { g(2); if (a && h(3)) return a ? 4 : () => 5; const c = a ? 6 : 0; }";
    let schema = scan_with_probes(text);
    let find_region = |literal: &str| {
        let start = text.find(literal).unwrap();
        let mutant = Mutant { mutator: "", range: start..start + 1, replacement: "0".into() };
        &text[schema.regions[schema.place_mutant(&mutant).coverage_probe.unwrap()].range.clone()]
    };
    assert_eq!(
        ["1", "2", "3", "4", "5", "6"].map(find_region),
        [&text[14..], "g(2);", "h(3)", "4", "5", "const c = a ? 6 : 0;"]
    );
}

#[test]
fn added_else_branch_is_covered_with_its_if_statement() {
    let text = "f(a) { if (a) return 0; }";
    let range = text.find("return").unwrap()..text.len() - 2;
    let mutant = Mutant { mutator: "", range, replacement: "return 0; else return 0;".into() };
    let schema = scan_with_probes(text);
    let probe = schema.place_mutant(&mutant).coverage_probe.unwrap();
    assert_eq!(&text[schema.regions[probe].range.clone()], "if (a) return 0;");
}

#[test]
fn constant_references_exclude_declared_names() {
    let text = "const a = '$b'; @c f({d = e}) { switch (g) { case h || >= n: const [i]; } }\n\
                class A { const A(); final j = k; static final l = m; }";
    let mut names = Vec::from_iter(scan_with_probes(text).constant_references);
    names.retain(|name| name != "A");
    names.sort();
    assert_eq!(names, ["b", "c", "e", "h", "i", "k", "n"]);
}

#[test]
fn trap_precedes_statement_that_uses_api() {
    assert_eq!(
        render_rewrites("f(Process p) { if (a) io.Process.run(); Platform.isLinux; }"),
        "f(Process p) { if (a) { trap('Process', 'a.dart'); io.Process.run(); } Platform.isLinux; }"
    );
    for text in ["typedef P = Process;", "f({run = Process.run}) {}"] {
        assert_eq!(scan_with_probes(text).untrapped_api, Some("Process"), "{text}");
    }
}

#[test]
fn clock_reads_are_redirected() {
    assert_eq!(
        render_rewrites("f() => '${DateTime.now().day}${Stopwatch()..start()}' + DateTime . now;"),
        "f() => '${VirtualDateTime.now().day}${createVirtualStopwatch()..start()}' + \
         VirtualDateTime . now;"
    );
}

#[test]
fn only_numeric_comparisons_in_loops_are_observed() {
    let text = "f(a, q) { if (a < 0) count++; while (a != null && a < 9) { const c = 1 < 2; \
                if (q.isEmpty || a == .zero) break; } }";
    assert_eq!(
        render_rewrites(text).split_once("; ").unwrap().1,
        "while (a != null &&  observeLeft(1, a) <  observeRight(1, true, 9)) { countIteration(); \
         { const c = 1 < 2; if ( observeLength(3, false, q).isEmpty || a == .zero) break; } } }"
    );
}
