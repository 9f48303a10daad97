use std::collections::BTreeSet;

use super::*;

/// Asserts that `select_lines` returns exactly the lines of `text` that end with `// !`.
#[track_caller]
fn assert_marked_lines(text: &str, select_lines: impl Fn(CoverageModel) -> BTreeSet<usize>) {
    assert_eq!(Syntax::parse(text).collect_errors(), [], "{text}");
    let lines = (1..).zip(text.lines());
    let expected = lines.filter(|(_, line)| line.ends_with("// !")).map(|(line, _)| line).collect();
    assert_eq!(select_lines(build_coverage_model(text)), expected, "{text}");
}

#[track_caller]
fn assert_unreachable_lines(text: &str) {
    assert_marked_lines(text, |model| model.unreachable_lines);
}

#[track_caller]
fn assert_hidden_branch_lines(body: &str) {
    assert_marked_lines(&format!("f() {{\n{body}\n}}"), |model| model.hidden_branch_lines);
}

#[test]
fn private_constructor_without_reference_is_unreachable() {
    assert_unreachable_lines(
        "class A {
           /// See [A._].
           const A._(); // !
         }
         class B {
           B._() { // !
             throw 1; // !
           } // !
         }
         class C {
           C._();
           static final c = C._();
         }",
    );
}

#[test]
fn private_constructor_with_possible_reference_is_reachable() {
    for other_code in [
        "final a = A._();",
        "const a = const A._();",
        "final a = A<int>._();",
        "final a = A._;",
        "final a = '${A._()}';",
        "A f() => ._();",
        "class B extends A { B() : super._(); }",
        "class B { factory B() = A._; }",
        "typedef B = A; final b = B._();",
        "class B = A with M; final b = B._();",
    ] {
        assert_unreachable_lines(&format!("class A {{\nconst A._();\n}}\n{other_code}"));
    }
    assert_unreachable_lines("class A {\nA._();\nA() : this._();\n}");
    assert_unreachable_lines("part 'a.g.dart';\nclass A {\nA._();\n}");
    assert_unreachable_lines("part of 'b.dart';\nclass A {\nA._();\n}");
    assert_unreachable_lines("class A {\nA.named();\n_method() {}\n}\nclass _B {\n_B();\n}");
}

#[test]
fn line_shared_with_other_code_is_reachable() {
    assert_unreachable_lines("class A {\nA._(); static f() => 1;\n}");
    assert_unreachable_lines("class A {\nstatic f() => 1; A._();\n}");
    assert_unreachable_lines("f(bool b) => switch (b) {\ntrue => 1,\nfalse => 2, _ => 3,\n};");
}

#[test]
fn external_declaration_has_no_reachable_code() {
    assert_unreachable_lines(
        "external int f(); // !\nclass A {\nexternal int get g; // !\nint h() => 1;\n}",
    );
}

const PLAN: &str = "enum Plan { free, paid }\n";

#[test]
fn case_after_exhaustive_cases_is_unreachable() {
    assert_unreachable_lines(&format!(
        "{PLAN}f(Plan plan) {{
           switch (plan) {{
             case Plan.free:
             case .paid:
               break;
             default: // !
               throw 1; // !
           }}
           return 1;
         }}
         class A {{
           final Plan plan;
           g() => switch (plan) {{
             Plan.free || Plan.paid => 1,
             _ => 2, // !
           }};
         }}
         enum Side {{
           left, right;
           h() => switch (this) {{
             left => 1,
             right => 2,
             _ => 3, // !
           }};
         }}
         i() {{
           final bool flag = j();
           switch (flag) {{
             case true: return 1;
             case false: throw 2;
           }}
           throw 3; // !
         }}"
    ));
}

#[test]
fn default_is_reachable_unless_every_value_provably_matches_earlier() {
    let exhaustive = "case Plan.free: return 1;\ncase Plan.paid: return 2;";
    for (parameter, prelude, cases) in [
        ("Plan? plan", "", exhaustive),
        ("Object plan", "", exhaustive),
        ("plan", "", exhaustive),
        ("Plan plan()", "", exhaustive),
        ("g(Plan plan)", "", exhaustive),
        ("other.Plan plan", "", exhaustive),
        ("Plan plan", "for (final plan in all)", exhaustive),
        ("Plan plan", "if (x case Object plan)", exhaustive),
        ("", "{ Plan plan = x; }", exhaustive),
        ("", "g((Plan plan) => 1);", exhaustive),
        ("Plan plan", "", "case Plan.free: return 1;"),
        ("Plan plan", "", "case Plan.free: return 1;\ncase Plan.paid when x: return 2;"),
        ("Plan plan", "", "case Plan.free && Plan.paid: return 1;"),
        ("Plan plan", "", "case Plan.free: return 1;\ncase Other.paid: return 2;"),
        ("Plan plan", "", "case Plan.free: return 1;\ncase paid: return 2;"),
        ("Plan plan", "", "case Plan.free: return 1;\ncase Plan.paid:"),
        ("Plan plan", "", "case Plan.free: return 1;\ncase Plan.paid: continue other;\nother:"),
    ] {
        assert_unreachable_lines(&format!(
            "{PLAN}f({parameter}) {{\n{prelude} switch (plan) {{\n{cases}\ndefault:\ng();\n}}\n}}"
        ));
    }
}

#[test]
fn statement_after_switch_is_reachable_unless_every_case_exits() {
    for last_case in [
        "",
        "case Plan.paid:",
        "case Plan.paid: g();",
        "case Plan.paid: if (x) return 2;",
        "case Plan.paid: if (x) break; return 2;",
    ] {
        assert_unreachable_lines(&format!(
            "{PLAN}f(Plan plan) {{\nswitch (plan) {{\ncase Plan.free: return 1;\n{last_case}\n}}\ng();\n}}"
        ));
    }
}

#[test]
fn destructuring_pattern_has_hidden_branch() {
    assert_hidden_branch_lines(
        "final [_, a] = g(); // !
         final {'b': b} = // !
             g();
         [c, d] = g(); // !
         return [
           for (final [e] in g()) e, // !
         ];",
    );
}

#[test]
fn pattern_that_shares_line_with_user_branch_is_not_exempt() {
    for body in [
        "if (x) { final [a] = g(); }",
        "if (x)\n[a] = g();",
        "if (x) g();\nelse\n[a] = g();",
        "for (final [a] in g()) {\n}",
        "final [a] = g((x) => x);",
        "final [a] = [if (x) 1];",
        "final [a] = [...?x];",
        "final [a] = [?x];",
        "final [a] = switch (x) { _ => [] };",
        "switch (x) {\ncase 1: final [a] = g();\n}",
        "try {\n} catch (_) { final [a] = g();\n}",
        "if (x case [_]) {\n}",
    ] {
        assert_hidden_branch_lines(body);
    }
}

#[test]
fn functions_are_those_that_always_have_entries() {
    let model = build_coverage_model(
        "f() { local() {} return; dead() {} }
         int get g => 1;
         final closure = () => 1;
         external e();
         abstract class A {
           A._();
           A.named();
           factory A.create() => A._();
           factory A.redirect() = B;
           abstractMethod();
           untyped() {}
           operator +(a) => 1;
           final field = g;
         }
         abstract class _B { _B(); }
         enum E { a; const E(); static s() {} }
         extension type Id(int v) { Id.zero() : v = 0; set x(a) {} }
         mixin M { m() {} }",
    );
    let names: Vec<_> = model.functions.iter().map(|function| function.name.as_str()).collect();
    assert_eq!(
        names,
        [
            "f",
            "local",
            "g",
            "closure",
            "A.named",
            "A.create",
            "untyped",
            "operator +",
            "s",
            "x",
            "m"
        ]
    );
}

#[test]
fn code_kind_is_none_only_without_runtime_code() {
    for (text, expected) in [
        (
            "const a = 1 + 2; final b = 'b'; enum E { a(1); const E(this.v); final int v; }",
            CodeKind::None,
        ),
        ("typedef F = int; abstract class A { static const a = 1; int f(); }", CodeKind::None),
        ("class A { A._(); static const a = 1; }", CodeKind::None),
        ("export 'a.dart';", CodeKind::Elsewhere),
        ("part 'a.dart';", CodeKind::Elsewhere),
        ("class A { final a = f(); }", CodeKind::Unmeasured),
        ("extension type Id(int v) { Id.half(int a) : v = a ~/ 2; }", CodeKind::Unmeasured),
        ("final a = '$b';", CodeKind::Measured),
        ("class A { static var a = f(); }", CodeKind::Measured),
        ("class A { const A(); }", CodeKind::Measured),
        ("const a = ;", CodeKind::Measured),
    ] {
        assert_eq!(build_coverage_model(text).code_kind, expected, "{text}");
    }
}

#[test]
fn enum_constructor_has_no_executable_lines() {
    assert_eq!(count_executable_lines("enum E { a(1); const E(v) : w = v; final int w; }"), 0);
    assert_eq!(count_executable_lines("class C { C(v) : w = v; final int w; }"), 1);
}
