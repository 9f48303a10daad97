//! MethodExpression: replaces or removes a member access on a core type.

use std::ops::Range;

use tree_sitter::Node;

use super::collector::MutantCollector;
use super::context::NodeContext;
use super::mutant::Mutant;
use super::probe::{INVALID_TYPE, Insertion, PROBE_GETTER, TypeInfo, TypeQuery, UnresolvedType};
use super::receiver_types::{RECEIVER_TYPES, ReceiverType};
use super::scope::TypeOrigin;

const MUTATOR: &str = "MethodExpression";

pub fn replace_member(context: &NodeContext, collector: &mut MutantCollector) {
    if !context.kind.ends_with("member_expression") && context.kind != "assignable_expression" {
        return;
    }
    let (Some(receiver), Some(member)) =
        (context.get_field("object"), context.get_field("property"))
    else {
        return;
    };
    let candidates: Vec<(&ReceiverType, Mutant)> = RECEIVER_TYPES
        .iter()
        .flat_map(|receiver_type| {
            build_candidates(receiver_type, context, receiver, member)
                .into_iter()
                .map(move |mutant| (receiver_type, mutant))
        })
        .collect();
    if candidates.is_empty() {
        return;
    }
    let mut insertions = vec![Insertion::query_identifier(member.start_byte())];
    insertions.extend(insert_probe_getter(context, receiver));
    let parameters = context.collect_type_parameters();
    let resolver = move |type_infos: &[TypeInfo]| {
        let (member, getter) = (&type_infos[0], &type_infos[1]);
        let static_type = getter.static_type.as_deref().unwrap_or_default();
        let mut matching = candidates;
        matching.retain(|(receiver_type, _)| {
            getter.documentation.as_deref() == Some(receiver_type.name)
        });
        if matching.is_empty() && member.declaration.is_none() && static_type != "dynamic" {
            return Err(UnresolvedType);
        }
        matching
            .retain(|(receiver_type, _)| receiver_type.accepts_subtype(static_type, &parameters));
        Ok(matching.into_iter().map(|(_, mutant)| mutant).collect())
    };
    collector.add_query(TypeQuery {
        offset: member.start_byte(),
        insertions,
        resolver: Box::new(resolver),
    });
}

fn build_candidates(
    receiver_type: &ReceiverType,
    context: &NodeContext,
    receiver: Node,
    member: Node,
) -> Vec<Mutant> {
    let name = context.get_text(member);
    let mut mutants: Vec<_> = receiver_type
        .find_replacements(name)
        .map(|replacement| create_mutant(member.byte_range(), replacement))
        .collect();
    let (removable, access) = match find_enclosing_call(context) {
        Some(call) => (receiver_type.removed_calls, call),
        None => (receiver_type.removed_getters, context.node),
    };
    if removable.contains(&name) {
        mutants.push(create_mutant(receiver.end_byte()..access.end_byte(), ""));
    }
    mutants
}

/// Inserts a read of [`PROBE_GETTER`] on `receiver` without changing any surrounding static type.
fn insert_probe_getter(access: &NodeContext, receiver: Node) -> Vec<Insertion> {
    let selectors = std::iter::successors(Some(receiver), |selector| {
        ["object", "function", "value"].iter().find_map(|field| selector.child_by_field_name(field))
    });
    let head = selectors.last().unwrap_or(receiver);
    if access.kind.starts_with("cascade_") || head.kind() == "static_member_shorthand" {
        // These receivers depend on their position, so they cannot be copied.
        return vec![Insertion::with_query(receiver.end_byte(), ".", PROBE_GETTER)];
    }
    // Inserting the getter here would break `Class.member` and cancel type promotions. A copy of
    // the receiver reads it instead, in a throwing branch that does not affect type inference.
    let copy = if receiver.kind() == "super" { "this" } else { access.get_text(receiver) };
    let chain_range = find_selector_chain_range(access);
    vec![
        Insertion::with_query(
            chain_range.start,
            &format!("(0 > 1 ? throw {copy}."),
            &format!("{PROBE_GETTER} : ("),
        ),
        Insertion::new(chain_range.end, "))"),
    ]
}

/// The smallest expression containing `access` that can be parenthesized safely: `?.`
/// short-circuits the rest of its chain, and an assignment target needs its assignment.
fn find_selector_chain_range(access: &NodeContext) -> Range<usize> {
    const SELECTOR_KINDS: [&str; 6] =
        ["member", "index", "call", "assertion", "instantiation", "assignable"];
    let mut chain = *access;
    for ancestor in access.ancestors() {
        if chain.kind == "assignable_expression" {
            return ancestor.node.byte_range();
        }
        let kind = ancestor.kind.trim_end_matches("_expression");
        let is_selector = !kind.starts_with("cascade")
            && SELECTOR_KINDS.iter().any(|selector| kind.ends_with(selector));
        if !is_selector || ancestor.node.start_byte() != chain.node.start_byte() {
            break;
        }
        chain = ancestor;
    }
    chain.node.byte_range()
}

/// Swaps `min` and `max` of dart:math.
pub fn swap_min_and_max(context: &NodeContext, collector: &mut MutantCollector) {
    let name = match context.kind {
        "identifier" => Some(context.node),
        "member_expression"
            if context.node.child(0).is_some_and(|prefix| prefix.kind() == "identifier") =>
        {
            context.get_field("property")
        }
        _ => None,
    };
    let Some(name) = name else { return };
    let replacement = match context.get_text(name) {
        "min" => create_mutant(name.byte_range(), "max"),
        "max" => create_mutant(name.byte_range(), "min"),
        _ => return,
    };
    if find_enclosing_call(context).is_none() || !context.scope.may_import_library("dart:math") {
        return;
    }
    let resolver = move |type_infos: &[TypeInfo]| match &type_infos[0] {
        TypeInfo { library: Some(library), .. } if library == "dart:math" => Ok(vec![replacement]),
        TypeInfo { static_type: Some(name), .. } if name == INVALID_TYPE => Err(UnresolvedType),
        _ => Ok(Vec::new()),
    };
    let offset = name.start_byte();
    collector.add_query(TypeQuery {
        offset,
        insertions: vec![Insertion::query_identifier(offset)],
        resolver: Box::new(resolver),
    });
}

/// `Future.value(e)` becomes `Future.error(e)`.
pub fn replace_future_value(context: &NodeContext, collector: &mut MutantCollector) {
    let (class, constructor) = match context.kind {
        "member_expression" if find_enclosing_call(context).is_some() => ("object", "property"),
        "constructor_invocation" => ("type", "constructor"),
        _ => return,
    };
    if let (Some(class), Some(constructor)) =
        (context.get_field(class), context.get_field(constructor))
        && (context.get_text(class), context.get_text(constructor)) == ("Future", "value")
        && context.resolve_type_name("Future") == TypeOrigin::Sdk
    {
        collector.replace_node(MUTATOR, constructor, "error");
    }
}

/// The call whose callee is the node of `context`, with or without type arguments.
fn find_enclosing_call<'a>(context: &NodeContext<'a>) -> Option<Node<'a>> {
    let find_application = |inner: &NodeContext<'a>| {
        inner.parent().filter(|ancestor| ancestor.get_field("function") == Some(inner.node))
    };
    let ancestor = find_application(context)?;
    let call = if ancestor.kind == "instantiation_expression" {
        find_application(&ancestor)?
    } else {
        ancestor
    };
    call.kind.ends_with("call_expression").then_some(call.node)
}

fn create_mutant(range: Range<usize>, replacement: &str) -> Mutant {
    Mutant { mutator: MUTATOR, range, replacement: replacement.into() }
}
