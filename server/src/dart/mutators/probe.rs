//! Type queries, and the source text from which the analysis server resolves them.
//!
//! The server has no request for subtype checks. It therefore receives a copy of the file in which
//! each queried receiver also reads an extension getter. The extension that Dart selects identifies
//! the receiver's type.

use super::mutant::Mutant;
use super::receiver_types::RECEIVER_TYPES;
use super::type_parser::parse_declared_return_type;
use crate::dart::nodes::{find_child, get_named_children};
use crate::dart::syntax::Syntax;

/// The file name of the extension library, which must appear in the queried library's directory.
pub const LIBRARY_NAME: &str = "dart_gates.probe.dart";

/// The getter that each extension declares.
pub(super) const PROBE_GETTER: &str = "$dartGatesProbe";

/// Generates one extension per receiver type. The getter's doc comment names that type, or `Object`
/// for any other receiver.
pub fn generate_library() -> String {
    let format_extension = |receiver_type| {
        format!(
            "extension {PROBE_GETTER}{receiver_type}<T extends {receiver_type}?> on T {{\n  \
             /// {receiver_type}\n  T get {PROBE_GETTER} => this;\n}}\n"
        )
    };
    RECEIVER_TYPES
        .iter()
        .map(|receiver_type| receiver_type.name)
        .chain(["Object"])
        .map(format_extension)
        .collect()
}

/// The analysis server's response for one query offset of a [`TypeProbe`].
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TypeInfo {
    /// The declaration that a name resolves to, such as `int? find(String key)`.
    pub declaration: Option<String>,
    pub static_type: Option<String>,
    /// The URI of the library that contains the declaration.
    pub library: Option<String>,
    pub documentation: Option<String>,
    /// The values of the enum that [`Self::get_declared_type_name`] names, if `library` declares
    /// it. They are read from the source, because the server does not report them.
    pub enum_values: Vec<String>,
}

impl TypeInfo {
    /// The type of the declared variable or getter, without type arguments.
    pub fn get_declared_type_name(&self) -> Option<&str> {
        parse_declared_return_type(self.declaration.as_deref()?).split('<').next()
    }
}

/// The name that the analysis server gives to an unresolved type.
pub(super) const INVALID_TYPE: &str = "InvalidType";

/// A type is unresolved, so mutants may be missing.
pub(super) struct UnresolvedType;

/// Computes mutants from one [`TypeInfo`] per query offset, in the order of the insertions.
type MutantResolver = Box<dyn FnOnce(&[TypeInfo]) -> Result<Vec<Mutant>, UnresolvedType>>;

pub(super) struct TypeQuery {
    /// The offset of the queried code in the original text.
    pub offset: usize,
    pub insertions: Vec<Insertion>,
    pub resolver: MutantResolver,
}

pub(super) struct Insertion {
    offset: usize,
    text: String,
    /// The offset to query, relative to the start of `text`.
    query_offset: Option<usize>,
}

impl Insertion {
    pub fn new(offset: usize, text: impl Into<String>) -> Self {
        Self { offset, text: text.into(), query_offset: None }
    }

    pub fn with_query(offset: usize, prefix: &str, suffix: &str) -> Self {
        Self { offset, text: [prefix, suffix].concat(), query_offset: Some(prefix.len()) }
    }

    /// Queries the existing identifier at `offset`, and inserts nothing.
    pub fn query_identifier(offset: usize) -> Self {
        Self::with_query(offset, "", "")
    }
}

impl TypeQuery {
    pub fn count_offsets(&self) -> usize {
        self.insertions.iter().filter(|insertion| insertion.query_offset.is_some()).count()
    }
}

/// The text that the analysis server receives instead of the file, and the offsets to query in it.
#[derive(Debug)]
pub struct TypeProbe {
    pub text: String,
    pub query_offsets: Vec<usize>,
    /// A part file cannot have imports, so its library needs [`add_probe_import`].
    pub is_part: bool,
}

impl TypeProbe {
    pub(super) fn new(source: &str, import_offset: Option<usize>, queries: &[&TypeQuery]) -> Self {
        let import = import_offset
            .map(|offset| Insertion::new(offset, format!("import '{LIBRARY_NAME}'; ")));
        let query_insertions = queries.iter().flat_map(|query| &query.insertions);
        let sanity_checks =
            if queries.is_empty() { Vec::new() } else { build_sanity_checks(source.len()) };
        let mut insertions: Vec<_> =
            query_insertions.chain(&import).chain(&sanity_checks).enumerate().collect();
        // An identifier query must point at the identifier, after other insertions at its offset.
        insertions.sort_by_key(|(_, insertion)| (insertion.offset, insertion.text.is_empty()));
        let (mut text, mut query_offsets, mut copied_end) = (String::new(), Vec::new(), 0);
        for (index, insertion) in insertions {
            text.push_str(&source[copied_end..insertion.offset]);
            query_offsets.extend(
                insertion.query_offset.map(|query_offset| (index, text.len() + query_offset)),
            );
            text.push_str(&insertion.text);
            copied_end = insertion.offset;
        }
        text.push_str(&source[copied_end..]);
        query_offsets.sort_unstable();
        let query_offsets = query_offsets.into_iter().map(|(_, offset)| offset).collect();
        // A lone CR ends a comment, but the server does not count it as a line break.
        Self { text: text.replace('\r', "\n"), query_offsets, is_part: import_offset.is_none() }
    }

    /// Checks the last two of `type_infos`, whose values are known. Without this check, an
    /// incompatible server would be indistinguishable from a file with no type-dependent mutants.
    pub fn passes_sanity_checks(type_infos: &[TypeInfo]) -> bool {
        let [.., getter, closure] = type_infos else { return false };
        getter.declaration.is_some()
            && getter.static_type.as_deref() == Some("int")
            && getter.library.as_ref().is_some_and(|uri| uri.ends_with(LIBRARY_NAME))
            && getter.documentation.as_deref() == Some("num")
            && closure.static_type.as_deref() == Some("int Function()")
    }
}

/// Two queries with known results: one for a member, and one for a closure.
fn build_sanity_checks(offset: usize) -> Vec<Insertion> {
    vec![
        Insertion::with_query(offset, "\nvar _ = [0.", &format!("{PROBE_GETTER}, ")),
        Insertion::with_query(offset, "() ", " => 0];"),
    ]
}

/// Adds the import of [`LIBRARY_NAME`] to `library`, so that its part files see the extensions.
pub fn add_probe_import(library: &str) -> String {
    TypeProbe::new(library, find_import_offset(&Syntax::parse(library)), &[]).text
}

/// The offset for an import, after `library` and any language version comment. `None` in a part
/// file.
pub(super) fn find_import_offset(syntax: &Syntax) -> Option<usize> {
    if find_child(syntax.root(), "part_of_directive").is_some() {
        return None;
    }
    let mut top_level = get_named_children(syntax.root()).into_iter();
    let first = top_level.find(|node| !matches!(node.kind(), "script_tag" | "library_name"));
    Some(first.map_or(syntax.text.len(), |node| node.start_byte()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sanity_checks_fail_without_closure_type() {
        let getter = TypeInfo {
            declaration: Some(format!("int get {PROBE_GETTER}")),
            static_type: Some("int".into()),
            library: Some(LIBRARY_NAME.into()),
            documentation: Some("num".into()),
            ..TypeInfo::default()
        };
        let closure =
            TypeInfo { static_type: Some("int Function()".into()), ..TypeInfo::default() };
        assert!(TypeProbe::passes_sanity_checks(&[getter.clone(), closure]));
        assert!(!TypeProbe::passes_sanity_checks(&[getter, TypeInfo::default()]));
    }
}
