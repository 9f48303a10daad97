//! Resolves type names using only the declarations and imports of one file.

use std::collections::HashMap;

use tree_sitter::Node;

use crate::dart::directives::evaluate_string_literal;
use crate::dart::nodes::{find_child, get_named_children};
use crate::dart::syntax::Syntax;

/// Assumed to come from dart:core unless the file declares the name or imports it with `show`. A
/// type query would start the analysis server for nearly every file that has an import.
const ASSUMED_CORE_TYPES: [&str; 15] = [
    "bool", "int", "double", "num", "String", "Object", "Iterable", "List", "Set", "Map", "Future",
    "Stream", "Never", "Null", "dynamic",
];

/// Known to come from dart:core only in a file with no parts and only SDK imports.
const OTHER_CORE_TYPES: [&str; 8] =
    ["BigInt", "DateTime", "Duration", "Iterator", "MapEntry", "RegExp", "Type", "Uri"];

pub struct TypeParameter {
    pub name: String,
    /// The source text of the bound.
    pub bound: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TypeOrigin {
    /// The SDK type with that name.
    Sdk,
    /// A class declared in this file, or a type parameter.
    Local,
    /// A typedef, or a name that is imported with `show`.
    Opaque,
    /// Not declared in this file, so it depends on the imports.
    Undeclared,
}

/// The top-level declarations and imports of a file.
#[derive(Default)]
pub struct Scope<'a> {
    declared: HashMap<&'a str, TypeOrigin>,
    imports: Vec<String>,
    enum_values: HashMap<&'a str, Vec<String>>,
    pub has_non_sdk_sources: bool,
}

impl<'a> Scope<'a> {
    pub fn from_syntax(syntax: &'a Syntax) -> Self {
        let mut scope = Self::default();
        for node in get_named_children(syntax.root()) {
            if node.kind() == "enum_declaration"
                && let Some(name) = find_type_name(node)
            {
                scope.enum_values.insert(syntax.get_text(name), collect_enum_values(node, syntax));
            }
            match node.kind() {
                "part_directive" | "part_of_directive" => scope.has_non_sdk_sources = true,
                "import_or_export" => scope.add_import(node, syntax),
                "type_alias" => scope.declare_type(
                    find_child(node, "type_identifier"),
                    TypeOrigin::Opaque,
                    syntax,
                ),
                _ => scope.declare_type(find_type_name(node), TypeOrigin::Local, syntax),
            }
        }
        scope
    }

    fn declare_type(&mut self, name: Option<Node>, origin: TypeOrigin, syntax: &'a Syntax) {
        if let Some(name) = name {
            self.declared.insert(syntax.get_text(name), origin);
        }
    }

    fn add_import(&mut self, directive: Node, syntax: &'a Syntax) {
        let mut is_non_sdk = false;
        syntax.walk(directive, |node, _| {
            if node.kind() == "uri" {
                let uri = evaluate_string_literal(node, syntax).unwrap_or_default();
                is_non_sdk |= !uri.starts_with("dart:");
                self.imports.push(uri);
            } else if is_non_sdk
                && node.kind() == "combinator"
                && find_child(node, "show").is_some()
            {
                let shown = get_named_children(node).into_iter().map(|name| syntax.get_text(name));
                self.declared.extend(shown.map(|name| (name, TypeOrigin::Opaque)));
            }
            node.kind() != "library_export"
        });
        self.has_non_sdk_sources |= is_non_sdk;
    }

    pub fn resolve_type_name(&self, name: &str) -> TypeOrigin {
        let is_sdk = ASSUMED_CORE_TYPES.contains(&name)
            || (OTHER_CORE_TYPES.contains(&name) && !self.has_non_sdk_sources)
            || (name == "FutureOr" && self.has_import("dart:async"));
        match self.declared.get(name) {
            Some(&origin) => origin,
            None if is_sdk => TypeOrigin::Sdk,
            None => TypeOrigin::Undeclared,
        }
    }

    pub fn get_enum_values(&self, enum_name: &str) -> Option<&[String]> {
        self.enum_values.get(enum_name).map(Vec::as_slice)
    }

    /// Whether the names of the SDK library `library` may be in scope.
    pub fn may_import_library(&self, library: &str) -> bool {
        self.has_non_sdk_sources || self.has_import(library)
    }

    fn has_import(&self, library: &str) -> bool {
        self.imports.iter().any(|uri| uri == library)
    }
}

/// The name of a class, mixin, enum or extension type.
pub fn find_type_name(declaration: Node) -> Option<Node> {
    let name = find_child(declaration, "mixin_application_class");
    let name = name.or(declaration.child_by_field_name("name"))?;
    Some(find_child(name, "identifier").unwrap_or(name))
}

/// The names of the values of an `enum_declaration`, in order.
pub fn collect_enum_values(declaration: Node, syntax: &Syntax) -> Vec<String> {
    let entries = declaration.child_by_field_name("body").into_iter().flat_map(get_named_children);
    let names = entries.filter_map(|entry| entry.child_by_field_name("name"));
    names.map(|name| syntax.get_text(name).to_owned()).collect()
}

/// The values of each enum that `text` declares, by the enum's name.
pub fn parse_enums(text: &str) -> HashMap<String, Vec<String>> {
    let syntax = Syntax::parse(text);
    let enums = Scope::from_syntax(&syntax).enum_values.into_iter();
    enums.map(|(name, values)| (name.to_owned(), values)).collect()
}
