//! Keeps a replacement from forming one token with the text next to it.

use super::mutant::Mutant;

/// Each pair of adjacent punctuation characters that occurs in a token or a comment opener.
const JOINING_PAIRS: [&str; 27] = [
    "//", "/*", "~/", "++", "--", "<<", ">>", "&&", "||", "??", "?.", "..", "=>", "==", "!=", "<=",
    ">=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "''", "\"\"",
];

/// Adds a space at each end of the replacement where it would join `text`. The key of `mutant` does
/// not change, because keys ignore leading and trailing whitespace.
pub fn separate_tokens(text: &str, mutant: &mut Mutant) {
    let (before, after) = (&text[..mutant.range.start], &text[mutant.range.end..]);
    let replacement = &mut mutant.replacement;
    if would_join(if replacement.is_empty() { before } else { replacement }, after) {
        replacement.push(' ');
    }
    if would_join(before, replacement) {
        replacement.insert(0, ' ');
    }
}

fn would_join(left: &str, right: &str) -> bool {
    let (Some(last), Some(first)) = (left.bytes().next_back(), right.bytes().next()) else {
        return false;
    };
    let is_word_byte = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$');
    (is_word_byte(last) && is_word_byte(first))
        || JOINING_PAIRS.iter().any(|pair| pair.as_bytes() == [last, first])
}
