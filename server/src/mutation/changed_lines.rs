//! The lines of a file that differ from an earlier version, and the mutants that lie on them.

use similar::{Algorithm, DiffTag};

use super::located::LocatedMutant;
use crate::dart::Outline;
use crate::text::LineIndex;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum LineState {
    Changed,
    Unchanged,
    /// Blank, only a comment, or unchanged punctuation. A line diff often pairs the `}` of new code
    /// with that of old code.
    Neutral,
}

/// Line endings and a byte order mark are not compared.
#[derive(Debug)]
pub struct ChangedLines(Vec<LineState>);

impl ChangedLines {
    pub fn new(base_text: &str, text: &str) -> Self {
        let code = Outline::parse(text).blank_comments(text);
        let code_lines = split_lines(&code);
        let mut states = Vec::with_capacity(code_lines.len());
        let (old, new) = (split_lines(base_text), split_lines(text));
        for operation in similar::capture_diff_slices(Algorithm::Myers, &old, &new) {
            let is_equal = operation.tag() == DiffTag::Equal;
            states.extend(code_lines[operation.new_range()].iter().map(|line| match is_equal {
                true if has_word(line) => LineState::Unchanged,
                false if !line.trim().is_empty() => LineState::Changed,
                _ => LineState::Neutral,
            }));
        }
        Self(states)
    }

    pub fn is_empty(&self) -> bool {
        !self.0.contains(&LineState::Changed)
    }

    /// Whether `mutant` starts on a changed line of `text`. If it replaces several lines of
    /// statements, as the removal of a block does, all of them must be changed.
    pub fn contains_mutant(&self, mutant: &LocatedMutant, text: &str) -> bool {
        let lines = split_lines(&text[mutant.range.clone()]);
        let states = self.0.get(mutant.span.start.line - 1..).unwrap_or_default();
        let has_statements =
            lines.iter().rev().skip(1).any(|line| line.trim_end().ends_with(['{', ';']))
                || mutant.key.original.starts_with('{');
        let is_unchanged =
            |(line, state): (&&str, &LineState)| *state == LineState::Unchanged && has_word(line);
        states.first() == Some(&LineState::Changed)
            && !(has_statements && lines.iter().zip(states).any(is_unchanged))
    }
}

fn split_lines(text: &str) -> Vec<&str> {
    let index = LineIndex::new(text);
    (1..=index.line_count()).filter_map(|line| index.get_line_text(line)).collect()
}

fn has_word(code: &str) -> bool {
    code.contains(char::is_alphanumeric)
}
