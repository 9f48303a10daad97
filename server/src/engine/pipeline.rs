//! The stages of a run. The baseline, mutant generation, compilation and the isolate strategy run
//! concurrently, once for all targets. The slower strategies then complete what is left.

use std::path::PathBuf;
use std::sync::{Mutex, mpsc};
use std::thread;

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::baselines::InPlaceBaselines;
use super::build::{CompilerCache, CopyPlanner, ProgramBuilder};
use super::fallback::FallbackReason;
use super::instrumenter::Instrumenter;
use super::model::{EngineOptions, GateRunResult, MutationTarget};
use super::parallel::join_thread;
use super::plan::{RunPlan, ScanCache, Strategy};
use super::reuse::{InputHashes, ResultStore};
use super::sandbox;
use super::slow_stages::{SlowStages, group_by_suites, list_unfinished_suites};
use super::state::{Compilation, RunState, SuiteState, TargetState};
use super::summary::{ResultBuilder, describe_mutants, describe_target};
use super::test_runner::TestCommand;
use super::vm::{self, VmConfig};
use crate::dart::mutators::Mutant;
use crate::project::{ExternalSourceCache, Package, lock_ignoring_poison};
use crate::run_context::{RunContext, RunEvent};
use crate::text::format_count;
use crate::toolchain::mutant_generator::MutantGenerator;
use crate::toolchain::sdk::Sdk;

/// With more targets, one line describes them all.
const MAX_DESCRIBED_TARGETS: usize = 10;

#[derive(Default)]
pub struct ResidentState {
    /// With the configured SDK that it was created for.
    pub generator: Option<(Option<PathBuf>, MutantGenerator)>,
    pub compiler: CompilerCache,
    pub external_sources: ExternalSourceCache,
    pub scans: ScanCache,
    pub is_single_use: bool,
}

pub type ResultCallback<'a> = dyn FnMut(&MutationTarget, GateRunResult) -> Result<()> + 'a;

pub struct MutationRun<'a> {
    package: &'a Package,
    targets: &'a [MutationTarget],
    options: &'a EngineOptions,
    context: &'a RunContext,
    command: TestCommand<'a>,
    /// `None` only for a custom test command, which may need no SDK.
    sdk: Option<Sdk>,
}

impl<'a> MutationRun<'a> {
    pub fn new(
        package: &'a Package,
        targets: &'a [MutationTarget],
        options: &'a EngineOptions,
        context: &'a RunContext,
    ) -> Result<Self> {
        let sdk = match options.command[0].as_str() {
            program @ ("dart" | "flutter") => {
                let sdk = context.locate_sdk(package)?;
                package.require_config(program)?;
                Some(sdk)
            }
            _ => context.locate_sdk(package).ok(),
        };
        let command = TestCommand::new(package, &options.command, context)?;
        Ok(Self { package, targets, options, context, command, sdk })
    }

    pub fn execute(
        &self,
        resident: &mut ResidentState,
        on_finished: &mut ResultCallback,
    ) -> Result<()> {
        let Self { package, targets, options, context, .. } = *self;
        let ResidentState { generator, compiler, external_sources, scans, is_single_use } =
            resident;
        if let Some(sdk) = &self.sdk {
            sandbox::ensure_lock_file_applies(package, sdk, &context.cancel)?;
        }
        thread::scope(|scope| {
            let generation = scope.spawn(|| {
                let mutants = self.generate_mutants(generator);
                // An idle analysis server compacts its cache, which occupies a core for seconds.
                let unused = generator.take_if(|_| *is_single_use);
                scope.spawn(|| drop(unused));
                mutants
            });
            let run_fallback = (options.one_by_one.then_some(FallbackReason::OneByOne))
                .or(self.sdk.is_none().then_some(FallbackReason::MissingSdk))
                .or(package.config.is_none().then_some(FallbackReason::MissingPackageConfig));
            let mut plan = RunPlan::new(
                package,
                targets,
                &options.command,
                run_fallback,
                external_sources,
                &context.cancel,
            )?;
            let instrumenter =
                Instrumenter::new(plan.scan_sources(package, targets, external_sources, scans));
            let copies = CopyPlanner::new(package, &plan.closure, &instrumenter);
            // Without a compiler, the test runner's output identifies compile errors.
            let compiler = self.sdk.as_ref().map(|sdk| compiler.get_or_create(package, sdk));
            let builder =
                compiler.unwrap_or(Err(FallbackReason::MissingSdk.into())).map(|compiler| {
                    let inputs = (package, &plan.closure, &instrumenter);
                    ProgramBuilder::new(compiler, inputs, &copies, &context.cancel)
                });
            self.execute_plan(
                &plan,
                &instrumenter,
                builder,
                // The editor's commands repeat every mutant, but dry runs vouch for the baseline.
                options.allows_reuse || !*is_single_use,
                || join_thread(generation),
                on_finished,
            )
        })
    }

    fn execute_plan(
        &self,
        plan: &RunPlan,
        instrumenter: &Instrumenter,
        builder: Result<ProgramBuilder>,
        reuses_baselines: bool,
        wait_for_mutants: impl FnOnce() -> Result<Vec<Vec<Mutant>>>,
        on_finished: &mut ResultCallback,
    ) -> Result<()> {
        let (Self { package, options, command, .. }, sdk) = (self, self.sdk.as_ref());
        let suites: Vec<SuiteState> = plan.suites.iter().map(SuiteState::new).collect();
        if let Err(error) = &builder {
            suites.iter().for_each(|it| {
                it.record_fallback(Strategy::TestRunner, FallbackReason::from_error(error))
            });
        }
        let mut builder = builder.ok();
        let store = &ResultStore::new(
            package,
            InputHashes::new(package, instrumenter, &suites, options, sdk),
        );
        let baselines = InPlaceBaselines {
            command,
            suites: &suites,
            store,
            allows_reuse: reuses_baselines,
            is_resolved: sdk.is_some_and(|sdk| sandbox::is_resolution_current(package, sdk)),
        };
        let has_isolates = suites.iter().any(|suite| suite.get_strategy() == Strategy::Isolate);
        let (run, result) = thread::scope(|scope| {
            let (sender, dry_runs_finished) = mpsc::channel();
            let sender = Mutex::new(Some(sender));
            let baseline_thread = scope.spawn(|| baselines.execute(dry_runs_finished));
            if let Some(builder) =
                builder.as_mut().filter(|it| has_isolates && !it.compiler.is_running())
            {
                // An error here recurs when the mutants are compiled.
                _ = builder.warm_up(plan.list_vm_imports());
            }
            let run = self.create_state(plan, instrumenter, &suites, store, wait_for_mutants()?);
            let on_dry_runs_finished = || drop(lock_ignoring_poison(&sender).take());
            let mut result = Ok(());
            if let (Some(builder), Some(sdk), true) = (&mut builder, sdk, has_isolates) {
                let config = VmConfig { run: &run, store, sdk, strategy: Strategy::Isolate };
                result = store.save_periodically(&run, || {
                    vm::execute_mutants(config, builder, &mut [], &on_dry_runs_finished)
                });
            }
            on_dry_runs_finished();
            anyhow::Ok((run, result.and(join_thread(baseline_thread))))
        })?;
        let result = result.and_then(|()| {
            suites.iter().for_each(SuiteState::compare_with_baseline);
            let stages = SlowStages { command, run: &run, store, closure: &plan.closure, sdk };
            store.save_periodically(&run, || {
                self.complete_targets(&stages, builder.as_mut(), on_finished)
            })
        });
        store.save_results(&run, result.is_err());
        result
    }

    fn create_state<'s>(
        &'s self,
        plan: &'s RunPlan,
        instrumenter: &'s Instrumenter,
        suites: &'s [SuiteState],
        store: &ResultStore,
        mutants: Vec<Vec<Mutant>>,
    ) -> RunState<'s> {
        let Self { package, options, context, .. } = *self;
        let targets: Vec<TargetState> = (self.targets, &plan.suites_by_target, mutants)
            .into_par_iter()
            .map(|(target, suites, mutants)| {
                TargetState::new(target, suites, mutants, instrumenter, options)
            })
            .collect();
        instrumenter.add_probes(targets.iter().flat_map(|state| {
            state
                .selected_indexes
                .iter()
                .map(|&it| (state.target.gate.as_str(), state.placements[it]))
        }));
        let mutant_count = targets.iter().map(|state| state.selected_indexes.len()).sum();
        context.emit_event(RunEvent::MutantsPlanned(mutant_count));
        let run = RunState { package, options, context, instrumenter, suites, targets };
        if options.allows_reuse && options.only.is_none() && !options.idle_tests {
            store.load_results(&run);
        }
        for id in run.iter_runnable_mutants() {
            let library = instrumenter.sources.get_library(run.get_path(id));
            if plan.unsupported_files.contains(library)
                && run.lock_mutant(id).compilation == Compilation::Unknown
            {
                run.record_compilation(id, Compilation::Unsupported);
            }
        }
        run
    }

    fn generate_mutants(
        &self,
        cached: &mut Option<(Option<PathBuf>, MutantGenerator)>,
    ) -> Result<Vec<Vec<Mutant>>> {
        let (package, context) = (self.package, self.context);
        cached.take_if(|(sdk, _)| *sdk != context.configured_sdk);
        let (_, generator) = cached.get_or_insert_with(|| {
            (context.configured_sdk.clone(), context.create_mutant_generator(package))
        });
        let files: Vec<_> = (self.targets.iter())
            .map(|it| (package.to_absolute_path(&it.gate), it.get_gate_text().to_owned()))
            .collect();
        let results =
            generator.generate_mutants(&files, self.options.operators, &context.cancel)?;
        let add_context = |(target, mutants): (&MutationTarget, Result<_>)| {
            mutants.with_context(|| format!("cannot list the mutants of {}", target.gate))
        };
        self.targets.iter().zip(results).map(add_context).collect()
    }

    /// Reports the targets that isolates have completed, and then runs the slower stages.
    fn complete_targets(
        &self,
        stages: &SlowStages,
        mut builder: Option<&mut ProgramBuilder>,
        on_finished: &mut ResultCallback,
    ) -> Result<()> {
        let (run, context) = (stages.run, self.context);
        let (mut slow_targets, mut finished_targets) = (Vec::new(), Vec::new());
        for group in group_by_suites(run, &Vec::from_iter(0..run.targets.len())) {
            let is_slow = group.iter().any(|&it| !list_unfinished_suites(run, it).is_empty());
            if is_slow { &mut slow_targets } else { &mut finished_targets }.extend(group);
        }
        let is_uncompiled = |id| run.lock_mutant(id).compilation == Compilation::Unknown;
        let uncompiled: Vec<_> =
            run.iter_runnable_mutants().filter(|&id| is_uncompiled(id)).collect();
        if let (Some(builder), Some(sdk)) = (&mut builder, stages.sdk) {
            // Of a target without tests, only the compile errors are missing.
            if uncompiled.iter().any(|id| finished_targets.contains(&id.target_index)) {
                let config =
                    VmConfig { run, store: stages.store, sdk, strategy: Strategy::TestRunner };
                vm::execute_mutants(config, builder, &mut [], &|| ())?;
            }
        } else {
            uncompiled
                .into_iter()
                .for_each(|id| run.record_compilation(id, Compilation::Impossible));
        }
        let mut results = ResultBuilder::new(run);
        let mut finish_target = |index: usize| {
            context.cancel.check_cancelled()?;
            if run.targets.len() <= MAX_DESCRIBED_TARGETS && !run.is_blocked(index) {
                context.emit_event(RunEvent::Note(&describe_target(run, &run.targets[index])));
            }
            on_finished(&self.targets[index], results.build_result(index))
        };
        finished_targets.into_iter().try_for_each(&mut finish_target)?;
        if !slow_targets.is_empty() {
            stages.execute(&slow_targets, builder, &mut finish_target)?;
        }
        if run.targets.len() > MAX_DESCRIBED_TARGETS {
            let isolated =
                run.suites.iter().filter(|suite| suite.get_strategy() == Strategy::Isolate);
            let (total, details) =
                (format_count(run.suites.len(), "test file"), describe_mutants(&run.targets));
            context.emit_event(RunEvent::Note(&format!(
                "{} of {total} ran in isolates{details}",
                isolated.count()
            )));
        }
        Ok(())
    }
}
