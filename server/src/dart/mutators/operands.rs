//! Mutators that force one operand, guard or type test to a value.

use tree_sitter::Node;

use super::collector::MutantCollector;
use super::conditions::{get_condition, get_null_check_operator, is_boolean_literal};
use super::constants::{Evaluation, classify_evaluation};
use super::context::NodeContext;
use super::functions::Function;
use super::guards::ends_with_exit;
use super::mutant::Mutant;
use super::probe::{INVALID_TYPE, Insertion, PROBE_GETTER, TypeInfo, TypeQuery, UnresolvedType};
use super::promotion::{force_condition_value, force_value, promotes_variable, throw_unless_value};
use crate::dart::nodes::get_children;

const LOGICAL_KINDS: [&str; 2] = ["logical_and_expression", "logical_or_expression"];
const LOOP_KINDS: [&str; 4] = ["while_statement", "do_statement", "for_statement", "for_element"];

/// Forces each operand of `&&` to `true`, and each operand of `||` to `false`. The other value
/// would force the whole expression.
pub fn force_logical_operands(context: &NodeContext, collector: &mut MutantCollector) {
    if !LOGICAL_KINDS.contains(&context.kind) {
        return;
    }
    let [left, operator, right] = get_children(context.node)[..] else { return };
    let evaluation = classify_evaluation(context);
    if evaluation == Evaluation::Constant {
        return;
    }
    let value = operator.kind() == "&&";
    let (condition, owner) = find_boolean_root(context);
    let is_loop_condition = owner.is_some_and(|owner| {
        LOOP_KINDS.contains(&owner.kind) && owner.get_field("condition") == Some(condition)
    });
    for operand in [left, right] {
        let has_guard_throws = !value
            && get_null_check_operator(operand).is_some_and(|sign| context.get_text(sign) == "==")
            && promotes_variable(context, operand, value);
        // In `operator ==`, `identical(a, b) || …` is a fast path, so its mutant is equivalent.
        let is_fast_path = !value
            && operand == left
            && context.get_text(operand).starts_with("identical(")
            && context
                .ancestors()
                .find_map(|ancestor| Function::from_body(&ancestor))
                .and_then(|function| function.signature.child_by_field_name("operator"))
                .is_some_and(|operator| context.get_text(operator) == "==");
        if operand.kind() == context.kind
            || is_boolean_literal(operand)
            || has_guard_throws
            || is_fast_path
        {
            continue;
        }
        // A constant could make the loop non-terminating.
        let replacement = match is_loop_condition && value {
            true => throw_unless_value(context, operand, value),
            false => force_value(context, operand, value),
        };
        collector.replace_node("LogicalOperand", operand, replacement);
    }
}

/// The outermost expression that contains the node of `context` only through `&&`, `||`, `!` and
/// parentheses, and its parent.
fn find_boolean_root<'a>(context: &NodeContext<'a>) -> (Node<'a>, Option<NodeContext<'a>>) {
    let mut root = context.node;
    for ancestor in context.ancestors() {
        if !LOGICAL_KINDS.contains(&ancestor.kind)
            && !matches!(ancestor.kind, "parenthesized_expression" | "unary_expression")
        {
            return (root, Some(ancestor));
        }
        root = ancestor.node;
    }
    (root, None)
}

pub fn force_case_guard(context: &NodeContext, collector: &mut MutantCollector) {
    if let Some(guard) = context.get_field("guard").filter(|&guard| !is_boolean_literal(guard)) {
        for value in [true, false] {
            collector.replace_node(
                "CaseGuard",
                guard,
                force_condition_value(context, guard, value),
            );
        }
    }
}

/// Forces an `is` that no other mutator forces as a condition, a guard or an operand.
pub fn force_type_test(context: &NodeContext, collector: &mut MutantCollector) {
    if context.kind != "type_test_expression"
        || classify_evaluation(context) == Evaluation::Constant
    {
        return;
    }
    let (root, Some(owner)) = find_boolean_root(context) else { return };
    let mut enclosing = context.ancestors().take_while(|ancestor| ancestor.node != owner.node);
    let is_condition = owner.kind != "switch_statement"
        && owner.kind != "switch_expression"
        && [get_condition(owner.node), owner.get_field("guard")].contains(&Some(root));
    if is_condition || enclosing.any(|ancestor| LOGICAL_KINDS.contains(&ancestor.kind)) {
        return;
    }
    for value in [true, false] {
        let replacement = match owner.kind {
            "initialized_variable_declaration" => {
                force_condition_value(context, context.node, value)
            }
            _ => value.to_string(),
        };
        collector.replace_node("TypeTest", context.node, replacement);
    }
}

/// Makes a false condition throw, in an `if` without `else` whose body depends on a promotion.
/// There, the standard mutant that forces `true` does not compile.
pub fn throw_on_false_condition(context: &NodeContext, collector: &mut MutantCollector) {
    if matches!(context.kind, "if_statement" | "if_element")
        && context.get_field("alternative").is_none()
        && !context.get_field("consequence").is_some_and(ends_with_exit)
        && let Some(condition) = get_condition(context.node)
        && !LOGICAL_KINDS.contains(&condition.kind())
        && promotes_variable(context, condition, true)
    {
        let replacement = throw_unless_value(context, condition, true);
        collector.replace_node("ConditionThrows", condition, replacement);
    }
}

/// `a ?? b` becomes `a` if `b` is nullable, and otherwise `a!`, which has a non-nullable type too.
pub fn remove_if_null_fallback(context: &NodeContext, collector: &mut MutantCollector) {
    if context.kind != "if_null_expression" {
        return;
    }
    let [left, operator, right] = get_children(context.node)[..] else { return };
    let (value, range) = (context.get_text(left).to_owned(), context.node.byte_range());
    let create_mutant =
        move |replacement| Mutant { mutator: "IfNullFallback", range: range.clone(), replacement };
    // In `a?.b!`, the `!` would be skipped if `a` is null.
    let is_selector_chain = !value.contains('?')
        && matches!(
            left.kind(),
            "identifier" | "member_expression" | "index_expression" | "call_expression"
        );
    let operand = if is_selector_chain { value.clone() } else { format!("({value})") };
    let is_left_operand = context.parent().is_some_and(|parent| parent.kind == context.kind);
    let replacement = match classify_evaluation(context) {
        Evaluation::Constant => return,
        _ if right.kind() == "null_literal" => return,
        _ if is_left_operand => value,
        Evaluation::PotentiallyConstant => format!("{operand} as dynamic"),
        Evaluation::Runtime if is_never_null(context, right) => format!("{operand}!"),
        Evaluation::Runtime => {
            let offset = operator.start_byte();
            // An additional null operand does not change the type of the expression.
            let prefix = format!(" ?? (0 > 1 ? throw ({}).", context.get_text(right));
            let suffix = format!("{PROBE_GETTER} : null) ");
            let resolver = move |type_infos: &[TypeInfo]| {
                let replacement = match type_infos[0].static_type.as_deref() {
                    Some(INVALID_TYPE) => return Err(UnresolvedType),
                    Some(name) if name.ends_with('?') || name == "dynamic" => value,
                    _ => format!("{operand}!"),
                };
                Ok(vec![create_mutant(replacement)])
            };
            let insertions = vec![Insertion::with_query(offset, &prefix, &suffix)];
            collector.add_query(TypeQuery { offset, insertions, resolver: Box::new(resolver) });
            return;
        }
    };
    collector.add_mutant(create_mutant(replacement));
}

/// A syntactic pre-check, because a type query starts the analysis server.
fn is_never_null(context: &NodeContext, expression: Node) -> bool {
    let text = context.get_text(expression);
    expression.kind().ends_with("_literal")
        || is_boolean_literal(expression)
        || matches!(expression.kind(), "function_expression" | "const_object_expression")
        || text.starts_with(['.', '-'])
        || text.starts_with("(throw ")
}
