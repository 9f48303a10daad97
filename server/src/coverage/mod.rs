//! Checks that a tracefile covers every line and every branch of every gate.

mod advice;
pub mod embedded_record;
pub mod floors;
mod gate;
pub mod last_record;
pub mod lcov;
pub mod probes;

use std::borrow::Cow;
use std::collections::BTreeMap;

use embedded_record::extract_record;
use lcov::{Coverage, CoverageByFile, Tracefile};
use rayon::prelude::*;

use crate::dart::coverage::CodeKind;
use crate::finding::{self, Code, CommandResult, Finding};
use crate::fs::paths;
use crate::manifest::Gate;
use crate::project::record::{InputChange, InputRecord};
use crate::project::{Package, Source, path_mapping};
use crate::text::Span;

const NO_RECORD_NOTE: &str = "note: the freshness of this tracefile could not be verified, because \
    it has no record of its inputs. `dart-gates test` writes one; run any merging inside `gateCommand`";

/// A tracefile whose paths are mapped to the files of a package.
#[derive(Debug, Default)]
pub struct CoverageReport {
    pub files: CoverageByFile,
    /// Records of files outside the package, keyed by their `SF:` path.
    external_files: CoverageByFile,
    /// The `tracefile-invalid` findings.
    pub errors: Vec<Finding>,
    /// For a tracefile without a record: a partial one from the last run, or `None`.
    pub record: Option<InputRecord>,
    path: String,
    has_branches: bool,
    /// Whether the tracefile has no record at all.
    is_empty: bool,
    /// Whether there are gates, and none has executable code. Computed only without branch data.
    has_only_constant_gates: bool,
}

impl CoverageReport {
    /// Fails with a `tracefile-invalid` finding if `path` cannot be read.
    pub fn load(package: &Package, path: &str) -> Result<Self, Box<Finding>> {
        let source = package.read_results(path).map_err(|error| {
            let message =
                format!("cannot read the tracefile: {error}. `dart-gates test` writes it");
            Finding::new(Code::TracefileInvalid, path, message)
        })?;
        let has_gates = || {
            let files = Self::parse(package, path, &source.text).files;
            package.manifest.gates.iter().any(|gate| files.contains_key(&gate.path))
        };
        let Some(embedded) = extract_record(package, &source, has_gates) else {
            let record = last_record::load_last_record(package, path);
            return Ok(Self { record, ..Self::parse(package, path, &source.text) });
        };
        let report = Self::parse(package, path, &embedded.relocate_paths(package, &source.text));
        Ok(Self { record: Some(embedded.record), ..report })
    }

    pub fn parse(package: &Package, path: &str, text: &str) -> Self {
        let Tracefile {
            mut records,
            malformed_lines,
            unclosed_record_lines,
            version_conflict_lines,
        } = Tracefile::parse(text);
        let create_invalid_finding =
            |message: String| Finding::new(Code::TracefileInvalid, path, message);
        let mut errors = Vec::new();
        for (lines, problem) in [
            (malformed_lines, "an entry is malformed"),
            (unclosed_record_lines, "a record has no `end_of_record`"),
            (version_conflict_lines, "`VER:` differs from an earlier record of the same file"),
        ] {
            if let Some(&first_line) = lines.first() {
                let message = format!(
                    "{problem} at line {}. Collect coverage again",
                    finding::format_list(lines)
                );
                errors.push(create_invalid_finding(message).with_span(Span::from_line(first_line)));
            }
        }
        let has_branches = records.values().any(|coverage| !coverage.branches.is_empty());
        let is_empty = records.is_empty();
        let has_no_code = |Gate { path, .. }: &Gate| {
            let source = package.read_source(&paths::to_forward_slashes(path));
            source.is_ok_and(|source| source.coverage_model().code_kind == CodeKind::None)
        };
        let gates = &package.manifest.gates;
        let has_only_constant_gates =
            !has_branches && !gates.is_empty() && gates.iter().all(has_no_code);
        let record_paths: Vec<String> = records.keys().cloned().collect();
        let matches = path_mapping::map_paths(package, record_paths.iter().map(String::as_str));
        for (file, paths) in &matches.ambiguous {
            if package.manifest.find_gate(file).is_some() {
                let paths = paths.join(" and ");
                let message = format!("{paths} each match {file}. Keep only this package's record");
                errors.push(create_invalid_finding(message));
            }
        }
        let mut files: CoverageByFile = BTreeMap::new();
        for (file, paths) in matches.by_file {
            let mut coverage = Coverage::default();
            for record_coverage in paths.into_iter().filter_map(|path| records.remove(path)) {
                coverage.merge(record_coverage);
            }
            if coverage.has_conflict && package.manifest.find_gate(&file).is_some() {
                errors.push(create_invalid_finding(format!(
                    "the records of {file} have different lines, so they come from different \
                     packages, versions or compilers. Keep only this package's current record"
                )));
            }
            files.insert(file, coverage);
        }
        Self {
            files,
            external_files: records,
            errors,
            record: None,
            path: path.to_owned(),
            has_branches,
            is_empty,
            has_only_constant_gates,
        }
    }

    pub fn check_package(&self, package: &Package) -> CommandResult {
        let mut result = CommandResult::from_findings(
            [package.manifest.collect_findings(), self.collect_findings()].concat(),
        );
        result.notes.push(self.format_overall_coverage(package));
        let stale_gates = self.find_stale_gates(package);
        let check_gate = |Gate { path, .. }: &Gate| {
            let file = paths::to_forward_slashes(path);
            let finding = if !package.is_file(&file) {
                package.create_gate_missing_finding(path)
            } else if let Some(change) = stale_gates.get(path.as_str()) {
                create_stale_finding(path, change)
            } else {
                match package.read_source(&file) {
                    Ok(source) => {
                        let gaps = self.find_gaps(package, &file, &source);
                        return (self.format_row(&file, &source, gaps.is_empty()), gaps);
                    }
                    Err(error) => {
                        Finding::new(Code::UnreadableFile, path, format!("cannot be read: {error}"))
                    }
                }
            };
            (None, vec![finding])
        };
        for (row, findings) in package.gates.par_iter().map(check_gate).collect::<Vec<_>>() {
            result.notes.extend(row);
            result.findings.extend(findings);
        }
        for floor in floors::measure_floors(package, &self.files) {
            result.notes.push(floor.format_row());
            result.findings.extend(floor.check_floor(package));
        }
        result.notes.extend(match self.record.as_ref().filter(|record| !record.is_partial) {
            Some(record) => record.describe_unverified_versions(package),
            None => Some(NO_RECORD_NOTE.to_owned()),
        });
        let summary = format!("({} gate(s) at 100% line and branch coverage)", package.gates.len());
        if result.is_success() { result.with_summary(summary) } else { result }
    }

    /// Whether the tracefile is neither invalid nor stale.
    pub fn is_valid_and_current(&self, package: &Package) -> bool {
        let is_mismatched = |path: &str| {
            let pair = self.get_instrumented_file(path).zip(package.read_source(path).ok());
            pair.is_some_and(|(coverage, source)| {
                gate::check_record_matches_source(path, &source, coverage).is_some()
            })
        };
        self.errors.is_empty()
            && self.find_stale_gates(package).is_empty()
            && !package.manifest.gates.iter().any(|gate| is_mismatched(&gate.path))
    }

    /// Returns the findings about the tracefile itself, excluding those about gates.
    pub fn collect_findings(&self) -> Vec<Finding> {
        let no_branches = (!self.has_branches && !self.has_only_constant_gates).then(|| {
            let message = if self.is_empty {
                "the tracefile is empty: the tests loaded no executable code through a `package:` \
                 URI, or the coverage command ran no test"
            } else {
                "the tracefile has no branch data. Add `--branch-coverage` to the command that \
                 writes it"
            };
            Finding::new(Code::CoverageNoBranches, &self.path, message)
        });
        self.errors.iter().cloned().chain(no_branches).collect()
    }

    /// Returns the uncovered lines and branches of `gate`, or the reason why the tracefile does not
    /// describe it. `source` is its text at the time of measurement.
    pub fn find_gaps(&self, package: &Package, gate: &str, source: &Source) -> Vec<Finding> {
        let model = source.coverage_model();
        let Some(coverage) = self.get_instrumented_file(gate) else {
            if model.code_kind == CodeKind::None {
                return Vec::new();
            }
            let problem = if self.is_empty { "is empty" } else { "has no lines for this gate" };
            let advice = advice::explain_missing_record(package, gate, source);
            let message = format!("the tracefile {problem}. {advice}");
            return vec![Finding::new(Code::CoverageMissing, gate, message)];
        };
        let mismatch = gate::check_record_matches_source(gate, source, coverage);
        // The line numbers of a stale record refer to another text.
        if mismatch.as_ref().is_some_and(|finding| finding.code == Code::CoverageStale) {
            return Vec::from_iter(mismatch);
        }
        let required = gate::remove_exempt_entries(coverage, model);
        let mut findings = gate::find_uncovered_entries(package, gate, source, &required);
        if coverage.branches.is_empty() && self.has_branches {
            let message = "the tracefile has branch data, but none for this gate. Collect all \
                           coverage with `--branch-coverage`";
            findings.push(Finding::new(Code::CoverageNoBranches, gate, message));
        }
        findings.extend(mismatch);
        findings
    }

    /// Returns the record of `gate` without the entries that no test needs to hit.
    pub fn get_required_coverage(&self, gate: &str, source: &Source) -> Option<Cow<'_, Coverage>> {
        Some(gate::remove_exempt_entries(self.files.get(gate)?, source.coverage_model()))
    }

    fn format_row(&self, gate: &str, source: &Source, is_covered: bool) -> Option<String> {
        let count_entries = |coverage: &Coverage| coverage.lines.len() + coverage.branches.len();
        let summary = match self.get_instrumented_file(gate) {
            Some(coverage) => {
                let required = gate::remove_exempt_entries(coverage, source.coverage_model());
                match count_entries(coverage) - count_entries(&required) {
                    0 => required.to_string(),
                    count => format!("{required}, excluding {count} unreachable or generated"),
                }
            }
            None if is_covered => "no executable code".to_owned(),
            None => return None,
        };
        Some(format!("  {} {gate}: {summary}", finding::get_status_symbol(is_covered)))
    }

    fn get_instrumented_file(&self, file: &str) -> Option<&Coverage> {
        self.files.get(file).filter(|coverage| coverage.count_lines_found() != 0)
    }

    fn find_stale_gates(&self, package: &Package) -> BTreeMap<String, InputChange> {
        self.record.as_ref().map_or_default(|record| record.find_stale_gates(package))
    }

    fn format_overall_coverage(&self, package: &Package) -> String {
        let (mut hit, mut found) = (0, 0);
        for (path, coverage) in self.files.iter().chain(&self.external_files) {
            if !package.manifest.settings.is_excluded_from_summary(path) {
                hit += i128::from(coverage.count_lines_hit());
                found += i128::from(coverage.count_lines_found());
            }
        }
        if found == 0 {
            return "reference: no instrumented lines in the lcov file".into();
        }
        let percent = 100.0 * hit as f64 / found as f64;
        format!("reference: overall line coverage {percent:.2}% ({hit}/{found}, not gated)")
    }
}

/// Loads and checks the tracefile at the path `tracefile`.
pub fn check_tracefile(package: &Package, tracefile: &str) -> CommandResult {
    match CoverageReport::load(package, tracefile) {
        Ok(report) => report.check_package(package),
        Err(finding) => CommandResult::from_findings(vec![*finding]),
    }
}

fn create_stale_finding(gate: &str, change: &InputChange) -> Finding {
    let message = change.format_message("coverage was collected", "test");
    Finding::new(Code::CoverageStale, gate, message)
}

#[cfg(test)]
mod tests;
