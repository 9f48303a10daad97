//! Times a cold run of a whole package, and of a ten-line diff, against the package's own tests.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use serde_json::Value;

use crate::measure_peak_memory;
use crate::support::{BINARY, CommandOutput};
use crate::timing::measure_median_seconds;

const DIFF_LINE_COUNT: usize = 10;

pub fn benchmark_packages(roots: &[PathBuf]) {
    println!("| Package | Mutants | `dart test` | Cold | Runs | `--diff` | Runs | Memory |");
    println!("|---|---|---|---|---|---|---|---|");
    roots.iter().for_each(|root| benchmark_package(&root.canonicalize().unwrap()));
}

fn benchmark_package(root: &Path) {
    let run_dart_test = || {
        let mut command = Command::new("dart");
        CommandOutput::capture(command.arg("test").current_dir(root)).assert_exit_code(0);
    };
    run_dart_test();
    let suite_seconds = measure_median_seconds(1, run_dart_test);
    let temp_directory = tempfile::tempdir().unwrap();
    let report_path = temp_directory.path().join("report.json");
    let git_directory = temp_directory.path().join("git");
    let build_cold_command = |arguments: &[&str]| {
        _ = std::fs::remove_dir_all(root.join(".dart_tool/dart-gates"));
        let mut command = Command::new(BINARY);
        command.args(["--batch", "mutation", "--report"]).arg(&report_path);
        command.args(arguments).current_dir(root);
        command
    };
    let (command, start_time) = (build_cold_command(&["lib"]), Instant::now());
    let megabytes = measure_peak_memory(command) >> 20;
    let cold_seconds = start_time.elapsed().as_secs_f64();
    let report: Value = serde_json::from_slice(&std::fs::read(&report_path).unwrap()).unwrap();
    let files = report["files"].as_object().unwrap();
    let count_mutants = |file: &Value| file["mutants"].as_array().unwrap().len();
    let mutant_count: usize = files.values().map(count_mutants).sum();

    // The base commit lacks the lines that follow the middle mutant of the largest file.
    let (path, file) = files.iter().max_by_key(|(_, file)| count_mutants(file)).unwrap();
    let middle_line = file["mutants"][count_mutants(file) / 2]["location"]["start"]["line"]
        .as_u64()
        .unwrap() as usize;
    let source = file["source"].as_str().unwrap();
    let mut lines: Vec<&str> = source.split_inclusive('\n').collect();
    lines.drain(middle_line - 1..lines.len().min(middle_line - 1 + DIFF_LINE_COUNT));
    crate::support::copy_recursively(&root.join("lib"), &git_directory.join("lib"));
    std::fs::write(git_directory.join(path), lines.concat()).unwrap();
    for arguments in ["init", "add .", "-c user.name=bench -c user.email= commit -m base"] {
        let mut command = Command::new("git");
        CommandOutput::capture(command.args(arguments.split(' ')).current_dir(&git_directory))
            .assert_exit_code(0);
    }
    assert!(!root.join(".git").exists(), "pass a copy of {} without .git", root.display());
    let link = tempfile::TempPath::try_from_path(root.join(".git")).unwrap();
    std::fs::write(&link, format!("gitdir: {}/.git", git_directory.display())).unwrap();
    let diff_seconds = measure_median_seconds(1, || {
        CommandOutput::capture(&mut build_cold_command(&["--diff", "HEAD"]))
            .assert_output_contains("Mutation score");
    });
    println!(
        "| {} | {mutant_count} | {suite_seconds:.1} s | {cold_seconds:.1} s | {:.1} | {diff_seconds:.1} s | {:.1} | {megabytes} MB |",
        root.file_name().unwrap().display(),
        cold_seconds / suite_seconds,
        diff_seconds / suite_seconds,
    );
}
