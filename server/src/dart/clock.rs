//! Finds the code that reads the clock, and rewrites it to read virtual time.

use super::driver_api::{PREFIX, VIRTUAL_DATE_TIME, VIRTUAL_STOPWATCH};
use super::syntax::Syntax;
use crate::text::Edit;

/// The static members of `DateTime` that read the clock.
const CLOCK_MEMBERS: [&str; 2] = ["now", "timestamp"];
/// Placeholder token for the missing receiver of a dot shorthand such as `.now()`.
const SHORTHAND_RECEIVER: &str = "<shorthand>";

#[derive(Debug, PartialEq, Eq)]
pub enum ClockUse {
    None,
    /// The edits that redirect every read of the clock.
    Rewritable(Vec<Edit>),
    /// The code may read the clock in a form that cannot be rewritten, or create a timer outside
    /// the zone of the tests.
    Unsupported,
}

impl ClockUse {
    pub fn from_source(text: &str) -> Self {
        if !may_read_clock(text) {
            return Self::None;
        }
        let syntax = Syntax::parse(text);
        let (mut tokens, mut ranges) = (Vec::new(), Vec::new());
        syntax.walk(syntax.root(), |node, _| {
            let is_shorthand = node.kind() == "static_member_shorthand";
            if is_shorthand || (node.child_count() == 0 && !node.is_extra()) {
                tokens.push(if is_shorthand { SHORTHAND_RECEIVER } else { syntax.get_text(node) });
                ranges.push(node.byte_range());
            }
            !node.is_extra()
        });
        let mut edits = Vec::new();
        for index in 0..tokens.len() {
            let is_unqualified = index == 0 || !matches!(tokens[index - 1], "." | "new" | "const");
            match tokens[index..] {
                ["Stopwatch", "(", ")", ..] if is_unqualified => {
                    edits.push((ranges[index].clone(), format!("{PREFIX}.{VIRTUAL_STOPWATCH}")));
                }
                ["DateTime", ".", member, ..]
                    if is_unqualified && CLOCK_MEMBERS.contains(&member) =>
                {
                    edits.push((ranges[index].clone(), format!("{PREFIX}.{VIRTUAL_DATE_TIME}")));
                }
                ["DateTime" | "super" | SHORTHAND_RECEIVER, ".", member, ..]
                    if CLOCK_MEMBERS.contains(&member) =>
                {
                    return Self::Unsupported;
                }
                ["Stopwatch", ref rest @ ..]
                    if is_unqualified && is_type_reference(&tokens[..index], rest) => {}
                // The context type of `.new()` may be declared in any other file.
                ["Stopwatch", ..] | [SHORTHAND_RECEIVER, ".", "new", "(", ")", ..] => {
                    return Self::Unsupported;
                }
                ["Zone", ".", "root", ..] => return Self::Unsupported,
                // The end of a `typedef`, whose alias could be used to call `now`.
                ["=" | ".", "DateTime", ";", ..] => return Self::Unsupported,
                _ => {}
            }
        }
        if edits.is_empty() { Self::None } else { Self::Rewritable(edits) }
    }
}

/// Whether a class name between the tokens `before` and `after` is only a type: it is not
/// instantiated, extended, mixed in or aliased.
fn is_type_reference(before: &[&str], after: &[&str]) -> bool {
    !matches!(before.last(), Some(&("extends" | "with" | "=")))
        && !matches!(after.first(), Some(&("." | "(")))
}

/// A conservative text search that avoids a parse, so it has false positives. It also matches a dot
/// shorthand such as `.now()`, which names no class.
pub fn may_read_clock(text: &str) -> bool {
    let has_word = |word: &str| {
        text.match_indices(word).any(|(offset, _)| !text[..offset].ends_with(char::is_alphanumeric))
    };
    CLOCK_MEMBERS.into_iter().any(has_word)
        || has_word("Stopwatch")
        || text.contains(".new(")
        || has_word("Zone") && has_word("root")
        || has_word("DateTime") && has_word("typedef")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_clock_access_is_unsupported() {
        for text in [
            "f() => core.DateTime.now();",
            "f() => new Stopwatch();",
            "f() => g(.timestamp());",
            "f() => g(Stopwatch.new);",
            "f() => g(.new());",
            "class A extends Stopwatch {}",
            "typedef Watch = Stopwatch;",
            "class A extends DateTime { A() : super.now(); }",
            "typedef Date = DateTime;",
            "f() => Zone.root.run(g);",
        ] {
            assert_eq!(ClockUse::from_source(text), ClockUse::Unsupported, "{text}");
        }
    }

    #[test]
    fn similar_names_are_not_clock_reads() {
        let text = "/// See [DateTime.now].\nf(DateTime now) => a.timestamp + 'DateTime.now()';";
        assert_eq!(ClockUse::from_source(text), ClockUse::None);
        let text = "class A implements Stopwatch { Stopwatch? b; c() => A.new(); }";
        assert_eq!(ClockUse::from_source(text), ClockUse::None);
    }
}
