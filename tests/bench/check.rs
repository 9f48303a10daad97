//! Times `--batch check` against `dart analyze` with a warm cache, on a generated package of 2,000
//! files. The import closures of its 100 gates contain 500 files.
//!
//!     cargo bench --bench check [-- <size factor> <functions in each file> <another dart-gates>]

#[allow(dead_code, unused_imports)]
#[path = "../e2e/support/mod.rs"]
mod support;
mod timing;

use std::process::Command;

use serde_json::json;
use support::{CommandOutput, Project};
use timing::measure_median_seconds;

fn main() {
    let mut numbers = std::env::args().filter_map(|argument| argument.parse::<usize>().ok());
    let (factor, function_count) = (numbers.next().unwrap_or(1), numbers.next().unwrap_or(12));
    let project = generate_project(factor, function_count);
    let run_analyze = || drop(project.run_dart(&["analyze"]).assert_exit_code(0));
    let mut files = std::env::args().skip(1).filter_map(|it| dunce::canonicalize(it).ok());
    let mut check = Command::new(files.find(|it| it.is_file()).unwrap_or(support::BINARY.into()));
    check.args(["--batch", "check"]).current_dir(&project.root);
    let mut run_check = || drop(CommandOutput::capture(&mut check).assert_exit_code(0));
    let first_run_seconds = measure_median_seconds(1, &mut run_check);
    run_analyze();
    let (analyze_seconds, check_seconds) =
        (measure_median_seconds(3, run_analyze), measure_median_seconds(9, run_check));
    let (file_count, line_count, ratio) =
        (2_000 * factor, 8 * function_count, analyze_seconds / check_seconds);
    println!("| Files | Lines in each | dart analyze | check, first run | check | Ratio |");
    println!("|---|---|---|---|---|---|");
    println!(
        "| {file_count} | {line_count} | {analyze_seconds:.2} s | {first_run_seconds:.3} s | {check_seconds:.3} s | {ratio:.0}× |"
    );
}

/// Each gate starts a chain of four exports. The other files are tests, or outside every gate's
/// import closure.
fn generate_project(factor: usize, function_count: usize) -> Project {
    let project = Project::new("");
    let mut gates = Vec::new();
    for file_index in 0..1_900 * factor {
        let (path, is_in_closure) = (format!("lib/f{file_index}.dart"), file_index < 500 * factor);
        let mut text = String::new();
        if is_in_closure && file_index % 5 != 4 {
            text += &format!("export 'f{}.dart';\n\n", file_index + 1);
        }
        text.extend((0..function_count).map(|zone| generate_function(file_index, zone)));
        project.write_file(&path, &text);
        if is_in_closure && file_index % 5 == 0 {
            project
                .write_file(&format!("test/f{file_index}_test.dart"), &generate_test(file_index));
            gates.push(json!({"path": path, "decides": "fees", "impact": "losses"}));
        }
    }
    project.edit_manifest(|manifest| manifest["gates"] = gates.into());
    project.resolve_dependencies();
    project
}

fn generate_function(file_index: usize, zone: usize) -> String {
    format!(
        "/// The fee in zone {zone}.
int fee{file_index}x{zone}(int grams, bool express) {{
  if (grams <= {zone}) {{
    return 0;
  }}
  return express ? grams * 2 : grams ~/ 500;
}}

"
    )
}

fn generate_test(file_index: usize) -> String {
    format!(
        "import 'package:shop/f{file_index}.dart';
import 'package:test/test.dart';

void main() {{
  test('fee', () => expect(fee{file_index}x0(0, true), 0));
}}
"
    )
}
