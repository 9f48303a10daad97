//! Groups the survivors inside a block whose removal also survives. This only affects their display:
//! counts, exit codes and quick-fixes use the findings themselves.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::sync::Arc;

use crate::finding::{Code, Finding, RelatedLocation, Subject};
use crate::text::format_count;

/// How the finding of a block lists the survivors inside it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GroupStyle {
    MessageLines,
    RelatedLocations,
}

/// Returns `findings` in order, with each group merged into the finding of its outermost block. An
/// allowed block has no finding, so it has no group either.
pub fn group_survivors<'a>(
    findings: impl IntoIterator<Item = &'a Finding>,
    style: GroupStyle,
) -> Vec<Cow<'a, Finding>> {
    let findings = Vec::from_iter(findings);
    let survivors = findings.iter().enumerate().filter_map(|(index, finding)| {
        let span = finding.span.filter(|_| finding.code == Code::MutantSurvived)?;
        Some((&finding.file, span.start, Reverse(span.end), !is_block_removal(finding), index))
    });
    let mut survivors = Vec::from_iter(survivors);
    survivors.sort_unstable();
    let mut merged = Vec::from_iter(findings.iter().map(|finding| Some(Cow::Borrowed(*finding))));
    let mut survivors = survivors.into_iter().peekable();
    while let Some((file, _, Reverse(block_end), _, block_index)) = survivors.next() {
        let block = findings[block_index];
        let mut members = Vec::new();
        while is_block_removal(block)
            && let Some((.., index)) =
                survivors.next_if(|&(other_file, _, Reverse(end), _, index)| {
                    other_file == file
                        && end <= block_end
                        && findings[index].severity == block.severity
                })
        {
            members.push(findings[index]);
            merged[index] = None;
        }
        if !members.is_empty() {
            merged[block_index] = Some(Cow::Owned(merge_group(block, &members, style)));
        }
    }
    merged.into_iter().flatten().collect()
}

fn is_block_removal(finding: &Finding) -> bool {
    matches!(&finding.subject, Subject::Mutant(mutant) if mutant.key.mutator == "BlockStatement")
}

fn merge_group(block: &Finding, members: &[&Finding], style: GroupStyle) -> Finding {
    let mut merged = block.clone();
    merged.message += &format!("\n{} in this block", format_count(members.len(), "more survivor"));
    for Finding { file, span, message, .. } in members {
        // The last sentence is the advice. The mutant's code may itself contain ". ".
        let label = message.rsplit_once(". ").map_or(message.as_str(), |(label, _)| label);
        let span = span.expect("a grouped survivor has a span");
        match style {
            GroupStyle::MessageLines => {
                merged.message +=
                    &format!("\n  {file}:{}:{} / {label}", span.start.line, span.start.column);
            }
            GroupStyle::RelatedLocations => {
                let related = RelatedLocation { file: file.clone(), span, message: label.into() };
                merged.related.push(Arc::new(related));
            }
        }
    }
    merged
}
