//! Writes to stdout and stderr, and sanitizes user-controlled text.

use std::borrow::Cow;
use std::io::{self, BufWriter, StdoutLock, Write};

use anstream::adapter::strip_str;
use anyhow::{Context, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    pub fn print_line(self, line: &str) {
        self.print_lines([line]);
    }

    /// Ignores write errors: they cannot be reported, and the exit code still carries the result.
    pub fn print_lines(self, lines: impl IntoIterator<Item = impl AsRef<str>>) {
        let stream: Box<dyn Write> = match self {
            Self::Stdout => Box::new(io::stdout().lock()),
            Self::Stderr => Box::new(io::stderr().lock()),
        };
        let mut out = BufWriter::new(stream);
        for line in lines {
            _ = writeln!(out, "{}", strip_control_characters(line.as_ref()));
        }
    }
}

/// Writes a command's primary output. Fails on any write error except a broken pipe, which a reader
/// such as `head` causes.
pub fn write_stdout(
    write: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>,
) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to stdout"),
    }
}

/// Whether `character` can start an escape sequence, move the cursor or reorder the text around it:
/// a C0 or C1 control other than newline and tab, a bidi control, or a Unicode line separator.
pub fn is_unsafe_character(character: char) -> bool {
    (character.is_control() && !matches!(character, '\n' | '\t'))
        || matches!(
            character,
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        )
}

/// Removes the escape sequences from `text`, and replaces other unsafe characters with spaces.
pub fn strip_control_characters(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe_character) {
        return text.into();
    }
    // Line by line, so that an unterminated sequence cannot swallow the following lines.
    let strip_line = |line| strip_str(line).to_string().replace(is_unsafe_character, " ");
    text.split('\n').map(strip_line).collect::<Vec<_>>().join("\n").into()
}

/// Replaces the unsafe characters in serialized `json` with equivalent `\u` escapes.
pub fn escape_json(json: &str) -> Cow<'_, str> {
    if !json.contains(is_unsafe_character) {
        return json.into();
    }
    let escape_character = |character: char| match is_unsafe_character(character) {
        true => format!("\\u{:04x}", u32::from(character)),
        false => character.to_string(),
    };
    json.chars().map(escape_character).collect::<String>().into()
}

/// Prevents user-controlled lines in `message` from being parsed as CI workflow commands, which
/// are recognized at the start of a line.
pub fn prefix_continuation_lines(message: &str) -> String {
    message.replace('\n', "\n    | ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strip_control_characters_keeps_only_safe_text() {
        let text = "\x1b[31mé\u{9b}2J\u{202e}b\u{2066}\tc\x1b]0;title\nnext";
        assert_eq!(strip_control_characters(text), "é 2J b \tc\nnext");
    }

    #[test]
    fn escape_json_preserves_value() {
        let value = serde_json::json!({"a": "\x1b\x7f\u{9b}\u{202e}é\\\u{85}"});
        let escaped = escape_json(&value.to_string()).into_owned();
        assert!(!escaped.contains(is_unsafe_character), "{escaped}");
        assert_eq!(escaped.parse::<serde_json::Value>().unwrap(), value);
    }
}
