//! Estimates the number of lines that coverage would report for a file that no test loads.

use std::collections::HashSet;

use super::parsed_file::iter_ancestors;
use crate::dart::syntax::Syntax;

/// Counts the lines on which a function body, statement or initializer starts.
pub fn count_executable_lines(text: &str) -> usize {
    let syntax = Syntax::parse(text);
    let mut lines = HashSet::new();
    syntax.walk(syntax.root(), |node, _| {
        let kind = node.kind();
        if kind.ends_with("_statement")
            || matches!(
                kind,
                "function_body"
                    | "function_expression"
                    | "local_variable_declaration"
                    | "field_initializer"
            )
        {
            lines.insert(node.start_position().row);
        }
        // The VM has no counters for the generative constructors of an enum.
        kind != "initializers" || iter_ancestors(node).all(|owner| owner.kind() != "enum_body")
    });
    lines.len()
}
