//! Finds the units, regions, literals and traps of a file in one traversal.

use std::ops::Range;

use tree_sitter::Node;

use super::comparisons::create_comparison_probes;
use super::function::{Function, is_constructor};
use super::instrumentation::{Instrumentation, Purpose};
use super::loop_state::FunctionState;
use super::region::{Form, Region};
use super::schema::{Schema, SchemaOptions};
use super::traps::find_trapped_api;
use super::unit::{Initializer, Unit, UnitKind};
use crate::dart::clock::ClockUse;
use crate::dart::driver_api::{PREFIX, TRAP, find_import_offset};
use crate::dart::mutators::{Evaluation, find_evaluation};
use crate::dart::nodes::{find_child, get_named_children};
use crate::dart::quote_string;
use crate::dart::syntax::Syntax;

/// What a node passes on to its children.
#[derive(Clone, Copy, Default)]
struct Scope {
    region_index: Option<usize>,
    is_in_unit: bool,
    /// The code must be a constant expression.
    is_constant: bool,
    /// The enclosing class has a `const` constructor, so its field initializers are constant.
    has_constant_fields: bool,
}

struct Scanner<'a> {
    syntax: &'a Syntax<'a>,
    options: SchemaOptions<'a>,
    schema: Schema,
    /// Of the enclosing unit, if that is a function with probes.
    function_state: Option<FunctionState<'a>>,
}

/// `clock_use` is that of `text`, if its clock reads are to be rewritten.
pub fn scan_file(text: &str, options: SchemaOptions, clock_use: &ClockUse) -> Schema {
    let syntax = &Syntax::parse(text);
    let import_offset = find_import_offset(syntax);
    let schema = Schema { text: text.to_owned(), import_offset, ..Schema::default() };
    let mut scanner = Scanner { syntax, options, schema, function_state: None };
    let (mut ancestors, mut scopes) = (Vec::new(), Vec::new());
    syntax.walk(syntax.root(), |node, depth| {
        if !node.is_named() || node.is_extra() && !node.is_error() {
            return false;
        }
        ancestors.truncate(depth);
        scopes.truncate(depth);
        scopes.push(scanner.visit_node(node, &ancestors, scopes.last().copied()));
        ancestors.push(node);
        !matches!(node.kind(), "import_or_export" | "part_directive" | "part_of_directive")
    });
    let mut schema = scanner.schema;
    if let ClockUse::Rewritable(edits) = clock_use {
        let to_instrumentation = |edit: &crate::text::Edit| {
            Instrumentation::from_edit(edit.0.clone(), edit.clone(), Purpose::Correctness)
        };
        schema.instrumentations.extend(edits.iter().map(to_instrumentation));
    }
    schema
}

impl Scanner<'_> {
    fn visit_node(&mut self, node: Node, ancestors: &[Node], outer: Option<Scope>) -> Scope {
        let (Some(outer), Some(&parent)) = (outer, ancestors.last()) else {
            return Scope::default();
        };
        let is_constant = self.is_constant(node, outer) || is_relational_pattern(node, parent);
        let mut scope = Scope { is_constant, ..outer };
        let (kind, syntax) = (node.kind(), self.syntax);
        if matches!(kind, "class_body" | "enum_body" | "extension_body") {
            scope.has_constant_fields = kind == "enum_body" || has_const_constructor(node);
        }
        if !outer.is_in_unit {
            self.find_unit(node, ancestors, &mut scope);
        }
        if scope.region_index == outer.region_index
            && !outer.is_constant
            && !is_relational_pattern(node, parent)
            && let Some(form) = Form::from_node(node, parent)
        {
            scope.region_index = Some(self.add_region(node.byte_range(), form, outer));
        }
        if self.options.has_probes && !scope.is_constant {
            let instrumentations = &mut self.schema.instrumentations;
            instrumentations.extend(Instrumentation::create_iteration_counter(node, syntax));
            let index = self.options.first_comparison_index + instrumentations.len();
            instrumentations.extend(create_comparison_probes(node, index, syntax));
            let state = self.function_state.as_ref().filter(|_| scope.is_in_unit);
            instrumentations.extend(
                state.and_then(|it| it.create_loop_probes(node, index)).into_iter().flatten(),
            );
            if is_replaceable_literal(node, parent, syntax) {
                self.schema.literals.push(node.byte_range());
            }
        }
        if matches!(
            kind,
            "identifier"
                | "identifier_dollar_escaped"
                | "type_identifier"
                | "static_member_shorthand"
        ) {
            self.visit_identifier(node, ancestors, scope);
        }
        scope
    }

    fn is_constant(&self, node: Node, outer: Scope) -> bool {
        match node.kind() {
            "annotation" | "map_pattern" => true,
            // Only the default values beside it are constant.
            "formal_parameter" => false,
            "initialized_identifier_list" if outer.has_constant_fields && !outer.is_in_unit => {
                node.parent().is_some_and(|it| find_child(it, "static").is_none())
            }
            _ => find_evaluation(node).map_or(outer.is_constant, |it| it != Evaluation::Runtime),
        }
    }

    fn add_region(&mut self, range: Range<usize>, form: Form, outer: Scope) -> usize {
        let region = Region { range, form, parent: outer.region_index };
        self.schema.regions.push(region);
        self.schema.regions.len() - 1
    }

    fn find_unit(&mut self, node: Node, ancestors: &[Node], scope: &mut Scope) {
        let (range, region_index, kind) = if node.kind() == "function_body" {
            let Some(function) = Function::from_body(node, self.syntax) else { return };
            // An enclosing call survives a mutant that removes the whole block.
            let form =
                if function.is_expression { Form::Expression } else { Form::NestedStatement };
            let region_index = self.add_region(function.code.clone(), form, *scope);
            (node.byte_range(), region_index, UnitKind::Function(function))
        } else if let Some(initializer) = Initializer::from_node(node, ancestors, self.syntax) {
            let form = match initializer.constant {
                Some(_) => Form::Constant,
                None if ancestors.iter().any(|it| self.is_constant_declaration(*it, *scope)) => {
                    return;
                }
                None => Form::Expression,
            };
            let region_index = self.add_region(node.byte_range(), form, *scope);
            (node.byte_range(), region_index, UnitKind::Initializer(initializer))
        } else {
            if let Some(form) = find_constructor_form(node, ancestors, self.syntax) {
                self.add_region(node.byte_range(), form, *scope);
            }
            return;
        };
        (scope.is_in_unit, scope.region_index) = (true, Some(region_index));
        let function = match &kind {
            UnitKind::Function(function) => self.options.has_probes.then_some(function),
            UnitKind::Initializer(_) => None,
        };
        self.function_state = (function.and(ancestors.last()))
            .map(|declaration| FunctionState::from_declaration(*declaration, self.syntax));
        // A constructor usually changes only the new object.
        let has_side_effects = function.is_some_and(|it| !it.is_constructor)
            && self.function_state.as_ref().is_some_and(|it| it.has_side_effects);
        self.schema.units.push(Unit { range, region_index, kind, has_side_effects });
    }

    fn is_constant_declaration(&self, node: Node, scope: Scope) -> bool {
        matches!(node.kind(), "declaration" | "initialized_identifier_list")
            && self.is_constant(node, Scope { is_constant: false, ..scope })
    }

    fn visit_identifier(&mut self, node: Node, ancestors: &[Node], scope: Scope) {
        let name = self.syntax.get_text(node);
        let is_declared_name = ancestors.last().is_some_and(|parent| {
            matches!(parent.kind(), "static_final_declaration" | "initialized_identifier")
                && parent.start_byte() == node.start_byte()
        });
        if scope.is_constant && !is_declared_name {
            self.schema.constant_references.insert(name.to_owned());
        }
        let Some(file) = self.options.trap_location else { return };
        let is_aliased = ancestors.get(1).is_some_and(|it| it.kind() == "type_alias")
            && !ancestors.iter().any(|it| matches!(it.kind(), "function_type" | "type_arguments"));
        let rest = &self.syntax.text[node.end_byte()..];
        let Some(api) = find_trapped_api(name, rest, is_aliased) else { return };
        let call = format!("{PREFIX}.{TRAP}('{api}', {})", quote_string(file));
        let region = scope.region_index.filter(|_| !scope.is_constant);
        match region.and_then(|it| self.schema.regions[it].insert_call(&call, Purpose::Correctness))
        {
            Some(trap) => self.schema.instrumentations.push(trap),
            None => self.schema.untrapped_api = Some(api),
        }
    }
}

/// Whether `node` is the operand of a pattern such as `>= 90`, which has no node of its own.
fn is_relational_pattern(node: Node, parent: Node) -> bool {
    let kind = parent.kind();
    (kind.ends_with("_pattern") || kind.ends_with("_case") || kind.starts_with("if_"))
        && (node.prev_named_sibling())
            .is_some_and(|it| matches!(it.kind(), "relational_operator" | "equality_operator"))
}

fn has_const_constructor(class_body: Node) -> bool {
    let declarations = get_named_children(class_body).into_iter().flat_map(get_named_children);
    declarations.into_iter().any(|it| find_child(it, "constant_constructor_signature").is_some())
}

/// For the parameter list of a constructor that can have an initializer list and is not `const`.
fn find_constructor_form(node: Node, ancestors: &[Node], syntax: &Syntax) -> Option<Form> {
    let &[.., declaration, signature] = ancestors else { return None };
    if node.kind() != "formal_parameter_list"
        || !is_constructor(signature, syntax)
        || ["redirection", "external"].iter().any(|it| find_child(declaration, it).is_some())
    {
        return None;
    }
    let initializers = find_child(declaration, "initializers");
    let offset = initializers.map_or(node.end_byte(), |list| list.start_byte() + 1);
    Some(Form::Constructor { offset, has_initializers: initializers.is_some() })
}

/// Whether a conditional expression in place of `node` has the same type and flow analysis.
fn is_replaceable_literal(node: Node, parent: Node, syntax: &Syntax) -> bool {
    match node.kind() {
        "string_literal" => !syntax.get_text(node).contains('$'),
        "decimal_integer_literal" | "decimal_floating_point_literal" | "hex_integer_literal" => {
            parent.kind() != "unary_expression"
        }
        "true" | "false" => {
            matches!(parent.kind(), "arguments" | "named_argument" | "return_statement")
        }
        _ => false,
    }
}
