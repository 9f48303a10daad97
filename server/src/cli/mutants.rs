//! `mutants`: lists the mutants of files without running tests.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::args::OperatorSet;
use super::console::{Console, format_status};
use super::output::{strip_control_characters, write_stdout};
use super::packages::{find_package_root, load_or_infer_package};
use crate::fs::{disk, paths};
use crate::mutation::located::{self, LocatedMutant};

pub fn list_mutants(
    directory: &Path,
    names: &[String],
    operators: Option<OperatorSet>,
    console: &mut Console,
) -> Result<u8> {
    let files_by_package = read_files_by_package(directory, names)?;
    let context = console.create_run_context()?;
    let (mut entries, mut mutant_count, mut exit_code) = (Vec::new(), 0, 0);
    for (root, files) in files_by_package {
        let package = load_or_infer_package(&root, &[])?;
        let operators = operators.map_or(package.manifest.settings.operators, Into::into);
        let results = context.create_mutant_generator(&package).generate_mutants(
            &files,
            operators,
            &context.cancel,
        )?;
        for ((file, text), result) in files.iter().zip(results) {
            let name = paths::to_relative(directory, file);
            let mutants = match result {
                Ok(mutants) => located::locate_generated_mutants(&name, text, &mutants),
                Err(error) => {
                    exit_code = console.report_error(Some(&root), "mutants", &error.context(name));
                    continue;
                }
            };
            mutant_count += mutants.len();
            if console.is_text() {
                print_mutants(&name, &mutants)?;
            } else {
                entries.extend(mutants.iter().map(|mutant| build_json_entry(&name, text, mutant)));
            }
        }
    }
    let summary = format!(
        "{} ({mutant_count} mutant(s) in {} file(s))",
        format_status(exit_code == 0),
        names.len()
    );
    console.print_summary("mutants", exit_code == 0, &summary);
    console.extra_json_fields.insert("mutants".into(), entries.into());
    Ok(exit_code)
}

/// Returns the absolute path and the text of each file in `names`, grouped by package root.
fn read_files_by_package(
    directory: &Path,
    names: &[String],
) -> Result<BTreeMap<PathBuf, Vec<(PathBuf, String)>>> {
    let mut files_by_package: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for name in names {
        let file = paths::join(directory, name);
        let text = disk::read_text(&file, disk::MAX_SOURCE_BYTES)
            .with_context(|| format!("cannot read {name}"))?;
        let root = find_package_root(&file).unwrap_or_else(|| directory.to_owned());
        files_by_package.entry(root).or_default().push((file, text));
    }
    Ok(files_by_package)
}

fn print_mutants(file: &str, mutants: &[LocatedMutant]) -> Result<()> {
    write_stdout(|out| {
        for mutant in mutants {
            let start = mutant.reported.location.start;
            let line = format!("{file}:{}:{} / {}", start.line, start.column, mutant.format_name());
            writeln!(out, "{}", strip_control_characters(&line))?;
        }
        Ok(())
    })
}

fn build_json_entry(file: &str, text: &str, mutant: &LocatedMutant) -> Value {
    let start = mutant.reported.location.start;
    json!({
        "file": file,
        "mutator": mutant.key.mutator,
        "original": text[mutant.range.clone()],
        "replacement": mutant.reported.replacement,
        "occurrence": mutant.occurrence.0,
        "line": start.line,
        "column": start.column,
    })
}
