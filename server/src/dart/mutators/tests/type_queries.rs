//! MethodExpression and ReturnValue, with the real analysis server.

use super::TestPackage;

const FIRST_TO_LAST: &str = "first → last";

#[test]
fn subtypes_are_mutated_except_for_date_time_and_duration() {
    let Some(mut package) = TestPackage::new() else { return };
    let mut assert_mutants =
        |source, expected: &[&str]| package.assert_mutants("Method", source, expected);
    assert_mutants(
        "abstract class A implements List<int> { get first; } f(A? a) => a?.first;",
        &[FIRST_TO_LAST],
    );
    assert_mutants(
        "abstract class A implements Map {} f(A a) => a.isEmpty;",
        &["isEmpty → isNotEmpty"],
    );
    assert_mutants("extension type A(int i) implements int {} f(A a) => a.abs();", &[".abs() → "]);
    assert_mutants("extension type A(List i) { get first => 0; } f(A a) => a.first;", &[]);
    assert_mutants("abstract class A implements DateTime {} f(A a) => a.toUtc();", &[]);
    assert_mutants("class A extends Duration { f() => (inDays, this.inDays, super.inDays); }", &[]);
    assert_mutants(
        "abstract class A extends Iterable { f() => (first, this.first, super.first); }",
        &[FIRST_TO_LAST; 2],
    );
    assert_mutants("typedef A = DateTime; f(A? a) => a?.toUtc();", &["toUtc → toLocal"]);
    assert_mutants("class Duration { get inDays => 0; } f(Duration a) => a.inDays;", &[]);
    assert_mutants("import 'dart:core' as c; f(c.Duration a) => a.inDays;", &["inDays → inHours"]);
    assert_mutants(
        "f(({int first}) a, Function b, Never c, Null d, Nope e) => (a.first, b.first, c.first, d?.first, e.first);",
        &[],
    );
}

#[test]
fn members_match_by_name_regardless_of_declaring_type() {
    let Some(mut package) = TestPackage::new() else { return };
    let source =
        "extension on num { bool get isEven => true; } extension on Set { get reversed => 0; }
        extension on String { get first => 0; }
        f(double a, Set b, String c) => (a.isEven, b.reversed, c.first);";
    package.assert_mutants("Method", source, &["isEven → isOdd", ".reversed → "]);
}

#[test]
fn type_variable_resolves_to_its_bound() {
    let Some(mut package) = TestPackage::new() else { return };
    let mut assert_mutants =
        |source, expected: &[&str]| package.assert_mutants("Method", source, expected);
    assert_mutants("f<T extends List?, U>(T a, U b) => (a!.first, b.first);", &[FIRST_TO_LAST]);
    assert_mutants("f<T extends List, U extends T>(U a) => a.first;", &[]);
    assert_mutants("class A<T extends DateTime> { f(T a) => a.toUtc(); }", &["toUtc → toLocal"]);
    assert_mutants(
        "abstract class A implements DateTime {} f<T extends A>(T a) => a.toUtc();",
        &[],
    );
    assert_mutants(
        "f<T>(T a) => a is String && a.trim().isEmpty;",
        &[".trim() → ", "isEmpty → isNotEmpty"],
    );
}

#[test]
fn receiver_types_follow_dart_inference() {
    let Some(mut package) = TestPackage::new() else { return };
    let mut assert_mutants =
        |source, expected: &[&str]| package.assert_mutants("Method", source, expected);
    assert_mutants(
        "f(Object a) { if (a is! List<List>) return; var b = a.first; b.map((c) => b.first); }",
        &[FIRST_TO_LAST; 2],
    );
    assert_mutants(
        "f(List<int> a) => a.fold([a], (b, c) => [b.first]).map((d) => d.first);",
        &[FIRST_TO_LAST; 2],
    );
    assert_mutants(
        "class A { static List first = []; A.take(); List b = []; } f() => (A.first.first, A.take().b.first);",
        &[FIRST_TO_LAST; 2],
    );
    assert_mutants(
        "extension E on List { List get first => this; } f(List a) => E(a).first.last;",
        &["last → first"],
    );
    assert_mutants(
        "\u{feff}// 😀\r\nf(List a) => '😀\u{2028}${a.first}'\r+ a.first;",
        &[FIRST_TO_LAST; 2],
    );
    assert_mutants(
        "#!/bin/dart\n// @dart=2.19\nlibrary a; @deprecated f(List a) => a.first;",
        &[FIRST_TO_LAST],
    );
    if package.sdk.version.split('.').nth(1).is_some_and(|minor| minor.len() > 1) {
        package.assert_mutants(
            "Method",
            "int f() => .parse('').abs().round();",
            &[".abs() → ", "round → floor", "round → ceil"],
        );
    }
}

#[test]
fn tear_offs_and_assignment_targets_are_replaced_but_not_removed() {
    let Some(mut package) = TestPackage::new() else { return };
    let mut assert_mutants =
        |source, expected: &[&str]| package.assert_mutants("Method", source, expected);
    assert_mutants(
        "f(List<int> a) { a.first = a.first++ + --a.first; (a.any, a.where); }",
        &[FIRST_TO_LAST, FIRST_TO_LAST, FIRST_TO_LAST, "any → every"],
    );
    assert_mutants(
        "f(String a) => a /*b*/ .trim( ).trim( );",
        &[" /*b*/ .trim( ) → ", ".trim( ) → "],
    );
    assert_mutants("f(String a) => a.trim().trim().trim();", &[".trim() → "]);
    assert_mutants(
        "f(List<List<int>>? a) => a?..first.last = 0..take(1).last.where((b) => true)..reversed;",
        &["last → first", "last → first", ".where((b) => true) → "],
    );
}

#[test]
fn min_and_max_are_swapped_only_in_dart_math_calls() {
    let Some(mut package) = TestPackage::new() else { return };
    package.write_file("lib/again.dart", "export 'dart:math';");
    let mut assert_mutants =
        |source, expected: &[&str]| package.assert_mutants("Method", source, expected);
    assert_mutants(
        "import 'again.dart'; f() => (min<int>(1, 2).abs(), max, (max)(1, 2));",
        &["min → max", ".abs() → "],
    );
    assert_mutants(
        "import 'dart:math'; min(a) {} f(a, max) => (min(1), max(1), a.max(1), a..min(1));",
        &[],
    );
}

#[test]
fn declared_return_types_resolve_typedefs() {
    let Some(mut package) = TestPackage::new() else { return };
    package.write_file(
        "lib/types.dart",
        "typedef Maybe<T> = T?; typedef Any = dynamic; typedef Uri = int?;",
    );
    let mut assert_mutants = |source: &str, expected: &[&str]| {
        package.assert_mutants(
            "Return",
            &format!("import 'dart:async'; import 'types.dart'; var a; {source}"),
            expected,
        );
    };
    assert_mutants(
        "Maybe<int> f() => null; Uri g() => a; Maybe<int Function()> get h => a;",
        &["null → 0", "a → null", "a → null"],
    );
    assert_mutants(
        "typedef F = Future<bool?>; F f() async => null; F g() => a;",
        &["null → false"],
    );
    assert_mutants(
        "Any? f() => a; Nope? g() => a; dynamic? h() => a; FutureOr<Any> i() => 0;",
        &["0 → null"],
    );
    assert_mutants("typedef int = String; int? f() => null;", &["null → 'mutated'"]);
}

#[test]
fn method_inherits_return_type_of_overridden_member() {
    let Some(mut package) = TestPackage::new() else { return };
    let source = "abstract class A<T> { T? f(); int g(); Future<T?> get h; T? operator <(a); T? i(); }
        abstract class B extends A<double> { f() => null; g() => 1; get h async => 2; operator <(a) => 3; j() => 4; }
        mixin C on A<bool> { @deprecated i() => null; }";
    package.assert_mutants(
        "Return",
        source,
        &["null → 0.0", "2 → null", "3 → null", "null → false"],
    );
}

#[test]
fn closure_return_type_is_inferred_from_body() {
    let Some(mut package) = TestPackage::new() else { return };
    let mut assert_mutants =
        |source, expected: &[&str]| package.assert_mutants("Return", source, expected);
    assert_mutants("f(Map<int, int> m) => m.keys.map((k)=>m[k]);", &["m[k] → null"]);
    assert_mutants("f(Map<int, int> m) => m.keys.forEach((k) => m[k]);", &[]);
    assert_mutants("int? Function() f(int n) => () => n; var g = () => null;", &[]);
    assert_mutants(
        "f(b) { g() { if (b) return null; return 'a'; } }",
        &["null → 'mutated'", "'a' → null"],
    );
    assert_mutants(
        "f(Future<int?> a) => [() async => a, () => (a), <T>(T b) => b];",
        &["a → null"],
    );
    assert_mutants(
        "f(List<int>? a) => [() => a?.first.abs(), () => a!.first];",
        &["a?.first.abs() → null"],
    );
}
