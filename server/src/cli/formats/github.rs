//! Workflow commands, which GitHub Actions shows as annotations.

use std::io::{self, Write};

use super::section::{Section, iter_errors, iter_grouped_findings};
use crate::cli::args::PROGRAM_NAME;
use crate::cli::output::strip_control_characters;
use crate::finding::Severity;
use crate::mutation::grouping::GroupStyle;
use crate::text::Span;

pub fn write_annotations(out: &mut impl Write, sections: &[Section]) -> io::Result<()> {
    for error in iter_errors(sections) {
        writeln!(out, "::error title={PROGRAM_NAME}::{}", escape_data(error))?;
    }
    for (section, ref finding) in iter_grouped_findings(sections, GroupStyle::MessageLines) {
        let command = match finding.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Information => "notice",
        };
        let (path, span) = section.locate_finding(finding);
        let (file, position) = (escape_property(&path), span.map_or_default(format_span));
        let (title, message) = (finding.code.name(), escape_data(&section.format_message(finding)));
        writeln!(out, "::{command} file={file}{position},title={title}::{message}")?;
    }
    Ok(())
}

fn format_span(Span { start, end }: Span) -> String {
    if start.line == end.line {
        format!(",line={},col={},endColumn={}", start.line, start.column, end.column)
    } else {
        // GitHub rejects columns on a multi-line annotation.
        format!(",line={},endLine={}", start.line, end.line)
    }
}

fn escape_data(text: &str) -> String {
    strip_control_characters(text).replace('%', "%25").replace('\n', "%0A")
}

fn escape_property(text: &str) -> String {
    escape_data(text).replace(':', "%3A").replace(',', "%2C")
}
