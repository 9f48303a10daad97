//! `test-gates.json`: the gates, the candidates and the settings, each with its source span.

mod edit;
mod entries;
mod globs;
mod ignore_rules;
pub mod json;
mod pattern;
mod setting;
mod settings;

use std::collections::HashMap;
use std::ops::Range;

use edit::{JsonDocument, remove_item};
pub use entries::{Allowance, Candidate, Gate, TestGlob};
pub use globs::{NameGlob, PathGlob};
pub use ignore_rules::IgnoreRule;
pub use pattern::Pattern;
use serde_json::{Value, json};
pub use settings::{AllowedImport, BannedNames, DEFAULT_REPORT, Floor, Rules, Settings};

use self::json::{Json, ManifestError};
use crate::finding::{AllowanceList, Code, Finding, MutantKey, MutantSubject};
use crate::text::{Edit, LineIndex, Span, collapse_whitespace};

pub const FILE: &str = "test-gates.json";
/// The JSON Schema of the manifest. A test checks that it agrees with this parser.
pub const SCHEMA: &str = include_str!("../../../schema/test-gates.schema.json");

#[derive(Debug, Clone)]
pub struct Manifest {
    pub text: String,
    pub json: Json,
    pub gates: Vec<Gate>,
    pub candidates: Vec<Candidate>,
    pub settings: Settings,
    entry_findings: Vec<Finding>,
    /// The index in `gates` of each gate path.
    gate_indexes: HashMap<String, usize>,
}

impl Manifest {
    /// Fails with a `manifest-invalid` finding if no analysis can run with `text`.
    pub fn parse(text: &str) -> Result<Self, Box<Finding>> {
        let lines = LineIndex::new(text);
        let to_finding = |code, ManifestError { range, message }| {
            Finding::new(code, FILE, message).with_span(lines.to_span(range))
        };
        let to_invalid_finding = |error| Box::new(to_finding(Code::ManifestInvalid, error));
        let json = Json::parse(text).map_err(to_invalid_finding)?;
        validate_top_level(&json).map_err(to_invalid_finding)?;
        let settings = Settings::parse(json.get("settings"), text).map_err(to_invalid_finding)?;
        let entries::Entries { gates, candidates, errors } = entries::parse_entries(&json, &lines);
        let entry_findings =
            errors.into_iter().map(|error| to_finding(Code::ManifestEntry, error)).collect();
        let (text, gate_indexes) =
            (text.to_owned(), index_paths(gates.iter().map(|gate| &gate.path)));
        Ok(Self { text, json, gates, candidates, settings, entry_findings, gate_indexes })
    }

    /// Returns the entry errors and the patterns that have exceeded a limit. Call it after the
    /// analyses, since they run the patterns.
    pub fn collect_findings(&self) -> Vec<Finding> {
        let mut findings = self.entry_findings.clone();
        for pattern in self.settings.patterns.iter().filter(|pattern| pattern.has_exceeded_limit())
        {
            let message = format!(
                "the pattern {:?} exceeded {} s or {} MiB and was not applied. Rewrite it without \
                 nested repetition such as (a+)+",
                pattern.source,
                pattern::TIME_LIMIT.as_secs(),
                pattern::MEMORY_LIMIT >> 20,
            );
            let span = self.to_span(pattern.range.clone());
            findings.push(Finding::new(Code::PatternTooSlow, FILE, message).with_span(span));
        }
        findings
    }

    pub fn take_entry_findings(&mut self) -> Vec<Finding> {
        std::mem::take(&mut self.entry_findings)
    }

    /// Creates a manifest with `settings` and no gates.
    pub fn from_settings(settings: &Value) -> Self {
        let text = json!({"gates": [], "settings": settings}).to_string();
        Self {
            entry_findings: Vec::new(),
            ..Self::parse(&text).expect("generated settings are valid")
        }
    }

    pub fn find_gate(&self, path: &str) -> Option<&Gate> {
        self.gates.get(*self.gate_indexes.get(path)?)
    }

    pub fn to_span(&self, range: Range<usize>) -> Span {
        LineIndex::new(&self.text).to_span(range)
    }

    /// Adds an allowance for `mutant`, or sets `reason` in its existing entry if that is empty.
    pub fn allow_mutant(&self, gate: &str, mutant: &MutantSubject, reason: &str) -> Option<Edit> {
        let blank_entry = mutant.to_allowance_json("");
        let has_blank_reason = |entry: &&Json| {
            serde_json::from_str::<Value>(&self.text[entry.range.clone()])
                .is_ok_and(|value| value == blank_entry)
        };
        let entries = self
            .find_gate_entry(gate)?
            .get(mutant.list.as_key())
            .and_then(Json::as_array)
            .unwrap_or_default();
        match entries.iter().find(has_blank_reason) {
            Some(entry) => Some((entry.get("reason")?.range.clone(), json!(reason).to_string())),
            None => self.add_allowance(gate, mutant.list, mutant.to_allowance_json(reason)),
        }
    }

    fn add_allowance(&self, gate: &str, list: AllowanceList, entry: Value) -> Option<Edit> {
        self.to_document().append_element(self.find_gate_entry(gate)?, &[list.as_key()], entry)
    }

    pub fn remove_allowance(&self, gate: &str, list: AllowanceList, index: usize) -> Option<Edit> {
        remove_item(self.find_gate_entry(gate)?.get(list.as_key())?, index)
    }

    /// Makes the entry at `index` of `mutant.list` refer to `mutant`, and keeps its reason.
    pub fn anchor_allowance(
        &self,
        gate: &str,
        index: usize,
        mutant: &MutantSubject,
    ) -> Option<Vec<Edit>> {
        let entry =
            self.find_gate_entry(gate)?.get(mutant.list.as_key())?.as_array()?.get(index)?;
        let anchor = json!(mutant.anchor);
        let mut edits =
            vec![self.to_document().set_member(entry, "anchor", &anchor, "occurrence")?];
        let occurrence = entry.as_object()?.iter().position(|member| member.key == "occurrence");
        if entry.get("anchor").is_some() {
            edits.extend(occurrence.and_then(|index| remove_item(entry, index)));
        }
        let MutantKey { mutator, original, replacement } = &mutant.key;
        for (key, new) in
            [("mutator", mutator), ("original", original), ("replacement", replacement)]
        {
            let old = entry.get(key)?;
            if collapse_whitespace(old.as_str()?) != *new {
                edits.push((old.range.clone(), json!(new).to_string()));
            }
        }
        Some(edits)
    }

    pub fn allow_import(&self, uri: &str) -> Option<Edit> {
        let pattern = format!("^{}$", regex::escape(uri));
        self.to_document().append_element(
            &self.json,
            &["settings", "impureImports", "allow"],
            pattern.into(),
        )
    }

    /// Appends `entry` to `list`, which is `gates` or `candidates`.
    pub fn add_entry(&self, list: &str, entry: Value) -> Option<Edit> {
        self.to_document().append_element(&self.json, &[list], entry)
    }

    /// Moves the candidate at `index` to `gates`. Keeps its custom keys and drops `blocker`. The
    /// members of `gate` are added, and replace old ones unless they are empty.
    pub fn promote_candidate(&self, index: usize, gate: &Value) -> Option<Vec<Edit>> {
        let candidates = self.json.get("candidates")?;
        let text = &self.text[candidates.as_array()?.get(index)?.range.clone()];
        let mut entry: serde_json::Map<String, Value> = serde_json::from_str(text).ok()?;
        entry.shift_remove("blocker");
        for (key, value) in gate.as_object()? {
            if value != "" || !entry.contains_key(key) {
                entry.insert(key.clone(), value.clone());
            }
        }
        Some(vec![self.add_entry("gates", entry.into())?, remove_item(candidates, index)?])
    }

    /// Updates the entry paths and `tests` globs after the file or directory `old` is renamed to `new`.
    pub fn rename_path(&self, old: &str, new: &str) -> Vec<Edit> {
        let lists = ["gates", "candidates"].map(|key| self.json.get(key).and_then(Json::as_array));
        let entries = lists.into_iter().flatten().flatten();
        let paths = entries.filter_map(|entry| entry.get("path"));
        let gates = lists[0].unwrap_or_default().iter();
        let test_globs = gates.filter_map(|entry| entry.get("tests")?.as_array()).flatten();
        let rename_value = |value: &Json| {
            let text = value.as_str()?;
            let path = text.trim_start_matches('!').trim_start_matches("./");
            let (prefix, rest) = (&text[..text.len() - path.len()], path.strip_prefix(old)?);
            let is_whole_segment = rest.is_empty() || rest.starts_with('/');
            is_whole_segment
                .then(|| (value.range.clone(), json!(format!("{prefix}{new}{rest}")).to_string()))
        };
        paths.chain(test_globs).filter_map(rename_value).collect()
    }

    fn find_gate_entry(&self, path: &str) -> Option<&Json> {
        self.json.get("gates")?.as_array()?.get(self.find_gate(path)?.index)
    }

    fn to_document(&self) -> JsonDocument<'_> {
        JsonDocument { text: &self.text, root: &self.json }
    }
}

fn index_paths<'a>(paths: impl Iterator<Item = &'a String>) -> HashMap<String, usize> {
    paths.cloned().zip(0..).collect()
}

fn validate_top_level(json: &Json) -> Result<(), ManifestError> {
    if json.as_object().is_none() {
        return Err(json.create_error("the manifest must be an object such as {\"gates\": []}"));
    }
    let known_keys = ["gates", "candidates", "settings", "$schema"];
    if let Some(error) = json.check_unknown_keys("the manifest", &known_keys).into_iter().next() {
        return Err(error);
    }
    for key in ["gates", "candidates"] {
        if let Some(list) = json.get(key).filter(|list| list.as_array().is_none()) {
            return Err(list.create_error(format!("\"{key}\" must be an array")));
        }
    }
    let brace = json.range.start..json.range.start + 1;
    let missing_gates =
        ManifestError { range: brace, message: "the manifest needs a \"gates\" array".into() };
    json.get("gates").map(drop).ok_or(missing_gates)
}

#[cfg(test)]
mod tests;
