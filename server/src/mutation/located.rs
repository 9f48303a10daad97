//! Computes the byte range, key and occurrence of each mutant.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::anchors::{self, MutantSite};
use super::report::{ReportedMutant, Status};
use crate::dart::mutators::Mutant;
use crate::finding::{AllowanceList, Anchor, MutantKey, MutantSubject};
use crate::manifest::Allowance;
use crate::text::{LineIndex, Span, strip_bom};

#[derive(Debug, Clone)]
pub struct LocatedMutant {
    pub reported: ReportedMutant,
    pub range: Range<usize>,
    /// In editor coordinates (see `LineIndex::new`).
    pub span: Span,
    pub key: MutantKey,
    /// The 1-based ordinal among the mutants with this key, and their count.
    pub occurrence: (usize, usize),
    /// Present after `assign_sites`, if that has selected the mutator.
    pub site: Option<MutantSite>,
    pub is_allowed: bool,
}

pub enum LocationError {
    /// The start line of each mutant with an invalid location.
    Invalid(Vec<usize>),
    /// A Nimblesite report whose original code is not in the file.
    Stale,
}

impl LocatedMutant {
    fn new(reported: ReportedMutant, range: Range<usize>, text: &str, lines: &LineIndex) -> Self {
        let key =
            MutantKey::new(&reported.mutator_name, &text[range.clone()], &reported.replacement);
        let span = lines.to_span(range.clone());
        Self { reported, range, span, key, occurrence: (1, 1), site: None, is_allowed: false }
    }

    /// Returns `None` if the mutant has no `site`.
    pub fn to_subject(&self, list: AllowanceList) -> Option<MutantSubject> {
        let site = self.site.as_ref()?;
        let (key, handle) = (site.entry_key.clone(), self.compute_handle());
        Some(MutantSubject { key, handle, anchor: site.to_anchor(), list })
    }

    /// Formats as `Mutator / original → replacement / occurrence 2 of 3`.
    pub fn format_name(&self) -> String {
        match self.occurrence {
            (_, 1) => self.key.to_string(),
            (ordinal, count) => format!("{} / occurrence {ordinal} of {count}", self.key),
        }
    }

    /// Formats as `file:line:column`.
    pub fn format_location(&self, file: &str) -> String {
        format!("{file}:{}:{}", self.span.start.line, self.span.start.column)
    }

    pub fn compute_handle(&self) -> String {
        self.key.compute_handle(self.occurrence.0)
    }

    pub fn matches_anchor(&self, key: &MutantKey, anchor: &Anchor) -> bool {
        self.site.as_ref().is_some_and(|site| site.matches_anchor(key, anchor))
    }

    /// An allowance with neither `anchor` nor `occurrence` matches only a mutant whose key is unique.
    pub fn matches_allowance(&self, allowance: &Allowance) -> bool {
        if let Some(anchor) = &allowance.anchor {
            return self.matches_anchor(&allowance.key, anchor);
        }
        let (ordinal, count) = self.occurrence;
        allowance.key == self.key
            && allowance.occurrence.map_or(count == 1, |occurrence| occurrence == ordinal)
    }

    pub fn format_label(&self) -> String {
        format!("{} ({})", self.format_name(), self.reported.status)
    }
}

/// Locates `mutants` in `text` and returns them in source order.
pub fn locate_reported_mutants(
    mutants: &[ReportedMutant],
    text: &str,
    is_nimblesite: bool,
) -> Result<Vec<LocatedMutant>, LocationError> {
    let (report_lines, lines) = (LineIndex::for_report(text), LineIndex::new(text));
    let (mut located, mut invalid_lines) = (Vec::with_capacity(mutants.len()), Vec::new());
    for mutant in mutants {
        let location = mutant.location;
        let range = if is_nimblesite {
            Some(locate_by_description(mutant, text, &report_lines).ok_or(LocationError::Stale)?)
        } else {
            report_lines.to_range(location.into()).filter(|_| location.start <= location.end)
        };
        match range {
            Some(range) => located.push(LocatedMutant::new(mutant.clone(), range, text, &lines)),
            None => invalid_lines.push(location.start.line),
        }
    }
    if !invalid_lines.is_empty() {
        return Err(LocationError::Invalid(invalid_lines));
    }
    located.sort_by_key(|mutant| mutant.reported.location.start);
    assign_occurrences(&mut located);
    Ok(located)
}

/// Converts the generated `mutants` of `file`, preserving their order. Each has the status
/// `Pending`.
pub fn locate_generated_mutants(file: &str, text: &str, mutants: &[Mutant]) -> Vec<LocatedMutant> {
    let (report_lines, lines) = (LineIndex::for_report(text), LineIndex::new(text));
    let locate = |(index, mutant): (usize, &Mutant)| {
        let reported = ReportedMutant {
            id: format!("{file}#{index}"),
            mutator_name: mutant.mutator.to_owned(),
            replacement: mutant.replacement.clone(),
            status: Status::Pending,
            location: report_lines.to_span(mutant.range.clone()).into(),
            status_reason: None,
            description: None,
            killed_by: Vec::new(),
            covered_by: None,
            duration: None,
            r#static: None,
            tests_completed: None,
        };
        LocatedMutant::new(reported, mutant.range.clone(), text, &lines)
    };
    let mut located: Vec<LocatedMutant> = mutants.iter().enumerate().map(locate).collect();
    assign_occurrences(&mut located);
    assign_sites(&mut located, text, |_| true);
    located
}

/// Sets `site` on each mutant that satisfies `is_selected`, and on all others of the same mutator.
/// Parses `text` only if there is such a mutant.
pub(super) fn assign_sites(
    mutants: &mut [LocatedMutant],
    text: &str,
    is_selected: impl Fn(&LocatedMutant) -> bool,
) {
    let selected = mutants.iter().filter(|mutant| is_selected(mutant));
    let mutators: HashSet<_> = selected.map(|mutant| mutant.key.mutator.as_str()).collect();
    let edits: Vec<_> = mutants
        .iter()
        .map(|m| (m.key.mutator.as_str(), m.range.clone(), m.reported.replacement.as_str()))
        .collect();
    for (index, site) in anchors::locate_sites(text, &edits, &mutators) {
        mutants[index].site = Some(site);
    }
}

fn assign_occurrences(mutants: &mut [LocatedMutant]) {
    let mut indexes_by_key: HashMap<&MutantKey, Vec<usize>> = HashMap::new();
    for (index, mutant) in mutants.iter().enumerate() {
        indexes_by_key.entry(&mutant.key).or_default().push(index);
    }
    let groups: Vec<Vec<usize>> = indexes_by_key.into_values().collect();
    for mut indexes in groups {
        indexes.sort_by_key(|&index| mutants[index].reported.location.start);
        for (ordinal, &index) in (1..).zip(&indexes) {
            mutants[index].occurrence = (ordinal, indexes.len());
        }
    }
}

/// Nimblesite's end position is wrong for multi-line spans, but its description contains the
/// original code.
fn locate_by_description(
    mutant: &ReportedMutant,
    text: &str,
    lines: &LineIndex,
) -> Option<Range<usize>> {
    let (start, end) = (mutant.location.start, mutant.location.end);
    let offset =
        lines.get_line_range(start.line)?.start.checked_add(start.column.checked_sub(1)?)?;
    let change =
        mutant.description.as_deref()?.strip_prefix(&mutant.mutator_name)?.strip_prefix(": ")?;
    let original =
        change.strip_suffix(&mutant.replacement).and_then(|rest| rest.strip_suffix(" → "));
    let original = original.or_else(|| change.get(..end.column.checked_sub(start.column)?))?;
    // The checkout may differ from the report in line endings, or have an added byte order mark.
    let lf_text = original.replace("\r\n", "\n");
    let bom_length = if start.line == 1 { text.len() - strip_bom(text).len() } else { 0 };
    let variants = [lf_text.clone(), lf_text.replace('\n', "\r\n")];
    [offset, offset.saturating_add(bom_length)].into_iter().find_map(|offset| {
        let rest = text.get(offset..)?;
        let variant = variants.iter().find(|variant| rest.starts_with(*variant))?;
        Some(offset..offset + variant.len())
    })
}
