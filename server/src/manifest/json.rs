//! A strict JSON parser that records the byte range of every value.

use std::ops::Range;

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;

use crate::text::{LineIndex, strip_bom};

#[derive(Debug, Clone, PartialEq)]
pub struct Json {
    pub range: Range<usize>,
    pub kind: JsonKind,
}

#[derive(Debug, Clone, PartialEq)]
pub enum JsonKind {
    Null,
    Bool(bool),
    Number(f64),
    String(String),
    Array(Vec<Json>),
    Object(Vec<Member>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Member {
    pub key: String,
    pub key_range: Range<usize>,
    pub value: Json,
}

/// An error at a byte range of the text.
#[derive(Debug, Clone, PartialEq)]
pub struct ManifestError {
    pub range: Range<usize>,
    pub message: String,
}

impl Json {
    pub fn parse(text: &str) -> Result<Self, ManifestError> {
        let body = strip_bom(text);
        let bom_length = text.len() - body.len();
        // serde_json validates the syntax. jsonc_parser is lenient, but provides the ranges.
        if let Err(error) = serde_json::from_str::<serde_json::Value>(body) {
            return Err(convert_syntax_error(&error, body, bom_length));
        }
        let parsed = jsonc_parser::parse_to_ast(body, &Default::default(), &Default::default());
        match parsed.map(|parsed| parsed.value) {
            Ok(Some(value)) => Ok(convert_value(value, bom_length)),
            _ => Err(ManifestError {
                range: bom_length..bom_length,
                message: "not valid JSON".into(),
            }),
        }
    }

    /// If `key` is duplicated, returns the last value.
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.as_object()?.iter().rfind(|member| member.key == key).map(|member| &member.value)
    }

    pub fn as_object(&self) -> Option<&[Member]> {
        if let JsonKind::Object(members) = &self.kind { Some(members) } else { None }
    }

    pub fn as_array(&self) -> Option<&[Json]> {
        if let JsonKind::Array(elements) = &self.kind { Some(elements) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let JsonKind::String(string) = &self.kind { Some(string) } else { None }
    }

    pub fn as_number(&self) -> Option<f64> {
        if let JsonKind::Number(number) = self.kind { Some(number) } else { None }
    }

    /// Returns the value if it is an integer of at least `min`.
    pub fn to_integer(&self, min: usize) -> Option<usize> {
        self.as_number().filter(|n| n.fract() == 0.0 && *n >= min as f64).map(|n| n as usize)
    }

    pub fn create_error(&self, message: impl Into<String>) -> ManifestError {
        ManifestError { range: self.range.clone(), message: message.into() }
    }

    /// Returns an error for each key not in `known_keys`, suggesting the most similar known key.
    pub fn check_unknown_keys(&self, name: &str, known_keys: &[&str]) -> Vec<ManifestError> {
        let members = self.as_object().unwrap_or_default().iter();
        let unknown = members.filter(|member| !known_keys.contains(&member.key.as_str()));
        unknown
            .map(|Member { key, key_range, .. }| {
                let similarity =
                    |other: &str| strsim::jaro_winkler(&key.to_lowercase(), &other.to_lowercase());
                let nearest =
                    known_keys.iter().max_by(|a, b| similarity(a).total_cmp(&similarity(b)));
                let hint = match nearest.filter(|nearest| similarity(nearest) > 0.7) {
                    Some(nearest) => format!(" Did you mean \"{nearest}\"?"),
                    None => String::new(),
                };
                let known_keys = known_keys.join(", ");
                let message =
                    format!("unknown key {key:?} in {name}.{hint} Known keys: {known_keys}");
                ManifestError { range: key_range.clone(), message }
            })
            .collect()
    }
}

fn convert_syntax_error(error: &serde_json::Error, body: &str, bom_length: usize) -> ManifestError {
    let line = LineIndex::for_report(body).get_line_range(error.line()).unwrap_or_default();
    let offset =
        body.floor_char_boundary((line.start + error.column().saturating_sub(1)).min(line.end));
    let description = error.to_string();
    let cause = match description.split(" at line ").next().unwrap_or_default() {
        _ if body.trim().is_empty() => "the file is empty",
        _ if body[offset..].starts_with('/') => "comments are not allowed; remove this one",
        "trailing comma" => "a trailing comma is not allowed; remove the one before this bracket",
        "recursion limit exceeded" => "it nests deeper than the limit of 128 levels",
        other => other,
    };
    let end = body.ceil_char_boundary(offset + 1).min(line.end).max(offset);
    ManifestError {
        range: offset + bom_length..end + bom_length,
        message: format!("not valid JSON: {cause}"),
    }
}

fn convert_value(value: ast::Value, bom_length: usize) -> Json {
    let to_text_range =
        |range: jsonc_parser::common::Range| range.start + bom_length..range.end + bom_length;
    let range = to_text_range(value.range());
    let kind = match value {
        ast::Value::NullKeyword(_) => JsonKind::Null,
        ast::Value::BooleanLit(literal) => JsonKind::Bool(literal.value),
        ast::Value::NumberLit(literal) => {
            JsonKind::Number(literal.value.parse().unwrap_or(f64::NAN))
        }
        ast::Value::StringLit(literal) => JsonKind::String(literal.value.into_owned()),
        ast::Value::Array(array) => JsonKind::Array(
            array.elements.into_iter().map(|item| convert_value(item, bom_length)).collect(),
        ),
        ast::Value::Object(object) => {
            let convert_member = |property: ast::ObjectProp| Member {
                key_range: to_text_range(property.name.range()),
                key: property.name.into_string(),
                value: convert_value(property.value, bom_length),
            };
            JsonKind::Object(object.properties.into_iter().map(convert_member).collect())
        }
    };
    Json { range, kind }
}
