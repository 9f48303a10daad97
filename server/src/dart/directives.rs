//! Imports, exports and parts.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tree_sitter::Node;

use super::syntax::Syntax;
use crate::text::{LineIndex, Span};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum DirectiveKind {
    Import,
    Export,
    Part,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Directive {
    pub kind: DirectiveKind,
    /// The default URI, then each conditional alternative.
    pub uris: Vec<Uri>,
    /// The names in all `show` clauses, or `None` without such a clause.
    pub shown: Option<Vec<String>>,
    pub hidden: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Uri {
    /// `None` if the literal has an interpolation.
    pub value: Option<String>,
    pub range: Range<usize>,
    pub span: Span,
}

impl Directive {
    /// The URI, if this is a `part` directive.
    pub fn get_part_uri(&self) -> Option<&str> {
        self.uris.first().filter(|_| self.kind == DirectiveKind::Part)?.value.as_deref()
    }

    pub fn is_name_visible(&self, name: &str) -> bool {
        let contains_name =
            |names: &Vec<String>| names.iter().any(|contains_name| contains_name == name);
        self.shown.as_ref().is_none_or(contains_name) && !contains_name(&self.hidden)
    }
}

/// Whether `uri` can be resolved without normalization: it has no `%`, and its scheme is not `file`
/// and has no uppercase letter.
pub fn is_plain_uri(uri: &str) -> bool {
    let is_scheme = |scheme: &&str| {
        scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+.-".contains(c))
    };
    let scheme = uri.split_once(':').map(|(scheme, _)| scheme).filter(is_scheme).unwrap_or("");
    !uri.contains('%') && scheme != "file" && !scheme.contains(|c: char| c.is_ascii_uppercase())
}

pub(super) fn parse_directive(directive: Node, syntax: &Syntax, lines: &LineIndex) -> Directive {
    let kind = match directive.kind() {
        "import_specification" => DirectiveKind::Import,
        "library_export" => DirectiveKind::Export,
        _ => DirectiveKind::Part,
    };
    let mut result = Directive { kind, uris: Vec::new(), shown: None, hidden: Vec::new() };
    syntax.walk(directive, |node, _| match node.kind() {
        "uri" => {
            let range = node.byte_range();
            let value = evaluate_string_literal(node, syntax);
            result.uris.push(Uri { value, span: lines.to_span(range.clone()), range });
            false
        }
        "combinator" => {
            let is_show = syntax.get_text(node).starts_with("show");
            let list =
                if is_show { result.shown.get_or_insert_default() } else { &mut result.hidden };
            let mut cursor = node.walk();
            let names = node.children(&mut cursor).filter(|child| child.kind() == "identifier");
            list.extend(names.map(|name| syntax.get_text(name).to_owned()));
            false
        }
        _ => true,
    });
    result
}

/// The concatenated value of adjacent string literals, or `None` if one has an interpolation.
pub(super) fn evaluate_string_literal(literal: Node, syntax: &Syntax) -> Option<String> {
    let (mut value, mut is_constant) = (String::new(), true);
    syntax.walk(literal, |node, _| {
        is_constant &= node.kind() != "template_substitution";
        if node.kind().contains("string_literal_") {
            let text = syntax.get_text(node);
            let raw = text.strip_prefix('r');
            let quoted = raw.unwrap_or(text);
            let quote_length = if node.kind().ends_with("_multiple") { 3 } else { 1 };
            let mut body =
                quoted.get(quote_length..quoted.len().saturating_sub(quote_length)).unwrap_or("");
            if let Some((_, rest)) =
                body.split_once('\n').filter(|(first, _)| first.trim().is_empty())
            {
                body = rest;
            }
            value += &if raw.is_some() { body.to_owned() } else { unescape_string(body) };
        }
        true
    });
    is_constant.then_some(value)
}

fn unescape_string(body: &str) -> String {
    let (mut value, mut rest) = (String::new(), body);
    while let Some((before, after)) = rest.split_once('\\') {
        value.push_str(before);
        let mut characters = after.chars();
        let escape = characters.next().unwrap_or('\\');
        let tail = characters.as_str();
        let digits = match escape {
            'x' => tail.split_at_checked(2),
            'u' => tail
                .strip_prefix('{')
                .map_or(tail.split_at_checked(4), |braced| braced.split_once('}')),
            _ => None,
        };
        let code = digits.and_then(|(digits, _)| u32::from_str_radix(digits, 16).ok());
        value.push(code.and_then(char::from_u32).unwrap_or(match escape {
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'b' => '\u{8}',
            'f' => '\u{c}',
            'v' => '\u{b}',
            other => other,
        }));
        rest = digits.map_or(tail, |(_, rest)| rest);
    }
    value + rest
}

/// Formats `text` as a Dart string literal.
pub fn quote_string(text: &str) -> String {
    let escape = |character| match character {
        '\\' | '\'' | '$' => format!("\\{character}"),
        _ if character < ' ' => format!("\\x{:02x}", u32::from(character)),
        _ => character.to_string(),
    };
    format!("'{}'", text.chars().map(escape).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dart::parse_directives;

    fn parse_uris(text: &str) -> Vec<Option<String>> {
        let directives = parse_directives(text);
        directives.into_iter().flat_map(|directive| directive.uris).map(|uri| uri.value).collect()
    }

    #[test]
    fn uri_value_is_the_evaluated_string_literal() {
        let text = r#"import 'd\x61rt' /* c */ ":\u{69}\u006f" if (a == 'b') r'a\b'; part '''
p''';"#;
        assert_eq!(parse_uris(text), ["dart:io", r"a\b", "p"].map(|uri| Some(uri.to_owned())));
        assert_eq!(parse_uris("import 'a$b.dart';"), [None]);
    }

    #[test]
    fn semicolon_in_comment_or_string_does_not_end_directive() {
        let text = "import 'a' // old;\n  if (b) 'c;d';\nvoid main() {}";
        assert_eq!(parse_uris(text), ["a", "c;d"].map(|uri| Some(uri.to_owned())));
    }

    #[test]
    fn quote_string_round_trips() {
        let text = "it's $a\\\n\"é\"";
        assert_eq!(parse_uris(&format!("import {};", quote_string(text))), [Some(text.to_owned())]);
    }
}
