//! Mutators for code that is evaluated conditionally, which line coverage does not measure.
//!
//! Each mutant here is a fallback: any other mutant in the same code also survives if no test
//! evaluates that code.

use tree_sitter::Node;

use super::collector::MutantCollector;
use super::conditions::{get_condition, is_promoting};
use super::constants::{Evaluation, classify_evaluation};
use super::context::NodeContext;
use super::functions::{Function, FunctionKind};
use super::promotion::{THROW, has_flow_effect, promotes_variable};
use crate::dart::nodes::{find_child, get_children, get_first_named_child};

const MUTATOR: &str = "ThrowOnEvaluation";

pub fn throw_in_lazy_operands(context: &NodeContext, collector: &mut MutantCollector) {
    let operands = match context.kind {
        "conditional_expression" | "if_element" => [("consequence", false), ("alternative", true)]
            .into_iter()
            .filter(|&(_, value)| !has_reliable_forced_condition(context, value))
            .filter_map(|(field, _)| context.get_field(field))
            .collect(),
        "for_element" => Vec::from_iter(context.get_field("body")),
        "assignment_expression"
            if find_child(context.node, "??=").is_some()
                && context.parent().is_some_and(|parent| parent.kind != "expression_statement") =>
        {
            Vec::from_iter(context.get_field("right"))
        }
        _ => return,
    };
    for operand in operands {
        throw_on_evaluation(context, operand, collector);
    }
}

/// Whether a mutant forces the condition of `context` to `value`, compiles and has no other effect.
/// That mutant survives if no test evaluates the branch for the other value.
fn has_reliable_forced_condition(context: &NodeContext, value: bool) -> bool {
    let Some(condition) = get_condition(context.node) else { return !value };
    let is_call = |node: Node| matches!(node.kind(), "call_expression" | "await_expression");
    let keeps_evaluation = is_promoting(context, condition);
    !promotes_variable(context, condition, value)
        && (keeps_evaluation
            || !(context.contains_node(condition, is_call) || has_flow_effect(context, condition)))
}

/// Covers function literals and local functions.
pub fn throw_in_closure(context: &NodeContext, collector: &mut MutantCollector) {
    let Some(function) = Function::from_body(context) else { return };
    if !matches!(function.kind, FunctionKind::Closure | FunctionKind::Local) {
        return;
    }
    if let Some(expression) = function.get_arrow_expression() {
        throw_on_evaluation(context, expression, collector);
    } else if let Some(first) = find_child(context.node, "block").and_then(get_first_named_child) {
        let replacement = format!("if (1 == 1) {THROW}; {}", context.get_text(first));
        collector.add_fallback(MUTATOR, first.byte_range(), replacement, context.node.byte_range());
    }
}

/// `operand` is an expression or a collection element. It stays in a branch that is never taken,
/// so that static types and promotions do not change.
pub fn throw_on_evaluation(context: &NodeContext, operand: Node, collector: &mut MutantCollector) {
    let expression = match operand.kind() {
        "map_element" | "null_aware_map_element" | "spread_element" => {
            operand.child_by_field_name("value")
        }
        "null_aware_expression_element" => get_children(operand).pop(),
        "if_element" => operand.child_by_field_name("condition"),
        "for_element" => None,
        _ => Some(operand),
    };
    let is_body = context.kind.ends_with("_body");
    if let Some(expression) = expression
        && (is_body || classify_evaluation(context) == Evaluation::Runtime)
        && !matches!(context.get_text(expression), "true" | "false")
    {
        let replacement = format!("(1 == 1 ? {THROW} : {})", context.get_text(expression));
        collector.add_fallback(MUTATOR, expression.byte_range(), replacement, operand.byte_range());
    }
}

/// `a?.b` evaluates to null, which survives if `a` is null in every test.
pub fn force_null_aware_chain(context: &NodeContext, collector: &mut MutantCollector) {
    if !matches!(context.kind, "null_aware_member_expression" | "null_aware_index_expression") {
        return;
    }
    let Some(receiver) = context.get_field("object") else { return };
    let mut chain = context.node;
    for ancestor in context.ancestors() {
        let is_selector = ["object", "function", "value"]
            .iter()
            .any(|field| ancestor.get_field(field) == Some(chain))
            && ancestor.node.start_byte() == chain.start_byte();
        match ancestor.kind {
            // The last `?.` of a chain has the mutant, and a removal covers an assignment.
            "null_aware_member_expression"
            | "null_aware_index_expression"
            | "assignable_expression"
                if is_selector =>
            {
                return;
            }
            _ if is_selector => chain = ancestor.node,
            // RemoveCall, ReturnValue, VoidBody or LogicalOperator has the same effect.
            "expression_statement"
            | "return_statement"
            | "function_body"
            | "function_expression_body" => return,
            "if_null_expression" if ancestor.node.child(0) == Some(chain) => return,
            _ => break,
        }
    }
    let replacement = format!("(1 == 1 ? null : {})", context.get_text(chain));
    let lazy_range = receiver.end_byte()..chain.end_byte();
    collector.add_fallback("NullAwareResult", chain.byte_range(), replacement, lazy_range);
}
