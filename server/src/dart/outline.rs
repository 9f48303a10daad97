//! The data that the static rules need about a file, collected in one parse.

use std::collections::HashSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use tree_sitter::Node;

use super::blocks::BlockCollector;
use super::directives::{self, Directive, Uri};
use super::syntax::Syntax;
use super::tokens::{self, TestSkip, Token};
use crate::text::{LineIndex, Span};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Outline {
    pub errors: Vec<(Span, String)>,
    pub directives: Vec<Directive>,
    pub part_of: Option<Span>,
    /// The URI of the `part of` directive.
    pub library_uri: Option<Uri>,
    /// Every identifier outside `hide` clauses, each between spaces. One string loads from the cache
    /// faster than a set.
    identifiers: String,
    pub comments: Vec<Range<usize>>,
    pub environment_reads: Vec<(Span, String)>,
    pub skips: Vec<TestSkip>,
    /// For each line on which several blocks start, the span from the second block to the line end.
    pub shared_lines: Vec<Span>,
    /// The number of conditions, switch cases and comparisons.
    pub decision_count: usize,
}

impl Outline {
    pub fn parse(text: &str) -> Self {
        Self::from_syntax(&Syntax::parse(text))
    }

    pub fn from_syntax(syntax: &Syntax) -> Self {
        let lines = LineIndex::new(syntax.text);
        let errors = syntax
            .collect_errors()
            .into_iter()
            .map(|error| (lines.to_span(error.range), error.message));
        let mut outline = Self { errors: errors.collect(), ..Self::default() };
        let mut tokens = Vec::new();
        let mut blocks = BlockCollector::default();
        // Tracked here because `Node::parent` searches from the root on every call.
        let mut ancestors: Vec<Node> = Vec::new();
        syntax.walk(syntax.root(), |node, depth| {
            ancestors.truncate(depth);
            let (kind, parent) = (node.kind(), ancestors.last().copied());
            if matches!(kind, "comment" | "documentation_comment") {
                outline.comments.push(node.byte_range());
                return false;
            }
            if node.child_count() == 0 {
                tokens.extend(Token::from_leaf(node, &ancestors, syntax));
                return false;
            }
            match kind {
                "import_specification" | "library_export" | "part_directive" => {
                    outline.directives.push(directives::parse_directive(node, syntax, &lines));
                }
                "part_of_directive" => {
                    outline.part_of = Some(lines.to_span(node.byte_range()));
                    outline.library_uri =
                        directives::parse_directive(node, syntax, &lines).uris.pop();
                }
                "combinator" if syntax.get_text(node).starts_with("hide") => return false,
                _ => {}
            }
            outline.decision_count += usize::from(is_decision(kind));
            blocks.visit_node(node, kind, parent);
            ancestors.push(node);
            true
        });
        let identifiers: HashSet<&str> =
            tokens.iter().filter(|token| token.is_identifier).map(|token| token.text).collect();
        outline.identifiers = identifiers.into_iter().flat_map(|name| [" ", name, " "]).collect();
        outline.environment_reads = tokens::find_environment_reads(&tokens, &lines);
        outline.skips = tokens::find_test_skips(&tokens, &lines);
        outline.shared_lines = blocks.find_shared_lines(&lines);
        outline
    }

    pub fn has_identifier(&self, identifier: &str) -> bool {
        self.identifiers.contains(&format!(" {identifier} "))
    }

    /// Replaces each comment in `text` with spaces, preserving offsets and line breaks.
    pub fn blank_comments(&self, text: &str) -> String {
        let blank_comment = |range: &Range<usize>| {
            let blank_byte =
                |byte| if matches!(byte, b'\n' | b'\r') { char::from(byte) } else { ' ' };
            (range.clone(), text[range.clone()].bytes().map(blank_byte).collect())
        };
        crate::text::apply_edits(text, self.comments.iter().map(blank_comment).collect())
    }
}

/// Parses the directives of `text`, and skips the code after the last one.
pub fn parse_directives(text: &str) -> Vec<Directive> {
    const URI_START_TOKENS: [&str; 6] = ["'", "\"", "r'", "r\"", "//", "/*"];
    let may_start_directive = |(offset, keyword): (usize, &str)| {
        let rest = text[offset + keyword.len()..].trim_start();
        URI_START_TOKENS.iter().any(|start| rest.starts_with(start)).then_some(offset)
    };
    let keywords =
        ["import", "export", "part"].into_iter().flat_map(|keyword| text.match_indices(keyword));
    let Some(last_start) = keywords.filter_map(may_start_directive).max() else {
        return Vec::new();
    };
    let end =
        text[last_start..].find(';').map_or(text.len(), |semicolon| last_start + semicolon + 1);
    let header = Outline::parse(&text[..end]);
    // The semicolon before `end` may be inside a comment or a string.
    if header.errors.is_empty() { header.directives } else { Outline::parse(text).directives }
}

fn is_decision(kind: &str) -> bool {
    matches!(
        kind,
        "if_statement"
            | "if_element"
            | "conditional_expression"
            | "switch_statement_case"
            | "switch_expression_case"
            | "relational_expression"
            | "equality_expression"
            | "logical_and_expression"
            | "logical_or_expression"
    )
}
