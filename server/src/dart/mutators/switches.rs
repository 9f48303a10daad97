//! SwitchCase: removes a case, or gives it the body of another case.

use std::collections::HashSet;

use tree_sitter::Node;

use super::cases::{Case, Switch, affects_variables};
use super::collector::MutantCollector;
use super::context::NodeContext;
use super::lazy::throw_on_evaluation;

const MUTATOR: &str = "SwitchCase";

/// The number of following cases that are searched for a body to copy.
const MAX_COPY_DISTANCE: usize = 8;

pub fn mutate_cases(context: &NodeContext, collector: &mut MutantCollector) {
    let Some(switch) = Switch::from_context(context) else { return };
    for (index, case) in switch.cases.iter().enumerate() {
        // CaseGuard disables a case that has a guard.
        if case.has_guard() {
            continue;
        }
        let follows_empty_case = index > 0 && switch.cases[index - 1].body.is_empty();
        if case.body.is_empty() || follows_empty_case {
            mutate_shared_case(context, &switch, index, collector);
        }
        let Some(body_range) = case.get_body_range() else { continue };
        // A `null` case promotes the subject in every later case.
        let is_required = case.is_catch_all(context)
            || case.pattern.iter().any(|&part| context.get_text(part) == "null");
        if switch.has_catch_all && !is_required && !follows_empty_case {
            let next_start = switch.cases.get(index + 1).map(|next| next.node.start_byte());
            let end = next_start.filter(|_| case.is_expression()).unwrap_or(body_range.end);
            let range = case.node.start_byte()..end;
            let length = context.source[range.clone()].trim_end().len();
            collector.add_fallback(MUTATOR, range.start..range.start + length, "", body_range);
        } else if let Some(other_body) = find_body_to_copy(context, &switch, index) {
            collector.add_fallback(MUTATOR, body_range.clone(), other_body, body_range);
        } else if case.is_expression() {
            throw_on_evaluation(context, case.body[0], collector);
        }
    }
}

/// Disables one of several cases with the same body, which coverage does not distinguish.
fn mutate_shared_case(
    context: &NodeContext,
    switch: &Switch,
    index: usize,
    collector: &mut MutantCollector,
) {
    let case = &switch.cases[index];
    let body_owner = switch.cases[index..].iter().find(|case| !case.body.is_empty());
    // Removing a case that shares the body of `default` changes nothing.
    if body_owner.is_none_or(|owner| owner.is_catch_all(context)) {
        return;
    }
    let (range, replacement) = match switch.has_catch_all {
        true => (case.head.clone(), String::new()),
        false => {
            switch.insert_throwing_case(context.source, index, &context.source[case.head.clone()])
        }
    };
    collector.add_fallback(MUTATOR, range, replacement, case.head.clone());
}

/// The next different body that compiles without its own pattern, and does not just throw.
fn find_body_to_copy<'a>(
    context: &NodeContext<'a>,
    switch: &Switch<'a>,
    index: usize,
) -> Option<&'a str> {
    let get_body = |case: &Case| Some(&context.source[case.get_body_range()?]);
    let own_body = get_body(&switch.cases[index])?;
    let subject = context.get_field("condition").or(context.parent()?.get_field("condition"))?;
    let others = switch.cases[index + 1..].iter().chain(&switch.cases[..index]);
    others.take(MAX_COPY_DISTANCE).find_map(|other| {
        let body =
            get_body(other).filter(|&body| body != own_body && !body.starts_with("throw"))?;
        let may_promote = other.has_guard()
            || affects_variables(context, &other.pattern)
            || affects_variables(context, &switch.cases[index].pattern);
        let mut scoped_names = HashSet::new();
        if may_promote {
            scoped_names = collect_names(context, &other.pattern);
            scoped_names.extend(collect_names(context, &[subject]));
        }
        scoped_names.is_disjoint(&collect_names(context, &other.body)).then_some(body)
    })
}

fn collect_names<'a>(context: &NodeContext<'a>, roots: &[Node]) -> HashSet<&'a str> {
    let mut names = HashSet::new();
    for &root in roots {
        context.syntax.walk(root, |node, _| {
            if node.kind().starts_with("identifier") {
                names.insert(context.get_text(node));
            }
            true
        });
    }
    names
}
