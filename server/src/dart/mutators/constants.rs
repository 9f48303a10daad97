//! Detects the contexts in which Dart requires a constant expression.

use tree_sitter::Node;

use super::context::NodeContext;
use crate::dart::nodes::find_child;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Evaluation {
    /// At compile time, so no test can vary an operand.
    Constant,
    /// In the initializers of a `const` constructor: operands vary, but `throw` and `!` are errors.
    PotentiallyConstant,
    Runtime,
}

pub fn classify_evaluation(context: &NodeContext) -> Evaluation {
    let mut ancestors = context.ancestors();
    ancestors.find_map(|it| find_evaluation(it.node)).unwrap_or(Evaluation::Runtime)
}

/// How the children of `node` are evaluated. `None` if like `node` itself.
pub fn find_evaluation(node: Node) -> Option<Evaluation> {
    let has_child = |child_kind| find_child(node, child_kind).is_some();
    match node.kind() {
        "function_body"
        | "function_expression_body"
        | "block"
        | "enum_body"
        | "class_body"
        | "enum_declaration"
        | "class_declaration" => Some(Evaluation::Runtime),
        "enum_entry" | "optional_formal_parameters" | "constant_pattern" => {
            Some(Evaluation::Constant)
        }
        "declaration" if has_child("constant_constructor_signature") => {
            Some(Evaluation::PotentiallyConstant)
        }
        "list_literal" | "set_or_map_literal"
            if node.child(0).is_some_and(|first| first.kind() != "const") =>
        {
            None
        }
        _ => has_child("const").then_some(Evaluation::Constant),
    }
}
