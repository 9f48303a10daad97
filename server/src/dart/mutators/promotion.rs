//! Forces a boolean expression to a value without losing the type promotions that depend on it.

use tree_sitter::Node;

use super::conditions::{get_null_check_operator, is_promoting};
use super::constants::{Evaluation, classify_evaluation};
use super::context::NodeContext;
use crate::dart::nodes::get_children;

/// Neither an `Error` nor an `Exception`, so no `on` clause or typed matcher accepts it.
pub const THROW: &str = "throw 'mutant'";

/// A replacement for `condition` that evaluates only to `value`. If later code depends on a
/// promotion for `value`, the replacement throws where `condition` has the other value.
pub fn force_value<'a>(context: &NodeContext<'a>, condition: Node<'a>, value: bool) -> String {
    if promotes_variable(context, condition, value)
        && classify_evaluation(context) == Evaluation::Runtime
    {
        throw_unless_value(context, condition, value)
    } else if has_flow_effect(context, condition) {
        append_operand(context, condition, value, &value.to_string())
    } else {
        value.to_string()
    }
}

/// Like [`force_value`], but also keeps the promotions for the other value.
pub fn force_condition_value<'a>(
    context: &NodeContext<'a>,
    condition: Node<'a>,
    value: bool,
) -> String {
    if promotes_variable(context, condition, !value)
        && !promotes_variable(context, condition, value)
    {
        return append_operand(context, condition, value, &value.to_string());
    }
    force_value(context, condition, value)
}

pub fn throw_unless_value<'a>(
    context: &NodeContext<'a>,
    condition: Node<'a>,
    value: bool,
) -> String {
    // After an unconditional `throw`, the promotion of an `is` would also hold on the other branch,
    // where it would prevent a promotion to an unrelated type.
    let operand = match context.contains_node(condition, |node| node.kind() == "type_test") {
        true => format!("(1 == 1 ? {THROW} : {})", !value),
        false => format!("({THROW})"),
    };
    append_operand(context, condition, value, &operand)
}

/// Appends `operand` so that it is evaluated only if `condition` differs from `value`.
fn append_operand(context: &NodeContext, condition: Node, value: bool, operand: &str) -> String {
    let (text, operator) = (context.get_text(condition), if value { "||" } else { "&&" });
    match condition.kind() {
        "logical_or_expression"
        | "if_null_expression"
        | "conditional_expression"
        | "assignment_expression"
        | "cascade" => format!("(({text}) {operator} {operand})"),
        _ => format!("({text} {operator} {operand})"),
    }
}

/// Whether `condition`, when it evaluates to `value`, promotes a variable that is used after it.
pub fn promotes_variable<'a>(context: &NodeContext<'a>, condition: Node<'a>, value: bool) -> bool {
    let is_promoted = |subject| is_promotable_and_used(context, subject, condition.end_byte());
    let mut pending = vec![(condition, value)];
    while let Some((node, value)) = pending.pop() {
        match (node.kind(), &get_children(node)[..]) {
            ("parenthesized_expression", &[_, inner, _]) => pending.push((inner, value)),
            ("unary_expression", &[operator, operand]) if context.get_text(operator) == "!" => {
                pending.push((operand, !value));
            }
            ("logical_and_expression" | "logical_or_expression", &[left, operator, right])
                if (operator.kind() == "&&") == value =>
            {
                pending.extend([(left, value), (right, value)]);
            }
            ("equality_expression", &[left, operator, right])
                if get_null_check_operator(node).is_some()
                    && (context.get_text(operator) == "!=") == value
                    && (is_promoted(left) || is_promoted(right)) =>
            {
                return true;
            }
            ("type_test_expression", &[subject, test])
                if test.child(0).is_some_and(|is| context.get_text(is).ends_with('!') != value)
                    && is_promoted(subject) =>
            {
                return true;
            }
            // Dart also promotes through a variable, as in `final isSet = a != null`.
            ("identifier", _)
                if (context.find_local_declaration(node))
                    .and_then(|declaration| declaration.child_by_field_name("value"))
                    .is_some_and(|initializer| is_promoting(context, initializer)) =>
            {
                return true;
            }
            _ => {}
        }
    }
    false
}

/// Whether `expression` assigns a variable, or promotes one with `!` or `as`.
pub fn has_flow_effect<'a>(context: &NodeContext<'a>, expression: Node<'a>) -> bool {
    context.contains_node(expression, |node| match node.kind() {
        "assignment_expression" | "pattern_assignment" | "increment_operator" => true,
        "null_assertion_expression" | "type_cast_expression" => node
            .child(0)
            .is_some_and(|subject| is_promotable_and_used(context, subject, expression.end_byte())),
        _ => false,
    })
}

/// Whether `subject` is a local variable or a private field whose name is used after `offset`.
pub fn is_promotable_and_used(context: &NodeContext, mut subject: Node, offset: usize) -> bool {
    loop {
        let inner = match subject.kind() {
            "parenthesized_expression" => get_children(subject).get(1).copied(),
            "assignment_expression" => subject.child(0),
            "assignable_expression" if subject.child_count() == 1 => subject.child(0),
            _ => break,
        };
        let Some(inner) = inner else { return false };
        subject = inner;
    }
    let name = match subject.kind() {
        "identifier" => Some(subject),
        "member_expression" => subject.child_by_field_name("property"),
        _ => None,
    };
    name.is_some_and(|name| {
        let text = context.get_text(name);
        let is_local = || name == subject && context.find_local_declaration(name).is_some();
        (text.starts_with('_') || is_local())
            && context.variables.is_used(text, offset..context.get_member_range().end)
    })
}
