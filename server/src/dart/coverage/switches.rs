//! The code that an exhaustive `switch` makes unreachable. Exhaustiveness is proved only for `bool`
//! and for the enums of the same file.

use tree_sitter::Node;

use super::bindings;
use super::model::{CoverageModel, GapCause};
use super::parsed_file::ParsedFile;
use crate::dart::nodes::{find_child, get_children, get_named_children};

pub fn visit_node(file: &ParsedFile, switch: Node, model: &mut CoverageModel) {
    let body = match switch.kind() {
        "switch_statement" => switch.child_by_field_name("body").unwrap_or(switch),
        "switch_expression" => switch,
        _ => return,
    };
    let mut cases = get_named_children(body);
    cases.retain(|case| case.kind().ends_with("_case") || case.kind().ends_with("_default"));
    let reachable_count = count_exhaustive_cases(file, switch, &cases);
    for (index, &case) in cases.iter().enumerate() {
        if reachable_count.is_some_and(|count| index >= count) {
            model.unreachable_lines.extend(file.get_exclusive_lines(case));
        }
        let pattern: Vec<_> = get_pattern(case).iter().map(|node| file.get_text(*node)).collect();
        if matches!(pattern[..], [] | ["_"]) {
            model.gap_causes.push((file.get_line_range(case), GapCause::DefaultCase));
        }
    }
    if switch.kind() == "switch_statement"
        && switch.parent().is_some_and(|parent| parent.kind() == "block")
        && always_exits(file, &cases)
    {
        let statements =
            std::iter::successors(switch.next_named_sibling(), Node::next_named_sibling);
        for statement in statements.filter(|statement| !statement.is_extra()) {
            model.gap_causes.push((file.get_line_range(statement), GapCause::AfterSwitch));
            if reachable_count.is_some() {
                model.unreachable_lines.extend(file.get_exclusive_lines(statement));
            }
        }
    }
}

/// The nodes of the pattern and guard of `case`. Empty for `default`.
fn get_pattern(case: Node) -> Vec<Node> {
    let is_prefix = |node: &Node| matches!(node.kind(), "label" | "case" | "default");
    let nodes = get_children(case).into_iter().skip_while(is_prefix);
    nodes.take_while(|node| !matches!(node.kind(), ":" | "=>")).collect()
}

/// The last statement or the expression of `case`. `None` if it shares the body of the next case.
fn get_last_body_node(case: Node) -> Option<Node> {
    get_children(case).pop().filter(|node| node.kind() != ":")
}

/// The number of leading `cases` that together match every value, if that can be proved.
fn count_exhaustive_cases(file: &ParsedFile, switch: Node, cases: &[Node]) -> Option<usize> {
    // `continue` can jump to a labeled case.
    if cases.iter().any(|case| find_child(*case, "label").is_some()) {
        return None;
    }
    let subject = *get_children(switch.child_by_field_name("condition")?).get(1)?;
    let type_name = bindings::find_declared_type(file, subject)?;
    let mut unmatched_values = match type_name {
        "bool" => vec!["true", "false"],
        _ => file.library.enums.get(type_name)?.clone(),
    };
    let owner =
        bindings::find_enclosing_type(switch).and_then(|owner| owner.child_by_field_name("name"));
    let is_inside_enum = owner.is_some_and(|name| file.get_text(name) == type_name);
    let denotes_value = |pattern: &str, value: &str| match pattern.strip_suffix(value) {
        Some("") if is_inside_enum => bindings::find_bindings(file, switch, value).is_empty(),
        Some("") => type_name == "bool",
        Some(qualifier) => qualifier == "." || qualifier.strip_suffix('.') == Some(type_name),
        None => false,
    };
    let last_index = cases.iter().position(|&case| {
        let pattern = get_pattern(case);
        if pattern.iter().all(|node| matches!(node.kind(), "constant_pattern" | "||")) {
            unmatched_values.retain(|value| {
                !pattern.iter().any(|node| denotes_value(file.get_text(*node), value))
            });
        }
        unmatched_values.is_empty() && get_last_body_node(case).is_some()
    })?;
    Some(last_index + 1)
}

/// Whether control never passes from one of `cases` to the statement after their `switch`.
fn always_exits(file: &ParsedFile, cases: &[Node]) -> bool {
    let mut has_break = false;
    for &case in cases {
        file.syntax.walk(case, |node, _| {
            has_break |= node.kind() == "break_statement";
            !has_break
        });
    }
    !has_break
        && cases.last().is_some_and(|case| get_last_body_node(*case).is_some())
        && cases.iter().filter_map(|case| get_last_body_node(*case)).all(is_exit_statement)
}

fn is_exit_statement(statement: Node) -> bool {
    match statement.kind() {
        "return_statement" | "rethrow_statement" => true,
        "expression_statement" => find_child(statement, "throw_expression").is_some(),
        "block" => get_named_children(statement).pop().is_some_and(is_exit_statement),
        _ => false,
    }
}
