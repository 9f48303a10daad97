//! Rules that match short token sequences: environment reads and skipped tests.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tree_sitter::Node;

use super::syntax::Syntax;
use crate::text::{LineIndex, Span};

pub(super) struct Token<'a> {
    pub text: &'a str,
    pub is_identifier: bool,
    start: usize,
    role: TokenRole,
}

enum TokenRole {
    Other,
    /// The dot of `.name` with no receiver.
    Shorthand,
    /// The label of a named argument, with the range of the whole argument.
    ArgumentLabel(Range<usize>),
    /// The `@` of an annotation, with the range of the whole annotation.
    Annotation(Range<usize>),
}

/// An argument, annotation or call that skips a test.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TestSkip {
    pub span: Span,
    pub description: String,
    /// The byte range to delete in order to run the test, if a deletion is enough.
    pub removal_range: Option<Range<usize>>,
    /// Whether it is a `skip:` whose value is known only at run time.
    pub is_conditional: bool,
}

impl<'a> Token<'a> {
    pub fn from_leaf(leaf: Node, ancestors: &[Node], syntax: &Syntax<'a>) -> Option<Self> {
        let (kind, text) = (leaf.kind(), syntax.get_text(leaf));
        if text.is_empty() || kind.starts_with("template_chars") {
            return None;
        }
        let get_ancestor_range = |levels: usize, kind: &str| {
            let node = ancestors.get(ancestors.len().checked_sub(levels)?)?;
            (node.kind() == kind).then(|| node.byte_range())
        };
        let role = match text {
            "." => get_ancestor_range(1, "static_member_shorthand").map(|_| TokenRole::Shorthand),
            "@" => get_ancestor_range(1, "annotation").map(TokenRole::Annotation),
            "skip" | "solo" | "onPlatform" => {
                get_ancestor_range(2, "named_argument").map(TokenRole::ArgumentLabel)
            }
            _ => None,
        };
        let is_identifier =
            matches!(kind, "identifier" | "type_identifier" | "identifier_dollar_escaped");
        Some(Self {
            text,
            is_identifier,
            start: leaf.start_byte(),
            role: role.unwrap_or(TokenRole::Other),
        })
    }

    fn get_end_offset(&self) -> usize {
        self.start + self.text.len()
    }
}

pub(super) fn find_environment_reads(tokens: &[Token], lines: &LineIndex) -> Vec<(Span, String)> {
    let match_read = |window: &[Token]| {
        let [first, dot, member] = window else { return None };
        let reads_define = matches!(member.text, "fromEnvironment" | "hasEnvironment");
        let start = match (first.text, dot.text) {
            _ if reads_define && matches!(dot.role, TokenRole::Shorthand) => dot,
            ("String" | "bool" | "int", "." | "?.") if reads_define => first,
            ("Platform", "." | "?.") if member.text == "environment" => first,
            _ => return None,
        };
        let receiver = if start.is_identifier { start.text } else { "" };
        Some((
            lines.to_span(start.start..member.get_end_offset()),
            format!("{receiver}.{}", member.text),
        ))
    };
    tokens.windows(3).filter_map(match_read).collect()
}

pub(super) fn find_test_skips(tokens: &[Token], lines: &LineIndex) -> Vec<TestSkip> {
    let mut on_platform_end = 0;
    let mut skips = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let peek_text =
            |distance: usize| tokens.get(index + distance).map_or("", |token| token.text);
        let (description, removal_range) = match (&token.role, token.text) {
            (TokenRole::Annotation(range), _)
                if peek_text(1) == "Skip" || [peek_text(2), peek_text(3)] == [".", "Skip"] =>
            {
                ("`@Skip`", Some(range.clone()))
            }
            (TokenRole::ArgumentLabel(range), "onPlatform") => {
                on_platform_end = range.end;
                continue;
            }
            (TokenRole::Annotation(range), _)
                if [peek_text(1), peek_text(3)].contains(&"OnPlatform") =>
            {
                on_platform_end = range.end;
                continue;
            }
            (TokenRole::ArgumentLabel(range), label) if index > 0 && peek_text(1) == ":" => {
                // The `skip:` argument of `blocTest` is a number of states.
                let is_count =
                    label == "skip" && peek_text(2).starts_with(|c: char| c.is_ascii_digit());
                let is_disabled = matches!(peek_text(2), "false" | "null");
                if (is_disabled || is_count) && matches!(peek_text(3), "," | ")") {
                    continue;
                }
                let previous = &tokens[index - 1];
                let removal_range = (previous.text == ",").then_some(previous.start..range.end);
                (if label == "skip" { "`skip:`" } else { "`solo:`" }, removal_range)
            }
            (_, "markTestSkipped") if peek_text(1) == "(" => ("`markTestSkipped`", None),
            (_, "Skip") if token.start < on_platform_end => ("`Skip` for a platform", None),
            _ => continue,
        };
        let end = removal_range
            .as_ref()
            .map_or(token.get_end_offset(), |removal_range| removal_range.end);
        let is_literal = peek_text(2) == "true" || peek_text(2).contains(['\'', '"']);
        let is_conditional = token.text == "skip" && !is_literal;
        let span = lines.to_span(token.start..end);
        skips.push(TestSkip {
            span,
            description: description.into(),
            removal_range,
            is_conditional,
        });
    }
    skips
}

#[cfg(test)]
mod tests {
    use crate::dart::Outline;

    #[test]
    fn find_test_skips_ignores_similar_code() {
        for (code, expected_count) in [
            ("test('a', f, skip: true, solo: x);", 2),
            ("test('a', f, skip: 1 > 0);", 1),
            ("test('a', f, onPlatform: {'a': [t.Skip('x')]}); Skip();", 1),
            ("markTestSkipped('a');", 1),
            ("f(skip: false, solo: null); g(skip: 2);", 0),
            ("var r = (skip: true, a: 1); f((skip: true)); f(a ? skip : b);", 0),
            ("f('markTestSkipped(', {skip: 1}, xs.skip(1)); // f(skip: true)\n", 0),
        ] {
            assert_eq!(
                Outline::parse(&format!("main() {{ {code} }}")).skips.len(),
                expected_count,
                "{code}"
            );
        }
        assert_eq!(Outline::parse("@OnPlatform({'a': Skip()})\nlibrary;").skips.len(), 1);
    }

    #[test]
    fn find_environment_reads_ignores_similar_code() {
        for (code, expected_count) in [
            ("io.Platform /* c */ ?. environment", 1),
            ("'${const bool.hasEnvironment('A')}'", 1),
            ("f(const .fromEnvironment('A'))", 1),
            ("int.fromEnvironment", 1),
            ("[Config.fromEnvironment(), MyPlatform.environment, '$Platform.environment']", 0),
        ] {
            let reads = Outline::parse(&format!("var a = {code};")).environment_reads;
            assert_eq!(reads.len(), expected_count, "{code}");
        }
    }
}
