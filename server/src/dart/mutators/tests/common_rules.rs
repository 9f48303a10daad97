//! Rules for all mutators: the nodes that are visited, the order of mutants, and syntax errors.

use super::{assert_body_mutants, assert_mutants, list_untyped_mutants};
use crate::dart::mutators::{MutantScan, Operators, is_generated};

#[test]
fn directives_annotations_assertions_and_comments_are_skipped() {
    let source = "@A(1) library a; import 'a' if (b == 'c') 'd'; export 'e'; part 'f';
        /// [1 + 2]
        class A { A(@B('x') a) : assert(a > 1, 'm'); @C([true]) int f() { assert(() { g(); }()); } }";
    assert_mutants("", source, &[]);
    assert_mutants("", "part of 'a.dart'; /* 'a' */", &[]);
}

#[test]
fn all_other_expressions_are_visited() {
    let source = "enum E { a(true) } const c = true;
        class A { A([b = true]) : c = true, super(true); A.b() : this(true); }
        f(x) => switch (x) { true when true => '${true}', const (true) => {true: (true,)} };";
    assert_mutants("Boolean", source, &["true → false"; 12]);
}

#[test]
fn pattern_operators_are_not_mutated() {
    let patterns = "case > a && < b || == c || d: case [a, b]: case != null && a: case {a: _}:";
    assert_body_mutants("", &format!("switch (x) {{ {patterns} }}"), &[]);
    assert_body_mutants("", "var [a, b] = c; [a, b] = c; List<List<int>> d = e<int, int>(f);", &[]);
    assert_mutants("", "class A { operator +(a); operator <(a); operator -(); get s => #+; }", &[]);
    assert_body_mutants(
        "",
        "if (x case -3 || 'a' || const [a] || < a + b) ;",
        &["-3 → 3", "'a' → ''", "[a] → []", "+ → -", "3 → 4", "3 → 2"],
    );
}

#[test]
fn replacements_are_verbatim_and_spans_end_at_tokens() {
    let expected = ["a /*b*/ ?? f(/*c*/\r\n d) → f(/*c*/\r\n d)"];
    assert_mutants("", "\u{feff}var v = /*a*/ a /*b*/ ?? f(/*c*/\r\n d) /*e*/;", &expected);
    assert_body_mutants(
        "Conditional",
        "if (/*a*/ a /*b*/) ; while (/*c*/ b /*d*/) ;",
        &["a → true", "a → false", "b → false"],
    );
}

#[test]
fn equal_offsets_keep_the_outer_node_first() {
    let expected = ["!a ? b : c → true", "!a ? b : c → false", "!a → true", "!a → false", "!a → a"];
    assert_body_mutants("", "if (!a ? b : c) ;", &expected);
    assert_mutants("", "int? f() => 1;", &["1 → null", "1 → 2", "1 → 0"]);
    assert_body_mutants("", "return 1 + a;", &["+ → -", "1 → 2", "1 → 0"]);
}

#[test]
fn syntax_error_reports_line_number() {
    for invalid in ["a b c;", "a == b == c;", "a < b < c;", "try {}", "break;", "continue;"] {
        let error = MutantScan::new(&format!("f() {{\n{invalid}\n}}"), Operators::Standard).err();
        assert!(error.expect(invalid).to_string().starts_with("syntax error in line 2: "));
    }
    assert_body_mutants(
        "",
        "a: { break a; } switch (a) { case b: continue c; c: case d: break; }",
        &["{ break a; } → {}"],
    );
}

#[test]
fn conditional_in_collection_is_not_parsed_as_map_entry() {
    let forced = ["a → true", "a → false", "[b] → []", "[c] → []"];
    assert_mutants("", "var v = {a ? [b] : [c]};", &forced);
    assert_mutants(
        "",
        "var v = [a ? [b] : [c]];",
        &[&["[a ? [b] : [c]] → []"], &forced[..]].concat(),
    );
    assert_mutants(
        "Array",
        "var v = {a ? [{b ? [c] : d}] : e};",
        &["[{b ? [c] : d}] → []", "[c] → []"],
    );
    assert_mutants(
        "Conditional",
        "var v = {if (true) a && b ? [c].d : e};",
        &["a && b → true", "a && b → false"],
    );
    assert_mutants(
        "",
        "var v = {a as bool ? -b : c};",
        &["a as bool → true", "a as bool → false", "-b → b"],
    );
    assert_mutants(
        "Array",
        "var v = {b ? [c] : d ? [e] : f, () => a ? [g] : h};",
        &["[c] → []", "[e] → []", "[g] → []"],
    );
    assert_mutants("Branch", "var v = {a is B ? <C>[d] : e};", &["<C>[d] → e", "e → <C>[d]"]);
    assert_mutants("Array", "var v = {a?[0] == b ? [c] : d};", &["[c] → []"]);
    assert_mutants("Branch", "var v = {a is B ? -b : c};", &["-b → c", "c → -b"]);
    assert_mutants(
        "",
        "var v = {(a?[b]): c, f(a?[b]): c, d[a?[b]]: c, e: a?[b], '${a?[b]}'.f: c};",
        &["'${a?[b]}' → ''"],
    );
}

#[test]
fn generic_super_call_is_not_parsed_as_comparison() {
    assert_mutants(
        "Equality",
        "class A { f() => [super<int, int>(a), super<int>(a), super < a]; }",
        &["< → <=", "< → >="],
    );
    assert_mutants(
        "Block",
        "f() async * { a; } g() sync * { b; }",
        &["{ a; } → {}", "{ b; } → {}"],
    );
}

#[test]
fn deep_trees_do_not_overflow_2_mib_stack() {
    let sources = [
        format!("var v = {}a{};", "[".repeat(1_900), "]".repeat(1_900)),
        format!("var v = a{};", " + 1".repeat(1_900)),
        format!("var v = a{};", ".first".repeat(300)),
        format!("f() {{ if (a is B) {}return;{} }}", "{".repeat(1_900), "}".repeat(1_900)),
    ];
    let count_mutants =
        move || sources.map(|source| list_untyped_mutants(&source, Operators::All).len());
    let counts =
        std::thread::Builder::new().stack_size(2 << 20).spawn(count_mutants).unwrap().join();
    assert_eq!(counts.unwrap()[..2], [1_900, 9_500]);
}

#[test]
fn is_generated_matches_file_suffix() {
    assert!(
        ["a.g.dart", "a.freezed.dart", "a.gr.dart", "a.mocks.dart"].into_iter().all(is_generated)
    );
    assert!(!is_generated("lib/a.g.dart/dog.dart"));
}
