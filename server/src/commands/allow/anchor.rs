//! `allow --anchor`: anchors each unanchored allowance to the code that it was written for.

use std::collections::HashSet;

use anyhow::{Context, Result};

use crate::commands::manifest_file::write_manifest;
use crate::finding::CommandResult;
use crate::manifest::Gate;
use crate::mutation::allowances::create_entry_finding;
use crate::mutation::located::locate_generated_mutants;
use crate::mutation::matching::AllowanceMatcher;
use crate::mutation::{self, LocatedMutant, MutationResults};
use crate::project::Package;
use crate::run_context::RunContext;
use crate::text::{apply_edits, format_count};

/// Returns a finding for each entry whose code is unknown or no longer exists, and anchors the
/// others. A gate without current results in the report at `report_path` has its mutants generated.
pub fn anchor_allowances(
    package: &Package,
    report_path: &str,
    context: &RunContext,
) -> Result<CommandResult> {
    let mut result = CommandResult::from_findings(package.manifest.collect_findings());
    let results = match MutationResults::load_unsharded(package, report_path) {
        Ok(results) => results,
        // An unreadable report may contain the record of a moved entry.
        Err(finding) if package.to_absolute_path(report_path).exists() => {
            return Ok(CommandResult::from_findings(vec![*finding]));
        }
        Err(_) => Default::default(),
    };
    let bindings = mutation::carry_bindings(&results, &package.gates);
    let (mut edits, mut anchored_count) = (Vec::new(), 0);
    for (gate, reported) in package.gates.iter().zip(mutation::check_gates(package, &results)) {
        let unanchored: Vec<_> =
            gate.allowances.iter().filter(|entry| entry.anchor.is_none()).collect();
        if unanchored.is_empty() {
            continue;
        }
        let mutants = match reported.mutants {
            mutants if mutants.is_empty() => generate_mutants(package, gate, context)
                .with_context(|| format!("cannot list the mutants of {}", gate.path))?,
            mutants => mutants,
        };
        let gate_bindings = bindings.0.get(&gate.path).map_or(&[][..], Vec::as_slice);
        let matcher = AllowanceMatcher::new(&mutants, gate_bindings);
        let resolve = |allowance| matcher.resolve_allowance(allowance);
        let claimed: HashSet<_> = gate
            .allowances
            .iter()
            .filter_map(|entry| Some((entry.list, resolve(entry).intended?)))
            .collect();
        for allowance in unanchored {
            let resolution = resolve(allowance);
            let subject =
                resolution.intended.and_then(|index| mutants[index].to_subject(allowance.list));
            match subject.and_then(|subject| {
                package.manifest.anchor_allowance(&gate.path, allowance.index, &subject)
            }) {
                Some(entry_edits) => {
                    edits.extend(entry_edits);
                    anchored_count += 1;
                }
                None => result.findings.push(create_entry_finding(
                    &gate.path,
                    allowance,
                    &resolution,
                    &mutants,
                    &claimed,
                )),
            }
        }
    }
    if anchored_count > 0 {
        write_manifest(package, &apply_edits(&package.manifest.text, edits))?;
    }
    Ok(result.with_summary(format!("({} anchored)", format_count(anchored_count, "allowance"))))
}

fn generate_mutants(
    package: &Package,
    gate: &Gate,
    context: &RunContext,
) -> Result<Vec<LocatedMutant>> {
    let source = package.read_source(&gate.path)?;
    let files = [(package.to_absolute_path(&gate.path), source.text.clone())];
    let operators = package.manifest.settings.operators;
    let mut results = context.create_mutant_generator(package).generate_mutants(
        &files,
        operators,
        &context.cancel,
    )?;
    Ok(locate_generated_mutants(&gate.path, &source.text, &results.remove(0)?))
}
