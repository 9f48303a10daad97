//! Parses typed setting values, with an error message for each type mismatch.

use std::cell::RefCell;
use std::ops::Range;

use super::json::{Json, JsonKind, ManifestError};
use super::pattern::Pattern;

pub type ParseResult<T> = Result<T, ManifestError>;

/// An optional setting, with its qualified name for error messages.
#[derive(Clone)]
pub struct Setting<'a> {
    pub json: Option<&'a Json>,
    pub name: String,
    pub patterns: &'a RefCell<Vec<Pattern>>,
}

impl<'a> Setting<'a> {
    pub fn get(&self, key: &str) -> Self {
        let json = self.json.and_then(|json| json.get(key));
        Self { json, name: format!("{}.{key}", self.name), patterns: self.patterns }
    }

    pub fn get_range(&self) -> Range<usize> {
        self.json.map_or_default(|json| json.range.clone())
    }

    pub fn create_type_error(&self, expected: &str) -> ManifestError {
        ManifestError {
            range: self.get_range(),
            message: format!("{} must be {expected}", self.name),
        }
    }

    pub fn parse_with<T>(
        &self,
        expected: &str,
        parse: impl Fn(&'a Json) -> Option<T>,
    ) -> ParseResult<Option<T>> {
        self.json
            .map(|json| parse(json).ok_or_else(|| self.create_type_error(expected)))
            .transpose()
    }

    pub fn parse_required<T>(
        &self,
        key: &str,
        parse: impl Fn(&Self) -> ParseResult<Option<T>>,
    ) -> ParseResult<T> {
        parse(&self.get(key))?
            .ok_or_else(|| self.create_type_error(&format!("an object with \"{key}\"")))
    }

    pub fn ignore_null(self) -> Self {
        Self { json: self.json.filter(|json| json.kind != JsonKind::Null), ..self }
    }

    pub fn parse_object(&self, keys: &[&str]) -> ParseResult<Self> {
        self.parse_with("an object", Json::as_object)?;
        let errors = self.json.map(|json| json.check_unknown_keys(&self.name, keys));
        errors.into_iter().flatten().next().map_or_else(|| Ok(self.clone()), Err)
    }

    pub fn parse_array<T>(
        &self,
        parse: impl Fn(&Self) -> ParseResult<T>,
    ) -> ParseResult<Option<Vec<T>>> {
        let parse_element = |(index, json)| {
            let name = format!("{}[{index}]", self.name);
            parse(&Self { json: Some(json), name, patterns: self.patterns })
        };
        let elements = self.parse_with("an array", Json::as_array)?;
        elements
            .map(|elements| elements.iter().enumerate().map(parse_element).collect())
            .transpose()
    }

    pub fn parse_bool(&self) -> ParseResult<Option<bool>> {
        let to_bool =
            |json: &Json| if let JsonKind::Bool(value) = json.kind { Some(value) } else { None };
        self.parse_with("true or false", to_bool)
    }

    /// Returns whether the value is `second`. An absent setting defaults to `first`.
    pub fn parse_binary_choice(&self, first: &str, second: &str) -> ParseResult<bool> {
        let to_choice =
            |json: &'a Json| json.as_str().filter(|value| [first, second].contains(value));
        Ok(self.parse_with(&format!("\"{first}\" or \"{second}\""), to_choice)? == Some(second))
    }

    pub fn is_string(&self) -> bool {
        self.json.and_then(Json::as_str).is_some()
    }

    pub fn parse_string(&self) -> ParseResult<Option<String>> {
        self.parse_with("a string", |json| json.as_str().map(str::to_owned))
    }

    pub fn parse_non_empty_string(&self) -> ParseResult<Option<String>> {
        let text = |json: &Json| json.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        self.parse_with("a non-empty string", text)
    }

    pub fn parse_string_element(&self) -> ParseResult<String> {
        Ok(self.parse_non_empty_string()?.unwrap_or_default())
    }

    pub fn parse_string_array(&self) -> ParseResult<Option<Vec<String>>> {
        match self.parse_array(Self::parse_string_element)? {
            Some(strings) if strings.is_empty() => {
                Err(self.create_type_error("an array of at least one string"))
            }
            strings => Ok(strings),
        }
    }

    pub fn parse_pattern(&self) -> ParseResult<Pattern> {
        self.compile_pattern(&self.parse_string_element()?, "")
    }

    pub fn parse_pattern_with_flags(&self) -> ParseResult<Pattern> {
        let flags = self.get("flags").parse_string()?.unwrap_or_default();
        self.compile_pattern(&self.parse_required("pattern", Self::parse_non_empty_string)?, &flags)
    }

    pub fn compile_pattern(&self, source: &str, flags: &str) -> ParseResult<Pattern> {
        let pattern = Pattern::new(source, flags, self.get_range()).map_err(|reason| {
            ManifestError { range: self.get_range(), message: format!("{}: {reason}", self.name) }
        })?;
        self.patterns.borrow_mut().push(pattern.clone());
        Ok(pattern)
    }
}
