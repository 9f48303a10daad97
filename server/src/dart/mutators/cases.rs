//! The cases of a switch statement or a switch expression.

use std::ops::Range;

use tree_sitter::Node;

use super::context::NodeContext;
use super::promotion::THROW;
use crate::dart::nodes::{get_children, get_named_children};

pub struct Case<'a> {
    pub node: Node<'a>,
    /// The tokens and nodes of the pattern, which has no node of its own. Empty for `default`.
    pub pattern: Vec<Node<'a>>,
    /// From `case` or the pattern to the `:` or `=>`, inclusive.
    pub head: Range<usize>,
    /// The result expression, or the statements. Empty if the case shares the next one's body.
    pub body: Vec<Node<'a>>,
}

impl<'a> Case<'a> {
    fn from_node(node: Node<'a>) -> Option<Self> {
        let mut children = get_children(node);
        children.retain(|child| child.kind() != "label");
        let separator = children.iter().position(|child| matches!(child.kind(), ":" | "=>"))?;
        let body = children.split_off(separator + 1);
        let head = children[0].start_byte()..children.pop()?.end_byte();
        let pattern = (children.into_iter())
            .skip_while(|child| matches!(child.kind(), "case" | "default"))
            .take_while(|child| child.kind() != "when");
        Some(Self { node, pattern: pattern.collect(), head, body })
    }

    pub fn is_expression(&self) -> bool {
        self.node.kind() == "switch_expression_case"
    }

    pub fn has_guard(&self) -> bool {
        self.node.child_by_field_name("guard").is_some()
    }

    pub fn is_catch_all(&self, context: &NodeContext) -> bool {
        let is_irrefutable = |&pattern: &Node| {
            context.get_text(pattern) == "_"
                || (pattern.kind() == "variable_pattern" && pattern.named_child_count() == 1)
        };
        !self.has_guard() && self.pattern.len() <= 1 && self.pattern.iter().all(is_irrefutable)
    }

    pub fn get_body_range(&self) -> Option<Range<usize>> {
        Some(self.body.first()?.start_byte()..self.body.last()?.end_byte())
    }
}

pub struct Switch<'a> {
    pub cases: Vec<Case<'a>>,
    /// Without a catch-all case, removing a pattern may make the switch non-exhaustive.
    pub has_catch_all: bool,
}

impl<'a> Switch<'a> {
    /// `None` unless the node of `context` is the parent of switch cases.
    pub fn from_context(context: &NodeContext<'a>) -> Option<Self> {
        if !matches!(context.kind, "switch_block" | "switch_expression") {
            return None;
        }
        let children = get_named_children(context.node).into_iter();
        let cases = children.filter(|child| child.kind().starts_with("switch_"));
        let cases: Vec<_> = cases.filter_map(Case::from_node).collect();
        let has_catch_all = cases.iter().any(|case| case.is_catch_all(context));
        Some(Self { cases, has_catch_all })
    }

    /// The range and replacement that insert a throwing case with `head` before the case at
    /// `index`, and before the cases that share its body. The switch stays exhaustive.
    pub fn insert_throwing_case(
        &self,
        source: &str,
        index: usize,
        head: &str,
    ) -> (Range<usize>, String) {
        let shared_count =
            self.cases[..index].iter().rev().take_while(|case| case.body.is_empty()).count();
        let range = self.cases[index - shared_count].node.start_byte()..self.cases[index].head.end;
        let terminator = if self.cases[index].is_expression() { ',' } else { ';' };
        (range.clone(), format!("{head} {THROW}{terminator} {}", &source[range]))
    }
}

/// Whether `pattern` declares a variable or tests a type, which may promote the matched variable.
pub fn affects_variables(context: &NodeContext, pattern: &[Node]) -> bool {
    let mut has_match = false;
    for &root in pattern {
        context.syntax.walk(root, |node, _| {
            has_match |= matches!(
                node.kind(),
                "variable_pattern"
                    | "object_pattern"
                    | "cast_pattern"
                    | "null_check_pattern"
                    | "null_assert_pattern"
                    | "null_literal"
            );
            !has_match
        });
    }
    has_match
}
