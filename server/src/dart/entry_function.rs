//! Wraps a top-level function of a library, without changing line numbers or library annotations.

use super::nodes::get_named_children;
use super::syntax::Syntax;
use crate::text::apply_edits;

/// The new name of the wrapped function.
pub const WRAPPED_FUNCTION: &str = "$dartGatesWrapped";

/// Renames the function `name` to [`WRAPPED_FUNCTION`], adds `imports` and appends `wrapper`.
/// `None` if `text` does not declare the function.
pub fn wrap_function(text: &str, name: &str, imports: &str, wrapper: &str) -> Option<String> {
    let syntax = Syntax::parse(text);
    let mut nodes = get_named_children(syntax.root());
    nodes.retain(|node| node.kind() != "script_tag");
    let identifier = (nodes.iter())
        .filter_map(|node| node.child_by_field_name("signature")?.child_by_field_name("name"))
        .find(|identifier| syntax.get_text(*identifier) == name)?;
    // The test runner reads the annotations of the first directive.
    let import_offset = match nodes[0].kind() {
        "library_name" | "import_or_export" => nodes[0].end_byte(),
        _ => nodes[0].start_byte(),
    };
    let edits = vec![
        (import_offset..import_offset, imports.to_owned()),
        (identifier.byte_range(), WRAPPED_FUNCTION.to_owned()),
    ];
    Some(format!("{}\n{wrapper}\n", apply_edits(text, edits)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrap_function_keeps_annotations_on_first_directive() {
        for (text, expected) in [
            ("@Tags(['a']) import 'a';\nmain() {}", "@Tags(['a']) import 'a';I\nF() {}\nW\n"),
            ("@Skip() library;\nvoid main() => 1; //", "@Skip() library;I\nvoid F() => 1; //\nW\n"),
            ("// @dart=3.0\nmain() {}", "// @dart=3.0\nIF() {}\nW\n"),
        ] {
            let wrapped = wrap_function(text, "main", "I", "W").unwrap();
            assert_eq!(wrapped.replace(WRAPPED_FUNCTION, "F"), expected);
        }
        assert_eq!(wrap_function("class A { main() {} }", "main", "I", "W"), None);
    }
}
