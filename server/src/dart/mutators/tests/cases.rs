//! The model-labelled cases, the table in the docs, and generated programs.

use std::collections::BTreeSet;

use proptest::prelude::*;
use serde::Deserialize;

use super::{TestPackage, format_mutants, has_type_queries, list_untyped_mutants};
use crate::dart::mutators::{Mutant, MutantScan, Operators};
use crate::dart::syntax::Syntax;
use crate::testing::create_seeded_config;
use crate::text::{LineIndex, collapse_whitespace};

#[derive(Deserialize)]
struct Case {
    name: String,
    source: String,
    mutants: Vec<ExpectedMutant>,
}

#[derive(Debug, PartialEq, Deserialize)]
struct ExpectedMutant {
    mutator: String,
    original: String,
    replacement: String,
    line: usize,
    column: usize,
}

impl Case {
    fn load_all() -> impl Iterator<Item = Self> {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/mutants.jsonl");
        let text = std::fs::read_to_string(path).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<_>>().into_iter()
    }

    fn assert_mutants(&self, mutants: Vec<Mutant>) {
        let lines = LineIndex::for_report(&self.source);
        let convert_mutant = |Mutant { mutator, range, replacement }| {
            let (start, original) = (lines.to_position(range.start), self.source[range].to_owned());
            ExpectedMutant {
                mutator: mutator.into(),
                original,
                replacement,
                line: start.line,
                column: start.column,
            }
        };
        assert_eq!(
            mutants.into_iter().map(convert_mutant).collect::<Vec<_>>(),
            self.mutants,
            "{}",
            self.name
        );
    }
}

#[test]
fn cases_without_type_queries_match() {
    for case in Case::load_all().filter(|case| !has_type_queries(&case.source)) {
        case.assert_mutants(list_untyped_mutants(&case.source, Operators::Standard));
    }
}

#[test]
fn cases_with_type_queries_match() {
    let Some(mut package) = TestPackage::new() else { return };
    for case in Case::load_all().filter(|case| has_type_queries(&case.source)) {
        case.assert_mutants(package.generate_mutants("lib/sample.dart", &case.source).unwrap());
    }
}

/// The mutator, set, example, original and replacement of each row of the table in the docs.
fn parse_documented_mutators() -> Vec<Vec<String>> {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/mutators.md"));
    let parse_cell = |parse_cell: &str| {
        parse_cell.trim().trim_matches('`').replace("\\|", "|").replace("nothing", "")
    };
    let rows = page.as_deref().unwrap().lines().filter_map(|line| line.strip_prefix("| `"));
    let rows =
        rows.map(|row| row.trim_end_matches('|').split(" | ").map(parse_cell).collect::<Vec<_>>());
    rows.map(|mut cells| {
        cells.remove(2);
        cells
    })
    .collect()
}

#[test]
fn docs_list_every_mutator() {
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/server/src/dart/mutators");
    let name = regex::Regex::new(r#""((?:[A-Z][a-z]+){2,})""#).unwrap();
    let mut in_code = BTreeSet::new();
    for entry in std::fs::read_dir(directory).unwrap() {
        let text = std::fs::read_to_string(entry.unwrap().path()).unwrap_or_default();
        let code = text.split("#[cfg(test)]").next().unwrap();
        in_code.extend(name.captures_iter(code).map(|captures| captures[1].to_owned()));
    }
    for dart_type in ["BigInt", "DateTime", "FutureOr", "InvalidType", "MapEntry", "RegExp"] {
        in_code.remove(dart_type);
    }
    assert_eq!(
        in_code,
        parse_documented_mutators().into_iter().map(|mut row| row.remove(0)).collect()
    );
}

#[test]
fn docs_examples_produce_documented_mutants() {
    let Some(mut package) = TestPackage::new() else { return };
    for row in parse_documented_mutators() {
        let [mutator, set, example, original, replacement] = &row[..] else { panic!("{row:?}") };
        let is_declaration =
            ["const", "enum", "int? f", "void f"].iter().any(|start| example.starts_with(start));
        let source = match is_declaration {
            true => example.clone(),
            false => format!("f(a, b, String s) async {{ for (;;) {{ {example} ; }} }}"),
        };
        let mut has_mutant = |operators| {
            let mutants =
                package.generate_mutants_with_operators("lib/sample.dart", &source, operators);
            format_mutants(&source, &mutants.unwrap(), mutator)
                .contains(&format!("{original} → {replacement}"))
        };
        assert_eq!(
            [Operators::Standard, Operators::Recommended, Operators::All].map(&mut has_mutant),
            [set == "standard", set != "all", true],
            "{row:?}"
        );
    }
}

/// Selects one of `templates`, and replaces each `#` in it with a value from `inner`.
fn fill_templates(
    templates: &'static [&str],
    inner: BoxedStrategy<String>,
) -> BoxedStrategy<String> {
    (prop::sample::select(templates), prop::collection::vec(inner, 3))
        .prop_map(|(template, fragments)| {
            fragments
                .iter()
                .fold(template.to_owned(), |text, fragment| text.replacen('#', fragment, 1))
        })
        .boxed()
}

fn generate_expression() -> BoxedStrategy<String> {
    const ATOMS: &[&str] = &[
        "a",
        "this",
        "null",
        "true",
        "0",
        "0xFF",
        "0.25",
        "1e3",
        "''",
        "'é😀'",
        "r\"\\\" 'b'",
        "b++",
        "--b",
        "f()",
        "a?.b",
        "a?[0]",
        "a!",
        "const []",
    ];
    const COMPOUND_TEMPLATES: &[&str] = &[
        "# + # * #",
        "# ~/ /* c */ #",
        "# - #",
        "(# < #)",
        "(# == null || # != #)",
        "(# && #)",
        "(# ?? # ?? #)",
        "(# is int ? # : #)",
        "!(#)",
        "-(#)",
        "await f(#,\n n: #)",
        "(a += #)",
        "(a..b ??= #)",
        "'${#}'",
        "[#, if (#) # else 1]",
        "[for (; #;) #]",
        "[(#) ? [#] : [#]]",
        "{(#): #}",
        "((x) => #)",
        "(# & # << #)",
        "(a?..b(#)..c = #)",
        "[if (# case > b && < c || B(d: e)) #, #]",
        "switch (#) { < 0 || -1 when (#) => #, _ => 0 }",
    ];
    let atom = prop::sample::select(ATOMS).prop_map(str::to_owned);
    atom.prop_recursive(3, 12, 3, |inner| fill_templates(COMPOUND_TEMPLATES, inner)).boxed()
}

fn generate_program() -> impl Strategy<Value = String> {
    const SIMPLE_TEMPLATES: &[&str] = &[
        "f(#);",
        "return #;",
        "throw #;",
        "var v = #;",
        "a = #; b ??= #;",
        "break;",
        "continue;",
        "assert(#);",
        "if (# == null) return #; if (#) break;",
        "do {} while (#);",
    ];
    const NESTED_TEMPLATES: &[&str] = &[
        "{ # // c\n # }",
        "if (a is int) { # } else { # }",
        "if (a == null) { # return 1; }",
        "while (a != null) { # }",
        "try { # } catch (e) { # }",
        "switch (a) { case 1: # default: # }",
        "switch (a) { case b: case c || d: # case e: # }",
        "if (a case int b) #",
        "int? g() { for (;;) { # } }",
    ];
    let statement =
        fill_templates(SIMPLE_TEMPLATES, generate_expression())
            .prop_recursive(3, 8, 3, |inner| fill_templates(NESTED_TEMPLATES, inner));
    statement.prop_map(|inner| {
        format!("\u{feff}Future<int?> f() async {{\r\n for (;;) {{ {inner} }} }}")
    })
}

proptest! {
    #![proptest_config(create_seeded_config(128))]

    #[test]
    fn every_mutant_parses(source in generate_program()) {
        for mutant in list_untyped_mutants(&source, Operators::All) {
            prop_assert_eq!(Syntax::parse(&mutant.apply(&source)).collect_errors(), [], "{:?}", mutant);
        }
    }

    #[test]
    fn larger_sets_keep_keys_and_occurrences_and_add_unique_programs(source in generate_program()) {
        let [standard, recommended, all] = [Operators::Standard, Operators::Recommended, Operators::All]
            .map(|operators| list_untyped_mutants(&source, operators));
        let added = recommended.strip_prefix(&standard[..]).unwrap();
        let extended = all.strip_prefix(&standard[..]).unwrap().strip_suffix(added).unwrap();
        let build_key = |mutant: &Mutant| {
            (mutant.mutator, [&source[mutant.range.clone()], &mutant.replacement].map(collapse_whitespace))
        };
        let mut earlier_keys: BTreeSet<_> = standard.iter().map(build_key).collect();
        for group in [extended, added] {
            let mut programs: BTreeSet<_> = standard.iter().map(|mutant| mutant.apply(&source)).collect();
            for mutant in group {
                prop_assert!(!earlier_keys.contains(&build_key(mutant)) && programs.insert(mutant.apply(&source)));
            }
            earlier_keys.extend(group.iter().map(build_key));
        }
    }

    #[test]
    fn malformed_programs_do_not_panic(source in generate_program(), bounds in any::<[prop::sample::Index; 2]>()) {
        let [start, end] = bounds.map(|bound| source.floor_char_boundary(bound.index(source.len())));
        let malformed = [&source[..start], &source[end..]].concat();
        _ = MutantScan::new(&malformed, Operators::All).map(|scan| scan.build_type_probe());
    }
}
