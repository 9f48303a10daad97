//! Runs the engine on one package and compares the status of each mutant with the oracle's.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;

use crate::generator::{Files, GATE, Package};
use crate::oracle::{Oracle, Status};
use crate::summary::Summary;
use crate::support::{CommandOutput, Project, REPORT};

/// Each execution strategy, and the text that names it in the engine's output.
const STRATEGIES: [(&str, &str); 3] = [
    ("isolate", "an isolate for each mutant"),
    ("process", "a process for each mutant"),
    ("test runner", "the test runner for each mutant"),
];

#[derive(Deserialize)]
struct Mutant {
    location: Location,
    replacement: String,
    status: Status,
}

#[derive(Deserialize)]
struct Location {
    start: Position,
    end: Position,
}

#[derive(Deserialize)]
struct Position {
    line: usize,
    column: usize,
}

impl Mutant {
    /// Returns the byte range of the mutant in `source`, which must be ASCII.
    fn find_range(&self, source: &str) -> std::ops::Range<usize> {
        let find_offset = |&Position { line, column }: &Position| {
            source.split_inclusive('\n').take(line - 1).map(str::len).sum::<usize>() + column - 1
        };
        find_offset(&self.location.start)..find_offset(&self.location.end)
    }
}

/// Compares at most `sample_size` mutants of `package`, evenly spaced in the report.
pub fn compare_package(
    package: &Package,
    binary: &Path,
    oracle: &mut Oracle,
    sample_size: usize,
) -> Summary {
    let mut summary =
        Summary { package_count: 1, kinds: package.kinds.clone(), ..Summary::default() };
    let label = format!("seed {} ({})", package.seed, package.scenario_names.join(", "));
    let project = Project::new("");
    package.files.iter().for_each(|(path, text)| project.write_file(path, text));
    project.resolve_dependencies();
    let engine_output = run_engine(binary, &project);
    let save_package = |files: &Files, name: &str, oracle_output: &str| {
        let mut files = files.clone();
        files.insert("pubspec.yaml".into(), project.read_file("pubspec.yaml"));
        files.insert("../engine.txt".into(), engine_output.clone());
        files.insert("../oracle.txt".into(), oracle_output.to_owned());
        files.insert("../unmutated.dart".into(), package.files[GATE].clone());
        save_files(&files, &format!("seed-{}/{name}", package.seed)).display().to_string()
    };

    if oracle.get_status(&package.files) != Status::Survived {
        oracle.remove_cached_status(&package.files);
        let directory = save_package(&package.files, "unmutated", &oracle.output);
        summary.errors.push(format!("{label}: the unmutated tests fail in {directory}"));
        return summary;
    }
    let mutants = read_mutants(&project).unwrap_or_default();
    if mutants.is_empty() {
        let directory = save_package(&package.files, "unmutated", "");
        summary.errors.push(format!("{label}: no mutant reported in {directory}\n{engine_output}"));
        return summary;
    }
    let strategy = STRATEGIES
        .iter()
        .find(|(_, text)| engine_output.contains(&format!("{GATE}: {text}")))
        .map_or("unknown", |(name, _)| name);

    let source = &package.files[GATE];
    if let Some(description) = compare_reuse(binary, &project, source, &mutants) {
        summary.disagreements.push(format!("{label}: {description}"));
    }
    let sample_size = sample_size.min(mutants.len());
    for index in (0..sample_size).map(|index| index * mutants.len() / sample_size) {
        let mutant = &mutants[index];
        let range = mutant.find_range(source);
        let mut files = package.files.clone();
        files.get_mut(GATE).unwrap().replace_range(range.clone(), &mutant.replacement);
        let expected = oracle.get_status(&files);
        *summary.counts_by_status.entry(expected).or_default() += 1;
        *summary.counts_by_strategy.entry(strategy).or_default() += 1;
        if mutant.status == expected {
            continue;
        }
        let statuses = [expected, oracle.run_tests(&files), oracle.run_tests(&files)];
        let Position { line, column } = mutant.location.start;
        let description = format!(
            "{label}: {GATE}:{line}:{column} {:?} → {:?}: engine {:?} ({strategy}), oracle \
             {statuses:?}\n    {}",
            &source[range],
            mutant.replacement,
            mutant.status,
            save_package(&files, &format!("mutant-{index}"), &oracle.output),
        );
        if statuses == [expected; 3] {
            summary.disagreements.push(description);
        } else {
            oracle.remove_cached_status(&files);
            summary.racy_mutants.push(description);
        }
    }
    summary
}

fn run_engine(binary: &Path, project: &Project) -> String {
    let CommandOutput { stdout, stderr, .. } = CommandOutput::capture(
        Command::new(binary)
            .args(["--batch", "mutation"])
            .current_dir(&project.root)
            .env_remove("CI")
            .env_remove("TEST_GATES_DART_MUTANT"),
    );
    stdout + &stderr
}

/// Mutates a version of the gate that has a survivor written in, and then `source` again, which
/// reuses results of that version. Describes how the statuses differ from those of `mutants`.
fn compare_reuse(
    binary: &Path,
    project: &Project,
    source: &str,
    mutants: &[Mutant],
) -> Option<String> {
    let survivors: Vec<_> = mutants.iter().filter(|it| it.status == Status::Survived).collect();
    let survivor = survivors.get(survivors.len() / 2)?;
    let mut edited = source.to_owned();
    edited.replace_range(survivor.find_range(source), &survivor.replacement);
    let [_, output] = [&edited, source].map(|text| {
        project.write_file(GATE, text);
        run_engine(binary, project)
    });
    let list_statuses = |mutants: &[Mutant]| Vec::from_iter(mutants.iter().map(|it| it.status));
    let (expected, actual) =
        (list_statuses(mutants), list_statuses(&read_mutants(project).unwrap_or_default()));
    (expected != actual)
        .then(|| format!("{expected:?} became {actual:?} after an edit was reverted\n{output}"))
}

fn read_mutants(project: &Project) -> Option<Vec<Mutant>> {
    let report = project.root.join(REPORT).exists().then(|| project.read_json(REPORT))?;
    Vec::deserialize(&report["files"][GATE]["mutants"]).ok()
}

/// Writes `files` to a package below `target/tmp/differential/<name>`, and returns its root.
fn save_files(files: &Files, name: &str) -> PathBuf {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("differential").join(name);
    _ = fs::remove_dir_all(&directory);
    let root = directory.join("shop");
    for (path, text) in files {
        let file = root.join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }
    root
}
