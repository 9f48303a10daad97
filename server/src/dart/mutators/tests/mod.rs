//! Helpers for the mutator tests, and the tests that apply to all mutators.

mod cases;
mod common_rules;
mod recommended;
mod type_queries;

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use tempfile::TempDir;

use super::probe::TypeInfo;
use super::{Mutant, MutantScan, Operators};
use crate::process::cancellation::CancellationToken;
use crate::toolchain::mutant_generator::MutantGenerator;
use crate::toolchain::sdk::Sdk;

/// The mutants that need no analysis server.
pub fn list_untyped_mutants(source: &str, operators: Operators) -> Vec<Mutant> {
    let scan = MutantScan::new(source, operators).unwrap();
    let type_infos = vec![
        TypeInfo::default();
        scan.build_type_probe().map_or(0, |probe| probe.query_offsets.len())
    ];
    scan.resolve_mutants(&type_infos).unwrap().mutants
}

pub fn has_type_queries(source: &str) -> bool {
    MutantScan::new(source, Operators::Standard).unwrap().build_type_probe().is_some()
}

/// Formats as `original → replacement` each mutant whose mutator name starts with `mutator`.
pub fn format_mutants(source: &str, mutants: &[Mutant], mutator: &str) -> Vec<String> {
    let selected = mutants.iter().filter(|mutant| mutant.mutator.starts_with(mutator));
    selected
        .map(|mutant| format!("{} → {}", &source[mutant.range.clone()], mutant.replacement))
        .collect()
}

#[track_caller]
pub fn assert_mutants(mutator: &str, source: &str, expected: &[&str]) {
    assert_eq!(
        format_mutants(source, &list_untyped_mutants(source, Operators::Standard), mutator),
        expected,
        "{source}"
    );
}

/// Like [`assert_mutants`], with `statements` wrapped in a function body that has no mutant.
#[track_caller]
pub fn assert_body_mutants(mutator: &str, statements: &str, expected: &[&str]) {
    assert_mutants(mutator, &format!("int f() {{ {statements} }}"), expected);
}

/// Like [`assert_body_mutants`], for the mutants that only [`Operators::All`] has.
#[track_caller]
pub fn assert_extended_mutants(mutator: &str, statements: &str, expected: &[&str]) {
    let source = format!("int f() {{ {statements} }}");
    let (standard, all) = (
        list_untyped_mutants(&source, Operators::Standard),
        list_untyped_mutants(&source, Operators::All),
    );
    assert_eq!(all[..standard.len()], standard);
    let added_count = list_untyped_mutants(&source, Operators::Recommended).len() - standard.len();
    let extended = &all[standard.len()..all.len() - added_count];
    assert_eq!(format_mutants(&source, extended, mutator), expected, "{source}");
}

/// A resolved package named `sample`, and a mutant generator for it.
pub struct TestPackage {
    directory: TempDir,
    pub sdk: Sdk,
    pub generator: MutantGenerator,
}

impl TestPackage {
    /// `None` if the Dart SDK is not installed.
    pub fn new() -> Option<Self> {
        let directory = tempfile::tempdir().unwrap();
        let Ok(sdk) = Sdk::locate(None, directory.path(), false) else {
            assert!(std::env::var_os("DART_GATES_NO_SKIP").is_none(), "`dart` is not on PATH");
            // The test harness would capture the output of `eprintln!`.
            let test = std::thread::current().name().unwrap_or_default().to_owned();
            writeln!(std::io::stderr(), "SKIPPED: {test} needs `dart` on PATH").unwrap();
            return None;
        };
        let generator_sdk = sdk.clone();
        let generator =
            MutantGenerator::new(directory.path(), Box::new(move || Ok(generator_sdk.clone())));
        let package = Self { directory, sdk, generator };
        package.write_file("pubspec.yaml", "name: sample\n");
        package.write_file(
            ".dart_tool/package_config.json",
            r#"{"configVersion": 2,
                "packages": [{"name": "sample", "rootUri": "../", "packageUri": "lib/"}]}"#,
        );
        Some(package)
    }

    pub fn resolve_path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn write_file(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.resolve_path(name).parent().unwrap()).unwrap();
        std::fs::write(self.resolve_path(name), text).unwrap();
    }

    pub fn generate_mutants(&mut self, name: &str, source: &str) -> Result<Vec<Mutant>> {
        self.generate_mutants_with_operators(name, source, Operators::Standard)
    }

    pub fn generate_mutants_with_operators(
        &mut self,
        name: &str,
        source: &str,
        operators: Operators,
    ) -> Result<Vec<Mutant>> {
        let files = [(self.resolve_path(name), source.to_owned())];
        self.generator.generate_mutants(&files, operators, &CancellationToken::default())?.remove(0)
    }

    #[track_caller]
    pub fn assert_mutants(&mut self, mutator: &str, source: &str, expected: &[&str]) {
        let mutants = self.generate_mutants("lib/sample.dart", source).unwrap();
        assert_eq!(format_mutants(source, &mutants, mutator), expected, "{source}");
    }
}
