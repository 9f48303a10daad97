//! The reports of ad hoc runs, which mutate files, a package or changed lines in place of the gates.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::evaluation::{EvaluatedFile, EvaluatedFiles};
use super::parsed_file::{Invalidation, ParsedFile};
use crate::commands::mutation::select_files;
use crate::finding::{Code, Finding};
use crate::lsp::runs::ReportKind;
use crate::manifest::Gate;
use crate::mutation::MutationResults;
use crate::project::Package;

#[derive(Default)]
pub struct AdHocSnapshot {
    reports: BTreeMap<ReportKind, ParsedFile<MutationResults>>,
    /// The files that display the results of one of `reports`. That includes a gate whose own
    /// results are missing or outdated.
    pub files: EvaluatedFiles,
    indirect_tests: Arc<HashMap<String, Vec<String>>>,
}

impl AdHocSnapshot {
    /// Ignores a report that cannot be read: it is a cache, which the next run replaces.
    pub fn reload(
        &self,
        package: &Package,
        gates_report: Option<&MutationResults>,
        invalidation: Invalidation,
    ) -> Self {
        let load_report = |kind: ReportKind| {
            let (path, old) = (kind.get_path(package), self.reports.get(&kind));
            let parse = || MutationResults::load_unsharded(package, &path);
            let on_missing = || Finding::new(Code::ReportInvalid, &path, "");
            Some((
                kind,
                ParsedFile::load(old, package, &path, invalidation, parse, on_missing).ok()?,
            ))
        };
        let reports = BTreeMap::from_iter(ReportKind::AD_HOC.into_iter().filter_map(load_report));
        let paths = reports.values().flat_map(|report| report.value.report.files.keys());
        let paths = BTreeSet::from_iter(paths.filter(|path| package.is_file(path)).cloned());
        let mut selection = package.clone();
        select_files(&mut selection, &Vec::from_iter(paths));

        let ad_hoc_reports = reports.iter().map(|(kind, parsed)| (*kind, &*parsed.value));
        let all_reports = gates_report.map(|it| (ReportKind::Gates, it)).into_iter();
        let candidates =
            Vec::from_iter(all_reports.chain(ad_hoc_reports).map(|(kind, results)| {
                let find_stale_gates =
                    || results.record.as_ref().map_or_default(|it| it.find_stale_gates(&selection));
                (kind, results, LazyCell::new(find_stale_gates))
            }));
        // Prefers current results, then those displayed so far, so that an edit switches nothing.
        let evaluate_file = |file: &Gate| {
            let is_gate = package.manifest.find_gate(&file.path).is_some();
            let old = self.files.get(&file.path);
            let old_kind = old.map_or(ReportKind::Gates, |old| old.report);
            let (kind, results, _) = (candidates.iter())
                .filter(|(kind, ..)| is_gate || *kind != ReportKind::Gates)
                .filter(|(_, results, _)| results.get_file_report(&file.path).is_some())
                .min_by_key(|(kind, _, stale_files)| {
                    let is_stale = stale_files.contains_key(&file.path);
                    (is_stale, is_stale && *kind != old_kind)
                })?;
            let is_same_file = reports.get(kind)?.has_same_source(self.reports.get(kind));
            let old = old.filter(|_| is_same_file && old_kind == *kind);
            Some((file.path.clone(), EvaluatedFile::new(results, *kind, package, file, old)))
        };
        let files = selection.gates.iter().filter_map(evaluate_file).collect();
        let indirect_tests = selection.indirect_tests.clone();
        drop(candidates);
        Self { reports, files, indirect_tests }
    }

    pub fn get_report(&self, kind: ReportKind) -> Option<&MutationResults> {
        Some(&self.reports.get(&kind)?.value)
    }

    /// Evaluates `files`, which must come from this snapshot, with the manifest of `package`.
    pub fn reevaluate_files(&self, package: &Package, files: &EvaluatedFiles) -> EvaluatedFiles {
        let reevaluate = |(path, old): (&String, &Arc<EvaluatedFile>)| {
            let (results, gate) = (self.get_report(old.report)?, find_entry(package, path));
            Some((path.clone(), EvaluatedFile::new(results, old.report, package, &gate, Some(old))))
        };
        files.iter().filter_map(reevaluate).collect()
    }

    /// A copy of `package` in which each of `files` has the tests that import it.
    pub fn add_indirect_tests(&self, package: &Package) -> Package {
        Package { indirect_tests: self.indirect_tests.clone(), ..package.clone() }
    }
}

/// The manifest entry of `file`, or an empty one if it is not a gate.
pub fn find_entry<'a>(package: &'a Package, file: &str) -> Cow<'a, Gate> {
    let gate = package.manifest.find_gate(file);
    gate.map_or_else(|| Cow::Owned(Gate::from_path(file, 0)), Cow::Borrowed)
}
