//! Mutators of patterns and of `if (x case …)`.
//!
//! The grammar has no nodes for logical, relational and parenthesized patterns. Their tokens are
//! children of the enclosing case, `if` or destructuring pattern.

use std::ops::Range;

use tree_sitter::Node;

use super::cases::{Switch, affects_variables};
use super::collector::MutantCollector;
use super::context::NodeContext;
use super::operators::find_comparison_replacements;
use super::promotion::THROW;
use crate::dart::nodes::{find_child, get_children};

/// Mutates the pattern of each case of a switch, or of an `if`.
pub fn mutate_patterns(context: &NodeContext, collector: &mut MutantCollector) {
    if let Some(switch) = Switch::from_context(context) {
        for (index, case) in switch.cases.iter().enumerate() {
            let exhaustive_case = (!switch.has_catch_all).then_some((&switch, index));
            mutate_pattern(context, &case.pattern, exhaustive_case, collector);
        }
    } else if matches!(context.kind, "if_statement" | "if_element")
        && let Some(keyword) = find_child(context.node, "case")
        && let Some(consequence) = context.get_field("consequence")
    {
        let mut pattern = get_children(context.node);
        pattern.retain(|child| {
            (keyword.end_byte()..consequence.start_byte()).contains(&child.start_byte())
        });
        pattern.pop();
        pattern.truncate(pattern.iter().take_while(|child| child.kind() != "when").count());
        mutate_pattern(context, &pattern, None, collector);
        force_if_case(context, &pattern, consequence, collector);
    }
}

fn force_if_case(
    context: &NodeContext,
    pattern: &[Node],
    consequence: Node,
    collector: &mut MutantCollector,
) {
    const MUTATOR: &str = "IfCase";
    let Some(range) = get_range(pattern) else { return };
    if context.get_field("guard").is_none() {
        let replacement = format!("{} when false", &context.source[range.clone()]);
        collector.replace_range(MUTATOR, range.clone(), replacement);
    }
    if !affects_variables(context, pattern) {
        collector.replace_range(MUTATOR, range, "_");
    } else if context.get_field("alternative").is_none() {
        // An `else` would attach to an `if` at the end of the body.
        let body = context.get_text(consequence);
        let replacement = match (context.kind, consequence.kind()) {
            (_, "if_element" | "for_element") => format!("...[{body}] else ...({THROW})"),
            ("if_element", _) => format!("{body} else ...({THROW})"),
            (_, "block") => format!("{body} else {THROW};"),
            _ => format!("{{ {body} }} else {THROW};"),
        };
        collector.replace_node(MUTATOR, consequence, replacement);
    }
}

/// `exhaustive_case` is the switch and the index of the case, if `pattern` must not be narrowed.
fn mutate_pattern(
    context: &NodeContext,
    pattern: &[Node],
    exhaustive_case: Option<(&Switch, usize)>,
    collector: &mut MutantCollector,
) {
    let mut pending = vec![(pattern.to_vec(), false)];
    while let Some((tokens, is_nested)) = pending.pop() {
        let fields = split_tokens(&tokens, &[",", ":", "label", "..."]);
        if fields.len() > 1 {
            pending.extend(fields.into_iter().map(|field| (field.to_vec(), true)));
            continue;
        }
        let alternatives = split_tokens(&tokens, &["||"]);
        let conjuncts = split_tokens(&tokens, &["&&"]);
        if alternatives.len() > 1 {
            remove_alternatives(context, &alternatives, exhaustive_case, collector);
            pending.extend(alternatives.into_iter().map(|operand| (operand.to_vec(), false)));
        } else if conjuncts.len() > 1 {
            for operand in conjuncts {
                replace_with_wildcard(context, operand, collector);
                pending.push((operand.to_vec(), false));
            }
        } else if let [first, ..] = tokens[..]
            && matches!(first.kind(), "relational_operator" | "equality_operator")
        {
            for &replacement in find_comparison_replacements(context.get_text(first)) {
                collector.replace_node("RelationalPattern", first, replacement);
            }
        } else if let [constant] = tokens[..]
            && constant.kind() == "constant_pattern"
        {
            // In an exhaustive switch, earlier cases often make the wildcard equivalent.
            if is_nested && exhaustive_case.is_none() && !has_literal_mutant(&tokens) {
                replace_with_wildcard(context, &tokens, collector);
            }
        } else if let [node] = tokens[..] {
            if node.kind().ends_with("_pattern") {
                pending.push((get_children(node), is_nested));
            }
        } else if let Some(open) = tokens.iter().position(|&token| get_depth_change(token) > 0)
            && let Some(close) = tokens.iter().rposition(|&token| get_depth_change(token) < 0)
        {
            pending.push((tokens[open + 1..close].to_vec(), true));
        } else if let Some(&operand) = tokens.first() {
            pending.push((vec![operand], is_nested));
        }
    }
}

fn remove_alternatives(
    context: &NodeContext,
    alternatives: &[&[Node]],
    exhaustive_case: Option<(&Switch, usize)>,
    collector: &mut MutantCollector,
) {
    let ranges: Vec<_> = alternatives.iter().filter_map(|tokens| get_range(tokens)).collect();
    let [first, .., last] = &ranges[..] else { return };
    let source = context.source;
    for (index, range) in ranges.iter().enumerate() {
        if has_literal_mutant(alternatives[index]) {
            continue;
        }
        let (edit_range, replacement) = match (exhaustive_case, ranges.get(index + 1)) {
            (Some((switch, case_index)), _) => {
                let head = &switch.cases[case_index].head;
                let narrowed = [head.start..first.start, range.clone(), last.end..head.end];
                let narrowed_head = narrowed.map(|part| &source[part]).concat();
                switch.insert_throwing_case(source, case_index, &narrowed_head)
            }
            (None, Some(next)) => (range.start..next.end, source[next.clone()].to_owned()),
            (None, None) => {
                let previous = &ranges[index - 1];
                (previous.start..range.end, source[previous.clone()].to_owned())
            }
        };
        collector.replace_range("PatternAlternative", edit_range, replacement);
    }
}

fn replace_with_wildcard(context: &NodeContext, pattern: &[Node], collector: &mut MutantCollector) {
    if !affects_variables(context, pattern)
        && let Some(range) =
            get_range(pattern).filter(|range| &context.source[range.clone()] != "_")
    {
        collector.replace_range("PatternWildcard", range, "_");
    }
}

/// Whether `pattern` is a number, string or boolean, which a standard mutator changes.
fn has_literal_mutant(pattern: &[Node]) -> bool {
    matches!(pattern, [constant] if constant.kind() == "constant_pattern"
    && constant.named_child(0).is_some_and(|value| {
        matches!(value.kind(), "true" | "false" | "string_literal")
            || value.kind().starts_with("decimal_")
            || value.kind().starts_with("hex_")
    }))
}

/// Splits `tokens` at each of `separators` that is outside all brackets.
fn split_tokens<'s, 't>(tokens: &'s [Node<'t>], separators: &[&str]) -> Vec<&'s [Node<'t>]> {
    let mut depth = 0;
    let is_separator = |&token: &Node| {
        depth += get_depth_change(token);
        depth == 0 && separators.contains(&token.kind())
    };
    tokens.split(is_separator).collect()
}

fn get_depth_change(token: Node) -> i32 {
    match token.kind() {
        "(" | "[" | "{" => 1,
        ")" | "]" | "}" => -1,
        _ => 0,
    }
}

fn get_range(tokens: &[Node]) -> Option<Range<usize>> {
    Some(tokens.first()?.start_byte()..tokens.last()?.end_byte())
}
