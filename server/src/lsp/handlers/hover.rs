//! `textDocument/hover`: the import chain of an impure import, and the diff of an unkilled mutant.

use lsp_types::{Hover, HoverContents, HoverParams, MarkupContent, MarkupKind};

use crate::finding::{self, Finding};
use crate::lsp::results::EvaluatedFile;
use crate::lsp::state::GlobalState;
use crate::mutation::LocatedMutant;
use crate::mutation::report::Status;
use crate::text::{LineIndex, Span, collapse_whitespace};

const MARKDOWN_METACHARACTERS: &str = "\\`*_[]<>&!#|~$";

enum HoverBlock {
    Text(String),
    Code { language: &'static str, text: String },
}

pub fn handle_hover(state: &GlobalState, params: HoverParams) -> Option<Hover> {
    let params = params.text_document_position_params;
    let path = state.documents.resolve_uri(&params.text_document.uri)?;
    let source = state.documents.read_source(&path);
    let converter = state.documents.create_converter(&path, &source);
    let cursor = converter.to_position(params.position);
    let contains_cursor = |span: Span| span.start <= cursor && cursor < span.end;
    let mut blocks = Vec::new();
    for (_, finding) in state.iter_findings(&path) {
        if finding.span.is_some_and(contains_cursor) {
            blocks.extend(format_import_chain(finding));
        }
    }
    if let Some((_, results, gate)) = state.find_package(&path) {
        let is_unkilled = |status: &Status| {
            status.is_survivor() || matches!(status, Status::Timeout | Status::Ignored)
        };
        let mut mutants = results.locate_retained_mutants(&gate, &source);
        mutants.retain(|(span, mutant)| {
            contains_cursor(*span) && is_unkilled(&mutant.reported.status)
        });
        mutants.sort_by_key(|(_, mutant)| mutant.range.len());
        for (span, mutant) in mutants {
            blocks.extend(format_diff(&source.text, &converter.lines, span, mutant));
            blocks.extend(format_covering_tests(mutant, results.get_mutation_result(&gate)));
            if mutant.reported.status == Status::Ignored {
                let reason = mutant.reported.status_reason.as_deref().unwrap_or_default();
                blocks.push(HoverBlock::Text(format!("This mutant is ignored: {reason}")));
            } else if mutant.is_allowed {
                blocks.push(HoverBlock::Text("The manifest allows this mutant.".into()));
            }
        }
    }
    (!blocks.is_empty()).then(|| render_hover(&blocks, state.features.markdown_hover))
}

fn render_hover(blocks: &[HoverBlock], use_markdown: bool) -> Hover {
    let (kind, parts): (_, Vec<String>) = if use_markdown {
        (MarkupKind::Markdown, blocks.iter().map(HoverBlock::to_markdown).collect())
    } else {
        (MarkupKind::PlainText, blocks.iter().map(HoverBlock::to_plain_text).collect())
    };
    let contents = HoverContents::Markup(MarkupContent { kind, value: parts.join("\n\n") });
    Hover { contents, range: None }
}

fn format_import_chain(finding: &Finding) -> Vec<HoverBlock> {
    let Some(violation) = finding.related.last() else { return Vec::new() };
    let mut text = finding.file.clone();
    for related in &finding.related {
        text += &format!("\n→ {}:{}", related.file, related.span.start.line);
    }
    vec![HoverBlock::Text(violation.message.clone()), HoverBlock::Code { language: "text", text }]
}

fn format_diff(
    text: &str,
    lines: &LineIndex,
    span: Span,
    mutant: &LocatedMutant,
) -> Option<HoverBlock> {
    let replacement = mutant.reported.replacement.as_str();
    let range = lines.to_range(span)?;
    let full_lines =
        lines.get_line_range(span.start.line)?.start..lines.get_line_range(span.end.line)?.end;
    let mutated =
        [&text[full_lines.start..range.start], replacement, &text[range.end..full_lines.end]]
            .concat();
    let removed = text[full_lines].lines().map(|line| format!("- {line}"));
    let is_line_removal = mutant.key.is_removal() && matches!(mutated.trim(), "" | ";");
    let added = mutated.lines().filter(|_| !is_line_removal).map(|line| format!("+ {line}"));
    let diff_lines: Vec<String> = removed.chain(added).collect();
    Some(HoverBlock::Code { language: "diff", text: diff_lines.join("\n") })
}

fn format_covering_tests(
    mutant: &LocatedMutant,
    gate: Option<&EvaluatedFile>,
) -> Option<HoverBlock> {
    let test_ids = mutant.reported.covered_by.as_ref()?;
    if test_ids.is_empty() {
        return Some(HoverBlock::Text("No test covers this mutant.".into()));
    }
    let tests = gate?.result.metadata.tests.iter().filter(|(_, test)| test_ids.contains(&test.id));
    let names = finding::format_list(tests.map(|(_, test)| format!("“{}”", test.name)));
    (!names.is_empty()).then(|| HoverBlock::Text(format!("Covered by: {names}")))
}

impl HoverBlock {
    fn to_plain_text(&self) -> String {
        let (Self::Text(text) | Self::Code { text, .. }) = self;
        text.clone()
    }

    /// Escapes the content, which comes from the user's files and must render literally.
    fn to_markdown(&self) -> String {
        match self {
            Self::Text(text) => {
                let mut escaped = String::new();
                for character in collapse_whitespace(text).chars() {
                    if MARKDOWN_METACHARACTERS.contains(character) {
                        escaped.push('\\');
                    }
                    escaped.push(character);
                }
                escaped
            }
            Self::Code { language, text } => {
                let max_backticks = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
                let fence = "`".repeat(max_backticks.max(2) + 1);
                format!("{fence}{language}\n{text}\n{fence}")
            }
        }
    }
}
