//! EnumValue: replaces an enum value with the next value of its enum.

use std::collections::HashSet;

use tree_sitter::Node;

use super::collector::MutantCollector;
use super::context::NodeContext;
use super::mutant::Mutant;
use super::probe::{INVALID_TYPE, Insertion, TypeInfo, TypeQuery, UnresolvedType};
use super::scope::{TypeOrigin, collect_enum_values};
use crate::dart::nodes::{get_children, get_named_children};

/// The parents in which an identifier is an expression, and not a name that is declared.
const EXPRESSION_PARENT_KINDS: [&str; 9] = [
    "equality_expression",
    "conditional_expression",
    "return_statement",
    "function_body",
    "switch_expression_case",
    "arguments",
    "list_literal",
    "set_or_map_literal",
    "map_element",
];

/// Skips patterns, where another value would make a switch non-exhaustive.
pub fn replace_enum_value(context: &NodeContext, collector: &mut MutantCollector) {
    let Some(parent) = context.parent() else { return };
    let (name, values) = match (context.kind, &get_children(context.node)[..]) {
        _ if parent.get_field("function") == Some(context.node) => return,
        _ if parent.kind == "constant_pattern" => return,
        ("identifier", _) if EXPRESSION_PARENT_KINDS.contains(&parent.kind) => {
            let Some(values) = find_enclosing_enum_values(context) else { return };
            (context.node, Some(values))
        }
        ("static_member_shorthand", &[_, name]) => (name, None),
        ("member_expression", &[qualifier, _, name]) if is_type_name(context, qualifier) => {
            let type_name = context.get_text(qualifier);
            match (context.scope.get_enum_values(type_name), context.resolve_type_name(type_name)) {
                (Some(values), _) => (name, Some(values.to_vec())),
                (None, TypeOrigin::Sdk | TypeOrigin::Local) => return,
                (None, TypeOrigin::Undeclared) if !context.scope.has_non_sdk_sources => return,
                (None, _) => (name, None),
            }
        }
        _ => return,
    };
    let (value, range) = (context.get_text(name).to_owned(), context.node.byte_range());
    let prefix = context.source[range.start..name.start_byte()].to_owned();
    let sibling_keys = collect_sibling_keys(context, &parent);
    let create_mutant = move |values: &[String]| {
        let index = values.iter().position(|candidate| *candidate == value)?;
        let mut others = values[index + 1..].iter().chain(&values[..index]);
        let replacement = format!("{prefix}{}", others.find(|&name| !sibling_keys.contains(name))?);
        Some(Mutant { mutator: "EnumValue", range, replacement })
    };
    if let Some(values) = values {
        if let Some(mutant) = create_mutant(&values) {
            collector.add_mutant(mutant);
        }
        return;
    }
    let resolver = move |type_infos: &[TypeInfo]| match &type_infos[0] {
        TypeInfo { static_type: Some(name), .. } if name == INVALID_TYPE => Err(UnresolvedType),
        TypeInfo { declaration: None, .. } => Err(UnresolvedType),
        TypeInfo { enum_values, .. } => Ok(Vec::from_iter(create_mutant(enum_values))),
    };
    let offset = name.start_byte();
    let insertions = vec![Insertion::query_identifier(offset)];
    collector.add_query(TypeQuery { offset, insertions, resolver: Box::new(resolver) });
}

/// Whether `qualifier` has the form `Name` or `prefix.Name`. This pre-check avoids a type query for
/// every member access.
fn is_type_name(context: &NodeContext, qualifier: Node) -> bool {
    let name = match (qualifier.kind(), &get_children(qualifier)[..]) {
        ("identifier", _) => context.get_text(qualifier),
        ("member_expression", &[prefix, _, name]) if prefix.kind() == "identifier" => {
            context.get_text(name)
        }
        _ => return false,
    };
    name.trim_start_matches(['_', '$']).starts_with(|first: char| first.is_ascii_uppercase())
        || context.scope.get_enum_values(name).is_some()
}

/// The values of the enum around the identifier of `context`, unless a variable shadows it.
fn find_enclosing_enum_values(context: &NodeContext) -> Option<Vec<String>> {
    let declaration = context.ancestors().find(|ancestor| ancestor.kind == "enum_declaration")?;
    let is_shadowed = context.find_local_declaration(context.node).is_some();
    (!is_shadowed).then(|| collect_enum_values(declaration.node, context.syntax))
}

/// The last names of the elements of a set, or the keys of a map, that has the node of `context` as
/// one of them. A duplicate is an error in a constant.
fn collect_sibling_keys(context: &NodeContext, parent: &NodeContext) -> HashSet<String> {
    let is_key = parent.get_field("key") == Some(context.node);
    let literal = if is_key { parent.parent() } else { Some(*parent) };
    let literal = literal.filter(|literal| literal.kind == "set_or_map_literal");
    let elements = literal.into_iter().flat_map(|literal| get_named_children(literal.node));
    elements
        .map(|element| context.get_text(element.child_by_field_name("key").unwrap_or(element)))
        .filter_map(|key| Some(key.rsplit('.').next()?.to_owned()))
        .collect()
}
