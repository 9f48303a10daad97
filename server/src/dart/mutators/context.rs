//! The traversal of a file, and the context in which a mutator receives each node.

use std::ops::Range;

use tree_sitter::Node;

use super::scope::{Scope, TypeOrigin, TypeParameter};
use super::variables::VariableIndex;
use crate::dart::nodes::{find_child, get_first_named_child, get_named_children};
use crate::dart::syntax::Syntax;

const SKIPPED_NODE_KINDS: [&str; 6] = [
    "annotation",
    "assertion",
    "library_name",
    "import_or_export",
    "part_directive",
    "part_of_directive",
];

/// A syntax node with its ancestors and the scope of its file.
#[derive(Clone, Copy)]
pub struct NodeContext<'a> {
    pub node: Node<'a>,
    pub kind: &'a str,
    /// Outermost first. Stored because `Node::parent` searches from the root on every call.
    ancestors: &'a [Node<'a>],
    pub syntax: &'a Syntax<'a>,
    /// The original text. The tree may have been parsed from a rewritten text with equal offsets.
    pub source: &'a str,
    pub scope: &'a Scope<'a>,
    pub variables: &'a VariableIndex<'a>,
}

/// Visits the named nodes that may be mutated, in pre-order.
pub fn visit_nodes(syntax: &Syntax, source: &str, mut visitor: impl FnMut(&NodeContext)) {
    let scope = &Scope::from_syntax(syntax);
    let variables = &VariableIndex::new(syntax);
    let mut ancestors = Vec::new();
    syntax.walk(syntax.root(), |node, depth| {
        let kind = node.kind();
        if !node.is_named() || node.is_extra() || SKIPPED_NODE_KINDS.contains(&kind) {
            return false;
        }
        ancestors.truncate(depth);
        visitor(&NodeContext {
            node,
            kind,
            ancestors: &ancestors,
            syntax,
            source,
            scope,
            variables,
        });
        ancestors.push(node);
        true
    });
}

impl<'a> NodeContext<'a> {
    pub fn parent(&self) -> Option<Self> {
        let (&node, ancestors) = self.ancestors.split_last()?;
        Some(Self { node, kind: node.kind(), ancestors, ..*self })
    }

    /// Innermost first.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<'a> {
        std::iter::successors(self.parent(), Self::parent)
    }

    pub fn get_text(&self, node: Node) -> &'a str {
        &self.source[node.byte_range()]
    }

    pub fn get_field(&self, name: &str) -> Option<Node<'a>> {
        self.node.child_by_field_name(name)
    }

    /// The named child that follows `child`, such as the next statement of a block.
    pub fn find_named_child_after(&self, child: Node) -> Option<Node<'a>> {
        let mut cursor = self.node.walk();
        cursor.goto_first_child_for_byte(child.end_byte())?;
        while !cursor.node().is_named() || cursor.node().is_extra() || cursor.node() == child {
            if !cursor.goto_next_sibling() {
                return None;
            }
        }
        Some(cursor.node())
    }

    /// Whether `root` or a descendant outside nested functions satisfies `predicate`.
    pub fn contains_node(&self, root: Node<'a>, predicate: impl Fn(Node) -> bool) -> bool {
        let mut has_match = false;
        self.syntax.walk(root, |node, _| {
            has_match = has_match || predicate(node);
            !has_match
                && !matches!(node.kind(), "function_expression" | "local_function_declaration")
        });
        has_match
    }

    /// The range of the enclosing class member or top-level declaration.
    pub fn get_member_range(&self) -> Range<usize> {
        let member = self.ancestors.iter().take(4).find(|node| node.kind() == "member_declaration");
        member.or(self.ancestors.get(1)).unwrap_or(&self.node).byte_range()
    }

    /// The nearest parameter or local variable declaration before `identifier` with its name.
    pub fn find_local_declaration(&self, identifier: Node) -> Option<Node<'a>> {
        let range = self.get_member_range().start..identifier.start_byte();
        self.variables.find_declaration(self.get_text(identifier), range)
    }

    pub fn resolve_type_name(&self, name: &str) -> TypeOrigin {
        if self.collect_type_parameters().iter().any(|parameter| parameter.name == name) {
            return TypeOrigin::Local;
        }
        self.scope.resolve_type_name(name)
    }

    /// The type parameters in scope, innermost first.
    pub fn collect_type_parameters(&self) -> Vec<TypeParameter> {
        let declarations = self.ancestors().filter_map(|ancestor| match ancestor.kind {
            "method_declaration" => get_first_named_child(ancestor.get_field("signature")?),
            "function_declaration" => ancestor.get_field("signature"),
            "local_function_declaration" => find_child(ancestor.node, "function_signature"),
            "extension_type_declaration" => ancestor.get_field("name"),
            "member_declaration" => None,
            kind => (kind == "function_expression" || kind.ends_with("_declaration"))
                .then_some(ancestor.node),
        });
        let lists =
            declarations.filter_map(|declaration| find_child(declaration, "type_parameters"));
        lists
            .flat_map(get_named_children)
            .filter_map(|parameter| {
                let get_field_text = |field| {
                    parameter
                        .child_by_field_name(field)
                        .map(|child| self.get_text(child).to_owned())
                };
                Some(TypeParameter {
                    name: get_field_text("name")?,
                    bound: get_field_text("bound"),
                })
            })
            .collect()
    }
}
