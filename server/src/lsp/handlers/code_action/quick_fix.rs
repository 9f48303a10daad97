//! The quick-fixes of each finding. They are plain workspace edits, which need no editor plugin.

use std::ops::Range;
use std::path::Path;

use lsp_types::{CodeAction, Command};
use serde_json::json;

use super::builders::{build_command_action, build_create_file_action, build_edit_action};
use crate::finding::{Code, Finding, MutantSubject, Subject};
use crate::lsp::protocol::ext::RETEST_MUTANT;
use crate::lsp::state::GlobalState;
use crate::project::{Package, Source};
use crate::text::{Edit, LineIndex, Position, detect_line_break, strip_bom};
use crate::{dart, manifest, scaffold};

const MAX_TITLE_CODE_CHARS: usize = 50;

/// `path` is the file that displays `finding`, and `source` is its text. Unless `is_nearest`, a
/// mutant gets one fix only.
pub fn collect_quick_fixes(
    state: &GlobalState,
    package: &Package,
    path: &Path,
    source: &Source,
    finding: &Finding,
    is_nearest: bool,
) -> Vec<CodeAction> {
    match &finding.subject {
        Subject::Mutant(mutant) => {
            let mut fixes = collect_mutant_fixes(state, package, &finding.file, mutant, is_nearest);
            fixes.truncate(if is_nearest { usize::MAX } else { 1 });
            fixes
        }
        Subject::Test(test) => {
            let text = scaffold::render_test(package, &finding.file, test);
            let text = text.replace('\n', detect_line_break(&source.text));
            let title = format!("Create {test}");
            build_create_file_action(state, title, &package.to_absolute_path(test), text)
                .into_iter()
                .collect()
        }
        Subject::Uri(_) | Subject::Allowance { .. } | Subject::UnanchoredAllowances { .. } => {
            let manifest_path = package.to_absolute_path(manifest::FILE);
            let edits = collect_manifest_edits(&package.manifest, finding).into_iter();
            edits
                .map(|(title, edits)| build_edit_action(state, title, &manifest_path, edits))
                .collect()
        }
        Subject::None => {
            let edits = build_source_edit(source, finding).into_iter();
            edits.map(|(title, edit)| build_edit_action(state, title, path, [edit])).collect()
        }
    }
}

fn collect_mutant_fixes(
    state: &GlobalState,
    package: &Package,
    gate: &str,
    mutant: &MutantSubject,
    adds_test: bool,
) -> Vec<CodeAction> {
    let MutantSubject { key, handle, list, .. } = mutant;
    let change = key.format_change(MAX_TITLE_CODE_CHARS);
    let gate_uri = state.documents.get_uri(&package.to_absolute_path(gate));
    let arguments = vec![json!(gate_uri), json!(handle)];
    let manifest_path = package.to_absolute_path(manifest::FILE);
    let mut fixes = Vec::new();
    for (_, finding) in state.iter_findings(&manifest_path) {
        if let Subject::Allowance { gate: entry_gate, index, targets, .. } = &finding.subject
            && entry_gate == gate
            && targets.iter().any(|(_, target)| target == mutant)
            && let Some(edits) = package.manifest.anchor_allowance(gate, *index, mutant)
        {
            let title = format!("Move {}[{index}] to {change}, with its reason", list.as_key());
            fixes.push(build_edit_action(state, title, &manifest_path, edits));
        }
    }
    if let Some(edit) = package.manifest.allow_mutant(gate, mutant, "") {
        let title = format!("Allow {change} in {}", list.as_key());
        let action = build_edit_action(state, title, &manifest_path, [edit]);
        fixes.push(CodeAction { data: Some(json!({"allowMutant": arguments})), ..action });
    }
    let test_name = format!("kills {}: {change}", key.mutator);
    if adds_test
        && let Some(test_file) = select_test_file(state, package, gate)
        && let Some(edit) = build_failing_test_edit(package, &test_file, &test_name)
    {
        let title = format!("Add a failing test for {change}");
        fixes.push(build_edit_action(state, title, &package.to_absolute_path(&test_file), [edit]));
    }
    let retest = Command::new(format!("Retest {change}"), RETEST_MUTANT.into(), Some(arguments));
    fixes.push(build_command_action(retest));
    fixes
}

/// The first test of a gate. For another file, the importing test that is named after it, if any.
fn select_test_file(state: &GlobalState, package: &Package, file: &str) -> Option<String> {
    let tests = state.packages.get(&package.root)?.results.find_tests(package, file);
    let name =
        format!("/{}_test.dart", file.strip_suffix(".dart").unwrap_or(file).rsplit('/').next()?);
    let is_gate = package.manifest.find_gate(file).is_some();
    tests.iter().find(|test| !is_gate && test.ends_with(&name)).or(tests.first()).cloned()
}

fn build_failing_test_edit(package: &Package, test_file: &str, test_name: &str) -> Option<Edit> {
    let lines = [
        format!("test({}, () {{", dart::quote_string(test_name)),
        "  fail('Check a result that this change would alter.');".into(),
        "});".into(),
    ];
    dart::suite::append_to_main(&package.read_source(test_file).ok()?.text, &lines)
}

/// Returns the title and the edits of each fix.
fn collect_manifest_edits(
    manifest: &manifest::Manifest,
    finding: &Finding,
) -> Vec<(String, Vec<Edit>)> {
    let mut fixes = Vec::new();
    let mut add_fix = |title, edits: Option<Vec<Edit>>| fixes.extend(edits.map(|e| (title, e)));
    match &finding.subject {
        Subject::Uri(uri) => {
            let edit = manifest.allow_import(uri);
            add_fix(format!("Allow {uri} in impureImports.allow"), edit.map(|edit| vec![edit]));
        }
        Subject::Allowance { gate, list, index, targets } => {
            for (Position { line, column }, mutant) in targets {
                let change = mutant.key.format_change(MAX_TITLE_CODE_CHARS);
                let title = format!("Move this entry to {change} at {gate}:{line}:{column}");
                add_fix(title, manifest.anchor_allowance(gate, *index, mutant));
            }
            let edit = manifest.remove_allowance(gate, *list, *index);
            add_fix(
                format!("Remove this entry from {}", list.as_key()),
                edit.map(|edit| vec![edit]),
            );
        }
        Subject::UnanchoredAllowances { gate, entries } => {
            let edits = entries.iter().map(|(index, m)| manifest.anchor_allowance(gate, *index, m));
            let edits = edits.collect::<Option<Vec<_>>>();
            add_fix(format!("Anchor the allowances of {gate}"), edits.map(|edits| edits.concat()));
        }
        Subject::None | Subject::Test(_) | Subject::Mutant(_) => {}
    }
    fixes
}

/// Returns the edit with its title.
fn build_source_edit(source: &Source, finding: &Finding) -> Option<(String, Edit)> {
    match finding.code {
        Code::SharedLine => {
            Some(("Split this line".into(), dart::split_line(&source.text, finding.get_line()?)?))
        }
        Code::TestSkipped => {
            let skip =
                source.outline().skips.iter().find(|skip| Some(skip.span) == finding.span)?;
            let title = format!("Remove {}", skip.description.replace('`', ""));
            Some((title, build_deletion(&source.text, skip.removal_range.clone()?)))
        }
        Code::CoverageIgnore => Some((
            "Remove the coverage-ignore comment".into(),
            build_comment_deletion(source, finding)?,
        )),
        _ => None,
    }
}

/// Deletes the single-line comment in which `finding` ends. A marker in a string gives `None`.
fn build_comment_deletion(source: &Source, finding: &Finding) -> Option<Edit> {
    let end = LineIndex::new(&source.text).to_offset(finding.span?.end)?;
    let comments = &source.outline().comments;
    let comment = comments.iter().find(|comment| comment.start < end && end <= comment.end)?;
    let is_single_line = !source.text[comment.clone()].contains('\n');
    is_single_line.then(|| build_deletion(&source.text, comment.clone()))
}

/// Deletes `range` and the whitespace before it, and the line break too if the line becomes empty.
fn build_deletion(text: &str, range: Range<usize>) -> Edit {
    let prefix = text[..range.start].trim_end_matches([' ', '\t']);
    let mut end = range.start + text[range].trim_end().len();
    let starts_line = strip_bom(prefix).is_empty() || prefix.ends_with('\n');
    let line_end = ["\r\n", "\n"].into_iter().find(|line_end| text[end..].starts_with(line_end));
    if starts_line && let Some(line_end) = line_end {
        end += line_end.len();
    }
    (prefix.len()..end, String::new())
}
