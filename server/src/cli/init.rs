//! `init`: writes the initial manifest and suggests files as gates.

use std::io::IsTerminal;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::console::Console;
use super::output::strip_control_characters;
use super::packages::load_or_infer_package;
use crate::fs::disk;
use crate::manifest::{self, Manifest};
use crate::project::Package;
use crate::project::config::PUBSPEC;
use crate::scaffold::{self, GateSuggestion, TestFinder};
use crate::text::format_count;

/// Small, because each gate requires full coverage and no surviving mutant.
const INITIAL_GATE_COUNT: usize = 3;
const MAX_SUGGESTIONS: usize = 10;

pub fn run_init(root: &Path, console: &mut Console) -> Result<()> {
    let path = root.join(manifest::FILE);
    ensure!(path.symlink_metadata().is_err(), "{} exists, and is left as it is", path.display());
    let package = load_or_infer_package(root, &[])?;
    if package.pubspec.is_none() {
        bail!("there is no {PUBSPEC} in {}. Run init in a Dart or Flutter package", root.display());
    }
    let settings =
        scaffold::infer_settings(root, &scaffold::list_library_files(&package), &package.vfs);
    let package = Package::with_manifest(root, Manifest::from_settings(&settings), package.vfs);
    let tests = TestFinder::new(&package);
    let (eligible, mut near_misses): (Vec<_>, Vec<_>) = scaffold::suggest_gates(&package, &tests)
        .into_iter()
        .partition(|suggestion| suggestion.has_test && suggestion.impurity.is_none());
    near_misses.retain(|suggestion| suggestion.has_test || suggestion.impurity.is_none());
    print_suggestions(&eligible, &near_misses, console);

    let mut gates: Vec<Value> = if console.is_interactive && std::io::stdin().is_terminal() {
        prompt_for_gates(&eligible)?
    } else {
        let selected = eligible.iter().take(INITIAL_GATE_COUNT);
        selected.map(|suggestion| build_gate_entry(&suggestion.path, "", "")).collect()
    };
    let mut has_exclusions = false;
    for gate in &mut gates {
        let globs = tests.suggest_globs(gate["path"].as_str().unwrap_or_default());
        has_exclusions |= globs.iter().any(|glob| glob.starts_with('!'));
        if !globs.is_empty() {
            gate["tests"] = globs.into();
        }
    }
    if has_exclusions {
        console.print_line(
            "The `!` globs in \"tests\" exclude files that a gate rejects, such as those with \
             skipped or platform-specific tests.",
        );
    }
    let gate_count = gates.len();
    let is_described = gates.iter().all(|gate| gate["decides"] != "" && gate["impact"] != "");
    let text = scaffold::render_manifest("gates", gates, &settings);
    disk::AtomicWrite::new(&path, text.as_bytes())?.commit_new()?;

    let next_step = match (gate_count, is_described) {
        (0, _) => "list a pure file that has a test under \"gates\"",
        (_, false) => "write \"decides\" and \"impact\" for each, then run `dart-gates all`",
        (_, true) => "run `dart-gates all`",
    };
    let summary = format!("OK ({} with {gate_count} gate(s)). Next: {next_step}", manifest::FILE);
    console.print_summary("init", true, &summary);
    Ok(())
}

fn print_suggestions(
    eligible: &[GateSuggestion],
    near_misses: &[GateSuggestion],
    console: &mut Console,
) {
    if !eligible.is_empty() {
        console.print_line("Good gates, best first (pure, tested, dense in decisions):");
    }
    for suggestion in eligible.iter().take(MAX_SUGGESTIONS) {
        console.print_line(&format_suggestion(suggestion));
    }
    if !near_misses.is_empty() {
        console.print_line("Near misses:");
    }
    for suggestion in near_misses.iter().take(MAX_SUGGESTIONS) {
        let blocker = describe_blocker(suggestion);
        console.print_line(&format!("{}: {blocker}", format_suggestion(suggestion)));
    }
    let eligible = eligible.iter().map(|GateSuggestion { path, decision_count, line_count, .. }| {
        json!({"path": path, "decisions": decision_count, "lines": line_count})
    });
    let near_misses = near_misses.iter().map(
        |suggestion| json!({"path": suggestion.path, "obstacle": describe_blocker(suggestion)}),
    );
    console.extra_json_fields.insert("suggestions".into(), eligible.collect());
    console.extra_json_fields.insert("nearMisses".into(), near_misses.collect());
}

fn format_suggestion(suggestion: &GateSuggestion) -> String {
    let decisions = format_count(suggestion.decision_count, "decision");
    let lines = format_count(suggestion.line_count, "line");
    format!("  {} ({decisions} in {lines})", suggestion.path)
}

fn describe_blocker(suggestion: &GateSuggestion) -> &str {
    suggestion.impurity.as_ref().map_or("no test imports it", |finding| &finding.message)
}

fn build_gate_entry(path: &str, decides: &str, impact: &str) -> Value {
    json!({"path": path, "decides": decides, "impact": impact})
}

/// Returns a manifest entry for each of the `suggestions` that the user accepts.
fn prompt_for_gates(suggestions: &[GateSuggestion]) -> Result<Vec<Value>> {
    let mut gates = Vec::new();
    for GateSuggestion { path, .. } in suggestions.iter().take(MAX_SUGGESTIONS) {
        let response = prompt_for_line(&format!("\nMake {path} a gate? [Y/n, or q to stop]"))?;
        match response.to_lowercase().as_str() {
            "" | "y" | "yes" => {
                let decides = prompt_for_line("  What does it decide?")?;
                let impact = prompt_for_line("  What does a wrong decision cost?")?;
                gates.push(build_gate_entry(path, &decides, &impact));
            }
            "q" => break,
            _ => {}
        }
    }
    Ok(gates)
}

fn prompt_for_line(prompt: &str) -> Result<String> {
    eprint!("{} ", strip_control_characters(prompt));
    let mut response = String::new();
    let byte_count = std::io::stdin().read_line(&mut response)?;
    ensure!(byte_count > 0, "stdin was closed at a prompt; {} was not written", manifest::FILE);
    Ok(response.trim().to_owned())
}
