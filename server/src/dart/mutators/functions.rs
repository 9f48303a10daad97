//! The kind, modifier and declared return type of a function.

use tree_sitter::Node;

use super::context::NodeContext;
use super::scope::find_type_name;
use crate::dart::nodes::{find_child, get_children, get_named_children};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FunctionKind {
    TopLevel,
    Method,
    MemberSetter,
    Constructor,
    Factory,
    Local,
    Closure,
}

pub struct Function<'a> {
    pub kind: FunctionKind,
    pub body: Node<'a>,
    /// The node that contains the return type, the name and the parameters.
    pub signature: Node<'a>,
}

impl<'a> Function<'a> {
    /// `None` unless `body` is a function body.
    pub fn from_body(body: &NodeContext<'a>) -> Option<Self> {
        if !matches!(body.kind, "function_body" | "function_expression_body") {
            return None;
        }
        let owner = body.parent()?;
        let (kind, signature) = match owner.kind {
            "function_expression" => (FunctionKind::Closure, owner.node),
            "local_function_declaration" => {
                (FunctionKind::Local, find_child(owner.node, "function_signature")?)
            }
            "method_declaration" => classify_member(&owner)?,
            _ => (FunctionKind::TopLevel, owner.get_field("signature")?),
        };
        Some(Self { kind, body: body.node, signature })
    }

    pub fn get_return_type(&self) -> Option<Node<'a>> {
        self.signature.child_by_field_name("return_type")
    }

    /// The `e` of `=> e`. It is found by position, because `this` is not a named node.
    pub fn get_arrow_expression(&self) -> Option<Node<'a>> {
        get_children(self.body).into_iter().skip_while(|token| token.kind() != "=>").nth(1)
    }

    pub fn is_async(&self) -> bool {
        self.get_modifier() == "async"
    }

    pub fn is_generator(&self) -> bool {
        self.get_modifier().ends_with('*')
    }

    fn get_modifier(&self) -> &str {
        self.body.child(0).map_or("", |first| first.kind())
    }
}

fn classify_member<'a>(method: &NodeContext<'a>) -> Option<(FunctionKind, Node<'a>)> {
    let children = get_named_children(method.get_field("signature")?);
    let signature = *children.first()?;
    let kind = match signature.kind() {
        "setter_signature" => FunctionKind::MemberSetter,
        "factory_constructor_signature" => FunctionKind::Factory,
        "primary_constructor_body_signature" => FunctionKind::Constructor,
        // The grammar cannot distinguish a constructor from a method without a return type.
        "constructor_signature" | "function_signature" => {
            let first = signature.child(0)?;
            let is_untyped = signature.child_by_field_name("return_type").is_none();
            let has_class_name =
                is_untyped && Some(method.get_text(first)) == find_class_name(method);
            if has_class_name || first.kind() == "new" {
                FunctionKind::Constructor
            } else {
                FunctionKind::Method
            }
        }
        _ => FunctionKind::Method,
    };
    Some((kind, signature))
}

fn find_class_name<'a>(method: &NodeContext<'a>) -> Option<&'a str> {
    find_type_name(find_enclosing_type(method)?).map(|name| method.get_text(name))
}

/// The class, mixin, enum or extension that contains the node of `context`.
pub fn find_enclosing_type<'a>(context: &NodeContext<'a>) -> Option<Node<'a>> {
    let member = context.ancestors().find(|ancestor| ancestor.kind == "member_declaration")?;
    Some(member.parent()?.parent()?.node)
}
