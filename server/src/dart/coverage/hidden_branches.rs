//! The branch in which a destructuring pattern throws. The compiler generates it, and the VM counts
//! it like a branch of the user's code.

use std::collections::BTreeSet;

use tree_sitter::Node;

use super::model::{CoverageModel, GapCause};
use super::parsed_file::ParsedFile;
use crate::dart::nodes::{find_child, get_children};

#[derive(Default)]
pub struct HiddenBranchCollector {
    pattern_lines: BTreeSet<usize>,
    /// A superset of the lines on which the VM counts a branch of the user's code.
    user_branch_lines: BTreeSet<usize>,
}

impl HiddenBranchCollector {
    pub fn visit_node(&mut self, file: &ParsedFile, node: Node) {
        let get_lines_through = |last: Option<Node>| {
            file.get_start_line(node)..=file.get_start_line(last.unwrap_or(node))
        };
        match node.kind() {
            "pattern_variable_declaration" | "pattern_assignment" => {
                self.pattern_lines.extend(get_lines_through(find_child(node, "=")));
            }
            "for_element"
                if get_children(node).iter().any(|child| child.kind().ends_with("_pattern")) =>
            {
                self.pattern_lines.extend(get_lines_through(find_child(node, "in")));
            }
            "switch_statement_case" | "switch_statement_default" => {
                self.user_branch_lines.extend(get_lines_through(find_child(node, ":")));
            }
            "function_body" | "function_expression_body" | "initializers" | "redirection" => {
                let function = node.parent().unwrap_or(node);
                let header_lines = file.get_start_line(function)..=file.get_start_line(node);
                self.user_branch_lines.extend(header_lines);
            }
            "if_statement" | "if_element" | "for_statement" | "for_element" | "while_statement"
            | "do_statement" => {
                self.user_branch_lines.insert(file.get_start_line(node));
                let bodies = ["consequence", "alternative", "body"]
                    .into_iter()
                    .filter_map(|field| node.child_by_field_name(field));
                for body in bodies.filter(|body| !matches!(body.kind(), "block" | "if_statement")) {
                    self.user_branch_lines.extend(file.get_line_range(body));
                }
            }
            "block" | "on" | "catch" => self.user_branch_lines.extend(get_lines_through(None)),
            "switch_expression_case"
            | "spread_element"
            | "null_aware_expression_element"
            | "null_aware_map_element" => self.user_branch_lines.extend(file.get_line_range(node)),
            _ => {}
        }
    }

    pub fn update_model(self, model: &mut CoverageModel) {
        let shared_lines = self.pattern_lines.intersection(&self.user_branch_lines);
        model.gap_causes.extend(shared_lines.map(|&line| (line..=line, GapCause::Destructuring)));
        model.hidden_branch_lines = &self.pattern_lines - &self.user_branch_lines;
    }
}
