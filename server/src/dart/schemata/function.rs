//! The ranges and types that are needed to copy the body of a function.

use std::ops::Range;

use tree_sitter::Node;

use crate::dart::mutators::find_type_name;
use crate::dart::syntax::Syntax;

pub struct Function {
    pub declaration_start: usize,
    /// The `async`, `async*` or `sync*` before the body. Empty if there is none.
    pub modifier: Range<usize>,
    /// The block, or the expression after `=>`.
    pub code: Range<usize>,
    pub is_expression: bool,
    /// A generative constructor, whose body returns no value.
    pub is_constructor: bool,
    /// `None` if it is implicit.
    pub return_type: Option<String>,
    pub returns_void: bool,
    /// `None` if a copy cannot declare them with the same static types.
    pub parameters: Option<Vec<String>>,
}

impl Function {
    pub fn from_body(body: Node, syntax: &Syntax) -> Option<Self> {
        // A local function in a closure may have an inferred type, which copies could change.
        let declaration =
            body.parent().filter(|parent| parent.kind() != "local_function_declaration")?;
        let children: Vec<Node> =
            body.children(&mut body.walk()).filter(|child| !child.is_extra()).collect();
        let body_index =
            children.iter().position(|child| matches!(child.kind(), "=>" | "block"))?;
        let mut signature_node = declaration.child_by_field_name("signature")?;
        if signature_node.kind() == "method_signature" {
            signature_node = signature_node.named_child(0)?;
        }
        let is_constructor = is_constructor(signature_node, syntax);
        // Only an instance member can inherit a return type.
        let is_static = declaration.kind() != "method_declaration"
            || syntax.get_text(declaration.child_by_field_name("signature")?).starts_with("static");
        let return_type = match get_return_type(signature_node, syntax) {
            None if is_constructor => Some("void".to_owned()),
            None if is_static => Some("dynamic".to_owned()),
            return_type => return_type,
        };
        let compact_type: String =
            return_type.iter().flat_map(|type_text| type_text.split_whitespace()).collect();
        let is_async = syntax.get_text(children[0]) == "async";
        let code = children.get(body_index + 1).unwrap_or(&children[body_index]);
        Some(Self {
            declaration_start: declaration.start_byte(),
            modifier: body.start_byte()..children[body_index].start_byte(),
            code: code.byte_range(),
            is_expression: code.kind() != "block",
            is_constructor,
            returns_void: compact_type == "void"
                || is_async && matches!(compact_type.as_str(), "Future<void>" | "FutureOr<void>"),
            return_type,
            parameters: collect_parameter_names(signature_node, syntax),
        })
    }
}

/// Whether `signature_node` is that of a generative constructor. The grammar cannot distinguish one
/// from a method without a return type.
pub fn is_constructor(signature_node: Node, syntax: &Syntax) -> bool {
    let mut ancestors = std::iter::successors(Some(signature_node), Node::parent);
    let member = ancestors.find(|node| node.kind() == "member_declaration");
    let class_name = member.and_then(|it| find_type_name(it.parent()?.parent()?));
    let first_word = signature_node.child(0).map(|it| syntax.get_text(it));
    matches!(signature_node.kind(), "constructor_signature" | "function_signature")
        && signature_node.child_by_field_name("return_type").is_none()
        && (first_word == Some("new") || first_word == class_name.map(|it| syntax.get_text(it)))
}

fn get_return_type(signature_node: Node, syntax: &Syntax) -> Option<String> {
    match signature_node.kind() {
        "setter_signature" => Some("void".into()),
        "factory_constructor_signature" => format_class_type(signature_node, syntax),
        _ => Some(syntax.get_text(signature_node.child_by_field_name("return_type")?).into()),
    }
}

/// The type of the class that declares `member`, with its type parameters as type arguments.
fn format_class_type(member: Node, syntax: &Syntax) -> Option<String> {
    let mut ancestors = std::iter::successors(Some(member), Node::parent);
    let class = ancestors.find(|node| node.kind() == "class_declaration")?;
    let name = syntax.get_text(class.child_by_field_name("name")?);
    let Some(list) = class.child_by_field_name("type_parameters") else { return Some(name.into()) };
    let get_name = |parameter: Node| Some(syntax.get_text(parameter.child_by_field_name("name")?));
    let arguments: Vec<&str> = list.named_children(&mut list.walk()).filter_map(get_name).collect();
    Some(format!("{name}<{}>", arguments.join(",")))
}

/// `None` if a parameter has the type `Null`, because `var` would infer `dynamic` for it.
fn collect_parameter_names(signature_node: Node, syntax: &Syntax) -> Option<Vec<String>> {
    let (mut names, mut has_null) = (Vec::new(), false);
    syntax.walk(signature_node, |node, depth| {
        if node.kind() == "formal_parameter" {
            let name = node.children(&mut node.walk()).find(|child| child.kind() == "identifier");
            names.extend(name.map(|name| syntax.get_text(name).to_owned()));
            has_null |=
                node.children(&mut node.walk()).any(|child| syntax.get_text(child) == "Null");
        }
        depth == 0 || matches!(node.kind(), "formal_parameter_list" | "optional_formal_parameters")
    });
    // Since Dart 3.7, `_` is a wildcard and binds no variable.
    names.retain(|name| name != "_");
    (!has_null).then_some(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_signatures(text: &str) -> Vec<String> {
        let (syntax, mut signatures) = (Syntax::parse(text), Vec::new());
        syntax.walk(syntax.root(), |node, _| {
            if node.kind() == "function_body" {
                let Function { return_type, parameters, .. } =
                    Function::from_body(node, &syntax).unwrap();
                let parameters = parameters.map_or("?".into(), |names| names.join(" "));
                signatures.push(format!("{} {parameters}", return_type.as_deref().unwrap_or("?")));
            }
            true
        });
        signatures
    }

    #[test]
    fn signature_has_return_type_and_plain_parameters() {
        let text = "class A<T extends num, U> {
            A(this.x, int y) {}
            factory A.b(_, [covariant int a = 1, b]) => A();
            void Function(int n) f<R>(int g(int m), {required (int i, int j) r, final s}) => c;
            static int get g => 1;
            set s(v) {}
            operator ==(other) => true;
            int n(Null n) => 1;
            toJson() => 1;
            static create() => 1;
          }
          extension type E<T>._(int i) { factory E() => E._(1); }";
        assert_eq!(
            format_signatures(text),
            [
                "void y",
                "A<T,U> a b",
                "void Function(int n) g r s",
                "int ",
                "void v",
                "? other",
                "int ?",
                "? ",
                "dynamic ",
                "? "
            ]
        );
    }
}
