//! BlockStatement: empties a block, unless its function would then lack a required return value.

use tree_sitter::Node;

use super::collector::MutantCollector;
use super::context::NodeContext;
use super::functions::{Function, FunctionKind};
use crate::dart::nodes::{find_child, get_children, get_named_children};

pub fn clear_block(context: &NodeContext, collector: &mut MutantCollector) {
    if context.kind != "block" {
        return;
    }
    let statements = get_named_children(context.node);
    if statements.iter().all(|statement| statement.kind() == "assert_statement") {
        return;
    }
    let should_mutate = find_tail_position(context).is_none_or(|tail| {
        !statements.iter().copied().all(is_void_or_null_return)
            && (tail.is_in_if_without_else || allows_implicit_return(context, &tail.function))
    });
    if should_mutate {
        collector.replace_node("BlockStatement", context.node, "{}");
    }
}

/// The position of a block that is the last code its function executes.
struct TailPosition<'a> {
    function: Function<'a>,
    /// An enclosing `if` without `else` already lets control reach the end of the function.
    is_in_if_without_else: bool,
}

fn find_tail_position<'a>(block: &NodeContext<'a>) -> Option<TailPosition<'a>> {
    let mut is_in_if_without_else = false;
    let mut current = block.node;
    for ancestor in block.ancestors() {
        match ancestor.kind {
            "if_statement" => is_in_if_without_else |= ancestor.get_field("alternative").is_none(),
            "try_statement" if find_child(ancestor.node, "finally_clause").is_none() => {}
            "block" if ancestor.find_named_child_after(current).is_none() => {}
            _ => {
                return Some(TailPosition {
                    function: Function::from_body(&ancestor)?,
                    is_in_if_without_else,
                });
            }
        }
        current = ancestor.node;
    }
    None
}

fn is_void_or_null_return(statement: Node) -> bool {
    statement.kind() == "return_statement"
        && matches!(get_children(statement)[1].kind(), ";" | "null_literal")
}

/// Compares the return type as text, as dart_mutant does, so typedefs are not resolved.
fn allows_implicit_return<'a>(context: &NodeContext<'a>, function: &Function<'a>) -> bool {
    match function.kind {
        _ if function.is_generator() => return true,
        FunctionKind::Constructor | FunctionKind::MemberSetter => return true,
        FunctionKind::Factory => return false,
        _ => {}
    }
    let Some(annotation) = function.get_return_type() else {
        let returns_value = |candidate: Node| {
            candidate.kind() == "return_statement" && get_children(candidate).len() > 2
        };
        return !context.contains_node(function.body, returns_value);
    };
    let annotation: String = context.get_text(annotation).split_whitespace().collect();
    let allows_no_value = |candidate: &str| {
        matches!(candidate, "void" | "dynamic" | "Null") || candidate.ends_with('?')
    };
    if !function.is_async() {
        return allows_no_value(&annotation);
    }
    let inner = annotation.strip_prefix("Future<").or(annotation.strip_prefix("FutureOr<"));
    match inner.and_then(|inner| inner.strip_suffix('>')) {
        Some(value) => allows_no_value(value),
        None => matches!(annotation.as_str(), "Future" | "void" | "dynamic"),
    }
}

#[cfg(test)]
mod tests {
    use crate::dart::mutators::tests::{assert_body_mutants, assert_mutants};

    /// The `#` in each of `declarations` is replaced with the body `{ return a; }`.
    #[track_caller]
    fn assert_allows_implicit_return(is_allowed: bool, declarations: &[&str]) {
        let expected: &[&str] = if is_allowed { &["{ return a; } → {}"] } else { &[] };
        for declaration in declarations {
            assert_mutants("Block", &declaration.replace('#', "{ return a; }"), expected);
        }
    }

    #[test]
    fn function_kind_takes_precedence_over_return_type() {
        assert_allows_implicit_return(
            true,
            &[
                "int f() async* #",
                "var f = () sync* #;",
                "class A { A() # }",
                "class A { A.b() : c = d # }",
                "enum A { a; A() # }",
                "extension type A._(int i) { A() : i = a # }",
                "class A { static set a(b) # }",
                "extension on A { set a(b) # }",
            ],
        );
        assert_allows_implicit_return(
            false,
            &[
                "class A { factory A() # }",
                "class A { factory A.b() # }",
                "class A { b() # }",
                "class A { static b() # }",
                "class A { get b # }",
                "class A { operator -() # }",
                "set a(b) #",
                "var f = () async #;",
            ],
        );
    }

    #[test]
    fn return_type_is_compared_as_text() {
        assert_allows_implicit_return(
            true,
            &[
                "Null f() #",
                "int Function() ? f() #",
                "(int, int)? get f #",
                "Future < int ? > f() async #",
                "FutureOr<void> f() async #",
                "Future f() async #",
                "void f() async #",
                "class A { void operator []=(a, b) # }",
                "int g() { dynamic f() # }",
            ],
        );
        assert_allows_implicit_return(
            false,
            &[
                "typedef N = int?; N f() #",
                "FutureOr<void> f() #",
                "void Function() f() #",
                "List<int?> f() #",
                "Object? f() async #",
                "Future<void>? f() async #",
                "FutureOr f() async #",
                "a.Future<void> f() async #",
            ],
        );
    }

    #[test]
    fn untyped_function_with_return_value_is_not_emptied() {
        assert_mutants("Block", "f() { a; return null; } g() { a; return this; }", &[]);
        assert_mutants(
            "Block",
            "f() { int g() { return a; } return; }",
            &["{ int g() { return a; } return; } → {}"],
        );
    }

    #[test]
    fn tail_position_extends_through_if_try_and_blocks() {
        assert_body_mutants(
            "Block",
            "if (a) { b; } else if (c) { { d; } } else try { e; } on F { g; } // h\n",
            &[],
        );
        for non_tail in [
            "while (a) #",
            "do # while (a);",
            "a: #",
            "switch (a) { case b: # }",
            "# b;",
            "try {} finally #",
            "try # finally {}",
        ] {
            assert_body_mutants(
                "Block",
                &non_tail.replace('#', "{ return; }"),
                &["{ return; } → {}"],
            );
        }
        assert_body_mutants("Block", "if (a) { b; } else if (c) { d; }", &["{ d; } → {}"]);
    }

    #[test]
    fn blocks_without_effect_are_not_mutated() {
        assert_body_mutants(
            "Block",
            "{ /*a*/ } { assert(a); assert(b); } if (a) { return; return null; }",
            &[],
        );
        assert_mutants(
            "Block",
            "void f() { ; } void g() { return (null); }",
            &["{ ; } → {}", "{ return (null); } → {}"],
        );
    }
}
