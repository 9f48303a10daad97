//! Parses Dart, and works around known bugs in the tree-sitter grammar.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::{InputEdit, Node, Parser, Point, Tree};

/// The maximum depth of a syntax tree, so that recursive traversals cannot overflow the stack.
pub const MAX_DEPTH: usize = 2_000;

/// A parsed Dart file.
pub struct Syntax<'a> {
    pub text: &'a str,
    tree: Tree,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SyntaxError {
    pub range: Range<usize>,
    pub message: String,
}

impl<'a> Syntax<'a> {
    pub fn parse(text: &'a str) -> Self {
        let source = normalize_line_breaks(text);
        let mut tree = parse_tree(&source, None);
        if tree.root_node().has_error()
            && let Some(rewritten) = rewrite_unsupported_syntax(&source)
        {
            tree = parse_tree(&rewritten, None);
        }
        Self { text, tree }
    }

    /// Whether the tree is deeper than [`MAX_DEPTH`].
    pub fn is_too_deep(&self) -> bool {
        let mut is_too_deep = false;
        self.walk(self.root(), |node, depth| {
            is_too_deep |= depth > MAX_DEPTH;
            !is_too_deep && depth + node.descendant_count() > MAX_DEPTH
        });
        is_too_deep
    }

    /// The parse errors in source order, including one for a tree deeper than [`MAX_DEPTH`].
    pub fn collect_errors(&self) -> Vec<SyntaxError> {
        let mut errors = Vec::new();
        let mut is_too_deep = false;
        let mut last_error_end = 0;
        self.walk(self.root(), |node, depth| {
            let range = node.byte_range();
            if depth > MAX_DEPTH && !std::mem::replace(&mut is_too_deep, true) {
                let message = format!("the code nests deeper than the limit of {MAX_DEPTH} levels");
                errors.push(SyntaxError { range: range.start..range.start, message });
            } else if node.is_missing() && range.start >= last_error_end {
                errors.push(SyntaxError { range, message: format!("expected `{}`", node.kind()) });
            } else if node.is_error() && range.start >= last_error_end {
                last_error_end = range.end;
                let message = format!("cannot parse `{}`", format_excerpt(self.get_text(node)));
                errors.push(SyntaxError { range, message });
            }
            !is_too_deep && (node.has_error() || depth + node.descendant_count() > MAX_DEPTH)
        });
        if errors.is_empty() && self.root().has_error() {
            errors.push(SyntaxError { range: 0..0, message: "cannot parse this file".into() });
        }
        errors
    }

    pub(super) fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    pub(super) fn get_text(&self, node: Node) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    /// Visits `root` and its descendants in pre-order, without recursion. `enter` receives each
    /// node and its depth below `root`, and returns whether to visit its children.
    pub(super) fn walk<'t>(&self, root: Node<'t>, mut enter: impl FnMut(Node<'t>, usize) -> bool) {
        let mut cursor = root.walk();
        let mut depth = 0;
        loop {
            if enter(cursor.node(), depth) && cursor.goto_first_child() {
                depth += 1;
                continue;
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return;
                }
                depth -= 1;
            }
        }
    }
}

/// Up to 30 characters of the first line of `code`, with non-printing characters escaped.
fn format_excerpt(code: &str) -> String {
    let escape_character = |c: char| match c {
        _ if c.is_control() || (c.is_whitespace() && c != ' ') => c.escape_default().to_string(),
        _ => c.to_string(),
    };
    code.lines().next().unwrap_or("").chars().take(30).map(escape_character).collect()
}

/// Parses successive versions of one file, reusing the tree of the previous version.
#[derive(Debug, Default)]
pub struct IncrementalParser(Option<(String, Tree)>);

impl IncrementalParser {
    pub fn parse<'a>(&mut self, text: &'a str) -> Syntax<'a> {
        let source = normalize_line_breaks(text).into_owned();
        let old_tree = self.0.take().map(|(old_text, mut tree)| {
            tree.edit(&compute_input_edit(old_text.as_bytes(), source.as_bytes()));
            tree
        });
        let tree = parse_tree(&source, old_tree.as_ref());
        self.0 = Some((source, tree.clone()));
        // An incremental parse can retain an error node that a full parse would not produce.
        if tree.root_node().has_error() { Syntax::parse(text) } else { Syntax { text, tree } }
    }
}

fn compute_input_edit(old_text: &[u8], new_text: &[u8]) -> InputEdit {
    let start = old_text.iter().zip(new_text).take_while(|(a, b)| a == b).count();
    let suffix_pairs = old_text[start..].iter().rev().zip(new_text[start..].iter().rev());
    let suffix_length = suffix_pairs.take_while(|(a, b)| a == b).count();
    let get_end_point = |text: &[u8]| {
        let line_start = memchr::memrchr(b'\n', text).map_or(0, |offset| offset + 1);
        Point::new(memchr::memchr_iter(b'\n', text).count(), text.len() - line_start)
    };
    let (old_end_byte, new_end_byte) =
        (old_text.len() - suffix_length, new_text.len() - suffix_length);
    InputEdit {
        start_byte: start,
        old_end_byte,
        new_end_byte,
        start_position: get_end_point(&old_text[..start]),
        old_end_position: get_end_point(&old_text[..old_end_byte]),
        new_end_position: get_end_point(&new_text[..new_end_byte]),
    }
}

fn parse_tree(text: &str, old_tree: Option<&Tree>) -> Tree {
    thread_local! {
        static PARSER: RefCell<Parser> = RefCell::new({
            let mut parser = Parser::new();
            parser.set_language(&tree_sitter_dart::LANGUAGE.into()).expect("the Dart grammar supports this tree-sitter version");
            parser
        });
    }
    PARSER
        .with_borrow_mut(|parser| parser.parse(text, old_tree))
        .expect("the parser has a language and no cancellation callback")
}

/// Replaces each lone CR with LF, because the grammar does not end a `//` comment at a lone CR.
fn normalize_line_breaks(text: &str) -> Cow<'_, str> {
    if text.split('\r').skip(1).all(|rest| rest.starts_with('\n')) {
        return Cow::Borrowed(text);
    }
    let segments: Vec<String> =
        text.split("\r\n").map(|segment| segment.replace('\r', "\n")).collect();
    Cow::Owned(segments.join("\r\n"))
}

/// Rewrites valid Dart that the grammar rejects, preserving every offset.
fn rewrite_unsupported_syntax(text: &str) -> Option<String> {
    static UNSUPPORTED_SYNTAX: LazyLock<Regex> = LazyLock::new(|| {
        // Dart identifiers and whitespace are ASCII, and a Unicode `\b` disables the lazy DFA.
        Regex::new(concat!(
            "(?-u)",
            r"\ba?sync(?<star>\s+\*)\s*(?:\{|=>)",
            r#"|\bclass\s(?u:[^{};'"]*)(?<native>\bnative\b\s*(?u:"[^"]*"|'[^']*')?)\s*\{"#,
            r"|\bsuper(?<types>\s*<[\w\s,.?<>$]*>)\s*\(",
        ))
        .expect("the regex is valid")
    });
    let edits: Vec<_> = UNSUPPORTED_SYNTAX
        .captures_iter(text)
        .filter_map(|captures| {
            let (capture, replacement) = match captures.name("star") {
                Some(star) => (star, "*"),
                None => (captures.name("native").or(captures.name("types"))?, ""),
            };
            Some((
                capture.range(),
                replacement.to_owned() + &" ".repeat(capture.len() - replacement.len()),
            ))
        })
        .collect();
    (!edits.is_empty()).then(|| crate::text::apply_edits(text, edits))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn collect_error_messages(text: &str) -> Vec<String> {
        Syntax::parse(text).collect_errors().into_iter().map(|error| error.message).collect()
    }

    #[test]
    fn parse_accepts_valid_dart_that_the_grammar_rejects() {
        for text in [
            "f() async * {}",
            "f() sync * {}",
            "class A native \"A\" {}",
            "class A extends B { f(a, b) { super<int, double>(a, b); } }",
            "\u{feff}#!/usr/bin/env dart\nvoid main() {}",
            "",
        ] {
            assert_eq!(collect_error_messages(text), [""; 0], "{text}");
        }
    }

    #[test]
    fn error_message_escapes_control_character() {
        assert_eq!(collect_error_messages("var a = 1;\u{1}"), [r"cannot parse `\u{1}`"]);
    }

    #[test]
    fn lone_carriage_return_ends_line_comment() {
        assert_eq!(collect_error_messages("// c\rvar b = ;").len(), 1);
    }

    #[test]
    fn exceeding_max_depth_reports_one_error() {
        let text = format!("var a = {}1{};", "(".repeat(3_000), ")".repeat(3_000));
        assert_eq!(
            collect_error_messages(&text),
            ["the code nests deeper than the limit of 2000 levels"]
        );
    }
}
