//! Renders a finding as an annotated source snippet, for interactive output.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Patch, Renderer, Snippet};

use super::output::{escape_json, is_unsafe_character, strip_control_characters};
use crate::finding::{Finding, MutantSubject, Subject};
use crate::project::Package;
use crate::text::{LineIndex, Span, truncate_text};

/// A longer mutant is shown as a folded snippet, since its diff would fill the screen.
const MAX_DIFF_LINES: usize = 6;
const MAX_TITLE_CODE_LENGTH: usize = 40;
const MAX_ALLOWANCE_LENGTH: usize = 500;

/// `file` and `text` contain no unsafe characters.
struct SourceRange {
    file: String,
    text: String,
    range: Range<usize>,
}

struct MessageParts {
    title: String,
    help: String,
    notes: Vec<String>,
}

pub fn render_finding(package: &Package, finding: &Finding) -> String {
    let is_gate = package.manifest.find_gate(&finding.file).is_some();
    let MessageParts { title, help, notes } = MessageParts::from_finding(finding, is_gate);
    let level = if finding.is_error() { Level::ERROR } else { Level::WARNING };
    let title = level.primary_title(&title).id(finding.code.name());

    let primary = SourceRange::from_span(package, &finding.file, finding.span);
    let origin = finding
        .related
        .last()
        .and_then(|last| SourceRange::from_span(package, &last.file, Some(last.span)));
    let primary_element: Element = match (&primary, &finding.subject) {
        (None, _) => Origin::path(strip_control_characters(&finding.file)).into(),
        (Some(range), Subject::Mutant(mutant)) => range.to_mutant_diff(mutant),
        (Some(range), _) => range.to_annotation(AnnotationKind::Primary, None),
    };
    let group = Group::with_title(title)
        .element(primary_element)
        .elements(origin.iter().map(|range| range.to_annotation(AnnotationKind::Context, None)))
        .elements((!help.is_empty()).then(|| Level::HELP.message(&help)))
        .elements(notes.iter().map(|note| Level::NOTE.message(note)));
    Renderer::styled().render(&[group])
}

impl MessageParts {
    /// The first line of a message is the title sentence followed by the help. Any further lines
    /// are the output of a child process.
    fn from_finding(finding: &Finding, is_gate: bool) -> Self {
        let (mut message, mut notes) = (finding.message.clone(), Vec::new());
        if let Some(origin) = finding.related.last()
            && let Some((_, chain)) = finding.message.split_once(&format!("{} (", origin.message))
        {
            message = origin.message.clone();
            notes.extend(chain.strip_suffix(')').map(str::to_owned));
        }
        if let Subject::Mutant(mutant) = &finding.subject {
            let change = mutant.key.format_change(MAX_TITLE_CODE_LENGTH);
            let short_key = format!("{} / {change}", mutant.key.mutator);
            message = message.replacen(&mutant.key.to_string(), &short_key, 1);
            notes.extend(is_gate.then(|| {
                match mutant.to_allowance_json("").to_string() {
                    entry if entry.len() <= MAX_ALLOWANCE_LENGTH => {
                        escape_json(&entry).into_owned()
                    }
                    _ => "the allowance entry is too long to show: `dart-gates --batch` prints it"
                        .to_owned(),
                }
            }));
        }
        let message = strip_control_characters(&message);
        let (first_line, output) = message.split_once('\n').unwrap_or((&message, ""));
        notes.extend((!output.is_empty()).then(|| output.to_owned()));
        let sentences = match finding.subject {
            // The mutant's code may itself contain ". ".
            Subject::Mutant(_) => first_line.rsplit_once(". "),
            _ => first_line.split_once(". "),
        };
        let (title, help) = sentences.unwrap_or((first_line, ""));
        let notes = notes.iter().map(|note| strip_control_characters(note).into_owned()).collect();
        Self { title: title.to_owned(), help: help.to_owned(), notes }
    }
}

impl SourceRange {
    fn from_span(package: &Package, file: &str, span: Option<Span>) -> Option<Self> {
        let source = package.read_source(file).ok()?;
        let range = LineIndex::new(&source.text).to_range(span?)?;
        let file = strip_control_characters(file).into_owned();
        Some(Self { file, text: mask_unsafe_characters(&source.text), range })
    }

    fn to_annotation(&self, kind: AnnotationKind, label: Option<String>) -> Element<'_> {
        let annotation = kind.span(self.range.clone()).label(label);
        Snippet::source(&self.text).path(&self.file).annotation(annotation).into()
    }

    fn to_mutant_diff<'s>(&'s self, mutant: &'s MutantSubject) -> Element<'s> {
        let replacement = mask_unsafe_characters(&mutant.key.replacement);
        if self.text[self.range.clone()].lines().count() > MAX_DIFF_LINES {
            let label = match mutant.key.is_removal() {
                true => "is removed".to_owned(),
                false => {
                    format!("becomes `{}`", truncate_text(&replacement, MAX_TITLE_CODE_LENGTH))
                }
            };
            return self.to_annotation(AnnotationKind::Primary, Some(label));
        }
        let patch = Patch::new(self.range.clone(), replacement);
        Snippet::source(&self.text).path(&self.file).patch(patch).into()
    }
}

/// Replaces each unsafe character with a placeholder of the same UTF-8 length, so that byte ranges
/// stay valid. Keeps CRLF line ends.
fn mask_unsafe_characters(text: &str) -> String {
    let mask_character = |(offset, character): (usize, char)| match character.len_utf8() {
        _ if !is_unsafe_character(character) || text[offset..].starts_with("\r\n") => character,
        1 => '?',
        2 => '¿',
        _ => char::REPLACEMENT_CHARACTER,
    };
    text.char_indices().map(mask_character).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::finding::{AllowanceList, Code, MutantKey};
    use crate::testing::TestProject;

    fn render_plain_text(project: &TestProject, finding: &Finding) -> String {
        strip_control_characters(&render_finding(&project.package, finding)).into_owned()
    }

    #[test]
    fn transitive_violation_shows_both_ends_of_import_chain() {
        let files = "=== lib/tax.dart\nimport 'log.dart';\n=== lib/log.dart\nimport 'dart:io';\n";
        let project = TestProject::new("", files);
        let text =
            render_plain_text(&project, &crate::check::check_package(&project.package).findings[0]);
        assert!(text.starts_with("error[impure-import]: `dart:io` is impure"), "{text}");
        for part in ["1 | import 'log.dart';", "1 | import 'dart:io';", "= help: Pass in"] {
            assert!(text.contains(part), "{text}");
        }
        assert!(text.ends_with("= note: lib/tax.dart → lib/log.dart"), "{text}");
    }

    #[test]
    fn unsafe_characters_in_source_and_path_are_not_rendered() {
        let (file, code) = ("lib/\u{9d}\x1b[2J.dart", "'\u{9b}2J\x1b[2J\u{202e}'");
        let mut project = TestProject::new("", "");
        let source = format!("f() => {code};\n");
        project.write_file(file, &source);
        let key = MutantKey::new("StringLiteral", code, &code.repeat(2));
        let finding = Finding::new(Code::MutantSurvived, file, format!("{key}. Test"));
        let located = finding.clone().with_span(LineIndex::new(&source).to_span(7..7 + code.len()));
        let list = AllowanceList::EquivalentMutants;
        let subject = Subject::Mutant(
            MutantSubject { key, handle: String::new(), anchor: Default::default(), list }.into(),
        );
        for finding in [finding, located.clone(), located.with_subject(subject)] {
            let text = render_finding(&project.package, &finding);
            // The renderer's own colours are escape sequences too.
            assert!(!text.contains(|it| it != '\x1b' && is_unsafe_character(it)), "{text:?}");
            assert!(!text.contains("\x1b[2J"), "{text:?}");
            assert_eq!(text.contains("¿2J?[2J"), finding.span.is_some(), "{text:?}");
        }
    }

    #[test]
    fn mutant_renders_as_diff_or_folded_snippet() {
        let render_survivor = |body: &str| {
            let source = format!("f() {body}\n");
            let project = TestProject::new("", &format!("=== lib/tax.dart\n{source}"));
            let key = MutantKey::new("BlockStatement", body, "{}");
            let finding =
                Finding::new(Code::MutantSurvived, "lib/tax.dart", format!("{key}. Test"));
            let list = AllowanceList::EquivalentMutants;
            let subject = Subject::Mutant(
                MutantSubject { key, handle: String::new(), anchor: Default::default(), list }
                    .into(),
            );
            render_plain_text(
                &project,
                &finding
                    .with_span(LineIndex::new(&source).to_span(4..4 + body.len()))
                    .with_subject(subject),
            )
        };
        assert!(render_survivor("{ g(); }").contains("1 - f() { g(); }\n1 + f() {}"));
        let long_snippet = render_survivor(&format!("{{\n{}}}", "  g();\n".repeat(100)));
        assert!(
            long_snippet.contains("becomes `{}`") && long_snippet.len() < 600,
            "{long_snippet}"
        );
    }
}
