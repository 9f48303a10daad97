//! Mutators that remove a statement or a branch.

use tree_sitter::Node;

use super::collector::MutantCollector;
use super::context::NodeContext;
use super::promotion::is_promotable_and_used;
use crate::dart::nodes::{find_child, get_children, get_first_named_child};

/// Skips a call that is the only statement of its block, since BlockStatement removes it.
pub fn remove_call(context: &NodeContext, collector: &mut MutantCollector) {
    if context.kind != "expression_statement"
        || !get_first_named_child(context.node).is_some_and(is_call_or_awaited_call)
    {
        return;
    }
    if !is_only_statement(context) {
        collector.replace_node("RemoveCall", context.node, ";");
    }
}

fn is_only_statement(context: &NodeContext) -> bool {
    context.parent().is_some_and(|parent| {
        parent.kind == "block"
            && parent.find_named_child_after(context.node).is_none()
            && get_first_named_child(parent.node) == Some(context.node)
    })
}

/// Removes a statement with `=` or `??=`. An update such as `a = a * 2` or `a += b` usually has
/// other mutants, but that of `+=` does not compile for a string or a list.
pub fn remove_assignment(context: &NodeContext, collector: &mut MutantCollector) {
    const MUTATOR: &str = "RemoveAssignment";
    if context.kind != "expression_statement" {
        return;
    }
    let Some(assignment) = get_first_named_child(context.node)
        .filter(|child| matches!(child.kind(), "assignment_expression" | "pattern_assignment"))
    else {
        return;
    };
    let [target, .., operator, _] = get_children(assignment)[..] else { return };
    let range = context.node.byte_range();
    match operator.kind() {
        // The assignment promotes `target`, as `!` does.
        "??="
            if is_promotable_and_used(context, target, range.end)
                && context.find_local_declaration(target).is_some() =>
        {
            collector.replace_range(MUTATOR, range, format!("{}!;", context.get_text(target)));
        }
        _ if is_only_statement(context) => {}
        "=" if is_required_initialization(context, target) => {}
        "=" if context
            .variables
            .is_used(context.get_text(target), operator.end_byte()..range.end) =>
        {
            collector.add_fallback(MUTATOR, range.clone(), ";", range);
        }
        "=" | "??=" => collector.replace_range(MUTATOR, range, ";"),
        "+=" => collector.add_fallback(MUTATOR, range.clone(), ";", range),
        _ => {}
    }
}

/// Whether `target` is a local variable that Dart's definite assignment analysis may reject without
/// this assignment. An assignment in a loop is never definite.
fn is_required_initialization(context: &NodeContext, target: Node) -> bool {
    let Some(declaration) = context.find_local_declaration(target) else { return false };
    let has_child = |kind| find_child(declaration, kind).is_some();
    let is_non_nullable =
        find_child(declaration, "type").is_some_and(|name| !context.get_text(name).ends_with('?'));
    let mut enclosing =
        context.ancestors().take_while(|outer| outer.node.start_byte() > declaration.start_byte());
    declaration.kind() == "initialized_variable_declaration"
        && !has_child("=")
        && !has_child("late")
        && (has_child("final") || is_non_nullable)
        && !enclosing.any(|outer| matches!(outer.kind, "for_statement" | "while_statement"))
}

pub fn remove_yield(context: &NodeContext, collector: &mut MutantCollector) {
    if matches!(context.kind, "yield_statement" | "yield_each_statement")
        && !is_only_statement(context)
    {
        collector.replace_node("RemoveYield", context.node, ";");
    }
}

pub fn remove_cascade_sections(context: &NodeContext, collector: &mut MutantCollector) {
    if context.kind != "cascade" {
        return;
    }
    let mut sections = get_children(context.node);
    sections.retain(|child| child.kind() == "cascade_section");
    for (index, &section) in sections.iter().enumerate() {
        // Only the first section has the `?..` that makes the whole cascade null-aware.
        let is_null_aware =
            context.get_text(section).starts_with('?') && index + 1 < sections.len();
        let (end, replacement) = match is_null_aware {
            true => (sections[index + 1].start_byte() + "..".len(), "?.."),
            false => (section.end_byte(), ""),
        };
        collector.replace_range("RemoveCascadeSection", section.start_byte()..end, replacement);
    }
}

fn is_call_or_awaited_call(expression: Node) -> bool {
    let await_node = find_child(expression, "await_expression");
    let awaited = await_node
        .filter(|_| expression.kind() == "unary_expression")
        .and_then(get_first_named_child);
    let call = awaited.unwrap_or(expression);
    match call.kind() {
        "call_expression" => true,
        // Dart's parser treats `Foo.new()` as a call, but not `Foo<T>.new()`.
        "constructor_invocation" => find_child(call, "type_arguments").is_none(),
        _ => false,
    }
}

pub fn remove_jump(context: &NodeContext, collector: &mut MutantCollector) {
    let mutator = match context.kind {
        "break_statement" => "RemoveBreak",
        "continue_statement" => "RemoveContinue",
        "return_statement" => "RemoveReturn",
        _ => return,
    };
    collector.replace_node(mutator, context.node, ";");
}

pub fn remove_else(context: &NodeContext, collector: &mut MutantCollector) {
    if matches!(context.kind, "if_statement" | "if_element")
        && let Some(keyword) = find_child(context.node, "else")
    {
        collector.replace_range("RemoveElse", keyword.start_byte()..context.node.end_byte(), "");
    }
}

#[cfg(test)]
mod tests {
    use crate::dart::mutators::tests::{assert_body_mutants, assert_extended_mutants};

    #[test]
    fn remove_call_matches_only_call_statements() {
        let calls = [
            "f();",
            "f<T>(a);",
            "a?.b();",
            "super.m();",
            "(f)();",
            "f()();",
            "A.b();",
            "A.new();",
            "a!();",
            "await a.b<T>();",
            "A<T>.b().c();",
            "() {}();",
        ];
        for call in calls {
            assert_body_mutants("RemoveCall", &format!("{call} ;"), &[&format!("{call} → ;")]);
        }
        let others = "new A(); const A(); A<T>.b(); p.A<T>.b(); a..b(); a = f(); (f()); await a;
            await (f()); await await f(); f()!; f().a; !f(); throw f();";
        assert_body_mutants("RemoveCall", others, &[]);
    }

    #[test]
    fn only_statement_is_skipped_only_in_block() {
        assert_body_mutants("RemoveCall", "{ /*a*/ f(); /*b*/ } { g();}", &[]);
        assert_body_mutants(
            "RemoveCall",
            "if (a) f(); while (a) f(); switch (a) { case b: f(); } { a: f(); }",
            &["f(); → ;"; 4],
        );
    }

    #[test]
    fn extended_set_removes_jumps_and_else_branches() {
        let expected = ["break a; → ;", "else continue; → ", "continue; → ;", "return b; → ;"];
        assert_extended_mutants(
            "Remove",
            "a: for (;;) if (b) break a; else continue; return b;",
            &expected,
        );
    }
}
