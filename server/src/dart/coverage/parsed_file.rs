//! A syntax tree with its line index and its declarations.

use tree_sitter::Node;

use super::model::LineRange;
use super::references::LibraryIndex;
use crate::dart::syntax::Syntax;
use crate::text::LineIndex;

pub struct ParsedFile<'a> {
    pub syntax: &'a Syntax<'a>,
    pub lines: LineIndex<'a>,
    pub library: LibraryIndex<'a>,
}

impl<'a> ParsedFile<'a> {
    pub fn get_text(&self, node: Node) -> &'a str {
        self.syntax.get_text(node)
    }

    pub fn get_start_line(&self, node: Node) -> usize {
        self.lines.find_line(node.start_byte())
    }

    pub fn get_line_range(&self, node: Node) -> LineRange {
        self.get_start_line(node)..=self.lines.find_line(node.end_byte())
    }

    /// The lines of `node` that contain no other code. A tracefile has one counter per line, so the
    /// entry of any other line may belong to that code.
    pub fn get_exclusive_lines(&self, node: Node) -> LineRange {
        let (first, last) = self.get_line_range(node).into_inner();
        let get_range = |line| self.lines.get_line_range(line).unwrap_or_default();
        let text = self.syntax.text;
        let prefix = text.get(get_range(first).start..node.start_byte()).unwrap_or_default();
        let suffix = text.get(node.end_byte()..get_range(last).end).unwrap_or_default();
        let suffix = suffix.trim_start_matches([',', ';', ')', '}', ' ', '\t']);
        let shares_first = !prefix.trim().is_empty();
        let shares_last = !(suffix.is_empty() || suffix.starts_with("//"));
        first + usize::from(shares_first)..=last - usize::from(shares_last)
    }
}

/// Yields the parent of `node` first.
pub fn iter_ancestors(node: Node) -> impl Iterator<Item = Node> {
    std::iter::successors(node.parent(), Node::parent)
}
