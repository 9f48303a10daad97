//! Proves from Dart's scoping rules that no variable is visible to two tests. Without one, tests
//! cannot share an object. Any construct that is not recognized here fails the proof.

use tree_sitter::Node;

use super::nodes::{find_child, get_first_named_child, get_named_children};
use super::suite::find_main_block;
use super::syntax::Syntax;

/// Whether `text` has a top-level or static variable that is not a constant.
pub fn has_global_state(text: &str) -> bool {
    let syntax = Syntax::parse(text);
    let mut has_state = syntax.root().has_error();
    syntax.walk(syntax.root(), |node, _| {
        let is_global = node.kind() == "top_level_variable_declaration"
            || node.kind() == "declaration" && find_child(node, "static").is_some();
        has_state |= is_global && !list_mutable_variables(node, &syntax).is_empty();
        !has_state && node.kind() != "function_body"
    });
    has_state
}

/// The number of tests in the test file `text`, if they capture no variable but those that a `setUp`
/// replaces. The caller must observe that exactly so many tests are declared.
pub fn count_isolated_tests(text: &str) -> Option<usize> {
    let syntax = Syntax::parse(text);
    let block = find_main_block(&syntax)?;
    let signature = block.parent()?.parent()?.child_by_field_name("signature")?;
    syntax.get_text(signature).ends_with("main()").then(|| count_tests_in_block(block, &syntax))?
}

fn count_tests_in_block(block: Node, syntax: &Syntax) -> Option<usize> {
    let (mut test_count, mut variables, mut set_up) = (0, Vec::new(), None);
    let mut has_local_function = false;
    for statement in get_named_children(block) {
        match statement.kind() {
            "local_variable_declaration" => {
                variables.extend(list_mutable_variables(statement, syntax))
            }
            "local_function_declaration" => has_local_function = true,
            "expression_statement" => {
                match parse_call(get_first_named_child(statement)?, syntax)? {
                    ("test", _) => test_count += 1,
                    ("group", body) => {
                        test_count += count_tests_in_block(body.filter(is_block)?, syntax)?
                    }
                    ("setUp", Some(body)) => _ = set_up.get_or_insert(body),
                    ("tearDown", Some(_)) => {}
                    _ => return None,
                }
            }
            _ => return None,
        }
    }
    // Only leading assignments count, since any other code could read a variable's old value.
    let statements =
        set_up.map_or_default(|it| if is_block(&it) { get_named_children(it) } else { vec![it] });
    for statement in statements {
        let is_statement = statement.kind() == "expression_statement";
        let assignment = if is_statement { get_first_named_child(statement)? } else { statement };
        let Some((name, value)) = syntax.get_text(assignment).split_once(" = ") else { break };
        let may_read_old_value = variables.iter().any(|variable| value.contains(variable))
            || has_local_function && calls_lowercase_name(value);
        if assignment.kind() != "assignment_expression" || may_read_old_value {
            break;
        }
        variables.retain(|variable| *variable != name);
    }
    variables.is_empty().then_some(test_count)
}

/// Whether `expression` may call a local function, as opposed to only constructors.
fn calls_lowercase_name(expression: &str) -> bool {
    let mut words = expression.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '$');
    words.any(|word| word.starts_with(|c: char| !c.is_uppercase() && !c.is_ascii_digit()))
}

fn is_block(node: &Node) -> bool {
    node.kind() == "block"
}

/// The callee's name, and the body of the argument that is a function literal.
fn parse_call<'a, 't>(call: Node<'t>, syntax: &Syntax<'a>) -> Option<(&'a str, Option<Node<'t>>)> {
    let callee =
        call.child_by_field_name("function").filter(|_| call.kind() == "call_expression")?;
    let arguments = get_named_children(call.child_by_field_name("arguments")?);
    let callback = arguments.into_iter().find(|it| it.kind() == "function_expression");
    let body = callback.and_then(|it| get_first_named_child(it.child_by_field_name("body")?));
    Some((syntax.get_text(callee), body))
}

/// The variables of `declaration`, except constants and `final` ones with a constant value. A pattern
/// is listed as its text, which no assignment matches.
fn list_mutable_variables<'a>(declaration: Node, syntax: &Syntax<'a>) -> Vec<&'a str> {
    let is_constant = |value: Node| {
        value.kind().starts_with("decimal_") || matches!(value.kind(), "true" | "false")
    };
    let (mut names, mut is_const, mut is_final) = (Vec::new(), false, false);
    syntax.walk(declaration, |node, _| {
        match node.kind() {
            "const" if names.is_empty() => is_const = true,
            "final" if names.is_empty() => is_final = true,
            "pattern_variable_declaration" => names.push(syntax.get_text(node)),
            _ => {}
        }
        let is_variable = matches!(
            node.kind(),
            "initialized_identifier"
                | "static_final_declaration"
                | "initialized_variable_declaration"
        );
        if is_variable {
            is_const |= names.is_empty() && find_child(node, "const").is_some();
            is_final |= names.is_empty() && find_child(node, "final").is_some();
            if !(is_final && node.child_by_field_name("value").is_some_and(is_constant)) {
                names.push(syntax.get_text(node.child_by_field_name("name").unwrap_or(node)));
            }
        }
        // An initializer's own variables and keywords are not the declaration's.
        node.parent().is_none_or(|parent| parent.child_by_field_name("value") != Some(node))
    });
    if is_const { Vec::new() } else { names }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn has_global_state_accepts_only_constants() {
        for (text, expected) in [
            (
                "const a = [1]; final b = 2; class A { var c = 1; static const d = 1; static f() {} }",
                false,
            ),
            ("f() { var d = []; }", false),
            ("var a = 0;", true),
            ("int? a;", true),
            ("late final int a;", true),
            ("final a = 1, b = <int>[];", true),
            ("final a = const A().create();", true),
            ("class A { static final a = A(); }", true),
            ("mixin A { static int a = 0; }", true),
            ("enum A { b; static var a = 0; }", true),
            ("extension A on int { static var a = 0; }", true),
        ] {
            assert_eq!(has_global_state(text), expected, "{text}");
        }
    }

    #[test]
    fn count_isolated_tests_rejects_every_captured_variable() {
        for (body, expected) in [
            (
                "test('a', f); group('g', () { const c = 1; test('b', () { var v = 1; }); });",
                Some(2),
            ),
            ("late A a; late B b; setUp(() { a = A(); b = B(a); }); test('', f);", Some(1)),
            ("late A x; setUp(() => x = A()); tearDown(() => x.close()); test('', f);", Some(1)),
            ("final a = A(); test('', f);", None),
            ("final a = const A().create(); test('', f);", None),
            ("var x = 0, y = 0; setUp(() => x = 1);", None),
            ("var (a, b) = (0, 0);", None),
            ("var a = 0; setUp(() => a = a + 1);", None),
            ("var a = 0; setUp(() { if (b) a = 1; });", None),
            ("var x = 0; int g() => x; setUp(() => x = g());", None),
            ("var a = 0; setUp(() => print(a)); setUp(() => a = 1);", None),
            ("var a = 0; group('', () { setUp(() => a = 1); });", None),
            ("setUp(createCounter());", None),
            ("setUpAll(() {});", None),
            ("declareTests(A());", None),
            ("for (final a in [A()]) { test('', f); }", None),
            ("group('', declareTests);", None),
        ] {
            assert_eq!(
                count_isolated_tests(&format!("void main() {{ {body} }}")),
                expected,
                "{body}"
            );
        }
        assert_eq!(count_isolated_tests("void main([a]) { test('', f); }"), None);
    }
}
