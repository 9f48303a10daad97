//! Renders the overview of a mutation run as text, and limits the findings that precede it.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::finding::{Code, Finding};
use crate::mutation::MutantCounts;
use crate::mutation::overview::{FileOverview, Overview};
use crate::text::format_count;

/// How much of a run of several files is printed as text.
#[derive(Debug, Clone, Copy)]
pub struct OutputLimits {
    findings_per_code: usize,
    file_rows: usize,
}

impl OutputLimits {
    pub const TERMINAL: Self = Self { findings_per_code: 10, file_rows: 30 };
    pub const LOG: Self = Self { findings_per_code: 100, file_rows: usize::MAX };

    /// Returns the findings to print, and a line for each code that has more.
    pub fn limit_findings<'a>(
        self,
        findings: impl Iterator<Item = &'a Finding>,
    ) -> (Vec<&'a Finding>, Vec<String>) {
        let mut counts: HashMap<Code, usize> = HashMap::new();
        let is_within_limit = |finding: &&Finding| {
            *counts.entry(finding.code).and_modify(|count| *count += 1).or_insert(1)
                <= self.findings_per_code
        };
        let printed = findings.filter(is_within_limit).collect();
        let format_rest = |code: &Code| {
            let count =
                counts.get(code)?.checked_sub(self.findings_per_code).filter(|it| *it > 0)?;
            Some(format!(
                "  … and {count} more of {}. To list them, name one file, or pass --html or \
                 --format json",
                code.name()
            ))
        };
        (printed, Code::ALL.iter().filter_map(format_rest).collect())
    }
}

/// The score comes last, where it stays on the screen.
pub fn format_overview(overview: &Overview, limits: OutputLimits) -> Vec<String> {
    if overview.totals.mutants == 0 {
        return Vec::new();
    }
    let mut lines = format_file_table(overview, limits.file_rows);
    let functions = overview.list_weakest_functions();
    if !functions.is_empty() {
        lines.extend([String::new(), "  Score  Survivors  Weakest functions".into()]);
    }
    for function in functions {
        let (score, survivors) = (format_score(function.counts), function.counts.survivors);
        let (name, file, line) = (function.declaration, function.file, function.line);
        lines.push(format!("{score:>7}  {survivors:>9}  {name} ({file}:{line})"));
    }
    lines.extend([String::new(), format_totals(overview.totals)]);
    lines
}

fn format_file_table(overview: &Overview, max_rows: usize) -> Vec<String> {
    type Column = (&'static str, fn(&MutantCounts) -> usize);
    let required: [Column; 3] = [
        ("Detected", |counts| counts.detected),
        ("Survived", |counts| counts.survivors - counts.no_coverage),
        ("No coverage", |counts| counts.no_coverage),
    ];
    let optional: [Column; 3] = [
        ("Allowed", |counts| counts.allowed),
        ("Ignored", |counts| counts.ignored),
        ("Not evaluable", |counts| counts.not_evaluable),
    ];
    let optional = optional.into_iter().filter(|(_, get_count)| get_count(&overview.totals) > 0);
    let columns = Vec::from_iter(required.into_iter().chain(optional));
    let format_row = |FileOverview { result, counts, .. }: &FileOverview| {
        let format_cell = |(title, get): &Column| format!("  {:>1$}", get(counts), title.len());
        let cells: String = columns.iter().map(format_cell).collect();
        format!("{:>7}{cells}  {}", format_score(*counts), result.gate)
    };
    let mut files = Vec::from_iter(overview.files.iter().filter(|file| file.counts.mutants > 0));
    files.sort_by_key(|file| Reverse(file.counts.survivors));
    let titles = Vec::from_iter(columns.iter().map(|(title, _)| *title)).join("  ");
    let mut lines = vec![String::new(), format!("  Score  {titles}  File")];
    lines.extend(files.iter().take(max_rows).map(|file| format_row(file)));
    if files.len() > max_rows {
        let omitted = format_count(files.len() - max_rows, "file");
        lines.push(format!("  … and {omitted} with no more survivors, which --batch lists"));
    }
    lines
}

fn format_totals(totals: MutantCounts) -> String {
    let excluded = [
        (totals.allowed, "allowed"),
        (totals.ignored, "ignored"),
        (totals.not_evaluable, "not evaluable"),
    ];
    let excluded = excluded.iter().filter(|(count, _)| *count > 0);
    let excluded = Vec::from_iter(excluded.map(|(count, label)| format!("{count} {label}")));
    format!(
        "Mutation score: {} ({} of {} detected{}{})",
        format_score(totals),
        totals.detected,
        format_count(totals.detected + totals.survivors, "mutant"),
        if excluded.is_empty() { "" } else { "; not counted: " },
        excluded.join(", ")
    )
}

fn format_score(counts: MutantCounts) -> String {
    counts.compute_score().map_or("n/a".into(), |score| score.to_string())
}
