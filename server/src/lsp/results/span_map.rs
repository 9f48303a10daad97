//! Maps a span in the text that a run has read to the same code in the current text.

use std::cell::OnceCell;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp};

use crate::finding::Finding;
use crate::project::Source;
use crate::text::{LineIndex, Span};

const DIFF_TIMEOUT: Duration = Duration::from_millis(50);

/// Maps the findings in `gate` from `old_text` to `new_source`. Drops those whose code has changed.
pub fn map_findings(
    findings: Vec<Finding>,
    gate: &str,
    old_text: &str,
    new_source: &Source,
) -> Vec<Finding> {
    let span_map = SpanMap::new(old_text, new_source);
    let map_finding = |finding: Finding| match finding.span.filter(|_| finding.file == gate) {
        Some(span) => Some(finding.with_span(span_map.map_span(span)?)),
        None => Some(finding),
    };
    findings.into_iter().filter_map(map_finding).collect()
}

pub struct SpanMap<'a> {
    old_text: &'a str,
    old_lines: LineIndex<'a>,
    new_source: &'a Source,
    /// Computed on first use. `None` if the two texts are equal.
    diff: OnceCell<Option<TokenDiff<'a>>>,
}

/// A diff of tokens, which ignores changes to whitespace and line breaks.
struct TokenDiff<'a> {
    old_tokens: Vec<Range<usize>>,
    new_tokens: Vec<Range<usize>>,
    new_lines: LineIndex<'a>,
    /// For each old token, its index in `new_tokens`.
    new_indices: Vec<Option<usize>>,
}

impl<'a> SpanMap<'a> {
    pub fn new(old_text: &'a str, new_source: &'a Source) -> Self {
        Self { old_text, old_lines: LineIndex::new(old_text), new_source, diff: OnceCell::new() }
    }

    /// Returns `None` if the code in `span`, or an adjacent token on its line, has changed.
    pub fn map_span(&self, span: Span) -> Option<Span> {
        let new_text = self.new_source.text.as_str();
        let compute_diff =
            || (self.old_text != new_text).then(|| TokenDiff::new(self.old_text, new_text));
        let Some(diff) = self.diff.get_or_init(compute_diff) else { return Some(span) };
        let range = diff.map_range(self.old_lines.to_range(span)?, &self.old_lines)?;
        let comments = &self.new_source.outline().comments;
        let next_comment =
            comments.get(comments.partition_point(|comment| comment.end <= range.start));
        let is_commented_out = next_comment.is_some_and(|comment| comment.contains(&range.start));
        (!is_commented_out).then(|| diff.new_lines.to_span(range))
    }

    pub fn map_line(&self, line: usize) -> Option<usize> {
        self.map_span(self.old_lines.get_line_span(line)).map(|span| span.start.line)
    }

    /// Like `map_line`, but a changed `line` keeps its distance from the nearest unchanged line
    /// above it. The result is a line of the new text.
    pub fn estimate_line(&self, line: usize) -> usize {
        let mut lines_above = (1..=line.min(self.old_lines.line_count())).rev();
        let estimate = lines_above.find_map(|above| Some(self.map_line(above)? + line - above));
        estimate.unwrap_or(line).min(LineIndex::new(&self.new_source.text).line_count()).max(1)
    }
}

impl<'a> TokenDiff<'a> {
    fn new(old_text: &str, new_text: &'a str) -> Self {
        let (old_tokens, new_tokens) = (split_tokens(old_text), split_tokens(new_text));
        let mut old: Vec<&str> = old_tokens.iter().map(|token| &old_text[token.clone()]).collect();
        let mut new: Vec<&str> = new_tokens.iter().map(|token| &new_text[token.clone()]).collect();
        let mut new_indices = match_tokens(&old, &new);
        // Repeated code makes a diff ambiguous. Keep only the matches that a reverse diff confirms.
        old.reverse();
        new.reverse();
        for (forward, backward) in new_indices.iter_mut().rev().zip(match_tokens(&old, &new)) {
            if *forward != backward.map(|reverse_index| new.len() - 1 - reverse_index) {
                *forward = None;
            }
        }
        Self { old_tokens, new_tokens, new_lines: LineIndex::new(new_text), new_indices }
    }

    fn map_range(&self, range: Range<usize>, old_lines: &LineIndex) -> Option<Range<usize>> {
        let Self { old_tokens: old, new_tokens: new, new_indices, .. } = self;
        let first = old.partition_point(|token| token.end <= range.start);
        let last = old.partition_point(|token| token.start < range.end).checked_sub(1)?;
        let new_first = new_indices.get(first..=last)?.first().copied()??;
        let is_unchanged =
            (first..=last).all(|index| new_indices[index] == Some(new_first + index - first));
        let get_line = |index: usize| old.get(index).map(|token| old_lines.find_line(token.start));
        let is_changed_on_line = |adjacent, index| {
            get_line(adjacent) == get_line(index) && new_indices[adjacent].is_none()
        };
        if !is_unchanged
            || (first > 0 && is_changed_on_line(first - 1, first))
            || is_changed_on_line(last + 1, last)
        {
            return None;
        }
        // `range` may cover only part of a token, such as the `-` of `=-`.
        let start = new[new_first].start + range.start.saturating_sub(old[first].start);
        let end = new[new_first + last - first].end - old[last].end.saturating_sub(range.end);
        Some(start..end)
    }
}

/// Consecutive characters of one class form a token. Any other character is a token by itself.
#[derive(Clone, Copy, PartialEq)]
enum CharacterClass {
    Word,
    Operator,
}

fn split_tokens(text: &str) -> Vec<Range<usize>> {
    let mut tokens: Vec<Range<usize>> = Vec::new();
    let mut previous_class = None;
    for (offset, character) in text.char_indices() {
        let class = if character.is_alphanumeric() || matches!(character, '_' | '$') {
            Some(CharacterClass::Word)
        } else {
            "=<>!+-*/%~&|?".contains(character).then_some(CharacterClass::Operator)
        };
        let end = offset + character.len_utf8();
        match tokens.last_mut() {
            Some(token) if class.is_some() && class == previous_class => token.end = end,
            _ if character.is_whitespace() || character == '\u{feff}' => {}
            _ => tokens.push(offset..end),
        }
        previous_class = class;
    }
    tokens
}

/// For each token of `old`, returns its index in `new`.
fn match_tokens(old: &[&str], new: &[&str]) -> Vec<Option<usize>> {
    let mut new_indices = vec![None; old.len()];
    let deadline = Some(Instant::now() + DIFF_TIMEOUT);
    for operation in similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, deadline) {
        if let DiffOp::Equal { old_index, new_index, len } = operation {
            for offset in 0..len {
                new_indices[old_index + offset] = Some(new_index + offset);
            }
        }
    }
    new_indices
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Maps the last `needle` in `old` to a line and column in `new`.
    fn map_last_match(old: &str, needle: &str, new: &str) -> Option<(usize, usize)> {
        let offset = old.rfind(needle).unwrap();
        let old_span = LineIndex::new(old).to_span(offset..offset + needle.len());
        let span = SpanMap::new(old, &Source::new(new.into())).map_span(old_span)?;
        Some((span.start.line, span.start.column))
    }

    #[test]
    fn map_span_tracks_moved_code() {
        let old = "int f(a) {\n  return a > 1;\n}";
        assert_eq!(map_last_match(old, ">", old), Some((2, 12)));
        let new = "// é\r\nint g(a) {\r\n\t/* 😀 */ return a>1;\r\n}";
        assert_eq!(map_last_match(old, ">", new), Some((3, 19)));
    }

    #[test]
    fn map_span_returns_none_for_changed_code() {
        let old = "int f(a) {\n  return a > 1;\n}";
        for new in ["int f(a) {\n  return a >= 1;\n}", "int f(a) {\n  return b > 2;\n}", ""] {
            assert_eq!(map_last_match(old, ">", new), None, "{new}");
        }
    }

    #[test]
    fn map_span_returns_none_for_commented_out_code() {
        assert_eq!(map_last_match("f() {\n  g(a > 1);\n}", ">", "f() {\n  // g(a > 1);\n}"), None);
    }

    #[test]
    fn map_span_preserves_offset_within_token() {
        assert_eq!(map_last_match("var a =-1;", "-", "\nvar a =-1;"), Some((2, 8)));
    }

    #[test]
    fn map_span_returns_none_for_duplicated_line() {
        let (single, duplicated) = ("a();\nn += 1;\nb();", "a();\nn += 1;\nn += 1;\nb();");
        assert_eq!(map_last_match(duplicated, "+=", single), None);
        assert_eq!(map_last_match(single, "+=", duplicated), None);
    }
}
