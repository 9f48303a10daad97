//! Splits a mutation run into shards and merges their reports.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::embedded_record::{embed_record, take_record};
use super::report::{FileReport, GateMetadata, Report, ReportedMutant, Status};
use super::scope::Scope;
use crate::finding;
use crate::project::record::InputRecord;
use crate::text::normalize_text;

/// Shard `index` (1-based) of `count`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

impl Shard {
    /// Whether this shard evaluates the mutant at `mutant_index` among the selected ones of its
    /// file. Each file starts at the next shard, or the first would get every file's remainder.
    pub fn contains_mutant(self, file_index: usize, mutant_index: usize) -> bool {
        (file_index + mutant_index) % self.count + 1 == self.index
    }

    fn is_valid(&self) -> bool {
        (1..=self.count).contains(&self.index)
    }
}

impl std::str::FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers =
            text.split_once('/').and_then(|(i, n)| Some((i.parse().ok()?, n.parse().ok()?)));
        let shard = numbers.map(|(index, count)| Self { index, count });
        shard.filter(Self::is_valid).ok_or("expected i/n, with i from 1 to n".into())
    }
}

struct ShardReport {
    shard: Shard,
    scope: Scope,
    /// The name used in error messages.
    name: String,
    report: Report,
    record: Option<InputRecord>,
}

/// Merges `shards` into the report of the whole run. Each has a name for error messages.
pub fn merge_shards(shards: Vec<(String, Report)>) -> Result<(Report, Scope)> {
    let mut shards: Vec<ShardReport> =
        shards.into_iter().map(ShardReport::new).collect::<Result<_>>()?;
    shards.sort_by_key(|shard_report| shard_report.shard.index);
    validate_shards(&shards)?;

    let first = &shards[0].report;
    let merge_gate = |gate: &String| {
        Ok((gate.clone(), merge_mutants(&shards, gate)?, merge_metadata(&shards, gate)))
    };
    let mut merged = Report { header: first.header.clone(), ..Report::default() };
    merged.get_config_mut().shift_remove("shard");
    merged.set_gates(first.files.keys().map(merge_gate).collect::<Result<Vec<_>>>()?);
    let scope = shards[0].scope.clone();
    let records = shards.into_iter().filter_map(|shard_report| shard_report.record);
    let merged_record = records.reduce(|mut record, other| {
        record.merge_run(other);
        record
    });
    if let Some(record) = merged_record {
        embed_record(&mut merged, record);
    }
    Ok((merged, scope))
}

impl ShardReport {
    fn new((name, mut report): (String, Report)) -> Result<Self> {
        let record = take_record(&mut report);
        let json = report
            .get_config("shard")
            .with_context(|| format!("{name} is not a shard: it has no `config.shard`"))?;
        let shard = Shard::deserialize(json).ok().filter(Shard::is_valid);
        let shard = shard.with_context(|| format!("{name} has no valid `config.shard`"))?;
        let scope = Option::<Scope>::deserialize(&json["scope"])
            .with_context(|| format!("{name} has no valid `config.shard.scope`"))?
            .unwrap_or_default();
        if let Some(files) = json["notTested"].as_array().filter(|files| !files.is_empty()) {
            bail!("{name} could not test {}", finding::format_list(files));
        }
        if let Some(record) = &record
            && let Some(gate) = report.files.keys().find(|gate| record.is_missing_gate(gate))
        {
            bail!(
                "{name} has no record of the inputs of {gate}: it is damaged or from an earlier \
                 version. Run the shard again"
            );
        }
        Ok(Self { shard, scope, name, report, record })
    }
}

/// `shards` must be sorted by index.
fn validate_shards(shards: &[ShardReport]) -> Result<()> {
    let first = shards.first().context("no shard reports were given")?;
    let count = first.shard.count;
    for (expected, shard_report) in (1..).zip(shards) {
        let ShardReport { shard, name, .. } = shard_report;
        ensure!(
            shard.count == count,
            "{name} is one of {} shards, but {} is one of {count}",
            shard.count,
            first.name
        );
        ensure!(shard.index >= expected, "shard {}/{count} is given twice ({name})", shard.index);
        ensure!(shard.index == expected, "shard {expected}/{count} is missing");
        if let Some(difference) = find_difference(first, shard_report) {
            bail!("{name} and {} are from different runs: they differ in {difference}", first.name);
        }
    }
    ensure!(shards.len() == count, "shard {}/{count} is missing", shards.len() + 1);
    Ok(())
}

fn find_difference(left_shard: &ShardReport, right_shard: &ShardReport) -> Option<String> {
    let (left, right) = (&left_shard.report, &right_shard.report);
    if left.header.get("framework") != right.header.get("framework") {
        return Some("the tool's version".into());
    }
    if left.get_config("mutatorsVersion") != right.get_config("mutatorsVersion") {
        return Some("`mutatorsVersion`".into());
    }
    if !left.files.keys().eq(right.files.keys()) {
        return Some("their files".into());
    }
    if left_shard.scope != right_shard.scope {
        return Some("their selection, or the base of --diff".into());
    }
    for ((path, left), right) in left.files.iter().zip(right.files.values()) {
        if left.source.as_deref().map(normalize_text) != right.source.as_deref().map(normalize_text)
        {
            return Some(format!("the source of {path}"));
        }
        if !left
            .mutants
            .iter()
            .map(get_mutant_identity)
            .eq(right.mutants.iter().map(get_mutant_identity))
        {
            return Some(format!("the mutants of {path}"));
        }
    }
    let gate = left
        .files
        .keys()
        .find(|gate| get_gate_inputs(left_shard, gate) != get_gate_inputs(right_shard, gate))?;
    Some(format!("the inputs of {gate}: its test, its import closure, a dependency or a setting"))
}

fn get_mutant_identity(mutant: &ReportedMutant) -> impl PartialEq {
    (&mutant.mutator_name, normalize_text(&mutant.replacement), mutant.location)
}

/// Omits the files that the tests read, because those depend on the shard's mutants.
fn get_gate_inputs(shard_report: &ShardReport, gate: &str) -> impl PartialEq {
    let entry = shard_report.record.as_ref().and_then(|record| record.gates.get(gate));
    entry.map(|entry| (&entry.reaches, &entry.operators))
}

/// Takes each mutant from the shard that evaluated it. With `--diff`, there may be none.
fn merge_mutants(shards: &[ShardReport], gate: &str) -> Result<FileReport> {
    let files: Vec<&FileReport> =
        shards.iter().map(|shard_report| &shard_report.report.files[gate]).collect();
    let FileReport { rest, source, mutants } = files[0];
    let merge_mutant = |index: usize| {
        let versions = files.iter().map(|file| &file.mutants[index]).zip(shards);
        let mut evaluated = versions.filter(|(mutant, _)| mutant.status != Status::Pending);
        let Some((mutant, owner)) = evaluated.next() else {
            ensure!(
                shards[0].scope.is_diff(),
                "mutant {index} of {gate} should not be Pending in every shard"
            );
            return Ok(mutants[index].clone());
        };
        // Every shard reports an ignored mutant.
        let is_ignored = |it: &ReportedMutant| it.status == Status::Ignored;
        if let Some((other, shard)) = evaluated.find(|(it, _)| !(is_ignored(it) && *it == mutant)) {
            bail!(
                "{}: mutant {index} of {gate} should not be {}, since {} has evaluated it",
                shard.name,
                other.status,
                owner.name
            );
        }
        Ok(mutant.clone())
    };
    let mutants = (0..mutants.len()).map(merge_mutant).collect::<Result<_>>()?;
    Ok(FileReport { rest: rest.clone(), source: source.clone(), mutants })
}

/// A shard lists only the tests and strategies of its own mutants. A test is idle only if it is idle
/// in every shard.
fn merge_metadata(shards: &[ShardReport], gate: &str) -> GateMetadata {
    let mut metadata = shards[0].report.get_metadata(gate);
    let mut test_ids: HashSet<_> = metadata.tests.iter().map(|(_, it)| it.id.clone()).collect();
    for shard_report in &shards[1..] {
        let GateMetadata { tests, idle_tests, strategies } = shard_report.report.get_metadata(gate);
        metadata.tests.extend(tests.into_iter().filter(|(_, it)| test_ids.insert(it.id.clone())));
        for strategy in strategies {
            if !metadata.strategies.contains(&strategy) {
                metadata.strategies.push(strategy);
            }
        }
        match (&mut metadata.idle_tests, idle_tests) {
            (Some(common), Some(idle_tests)) => common.retain(|test| idle_tests.contains(test)),
            _ => metadata.idle_tests = None,
        }
    }
    metadata
}
