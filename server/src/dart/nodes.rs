//! Accessors for the children of a syntax node.

use tree_sitter::Node;

/// The children of `node`, without comments.
pub fn get_children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).filter(|child| !child.is_extra()).collect()
}

/// The children of `node` without comments, punctuation and keywords, such as a block's statements.
pub fn get_named_children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| !child.is_extra()).collect()
}

pub fn get_first_named_child(node: Node) -> Option<Node> {
    node.named_children(&mut node.walk()).find(|child| !child.is_extra())
}

pub fn find_child<'t>(node: Node<'t>, kind: &str) -> Option<Node<'t>> {
    node.children(&mut node.walk()).find(|child| child.kind() == kind)
}
