//! Parses gates, candidates and allowances. An error in one entry leaves the others usable.

use std::collections::HashSet;

use super::globs::PathGlob;
use super::json::{Json, ManifestError};
use crate::finding::{AllowanceList, Anchor, AnchorPosition, MutantKey};
use crate::text::{LineIndex, Span};

#[derive(Debug, Clone)]
pub struct Gate {
    pub path: String,
    /// The span of `path` in the manifest.
    pub span: Span,
    /// The index in the JSON array `gates`, counting dropped entries.
    pub index: usize,
    pub decides: String,
    /// The valid allowances, `equivalentMutants` first.
    pub allowances: Vec<Allowance>,
    /// If not empty, these select the gate's tests in place of `settings.spec`.
    pub test_globs: Vec<TestGlob>,
    /// The message of the first error in this entry.
    pub entry_error: Option<String>,
}

impl Gate {
    /// Stands for a file that is mutated without a manifest entry.
    pub fn from_path(path: &str, index: usize) -> Self {
        Self {
            path: path.to_owned(),
            span: Span::from_line(1),
            index,
            decides: String::new(),
            allowances: Vec::new(),
            test_globs: Vec::new(),
            entry_error: None,
        }
    }
}

/// An element of a gate's `tests`.
#[derive(Debug, Clone)]
pub struct TestGlob {
    pub glob: PathGlob,
    /// Written with a leading `!`.
    pub is_negated: bool,
    pub span: Span,
}

#[derive(Debug, Clone)]
pub struct Candidate {
    pub path: String,
    pub span: Span,
    pub index: usize,
    pub decides: Option<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Allowance {
    pub list: AllowanceList,
    /// The index in the JSON array, counting malformed entries.
    pub index: usize,
    pub span: Span,
    /// The span of the `original` value.
    pub original_span: Span,
    pub key: MutantKey,
    /// Has no effect if there is an `anchor`.
    pub occurrence: Option<usize>,
    pub anchor: Option<Anchor>,
    pub reason: String,
}

#[derive(Default)]
pub struct Entries {
    pub gates: Vec<Gate>,
    pub candidates: Vec<Candidate>,
    pub errors: Vec<ManifestError>,
}

pub fn parse_entries(root: &Json, lines: &LineIndex) -> Entries {
    let mut entries = Entries::default();
    if let Some(empty) = root.get("gates").filter(|gates| gates.as_array() == Some(&[])) {
        entries.errors.push(empty.create_error("\"gates\" is empty: list at least one file"));
    }
    let get_span = |path: &Json| lines.to_span(path.range.clone());
    let mut gate_paths = HashSet::new();
    let fields = [("decides", "what this file decides"), ("impact", "what a wrong decision costs")];
    for (index, entry) in enumerate_elements(root, "gates") {
        let (name, error_index) = (format!("gates[{index}]"), entries.errors.len());
        if let Some((path, json)) = entries.validate_entry(entry, &name, fields, &mut gate_paths) {
            let lists =
                AllowanceList::ALL.map(|list| entries.parse_allowances(entry, &name, list, lines));
            let decides = get_non_blank_string(entry, "decides").unwrap_or_default().to_owned();
            let allowances = lists.concat();
            let (span, test_globs) =
                (get_span(json), entries.parse_test_globs(entry, &name, lines));
            let entry_error = entries.errors.get(error_index).map(|error| error.message.clone());
            let gate = Gate { path, span, index, decides, allowances, test_globs, entry_error };
            entries.gates.push(gate);
        }
    }
    let mut candidate_paths = HashSet::new();
    let fields = [("decides", "what it decides"), ("blocker", "what keeps it from being a gate")];
    for (index, entry) in enumerate_elements(root, "candidates") {
        let name = format!("candidates[{index}]");
        if let Some((path, json)) =
            entries.validate_entry(entry, &name, fields, &mut candidate_paths)
        {
            if gate_paths.contains(&path) {
                let message = format!("{path} is both a gate and a candidate: remove one entry");
                entries.errors.push(json.create_error(message));
            }
            let decides = get_non_blank_string(entry, "decides").map(str::to_owned);
            entries.candidates.push(Candidate { path, span: get_span(json), index, decides });
        }
    }
    entries
}

impl Entries {
    /// Records the errors of `entry`. Returns its path and the path's JSON node, or `None` if the
    /// entry is dropped.
    fn validate_entry<'a>(
        &mut self,
        entry: &'a Json,
        name: &str,
        fields: [(&str, &str); 2],
        seen_paths: &mut HashSet<String>,
    ) -> Option<(String, &'a Json)> {
        let (Some(path), Some(json)) = (get_non_blank_string(entry, "path"), entry.get("path"))
        else {
            self.errors
                .push(entry.create_error(format!("{name} must be an object with a \"path\"")));
            return None;
        };
        for (key, description) in
            fields.into_iter().filter(|(key, _)| get_non_blank_string(entry, key).is_none())
        {
            let message = format!("{name} ({path}) needs \"{key}\": write {description}");
            self.errors.push(entry.get(key).unwrap_or(json).create_error(message));
        }
        if !seen_paths.insert(path.to_owned()) {
            self.errors.push(json.create_error(format!("{path} is listed twice: remove {name}")));
            return None;
        }
        Some((path.to_owned(), json))
    }

    fn parse_test_globs(
        &mut self,
        gate: &Json,
        gate_name: &str,
        lines: &LineIndex,
    ) -> Vec<TestGlob> {
        let is_invalid = |json: &&Json| json.as_array().is_none_or(<[_]>::is_empty);
        if let Some(invalid) = gate.get("tests").filter(is_invalid) {
            let message = format!(
                "{gate_name}.tests must be an array of at least one glob, such as [\"test/billing/**\"]"
            );
            self.errors.push(invalid.create_error(message));
        }
        let mut globs = Vec::new();
        for (index, json) in enumerate_elements(gate, "tests") {
            match parse_test_glob(json, lines) {
                Ok(glob) => globs.push(glob),
                Err(reason) => {
                    let message = format!("{gate_name}.tests[{index}]: {reason}");
                    self.errors.push(json.create_error(message));
                }
            }
        }
        globs
    }

    fn parse_allowances(
        &mut self,
        gate: &Json,
        gate_name: &str,
        list: AllowanceList,
        lines: &LineIndex,
    ) -> Vec<Allowance> {
        let name = format!("{gate_name}.{}", list.as_key());
        if let Some(invalid) = gate.get(list.as_key()).filter(|json| json.as_array().is_none()) {
            self.errors.push(invalid.create_error(format!("{name} must be an array")));
        }
        let mut allowances = Vec::new();
        for (index, entry) in enumerate_elements(gate, list.as_key()) {
            let name = format!("{name}[{index}]");
            let mut errors = validate_allowance(entry, &name);
            let anchor = entry.get("anchor").map(|json| parse_anchor(json, &name, &mut errors));
            if errors.is_empty() {
                let [mutator, original, replacement, reason] =
                    ["mutator", "original", "replacement", "reason"]
                        .map(|key| entry.get(key).and_then(Json::as_str).unwrap_or_default());
                allowances.push(Allowance {
                    list,
                    index,
                    span: lines.to_span(entry.range.clone()),
                    original_span: lines
                        .to_span(entry.get("original").unwrap_or(entry).range.clone()),
                    key: MutantKey::new(mutator, original, replacement),
                    occurrence: entry.get("occurrence").and_then(|json| json.to_integer(1)),
                    anchor,
                    reason: reason.to_owned(),
                });
            }
            self.errors.extend(errors);
        }
        allowances
    }
}

fn parse_test_glob(json: &Json, lines: &LineIndex) -> Result<TestGlob, String> {
    let text =
        json.as_str().filter(|text| !text.is_empty()).ok_or("expected a non-empty string")?;
    let glob = PathGlob::new(text.strip_prefix('!').unwrap_or(text))?;
    if glob.source.split('/').any(|segment| matches!(segment, "" | "." | "..")) {
        return Err(format!("write {text:?} relative to the package, without `.` or `..`"));
    }
    Ok(TestGlob {
        glob,
        is_negated: text.starts_with('!'),
        span: lines.to_span(json.range.clone()),
    })
}

fn validate_allowance(entry: &Json, name: &str) -> Vec<ManifestError> {
    if entry.as_object().is_none() {
        return vec![entry.create_error(format!("{name} must be an object"))];
    }
    let mut errors = entry.check_unknown_keys(
        name,
        &["mutator", "original", "replacement", "occurrence", "anchor", "reason"],
    );
    let is_occurrence_valid =
        entry.get("occurrence").is_none_or(|json| json.to_integer(1).is_some());
    let has_replacement = entry.get("replacement").and_then(Json::as_str).is_some();
    for (key, is_valid, description) in [
        ("mutator", get_non_blank_string(entry, "mutator").is_some(), "the mutator's name"),
        (
            "original",
            get_non_blank_string(entry, "original").is_some(),
            "the code that the mutant replaces",
        ),
        ("replacement", has_replacement, "a string, which may be empty"),
        ("occurrence", is_occurrence_valid, "an integer of 1 or more"),
        (
            "reason",
            get_non_blank_string(entry, "reason").is_some(),
            "write why no test can kill this mutant",
        ),
    ] {
        if !is_valid {
            let target = entry.get(key).unwrap_or(entry);
            errors.push(target.create_error(format!("{name} needs \"{key}\": {description}")));
        }
    }
    errors
}

/// The result is valid only if nothing is added to `errors`.
fn parse_anchor(json: &Json, entry_name: &str, errors: &mut Vec<ManifestError>) -> Anchor {
    let name = format!("{entry_name}.anchor");
    if json.as_object().is_none() {
        errors.push(json.create_error(format!("{name} must be an object")));
        return Anchor::default();
    }
    let keys = ["declaration", "expression", "branch", "statement", "position"];
    errors.extend(json.check_unknown_keys(&name, &keys));
    let mut read_string = |object: &Json, key: &str| {
        let value = object.get(key).and_then(Json::as_str);
        let message = format!("{name} needs \"{key}\": a string");
        errors.extend(
            value.is_none().then(|| object.get(key).unwrap_or(object).create_error(message)),
        );
        value.unwrap_or_default().to_owned()
    };
    let [declaration, expression] = ["declaration", "expression"].map(|key| read_string(json, key));
    let [branch, statement] =
        ["branch", "statement"].map(|key| json.get(key).map(|_| read_string(json, key)));
    let siblings = json
        .get("position")
        .map(|object| (object, ["previous", "next"].map(|key| read_string(object, key))));
    let position = siblings.map(|(object, [previous, next])| {
        let name = format!("{name}.position");
        errors.extend(object.check_unknown_keys(&name, &["index", "count", "previous", "next"]));
        let [index, count] = ["index", "count"].map(|key| {
            let value = object.get(key).and_then(|json| json.to_integer(1));
            let message = format!("{name} needs \"{key}\": an integer of 1 or more");
            errors.extend(
                value.is_none().then(|| object.get(key).unwrap_or(object).create_error(message)),
            );
            value.unwrap_or_default()
        });
        AnchorPosition { index, count, previous, next }
    });
    Anchor { declaration, expression, branch, statement, position }
}

fn enumerate_elements<'a>(
    object: &'a Json,
    key: &str,
) -> impl Iterator<Item = (usize, &'a Json)> + use<'a> {
    object.get(key).and_then(Json::as_array).unwrap_or_default().iter().enumerate()
}

/// Returns `entry[key]` if it is a non-blank string.
fn get_non_blank_string<'a>(entry: &'a Json, key: &str) -> Option<&'a str> {
    entry.get(key)?.as_str().filter(|text| !crate::text::collapse_whitespace(text).is_empty())
}
