//! Converts URIs to paths, and positions between the internal and the client's encoding.

use std::borrow::Cow;
use std::path::PathBuf;

use lsp_types as lsp;
use ropey::Rope;

use crate::fs::paths;
use crate::text::{Edit, LineIndex, Position, Span, convert_utf16_offset, strip_bom};

/// Documents are keyed by path, because clients encode one path as different URIs.
pub fn to_path(uri: &lsp::Url) -> Option<PathBuf> {
    let path = uri.to_file_path().ok().filter(|_| uri.scheme() == "file")?;
    Some(paths::normalize_absolute(&path))
}

pub fn to_folder_paths(folders: &[lsp::WorkspaceFolder]) -> Vec<PathBuf> {
    folders.iter().filter_map(|folder| to_path(&folder.uri)).collect()
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    #[default]
    Utf16,
}

impl Encoding {
    pub fn from_name(name: &str) -> Option<Self> {
        [Self::Utf8, Self::Utf16].into_iter().find(|encoding| encoding.to_kind().as_str() == name)
    }

    pub fn to_kind(self) -> lsp::PositionEncodingKind {
        match self {
            Self::Utf8 => lsp::PositionEncodingKind::UTF8,
            Self::Utf16 => lsp::PositionEncodingKind::UTF16,
        }
    }

    /// Clamps `position` to the end of its line, or of `rope`.
    pub fn to_char_index(self, rope: &Rope, position: lsp::Position) -> usize {
        let Some(line) = rope.get_line(position.line as usize) else { return rope.len_chars() };
        let text = Cow::from(line);
        let content = text.trim_end_matches(['\n', '\r']);
        let byte_offset = self.to_byte_offset(content, position.character as usize);
        rope.line_to_char(position.line as usize) + line.byte_to_char(byte_offset)
    }

    fn to_byte_offset(self, line: &str, character: usize) -> usize {
        match self {
            Self::Utf8 => line.floor_char_boundary(character),
            Self::Utf16 => convert_utf16_offset(line, character),
        }
    }

    fn count_code_units(self, text: &str) -> usize {
        match self {
            Self::Utf8 => text.len(),
            Self::Utf16 => text.encode_utf16().count(),
        }
    }
}

/// Converts the positions in one text between the internal and the client's encoding.
pub struct PositionConverter<'a> {
    pub lines: LineIndex<'a>,
    text: &'a str,
    encoding: Encoding,
    /// The code units that the client counts for the byte order mark. Internal columns omit it.
    bom_width: usize,
}

impl<'a> PositionConverter<'a> {
    /// Editors strip the byte order mark of a file that they read, but count one that they send.
    pub fn new(text: &'a str, encoding: Encoding, is_from_client: bool) -> Self {
        let bom = &text[..text.len() - strip_bom(text).len()];
        let bom_width = if is_from_client { encoding.count_code_units(bom) } else { 0 };
        Self { lines: LineIndex::new(text), text, encoding, bom_width }
    }

    pub fn to_lsp_range(&self, span: Span) -> lsp::Range {
        lsp::Range::new(self.to_lsp_position(span.start), self.to_lsp_position(span.end))
    }

    pub fn to_text_edit(&self, (byte_range, new_text): Edit) -> lsp::TextEdit {
        lsp::TextEdit::new(self.to_lsp_range(self.lines.to_span(byte_range)), new_text)
    }

    /// Clamps `position` to the end of its line, or of the text.
    pub fn to_offset(&self, position: lsp::Position) -> usize {
        let line_number = position.line as usize + 1;
        let Some(line) = self.lines.get_line_range(line_number) else { return self.text.len() };
        let character =
            (position.character as usize).saturating_sub(self.get_bom_width(line_number));
        line.start + self.encoding.to_byte_offset(&self.text[line], character)
    }

    pub fn to_position(&self, position: lsp::Position) -> Position {
        self.lines.to_position(self.to_offset(position))
    }

    fn to_lsp_position(&self, position: Position) -> lsp::Position {
        let Position { line, column } = position;
        let character = match self.encoding {
            Encoding::Utf8 => self.to_byte_column(position).unwrap_or(column - 1),
            Encoding::Utf16 => column - 1,
        };
        lsp::Position::new(
            line.saturating_sub(1) as u32,
            (self.get_bom_width(line) + character) as u32,
        )
    }

    fn to_byte_column(&self, position: Position) -> Option<usize> {
        Some(self.lines.to_offset(position)? - self.lines.get_line_range(position.line)?.start)
    }

    fn get_bom_width(&self, line_number: usize) -> usize {
        if line_number == 1 { self.bom_width } else { 0 }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn to_path_normalizes_percent_encoding() {
        let parse_path = |uri| to_path(&lsp::Url::parse(uri).unwrap());
        assert_eq!(parse_path("file:///c%3A/%2B%C3%A9%40"), parse_path("file:///c:/+%c3%a9@"));
        assert_eq!(parse_path("untitled:/a"), None);
    }

    proptest! {
        #![proptest_config(crate::testing::create_seeded_config(256))]

        #[test]
        fn positions_round_trip_in_both_encodings(
            text in "\u{feff}?([aé😀\u{2028}]|\n|\r\n|\ra){0,30}",
            encoding in prop_oneof![Just(Encoding::Utf8), Just(Encoding::Utf16)],
        ) {
            let converter = PositionConverter::new(&text, encoding, true);
            let rope = Rope::from_str(&text);
            for (offset, character) in text.char_indices() {
                if character == '\u{feff}' || (character == '\n' && text[..offset].ends_with('\r')) {
                    continue;
                }
                let range = converter.to_lsp_range(converter.lines.to_span(offset..text.len()));
                prop_assert_eq!(converter.to_offset(range.start), offset);
                prop_assert_eq!(converter.to_offset(range.end), text.len());
                let char_index = encoding.to_char_index(&rope, range.start);
                prop_assert_eq!(char_index, rope.byte_to_char(offset));
            }
        }
    }
}
