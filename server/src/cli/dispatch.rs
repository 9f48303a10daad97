//! Runs an analysis command in one package and reports its result.

use std::path::Path;

use anyhow::{Result, bail};

use super::args::{AllowArgs, AnalysisCommand, MutationArgs, ReportArgs, ScopeArgs, TracefileArgs};
use super::console::Console;
use super::{mutation, packages};
use crate::check::check_package;
use crate::commands::all::{STEPS, Step};
use crate::commands::allow::{self, AllowAction};
use crate::commands::coverage::{self, CoverageRequest};
use crate::commands::mutation::run_mutation;
use crate::commands::since::Dependencies;
use crate::commands::timezones::{self, TimezonesRequest};
use crate::commands::{lcov, perf, selfcheck, since};
use crate::engine::Engine;
use crate::finding::{self, Code, CommandResult, Finding, UsageError};
use crate::git::ChangeSet;
use crate::mutation::{Criteria, Scope, check_report};
use crate::project::{OutlineCache, Package};

pub struct Dispatcher<'a> {
    root: &'a Path,
    /// The arguments after `--`.
    trailing: &'a [String],
    /// Present with `--since`.
    changes: Option<&'a ChangeSet>,
    /// Present with `--diff`.
    diff: Option<&'a ChangeSet>,
    console: &'a mut Console,
    pub gate_count: GateCount,
    /// The last notes of `--since`.
    printed_notes: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct GateCount {
    pub selected: usize,
    pub total: usize,
}

impl GateCount {
    /// The part of the summary line that `--since` adds. Empty without `changes`.
    pub fn format_scope(self, changes: Option<&ChangeSet>) -> String {
        let Self { selected, total } = self;
        changes.map_or_default(|_| format!(" for {selected} of {total} gate(s) (--since)"))
    }
}

impl<'a> Dispatcher<'a> {
    pub fn new(
        root: &'a Path,
        trailing: &'a [String],
        changes: Option<&'a ChangeSet>,
        diff: Option<&'a ChangeSet>,
        console: &'a mut Console,
    ) -> Self {
        Self {
            root,
            trailing,
            changes,
            diff,
            console,
            gate_count: GateCount::default(),
            printed_notes: Vec::new(),
        }
    }

    /// Returns the exit code.
    pub fn run_command(&mut self, command: &AnalysisCommand) -> u8 {
        use AnalysisCommand::*;
        let exit_code = match command {
            All { selfcheck, force, no_mutation, .. } => {
                Ok(self.run_all(*selfcheck, *force, *no_mutation))
            }
            Check { .. } => self.run_check(),
            Test { tracefile, selfcheck, .. } => self.run_test(tracefile, *selfcheck),
            Lcov { tracefile, raise_floors, .. } => self.run_lcov(tracefile, *raise_floors),
            Selfcheck { tracefile, all, first, .. } => {
                self.run_selfcheck(tracefile, (*all || *first).then_some(*first))
            }
            Timezones { zones, all, .. } => self.run_timezones(zones, *all),
            Mutation(arguments) => self.run_mutation(arguments),
            MutationResult { results, .. } => self.run_mutation_result(results),
            Allow(arguments) => self.run_allow(arguments),
            Perf { file, record } => self.run_perf(file, *record),
        };
        exit_code.unwrap_or_else(|error| {
            self.console.report_error(Some(self.root), command.get_label(), &error)
        })
    }

    fn run_all(&mut self, selfcheck: bool, force: bool, no_mutation: bool) -> u8 {
        self.console.captures_commands = true;
        let steps = STEPS.into_iter().filter(|step| !(no_mutation && *step == Step::Mutation));
        let commands: Vec<_> =
            steps.map(|step| build_step_command(step, selfcheck, force)).collect();
        let labels: Vec<&str> = commands.iter().map(AnalysisCommand::get_label).collect();
        for (index, command) in commands.iter().enumerate() {
            let exit_code = self.run_command(command);
            if exit_code != 0 {
                let (label, scope) = (labels[index], self.gate_count.format_scope(self.changes));
                let skipped = match &labels[index + 1..] {
                    [] => String::new(),
                    remaining => format!(". Not run: {}", remaining.join(", ")),
                };
                let summary =
                    format!("stopped at \"{label}\" (exit code {exit_code}){scope}{skipped}");
                self.console.print_summary("all", false, &summary);
                return exit_code;
            }
        }
        let scope = self.gate_count.format_scope(self.changes);
        self.console.print_summary("all", true, &format!("OK{scope} ({})", labels.join(", ")));
        0
    }

    fn run_check(&mut self) -> Result<u8> {
        let (package, lowered_floors) = self.load_selection(&[], Dependencies::Sources)?;
        let outline_cache = OutlineCache::load(&package.root, &package.vfs);
        let result = append_findings(check_package(&package), lowered_floors);
        outline_cache.save(&package);
        Ok(self.console.report_result(&package, "check", result))
    }

    fn run_test(&mut self, tracefile: &TracefileArgs, with_selfcheck: bool) -> Result<u8> {
        let (package, lowered_floors) = self.load_selection(&[], Dependencies::AllTests)?;
        let is_selection_empty = package.narrowed_by.is_some()
            && package.gates.is_empty()
            && package.manifest.settings.floors.is_empty();
        let request = self.build_coverage_request(tracefile);
        let context = self.console.create_run_context()?;
        let (selfcheck_result, lcov_result) = if is_selection_empty {
            (None, Some(CommandResult::from_findings(package.manifest.collect_findings())))
        } else if with_selfcheck {
            let (selfcheck_result, lcov_result) =
                selfcheck::run_selfcheck_with_coverage(&package, &request, &context)?;
            (Some(selfcheck_result), lcov_result)
        } else {
            (None, Some(coverage::run_coverage(&package, &request, &context)?))
        };
        let package = package.with_empty_vfs();
        let mut exit_code = 0;
        if let Some(result) = selfcheck_result {
            exit_code = self.console.report_result(&package, "selfcheck", result);
        }
        if let Some(result) = lcov_result {
            let has_failed =
                result.findings.iter().any(|finding| finding.code == Code::TestsFailed);
            let label = if has_failed { "test" } else { "lcov" };
            let result = append_findings(result, lowered_floors);
            exit_code = exit_code.max(self.console.report_result(&package, label, result));
        }
        Ok(exit_code)
    }

    fn run_lcov(&mut self, tracefile: &TracefileArgs, raises_floors: bool) -> Result<u8> {
        let (package, lowered_floors) = self.load_selection(&[], Dependencies::AllTests)?;
        let tracefile = self.build_coverage_request(tracefile).resolve_tracefile(&package)?;
        let result = lcov::run_lcov(&package, &tracefile, raises_floors)?;
        Ok(self.console.report_result(&package, "lcov", append_findings(result, lowered_floors)))
    }

    fn run_selfcheck(&mut self, tracefile: &TracefileArgs, first_only: Option<bool>) -> Result<u8> {
        let (package, _) = self.load_package(&[])?;
        let request = CoverageRequest { first_only, ..self.build_coverage_request(tracefile) };
        let context = self.console.create_run_context()?;
        let result = selfcheck::run_selfcheck(&package, &request, &context)?;
        Ok(self.console.report_result(&package, "selfcheck", result))
    }

    fn run_timezones(&mut self, zones: &[String], all_gates: bool) -> Result<u8> {
        let (package, _) = self.load_package(&[])?;
        let request =
            TimezonesRequest { zones: zones.to_vec(), all_gates, command: self.trailing.to_vec() };
        let context = self.console.create_run_context()?;
        let result = timezones::run_timezones(&package, &request, &context)?;
        Ok(self.console.report_result(&package, "timezones", result))
    }

    fn run_mutation(&mut self, arguments: &MutationArgs) -> Result<u8> {
        let (package, criteria) = self.load_mutation_scope(&arguments.results)?;
        let mut request = mutation::build_request(&package, criteria, arguments, self.trailing)?;
        request.diff_revision = self.diff.map(|changes| changes.revision.clone());
        let context = self.console.create_run_context()?;
        self.console.start_progress_log();
        let checked = run_mutation(&mut Engine::for_one_run(), &package, &request, &context)?;
        Ok(self.console.report_mutation(&package, "mutation", &request.criteria, checked))
    }

    fn run_mutation_result(&mut self, arguments: &ReportArgs) -> Result<u8> {
        let (package, criteria) = self.load_mutation_scope(arguments)?;
        let report_path =
            arguments.report.clone().unwrap_or(criteria.scope.get_default_report(&package));
        let checked = check_report(&package, &report_path, &criteria);
        Ok(self.console.report_mutation(&package, "mutation", &criteria, checked))
    }

    fn load_mutation_scope(&mut self, arguments: &ReportArgs) -> Result<(Package, Criteria)> {
        let ReportArgs { paths, gates, min_score, not_evaluable, .. } = arguments;
        let needs_manifest = !gates.is_empty() || self.changes.is_some();
        let (package, scope) = if self.diff.is_none()
            && paths.is_empty()
            && (needs_manifest || packages::has_manifest(self.root))
        {
            (self.load_package(gates)?.0, Scope::Gates)
        } else if gates.is_empty() {
            packages::load_package_for_paths(self.root, paths, self.diff)?
        } else {
            ensure_gates_exist(&Package::load(self.root)?, gates)?;
            packages::load_package_for_paths(self.root, gates, self.diff)?
        };
        Ok((package, Criteria { scope, min_score: *min_score, list_not_evaluable: *not_evaluable }))
    }

    fn run_allow(&mut self, arguments: &AllowArgs) -> Result<u8> {
        let (package, _) = self.load_package(&[])?;
        let report_path = arguments.report.as_ref().unwrap_or(&package.manifest.settings.report);
        let result = if arguments.anchor {
            allow::anchor_allowances(&package, report_path, &self.console.create_run_context()?)?
        } else {
            let reason = arguments.reason.as_deref();
            let action = reason.map_or(AllowAction::Move, |reason| AllowAction::Add { reason });
            allow::allow_mutants(&package, report_path, &arguments.mutants, action)?
        };
        Ok(self.console.report_result(&package, "allow", result))
    }

    fn run_perf(&mut self, file: &str, record: bool) -> Result<u8> {
        let package = Package { gates: [].into(), ..Package::load(self.root)? };
        let record_context = record.then(|| self.console.create_run_context()).transpose()?;
        let result = perf::run_perf(&package, file, record_context.as_ref())?;
        Ok(self.console.report_result(&package, "perf", result))
    }

    fn load_package(&mut self, gate_paths: &[String]) -> Result<(Package, Vec<Finding>)> {
        self.load_selection(gate_paths, Dependencies::OwnTests)
    }

    /// Loads the package from disk and selects its gates by `gate_paths` (all, if that is empty)
    /// and by `--since`. Also returns a finding for each floor lowered since that revision.
    fn load_selection(
        &mut self,
        gate_paths: &[String],
        dependencies: Dependencies,
    ) -> Result<(Package, Vec<Finding>)> {
        let mut package = Package::load(self.root)?;
        ensure_gates_exist(&package, gate_paths)?;
        if !gate_paths.is_empty() {
            package.retain_gates("--gate", |gate| gate_paths.contains(&gate.path));
        }
        let lowered_floors = match self.changes {
            Some(changes) => {
                let selection = since::select_affected_gates(&mut package, changes, dependencies)?;
                // Each step of `all` selects the gates again.
                if selection.notes != self.printed_notes {
                    selection.notes.iter().for_each(|note| self.console.print_line(note));
                    self.printed_notes = selection.notes;
                }
                selection.findings
            }
            None => Vec::new(),
        };
        self.gate_count =
            GateCount { selected: package.gates.len(), total: package.manifest.gates.len() };
        Ok((package, lowered_floors))
    }

    fn build_coverage_request(&self, tracefile: &TracefileArgs) -> CoverageRequest {
        let command = self.trailing.to_vec();
        CoverageRequest { tracefile: tracefile.file.clone(), command, first_only: None }
    }
}

fn ensure_gates_exist(package: &Package, gate_paths: &[String]) -> Result<()> {
    if let Some(unknown) = gate_paths.iter().find(|path| package.manifest.find_gate(path).is_none())
    {
        let known = finding::format_list(package.gates.iter().map(|gate| &gate.path));
        bail!(UsageError(format!(
            "--gate {unknown} is not the path of a gate. The gates are: {known}"
        )));
    }
    Ok(())
}

/// The command for one `step` of `all`, with the flag of `all` that applies to it.
fn build_step_command(step: Step, selfcheck: bool, force: bool) -> AnalysisCommand {
    let scope = ScopeArgs::default();
    match step {
        Step::Check => AnalysisCommand::Check { scope },
        Step::Test => {
            AnalysisCommand::Test { tracefile: TracefileArgs::default(), selfcheck, scope }
        }
        Step::Timezones => AnalysisCommand::Timezones { zones: Vec::new(), all: false, scope },
        Step::Mutation => {
            let mut arguments = MutationArgs::default();
            arguments.engine.force = force;
            AnalysisCommand::Mutation(arguments)
        }
    }
}

fn append_findings(mut result: CommandResult, findings: Vec<Finding>) -> CommandResult {
    result.findings.extend(findings);
    // The summaries of `check` and `lcov` describe a successful result only.
    if !result.is_success() {
        result.summary = None;
    }
    result
}
