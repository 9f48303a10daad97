//! Pairs of edits that insert a call around a piece of code, such as iteration counters.

use std::ops::Range;

use tree_sitter::Node;

use crate::dart::driver_api::{COUNT_ITERATION, COUNT_STEP, PREFIX};
use crate::dart::nodes::{find_child, get_first_named_child};
use crate::dart::syntax::Syntax;
use crate::text::Edit;

#[derive(Clone)]
pub struct Instrumentation {
    /// The instrumented range. A mutant that replaces all of it drops the instrumentation.
    pub owner: Range<usize>,
    pub start_edit: Edit,
    pub end_edit: Edit,
    pub purpose: Purpose,
    /// The edits enclose `owner`, so they also fit a mutant that replaces exactly that range.
    pub is_wrapper: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Without it, a result may be wrong.
    Correctness,
    /// Counts loop iterations, and observes the comparisons in loops.
    Counting,
    /// Records the functions that a run depends on.
    Calls,
    /// Needed only in unmutated code.
    Coverage,
}

impl Instrumentation {
    pub fn from_edit(owner: Range<usize>, edit: Edit, purpose: Purpose) -> Self {
        let end_edit = (edit.0.end..edit.0.end, String::new());
        Self { owner, start_edit: edit, end_edit, purpose, is_wrapper: false }
    }

    /// Counts the iterations of a loop, or the calls of a function that a loop elsewhere may call
    /// in each iteration: a callback or `moveNext`. A `for`-`in` loop or a callback ends with its
    /// collection, so it counts only as a step.
    pub fn create_iteration_counter(node: Node, syntax: &Syntax) -> Option<Self> {
        let get_body = || node.child_by_field_name("body");
        match node.kind() {
            "for_statement" if find_child(node, "in").is_some() => {
                Some(Self::call_before_statement(node, get_body()?, COUNT_STEP))
            }
            "for_statement" | "while_statement" | "do_statement" => {
                Some(Self::call_before_statement(node, get_body()?, COUNT_ITERATION))
            }
            "for_element" => {
                let prefix = format!("{PREFIX}.{COUNT_ITERATION}() && (");
                Some(Self::wrap_node(node, node.child_by_field_name("condition")?, prefix, ")"))
            }
            "function_expression" if is_callback(node) => {
                Self::call_in_body(get_body()?, COUNT_STEP)
            }
            "method_declaration" if is_move_next(node, syntax) => {
                Self::call_in_body(get_body()?, COUNT_ITERATION)
            }
            _ => None,
        }
    }

    fn call_in_body(body: Node, probe: &str) -> Option<Self> {
        let code = get_first_named_child(body)?;
        let (call, is_block) = (format!("{PREFIX}.{probe}()"), code.kind() == "block");
        Some(Self::call_before(code.byte_range(), is_block, &call, Purpose::Counting))
    }

    fn call_before_statement(owner: Node, statement: Node, probe: &str) -> Self {
        Self::wrap_node(owner, statement, format!("{{ {PREFIX}.{probe}(); "), " }")
    }

    /// Evaluates `call`, which returns `true`, before the statement or expression at `code`.
    pub fn call_before(
        code: Range<usize>,
        is_statement: bool,
        call: &str,
        purpose: Purpose,
    ) -> Self {
        let (prefix, suffix) = match is_statement {
            true => (format!("{{ {call}; "), " }"),
            // Unlike a wrapping call, this preserves the expression's context type and static type.
            false => (format!("({call} ? ("), ") : throw 0)"),
        };
        Self { is_wrapper: true, ..Self::wrap_range(code.clone(), code, prefix, suffix, purpose) }
    }

    pub fn wrap_node(owner: Node, wrapped: Node, prefix: String, suffix: &str) -> Self {
        Self::wrap_range(
            owner.byte_range(),
            wrapped.byte_range(),
            prefix,
            suffix,
            Purpose::Counting,
        )
    }

    pub fn wrap_range(
        owner: Range<usize>,
        Range { start, end }: Range<usize>,
        prefix: String,
        suffix: &str,
        purpose: Purpose,
    ) -> Self {
        let (start_edit, end_edit) = ((start..start, prefix), (end..end, suffix.to_owned()));
        Self { owner, start_edit, end_edit, purpose, is_wrapper: false }
    }
}

/// A closure that is stored in a variable, or has no parameters, is more likely to be called by a
/// recursion than by a loop.
fn is_callback(closure: Node) -> bool {
    let parameters =
        closure.children(&mut closure.walk()).find(|child| child.kind() == "formal_parameter_list");
    parameters.is_some_and(|list| list.named_child_count() > 0)
        && closure.parent().is_some_and(|parent| parent.kind().contains("argument"))
}

pub fn is_move_next(method: Node, syntax: &Syntax) -> bool {
    let signature =
        method.child_by_field_name("signature").and_then(|signature| signature.named_child(0));
    let name = signature.and_then(|signature| signature.child_by_field_name("name"));
    name.is_some_and(|name| syntax.get_text(name) == "moveNext")
}
