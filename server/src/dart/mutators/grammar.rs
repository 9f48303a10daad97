//! Corrects the syntax tree where the tree-sitter grammar and Dart's own parser disagree.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::Regex;
use tree_sitter::Node;

use super::context::{self, NodeContext};
use crate::dart::nodes::{find_child, get_named_children};
use crate::dart::syntax::{Syntax, SyntaxError};
use crate::text::{Edit, LineIndex, apply_edits};

/// Calls `callback` with a tree that has the offsets of `text`, but may have different tokens.
pub fn with_corrected_tree<T>(text: &str, callback: impl FnOnce(&Syntax) -> T) -> Result<T> {
    let mut rewritten = text.to_owned();
    loop {
        let syntax = Syntax::parse(&rewritten);
        let mut error = syntax.collect_errors().into_iter().next();
        let mut edits = Vec::new();
        if error.is_none() {
            context::visit_nodes(&syntax, &rewritten, |context| {
                edits.extend(fix_conditional_parsed_as_map_entry(context).into_iter().flatten());
                edits.extend(fix_conditional_parsed_as_nullable_type(context));
                edits.extend(fix_super_call_parsed_as_comparison(context));
                edits.extend(fix_super_operand_associativity(context));
                error = error.take().or_else(|| find_unreported_syntax_error(context));
            });
        }
        // An apparent error may disappear once the edits are applied.
        if !edits.is_empty() {
            rewritten = apply_edits(&rewritten, edits);
        } else if let Some(SyntaxError { range, message }) = error {
            let line = LineIndex::new(text).find_line(range.start);
            bail!("syntax error in line {line}: {message}");
        } else {
            return Ok(callback(&syntax));
        }
    }
}

/// In a collection, Dart parses `a ? [1] : b` as a conditional, but the grammar as a map entry with
/// the key `a?[1]`. Replacing `[1]` with `{1}` removes the ambiguity.
fn fix_conditional_parsed_as_map_entry(context: &NodeContext) -> Option<[Edit; 2]> {
    if !matches!(context.kind, "map_element" | "null_aware_map_element") {
        return None;
    }
    let mut indexes = Vec::new();
    context.syntax.walk(context.get_field("key")?, |node, _| {
        if is_enclosed(node, context) {
            return false;
        }
        if node.kind() == "null_aware_index_expression" {
            indexes.extend(find_child(node, "[").zip(find_child(node, "]")));
        }
        true
    });
    let (open, close) = indexes.into_iter().max_by_key(|(open, _)| open.start_byte())?;
    Some([(open.byte_range(), "{".into()), (close.byte_range(), "}".into())])
}

/// Whether brackets or quotes prevent a `?` in `node` from pairing with a `:` after `node`.
fn is_enclosed(node: Node, context: &NodeContext) -> bool {
    let is_index = || context.source[..node.start_byte()].trim_end().ends_with('[');
    node.kind().ends_with("_literal")
        || matches!(
            node.kind(),
            "arguments" | "parenthesized_expression" | "switch_expression" | "block"
        )
        || (node.start_byte() > context.node.start_byte() && is_index())
}

/// In `a is T ? -b : c` and `a as T ? <int>[] : c` the grammar, unlike Dart, may parse `T ?` as a
/// nullable type followed by a binary operator. `~` is substituted because it is only a prefix.
fn fix_conditional_parsed_as_nullable_type(context: &NodeContext) -> Option<Edit> {
    if !matches!(context.kind, "type_test" | "type_cast")
        || !context.get_text(context.node).ends_with('?')
    {
        return None;
    }
    let rest = context.source[context.node.end_byte()..].trim_start();
    let offset = context.source.len() - rest.len();
    let length = if rest.starts_with('-') { 1 } else { measure_type_arguments(rest)? };
    Some((offset..offset + length, format!("{:length$}", "~")))
}

/// `super<int, int>(1)` calls `super.call`, but parses as a call only without its type arguments.
fn fix_super_call_parsed_as_comparison(context: &NodeContext) -> Option<Edit> {
    if context.kind != "relational_expression" || context.node.child(0)?.kind() != "super" {
        return None;
    }
    let offset = context.get_field("operator")?.start_byte();
    let end = offset + measure_type_arguments(&context.source[offset..])?;
    context.source[end..]
        .trim_start()
        .starts_with('(')
        .then(|| (offset..end, " ".repeat(end - offset)))
}

fn measure_type_arguments(text: &str) -> Option<usize> {
    static TYPE_ARGUMENTS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)^<[\w\s,.?<>$]*>").expect("the regex is valid"));
    Some(TYPE_ARGUMENTS.find(text)?.len())
}

/// The grammar parses `super + a - b` as `super + (a - b)`, so an identifier replaces `super`.
fn fix_super_operand_associativity(context: &NodeContext) -> Option<Edit> {
    let is_affected = matches!(context.kind, "additive_expression" | "shift_expression")
        || (context.kind.starts_with("bitwise_") && context.kind.ends_with("_expression"));
    let operand = context.node.child(0).filter(|first| is_affected && first.kind() == "super")?;
    Some((operand.byte_range(), "other".into()))
}

fn find_unreported_syntax_error(context: &NodeContext) -> Option<SyntaxError> {
    let has_ancestor = |kinds: &[&str]| {
        let mut ancestors =
            context.ancestors().take_while(|ancestor| !ancestor.kind.ends_with("_body"));
        ancestors.any(|ancestor| kinds.contains(&ancestor.kind))
    };
    let jump_targets = ["for_statement", "while_statement", "do_statement", "switch_statement"];
    let message = match context.kind {
        "equality_expression" | "relational_expression"
            if context.node.child(0)?.kind() == context.kind =>
        {
            "a comparison cannot be the operand of another"
        }
        "try_statement" if get_named_children(context.node).len() == 1 => {
            "`try` needs `on`, `catch` or `finally`"
        }
        "break_statement"
            if find_child(context.node, "identifier").is_none() && !has_ancestor(&jump_targets) =>
        {
            "`break` is outside a loop or `switch`"
        }
        "continue_statement" if !has_ancestor(&jump_targets) => {
            "`continue` is outside a loop or `switch`"
        }
        _ => return None,
    };
    Some(SyntaxError { range: context.node.byte_range(), message: message.into() })
}
