//! `textDocument/codeLens`, on a library file and on its test.

use lsp_types::{CodeLens, CodeLensParams, Command, Range};
use serde_json::json;

use super::manifest_entry::list_gate_arguments;
use super::mutation_target::{find_tested_file, is_library_file};
use crate::lsp::protocol::ext::{ADD_GATE, MUTATE_FILE, MUTATE_GATE, RUN_COVERAGE, SHOW_LOG};
use crate::lsp::state::GlobalState;
use crate::text::collapse_whitespace;

pub fn handle_code_lens(state: &GlobalState, params: CodeLensParams) -> Option<Vec<CodeLens>> {
    let path = state.documents.resolve_uri(&params.text_document.uri)?;
    let (package, results, file) = state.find_package(&path)?;
    let gate = package.find_gate_for_file(&file);
    let target = match gate {
        Some(gate) => gate.path.clone(),
        None if state.settings.file_lenses == Some(false) => return None,
        None if is_library_file(package, &file) || results.has_results(&file) => file.clone(),
        None => find_tested_file(package, &file)?,
    };
    let uri = state.documents.get_uri(&package.to_absolute_path(&target));
    let build_command =
        |title, name: &str| Command::new(title, name.into(), Some(vec![json!(uri)]));
    let build_label = |title| Command::new(title, String::new(), None);
    let mutate = if gate.is_some() { MUTATE_GATE } else { MUTATE_FILE };

    let mut commands = vec![build_command("Run mutants".into(), mutate)];
    let failure = state.find_package_state(&path)?.find_failure(&target);
    commands.extend(match (failure, results.summarize_mutation(package, &target)) {
        (Some(failure), _) if state.features.run_notifications => {
            Some(Command::new(format!("errored: {failure} (show log)"), SHOW_LOG.into(), None))
        }
        (Some(failure), _) => Some(build_label(format!("errored: {failure}"))),
        (None, Some(summary)) => {
            Some(build_command(add_stale_suffix(summary.format_score(), summary.stale), mutate))
        }
        (None, None) => gate.map(|_| build_command("no mutants run yet".into(), mutate)),
    });
    commands.extend(gate.map(|_| {
        let text = &package.read_source(&target).unwrap_or_default().text;
        let title = results.get_coverage(&target).map_or("no coverage yet".into(), |coverage| {
            add_stale_suffix(coverage.to_string(), results.is_coverage_stale(&target, text))
        });
        build_command(title, RUN_COVERAGE)
    }));
    // The longest title is last, so that a narrow window truncates only that one.
    commands.push(match (gate, file == target) {
        (Some(gate), true) => build_label(match &gate.entry_error {
            Some(error) => format!("Unfinished gate: {error}"),
            None => format!("Gate: {}", collapse_whitespace(&gate.decides)),
        }),
        (Some(_), false) => build_label(format!("Test of the gate {target}")),
        (None, true) => {
            let arguments = list_gate_arguments(package, &file, &uri);
            Command::new("Make this file a gate".into(), ADD_GATE.into(), Some(arguments))
        }
        (None, false) => build_label(format!("Test of {target}")),
    });
    let to_lens =
        |command| CodeLens { range: Range::default(), command: Some(command), data: None };
    Some(commands.into_iter().map(to_lens).collect())
}

fn add_stale_suffix(title: String, is_stale: bool) -> String {
    if is_stale { format!("{title} (out of date)") } else { title }
}
