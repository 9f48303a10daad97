//! The package for the `server` benchmark, with its tracefile and report.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use dart_gates::project::Package;
use dart_gates::project::imports::ImportGraph;
use serde_json::{Value, json};

use crate::support::{Project, REPORT, copy_recursively};

pub const MANIFEST: &str = "test-gates.json";
pub const TRACEFILE: &str = "coverage/lcov.info";
/// A generated gate of 100 lines.
pub const GATE: &str = "lib/gates/g0.dart";
/// Imported by [`GATE`] at depth 10. Starts with [`PLACEHOLDER_COMMENT`].
pub const TRANSITIVE_IMPORT: &str = "lib/chain0/f9.dart";
pub const PLACEHOLDER_COMMENT: &str = "// import";
pub const BANNED_IMPORT: &str = "import 'dart:html';";

const CHAIN_LENGTH: usize = 10;
/// Each function has six lines.
const FUNCTIONS_PER_FILE: usize = 17;
const GATES_PER_COPY: usize = 100;
const MUTANTS_PER_SURVIVOR: usize = 100;

pub struct Workload {
    pub project: Project,
    pub gates: Vec<String>,
}

impl Workload {
    /// Generates 2,000 files per unit of `factor`, including 100 gates that import 500 files in
    /// chains of ten.
    pub fn from_size_factor(factor: f64) -> Self {
        let project = Project::new("");
        let gates = add_gates(&project, "shop", (100.0 * factor).ceil() as usize);
        for index in 0..(1_300.0 * factor) as usize {
            let path = format!("lib/app{}/f{index}.dart", index / 20);
            project.write_file(&path, &generate_library("import 'dart:io';", "app"));
        }
        Self::with_results(project, gates, json!({}))
    }

    /// Copies `lib` and `test` of `package` `copy_count` times, with 100 gates per copy. Only
    /// [`BANNED_IMPORT`] is impure, so that each import closure is traversed in full.
    pub fn from_package(package: &Path, copy_count: usize) -> Self {
        let project = Project::new("");
        copy_recursively(&package.join("pubspec.yaml"), &project.root.join("pubspec.yaml"));
        let name = Package::load(&project.root).unwrap().name().unwrap().to_owned();
        let mut gates = add_gates(&project, &name, 1);
        for index in 0..copy_count {
            let libraries = add_package_copy(&project, package, &name, &format!("copy{index}"));
            let step = (libraries.len() / GATES_PER_COPY).max(1);
            for gate in libraries.into_iter().step_by(step).take(GATES_PER_COPY) {
                let test = gate.replacen("lib/", "test/", 1).replace(".dart", "_test.dart");
                if !project.root.join(&test).exists() {
                    project.write_file(&test, "void main() {}\n");
                }
                gates.push(gate);
            }
        }
        let rules = json!({"impureImports": {"defaults": false, "add": ["^dart:html$"]}});
        Self::with_results(project, gates, rules)
    }

    pub fn find_largest_gate(&self) -> &str {
        self.gates.iter().rev().max_by_key(|gate| self.project.read_file(gate).len()).unwrap()
    }

    pub fn find_most_imported_file(&self) -> String {
        let package = Package::load(&self.project.root).unwrap();
        let graph = ImportGraph::new(&package, self.gates.clone());
        let mut importer_counts = BTreeMap::<&String, usize>::new();
        for file in
            graph.iter_files().flat_map(|file| &file.imports).filter(|it| package.is_file(it))
        {
            *importer_counts.entry(file).or_default() += 1;
        }
        importer_counts.into_iter().max_by_key(|(_, count)| *count).unwrap().0.clone()
    }

    /// Pads the tracefile to `min_bytes` with records of other packages.
    pub fn write_tracefile(&self, path: &str, min_bytes: usize) {
        let mut tracefile = String::new();
        for gate in &self.gates {
            add_record(&mut tracefile, gate, self.project.read_file(gate).lines().count());
        }
        while tracefile.len() < min_bytes {
            let other = format!("/ci/other/lib/f{}.dart", tracefile.len());
            add_record(&mut tracefile, &other, 500);
        }
        self.project.write_file(path, &tracefile);
    }

    /// Returns the number of mutants.
    pub fn write_report(&self) -> usize {
        let mut count = 0;
        let mut files = Vec::new();
        for gate in &self.gates {
            let source = self.project.read_file(gate);
            let mutants = generate_mutants(&source);
            count += mutants.len();
            files.push(format!(
                "{}: {}",
                json!(gate),
                json!({"mutants": mutants, "source": source})
            ));
        }
        let report = format!(r#"{{"schemaVersion": "2", "files": {{{}}}}}"#, files.join(","));
        self.project.write_file(REPORT, &report);
        count
    }

    fn with_results(project: Project, gates: Vec<String>, mut settings: Value) -> Self {
        let build_entry =
            |path| json!({"path": path, "decides": "a price", "impact": "a wrong invoice"});
        let entries: Value = gates.iter().map(build_entry).collect();
        settings["lcov"] = json!({"file": TRACEFILE});
        project
            .edit_manifest(|manifest| *manifest = json!({"gates": entries, "settings": settings}));
        let workload = Self { project, gates };
        workload.write_report();
        // Run `test`, so that the tracefile has an input record and can become stale.
        workload.write_tracefile("coverage/measured.info", 0);
        workload
            .project
            .run_batch(&["test", "--", "cp", "coverage/measured.info", TRACEFILE])
            .assert_exit_code(0);
        workload
    }
}

/// Returns the paths of the copied libraries.
fn add_package_copy(project: &Project, package: &Path, name: &str, directory: &str) -> Vec<String> {
    let mut libraries = Vec::new();
    for source_root in ["lib", "test"] {
        let files =
            walkdir::WalkDir::new(package.join(source_root)).sort_by_file_name().into_iter();
        for file in files.flatten().map(walkdir::DirEntry::into_path) {
            if file.extension().is_none_or(|extension| extension != "dart") {
                continue;
            }
            let relative_path = file.strip_prefix(package.join(source_root)).unwrap().display();
            let path = format!("{source_root}/{directory}/{relative_path}");
            let text = std::fs::read_to_string(&file).unwrap();
            let uri_prefix = format!("package:{name}/");
            project.write_file(
                &path,
                &text.replace(&uri_prefix, &format!("{uri_prefix}{directory}/")),
            );
            if source_root == "lib" && !text.contains("\npart of ") {
                libraries.push(path);
            }
        }
    }
    libraries
}

/// Each import chain is shared by two gates.
fn add_gates(project: &Project, package_name: &str, count: usize) -> Vec<String> {
    let chain_count = count.div_ceil(2);
    for chain in 0..chain_count {
        for depth in 0..CHAIN_LENGTH {
            let next = format!("export 'f{}.dart';", depth + 1);
            let header = if depth + 1 < CHAIN_LENGTH { &next } else { PLACEHOLDER_COMMENT };
            let path = format!("lib/chain{chain}/f{depth}.dart");
            project.write_file(&path, &generate_library(header, &format!("link{depth}")));
        }
    }
    let mut gates = Vec::new();
    for index in 0..count {
        let path = format!("lib/gates/g{index}.dart");
        let header = format!("library;\nexport '../chain{}/f0.dart';", index % chain_count);
        project.write_file(&path, &generate_library(&header, "rule"));
        project.write_file(
            &format!("test/gates/g{index}_test.dart"),
            &generate_test(package_name, index),
        );
        gates.push(path);
    }
    gates
}

fn generate_library(header: &str, name: &str) -> String {
    let generate_function = |n| {
        format!(
            "int {name}n{n}(int amount, int rate) {{\n  if (amount > {n}) {{\n    \
             return amount * rate;\n  }}\n  return amount + rate;\n}}\n"
        )
    };
    let functions: String = (0..FUNCTIONS_PER_FILE).map(generate_function).collect();
    format!("{header}\n{functions}")
}

/// No test checks a boundary, so each function has a survivor.
fn generate_test(package_name: &str, gate: usize) -> String {
    let generate_case = |n| {
        format!(
            "  test('rule {n}', () {{\n    expect(rulen{n}(50, 3), 150);\n    \
             expect(rulen{n}(-5, 3), -2);\n  }});\n"
        )
    };
    let tests: String = (0..FUNCTIONS_PER_FILE).map(generate_case).collect();
    format!(
        "import 'package:{package_name}/gates/g{gate}.dart';\nimport 'package:test/test.dart';\n\n\
         void main() {{\n{tests}}}\n"
    )
}

fn add_record(tracefile: &mut String, path: &str, line_count: usize) {
    writeln!(tracefile, "SF:{path}").unwrap();
    for line in 1..=line_count {
        writeln!(tracefile, "DA:{line},1").unwrap();
    }
    writeln!(tracefile, "BRDA:1,0,0,1\nend_of_record").unwrap();
}

/// Generates two mutants for the first operator of each line. One in [`MUTANTS_PER_SURVIVOR`]
/// survives, starting with the first.
fn generate_mutants(source: &str) -> Vec<Value> {
    let mut mutants = Vec::new();
    for (line, text) in (1..).zip(source.lines()) {
        let Some(offset) = text.find(['>', '*', '+']) else { continue };
        for replacement in [">=", "<="] {
            let [start, end] =
                [offset + 1, offset + 2].map(|column| json!({"line": line, "column": column}));
            let survives = mutants.len() % MUTANTS_PER_SURVIVOR == 0;
            mutants.push(json!({
                "id": mutants.len().to_string(),
                "mutatorName": "Operator",
                "replacement": replacement,
                "status": if survives { "Survived" } else { "Killed" },
                "location": {"start": start, "end": end},
            }));
        }
    }
    mutants
}
