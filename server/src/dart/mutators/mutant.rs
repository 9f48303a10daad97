//! A single change to a source text.

use std::ops::Range;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mutant {
    pub mutator: &'static str,
    /// A byte range of the source text, counting its byte order mark.
    pub range: Range<usize>,
    pub replacement: String,
}

impl Mutant {
    /// Whether the replacement of an `if` statement's branch may add another branch to it.
    pub fn may_add_else_branch(&self) -> bool {
        self.replacement.split(|c: char| !c.is_alphanumeric()).any(|word| word == "else")
    }

    pub fn apply(&self, text: &str) -> String {
        [&text[..self.range.start], &self.replacement, &text[self.range.end..]].concat()
    }
}
