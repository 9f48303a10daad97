//! Compares and abbreviates fragments of Dart code by their tokens, so that formatting has no
//! effect. A fragment need not be parsable: a mutant's replacement may be a single operator.

use crate::text::{collapse_whitespace, hash_bytes};

/// Precedes the hash at the end of an abbreviated fragment.
const HASH_PREFIX: &str = "…#";
const HASH_LENGTH: usize = 12;
const MAX_CHARS: usize = 120;
/// The number of characters that an abbreviation keeps before the mutant.
const LEADING_CHARS: usize = 40;

/// The delimiters of the mutant in a fragment.
pub const MARKERS: [char; 2] = ['«', '»'];

struct Token<'a> {
    text: &'a str,
    /// Whether whitespace or a comment precedes the token.
    is_separated: bool,
}

/// Returns `code` on one line, without comments and trailing commas.
pub fn normalize_code(code: &str) -> String {
    let mut result = String::new();
    for Token { text, is_separated } in tokenize(code) {
        let is_attached =
            result.ends_with(['(', '[']) || matches!(text, ")" | "]" | "," | ";" | ".");
        if is_separated && !is_attached {
            result.push(' ');
        }
        result.push_str(text);
    }
    collapse_whitespace(&result)
}

/// Like [`normalize_code`], but a result longer than `MAX_CHARS` becomes an excerpt and a hash.
pub fn abbreviate_code(code: &str) -> String {
    let normalized = normalize_code(code);
    if normalized.chars().nth(MAX_CHARS).is_none() {
        return normalized;
    }
    let marker_index = normalized.chars().position(|c| c == MARKERS[0]).unwrap_or(0);
    let start = marker_index.saturating_sub(LEADING_CHARS);
    let excerpt: String = normalized.chars().skip(start).take(MAX_CHARS - HASH_LENGTH).collect();
    let ellipsis = if start > 0 { "…" } else { "" };
    format!("{ellipsis}{excerpt}{HASH_PREFIX}{}", hash_code(code))
}

/// Hashes the tokens of `code`. Normalization and abbreviation preserve the hash.
pub fn hash_code(code: &str) -> String {
    if let Some((_, hash)) = code.rsplit_once(HASH_PREFIX)
        && hash.len() == HASH_LENGTH
        && hash.bytes().all(|byte| byte.is_ascii_hexdigit())
    {
        return hash.to_owned();
    }
    let mut joined = String::with_capacity(code.len() * 2);
    for token in tokenize(code) {
        joined.extend([token.text, "\0"]);
    }
    // Whitespace in string literals is collapsed too, as it is in a mutant's key.
    hash_bytes(collapse_whitespace(&joined).as_bytes())[..HASH_LENGTH].to_owned()
}

pub(super) fn count_tokens(code: &str) -> usize {
    tokenize(code).len()
}

/// A token is a word, a punctuation character, or the part of a string literal up to the next
/// `${`. Omits comments and trailing commas.
fn tokenize(code: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut rest, mut is_separated) = (Vec::<Token>::new(), code, false);
    // For each open brace: the quote of the string that it interrupts, if it is an interpolation.
    let mut braces: Vec<Option<&str>> = Vec::new();
    while let Some(first) = rest.chars().next() {
        let trivia_length = measure_trivia(rest);
        if trivia_length > 0 {
            (rest, is_separated) = (&rest[trivia_length..], true);
            continue;
        }
        let is_raw = first == 'r';
        let opening_quote = ["'''", "\"\"\"", "'", "\""]
            .into_iter()
            .find(|quote| rest[usize::from(is_raw)..].starts_with(quote));
        let string = match opening_quote {
            Some(quote) => Some((quote, usize::from(is_raw) + quote.len())),
            None if first == '}' => braces.pop().flatten().map(|quote| (quote, 1)),
            None => None,
        };
        let length = if let Some((quote, start)) = string {
            let (length, is_interpolation) = measure_string(&rest[start..], quote, is_raw);
            braces.extend(is_interpolation.then_some(Some(quote)));
            start + length
        } else {
            braces.extend((first == '{').then_some(None));
            let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '$';
            rest.find(|c| !is_word(c)).unwrap_or(rest.len()).max(first.len_utf8())
        };
        let (text, remainder) = rest.split_at(length);
        if matches!(text, ")" | "]" | "}" | ">" | ";") {
            tokens.pop_if(|token| token.text == ",");
        }
        tokens.push(Token { text, is_separated });
        (rest, is_separated) = (remainder, false);
    }
    tokens
}

/// Returns the length of the whitespace or comment at the start of `code`.
fn measure_trivia(code: &str) -> usize {
    if code.starts_with("//") {
        return code.find(['\n', '\r']).unwrap_or(code.len());
    }
    if !code.starts_with("/*") {
        let is_space = |c: char| c.is_whitespace() || c == '\u{feff}';
        return code.len() - code.trim_start_matches(is_space).len();
    }
    // Block comments nest.
    let (mut offset, mut depth) = (2, 1);
    while depth > 0 && offset < code.len() {
        (offset, depth) = match code.as_bytes()[offset..] {
            [b'/', b'*', ..] => (offset + 2, depth + 1),
            [b'*', b'/', ..] => (offset + 2, depth - 1),
            _ => (offset + 1, depth),
        };
    }
    offset
}

/// Returns the length of `content` up to and including the closing `quote` or the next `${`, and
/// whether it ends with `${`.
fn measure_string(content: &str, quote: &str, is_raw: bool) -> (usize, bool) {
    let mut offset = 0;
    while let Some(rest) = content.as_bytes().get(offset..).filter(|rest| !rest.is_empty()) {
        match rest {
            _ if rest.starts_with(quote.as_bytes()) => return (offset + quote.len(), false),
            [b'$', b'{', ..] if !is_raw => return (offset + 2, true),
            [b'\\', ..] if !is_raw => offset += 2,
            _ => offset += 1,
        }
    }
    (content.len(), false)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn hash_ignores_formatting_only() {
        for (left, right, is_equal) in [
            ("f(a,b)", "f(\r\n  a, // it's\n  b, /* x /* y */ */\n)", true),
            ("'${a+b}${{1:2,}}'", "'${a + b}${{1: 2}}'", true),
            ("'''a\r\nb'''", "'''a\nb'''", true),
            (r"r'\' + a", r"r'\'+a", true),
            ("'a // b'", "'a // c'", false),
            ("'${a} /* b */'", "'${a} /* c */'", false),
            (r"'\' // a'", r"'\' // b'", false),
            ("' '", "''", false),
            ("'a,)'", "'a)'", false),
            ("a is B", "aisB", false),
        ] {
            assert_eq!(hash_code(left) == hash_code(right), is_equal, "{left} {right}");
        }
    }

    #[test]
    fn abbreviation_is_bounded_and_keeps_mutant() {
        let operands = "é + ".repeat(200);
        let abbreviated = abbreviate_code(&format!("{operands}a «>» b + {operands}c"));
        assert!(abbreviated.contains("a «>» b") && abbreviated.chars().count() < 125);
    }

    proptest! {
        #![proptest_config(crate::testing::create_seeded_config(500))]

        #[test]
        fn abbreviation_preserves_hash(code in r"([ar«é .+(){}\n]|a, a|'a  b'|//|/\*|\*/){0,200}") {
            prop_assert_eq!(hash_code(&abbreviate_code(&code)), hash_code(&code));
        }
    }
}
