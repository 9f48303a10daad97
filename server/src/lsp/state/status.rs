//! Builds the `dartGates/status` payload, for clients with a custom view of the gates.

use std::collections::BTreeSet;
use std::path::Path;

use super::documents::DocumentStore;
use super::package::PackageState;
use crate::finding::Finding;
use crate::lsp::protocol::ext::{CoverageSummary, FileStatus, PackageStatus};
use crate::manifest;
use crate::project::Package;

pub fn build_package_status(
    root: &Path,
    state: &PackageState,
    documents: &DocumentStore,
    is_running: bool,
) -> PackageStatus {
    let package = state.package.as_ref();
    let directory_name = root.file_name().unwrap_or_default().to_string_lossy();
    let gates = package.into_iter().flat_map(|package| {
        package.gates.iter().map(|gate| build_file_status(state, package, &gate.path, documents))
    });
    let mutated_files = state.results.iter_ad_hoc_files().map(|(file, _)| file);
    let mutated_files = mutated_files.filter(|it| state.results.get_mutation_result(it).is_some());
    let paths = BTreeSet::from_iter(mutated_files.chain(state.run_failures.iter_ad_hoc_files()));
    let files = paths.into_iter().filter_map(|path| {
        let package =
            package.filter(|it| it.manifest.find_gate(path).is_none() && it.is_file(path));
        Some(build_file_status(state, package?, path, documents))
    });
    PackageStatus {
        root: documents.get_uri(root),
        manifest: state.has_manifest.then(|| documents.get_uri(&root.join(manifest::FILE))),
        name: package.and_then(Package::name).unwrap_or(&directory_name).to_owned(),
        running: is_running,
        errors: count_errors(state.findings.iter()),
        gates: gates.collect(),
        files: files.collect(),
    }
}

fn build_file_status(
    state: &PackageState,
    package: &Package,
    path: &str,
    documents: &DocumentStore,
) -> FileStatus {
    let PackageState { results, findings, .. } = state;
    let gate = package.manifest.find_gate(path);
    let source = package.read_source(path).unwrap_or_default();
    let tests = results.find_tests(package, path);
    let test_findings = tests.iter().flat_map(|test| findings.iter_file(test));
    // The finding of a missing gate or an unmatched glob is indexed under the manifest, not under `path`.
    let has_no_test =
        !package.get_test_globs(path).is_empty() && package.find_runnable_tests(path).is_err();
    let missing_count = usize::from(!package.is_file(path) || has_no_test);
    let own_count = count_errors(findings.iter_file(path).chain(test_findings));
    let entry_count = usize::from(gate.is_some_and(|gate| gate.entry_error.is_some()));
    let (mutation, failure) = (results.summarize_mutation(package, path), state.find_failure(path));
    FileStatus {
        path: path.to_owned(),
        uri: documents.get_uri(&package.to_absolute_path(path)),
        test_uri: tests.first().map(|test| documents.get_uri(&package.to_absolute_path(test))),
        decides: gate.map_or_default(|gate| gate.decides.clone()),
        errors: gate.map_or(0, |_| own_count + missing_count + entry_count),
        coverage: gate.and_then(|_| results.get_coverage(path)).map(|coverage| CoverageSummary {
            lines: coverage.count_lines_found(),
            lines_hit: coverage.count_lines_hit(),
            branches: coverage.branches.len(),
            branches_taken: coverage.count_branches_taken(),
            stale: results.is_coverage_stale(path, &source.text),
        }),
        label: match (failure, &mutation) {
            (Some(failure), _) => format!("errored: {failure}"),
            (None, Some(mutation)) => mutation.format_label(),
            (None, None) => "not mutated yet".into(),
        },
        failure: failure.map(str::to_owned),
        mutation,
    }
}

fn count_errors<'a>(findings: impl Iterator<Item = &'a Finding>) -> usize {
    findings.filter(|finding| finding.is_error()).count()
}
