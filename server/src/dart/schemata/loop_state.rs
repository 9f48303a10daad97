//! Probes on the local variables of loops. If they repeat while no other state changes, the loop is
//! infinite, and the driver need not wait for the iteration limit.

use std::ops::Range;

use tree_sitter::Node;

use super::instrumentation::{Instrumentation, Purpose};
use crate::dart::driver_api::{LOOP_OBSERVER, PREFIX, RECORD_ENTRY, RECORD_STATE};
use crate::dart::nodes::{find_child, get_first_named_child};
use crate::dart::syntax::Syntax;

/// Members with these prefixes make progress that no variable shows, on any receiver.
const PROGRESS_PREFIXES: [&str; 6] = ["remove", "next", "read", "now", "timestamp", "elapsed"];
/// The driver sees their effect only on a local iterator, or in a comparison.
const APPENDING_PREFIXES: [&str; 3] = ["add", "write", "moveNext"];

/// The state that one function can change.
#[derive(Default)]
pub struct FunctionState<'a> {
    variables: Vec<Variable<'a>>,
    /// It may change something other than its own variables.
    pub has_side_effects: bool,
}

struct Variable<'a> {
    name: &'a str,
    scope: Range<usize>,
    declaration_end: usize,
    is_parameter: bool,
    /// It has a value wherever it is in scope, and reading it evaluates nothing.
    is_readable: bool,
}

impl<'a> FunctionState<'a> {
    pub fn from_declaration(declaration: Node, syntax: &Syntax<'a>) -> Self {
        let (mut state, mut ancestors) = (Self::default(), Vec::new());
        syntax.walk(declaration, |node, depth| {
            ancestors.truncate(depth);
            state.variables.extend(Variable::from_node(node, &ancestors, syntax));
            state.has_side_effects |= state.is_side_effect(node, &ancestors, syntax);
            ancestors.push(node);
            node.is_named() && !matches!(node.kind(), "type" | "formal_parameter")
        });
        state
    }

    fn find_variable(&self, node: Node, syntax: &Syntax) -> Option<&Variable<'a>> {
        let is_visible = |it: &&Variable| {
            it.name == syntax.get_text(node) && it.scope.contains(&node.start_byte())
        };
        self.variables.iter().rfind(is_visible)
    }

    fn is_side_effect(&self, node: Node, ancestors: &[Node], syntax: &Syntax) -> bool {
        let (name, expression, discards_result) = match (node.kind(), ancestors) {
            ("assignable_expression", _) => return self.find_variable(node, syntax).is_none(),
            // Other code runs while the function is suspended.
            ("pattern_assignment" | "await" | "yield", _) => return true,
            ("cascade_section", [.., cascade]) => (get_first_named_child(node), *cascade, true),
            ("member_expression" | "null_aware_member_expression", [.., statement, call]) => (
                node.child_by_field_name("property"),
                node,
                statement.kind() == "expression_statement" && call.kind() == "call_expression",
            ),
            _ => return false,
        };
        let name = name.map_or("", |it| syntax.get_text(it));
        let has_prefix = |prefixes: &[&str]| prefixes.iter().any(|it| name.starts_with(it));
        let receiver =
            get_first_named_child(expression).and_then(|it| self.find_variable(it, syntax));
        has_prefix(&PROGRESS_PREFIXES)
            || (discards_result || has_prefix(&APPENDING_PREFIXES))
                && receiver.is_none_or(|it| it.is_parameter)
    }

    /// The probes for `node`, if it is a loop whose state is observable. `index` must be unique in the
    /// program.
    pub fn create_loop_probes(&self, node: Node, index: usize) -> Option<[Instrumentation; 2]> {
        let is_loop = matches!(node.kind(), "for_statement" | "while_statement" | "do_statement");
        if self.has_side_effects || !is_loop || find_child(node, "in").is_some() {
            return None;
        }
        let body = node.child_by_field_name("body")?;
        let is_in_scope =
            |it: &&Variable| it.scope.start < body.start_byte() && body.end_byte() <= it.scope.end;
        let (declared, later): (Vec<_>, Vec<_>) = self
            .variables
            .iter()
            .filter(is_in_scope)
            .partition(|it| it.declaration_end <= body.start_byte());
        if declared
            .iter()
            .any(|it| !it.is_readable || later.iter().any(|other| other.name == it.name))
        {
            return None;
        }
        let names = Vec::from_iter(declared.iter().map(|it| it.name)).join(",");
        let labels = std::iter::successors(node.parent(), Node::parent);
        let statement =
            labels.take_while(|it| it.kind() == "labeled_statement").last().unwrap_or(node);
        let insert_call = |owner: Node, wrapped: Node, call: String| {
            let prefix = format!("{{ {PREFIX}.{LOOP_OBSERVER}?.{call}; ");
            Instrumentation::wrap_range(
                owner.byte_range(),
                wrapped.byte_range(),
                prefix,
                " }",
                Purpose::Counting,
            )
        };
        Some([
            insert_call(statement, statement, format!("{RECORD_ENTRY}({index})")),
            insert_call(node, body, format!("{RECORD_STATE}({index}, [{names}])")),
        ])
    }
}

impl<'a> Variable<'a> {
    fn from_node(node: Node, ancestors: &[Node], syntax: &Syntax<'a>) -> Option<Self> {
        let (kind, &parent) = (node.kind(), ancestors.last()?);
        let (name, is_readable) = match kind {
            "formal_parameter" => (find_child(node, "identifier")?, true),
            "initialized_variable_declaration" | "initialized_identifier" => {
                let declaration = if kind == "initialized_identifier" { parent } else { node };
                let has_keyword = |keyword| find_child(declaration, keyword).is_some();
                let is_nullable = find_child(declaration, "type")
                    .is_none_or(|it| syntax.get_text(it).ends_with('?'));
                let has_value = node.child_by_field_name("value").is_some()
                    || is_nullable && !has_keyword("final");
                (node.child_by_field_name("name")?, has_value && !has_keyword("late"))
            }
            "identifier"
                if parent.kind() == "for_statement"
                    && parent.child_by_field_name("name") == Some(node) =>
            {
                (node, true)
            }
            _ => return None,
        };
        let is_scope = |it: &&Node| {
            it.kind().starts_with("switch_statement_")
                || matches!(
                    it.kind(),
                    "block"
                        | "for_statement"
                        | "for_element"
                        | "function_expression"
                        | "local_function_declaration"
                )
        };
        let scope = ancestors.iter().rfind(is_scope).unwrap_or(&ancestors[0]).byte_range();
        let (name, is_parameter) = (syntax.get_text(name), kind == "formal_parameter");
        // Since Dart 3.7, `_` is a wildcard and binds no variable.
        (name != "_").then_some(Self {
            name,
            scope,
            declaration_end: node.end_byte(),
            is_parameter,
            is_readable,
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::dart::schemata::tests::render_rewrites;

    #[test]
    fn loop_state_has_all_variables_unless_function_has_other_state() {
        for (body, expected) in [
            ("var a = 0, b = []; while (p) { var c = a++; b.add(c); } var d = 1;", Some("p,q,a,b")),
            ("{ var a = 0; } outer: for (var i = 0; ; i++) g(i);", Some("p,q,i")),
            ("for (final a in p) { do { q = a; } while (q); }", Some("p,q,a")),
            (
                "var a = p.iterator; g(x) { var y = x; a.moveNext(); } while (g(1)) {}",
                Some("p,q,a"),
            ),
            ("int? a; var b = []; while (p) { a = 1; b..add(1); }", Some("p,q,a,b")),
            ("int a; while (p) { a = 1; }", None),
            ("while (p) { p..step(); }", None),
            ("late final a = g(); while (p) {}", None),
            ("{ while (true) {} var p = 1; }", None),
            ("var (a, b) = p; while (a) { a = b; }", None),
            ("while (p) { count++; }", None),
            ("while (p) { p[0] = 1; }", None),
            ("while (p) { p.step(); }", None),
            ("while (p) { items.add(1); }", None),
            ("var a = [1]; while (a.removeLast() > 0) {}", None),
            ("while (DateTime.now().isBefore(p)) {}", None),
            ("while (await p) {}", None),
            ("while (true) { yield 1; }", None),
        ] {
            let text = render_rewrites(&format!("f(p, int q(int r), _) async* {{ {body} }}"));
            let names =
                text.split_once("recordState").and_then(|(_, it)| it.split(['[', ']']).nth(1));
            assert_eq!(names, expected, "{text}");
        }
    }
}
