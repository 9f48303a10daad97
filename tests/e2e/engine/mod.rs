//! The VM strategies must give every mutant the same status as the test-runner strategy
//! (`--one-by-one`).

mod flutter;
mod hazards;
mod ineffective_tests;
mod kill_confirmation;
mod layouts;
mod non_termination;
mod process_state;
mod reuse;
mod runner_statuses;
mod sandbox;
mod schemata;
mod selection;
mod virtual_time;

use serde_json::Value;

use crate::support::{CommandOutput, Project, REPORT};

const ISOLATE_STRATEGY: &str = "lib/tax.dart: an isolate for each mutant";
const PROCESS_STRATEGY: &str = "lib/tax.dart: a process for each mutant, because";
const TEST_RUNNER_STRATEGY: &str = "lib/tax.dart: the test runner for each mutant, because";
const IMPORTS: &str = "import 'package:shop/tax.dart';\nimport 'package:test/test.dart';\n";

/// A CPU-bound test. Under virtual time, a delay would take no time.
const SLOW_TEST: &str = "test('slow', () => List.generate(300000, (i) => '$i').toSet());";

/// Creates a resolved package with the standard operators. In `files`, `@imports` expands to
/// [`IMPORTS`] and `@slow` to [`SLOW_TEST`].
fn create_package(files: &str) -> Project {
    let unindented = files.replace("\n            ", "\n").replace("@slow", SLOW_TEST);
    let project = Project::new(&unindented.replace("@imports\n", IMPORTS));
    project.edit_manifest(|manifest| {
        manifest["settings"]["mutation"]["operators"] = "standard".into();
    });
    project.resolve_dependencies();
    project
}

/// The mutants of `lib/tax.dart` in a run's report, and the run's stdout and stderr.
struct MutationResults {
    mutants: Vec<Value>,
    source: String,
    output: String,
}

/// Asserts that a default run prints `expected_output` and reports the same statuses as
/// `--one-by-one`. Returns the default run's results.
#[track_caller]
fn assert_strategies_agree(project: &Project, expected_output: &str) -> MutationResults {
    let default_results = run_mutation(project, &[]);
    assert!(
        default_results.output.contains(expected_output),
        "expected {expected_output:?} in the output:\n{}",
        default_results.output
    );
    let normalize = |results: &MutationResults| {
        results.list_statuses().join("\n").replace("NoCoverage", "Survived") + "\n"
    };
    let actual = normalize(&default_results);
    let run_test_runner = || normalize(&run_mutation(project, &["--one-by-one", "--jobs", "1"]));
    let expected = runner_statuses::get_runner_statuses(&actual, run_test_runner);
    assert_eq!(actual, expected, "{}", default_results.output);
    default_results
}

#[track_caller]
fn run_mutation(project: &Project, flags: &[&str]) -> MutationResults {
    read_results(project, project.run_batch(&[&["mutation", "--force"], flags].concat()))
}

#[track_caller]
fn read_results(project: &Project, command_output: CommandOutput) -> MutationResults {
    let output = format!("{}{}", command_output.stdout, command_output.stderr);
    assert!(project.root.join(REPORT).exists(), "{output}");
    let file = &project.read_json(REPORT)["files"]["lib/tax.dart"];
    MutationResults {
        mutants: file["mutants"].as_array().unwrap().clone(),
        source: file["source"].as_str().unwrap().to_owned(),
        output,
    }
}

impl MutationResults {
    /// Formats each mutant as `original → replacement: Status`, with only the first line of
    /// `original`.
    fn list_statuses(&self) -> Vec<String> {
        let format_mutant = |mutant: &Value| {
            let get_index =
                |end: &str, key: &str| mutant["location"][end][key].as_u64().unwrap() as usize - 1;
            let line = self.source.lines().nth(get_index("start", "line")).unwrap();
            let end = if get_index("end", "line") == get_index("start", "line") {
                get_index("end", "column")
            } else {
                usize::MAX
            };
            let original: String =
                line.chars().take(end).skip(get_index("start", "column")).collect();
            format!(
                "{original} → {}: {}",
                mutant["replacement"].as_str().unwrap(),
                mutant["status"].as_str().unwrap()
            )
        };
        self.mutants.iter().map(format_mutant).collect()
    }

    /// The number of mutants that the gate's output line reports for `optimization`.
    fn count_optimized(&self, optimization: &str) -> usize {
        let pattern = regex::Regex::new(&format!(r"(?:\[|, ){optimization}: (\d+)")).unwrap();
        pattern.captures(&self.output).map_or(0, |captures| captures[1].parse().unwrap())
    }

    #[track_caller]
    fn assert_optimized(&self, optimization: &str) -> &Self {
        assert!(self.count_optimized(optimization) > 0, "no {optimization} in:\n{}", self.output);
        self
    }

    /// Returns the first mutant that [`Self::list_statuses`] formats as `expected`, or panics.
    #[track_caller]
    fn expect_mutant(&self, expected: &str) -> &Value {
        let statuses = self.list_statuses();
        let index = statuses.iter().position(|status| status == expected);
        &self.mutants[index
            .unwrap_or_else(|| panic!("expected {expected:?} in {statuses:#?}\n{}", self.output))]
    }
}

/// Defines tests that are skipped if `dart` is not on `PATH`.
macro_rules! with_dart {
    ($($(#[$attribute:meta])* fn $name:ident() $body:block)*) => {$(
        $(#[$attribute])*
        #[test]
        fn $name() {
            if crate::support::has_dart() $body
        }
    )*};
}
use with_dart;
