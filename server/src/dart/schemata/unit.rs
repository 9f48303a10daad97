//! The pieces of a file that are copied whole for each of their mutants.

use std::ops::Range;

use tree_sitter::Node;

use super::function::Function;
use crate::dart::nodes::{find_child, get_named_children};
use crate::dart::syntax::Syntax;

/// Units do not overlap.
pub struct Unit {
    /// The text that a schema replaces.
    pub range: Range<usize>,
    /// The index of the region of the unit's code. Its probe also selects the mutant.
    pub region_index: usize,
    pub kind: UnitKind,
    /// A function that may change something other than its own variables.
    pub has_side_effects: bool,
}

pub enum UnitKind {
    Function(Function),
    Initializer(Initializer),
}

/// The value of a variable, or an expression in the initializer list of a constructor.
pub struct Initializer {
    pub has_context_type: bool,
    /// It is evaluated once per isolate.
    pub is_static: bool,
    /// A field without a declared type may have that of a supertype's getter.
    pub may_inherit_type: bool,
    pub constant: Option<Constant>,
}

/// A `const` variable. It can select a mutant once it is `final`.
pub struct Constant {
    pub name: String,
    pub keyword: Range<usize>,
    /// Empty if the type is inferred.
    pub declared_type: String,
}

impl Initializer {
    /// `ancestors` are those of `node`, outermost first, and include no unit.
    pub fn from_node(node: Node, ancestors: &[Node], syntax: &Syntax) -> Option<Self> {
        let in_constructor = Self {
            has_context_type: true,
            is_static: false,
            may_inherit_type: false,
            constant: None,
        };
        let get_ancestor = |distance: usize| ancestors.iter().rev().nth(distance).copied();
        let has_kind = |distance, kinds: &[&str]| {
            get_ancestor(distance).is_some_and(|it| kinds.contains(&it.kind()))
        };
        let parent = get_ancestor(0)?;
        let is_value = || parent.child_by_field_name("value") == Some(node);
        let constructor_calls = ["initializer_list_entry", "redirection"];
        match parent.kind() {
            "field_initializer" if is_value() => Some(in_constructor),
            "arguments" if node.kind() != "named_argument" && has_kind(1, &constructor_calls) => {
                Some(in_constructor)
            }
            "named_argument" if node.kind() != "label" && has_kind(2, &constructor_calls) => {
                Some(in_constructor)
            }
            "initialized_identifier" | "static_final_declaration" if is_value() => {
                Self::from_variable(
                    parent,
                    get_ancestor(1)?,
                    get_ancestor(2)?,
                    get_ancestor(5),
                    syntax,
                )
            }
            _ => None,
        }
    }

    fn from_variable(
        variable: Node,
        list: Node,
        declaration: Node,
        class: Option<Node>,
        syntax: &Syntax,
    ) -> Option<Self> {
        let constant = match find_child(declaration, "const") {
            Some(_) if get_named_children(list).len() > 1 => return None,
            Some(keyword) => Some(Constant {
                name: syntax.get_text(variable.child_by_field_name("name")?).to_owned(),
                keyword: keyword.byte_range(),
                declared_type: syntax.text[keyword.end_byte()..list.start_byte()].trim().into(),
            }),
            None => None,
        };
        let has_context_type = find_child(declaration, "type").is_some();
        let is_static =
            declaration.kind() != "declaration" || find_child(declaration, "static").is_some();
        let has_supertype = class.is_some_and(|class| {
            class.kind() != "class_declaration"
                || ["superclass", "interfaces"].iter().any(|it| find_child(class, it).is_some())
        });
        let may_inherit_type = has_supertype
            && !(has_context_type || is_static || syntax.get_text(variable).starts_with('_'));
        Some(Self { has_context_type, is_static, may_inherit_type, constant })
    }
}
