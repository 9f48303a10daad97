//! The fix for a shared line: moves each block to its own line, and adds missing braces.

use std::ops::Range;

use tree_sitter::Node;

use super::blocks::get_branch_bodies;
use super::syntax::Syntax;
use crate::text::{Edit, LineIndex, apply_edits, detect_line_break, get_indent};

/// A formatting step at an offset. Operations at the same offset apply in declaration order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum LayoutOperation {
    AddClosingBrace,
    Outdent,
    Indent,
    BreakLine,
    AddOpeningBrace,
}

pub fn split_line(text: &str, line: usize) -> Option<Edit> {
    let (syntax, line) = (Syntax::parse(text), LineIndex::new(text).get_line_range(line)?);
    let mut operations = Vec::new();
    syntax.walk(syntax.root(), |node, _| {
        let touches_line = node.start_byte() <= line.end && node.end_byte() >= line.start;
        if touches_line {
            collect_operations(node, &line, &mut operations);
        }
        touches_line
    });
    operations.sort_unstable();
    let edits = build_edits(text, &operations, get_indent(text, line.start));
    let edit_range = edits.first()?.0.start..edits.last()?.0.end;
    let shifted = edits.into_iter().map(|(range, replacement)| {
        (range.start - edit_range.start..range.end - edit_range.start, replacement)
    });
    Some((edit_range.clone(), apply_edits(&text[edit_range.clone()], shifted.collect())))
}

fn collect_operations(
    node: Node,
    line: &Range<usize>,
    operations: &mut Vec<(usize, LayoutOperation)>,
) {
    let starts_on_line = |node: &Node| line.contains(&node.start_byte());
    for body in get_branch_bodies(node, node.kind())
        .filter(|body| starts_on_line(body) && body.kind() != "block")
    {
        operations.push((body.start_byte(), LayoutOperation::AddOpeningBrace));
        operations.push((body.end_byte(), LayoutOperation::AddClosingBrace));
    }
    let open_token = match node.kind() {
        "block" | "switch_block" | "switch_expression" => "{",
        "switch_statement_case" | "switch_statement_default" => ":",
        _ => return,
    };
    let mut cursor = node.walk();
    let mut children = node.children(&mut cursor).filter(|child| !child.is_extra());
    let open_token = children.find(|child| child.kind() == open_token).filter(starts_on_line);
    operations
        .extend(open_token.map(|open_token| (open_token.end_byte(), LayoutOperation::Indent)));
    let mut end = node.end_byte();
    for child in children.filter(|child| starts_on_line(child) && child.kind() != ",") {
        operations.push((child.start_byte(), LayoutOperation::BreakLine));
        if child.kind() == "}" {
            end = child.start_byte();
        }
    }
    operations.extend(open_token.map(|_| (end, LayoutOperation::Outdent)));
}

fn build_edits(text: &str, operations: &[(usize, LayoutOperation)], indent: &str) -> Vec<Edit> {
    let (mut depth, mut edits) = (0_usize, Vec::<Edit>::new());
    let indent_unit = if indent.contains('\t') { "\t" } else { "  " };
    for &(offset, operation) in operations {
        let previous_end = edits.last().map_or(0, |(range, _)| range.end);
        let start = text[..offset].trim_end_matches([' ', '\t']).len().max(previous_end);
        let is_first_on_line = text[..start].ends_with(['\n', '\r']);
        depth = match operation {
            LayoutOperation::Indent | LayoutOperation::AddOpeningBrace => depth + 1,
            LayoutOperation::Outdent | LayoutOperation::AddClosingBrace => depth.saturating_sub(1),
            LayoutOperation::BreakLine => depth,
        };
        let new_line = format!("{}{indent}{}", detect_line_break(text), indent_unit.repeat(depth));
        edits.extend(match operation {
            LayoutOperation::AddOpeningBrace if is_first_on_line => {
                Some((offset..offset, format!("{{{new_line}")))
            }
            LayoutOperation::AddOpeningBrace => Some((start..offset, format!(" {{{new_line}"))),
            LayoutOperation::AddClosingBrace => Some((offset..offset, format!("{new_line}}}"))),
            LayoutOperation::BreakLine if !is_first_on_line => Some((start..offset, new_line)),
            LayoutOperation::BreakLine | LayoutOperation::Indent | LayoutOperation::Outdent => None,
        });
    }
    edits
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dart::Outline;

    fn split_statement(statement: &str) -> String {
        let text = format!("void f() {{\n  {statement}\n}}\n");
        assert_eq!(Outline::parse(&text).shared_lines.len(), 1, "{text}");
        let result = apply_edits(&text, vec![split_line(&text, 2).unwrap()]);
        let outline = Outline::parse(&result);
        assert!(outline.errors.is_empty() && outline.shared_lines.is_empty(), "{result}");
        result["void f() {\n".len()..result.len() - "\n}\n".len()].to_owned()
    }

    #[test]
    fn split_line_adds_braces_and_preserves_else_binding() {
        assert_eq!(
            split_statement("if (a) f(); else g();"),
            "  if (a) {\n    f();\n  } else {\n    g();\n  }"
        );
        assert_eq!(
            split_statement("for (;;) if (a) f(); else if (b) g();"),
            "  for (;;) {\n    if (a) {\n      f();\n    } else if (b) {\n      g();\n    }\n  }"
        );
    }

    #[test]
    fn split_line_handles_every_block_kind() {
        assert_eq!(
            split_statement("switch (a) { case 1: case 2: f(); }"),
            "  switch (a) {\n    case 1:\n    case 2:\n      f();\n  }"
        );
        split_statement("return switch (a) { 1 => 2, _ => 3 };");
        split_statement("try { f(); } on A catch (e) {} finally { g(); }");
        split_statement("xs.forEach((x) { if (x) g(); });");
        split_statement("do if (a) f(); while (b); // note");
    }
}
