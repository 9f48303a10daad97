//! Scaffolds a manifest and tests: infers a package's settings and suggests files as gates.

mod test_globs;

use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;
use serde_json::{Value, json};
pub use test_globs::TestFinder;
use yaml_rust2::YamlLoader;

use crate::check;
use crate::dart::mutators::is_generated;
use crate::dart::quote_string;
use crate::finding::Finding;
use crate::manifest::{self, Manifest};
use crate::project::config::LOCK_FILE;
use crate::project::{Package, Vfs};

const TRACEFILE: &str = "coverage/lcov.info";
/// Common `spec.rewrite` rules, for packages that do not test `lib/src/a/b.dart` in `test/src/a/`.
const TEST_LAYOUTS: [(&str, &str); 3] =
    [("^lib/(src/)?", "test/"), ("^lib/(.*/)?", "test/"), ("^lib/(src/)?", "test/unit/")];
/// The first version of package:test that supports `--coverage-path`.
const MIN_TEST_VERSION_FOR_LCOV: (u32, u32) = (1, 27);

/// A file that contains decision points and could become a gate.
#[derive(Debug)]
pub struct GateSuggestion {
    pub path: String,
    pub decision_count: usize,
    pub line_count: usize,
    pub has_test: bool,
    pub impurity: Option<Finding>,
}

/// Infers the settings of the package at `root`, selecting the test layout that finds a test for
/// the most `files`.
pub fn infer_settings(root: &Path, files: &[String], vfs: &Arc<Vfs>) -> Value {
    let open_package = |settings: &Value| {
        Package::with_manifest(root, Manifest::from_settings(settings), vfs.clone())
    };
    let command = select_coverage_command(&open_package(&json!({})));
    let base = json!({"gateCommand": command, "lcov": {"file": TRACEFILE}});
    if files.is_empty() {
        return base;
    }
    let with_layout = |(from, to): (&str, &str)| {
        let mut settings = base.clone();
        settings["spec"] = json!({"rewrite": [{"from": from, "to": to}]});
        settings
    };
    let count_untested = |settings: &Value| {
        let package = open_package(settings);
        files.iter().filter(|file| package.find_tests(file).is_empty()).count()
    };
    let candidates = std::iter::once(base.clone()).chain(TEST_LAYOUTS.map(with_layout));
    candidates.min_by_key(count_untested).unwrap_or(base)
}

pub fn has_manifest(root: &Path) -> bool {
    root.join(manifest::FILE).symlink_metadata().is_ok()
}

/// If `root` has no manifest, infers the settings from the tests of `files`.
pub fn load_or_infer_package(root: &Path, files: &[String]) -> anyhow::Result<Package> {
    if has_manifest(root) {
        return Package::load(root);
    }
    Ok(infer_package(root, files, Arc::default()))
}

/// The package at `root` with no gates, and with settings inferred from the tests of `files`.
pub fn infer_package(root: &Path, files: &[String], vfs: Arc<Vfs>) -> Package {
    Package::with_manifest(root, Manifest::from_settings(&infer_settings(root, files, &vfs)), vfs)
}

/// Renders a new manifest with `entries` in `list`, which is `gates` or `candidates`.
pub fn render_manifest(list: &str, entries: Vec<Value>, settings: &Value) -> String {
    let mut manifest = json!({"gates": []});
    manifest[list] = entries.into();
    manifest["settings"] = settings.clone();
    format!("{manifest:#}\n")
}

/// Renders a failing test stub for `gate`, to be saved at the path `test`.
pub fn render_test(package: &Package, gate: &str, test: &str) -> String {
    let framework = if package.uses_flutter() { "flutter_test/flutter_test" } else { "test/test" };
    let mut imports = [format!("package:{framework}.dart"), package.to_import_uri(gate, test)];
    imports.sort_by_key(|uri| (!uri.starts_with("package:"), uri.clone()));
    let [first, second] = imports.map(|uri| quote_string(&uri));
    let decides = package
        .manifest
        .find_gate(gate)
        .map(|gate| gate.decides.as_str())
        .filter(|text| !text.is_empty());
    let name = quote_string(decides.unwrap_or(gate));
    format!(
        "import {first};\nimport {second};\n\nvoid main() {{\n  \
         test({name}, () {{\n    fail('Write this test.');\n  }});\n}}\n"
    )
}

/// Returns the Dart files under `lib/`, excluding generated files and tests.
pub fn list_library_files(package: &Package) -> Vec<String> {
    let mut files = package.list_dart_files();
    files.retain(|file| {
        file.starts_with("lib/") && !is_generated(file) && !file.ends_with("_test.dart")
    });
    files
}

/// Returns the suggestions in descending order of decision points per line.
pub fn suggest_gates(package: &Package, tests: &TestFinder) -> Vec<GateSuggestion> {
    let analyze_file = |path: String| {
        let source = package.read_source(&path).ok()?;
        let outline = source.outline();
        let code = outline.blank_comments(&source.text);
        let line_count = code.lines().filter(|line| !line.trim().is_empty()).count();
        let has_test = tests.has_test(&path);
        let suggestion = GateSuggestion {
            path,
            decision_count: outline.decision_count,
            line_count,
            has_test,
            impurity: None,
        };
        (outline.decision_count > 0 && outline.part_of.is_none()).then_some(suggestion)
    };
    let mut suggestions: Vec<GateSuggestion> =
        list_library_files(package).into_par_iter().filter_map(analyze_file).collect();
    let paths: Vec<String> = suggestions.iter().map(|suggestion| suggestion.path.clone()).collect();
    for (suggestion, impurity) in
        suggestions.iter_mut().zip(check::find_impurities(package, &paths))
    {
        suggestion.impurity = impurity;
    }
    // Adding 20 lines prevents a one-line file with one decision point from ranking first.
    let compute_density = |suggestion: &GateSuggestion| {
        suggestion.decision_count as f64 / (suggestion.line_count + 20) as f64
    };
    suggestions.sort_by(|a, b| compute_density(b).total_cmp(&compute_density(a)));
    suggestions
}

fn select_coverage_command(package: &Package) -> Vec<&'static str> {
    let command = match (package.uses_flutter(), read_locked_test_version(package)) {
        (true, _) => "flutter test --coverage --branch-coverage",
        (false, Some(version)) if version < MIN_TEST_VERSION_FOR_LCOV => {
            "dart run coverage:test_with_coverage --branch-coverage"
        }
        (false, _) => "dart test --coverage-path=coverage/lcov.info --branch-coverage",
    };
    command.split(' ').collect()
}

fn read_locked_test_version(package: &Package) -> Option<(u32, u32)> {
    let lock = package.vfs.read_source(&package.config.as_ref()?.directory.join(LOCK_FILE)).ok()?;
    let documents = YamlLoader::load_from_str(&lock.text).ok()?;
    let test = &documents.first()?["packages"]["test"];
    let mut components =
        test["version"].as_str().filter(|_| test["source"].as_str() == Some("hosted"))?.split('.');
    Some((components.next()?.parse().ok()?, components.next()?.parse().ok()?))
}
