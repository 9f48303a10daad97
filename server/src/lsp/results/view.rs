//! A package's results as the editor displays them: spans are mapped through edits, and stale
//! results produce one informational finding where the CLI would report errors.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::mem::{replace, take};
use std::sync::Arc;

use super::ad_hoc::{AdHocSnapshot, find_entry};
use super::evaluation::{EvaluatedFile, EvaluatedFiles, demote_to_information, evaluate_gates};
use super::loader::{CoverageSnapshot, ReportSnapshot, ResultsSnapshot};
use super::span_map::{SpanMap, map_findings};
use super::staleness::StalenessTracker;
use crate::coverage::lcov::Coverage;
use crate::finding::{Code, Finding, Severity};
use crate::lsp::protocol::ext::MutationSummary;
use crate::lsp::runs::{ReportKind, RunId, Survivor};
use crate::lsp::threads;
use crate::manifest::{self, Gate};
use crate::mutation::report::Status;
use crate::mutation::{self, GateResult, LocatedMutant, MutationResults};
use crate::project::record::InputChange;
use crate::project::{Package, Source};
use crate::text::{Span, normalize_text};

#[derive(Default)]
pub struct ResultsView {
    coverage: Arc<CoverageSnapshot>,
    report: Arc<ReportSnapshot>,
    ad_hoc: Arc<AdHocSnapshot>,
    /// Evaluated with the current manifest, which may be newer than the snapshot's.
    gates: EvaluatedFiles,
    /// Likewise. An entry takes precedence over one in `gates`.
    ad_hoc_files: EvaluatedFiles,
    timeout_findings: HashMap<String, Vec<Finding>>,
    coverage_staleness: StalenessTracker,
    /// Indexed by `ReportKind`.
    report_staleness: [StalenessTracker; 3],
    partial_results: HashMap<String, PartialResult>,
}

/// The survivors that a run in progress has found in one gate.
struct PartialResult {
    run_id: RunId,
    /// The gate's text as the run has read it.
    text: String,
    survivors: Vec<LocatedMutant>,
}

impl ResultsView {
    /// Returns whether `snapshot` differs from the current one.
    pub fn apply_snapshot(
        &mut self,
        package: &Package,
        snapshot: &ResultsSnapshot,
        is_being_written: bool,
    ) -> bool {
        let (mut coverage, report) = (snapshot.coverage.clone(), snapshot.report.clone());
        // During a run the tracefile may be missing or incomplete. Keep the old findings meanwhile.
        let is_complete = (coverage.parsed.as_ref())
            .is_some_and(|it| !it.value.files.is_empty() && it.value.errors.is_empty());
        if is_being_written && !is_complete && self.coverage.parsed.is_some() {
            coverage = self.coverage.clone();
        }
        // The reports of a snapshot are replaced together.
        if Arc::ptr_eq(&coverage, &self.coverage) && Arc::ptr_eq(&report, &self.report) {
            return false;
        }
        let old = (
            replace(&mut self.gates, report.gates.clone()),
            replace(&mut self.ad_hoc_files, snapshot.ad_hoc.files.clone()),
            replace(&mut self.ad_hoc, snapshot.ad_hoc.clone()),
            replace(&mut self.coverage, coverage),
            replace(&mut self.report, report),
        );
        // Deallocating a large snapshot takes a significant fraction of its load time.
        threads::spawn_background_task(move || drop(old));
        self.reevaluate_gates(package);
        self.update_staleness(package);
        true
    }

    /// Call when anything may have changed. Reapplies the allowances, and returns the gates whose
    /// findings may differ as a result.
    pub fn reevaluate_gates(&mut self, package: &Package) -> Vec<String> {
        self.coverage_staleness.invalidate();
        self.report_staleness.iter_mut().for_each(StalenessTracker::invalidate);
        let old_gates = take(&mut self.gates);
        if let Some(report) = &self.report.parsed {
            self.gates = evaluate_gates(&report.value, package, &old_gates);
        }
        self.ad_hoc_files = self.ad_hoc.reevaluate_files(package, &self.ad_hoc_files);
        let results = package.gates.iter().filter_map(|gate| self.get_evaluated_file(&gate.path));
        let max_timeouts = package.manifest.settings.max_timeouts;
        let timeouts = mutation::check_timeouts(results.map(|it| &it.result), max_timeouts);
        self.timeout_findings.clear();
        for finding in timeouts {
            self.timeout_findings.entry(finding.file.clone()).or_default().push(finding);
        }
        let is_reused = |gate, new| old_gates.get(gate).is_some_and(|old| Arc::ptr_eq(old, new));
        let changed = self.gates.iter().filter(|(gate, new)| !is_reused(*gate, new));
        changed.map(|(gate, _)| gate.clone()).collect()
    }

    pub fn record_edit(&mut self, file: &str) {
        self.coverage_staleness.record_edit(file);
        self.report_staleness.iter_mut().for_each(|tracker| tracker.record_edit(file));
    }

    /// Returns the gates whose staleness has changed.
    pub fn update_staleness(&mut self, package: &Package) -> Vec<String> {
        let coverage_record = self.coverage.parsed.as_ref().and_then(|it| it.value.record.as_ref());
        let report_record = self.report.parsed.as_ref().and_then(|it| it.value.record.as_ref());
        let mut changed = self.coverage_staleness.update_stale_gates(coverage_record, package);
        let tracker = &mut self.report_staleness[ReportKind::Gates as usize];
        changed.extend(tracker.update_stale_gates(report_record, package));
        let selection = self.ad_hoc.add_indirect_tests(package);
        for kind in ReportKind::AD_HOC {
            let record = self.ad_hoc.get_report(kind).and_then(|it| it.record.as_ref());
            let tracker = &mut self.report_staleness[kind as usize];
            changed.extend(tracker.update_stale_gates(record, &selection));
        }
        changed
    }

    /// Discards the survivors that any other run has found in the same gate.
    pub fn add_survivor(&mut self, Survivor { run_id, gate, text, mutant }: Survivor) {
        match self.partial_results.get_mut(&gate) {
            Some(partial) if partial.run_id == run_id => partial.survivors.push(mutant),
            _ => {
                let partial = PartialResult { run_id, text, survivors: vec![mutant] };
                self.partial_results.insert(gate, partial);
            }
        }
    }

    /// Returns the gates in which `run_id` had found survivors.
    pub fn remove_survivors(&mut self, run_id: RunId) -> Vec<String> {
        let removed = self.partial_results.extract_if(|_, partial| partial.run_id == run_id);
        removed.map(|(gate, _)| gate).collect()
    }

    pub fn get_coverage(&self, gate: &str) -> Option<Cow<'_, Coverage>> {
        let tracefile = &self.coverage.parsed.as_ref()?.value;
        match self.coverage.measured_texts.get(gate) {
            Some(measured) => tracefile.get_required_coverage(gate, measured),
            None => tracefile.files.get(gate).map(Cow::Borrowed),
        }
    }

    pub fn get_measured_text(&self, gate: &str) -> Option<&str> {
        self.coverage.measured_texts.get(gate).map(|source| source.text.as_str())
    }

    /// Returns `None` if the report has no mutant in `gate`.
    pub fn get_mutation_result(&self, gate: &str) -> Option<&EvaluatedFile> {
        self.get_evaluated_file(gate).filter(|evaluated| evaluated.counts.mutants > 0)
    }

    /// The files that display the results of an ad hoc run, each with its report.
    pub fn iter_ad_hoc_files(&self) -> impl Iterator<Item = (&str, ReportKind)> {
        self.ad_hoc_files.iter().map(|(file, evaluated)| (file.as_str(), evaluated.report))
    }

    /// Whether a report or a run in progress has results for `file`.
    pub fn has_results(&self, file: &str) -> bool {
        self.get_evaluated_file(file).is_some() || self.partial_results.contains_key(file)
    }

    pub fn get_report(&self, kind: ReportKind) -> Option<&MutationResults> {
        match kind {
            ReportKind::Gates => Some(&self.report.parsed.as_ref()?.value),
            _ => self.ad_hoc.get_report(kind),
        }
    }

    /// The tests of a gate, or those that import another file with results.
    pub fn find_tests(&self, package: &Package, file: &str) -> Vec<String> {
        match package.manifest.find_gate(file) {
            Some(_) => package.find_tests(file),
            None => self.ad_hoc.add_indirect_tests(package).find_tests(file),
        }
    }

    /// Returns `None` if `file` has not been mutated. A gate with the results of an ad hoc run is
    /// stale, because the batch commands do not read those.
    pub fn summarize_mutation(&self, package: &Package, file: &str) -> Option<MutationSummary> {
        let is_ad_hoc = self.ad_hoc_files.contains_key(file);
        let evaluated =
            self.get_evaluated_file(file).filter(|it| is_ad_hoc || it.counts.mutants > 0)?;
        let text = &package.read_source(file).unwrap_or_default().text;
        Some(MutationSummary {
            counts: evaluated.counts,
            failed_timeouts: self.timeout_findings.get(file).map_or(0, Vec::len),
            changed_lines_only: evaluated.report == ReportKind::Diff,
            stale: self.is_report_stale(file, text)
                || is_ad_hoc && package.manifest.find_gate(file).is_some(),
        })
    }

    /// Whether `mutant` is one of those that `summarize_mutation` counts as killed. `None` if it is
    /// not counted at all.
    pub fn is_killed(&self, file: &str, mutant: &LocatedMutant) -> Option<bool> {
        match &mutant.reported.status {
            Status::Killed => Some(true),
            Status::Timeout => Some(mutant.is_allowed || !self.timeout_findings.contains_key(file)),
            status => (status.is_survivor() && !mutant.is_allowed).then_some(false),
        }
    }

    pub fn is_coverage_stale(&self, gate: &str, text: &str) -> bool {
        let is_edited = self.get_measured_text(gate).is_none_or(|old| !is_same_text(old, text));
        self.coverage.parsed.is_some() && (is_edited || self.coverage_staleness.is_stale(gate))
    }

    fn is_report_stale(&self, gate: &str, text: &str) -> bool {
        let Some(EvaluatedFile { result, counts, report, .. }) = self.get_evaluated_file(gate)
        else {
            return false;
        };
        let has_changed_input = self.report_staleness[*report as usize].is_stale(gate);
        match (counts.mutants, report) {
            (0, ReportKind::Gates) => result.findings.iter().any(|it| it.code == Code::ReportStale),
            (0, _) => has_changed_input,
            _ => has_changed_input || !is_same_text(&result.text, text),
        }
    }

    /// The mutants that are not killed or that match an allowance, with their spans in `source`.
    pub fn locate_retained_mutants(
        &self,
        gate: &str,
        source: &Source,
    ) -> Vec<(Span, &LocatedMutant)> {
        let result = self.get_mutation_result(gate).map(|evaluated| &evaluated.result);
        self.locate_mutants(gate, result, source)
    }

    /// Every mutant with its span in `source`. Slower, because it evaluates the gate again.
    pub fn locate_all_mutants(
        &self,
        package: &Package,
        file: &str,
        source: &Source,
    ) -> Vec<(Span, LocatedMutant)> {
        let result = self.get_mutation_result(file).and_then(|old| {
            Some(old.check_all_mutants(self.get_report(old.report)?, &find_entry(package, file)))
        });
        let mutants = self.locate_mutants(file, result.as_ref(), source);
        mutants.into_iter().map(|(span, mutant)| (span, mutant.clone())).collect()
    }

    /// The findings about the tracefile and the report as a whole.
    pub fn collect_file_findings(&self) -> Vec<Finding> {
        [self.coverage.findings.as_slice(), &self.report.findings].concat()
    }

    /// The coverage and mutation findings of the file at `path`, mapped to its current text.
    pub fn collect_findings(&self, package: &Package, path: &str) -> Vec<Finding> {
        let Ok(source) = package.read_source(path) else { return Vec::new() };
        let Some(gate) = package.manifest.find_gate(path) else {
            let mut findings = self.collect_mutant_findings(package, path, &source);
            findings.iter_mut().for_each(demote_to_information);
            // Otherwise one edit could add a finding to every file of the package.
            if !findings.is_empty() && self.is_report_stale(path, &source.text) {
                findings.push(self.build_ad_hoc_finding(path, &source.text));
            }
            return findings;
        };
        let mut findings = Vec::new();
        let mut has_gaps = false;
        if let Some(tracefile) = &self.coverage.parsed
            && let Some(measured) = self.coverage.measured_texts.get(path)
        {
            let gaps = tracefile.value.find_gaps(package, path, measured);
            has_gaps = !gaps.is_empty();
            findings.extend(map_findings(gaps, path, &measured.text, &source));
        }
        findings.extend(self.collect_mutant_findings(package, path, &source));
        findings.extend(match self.ad_hoc_files.contains_key(path) {
            true => Some(self.build_ad_hoc_finding(path, &source.text)),
            false => self.build_stale_finding(gate, &source.text, has_gaps),
        });
        findings
    }

    fn get_evaluated_file(&self, file: &str) -> Option<&EvaluatedFile> {
        self.ad_hoc_files.get(file).or_else(|| self.gates.get(file)).map(Arc::as_ref)
    }

    /// Omits the mutants whose code has changed. A survivor of a run in progress overrides the
    /// same mutant in `result`.
    fn locate_mutants<'a>(
        &'a self,
        gate: &str,
        result: Option<&'a GateResult>,
        source: &Source,
    ) -> Vec<(Span, &'a LocatedMutant)> {
        let map_mutants =
            |old_text: &str, mutants: &'a [LocatedMutant]| -> Vec<(Span, &'a LocatedMutant)> {
                let span_map = SpanMap::new(old_text, source);
                mutants
                    .iter()
                    .filter_map(|mutant| Some((span_map.map_span(mutant.span)?, mutant)))
                    .collect()
            };
        let partial = self.partial_results.get(gate);
        let new = partial.map_or_default(|partial| map_mutants(&partial.text, &partial.survivors));
        let mut old = result.map_or_default(|result| map_mutants(&result.text, &result.mutants));
        let overridden: HashSet<_> =
            new.iter().map(|&(span, mutant)| (span, &mutant.key)).collect();
        old.retain(|&(span, mutant)| !overridden.contains(&(span, &mutant.key)));
        [new, old].concat()
    }

    fn collect_mutant_findings(
        &self,
        package: &Package,
        gate: &str,
        source: &Source,
    ) -> Vec<Finding> {
        let mut findings = Vec::new();
        if let Some(EvaluatedFile { result, .. }) = self.get_evaluated_file(gate) {
            let reported =
                result.findings.iter().filter(|finding| finding.code != Code::ReportStale);
            let timeouts = self.timeout_findings.get(gate).into_iter().flatten();
            findings = map_findings(
                reported.chain(timeouts).cloned().collect(),
                gate,
                &result.text,
                source,
            );
            if !self.is_report_stale(gate, &source.text) {
                let read_text =
                    |file: &str| package.read_source(file).unwrap_or_default().text.clone();
                findings.extend(result.check_idle_tests(read_text));
            }
        }
        if let Some(PartialResult { text, survivors, .. }) = self.partial_results.get(gate) {
            let new =
                survivors.iter().filter_map(|mutant| mutation::check_mutant_status(gate, mutant));
            let new = map_findings(new.collect(), gate, text, source);
            let overridden: HashSet<_> =
                new.iter().map(|finding| (finding.span, &finding.subject)).collect();
            findings.retain(|old| !overridden.contains(&(old.span, &old.subject)));
            findings.extend(new);
        }
        findings
    }

    /// For the results of an ad hoc run that are stale, or that are displayed in a gate.
    fn build_ad_hoc_finding(&self, path: &str, text: &str) -> Finding {
        let message = if self.is_report_stale(path, text) {
            let edit = InputChange::from_edited_file(path);
            let report = self.get_evaluated_file(path).map(|evaluated| evaluated.report as usize);
            let change = report.and_then(|index| self.report_staleness[index].get_change(path));
            let change = change.unwrap_or(&edit);
            format!("This file's mutation results are out of date: {change}. Run its mutants")
        } else {
            "These results are not in the gates' report, which CI checks. Run this gate's mutants"
                .into()
        };
        Finding::new(Code::ReportStale, path, message).with_severity(Severity::Information)
    }

    fn build_stale_finding(&self, gate: &Gate, text: &str, has_gaps: bool) -> Option<Finding> {
        let path = gate.path.as_str();
        let (code, subject) =
            match (self.is_coverage_stale(path, text), self.is_report_stale(path, text)) {
                (true, true) => (Code::ReportStale, "coverage and mutation results are"),
                (false, true) => (Code::ReportStale, "mutation results are"),
                (true, false) => (Code::CoverageStale, "coverage is"),
                (false, false) => return None,
            };
        let (tracker, event, command) = match code {
            Code::CoverageStale => (&self.coverage_staleness, "coverage was collected", "test"),
            _ => (
                &self.report_staleness[ReportKind::Gates as usize],
                "the report was written",
                "mutation",
            ),
        };
        let edit = InputChange::from_edited_file(path);
        let reason = tracker.get_change(path).unwrap_or(&edit).format_message(event, command);
        let message = format!("This gate's {subject} out of date: {reason}");
        // Run-on-save never updates coverage, so a finding in the gate would be permanent.
        let finding =
            if code == Code::CoverageStale && self.get_mutation_result(path).is_some() && !has_gaps
            {
                Finding::new(code, manifest::FILE, message).with_span(gate.span)
            } else {
                Finding::new(code, path, message)
            };
        Some(finding.with_severity(Severity::Information))
    }
}

fn is_same_text(old: &str, new: &str) -> bool {
    old == new || normalize_text(old) == normalize_text(new)
}
