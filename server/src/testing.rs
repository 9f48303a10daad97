//! Unit test fixtures: small Dart projects, each defined by one string.

use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

use crate::finding::Finding;
use crate::fs::disk;
use crate::project::inputs::GateInputs;
use crate::project::record::InputRecord;
use crate::project::{InputRecorder, Package, ResultKind};

pub struct TestProject {
    pub package: Package,
    _directory: TempDir,
}

impl TestProject {
    /// In `files`, a line `=== path` starts a file. By default, the package `shop` has the gate
    /// `lib/tax.dart`, its test, and a manifest with `settings`.
    pub fn new(settings: &str, files: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let root = dunce::canonicalize(directory.path()).unwrap().join("shop");
        let gate = r#"{"path": "lib/tax.dart", "decides": "tax", "impact": "fines"}"#;
        let defaults = format!(
            "=== ../.git/HEAD\n=== pubspec.yaml\nname: shop\n=== lib/tax.dart\n\
             === test/tax_test.dart\n=== test-gates.json\n\
             {{\"gates\": [{gate}], \"settings\": {{{settings}}}}}\n{files}"
        );
        for file in defaults.split("=== ").skip(1) {
            let (path, text) = file.split_once('\n').unwrap();
            let text = text.replace("@ROOT@", root.to_str().unwrap());
            disk::write_file(&crate::fs::paths::join(&root, path), text).unwrap();
        }
        Self { package: Package::load(&root).unwrap(), _directory: directory }
    }

    /// The inputs of every gate that are known without a run.
    pub fn record_inputs(&self) -> InputRecord {
        let package = &self.package;
        let inputs = GateInputs::new(package, &package.gates);
        InputRecorder::new(package, &inputs, &ResultKind::ALL).record
    }

    pub fn write_file(&mut self, path: &str, text: &str) {
        disk::write_file(&self.package.to_absolute_path(path), text).unwrap();
        self.package = Package::load(&self.package.root).unwrap();
    }
}

/// Formats each finding as `code file:line`.
pub fn summarize_findings(findings: &[Finding]) -> Vec<String> {
    let format_line =
        |finding: &Finding| finding.get_line().map_or_default(|line| format!(":{line}"));
    findings
        .iter()
        .map(|finding| format!("{} {}{}", finding.code.name(), finding.file, format_line(finding)))
        .collect()
}

pub fn create_seeded_config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
