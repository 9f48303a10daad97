//! Mutators for promoting conditions, which cannot be replaced with a boolean literal.

use tree_sitter::Node;

use super::collector::MutantCollector;
use super::conditions::{get_condition, get_null_check_operator, is_promoting};
use super::context::NodeContext;
use crate::dart::nodes::{get_first_named_child, get_named_children};

const THROW_EXPRESSION: &str = "throw StateError('mutant')";

/// GuardAlwaysTaken, GuardThrows and GuardResultSwapped.
pub fn mutate_guard(context: &NodeContext, collector: &mut MutantCollector) {
    let Some((condition, body)) = parse_early_exit(context.node) else { return };
    if !is_promoting(context, condition) {
        return;
    }
    let exit = context.get_text(body);
    collector.replace_node("GuardAlwaysTaken", body, format!("{exit} else if (1 == 1) {exit}"));
    collector.replace_node("GuardThrows", body, format!("{{ {THROW_EXPRESSION}; }}"));
    let block = context.parent().filter(|parent| parent.kind == "block");
    if let Some((_, next_body)) = block
        .and_then(|block| block.find_named_child_after(context.node))
        .and_then(parse_early_exit)
    {
        replace_with_each_other("GuardResultSwapped", body, next_body, context, collector);
    }
}

/// GuardThrows for the `a == null` of `a == null || …`.
pub fn throw_on_null_check(context: &NodeContext, collector: &mut MutantCollector) {
    if get_null_check_operator(context.node)
        .is_some_and(|operator| context.get_text(operator) == "==")
        && context.parent().is_some_and(|parent| parent.kind == "logical_or_expression")
    {
        let null_check = context.get_text(context.node);
        collector.replace_node(
            "GuardThrows",
            context.node,
            format!("({null_check} && ({THROW_EXPRESSION}))"),
        );
    }
}

pub fn copy_branch(context: &NodeContext, collector: &mut MutantCollector) {
    if matches!(context.kind, "if_statement" | "conditional_expression")
        && let (Some(first), Some(second)) =
            (context.get_field("consequence"), context.get_field("alternative"))
        && (context.kind == "conditional_expression" || is_simple_statement(second))
        && get_condition(context.node).is_some_and(|condition| is_promoting(context, condition))
    {
        replace_with_each_other("BranchCopied", first, second, context, collector);
    }
}

fn replace_with_each_other(
    mutator: &'static str,
    first: Node,
    second: Node,
    context: &NodeContext,
    collector: &mut MutantCollector,
) {
    if context.get_text(first) != context.get_text(second) {
        collector.replace_node(mutator, first, context.get_text(second));
        collector.replace_node(mutator, second, context.get_text(first));
    }
}

/// The condition and the body of an `if` without `else` whose body exits.
fn parse_early_exit(statement: Node) -> Option<(Node, Node)> {
    if statement.kind() != "if_statement" || statement.child_by_field_name("alternative").is_some()
    {
        return None;
    }
    let body = statement.child_by_field_name("consequence").filter(|&body| ends_with_exit(body))?;
    Some((get_condition(statement)?, body))
}

pub fn ends_with_exit(mut statement: Node) -> bool {
    while statement.kind() == "block" {
        let Some(last) = get_named_children(statement).pop() else { return false };
        statement = last;
    }
    match statement.kind() {
        "expression_statement" => get_first_named_child(statement)
            .is_some_and(|expression| expression.kind() == "throw_expression"),
        kind => is_jump(kind),
    }
}

fn is_simple_statement(statement: Node) -> bool {
    matches!(statement.kind(), "block" | "expression_statement") || is_jump(statement.kind())
}

/// Dart's parser treats `rethrow;` as an expression statement, so it is a simple statement too.
fn is_jump(kind: &str) -> bool {
    matches!(
        kind,
        "return_statement" | "break_statement" | "continue_statement" | "rethrow_statement"
    )
}

#[cfg(test)]
mod tests {
    use crate::dart::mutators::tests::assert_body_mutants;

    #[test]
    fn guard_requires_body_that_exits() {
        let wrap_in_guard = |body: &str| format!("for (;;) if (a is B) {body}");
        for exit in ["break;", "continue;", "throw a;", "rethrow;", "{ a; { return; } /*b*/ }"] {
            let expected = format!("{exit} → {exit} else if (1 == 1) {exit}");
            assert_body_mutants("GuardAlwaysTaken", &wrap_in_guard(exit), &[&expected]);
        }
        for other in
            ["{}", "fail();", "{ return; a; }", "(throw a);", "a: return;", "return; else ;"]
        {
            assert_body_mutants("Guard", &wrap_in_guard(other), &[]);
        }
    }

    #[test]
    fn guard_result_swaps_only_with_next_statement_in_block() {
        let swaps = ["return a; → throw b;", "throw b; → return a;"];
        assert_body_mutants("GuardResult", "if (a is B) return a; /*c*/ if (b) throw b;", &swaps);
        assert_body_mutants("GuardResult", "if (a is B) return a;if (b) throw b;", &swaps);
        for other in
            ["; if (b) throw b;", "if (b) b;", "if (b case c) throw b;", "if (b) throw b; else ;"]
        {
            assert_body_mutants("GuardResult", &format!("if (a is B) return a; {other}"), &[]);
        }
        assert_body_mutants(
            "GuardResult",
            "switch (a) { case b: if (a is B) return a; if (b) throw b; }",
            &[],
        );
    }

    #[test]
    fn branch_copy_requires_simple_else_branch() {
        assert_body_mutants(
            "Branch",
            "if (a is B) while (c) ; else d;",
            &["while (c) ; → d;", "d; → while (c) ;"],
        );
        assert_body_mutants("Branch", "a is B ? f(c) : f( c);", &["f(c) → f( c)", "f( c) → f(c)"]);
        for other in ["for (;;) ;", "switch (a) {}", "try {} finally {}", ";", "assert(a);"] {
            assert_body_mutants("Branch", &format!("if (a is B) c; else {other}"), &[]);
        }
        assert_body_mutants(
            "Branch",
            "x = [if (a is B) c else d]; if (a == null case b) c; else d;",
            &[],
        );
    }
}
