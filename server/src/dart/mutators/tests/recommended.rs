//! The mutators that `Operators::Recommended` adds, and the spacing of all replacements.

use std::process::Command;

use super::{TestPackage, format_mutants, list_untyped_mutants};
use crate::dart::mutators::{Mutant, Operators};

fn list_added_mutants(source: &str) -> Vec<Mutant> {
    let standard_count = list_untyped_mutants(source, Operators::Standard).len();
    list_untyped_mutants(source, Operators::Recommended).split_off(standard_count)
}

#[track_caller]
fn assert_added(mutator: &str, source: &str, expected: &[&str]) {
    assert_eq!(format_mutants(source, &list_added_mutants(source), mutator), expected, "{source}");
}

/// Like [`assert_added`], with `statements` in a function that has the parameters `a` and `b`.
#[track_caller]
fn assert_added_in_body(mutator: &str, statements: &str, expected: &[&str]) {
    assert_added(mutator, &format!("int f(a, b) {{ {statements} }}"), expected);
}

#[test]
fn each_logical_operand_is_forced_to_its_neutral_value() {
    let expected = ["a → true", "b → true", "(c || d) → true", "c → false", "d → false"];
    assert_added_in_body("Logical", "return a && b && (c || d);", &expected);
    assert_added("Logical", "const v = a && b; var w = const [a || b]; f([c = a && b]) {}", &[]);
}

#[test]
fn logical_operand_throws_only_if_its_promotion_is_used() {
    for (operand, replacement) in [
        ("a != null", "(a != null || (throw 'mutant'))"),
        ("!(a is! B)", "(!(a is! B) || (1 == 1 ? throw 'mutant' : false))"),
        ("this._c is B", "(this._c is B || (1 == 1 ? throw 'mutant' : false))"),
        ("a!.d", "(a!.d || true)"),
        ("a == null", "true"),
        ("b != null", "true"),
        ("field != null", "true"),
    ] {
        assert_added_in_body(
            "Logical",
            &format!("return {operand} && g(a, _c, field);"),
            &[&format!("{operand} → {replacement}"), "g(a, _c, field) → true"],
        );
    }
    assert_added_in_body("Logical", "return a == null || a.c;", &["a.c → false"]);
}

#[test]
fn loop_operand_cannot_make_loop_non_terminating() {
    let expected = ["a → (a || (throw 'mutant'))", "b → (b || (throw 'mutant'))"];
    assert_added_in_body("Logical", "while (a && b) ;", &expected);
    assert_added_in_body("Logical", "while (a || b) ;", &["a → false", "b → false"]);
}

#[test]
fn type_test_is_forced_unless_another_mutator_forces_it() {
    let forced = ["a is B → true", "a is B → false"];
    for statement in ["g(a is B);", "return !(a is B);", "switch (a is B) {}", "b == (a is B);"] {
        assert_added_in_body("TypeTest", statement, &forced);
    }
    assert_added_in_body("TypeTest", "if (!(a is B)) ; a is B && b; a is B ? c : d;", &[]);
    assert_added_in_body("TypeTest", "for (; a is B;) ; if (b case _ when a is B) ;", &[]);
}

#[test]
fn if_null_keeps_left_operand_with_non_nullable_type() {
    assert_added_in_body("IfNull", "a ?? 1; a?.c ?? [];", &["a ?? 1 → a!", "a?.c ?? [] → (a?.c)!"]);
    assert_added_in_body("IfNull", "a ?? null; const c = d ?? 1;", &[]);
}

#[test]
fn case_is_removed_only_if_switch_stays_exhaustive() {
    assert_added_in_body(
        "Switch",
        "return switch (a) { B.c => d, _ => e };",
        &["B.c => d, → ", "e → d"],
    );
    assert_added_in_body("Switch", "return switch (a) { B.c => d, B.e => 1 };", &["d → 1"]);
    assert_added_in_body(
        "Switch",
        "switch (a) { case B.c: case B.d: return 1; }",
        &[
            "case B.c: → case B.c: throw 'mutant'; case B.c:",
            "case B.c: case B.d: → case B.d: throw 'mutant'; case B.c: case B.d:",
        ],
    );
    assert_added_in_body("Switch", "switch (a) { case B.c: default: return 1; }", &[]);
}

#[test]
fn nested_patterns_are_mutated() {
    assert_added_in_body(
        "Pattern",
        "if (a case B(c: [== d && != e, ...], f: (g || 1 || h), :var i)) ;",
        &["== d → _", "!= e → _", "g || 1 → 1", "1 || h → 1"],
    );
    assert_added_in_body("Relational", "if (a case {b: (< c, _)?}) ;", &["< → <=", "< → >="]);
    assert_added_in_body("Pattern", "if (a case {b: c}) ;", &["c → _"]);
}

#[test]
fn lazy_operand_throws_only_without_other_mutant() {
    let throwing = "c → (1 == 1 ? throw 'mutant' : c)";
    for statement in [
        "g(() => c);",
        "g(() => () => c);",
        "return a ??= c;",
        "return a.next() ? 1 : c;",
        "return a == null ? c : a.d + 1;",
        "return [for (a in b) c];",
        "return [if (a case d) 1 else ...c];",
    ] {
        assert_added_in_body("Throw", statement, &[throwing]);
    }
    assert_added_in_body("Throw", "g(() => c + 1, () { d(); }); return a ? c : d;", &[]);
    assert_added_in_body("Throw", "const c = d == null ? e : d;", &[]);
}

#[test]
fn assignment_is_removed_unless_required_or_alone() {
    assert_added_in_body("Remove", "a = b; a -= b; a += 1; b = b + 1; { b = a; }", &["a = b; → ;"]);
    assert_added_in_body("Remove", "final c; int d; int? e; c = a; d = a; e = a;", &["e = a; → ;"]);
}

#[test]
fn identity_fast_path_is_not_forced() {
    let source =
        "class A { operator ==(a) => identical(this, a) || b; f(a) => identical(c, a) || d; }";
    assert_added("Logical", source, &["b → false", "identical(c, a) → false", "d → false"]);
}

#[test]
fn hash_code_has_no_bitwise_mutants() {
    assert_added(
        "Bitwise",
        "class A { int get hashCode => a ^ b; int get c => a ^ b; }",
        &["^ → |"],
    );
}

#[test]
fn replacement_never_joins_adjacent_token() {
    for (statement, expected) in [
        ("a*/*c*/b;", "a/ /*c*/b;"),
        ("a*//c\nb;", "a/ //c\nb;"),
        ("a+-b;", "a- -b;"),
        ("return-a;", "return a;"),
        ("return!a;", "return a;"),
        ("return(a)?b:c;", "return true?b:c;"),
        ("a<=<B>[];", "a< <B>[];"),
        ("a!!=b;", "a! ==b;"),
        ("return'a'.b??c;", "return c;"),
    ] {
        let source = format!("f() {{ {statement} }}");
        let mutants = list_untyped_mutants(&source, Operators::All);
        let programs: Vec<_> = mutants.iter().map(|mutant| mutant.apply(&source)).collect();
        assert!(programs.contains(&format!("f() {{ {expected} }}")), "{programs:#?}");
    }
}

const SAMPLE: &str = include_str!("sample/sample.dart");

#[test]
fn sample_mutants_use_static_types_and_compile() {
    let Some(mut package) = TestPackage::new() else { return };
    package.write_file("lib/other.dart", include_str!("sample/other.dart"));
    package.write_file("lib/part.dart", include_str!("sample/part.dart"));
    let [standard, recommended] = [Operators::Standard, Operators::Recommended].map(|operators| {
        package.generate_mutants_with_operators("lib/sample.dart", SAMPLE, operators).unwrap()
    });
    let added = recommended.strip_prefix(&standard[..]).unwrap();
    let formatted = format_mutants(SAMPLE, added, "");
    for expected in [
        "a ?? b → a",
        "offer ?? circle?.radius ?? list → (offer ?? circle?.radius)!",
        "total += value → null",
        "Role.admin → Role.member",
        "other.Color.blue → other.Color.red",
        "Size.large → Size.small",
        ".green → .blue",
    ] {
        assert!(formatted.iter().any(|mutant| mutant == expected), "{expected}: {formatted:#?}");
    }
    let mut main = String::new();
    for (index, mutant) in added.iter().enumerate() {
        package.write_file(&format!("lib/mutant_{index}.dart"), &mutant.apply(SAMPLE));
        main += &format!("import 'mutant_{index}.dart';\n");
    }
    package.write_file("lib/main.dart", &(main + "void main() {}"));
    let output = Command::new(package.sdk.get_program_path("dart"))
        .args(["compile", "kernel", "--no-link-platform"])
        .arg(package.resolve_path("lib/main.dart"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
