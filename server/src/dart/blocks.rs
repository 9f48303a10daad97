//! The blocks that Dart's branch coverage counts. It reports only one counter per line.

use std::collections::BTreeMap;
use std::ops::Range;

use tree_sitter::Node;

use crate::text::{LineIndex, Span};

#[derive(Default)]
pub(super) struct BlockCollector {
    branches: Vec<Range<usize>>,
    function_bodies: Vec<Range<usize>>,
}

impl BlockCollector {
    pub fn visit_node(&mut self, node: Node, kind: &str, parent: Option<Node>) {
        match kind {
            "switch_statement_case" | "switch_statement_default" | "switch_expression_case" => {
                self.branches.push(node.byte_range());
            }
            "block" => match parent.map(|parent| parent.kind()) {
                Some("try_statement" | "finally_clause") => self.branches.push(node.byte_range()),
                Some("function_body" | "function_expression_body" | "function_expression") => {
                    self.function_bodies.push(node.byte_range());
                }
                _ => {}
            },
            _ => self.branches.extend(get_branch_bodies(node, kind).map(|body| body.byte_range())),
        }
    }

    pub fn find_shared_lines(mut self, lines: &LineIndex) -> Vec<Span> {
        self.branches.sort_by_key(|branch| branch.start);
        let has_branch_on_first_line = |body: &&Range<usize>| {
            let next = self.branches.partition_point(|branch| branch.start <= body.start);
            self.branches.get(next).is_some_and(|branch| {
                branch.end <= body.end
                    && lines.find_line(branch.start) == lines.find_line(body.start)
            })
        };
        let mut starts: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for block in
            self.function_bodies.iter().filter(has_branch_on_first_line).chain(&self.branches)
        {
            starts.entry(lines.find_line(block.start)).or_default().push(block.start);
        }
        let get_second_block_span = |(line, mut starts): (usize, Vec<usize>)| {
            starts.sort_unstable();
            Some(Span {
                start: lines.to_position(*starts.get(1)?),
                end: lines.get_line_span(line).end,
            })
        };
        starts.into_iter().filter_map(get_second_block_span).collect()
    }
}

/// The branches of an `if` (except an `else if`), or the body of a loop.
pub(super) fn get_branch_bodies<'t>(
    node: Node<'t>,
    kind: &str,
) -> impl Iterator<Item = Node<'t>> + use<'t> {
    let get_field = |name| node.child_by_field_name(name);
    let bodies = match kind {
        "if_statement" => [
            get_field("consequence"),
            get_field("alternative").filter(|branch| branch.kind() != "if_statement"),
        ],
        "for_statement" | "while_statement" | "do_statement" => [get_field("body"), None],
        _ => [None, None],
    };
    bodies.into_iter().flatten()
}
