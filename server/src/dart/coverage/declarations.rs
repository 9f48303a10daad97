//! The coverage entries of functions, constructors and variables.

use tree_sitter::Node;

use super::model::{CodeKind, CoverageModel, GapCause, MeasuredFunction};
use super::parsed_file::{ParsedFile, iter_ancestors};
use crate::dart::directives::evaluate_string_literal;
use crate::dart::nodes::{find_child, get_children, get_named_children};

pub fn visit_node(file: &ParsedFile, node: Node, model: &mut CoverageModel) {
    match node.kind() {
        "library_export" | "part_directive" => record_code(model, CodeKind::Elsewhere),
        "function_declaration" | "getter_declaration" | "setter_declaration" => {
            add_function(file, node, node.child_by_field_name("signature"), model);
        }
        "local_function_declaration" if is_compiled_with_function(node, file, model) => {
            add_function(file, node, find_child(node, "function_signature"), model);
        }
        "external_function_declaration"
        | "external_getter_declaration"
        | "external_setter_declaration"
        | "external_variable_declaration" => {
            model.unreachable_lines.extend(file.get_exclusive_lines(node));
        }
        "top_level_variable_declaration" => add_variables(file, node, true, model),
        "member_declaration" => add_member(file, node, model),
        _ => {}
    }
}

fn record_code(model: &mut CoverageModel, kind: CodeKind) {
    model.code_kind = model.code_kind.max(kind);
}

/// Whether the local function `node` is a statement of a measured function's own block, and no jump
/// precedes it. The VM may discard any other as dead code.
fn is_compiled_with_function(node: Node, file: &ParsedFile, model: &CoverageModel) -> bool {
    let line = file.get_start_line(node);
    let is_declaration = |statement: Node| statement.kind().ends_with("_declaration");
    iter_ancestors(node).nth(1).is_some_and(|body| body.kind() == "function_body")
        && std::iter::successors(node.prev_named_sibling(), Node::prev_named_sibling)
            .all(|previous| previous.is_extra() || is_declaration(previous))
        && model.functions.iter().rev().any(|function| function.lines.contains(&line))
}

fn add_function(file: &ParsedFile, node: Node, signature: Option<Node>, model: &mut CoverageModel) {
    let Some(signature) = signature else { return };
    let name = match signature.child_by_field_name("operator") {
        Some(operator) => format!("operator {}", file.get_text(operator)),
        None => list_name_segments(file, signature).join("."),
    };
    let lines = file.get_line_range(node);
    if file.library.is_unused(&name) {
        model.gap_causes.push((lines.clone(), GapCause::UnusedDeclaration(name.clone())));
    }
    model.functions.push(MeasuredFunction { name, lines });
    record_code(model, CodeKind::Measured);
}

/// Returns `["Vat", "_"]` for the constructor `Vat._()`.
fn list_name_segments<'a>(file: &ParsedFile<'a>, signature: Node) -> Vec<&'a str> {
    let mut cursor = signature.walk();
    let names = signature.children_by_field_name("name", &mut cursor);
    names.map(|name| file.get_text(name)).filter(|name| *name != ".").collect()
}

fn add_member(file: &ParsedFile, member: Node, model: &mut CoverageModel) {
    let method = find_child(member, "method_declaration");
    let header = method.and_then(|method| method.child_by_field_name("signature"));
    let Some(header) = header.or_else(|| find_child(member, "declaration")) else { return };
    if find_child(header, "external").is_some() {
        return model.unreachable_lines.extend(file.get_exclusive_lines(member));
    }
    let signature =
        get_children(header).into_iter().find(|node| node.kind().ends_with("_signature"));
    let Some(signature) = signature else {
        return add_variables(file, header, find_child(header, "static").is_some(), model);
    };
    let Some(owner) = iter_ancestors(member).nth(1) else { return };
    let class_name = owner
        .child_by_field_name("name")
        .map_or_default(|name| file.get_text(find_child(name, "identifier").unwrap_or(name)));
    let has_code = method.is_some() || signature.next_named_sibling().is_some();
    let constructor = Constructor { member, signature, owner, class_name, has_code };
    match signature.kind() {
        "redirecting_factory_constructor_signature" => {}
        "primary_constructor_body_signature" => record_code(model, CodeKind::Unmeasured),
        "constant_constructor_signature" | "factory_constructor_signature" => {
            add_constructor(file, &constructor, model);
        }
        // The grammar also parses a method without a return type as a constructor.
        "constructor_signature"
            if find_child(signature, "new").is_some()
                || list_name_segments(file, signature).first() == Some(&class_name) =>
        {
            add_constructor(file, &constructor, model);
        }
        _ if method.is_some() => add_function(file, member, Some(signature), model),
        _ => {}
    }
}

struct Constructor<'a> {
    member: Node<'a>,
    signature: Node<'a>,
    /// The declaration of the class, enum or extension type.
    owner: Node<'a>,
    class_name: &'a str,
    /// Whether it has a body, an initializer list or a redirection.
    has_code: bool,
}

fn add_constructor(file: &ParsedFile, constructor: &Constructor, model: &mut CoverageModel) {
    let &Constructor { member, signature, owner, class_name, has_code } = constructor;
    let name = list_name_segments(file, signature).into_iter().rfind(|name| *name != class_name);
    let is_generative = signature.kind() != "factory_constructor_signature";
    // The values of an enum are constructed at compile time.
    if is_generative && owner.kind() == "enum_declaration" {
        return;
    }
    let has_private_name = name.is_some_and(|name| name.starts_with('_'));
    let lines = file.get_line_range(member);
    if has_private_name {
        model.gap_causes.push((lines, GapCause::PrivateConstructor));
    } else if signature.kind() == "constant_constructor_signature" {
        model.gap_causes.push((lines, GapCause::ConstConstructor));
    }
    if name.is_some_and(|name| file.library.is_constructor_unused(class_name, name)) {
        return model.unreachable_lines.extend(file.get_exclusive_lines(member));
    }
    // The VM skips such a constructor if its class has no instance member and no subclass.
    let may_be_skipped = (has_private_name || class_name.starts_with('_'))
        && ["abstract", "sealed"].iter().any(|modifier| find_child(owner, modifier).is_some())
        && signature
            .child_by_field_name("parameters")
            .is_some_and(|parameters| get_named_children(parameters).is_empty());
    if !is_generative || !(may_be_skipped || owner.kind() == "extension_type_declaration") {
        add_function(file, member, Some(signature), model);
    } else if has_code {
        record_code(model, CodeKind::Unmeasured);
    }
}

/// `is_lazy` is true for top-level and static variables, which are initialized on their first read.
fn add_variables(file: &ParsedFile, declaration: Node, is_lazy: bool, model: &mut CoverageModel) {
    if find_child(declaration, "const").is_some() {
        return;
    }
    let lists = get_named_children(declaration).into_iter();
    for variable in lists.filter(|list| list.kind().ends_with("_list")).flat_map(get_named_children)
    {
        let name = variable.child_by_field_name("name").map_or_default(|name| file.get_text(name));
        let lines = file.get_line_range(variable);
        if is_lazy {
            let cause = match file.library.is_unused(name) {
                true => GapCause::UnusedDeclaration(name.to_owned()),
                false => GapCause::LazyVariable,
            };
            model.gap_causes.push((lines.clone(), cause));
        }
        let Some(value) = variable.child_by_field_name("value") else { continue };
        if is_lazy && value.kind() == "function_expression" {
            model.functions.push(MeasuredFunction { name: name.to_owned(), lines });
        }
        if !is_constant_literal(file, value) {
            record_code(model, if is_lazy { CodeKind::Measured } else { CodeKind::Unmeasured });
        }
    }
}

fn is_constant_literal(file: &ParsedFile, value: Node) -> bool {
    match value.kind() {
        "string_literal" => evaluate_string_literal(value, file.syntax).is_some(),
        "true" | "false" | "null_literal" | "symbol_literal" => true,
        "decimal_integer_literal" | "hex_integer_literal" | "decimal_floating_point_literal" => {
            true
        }
        _ => find_child(value, "const").is_some(),
    }
}
