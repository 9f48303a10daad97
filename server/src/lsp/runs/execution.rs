//! Executes one run through the same entry points as the CLI.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use anyhow::{Result, anyhow, bail};
use lsp_types::MessageType;

use super::outcome::{RunOutcome, StepOutcome, collect_lasting_findings};
use super::request::{MutateRequest, ReportKind, RunRequest};
use crate::commands::all::{STEPS, Step, run_step};
use crate::commands::mutation::{
    LIBRARY_DIRECTORY, MutationRequest, run_mutation, select_files, select_paths,
};
use crate::commands::unfinished_entries::exclude_unfinished_gates;
use crate::engine::{Engine, EngineOptions};
use crate::finding::{Code, CommandResult, Finding};
use crate::git::ChangeSet;
use crate::lsp::protocol::config::Settings;
use crate::lsp::protocol::ext::{MutationSummary, RunResponse};
use crate::manifest;
use crate::mutation::{CheckedReport, MutantCounts, MutationResults, Scope};
use crate::project::Package;
use crate::run_context::{RunContext, resolve_test_command};
use crate::scaffold::load_or_infer_package;
use crate::text::format_count;

/// Changed lines are relative to the first of these that has a merge base with `HEAD`.
const DEFAULT_REVISIONS: [&str; 6] =
    ["origin/HEAD", "origin/main", "origin/master", "main", "master", "HEAD"];

/// One run, and the outcomes of its steps so far.
struct Execution<'a> {
    request: &'a RunRequest,
    settings: &'a Settings,
    context: &'a RunContext,
    steps: Vec<StepOutcome>,
}

pub fn execute_request(
    request: &RunRequest,
    engine: &mut Engine,
    root: &Path,
    settings: &Settings,
    context: &RunContext,
) -> RunOutcome {
    let mut execution = Execution { request, settings, context, steps: Vec::new() };
    let outcome = match catch_panic(engine, |engine| execution.run(engine, root)) {
        _ if context.cancel.check_cancelled().is_err() => {
            RunOutcome { response: RunResponse::new_cancelled(), ..RunOutcome::default() }
        }
        Ok(outcome) => outcome,
        Err(error) => RunOutcome::from_abort(&format!("{error:#}")),
    };
    RunOutcome { steps: execution.steps, ..outcome }
}

impl Execution<'_> {
    fn run(&mut self, engine: &mut Engine, root: &Path) -> Result<RunOutcome> {
        self.context.cancel.check_cancelled()?;
        let mut package = load_or_infer_package(root, &[])?;
        let (steps, success_message): (&[Step], _) = match self.request {
            RunRequest::Mutate(MutateRequest { report: ReportKind::Gates, files, .. }) => {
                package.retain_gates("--gate", |gate| files.contains(&gate.path));
                (&[Step::Mutation], "no survivors")
            }
            RunRequest::Coverage => (&[Step::Test], "every line and branch is covered"),
            RunRequest::All => (&STEPS, "all gates pass"),
            _ => return self.run_ad_hoc(engine, package),
        };
        let own_error = package.gates.iter().find_map(|gate| gate.entry_error.clone());
        let entry_errors = exclude_unfinished_gates(&mut package);
        // The errors of other entries do not concern a run of selected gates.
        let is_selective = matches!(self.request, RunRequest::Mutate(_));
        let any_error = entry_errors.first().filter(|_| !is_selective).map(|it| it.message.clone());
        let entry_error = own_error.or(any_error).map(|it| format!("{}: {it}", manifest::FILE));
        if package.gates.is_empty() {
            bail!(entry_error.unwrap_or(format!("the saved {} has no such gate", manifest::FILE)));
        }
        let outcome = self.run_steps(engine, &package, steps, success_message)?;
        Ok(match entry_error.filter(|_| outcome.response.passed) {
            Some(error) => RunOutcome::new(false, format!("the other gates pass, but {error}"))
                .with_message_type(MessageType::WARNING),
            None => outcome,
        })
    }

    /// Returns the outcome of the first step that fails, or else that of the last step.
    fn run_steps(
        &mut self,
        engine: &mut Engine,
        package: &Package,
        steps: &[Step],
        success_message: &str,
    ) -> Result<RunOutcome> {
        let mutation = self.build_mutation_request(package, Scope::Gates);
        let mut outcome = RunOutcome::default();
        for &step in steps {
            let result =
                catch_panic(engine, |it| run_step(step, it, package, &mutation, self.context));
            self.context.cancel.check_cancelled()?;
            let gates = package.gates.iter().filter(|_| step == Step::Mutation);
            self.record_step(step, gates.map(|gate| gate.path.clone()).collect(), result.as_ref());
            outcome = match result {
                Ok(result) => RunOutcome::from_result(&result, success_message),
                Err(error) => RunOutcome::from_abort(&format!("{error:#}")),
            };
            if outcome.response.passed {
                continue;
            }
            if step != Step::Mutation && steps.contains(&Step::Mutation) {
                let RunResponse { message, aborted, .. } = &mut outcome.response;
                let origin = match step {
                    _ if *aborted => "",
                    Step::Check => " in the static checks",
                    _ => " in coverage",
                };
                *message = format!("mutation was not run: {message}{origin}");
                outcome = outcome.with_message_type(MessageType::WARNING);
            }
            break;
        }
        Ok(outcome)
    }

    /// Mutates files, the package or changed lines. The gates' report is not written.
    fn run_ad_hoc(&mut self, engine: &mut Engine, mut package: Package) -> Result<RunOutcome> {
        let mutation = self.select_ad_hoc_files(&mut package)?;
        let checked = catch_panic(engine, |it| run_mutation(it, &package, &mutation, self.context));
        self.context.cancel.check_cancelled()?;

        let results = checked.iter().flat_map(|checked| checked.gates.iter().flatten());
        let tested_files = BTreeSet::from_iter(results.map(|result| &result.gate));
        let files = package.gates.iter().map(|file| file.path.clone());
        let (tested, untested) = (files.filter(|file| package.manifest.find_gate(file).is_none()))
            .partition(|file| tested_files.contains(file));
        self.record_step(Step::Mutation, tested, Ok(&CommandResult::default()));
        // An error of the environment is not repeated in every file of the package.
        if checked.is_ok() || matches!(self.request, RunRequest::Mutate(_)) {
            self.record_step(Step::Mutation, untested, checked.as_ref().map(|it| &it.result));
        }
        self.steps.iter_mut().for_each(|step| step.is_ad_hoc = true);
        Ok(self.summarize_ad_hoc_run(&checked?, &mutation))
    }

    fn select_ad_hoc_files(&self, package: &mut Package) -> Result<MutationRequest> {
        match self.request {
            RunRequest::Mutate(MutateRequest { report, files, .. }) => {
                select_files(package, &Vec::from_iter(files.iter().cloned()));
                let path = report.get_path(package);
                let old = (*report == ReportKind::Diff)
                    .then(|| MutationResults::load(package, &path).ok());
                let revision =
                    old.flatten().and_then(|it| it.report.get_diff_revision().map(Into::into));
                let request = self.build_mutation_request(package, Scope::Files);
                Ok(MutationRequest { report: path, diff_revision: revision, ..request })
            }
            RunRequest::MutateChangedLines { revision, .. } => {
                let changes = self.read_changes(package, revision.as_deref())?;
                let scope = select_paths(package, &[], Some(&changes))?;
                let request = self.build_mutation_request(package, scope);
                Ok(MutationRequest { diff_revision: Some(changes.revision), ..request })
            }
            _ => {
                let scope = select_paths(package, &[LIBRARY_DIRECTORY.into()], None)?;
                Ok(self.build_mutation_request(package, scope))
            }
        }
    }

    fn read_changes(&self, package: &Package, revision: Option<&str>) -> Result<ChangeSet> {
        let read_since = |revision| {
            let subject = "mutating changed lines";
            ChangeSet::from_merge_base(&package.root, subject, revision, &self.context.cancel)
        };
        let [first, fallbacks @ ..] = DEFAULT_REVISIONS;
        match revision.or(self.settings.diff_base.as_deref()).filter(|it| !it.is_empty()) {
            Some(revision) => read_since(revision),
            None => (fallbacks.into_iter())
                .fold(read_since(first), |changes, next| changes.or_else(|_| read_since(next))),
        }
    }

    fn build_mutation_request(&self, package: &Package, scope: Scope) -> MutationRequest {
        let is_ad_hoc = scope != Scope::Gates;
        let (only, force) = match self.request {
            RunRequest::Mutate(request) => (request.single_mutant.clone(), !request.on_save),
            _ => (None, false),
        };
        let engine = EngineOptions {
            command: resolve_test_command(package, &[]),
            operators: package.manifest.settings.operators,
            idle_tests: self.settings.idle_tests && only.is_none() && !is_ad_hoc,
            despite_skips: is_ad_hoc,
            only,
            ..EngineOptions::default()
        };
        let mut request = MutationRequest { engine, force, ..MutationRequest::default() };
        request.report = scope.get_default_report(package);
        request.keeps_other_files = scope == Scope::Files;
        request.criteria.scope = scope;
        request
    }

    /// The message is shown if the results are in several files or in none, unless a save has
    /// started the run.
    fn summarize_ad_hoc_run(
        &self,
        checked: &CheckedReport,
        mutation: &MutationRequest,
    ) -> RunOutcome {
        let outcome = RunOutcome::from_result(&checked.result, "");
        let is_stale = checked.result.findings.iter().any(|it| it.code == Code::ReportStale);
        if outcome.response.aborted || is_stale {
            return outcome;
        }
        let results = checked.gates.iter().flatten().filter(|result| !result.mutants.is_empty());
        let counts = MutantCounts::from_mutants(results.clone().flat_map(|it| &it.mutants));
        let label = MutationSummary { counts, ..MutationSummary::default() }.format_label();
        let files = format_count(results.count(), "file");
        let (message, is_shown) = match self.request {
            RunRequest::Mutate(MutateRequest { files, on_save, .. }) => {
                (label, !on_save && (counts.mutants == 0 || files.len() > 1))
            }
            RunRequest::MutateChangedLines { on_save, .. } => {
                let revision = mutation.diff_revision.as_deref().unwrap_or_default();
                (format!("{label} on the lines changed since {revision}"), !on_save)
            }
            _ => (format!("{label} in {files}"), true),
        };
        let outcome =
            RunOutcome { response: RunResponse { message, ..outcome.response }, ..outcome };
        if is_shown { outcome.with_message_type(MessageType::INFO) } else { outcome }
    }

    fn record_step(
        &mut self,
        step: Step,
        files: BTreeSet<String>,
        result: Result<&CommandResult, &anyhow::Error>,
    ) {
        let findings = result.map(collect_lasting_findings).unwrap_or_else(|error| {
            let message = format!("the last run was aborted: {error:#}");
            vec![Finding::new(Code::TestsFailed, manifest::FILE, message)]
        });
        let is_aborted = result.is_err();
        self.steps.push(StepOutcome { step, files, findings, is_aborted, is_ad_hoc: false });
    }
}

/// Turns a panic of `run` into an error, and replaces `engine`.
fn catch_panic<T>(engine: &mut Engine, run: impl FnOnce(&mut Engine) -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(|| run(engine))).unwrap_or_else(|_| {
        *engine = Engine::default();
        Err(anyhow!("an internal error aborted the run"))
    })
}
