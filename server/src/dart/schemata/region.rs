//! The statements and expressions before which a call can be inserted without changing any type.

use std::ops::Range;

use tree_sitter::Node;

use super::instrumentation::{Instrumentation, Purpose};
use crate::dart::nodes::{find_child, get_first_named_child};

/// Code that is evaluated only after the region's call.
pub struct Region {
    pub range: Range<usize>,
    pub form: Form,
    /// The index of the enclosing region.
    pub parent: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Block,
    /// A statement in a block or a `case`, which ends at the given offset.
    ListedStatement {
        list_end: usize,
    },
    /// The body of a function, an `if` or a loop.
    NestedStatement,
    Expression,
    /// The parameters of a constructor, whose initializer list begins or would begin at `offset`.
    Constructor {
        offset: usize,
        has_initializers: bool,
    },
    /// The value of a constant, which admits no call.
    Constant,
}

impl Form {
    /// The form of `node` if it is evaluated separately from its `parent`.
    pub fn from_node(node: Node, parent: Node) -> Option<Self> {
        let kind = node.kind();
        let is_field = |name| parent.child_by_field_name(name) == Some(node);
        if parent.kind() == "function_body" {
            // Its unit has the region.
            return None;
        } else if kind == "block" {
            return Some(Self::Block);
        }
        if kind.ends_with("_statement") || kind == "local_variable_declaration" {
            return match parent.kind() {
                "block" | "switch_statement_case" | "switch_statement_default" => {
                    Some(Self::ListedStatement { list_end: parent.end_byte() })
                }
                "labeled_statement" => None,
                _ => kind.ends_with("_statement").then_some(Self::NestedStatement),
            };
        }
        let is_last = || node.end_byte() == parent.end_byte();
        let is_conditional = match parent.kind() {
            "function_expression_body" => true,
            "conditional_expression" => is_field("consequence") || is_field("alternative"),
            "logical_and_expression" | "logical_or_expression" | "if_null_expression" => {
                get_first_named_child(parent) != Some(node)
            }
            "switch_expression_case" => is_field("guard") || is_last(),
            "switch_statement_case" | "if_statement" => is_field("guard"),
            "for_statement" => is_field("update"),
            "if_element" | "for_element" => {
                !kind.ends_with("_element") && (is_field("consequence") || is_last())
            }
            "assignment_expression" => is_last() && find_child(parent, "??=").is_some(),
            _ => false,
        };
        is_conditional.then_some(Self::Expression)
    }
}

impl Region {
    /// A change that begins with a statement and extends over its successors is reached with it.
    pub fn contains_change(&self, range: &Range<usize>) -> bool {
        let end = match self.form {
            Form::ListedStatement { list_end } if range.start == self.range.start => list_end,
            _ => self.range.end,
        };
        self.range.start <= range.start && range.end <= end
    }

    /// Inserts `call`, which returns `true`.
    pub fn insert_call(&self, call: &str, purpose: Purpose) -> Option<Instrumentation> {
        let range = self.range.clone();
        let insert_at = |offset: usize, text: String| {
            Instrumentation::from_edit(range.clone(), (offset..offset, text), purpose)
        };
        Some(match self.form {
            Form::Block => insert_at(range.start + 1, format!("{call};")),
            Form::ListedStatement { .. } => insert_at(range.start, format!(" {call};")),
            Form::NestedStatement => Instrumentation::call_before(range, true, call, purpose),
            Form::Expression => Instrumentation::call_before(range, false, call, purpose),
            Form::Constructor { offset, has_initializers: true } => {
                insert_at(offset, format!("assert({call}),"))
            }
            Form::Constructor { offset, .. } => insert_at(offset, format!(":assert({call})")),
            Form::Constant => return None,
        })
    }
}
