//! Finds the declared type of a variable, where syntax alone determines it.

use tree_sitter::Node;

use super::parsed_file::{ParsedFile, iter_ancestors};
use crate::dart::nodes::{find_child, get_named_children};

/// The class member or top-level declaration that contains `node`.
fn find_enclosing_member(node: Node) -> Option<Node> {
    iter_ancestors(node).find(|ancestor| {
        ancestor.kind() == "member_declaration"
            || ancestor.parent().is_some_and(|parent| parent.kind() == "source_file")
    })
}

/// The declaration of the class, enum, mixin or extension that contains `node`.
pub fn find_enclosing_type(node: Node) -> Option<Node> {
    find_enclosing_member(node)?.parent()?.parent()
}

/// Every node that may declare `name` in the member that contains `node`, in any scope.
pub fn find_bindings<'t>(file: &ParsedFile, node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    let mut bindings = Vec::new();
    file.syntax.walk(find_enclosing_member(node).unwrap_or(node), |parent, _| {
        let may_declare = parent.kind().ends_with("formal_parameter")
            || matches!(
                parent.kind(),
                "initialized_variable_declaration"
                    | "initialized_identifier"
                    | "variable_pattern"
                    | "catch_clause"
                    | "for_statement"
                    | "for_element"
                    | "function_signature"
            );
        let is_name = |child: &Node| {
            child.kind() == "identifier"
                && file.get_text(*child) == name
                && parent.child_by_field_name("value") != Some(*child)
        };
        if may_declare && get_named_children(parent).iter().any(is_name) {
            bindings.push(parent);
        }
        true
    });
    bindings
}

/// The declared type of `expression`, if it is `this`, or names a parameter, a local variable or a
/// field of the enclosing class that nothing shadows.
pub fn find_declared_type<'a>(file: &ParsedFile<'a>, expression: Node) -> Option<&'a str> {
    let name = file.get_text(expression);
    let type_node = if name == "this" {
        let owner = find_enclosing_type(expression)?;
        // `class` is the type that an extension extends.
        owner.child_by_field_name("class").or_else(|| owner.child_by_field_name("name"))?
    } else if expression.kind() == "identifier" {
        let declaration = match find_bindings(file, expression, name)[..] {
            [] => find_field(file, expression, name)?,
            [binding] if is_in_scope(binding, expression) => binding,
            _ => return None,
        };
        // A parameter with a parameter list is a function, and `type` is its return type.
        let is_function = find_child(declaration, "formal_parameter_list").is_some();
        find_child(declaration, "type").filter(|_| !is_function)?
    } else {
        return None;
    };
    Some(file.get_text(type_node))
}

fn is_in_scope(binding: Node, expression: Node) -> bool {
    let scope = match binding.kind() {
        "formal_parameter" => iter_ancestors(binding).find(|ancestor| {
            matches!(ancestor.kind(), "function_expression" | "declaration")
                || ancestor.kind().ends_with("_declaration")
                || ancestor.kind().ends_with("formal_parameter")
        }),
        "initialized_variable_declaration" => iter_ancestors(binding).nth(1),
        _ => None,
    };
    scope.is_some_and(|scope| scope.byte_range().contains(&expression.start_byte()))
}

fn find_field<'t>(file: &ParsedFile, expression: Node<'t>, name: &str) -> Option<Node<'t>> {
    let members = get_named_children(find_enclosing_member(expression)?.parent()?);
    let declares_name = |declaration: &Node| {
        let variables = find_child(*declaration, "initialized_identifier_list");
        let mut variables = variables.map_or_default(get_named_children).into_iter();
        variables.any(|variable| {
            variable.child_by_field_name("name").is_some_and(|node| file.get_text(node) == name)
        })
    };
    members.into_iter().filter_map(|member| find_child(member, "declaration")).find(declares_name)
}
