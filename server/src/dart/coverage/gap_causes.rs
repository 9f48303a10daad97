//! Assert messages and constant conditions, which passing tests usually leave uncovered.

use tree_sitter::Node;

use super::bindings;
use super::model::{CoverageModel, GapCause};
use super::parsed_file::ParsedFile;
use crate::dart::nodes::get_named_children;

pub fn visit_node(file: &ParsedFile, node: Node, model: &mut CoverageModel) {
    match node.kind() {
        "assertion" => add_assert_message(file, node, model),
        "if_statement" | "if_element" => add_constant_condition(file, node, model),
        _ => {}
    }
}

fn add_assert_message(file: &ParsedFile, assertion: Node, model: &mut CoverageModel) {
    let [condition, message] = get_named_children(assertion)[..] else { return };
    let mut has_closure = false;
    file.syntax.walk(message, |node, _| {
        has_closure |= node.kind() == "function_expression";
        true
    });
    // On a line of the condition, only a closure in the message has an entry of its own.
    let (mut first_line, last_line) = file.get_line_range(message).into_inner();
    if !has_closure {
        first_line = first_line.max(file.get_line_range(condition).end() + 1);
    }
    model.gap_causes.push((first_line..=last_line, GapCause::AssertMessage));
}

fn add_constant_condition(file: &ParsedFile, node: Node, model: &mut CoverageModel) {
    let Some(condition) = node.child_by_field_name("condition") else { return };
    let name = file.get_text(condition).trim_start_matches('!');
    if file.library.constants.contains(name) && bindings::find_bindings(file, node, name).is_empty()
    {
        let branches = ["consequence", "alternative"].map(|field| node.child_by_field_name(field));
        model.gap_causes.extend(branches.into_iter().flatten().map(|branch| {
            (file.get_line_range(branch), GapCause::ConstantCondition(name.to_owned()))
        }));
    }
}
