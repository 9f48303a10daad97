//! `allow`: adds allowances to the manifest, moves them to changed code, and anchors old ones.

mod anchor;
mod selector;

pub use anchor::anchor_allowances;
use anyhow::{Context, Result, anyhow, bail};
use selector::select_mutant;

use super::manifest_file::write_manifest;
use crate::finding::{CommandResult, MutantSubject, Subject, UsageError};
use crate::manifest::Manifest;
use crate::mutation::{self, GateResult, MutationResults};
use crate::project::Package;
use crate::text::{Edit, apply_edits, format_count};

#[derive(Clone, Copy)]
pub enum AllowAction<'a> {
    Add {
        reason: &'a str,
    },
    /// Reuse the entry whose finding names the mutant, with its reason.
    Move,
}

/// Allows the mutants that `selectors` identify in the report at `report_path`. If one of them
/// fails, the manifest is not modified.
pub fn allow_mutants(
    package: &Package,
    report_path: &str,
    selectors: &[String],
    action: AllowAction,
) -> Result<CommandResult> {
    let results = match MutationResults::load_unsharded(package, report_path) {
        Ok(results) => results,
        Err(finding) => return Ok(CommandResult::from_findings(vec![*finding])),
    };
    let gate_results = mutation::check_gates(package, &results);
    let (mut manifest, mut notes) = (Manifest::clone(&package.manifest), Vec::new());
    let mut changed_count = 0;
    for selector in selectors {
        let (old_result, index) = select_mutant(&gate_results, selector)?;
        // Evaluated again, because an earlier selector may have changed the gate's entries.
        let gate = manifest.find_gate(&old_result.gate).context("an edit removed a gate")?;
        let result = results.check_gate(gate, &old_result.text, &manifest.settings.ignore_rules);
        let mutant = &result.mutants[index];
        let label = format!("{} / {}", mutant.format_location(&gate.path), mutant.key);
        if mutant.is_allowed {
            notes.push(format!("{label} is already allowed"));
            continue;
        }
        let list = mutation::allowances::select_allowance_list(&mutant.reported.status);
        let Some(subject) = list.and_then(|list| mutant.to_subject(list)) else {
            bail!(UsageError(format!(
                "{label} is {}, so it needs no allowance",
                mutant.reported.status
            )));
        };
        let key = subject.list.as_key();
        let edits = match action {
            AllowAction::Add { reason } => {
                manifest.allow_mutant(&gate.path, &subject, reason).map(|edit| vec![edit])
            }
            AllowAction::Move => {
                let index = find_movable_entry(&result, &subject).ok_or_else(|| {
                    UsageError(format!(
                        "no finding names {label} as the new mutant of an entry. Use --reason"
                    ))
                })?;
                manifest.anchor_allowance(&gate.path, index, &subject)
            }
        };
        let edits = edits.with_context(|| format!("{key} of {} is not an array", gate.path))?;
        notes.push(format!("allowed {label} in {key}"));
        manifest = edit_manifest(&manifest, edits)?;
        changed_count += 1;
    }
    if changed_count > 0 {
        write_manifest(package, &manifest.text)?;
    }
    let summary = format!("({} written)", format_count(changed_count, "allowance"));
    Ok(CommandResult { notes, ..CommandResult::default() }.with_summary(summary))
}

/// Returns the index of the first entry whose finding has `mutant` as a target.
fn find_movable_entry(result: &GateResult, mutant: &MutantSubject) -> Option<usize> {
    result.findings.iter().find_map(|finding| match &finding.subject {
        Subject::Allowance { index, targets, .. } => {
            targets.iter().any(|(_, target)| target == mutant).then_some(*index)
        }
        _ => None,
    })
}

fn edit_manifest(manifest: &Manifest, edits: Vec<Edit>) -> Result<Manifest> {
    Manifest::parse(&apply_edits(&manifest.text, edits))
        .map_err(|finding| anyhow!("the edited manifest is invalid: {}", finding.message))
}
