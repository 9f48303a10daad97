//! Mutators of boolean, string and list literals.

use std::sync::LazyLock;

use regex::Regex;

use super::collector::MutantCollector;
use super::context::NodeContext;
use crate::dart::nodes::{get_children, get_named_children};

pub fn negate_boolean(context: &NodeContext, collector: &mut MutantCollector) {
    match context.kind {
        "true" => collector.replace_node("BooleanLiteral", context.node, "false"),
        "false" => collector.replace_node("BooleanLiteral", context.node, "true"),
        _ => {}
    }
}

/// Adjacent strings count as one literal, which becomes `''` even if each string is empty.
pub fn replace_string(context: &NodeContext, collector: &mut MutantCollector) {
    if context.kind == "string_literal" {
        let replacement = if is_empty_string(context) { "'mutated'" } else { "''" };
        collector.replace_node("StringLiteral", context.node, replacement);
    }
}

/// Exposes tests that only check that a string contains a substring, or is not empty.
pub fn prefix_string(context: &NodeContext, collector: &mut MutantCollector) {
    if context.kind == "string_literal" && !is_empty_string(context) {
        let (opening, rest) = split_opening_quote(context.get_text(context.node));
        collector.replace_node("StringLiteral", context.node, format!("{opening}MUTATED_{rest}"));
    }
}

fn is_empty_string(context: &NodeContext) -> bool {
    // Dart ignores a blank first line in a triple-quoted string.
    static EMPTY_CONTENT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:(?:\\?[ \t])*\\?(?:\r\n|\r|\n))?$").expect("the regex is valid")
    });
    let (opening, rest) = split_opening_quote(context.get_text(context.node));
    let closing = opening.trim_start_matches('r');
    get_named_children(context.node).len() == 1
        && rest.strip_suffix(closing).is_some_and(|content| EMPTY_CONTENT.is_match(content))
}

fn split_opening_quote(literal: &str) -> (&str, &str) {
    let quoted = literal.trim_start_matches('r');
    let quote_length =
        if quoted.starts_with("'''") || quoted.starts_with("\"\"\"") { 3 } else { 1 };
    literal.split_at(literal.len() - quoted.len() + quote_length)
}

/// Matches the `[` token instead of the node kind: `const [1]` in a pattern has no list node, and a
/// list that `grammar.rs` has rewritten is a set in the tree.
pub fn clear_list(context: &NodeContext, collector: &mut MutantCollector) {
    if !matches!(context.kind, "list_literal" | "set_or_map_literal" | "constant_pattern") {
        return;
    }
    let tokens = get_children(context.node);
    if let Some(open) = tokens.iter().position(|&token| context.get_text(token) == "[")
        && let [open, _, .., close] = tokens[open..]
    {
        collector.replace_range("ArrayDeclaration", open.start_byte()..close.end_byte(), "[]");
    }
}

/// Empties a set or map literal, and removes each element that has no mutant of its own. Without
/// type arguments the elements stay under `if (false)`, because they determine the literal's type.
pub fn mutate_set_or_map(context: &NodeContext, collector: &mut MutantCollector) {
    const MUTATOR: &str = "SetOrMapLiteral";
    if context.kind != "set_or_map_literal" {
        return;
    }
    let mut tokens = get_children(context.node);
    let has_type_arguments = tokens.iter().any(|token| token.kind() == "type_arguments");
    tokens.retain(|token| !matches!(token.kind(), "const" | "type_arguments" | ","));
    let [open, ref elements @ .., close] = tokens[..] else { return };
    if elements.is_empty() || context.get_text(open) != "{" {
        return;
    }
    let range = open.start_byte()..close.end_byte();
    let replacement = match has_type_arguments {
        true => "{}".to_owned(),
        false => format!("{{if (false) ...{}}}", &context.source[range.clone()]),
    };
    collector.replace_range(MUTATOR, range, replacement);
    for &element in elements.iter().filter(|_| elements.len() > 1) {
        let replacement = format!("if (false) {}", context.get_text(element));
        collector.add_fallback(MUTATOR, element.byte_range(), replacement, element.byte_range());
    }
}

#[cfg(test)]
mod tests {
    use crate::dart::mutators::tests::{assert_body_mutants, assert_extended_mutants};

    #[test]
    fn empty_string_is_detected_by_value() {
        for empty in ["r''", "\"\"\"\"\"\"", "'''\n'''", "r''' \t\r\n'''", "'''\\\n'''"] {
            assert_body_mutants("String", &format!("{empty};"), &[&format!("{empty} → 'mutated'")]);
        }
        for other in ["' '", "''' '''", "'''\n\n'''", "'\\n'", "'' ''", "'$a'", "r'$a'", "'r'"] {
            assert_body_mutants("String", &format!("{other};"), &[&format!("{other} → ''")]);
        }
    }

    #[test]
    fn adjacent_strings_are_mutated_as_one_literal() {
        assert_body_mutants(
            "String",
            "'a' /*b*/ '${'c'}';",
            &["'a' /*b*/ '${'c'}' → ''", "'c' → ''"],
        );
    }

    #[test]
    fn list_with_only_comments_is_empty() {
        assert_body_mutants(
            "Array",
            "[/*a*/]; const <A>[this,]; [...a];",
            &["[this,] → []", "[...a] → []"],
        );
    }

    #[test]
    fn prefix_is_inserted_after_opening_quote() {
        assert_extended_mutants(
            "String",
            "r'''a'''; \"$b\"; '';",
            &["r'''a''' → r'''MUTATED_a'''", "\"$b\" → \"MUTATED_$b\""],
        );
    }
}
