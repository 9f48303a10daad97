//! JSON edits that follow the document's formatting and preserve all other bytes.

use std::ops::Range;

use serde_json::{Value, json};

use super::json::Json;
use crate::text::{Edit, detect_line_break, get_indent};

/// A JSON text and its parsed root.
pub struct JsonDocument<'a> {
    pub text: &'a str,
    pub root: &'a Json,
}

impl JsonDocument<'_> {
    /// Appends `value` to the array at the path `keys` under `parent`, creating missing containers.
    pub fn append_element(&self, parent: &Json, keys: &[&str], value: Value) -> Option<Edit> {
        let Some((key, remaining_keys)) = keys.split_first() else {
            return parent.as_array().and_then(|_| self.insert_item(parent, None, &value));
        };
        if let Some(child) = parent.get(key) {
            return self.append_element(child, remaining_keys, value);
        }
        let nested =
            remaining_keys.iter().rfold(json!([value]), |child, key| json!({ *key: child }));
        parent.as_object().and_then(|_| self.insert_item(parent, Some(key), &nested))
    }

    /// Inserts `value` as the last item of `container`, on separate lines if the existing items
    /// are.
    fn insert_item(&self, container: &Json, key: Option<&str>, value: &Value) -> Option<Edit> {
        let text = self.text;
        let label = key.map_or_default(|key| format!("{}: ", json!(key)));
        let content_range = container.range.start + 1..container.range.end - 1;
        let (newline, indent_unit) = (detect_line_break(text), self.detect_indent_unit());
        let format_multiline = |indent: &str| {
            let lines =
                format_json(value, indent_unit).replace('\n', &format!("{newline}{indent}"));
            format!("{newline}{indent}{label}{lines}")
        };
        let outer_indent = get_indent(text, container.range.start);
        Some(match collect_item_ranges(container)?.as_slice() {
            [] if outer_indent.is_empty() => {
                (content_range.start..content_range.start, format!("{label}{value}"))
            }
            [] => (
                content_range,
                format!(
                    "{}{newline}{outer_indent}",
                    format_multiline(&format!("{outer_indent}{indent_unit}"))
                ),
            ),
            items @ [.., last]
                if text[content_range.start..items[0].start].contains(['\n', '\r']) =>
            {
                (last.end..last.end, format!(",{}", format_multiline(get_indent(text, last.start))))
            }
            [.., last] => (last.end..last.end, format!(", {label}{value}")),
        })
    }

    /// Sets `key` of `object` to `value`. The member replaces one with the key `key` or `replaces`,
    /// or else is inserted before the last member.
    pub fn set_member(
        &self,
        object: &Json,
        key: &str,
        value: &Value,
        replaces: &str,
    ) -> Option<Edit> {
        let (text, members) = (self.text, object.as_object()?);
        let find_member = |key: &str| members.iter().rfind(|member| member.key == key);
        let old = find_member(key).or_else(|| find_member(replaces));
        let start = old.or(members.last())?.key_range.start;
        let line_break = format!("{}{}", detect_line_break(text), get_indent(text, start));
        let starts_line = text[..start].trim_end_matches([' ', '\t']).ends_with(['\n', '\r']);
        let (formatted, separator) = if starts_line {
            let lines = format_json(value, self.detect_indent_unit());
            (lines.replace('\n', &line_break), line_break.as_str())
        } else {
            (value.to_string(), " ")
        };
        Some(match old {
            Some(old) if old.key == key => (old.value.range.clone(), formatted),
            Some(old) => (start..old.value.range.end, format!("{}: {formatted}", json!(key))),
            None => (start..start, format!("{}: {formatted},{separator}", json!(key))),
        })
    }

    fn detect_indent_unit(&self) -> &str {
        let first = self.root.as_object().and_then(<[_]>::first);
        let indent = first.map(|member| get_indent(self.text, member.key_range.start));
        indent.filter(|indent| !indent.is_empty()).unwrap_or("  ")
    }
}

fn collect_item_ranges(container: &Json) -> Option<Vec<Range<usize>>> {
    match container.as_object() {
        Some(members) => {
            Some(members.iter().map(|m| m.key_range.start..m.value.range.end).collect())
        }
        None => Some(container.as_array()?.iter().map(|element| element.range.clone()).collect()),
    }
}

pub fn remove_item(container: &Json, index: usize) -> Option<Edit> {
    let items = collect_item_ranges(container)?;
    let item = items.get(index)?;
    let range = match (index.checked_sub(1), items.get(index + 1)) {
        (_, Some(next)) => item.start..next.start,
        (Some(previous), None) => items[previous].end..item.end,
        (None, None) => container.range.start + 1..container.range.end - 1,
    };
    Some((range, String::new()))
}

fn format_json(value: &Value, indent: &str) -> String {
    let formatter = serde_json::ser::PrettyFormatter::with_indent(indent.as_bytes());
    let mut serializer = serde_json::Serializer::with_formatter(Vec::new(), formatter);
    serde::Serialize::serialize(value, &mut serializer).expect("a JSON value is serializable");
    String::from_utf8_lossy(&serializer.into_inner()).into_owned()
}
