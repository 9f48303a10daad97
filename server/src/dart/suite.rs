//! Reads the annotations of a test file, and edits its `main`.

use tree_sitter::Node;

use super::nodes::get_named_children;
use super::syntax::Syntax;
use crate::text::{Edit, detect_line_break, get_indent};

/// Appends `statement`, given as a list of lines, to the body of `main`.
pub fn append_to_main(text: &str, statement: &[String]) -> Option<Edit> {
    let block = find_main_block(&Syntax::parse(text))?.byte_range();
    let (newline, closing_brace) = (detect_line_break(text), block.end - 1);
    let start = text[..closing_brace].trim_end().len();
    let indent = get_indent(text, block.start);
    let blank_line = if start > block.start + 1 { newline } else { "" };
    let lines: String = statement.iter().map(|line| format!("{newline}{indent}  {line}")).collect();
    Some((start..closing_brace, format!("{blank_line}{lines}{newline}{indent}")))
}

/// The text of each annotation of the first directive, where the test runner reads them.
pub fn list_suite_annotations(text: &str) -> Vec<&str> {
    let syntax = Syntax::parse(text);
    let mut nodes = get_named_children(syntax.root()).into_iter();
    let first = nodes.find(|node| node.kind() != "script_tag");
    let mut annotations = Vec::new();
    if let Some(directive) =
        first.filter(|it| matches!(it.kind(), "library_name" | "import_or_export"))
    {
        syntax.walk(directive, |node, _| {
            annotations.extend((node.kind() == "annotation").then(|| syntax.get_text(node)));
            node.kind() != "annotation"
        });
    }
    annotations
}

pub(super) fn find_main_block<'t>(syntax: &'t Syntax) -> Option<Node<'t>> {
    let is_main = |node: &Node| {
        let name = node
            .child_by_field_name("signature")
            .and_then(|signature| signature.child_by_field_name("name"));
        name.is_some_and(|name| syntax.get_text(name) == "main")
    };
    let root = syntax.root();
    let body = root.named_children(&mut root.walk()).find(is_main)?.child_by_field_name("body")?;
    body.named_children(&mut body.walk()).find(|child| child.kind() == "block")
}
