//! Parses `settings.mutation.ignore`.

use std::ops::Range;

use super::globs::{NameGlob, PathGlob};
use super::json::ManifestError;
use super::setting::{ParseResult, Setting};
use crate::text::collapse_whitespace;

const SELECTOR_KEYS: [&str; 5] = ["calls", "throws", "declarations", "mutators", "files"];

/// Selects the code that `calls`, `throws` or `declarations` match, or all code if they are empty.
/// `mutators` and `files` narrow that selection, unless they are empty.
#[derive(Debug, Clone)]
pub struct IgnoreRule {
    pub calls: Vec<NameGlob>,
    pub throws: Vec<NameGlob>,
    pub declarations: Vec<NameGlob>,
    pub mutators: Vec<String>,
    pub files: Vec<PathGlob>,
    pub reason: String,
    /// The byte range of the rule in the manifest.
    pub range: Range<usize>,
    /// The rule's JSON text, for comparison.
    text: String,
}

impl PartialEq for IgnoreRule {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl IgnoreRule {
    pub(super) fn parse(value: &Setting, manifest_text: &str) -> ParseResult<Self> {
        let rule = value.parse_object(&[SELECTOR_KEYS.as_slice(), &["reason"]].concat())?;
        let reason = rule.parse_required("reason", |reason| {
            reason.parse_with("a non-blank string: why these mutants need no test", |json| {
                json.as_str().filter(|text| !collapse_whitespace(text).is_empty())
            })
        })?;
        if SELECTOR_KEYS.iter().all(|key| rule.get(key).json.is_none()) {
            let keys = SELECTOR_KEYS.join(", ");
            return Err(rule.create_type_error(&format!("an object with at least one of: {keys}")));
        }
        Ok(Self {
            calls: parse_globs(&rule.get("calls"), |name| NameGlob::new(name, false))?,
            throws: parse_globs(&rule.get("throws"), |name| NameGlob::new(name, true))?,
            declarations: parse_globs(&rule.get("declarations"), |name| NameGlob::new(name, true))?,
            mutators: rule.get("mutators").parse_string_array()?.unwrap_or_default(),
            files: parse_globs(&rule.get("files"), PathGlob::new)?,
            reason: reason.to_owned(),
            range: rule.get_range(),
            text: manifest_text[rule.get_range()].to_owned(),
        })
    }

    pub fn applies_to_file(&self, path: &str) -> bool {
        self.files.is_empty() || self.files.iter().any(|glob| glob.is_match(path))
    }
}

fn parse_globs<T>(
    value: &Setting,
    compile: impl Fn(&str) -> Result<T, String>,
) -> ParseResult<Vec<T>> {
    value.parse_string_array()?;
    let parse_glob = |element: &Setting| {
        compile(&element.parse_string_element()?).map_err(|reason| ManifestError {
            range: element.get_range(),
            message: format!("{}: {reason}", element.name),
        })
    };
    Ok(value.parse_array(parse_glob)?.unwrap_or_default())
}
