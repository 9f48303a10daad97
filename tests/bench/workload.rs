//! Packages, tracefiles and reports for the `commands` benchmark.
//!
//! Large files are streamed, because a child process inherits its parent's peak memory figure.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Project, copy_recursively};

pub const COVERED_TRACEFILE: &str = "covered.info";
/// Every second line of each gate is uncovered.
pub const UNCOVERED_TRACEFILE: &str = "uncovered.info";
/// The tracefile of a run in which each gate has a selfcheck probe.
pub const PROBED_TRACEFILE: &str = "probed.info";

const CHAIN_LENGTH: usize = 500;
const MUTANTS_PER_GATE: usize = 100;
/// Records of other packages, which bring a tracefile to about 100 kB for each gate.
const EXTERNAL_RECORDS_PER_GATE: usize = 30;

/// Generates 1,000 files per unit of `factor`: 100 gates, their 100 tests, 300 unrelated files, and
/// an import chain of 500 that every gate imports.
pub fn generate_project(factor: usize) -> Project {
    let project = Project::new("");
    let generate_function = |zone: usize| {
        format!(
            "/// The fee in zone {zone}.\nint fee{zone}(int grams, bool express) {{\n  \
             if (grams <= {zone}) {{\n    return 0;\n  }}\n  \
             return express ? grams * 2 : grams ~/ 500;\n}}\n\n"
        )
    };
    let code: String = (0..12).map(generate_function).collect();
    let chain_length = CHAIN_LENGTH * factor;
    for index in 1..chain_length {
        let next = index + 1;
        project.write_file(
            &format!("lib/link{index}.dart"),
            &format!("import 'link{next}.dart';\n{code}"),
        );
    }
    project.write_file(&format!("lib/link{chain_length}.dart"), &code);
    for index in 0..300 * factor {
        project.write_file(&format!("lib/other{index}.dart"), &code);
    }
    let mut gates = Vec::new();
    for gate in 0..100 * factor {
        let path = format!("lib/gate{gate}.dart");
        project.write_file(&path, &format!("import 'link1.dart';\n{code}"));
        let test = format!("import 'package:shop/gate{gate}.dart';\nvoid main() {{}}\n");
        project.write_file(&format!("test/gate{gate}_test.dart"), &test);
        gates.push(json!({"path": path, "decides": "fees", "impact": "losses"}));
    }
    project.edit_manifest(|manifest| manifest["gates"] = gates.into());
    project
}

/// Makes the last file of a generated package's chain impure.
pub fn add_impure_import(project: &Project, factor: usize) {
    let last = format!("lib/link{}.dart", CHAIN_LENGTH * factor);
    project.write_file(&last, &format!("import 'dart:io';\n{}", project.read_file(&last)));
}

pub fn copy_project(package: &Path) -> Project {
    let project = Project::empty();
    copy_recursively(package, &project.root);
    project
}

/// Writes tracefiles, two report shards and `perf` measurements. Returns the gate paths.
pub fn add_results(project: &Project) -> Vec<String> {
    let manifest = project.read_json("test-gates.json");
    let entries = manifest["gates"].as_array().unwrap();
    let gates: Vec<String> =
        entries.iter().map(|gate| gate["path"].as_str().unwrap().to_owned()).collect();
    for name in [COVERED_TRACEFILE, UNCOVERED_TRACEFILE, PROBED_TRACEFILE] {
        write_tracefile(project, name, &gates).unwrap();
    }
    for shard_index in [1, 2] {
        write_shard(project, shard_index, &gates).unwrap();
    }
    let metrics: Vec<String> = (0..gates.len()).map(|index| format!("Fee{index}")).collect();
    let measurements: String =
        metrics.iter().map(|name| format!("{name}(RunTime): 2 us.\n")).collect();
    project.write_file("measured.txt", &measurements);
    project.write_file(".gitignore", "/*.info\n/?.json\n.dart_tool/\n");
    project.edit_manifest(|manifest| {
        manifest["settings"]["lcov"] = json!({"file": "lcov.info", "floors": {"lib": 1}});
        manifest["settings"]["perf"] = json!({"metrics": metrics});
    });
    gates
}

fn write_tracefile(project: &Project, name: &str, gates: &[String]) -> std::io::Result<()> {
    let mut file = BufWriter::new(File::create(project.root.join(name))?);
    let mut write_record = |path: &str, hits: &[bool]| {
        writeln!(file, "SF:{path}")?;
        for (line, hit) in (1..).zip(hits) {
            writeln!(file, "DA:{line},{}", u8::from(*hit))?;
        }
        for (line, hit) in (1..).zip(hits).filter(|(line, _)| line % 4 == 0 || *line == hits.len())
        {
            writeln!(file, "BRDA:{line},0,0,{}", u8::from(*hit))?;
        }
        writeln!(file, "end_of_record")
    };
    for gate in gates {
        let lines = 0..project.read_file(gate).lines().count();
        let mut hits: Vec<bool> =
            lines.map(|line| name != UNCOVERED_TRACEFILE || line % 2 == 1).collect();
        if name == PROBED_TRACEFILE {
            // The probe's comment line and its uncovered function.
            hits.extend([true, false]);
        }
        write_record(gate, &hits)?;
    }
    for index in 0..gates.len() * EXTERNAL_RECORDS_PER_GATE {
        write_record(&format!("/ci/packages/other/lib/file{index}.dart"), &[true; 280])?;
    }
    file.flush()
}

/// Half of the mutants survive.
fn write_shard(project: &Project, shard_index: usize, gates: &[String]) -> std::io::Result<()> {
    let mut file = BufWriter::new(File::create(project.root.join(format!("{shard_index}.json")))?);
    let config = json!({"shard": {"index": shard_index, "count": 2}});
    write!(file, r#"{{"schemaVersion": "2", "config": {config}, "files": {{"#)?;
    for (gate_index, gate) in gates.iter().enumerate() {
        let source = project.read_file(gate);
        let lines = source.lines().count();
        let build_mutant = |index: usize| {
            let build_position =
                |column: usize| json!({"line": index % lines + 1, "column": column});
            let is_in_shard = index % 2 + 1 == shard_index;
            let status = if is_in_shard { ["Killed", "Survived"][index % 2] } else { "Pending" };
            json!({
                "id": format!("{gate}#{index}"), "mutatorName": "BlockStatement",
                "replacement": "{}", "status": status,
                "location": {"start": build_position(1), "end": build_position(20)},
                "coveredBy": ["test 1", "test 2", "test 3"],
            })
        };
        let mutants: Value = (0..MUTANTS_PER_GATE).map(build_mutant).collect();
        let entry = json!({"language": "dart", "source": source, "mutants": mutants});
        write!(file, "{}{}: {entry}", if gate_index == 0 { "" } else { "," }, json!(gate))?;
    }
    write!(file, "}}}}")?;
    file.flush()
}
