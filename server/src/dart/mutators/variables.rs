//! The declarations and uses of local variables, matched by name within one member.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Range;

use tree_sitter::Node;

use crate::dart::syntax::Syntax;

/// The node kinds whose `identifier` child declares a variable.
const DECLARATION_KINDS: [&str; 9] = [
    "formal_parameter",
    "field_formal_parameter",
    "super_formal_parameter",
    "initialized_variable_declaration",
    "initialized_identifier",
    "variable_pattern",
    "catch_clause",
    "for_statement",
    "for_element",
];

/// The sorted offsets of the identifiers with one name.
#[derive(Default)]
struct IdentifierOffsets {
    declarations: Vec<usize>,
    uses: Vec<usize>,
}

pub struct VariableIndex<'a> {
    syntax: &'a Syntax<'a>,
    /// Built on first use, because the standard mutators do not need it.
    offsets_by_name: OnceCell<HashMap<String, IdentifierOffsets>>,
}

impl<'a> VariableIndex<'a> {
    pub fn new(syntax: &'a Syntax<'a>) -> Self {
        Self { syntax, offsets_by_name: OnceCell::new() }
    }

    /// The last node in `range` that declares `name`.
    pub fn find_declaration(&self, name: &str, range: Range<usize>) -> Option<Node<'a>> {
        let &offset = select_offsets(&self.get_offsets(name)?.declarations, range).last()?;
        self.syntax.root().named_descendant_for_byte_range(offset, offset + name.len())?.parent()
    }

    pub fn is_used(&self, name: &str, range: Range<usize>) -> bool {
        self.get_offsets(name).is_some_and(|found| !select_offsets(&found.uses, range).is_empty())
    }

    fn get_offsets(&self, name: &str) -> Option<&IdentifierOffsets> {
        self.offsets_by_name.get_or_init(|| index_identifiers(self.syntax)).get(name)
    }
}

fn select_offsets(offsets: &[usize], range: Range<usize>) -> &[usize] {
    let from_start = &offsets[offsets.partition_point(|&offset| offset < range.start)..];
    &from_start[..from_start.partition_point(|&offset| offset < range.end)]
}

fn index_identifiers(syntax: &Syntax) -> HashMap<String, IdentifierOffsets> {
    let mut offsets_by_name: HashMap<String, IdentifierOffsets> = HashMap::new();
    let mut ancestors: Vec<Node> = Vec::new();
    syntax.walk(syntax.root(), |node, depth| {
        ancestors.truncate(depth);
        if let ("identifier", Some(parent)) = (node.kind(), ancestors.last()) {
            let offsets = offsets_by_name.entry(syntax.get_text(node).into()).or_default();
            let is_declaration = DECLARATION_KINDS.contains(&parent.kind())
                && parent.child_by_field_name("value") != Some(node);
            let list = if is_declaration { &mut offsets.declarations } else { &mut offsets.uses };
            list.push(node.start_byte());
        }
        ancestors.push(node);
        true
    });
    offsets_by_name
}
