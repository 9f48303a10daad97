//! Reads and evaluates a package's tracefile and mutation report, off the main loop's thread.

use std::collections::HashMap;
use std::sync::Arc;

use super::ad_hoc::AdHocSnapshot;
use super::evaluation::{EvaluatedFiles, evaluate_gates, read_saved_source};
use super::parsed_file::{Invalidation, ParsedFile};
use crate::coverage::{CoverageReport, floors};
use crate::finding::{Code, Finding, Severity};
use crate::manifest::{self, Gate, Manifest};
use crate::mutation;
use crate::project::{Package, Source, Vfs};

/// Cheap to clone.
#[derive(Clone, Default)]
pub struct ResultsSnapshot {
    pub coverage: Arc<CoverageSnapshot>,
    pub report: Arc<ReportSnapshot>,
    pub ad_hoc: Arc<AdHocSnapshot>,
    /// A separate file cache, so that the main loop never reads a large result file.
    vfs: Arc<Vfs>,
    manifest: Option<Arc<Manifest>>,
}

#[derive(Default)]
pub struct CoverageSnapshot {
    pub parsed: Option<ParsedFile<CoverageReport>>,
    /// Each gate's text when its coverage was collected. The tracefile does not contain it.
    pub measured_texts: HashMap<String, Arc<Source>>,
    /// The findings about the tracefile as a whole.
    pub findings: Vec<Finding>,
}

#[derive(Default)]
pub struct ReportSnapshot {
    pub parsed: Option<ParsedFile<mutation::MutationResults>>,
    pub gates: EvaluatedFiles,
    /// The findings about the report as a whole.
    pub findings: Vec<Finding>,
}

impl ResultsSnapshot {
    /// Returns an up-to-date snapshot, which shares its unchanged parts with `self`.
    pub fn reload(&self, package: &Package) -> Self {
        let changes = self.vfs.refresh();
        let manifest_changed =
            self.manifest.as_ref().is_none_or(|old| !Arc::ptr_eq(old, &package.manifest));
        let invalidation =
            Invalidation { paths_changed: changes.has_listing_changes, manifest_changed };
        if changes.files.is_empty() && !invalidation.paths_changed && !manifest_changed {
            return self.clone();
        }
        let package = Package { vfs: self.vfs.clone(), ..package.clone() };
        let (coverage, report) = match package.is_file(manifest::FILE) {
            true => (
                self.coverage.reload(&package, invalidation),
                self.report.reload(&package, invalidation),
            ),
            false => Default::default(),
        };
        let gates_report = report.parsed.as_ref().map(|parsed| &*parsed.value);
        Self {
            ad_hoc: self.ad_hoc.reload(&package, gates_report, invalidation).into(),
            coverage: coverage.into(),
            report: report.into(),
            vfs: package.vfs,
            manifest: Some(package.manifest),
        }
    }
}

impl CoverageSnapshot {
    fn reload(&self, package: &Package, invalidation: Invalidation) -> Self {
        let Some(path) = &package.manifest.settings.tracefile else { return Self::default() };
        let parse = || CoverageReport::load(package, path);
        let on_missing =
            || build_missing_file_finding(Code::TracefileInvalid, path, "coverage", "test");
        let parsed = match ParsedFile::load(
            self.parsed.as_ref(),
            package,
            path,
            invalidation,
            parse,
            on_missing,
        ) {
            Ok(parsed) => parsed,
            Err(finding) => return Self { findings: vec![*finding], ..Self::default() },
        };
        let is_same_file = parsed.has_same_source(self.parsed.as_ref());
        let find_measured_text = |Gate { path, .. }: &Gate| {
            let fingerprint = match &parsed.value.record {
                Some(record) if !(record.is_partial && record.is_missing_gate(path)) => {
                    record.gates.get(path)?.roots.get(path)
                }
                _ => None,
            };
            let cached = self.measured_texts.get(path).filter(|_| is_same_file).cloned();
            let mut texts = cached.into_iter().chain(read_saved_source(package, path));
            let text = texts
                .find(|text| fingerprint.is_none_or(|expected| expected == text.fingerprint()))?;
            Some((path.clone(), text))
        };
        let measured_texts = package.gates.iter().filter_map(find_measured_text).collect();
        // Measuring the floors is slow: it parses each file that no test loads.
        let findings =
            if is_same_file && !invalidation.paths_changed && !invalidation.manifest_changed {
                self.findings.clone()
            } else {
                let measurements = floors::measure_floors(package, &parsed.value.files);
                let below_floor =
                    measurements.iter().filter_map(|measurement| measurement.check_floor(package));
                parsed.value.collect_findings().into_iter().chain(below_floor).collect()
            };
        Self { parsed: Some(parsed), measured_texts, findings }
    }
}

impl ReportSnapshot {
    fn reload(&self, package: &Package, invalidation: Invalidation) -> Self {
        let path = &package.manifest.settings.report;
        let parse = || {
            let report = mutation::MutationResults::load(package, path)?;
            report.check_not_sharded(path).map_or(Ok(report), |finding| Err(finding.into()))
        };
        let on_missing = || {
            build_missing_file_finding(Code::ReportInvalid, path, "mutation results", "mutation")
        };
        let parsed = match ParsedFile::load(
            self.parsed.as_ref(),
            package,
            path,
            invalidation,
            parse,
            on_missing,
        ) {
            Ok(parsed) => parsed,
            Err(finding) => return Self { findings: vec![*finding], ..Self::default() },
        };
        let is_same_file = parsed.has_same_source(self.parsed.as_ref());
        let cached = if is_same_file { &self.gates } else { &HashMap::new() };
        let gates = evaluate_gates(&parsed.value, package, cached);
        // Checking the rules is slow: it may parse all of `lib/`.
        let findings = if is_same_file && !invalidation.manifest_changed {
            self.findings.clone()
        } else {
            mutation::ignore::check_unused_rules(package, gates.values().map(|it| &it.result))
        };
        Self { parsed: Some(parsed), gates, findings }
    }
}

fn build_missing_file_finding(code: Code, path: &str, content: &str, command: &str) -> Finding {
    let message = format!(
        "No {content} yet: {path} does not exist. Run `dart-gates {command}`, or use a gate's code lens"
    );
    Finding::new(code, path, message).with_severity(Severity::Information)
}
