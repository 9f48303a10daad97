//! One version of a file's text, with memoized analyses of it.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, OnceLock};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::sync::lock_ignoring_poison;
use crate::dart::clock::ClockUse;
use crate::dart::coverage::{CoverageModel, build_coverage_model};
use crate::dart::{self, Directive, IncrementalParser, Outline, probe};
use crate::text;

pub(super) type ContentHash = [u8; blake3::OUT_LEN];

/// Unlike a fingerprint, it covers line endings and a byte order mark, which shift offsets.
pub(super) fn hash_content(text: &str) -> ContentHash {
    blake3::hash(text.as_bytes()).into()
}

/// The analyses of a text that the outline cache stores. Clones share them.
#[derive(Debug, Clone, Default)]
pub(super) struct ParseResults(Arc<ParseCells>);

#[derive(Debug, Default)]
struct ParseCells {
    outline: OnceLock<Outline>,
    directives: OnceLock<Vec<Directive>>,
}

impl ParseResults {
    pub fn count_parses(&self) -> usize {
        usize::from(self.0.outline.get().is_some()) + usize::from(self.0.directives.get().is_some())
    }

    pub fn is_shared_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Serialize for ParseResults {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.0.outline.get(), self.0.directives.get()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for ParseResults {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (outline, directives): (Option<Outline>, Option<Vec<Directive>>) =
            Deserialize::deserialize(deserializer)?;
        Ok(Self(Arc::new(ParseCells {
            outline: outline.map_or_default(OnceLock::from),
            directives: directives.map_or_default(OnceLock::from),
        })))
    }
}

#[derive(Debug, Default)]
pub struct Source {
    pub text: String,
    parse_results: ParseResults,
    fingerprint: OnceLock<String>,
    is_binary: OnceLock<bool>,
    /// Negative cache of `has_identifier`: every gate that imports a file queries the same names.
    absent_identifiers: Mutex<HashSet<Box<str>>>,
    clock_use: OnceLock<ClockUse>,
    coverage_model: OnceLock<CoverageModel>,
    has_global_state: OnceLock<bool>,
    /// Shared by all versions of an editor buffer.
    parser: Option<Arc<Mutex<IncrementalParser>>>,
}

impl Source {
    pub fn new(text: String) -> Arc<Self> {
        Arc::new(Self { text, ..Self::default() })
    }

    /// `parse_results` must belong to `text`.
    pub(super) fn with_parse_results(text: String, parse_results: ParseResults) -> Arc<Self> {
        Arc::new(Self { text, parse_results, ..Self::default() })
    }

    pub(super) fn get_parse_results(&self) -> &ParseResults {
        &self.parse_results
    }

    /// Creates a version of an editor buffer, which is parsed incrementally from `previous`.
    pub(super) fn from_buffer(text: String, previous: Option<&Self>) -> Arc<Self> {
        let parser = previous.and_then(|previous| previous.parser.clone()).unwrap_or_default();
        Arc::new(Self { text, parser: Some(parser), ..Self::default() })
    }

    pub fn outline(&self) -> &Outline {
        self.parse_results.0.outline.get_or_init(|| match &self.parser {
            Some(parser) => Outline::from_syntax(&lock_ignoring_poison(parser).parse(&self.text)),
            None => Outline::parse(&self.text),
        })
    }

    /// Parses only the directive section, unless there is an outline already. After a syntax error
    /// the two can differ, and the result must not depend on what is cached.
    pub fn directives(&self) -> &[Directive] {
        let ParseCells { outline, directives } = &*self.parse_results.0;
        match outline.get().filter(|outline| outline.errors.is_empty()) {
            Some(outline) => &outline.directives,
            None => directives.get_or_init(|| dart::parse_directives(&self.text)),
        }
    }

    pub fn has_conditional_import(&self) -> bool {
        self.directives().iter().any(|directive| directive.uris.len() > 1)
    }

    /// Searches the text for `identifier` first, which avoids parsing most files.
    pub fn has_identifier(&self, identifier: &str) -> bool {
        if let Some(outline) = self.parse_results.0.outline.get() {
            return outline.has_identifier(identifier);
        }
        if lock_ignoring_poison(&self.absent_identifiers).contains(identifier) {
            return false;
        }
        let mut offsets = memchr::memmem::find_iter(self.text.as_bytes(), identifier);
        let ends_at_word_boundary = |offset: usize| {
            let next_byte = self.text.as_bytes().get(offset + identifier.len());
            !next_byte.is_some_and(u8::is_ascii_alphanumeric)
        };
        if offsets.any(ends_at_word_boundary) {
            return self.outline().has_identifier(identifier);
        }
        lock_ignoring_poison(&self.absent_identifiers).insert(identifier.into());
        false
    }

    pub fn coverage_model(&self) -> &CoverageModel {
        self.coverage_model.get_or_init(|| build_coverage_model(&self.text))
    }

    pub fn clock_use(&self) -> &ClockUse {
        self.clock_use.get_or_init(|| ClockUse::from_source(&self.text))
    }

    /// Whether the file has a NUL byte or invalid UTF-8, which `text` does not preserve.
    pub fn is_binary(&self) -> bool {
        *self.is_binary.get_or_init(|| self.text.contains(['\0', char::REPLACEMENT_CHARACTER]))
    }

    pub fn has_global_state(&self) -> bool {
        *self.has_global_state.get_or_init(|| dart::shared_state::has_global_state(&self.text))
    }

    /// The content hash, excluding any selfcheck probe.
    pub fn fingerprint(&self) -> &str {
        self.fingerprint.get_or_init(|| text::compute_fingerprint(probe::strip_probe(&self.text)))
    }
}
