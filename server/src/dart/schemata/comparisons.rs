//! Probes on the comparisons inside loops. The driver reads their operands to tell a long loop from
//! an infinite one.

use tree_sitter::Node;

use super::instrumentation::{Instrumentation, is_move_next};
use crate::dart::driver_api::{OBSERVE_LEFT, OBSERVE_LENGTH, OBSERVE_RIGHT, PREFIX};
use crate::dart::nodes::get_children;
use crate::dart::syntax::Syntax;

/// The probes for `node`, if it is a comparison in a loop. `index` must be unique in the program.
pub fn create_comparison_probes(node: Node, index: usize, syntax: &Syntax) -> Vec<Instrumentation> {
    let kinds = ["relational_expression", "equality_expression", "member_expression"];
    if !kinds.contains(&node.kind()) {
        return Vec::new();
    }
    let [left, operator, right] = get_children(node)[..] else { return Vec::new() };
    let is_emptiness_check = left.kind() == "identifier"
        && syntax.get_text(operator) == "."
        && matches!(syntax.get_text(right), "isEmpty" | "isNotEmpty");
    let is_comparison = matches!(syntax.get_text(operator), "<" | "<=" | ">" | ">=" | "==" | "!=")
        && [left, right].iter().all(|&operand| may_be_number(operand, syntax));
    let Some(is_condition) =
        (is_emptiness_check || is_comparison).then(|| is_loop_condition(node, syntax)).flatten()
    else {
        return Vec::new();
    };
    // Each probe is a generic identity function, so the operand keeps its static type.
    let wrap_operand = |operand, call: String| Instrumentation::wrap_node(node, operand, call, ")");
    if is_emptiness_check {
        return vec![wrap_operand(
            left,
            format!(" {PREFIX}.{OBSERVE_LENGTH}({index}, {is_condition}, "),
        )];
    }
    vec![
        wrap_operand(left, format!(" {PREFIX}.{OBSERVE_LEFT}({index}, ")),
        wrap_operand(right, format!(" {PREFIX}.{OBSERVE_RIGHT}({index}, {is_condition}, ")),
    ]
}

/// Wrapping `null`, `super` or a dot shorthand would also change promotion or fail to compile.
fn may_be_number(operand: Node, syntax: &Syntax) -> bool {
    let text = syntax.get_text(operand).trim_start_matches(['(', ' ']);
    operand.kind() != "string_literal"
        && !matches!(text.trim_end_matches([')', ' ']), "null" | "super" | "true" | "false")
        && !text.starts_with('.')
        && !text.starts_with("const ")
}

/// Whether `node` is in the condition of its innermost loop. `None` outside loops and `moveNext`,
/// and in a constant.
fn is_loop_condition(node: Node, syntax: &Syntax) -> Option<bool> {
    let mut child = node;
    while let Some(parent) = child.parent() {
        match parent.kind() {
            "for_statement" | "for_element" | "while_statement" | "do_statement" => {
                return Some(parent.child_by_field_name("condition") == Some(child));
            }
            "method_declaration" => return is_move_next(parent, syntax).then_some(false),
            "constant_pattern" | "relational_pattern" | "formal_parameter_list" => return None,
            _ if syntax.get_text(parent).starts_with("const ") => return None,
            _ => child = parent,
        }
    }
    None
}
