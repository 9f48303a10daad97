//! Hover requests. They use `lsp.handle`, because the server drops a pending `analysis.getHover`
//! when a later one arrives.

use anyhow::Result;
use serde_json::{Value, json};
use url::Url;

use super::connection::take_result;
use crate::dart::mutators::probe::TypeInfo;
use crate::text::Position;

pub const METHOD: &str = "lsp.handle";

pub fn build_params(file: &Url, position: Position) -> Value {
    json!({"lspMessage": {
        "jsonrpc": "2.0",
        "id": 0,
        "method": "textDocument/hover",
        "params": {
            "textDocument": {"uri": file.as_str()},
            "position": {"line": position.line - 1, "character": position.column - 1},
        },
    }})
}

pub fn parse_response(mut result: Value) -> Result<TypeInfo> {
    let hover = take_result(&mut result["lspResponse"])?;
    let contents = &hover["contents"];
    Ok(parse_markdown(contents["value"].as_str().or(contents.as_str()).unwrap_or_default()))
}

/// A hover consists of the declaration in a code block, the type, the library, `---` and the
/// documentation.
fn parse_markdown(markdown: &str) -> TypeInfo {
    let (header, documentation) = markdown.split_once("\n---\n").unzip();
    let header = header.unwrap_or(markdown);
    let (declaration, details) =
        header.strip_prefix("```dart\n").and_then(|rest| rest.rsplit_once("\n```")).unzip();
    let details = details.unwrap_or(header);
    TypeInfo {
        declaration: declaration.map(|code| code.trim_start_matches("(deprecated) ").to_owned()),
        static_type: details.lines().find_map(parse_static_type).map(str::to_owned),
        library: details.lines().find_map(parse_library_uri).map(str::to_owned),
        documentation: documentation.map(|text| text.trim().to_owned()),
        ..TypeInfo::default()
    }
}

fn parse_static_type(line: &str) -> Option<&str> {
    line.strip_prefix("Type: `")?.strip_suffix('`')
}

/// Older servers write `*uri*`, newer ones `Declared in _uri_.`
fn parse_library_uri(line: &str) -> Option<&str> {
    let prefix = line.trim_end_matches('.').strip_suffix(['*', '_'])?;
    Some(prefix.rsplit(['*', ' ']).next()?.trim_start_matches('_'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_markdown_accepts_old_and_new_library_formats() {
        let expected = TypeInfo {
            declaration: Some("T min<T extends num>(T a, T b)".into()),
            static_type: Some("int Function(int, int)".into()),
            library: Some("dart:math".into()),
            documentation: Some("The *lesser*".into()),
            ..TypeInfo::default()
        };
        for library in ["*dart:math*", "Declared in _dart:math_."] {
            let markdown = format!(
                "```dart\n(deprecated) T min<T extends num>(T a, T b)\n```\n\
                 Type: `int Function(int, int)`\n\n{library}\n\n---\nThe *lesser*"
            );
            assert_eq!(parse_markdown(&markdown), expected);
        }
    }
}
