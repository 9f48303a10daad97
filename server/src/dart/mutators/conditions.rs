//! ConditionalExpression, and the detection of promoting conditions.

use tree_sitter::Node;

use super::collector::MutantCollector;
use super::context::NodeContext;
use crate::dart::nodes::{find_child, get_children, get_first_named_child};

const MUTATOR: &str = "ConditionalExpression";

/// Forces a condition to `true` or `false`. A loop condition is never forced to `true`, which would
/// only produce a non-terminating mutant.
pub fn force_condition(context: &NodeContext, collector: &mut MutantCollector) {
    let (condition, outcomes) = match context.kind {
        "if_statement" | "if_element" | "conditional_expression" => {
            (get_condition(context.node), &[("true", "||"), ("false", "&&")][..])
        }
        "while_statement" | "do_statement" => {
            (context.get_field("condition").and_then(get_first_named_child), &[("false", "&&")][..])
        }
        "for_statement" | "for_element" => (context.get_field("condition"), &[("false", "&&")][..]),
        _ => return,
    };
    let Some(condition) = condition.filter(|&condition| !is_boolean_literal(condition)) else {
        return;
    };
    // A bare literal would remove the type promotion, and the mutant would not compile.
    let keeps_condition = is_promoting(context, condition);
    for (outcome, operator) in outcomes {
        if keeps_condition {
            let original = context.get_text(condition);
            collector.replace_node(
                MUTATOR,
                condition,
                format!("({original}) {operator} {outcome}"),
            );
        } else {
            collector.replace_node(MUTATOR, condition, *outcome);
        }
    }
}

pub fn negate_condition(context: &NodeContext, collector: &mut MutantCollector) {
    if matches!(context.kind, "if_statement" | "if_element")
        && let Some(condition) =
            get_condition(context.node).filter(|&condition| !is_boolean_literal(condition))
    {
        collector.replace_node(MUTATOR, condition, format!("!({})", context.get_text(condition)));
    }
}

/// `x != null` becomes `true`, and `x == null` becomes `false`.
pub fn replace_null_check(context: &NodeContext, collector: &mut MutantCollector) {
    if let Some(operator) = get_null_check_operator(context.node) {
        collector.replace_node(
            "EqualityOperator",
            context.node,
            (context.get_text(operator) == "!=").to_string(),
        );
    }
}

/// The condition of an `if` or a `?:`. An `if (x case …)` has none.
pub fn get_condition(node: Node) -> Option<Node> {
    match node.kind() {
        "conditional_expression" => node.child(0),
        _ if find_child(node, "case").is_some() => None,
        _ => node.child_by_field_name("condition"),
    }
}

/// Whether `condition` contains a null check or a type test, even one that promotes no variable.
pub fn is_promoting<'a>(context: &NodeContext<'a>, condition: Node<'a>) -> bool {
    context.contains_node(condition, |node| {
        node.kind() == "type_test" || get_null_check_operator(node).is_some()
    })
}

/// The `==` or `!=` of a comparison with the literal `null`.
pub fn get_null_check_operator(node: Node) -> Option<Node> {
    if node.kind() != "equality_expression" {
        return None;
    }
    let [left, operator, right] = get_children(node)[..] else { return None };
    [left.kind(), right.kind()].contains(&"null_literal").then_some(operator)
}

pub fn is_boolean_literal(condition: Node) -> bool {
    matches!(condition.kind(), "true" | "false")
}

#[cfg(test)]
mod tests {
    use crate::dart::mutators::tests::{assert_body_mutants, assert_extended_mutants};

    #[test]
    fn nested_check_is_promoting_except_in_function_literal() {
        assert_body_mutants(
            "Conditional",
            "while (f(null != a)) ;",
            &["f(null != a) → (f(null != a)) && false"],
        );
        assert_body_mutants(
            "Conditional",
            "x = [for (; a is! B;) c];",
            &["a is! B → (a is! B) && false"],
        );
        assert_body_mutants(
            "Conditional",
            "do ; while (f(() { a is B; }));",
            &["f(() { a is B; }) → false"],
        );
        assert_body_mutants("Conditional", "while (a == (null)) ;", &["a == (null) → false"]);
    }

    #[test]
    fn bare_boolean_literal_is_not_forced() {
        assert_body_mutants(
            "Conditional",
            "if (true) ; false ? a : b; for (;;) ; for (; true;) ;",
            &[],
        );
        assert_body_mutants("Conditional", "x = [if (a case b) c, for (a in b) c];", &[]);
        assert_body_mutants("Conditional", "if ((true)) ;", &["(true) → true", "(true) → false"]);
    }

    #[test]
    fn conditionals_are_right_associative() {
        assert_body_mutants(
            "Conditional",
            "a ? b : c ? d : e;",
            &["a → true", "a → false", "c → true", "c → false"],
        );
    }

    #[test]
    fn extended_set_adds_condition_mutants() {
        assert_extended_mutants(
            "Conditional",
            "if (a) ; if (a case b) ; while (a) ;",
            &["a → !(a)"],
        );
        assert_extended_mutants(
            "Equality",
            "a != null; null == a;",
            &["a != null → true", "null == a → false"],
        );
    }
}
