//! The rules for a file's own text. The rules for its directives are in `imports`.

use std::ops::Range;

use crate::finding::{Code, Finding};
use crate::manifest::Settings;
use crate::project::Source;
use crate::text::LineIndex;

/// The rules for a gate and for every file that it imports transitively.
pub fn check_purity(path: &str, source: &Source, settings: &Settings) -> Vec<Finding> {
    let mut findings = collect_syntax_errors(path, source);
    let outline = source.outline();
    if settings.forbidden_source.defaults {
        findings.extend(outline.environment_reads.iter().map(|(span, read)| {
            let message =
                format!("`{read}` reads the environment. Pass the value in as an argument");
            Finding::new(Code::ReadsEnvironment, path, message).with_span(*span)
        }));
    }
    if settings.forbidden_source.added.is_empty() {
        return findings;
    }
    let (code, lines) = (outline.blank_comments(&source.text), LineIndex::new(&source.text));
    let ranges: Vec<_> =
        (1..=lines.line_count()).filter_map(|line| lines.get_line_range(line)).collect();
    for rule in &settings.forbidden_source.added {
        let texts = ranges.iter().map(|range| &code[range.clone()]);
        findings.extend(rule.pattern.find_matches(texts).into_iter().map(|(index, matched)| {
            let message = format!("this code is forbidden in a gate: {}", rule.reason);
            let start = ranges[index].start;
            let span = lines.to_span(start + matched.start..start + matched.end);
            Finding::new(Code::ForbiddenSource, path, message).with_span(span)
        }));
    }
    findings
}

/// The rules that apply only to a gate, so that its coverage can be measured.
pub fn check_measurability(path: &str, source: &Source) -> Vec<Finding> {
    let outline = source.outline();
    let shared = outline.shared_lines.iter().map(|span| {
        let message = "two blocks start on this line, so branch coverage cannot tell them apart. \
                       Give each a line of its own";
        Finding::new(Code::SharedLine, path, message).with_span(*span)
    });
    let part_of = outline.part_of.map(|span| {
        let message = "a part shares its library's imports. Make this gate a library of its own";
        Finding::new(Code::PartNotAllowed, path, message).with_span(span)
    });
    shared.chain(part_of).chain(check_coverage_ignores(path, source)).collect()
}

/// How a test belongs to its gates.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TestRole {
    /// Listed in `tests`. It also tests other code, so a `skip:` may depend on a condition.
    Listed,
    /// Found by `settings.spec`.
    Dedicated,
}

pub fn check_test_file(path: &str, source: &Source, role: TestRole) -> Vec<Finding> {
    let skips = source.outline().skips.iter();
    let skips =
        skips.filter(|skip| role == TestRole::Dedicated || !skip.is_conditional).map(|skip| {
            let message =
                format!("{} prevents a gate's test from running. Remove it", skip.description);
            Finding::new(Code::TestSkipped, path, message).with_span(skip.span)
        });
    collect_syntax_errors(path, source)
        .into_iter()
        .chain(check_coverage_ignores(path, source))
        .chain(skips)
        .collect()
}

pub fn collect_syntax_errors(path: &str, source: &Source) -> Vec<Finding> {
    let finding = |(span, message): &(_, String)| {
        Finding::new(Code::SyntaxError, path, format!("syntax error: {message}")).with_span(*span)
    };
    source.outline().errors.iter().map(finding).collect()
}

fn check_coverage_ignores(path: &str, source: &Source) -> Vec<Finding> {
    let markers = find_ignore_markers(&source.text);
    if markers.is_empty() {
        return Vec::new();
    }
    let lines = LineIndex::new(&source.text);
    let message = "this comment hides code from coverage. Remove it, and test that code";
    let finding =
        |range| Finding::new(Code::CoverageIgnore, path, message).with_span(lines.to_span(range));
    let mut findings: Vec<Finding> = markers.into_iter().map(finding).collect();
    findings.dedup_by_key(|finding| finding.get_line());
    findings
}

/// Searches the raw `text`, string literals included, because package:coverage does.
fn find_ignore_markers(text: &str) -> Vec<Range<usize>> {
    let parse_marker = |(offset, prefix): (usize, &str)| {
        let rest = &text[offset + prefix.len()..];
        let kind =
            ["line", "start", "end", "file"].into_iter().find(|kind| rest.starts_with(kind))?;
        let before = text[..offset].trim_end_matches(|c: char| c.is_whitespace() && c != '\n');
        Some(before.strip_suffix("//")?.len()..offset + prefix.len() + kind.len())
    };
    text.match_indices("coverage:ignore-").filter_map(parse_marker).collect()
}
