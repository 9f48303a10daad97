//! Text positions, normalization, hashing and edits.

use std::ops::Range;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

const BOM: char = '\u{feff}';

/// A position in a file. Both fields are 1-based; `column` counts UTF-16 code units.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

/// A range of positions; `end` is exclusive.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Span {
    pub start: Position,
    pub end: Position,
}

impl Span {
    /// Creates an empty span at the start of `line`, for callers that do not have its text.
    pub fn from_line(line: usize) -> Self {
        Self { start: Position { line, column: 1 }, end: Position { line, column: 1 } }
    }
}

/// Converts between byte offsets and positions.
#[derive(Debug)]
pub struct LineIndex<'a> {
    text: &'a str,
    line_starts: Vec<usize>,
    /// The end offset of each non-ASCII character, in bytes and in UTF-16 code units. It avoids a
    /// linear scan of a long line for each position.
    non_ascii_ends: OnceLock<Vec<(usize, usize)>>,
}

impl<'a> LineIndex<'a> {
    /// Uses the convention of Dart and editors: LF, CRLF and CR end a line, and a byte order mark
    /// has no width.
    pub fn new(text: &'a str) -> Self {
        let first_line_start = text.len() - strip_bom(text).len();
        Self::with_breaks(text, first_line_start, find_line_breaks(text))
    }

    /// Uses the convention of mutation reports: only LF ends a line, and a byte order mark is a
    /// character.
    pub fn for_report(text: &'a str) -> Self {
        let ends = memchr::memchr_iter(b'\n', text.as_bytes());
        Self::with_breaks(text, 0, ends)
    }

    fn with_breaks(
        text: &'a str,
        first_line_start: usize,
        breaks: impl Iterator<Item = usize>,
    ) -> Self {
        let line_starts =
            std::iter::once(first_line_start).chain(breaks.map(|index| index + 1)).collect();
        Self { text, line_starts, non_ascii_ends: OnceLock::new() }
    }

    /// A trailing line break is followed by one more, empty line.
    pub fn line_count(&self) -> usize {
        self.line_starts.len()
    }

    pub fn find_line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset).max(1)
    }

    pub fn to_position(&self, offset: usize) -> Position {
        let line = self.find_line(offset);
        let start = self.line_starts[line - 1];
        let offset = self.text.floor_char_boundary(offset).max(start);
        Position {
            line,
            column: self.count_units_before(offset) - self.count_units_before(start) + 1,
        }
    }

    pub fn to_span(&self, range: Range<usize>) -> Span {
        Span { start: self.to_position(range.start), end: self.to_position(range.end) }
    }

    /// Returns the byte range of `line`, excluding its line break.
    pub fn get_line_range(&self, line: usize) -> Option<Range<usize>> {
        let start = *self.line_starts.get(line.checked_sub(1)?)?;
        let full_line =
            &self.text[start..self.line_starts.get(line).copied().unwrap_or(self.text.len())];
        let content = full_line.strip_suffix('\n').unwrap_or(full_line);
        Some(start..start + content.strip_suffix('\r').unwrap_or(content).len())
    }

    pub fn get_line_text(&self, line: usize) -> Option<&'a str> {
        self.get_line_range(line).map(|range| &self.text[range])
    }

    /// Returns the span of `line`, excluding leading and trailing whitespace.
    pub fn get_line_span(&self, line: usize) -> Span {
        let Some(range) = self.get_line_range(line) else { return Span::from_line(line) };
        let content = self.text[range.clone()].trim_start();
        let start = range.end - content.len();
        self.to_span(start..start + content.trim_end().len())
    }

    /// Clamps `position.column` to the end of its line.
    pub fn to_offset(&self, position: Position) -> Option<usize> {
        let range = self.get_line_range(position.line)?;
        let units =
            self.count_units_before(range.start).saturating_add(position.column.checked_sub(1)?);
        let (end, end_units) = self.find_last_non_ascii_end(|&(_, end_units)| end_units <= units);
        Some(self.text.floor_char_boundary(end.saturating_add(units - end_units).min(range.end)))
    }

    pub fn to_range(&self, span: Span) -> Option<Range<usize>> {
        Some(self.to_offset(span.start)?..self.to_offset(span.end)?)
    }

    fn count_units_before(&self, offset: usize) -> usize {
        let (end, end_units) = self.find_last_non_ascii_end(|&(end, _)| end <= offset);
        end_units + (offset - end)
    }

    fn find_last_non_ascii_end(
        &self,
        is_before: impl Fn(&(usize, usize)) -> bool,
    ) -> (usize, usize) {
        let ends = self.non_ascii_ends.get_or_init(|| collect_non_ascii_ends(self.text));
        ends[..ends.partition_point(is_before)].last().copied().unwrap_or_default()
    }
}

/// Yields the offset of the last byte of each LF, CRLF and CR.
fn find_line_breaks(text: &str) -> impl Iterator<Item = usize> {
    let bytes = text.as_bytes();
    memchr::memchr2_iter(b'\n', b'\r', bytes)
        .filter(|&index| bytes[index] == b'\n' || bytes.get(index + 1) != Some(&b'\n'))
}

/// Splits `text` into the same lines as [`LineIndex::new`], each including its line break.
pub fn split_lines(text: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    let ends = find_line_breaks(text).map(|index| index + 1).chain([text.len()]);
    ends.map(move |end| &text[std::mem::replace(&mut start, end)..end])
}

fn collect_non_ascii_ends(text: &str) -> Vec<(usize, usize)> {
    if text.is_ascii() {
        return Vec::new();
    }
    let mut excess_bytes = 0;
    let to_end_offsets = |(index, character): (usize, char)| {
        excess_bytes += character.len_utf8() - character.len_utf16();
        let end = index + character.len_utf8();
        (end, end - excess_bytes)
    };
    text.char_indices().filter(|(_, character)| !character.is_ascii()).map(to_end_offsets).collect()
}

/// Converts the UTF-16 offset `units` to a byte offset, clamped to the length of `text`.
pub fn convert_utf16_offset(text: &str, units: usize) -> usize {
    let mut unit_count = 0;
    let is_past = |(_, character): &(usize, char)| {
        unit_count += character.len_utf16();
        unit_count > units
    };
    text.char_indices().find(is_past).map_or(text.len(), |(index, _)| index)
}

pub fn strip_bom(text: &str) -> &str {
    text.strip_prefix(BOM).unwrap_or(text)
}

/// Removes the differences that a checkout or an editor introduces: a byte order mark and CRLF.
pub fn normalize_text(text: &str) -> String {
    strip_bom(text).replace("\r\n", "\n")
}

/// Hashes `text` as normalized by [`normalize_text`].
pub fn compute_fingerprint(text: &str) -> String {
    // Avoids the copy when possible, since a tracefile can be a gigabyte long.
    let normalized = if text.contains('\r') { &normalize_text(text) } else { strip_bom(text) };
    hash_bytes(normalized.as_bytes())
}

pub fn hash_bytes(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..32].to_owned()
}

/// Keeps the first `max_chars` characters of a longer `text`, and appends `…`.
pub fn truncate_text(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Formats `count` with the singular or the regular plural of `noun`: "1 gate", "3 gates".
pub fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Replaces each run of ECMAScript whitespace with one space and trims both ends, as for mutant
/// keys.
pub fn collapse_whitespace(text: &str) -> String {
    let is_space = |c: char| c == BOM || (c.is_whitespace() && c != '\u{85}');
    let words: Vec<&str> = text.split(is_space).filter(|word| !word.is_empty()).collect();
    words.join(" ").trim().to_owned()
}

/// Returns CRLF if `text` contains one, otherwise LF.
pub fn detect_line_break(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

/// Returns the leading whitespace of the line that contains `offset`.
pub fn get_indent(text: &str, offset: usize) -> &str {
    let line = &text[text[..offset].rfind(['\n', '\r']).map_or(0, |index| index + 1)..];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// A byte range and its replacement.
pub type Edit = (Range<usize>, String);

/// Applies non-overlapping `edits`. Insertions at the same offset keep their order.
pub fn apply_edits(text: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let mut result = String::with_capacity(text.len());
    let mut copied_length = 0;
    for (range, replacement) in edits {
        result.push_str(&text[copied_length..range.start]);
        result.push_str(&replacement);
        copied_length = range.end;
    }
    result + &text[copied_length..]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn editor_and_report_positions_differ() {
        let text = "\u{feff}a😀b\rc\r\nd";
        let find_offset = |needle| text.find(needle).unwrap();
        assert_eq!(
            LineIndex::new(text).to_position(find_offset('b')),
            Position { line: 1, column: 4 }
        );
        assert_eq!(
            LineIndex::new(text).to_position(find_offset('d')),
            Position { line: 3, column: 1 }
        );
        assert_eq!(
            LineIndex::for_report(text).to_position(find_offset('b')),
            Position { line: 1, column: 5 }
        );
        assert_eq!(
            LineIndex::for_report(text).to_position(find_offset('d')),
            Position { line: 2, column: 1 }
        );
    }

    #[test]
    fn column_is_clamped_to_line_end() {
        let lines = LineIndex::new("ab\r\ncd");
        assert_eq!(lines.to_offset(Position { line: 1, column: 99 }), Some(2));
        assert_eq!(lines.to_offset(Position { line: 3, column: 1 }), None);
    }

    #[test]
    fn collapse_whitespace_follows_ecmascript() {
        assert_eq!(collapse_whitespace("\u{85} a\u{a0}\n+\u{feff}b\u{85}c "), "a + b\u{85}c");
    }

    proptest! {
        #![proptest_config(crate::testing::create_seeded_config(256))]

        #[test]
        fn positions_round_trip(text in "[aé😀 \t\r\n]{0,40}") {
            let lines = LineIndex::new(&text);
            for (offset, _) in text.char_indices() {
                if !(text[..offset].ends_with('\r') && text[offset..].starts_with('\n')) {
                    prop_assert_eq!(lines.to_offset(lines.to_position(offset)), Some(offset));
                }
            }
        }
    }
}
