//! The machine-readable formats. Except in JSON, paths are relative to the repository root.

mod github;
mod gitlab;
mod json;
mod json_overview;
mod junit;
mod lazy_array;
mod sarif;
mod section;

use std::io::{self, Write};

use lazy_array::LazyArray;
pub use section::Section;
use serde::Serialize;
use serde_json::ser::Formatter;
use serde_json::{Map, Serializer, Value};

use super::args::Format;
use super::output::escape_json;

/// `extra_fields` are additional top-level fields, used by `Format::Json` only.
pub fn write_document(
    out: &mut impl Write,
    format: Format,
    sections: &[Section],
    extra_fields: &Map<String, Value>,
    exit_code: u8,
) -> io::Result<()> {
    match format {
        Format::Text => Ok(()),
        Format::Json => write_json(out, json::build_document(sections, extra_fields, exit_code)),
        Format::Sarif => write_json(out, sarif::build_log(sections)),
        Format::Github => github::write_annotations(out, sections),
        Format::Gitlab => write_json(out, LazyArray(|| gitlab::build_issues(sections))),
        Format::Junit => junit::write_test_suites(out, sections),
    }
}

fn write_json(out: &mut impl Write, document: impl Serialize) -> io::Result<()> {
    document.serialize(&mut Serializer::with_formatter(&mut *out, TerminalSafeFormatter))?;
    writeln!(out)
}

/// serde_json escapes only the C0 controls.
struct TerminalSafeFormatter;

impl Formatter for TerminalSafeFormatter {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        out.write_all(escape_json(fragment).as_bytes())
    }
}
