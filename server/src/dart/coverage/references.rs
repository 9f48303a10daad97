//! The declarations of a library, and the references to its private names.

use std::collections::{HashMap, HashSet};

use tree_sitter::Node;

use crate::dart::nodes::{find_child, get_named_children};
use crate::dart::syntax::Syntax;

#[derive(Default)]
pub struct LibraryIndex<'a> {
    /// The value names of each enum.
    pub enums: HashMap<&'a str, Vec<&'a str>>,
    /// The names of the top-level constants.
    pub constants: HashSet<&'a str>,
    /// The classes and enums whose constructors are all declared in their own bodies.
    classes: HashSet<&'a str>,
    /// For each occurrence of a private name, the two preceding tokens, such as `["Vat", "."]`.
    private_names: HashMap<&'a str, Vec<[&'a str; 2]>>,
    /// Whether other files can refer to the private names.
    has_parts: bool,
}

impl<'a> LibraryIndex<'a> {
    pub fn new(syntax: &Syntax<'a>) -> Self {
        let mut index = Self::default();
        for declaration in get_named_children(syntax.root()) {
            index.add_declaration(syntax, declaration);
        }
        let mut previous_tokens = [""; 2];
        syntax.walk(syntax.root(), |node, _| {
            if node.is_extra() {
                return false;
            }
            if node.child_count() == 0 {
                let token = syntax.get_text(node);
                if token.starts_with('_') {
                    index.private_names.entry(token).or_default().push(previous_tokens);
                }
                previous_tokens = [previous_tokens[1], token];
            }
            true
        });
        index
    }

    fn add_declaration(&mut self, syntax: &Syntax<'a>, declaration: Node) {
        let get_name = |node: Node| Some(syntax.get_text(node.child_by_field_name("name")?));
        let list_children = |kind| find_child(declaration, kind).map_or_default(get_named_children);
        match declaration.kind() {
            "part_directive" | "part_of_directive" => self.has_parts = true,
            // A mixin application, which forwards its superclass's constructors, has no `name`.
            "class_declaration" => self.classes.extend(get_name(declaration)),
            "enum_declaration" => {
                let members = list_children("enum_body").into_iter();
                let values =
                    members.filter(|node| node.kind() == "enum_entry").filter_map(get_name);
                self.enums.extend(get_name(declaration).map(|name| (name, values.collect())));
                self.classes.extend(get_name(declaration));
            }
            "top_level_variable_declaration" if find_child(declaration, "const").is_some() => {
                let variables = list_children("static_final_declaration_list");
                self.constants.extend(variables.into_iter().filter_map(get_name));
            }
            _ => {}
        }
    }

    /// Whether `name` is private and occurs only in its declaration.
    pub fn is_unused(&self, name: &str) -> bool {
        !self.has_parts && self.private_names.get(name).is_some_and(|uses| uses.len() == 1)
    }

    /// Whether the constructor `class.name` is private and occurs only in its declaration. Any
    /// `.name` may refer to it, unless another class qualifies it.
    pub fn is_constructor_unused(&self, class: &str, name: &str) -> bool {
        let may_refer = |[qualifier, operator]: &&[&str; 2]| match *operator {
            "." => *qualifier == class || !self.classes.contains(qualifier),
            operator => matches!(operator, "?." | "new" | "factory"),
        };
        let count_uses = |uses: &Vec<_>| uses.iter().filter(may_refer).count();
        !self.has_parts && self.private_names.get(name).map(count_uses) == Some(1)
    }
}
