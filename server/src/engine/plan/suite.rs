//! How one test file is executed, and which optimizations its sources rule out.

use std::sync::{Arc, OnceLock};

use super::annotations::SuiteAnnotations;
use super::dependencies::Dependencies;
use super::sources::ProgramSources;
use super::strategy::{self, Fallback, Strategy};
use super::test_config::read_test_timeout;
use crate::dart::shared_state::count_isolated_tests;
use crate::engine::fallback::FallbackReason;
use crate::engine::observation::TestFile;
use crate::project::inputs::ImportClosure;
use crate::project::{ExternalClosure, Package};

pub struct SuitePlan {
    pub file: TestFile,
    external: Arc<ExternalClosure>,
    pub annotations: SuiteAnnotations,
    /// `None` for the isolate strategy.
    pub fallback: Option<Fallback>,
    /// Whether runs in different isolates could interfere, for example through a port or a file.
    pub may_use_process_state: bool,
    /// Every clock read is rewritten.
    pub supports_virtual_time: bool,
    /// Computed on demand, since it parses every file.
    isolated_test_count: OnceLock<Option<usize>>,
}

impl SuitePlan {
    /// `run_fallback` is a reason for the test runner that applies to all test files.
    pub fn new(
        package: &Package,
        (path, closure, external): (String, ImportClosure, Arc<ExternalClosure>),
        command: &[String],
        run_fallback: Option<FallbackReason>,
    ) -> Self {
        let dependencies = Dependencies { local: &closure, external: &external };
        let settings = strategy::find_runner_settings(package, &closure, command);
        let observation = dependencies.plan_observation(package, settings.is_some());
        let requirement = strategy::find_runner_requirement(package, dependencies);
        let may_use_process_state = dependencies.may_use_process_state();
        let file = TestFile { path, closure, observation };
        let mut annotations = SuiteAnnotations::parse(file.get_text(), read_test_timeout(package));
        annotations.is_never_loaded &= settings.is_none();
        let annotation = annotations.unsupported.clone().map(FallbackReason::RunnerAnnotation);
        let reason = run_fallback.or(settings).or(annotation).or(requirement);
        Self {
            file,
            external,
            annotations,
            fallback: reason.map(|reason| (Strategy::TestRunner, reason)),
            may_use_process_state,
            supports_virtual_time: false,
            isolated_test_count: OnceLock::new(),
        }
    }

    /// Takes account of the files that could not be rewritten.
    pub(super) fn apply_sources(&mut self, package: &Package, sources: &ProgramSources) {
        if self.fallback.is_some() {
            return;
        }
        let dependencies = self.get_dependencies();
        let has_real_clock =
            sources.real_clock_files.iter().any(|it| dependencies.contains_file(it));
        // Only a rewritten `Stopwatch` reports which failures must be repeated in a cold VM.
        let stopwatch = (has_real_clock && self.uses_stopwatch())
            .then(|| (Strategy::without_isolates(package), FallbackReason::StopwatchNeedsColdCode));
        self.fallback =
            strategy::find_unobservable_state(package, dependencies, sources).or(stopwatch);
        self.supports_virtual_time = !has_real_clock;
    }

    pub fn get_dependencies(&self) -> Dependencies<'_> {
        Dependencies { local: &self.file.closure, external: &self.external }
    }

    /// Whether the tests or the package's code could measure how long code runs.
    pub fn uses_stopwatch(&self) -> bool {
        self.file.closure.find_identifier(&["Stopwatch"]).is_some()
    }

    /// The number of tests, if no variable is visible to two of them. See `dart::shared_state`.
    pub fn count_isolated_tests(&self) -> Option<usize> {
        *self.isolated_test_count.get_or_init(|| {
            let mut sources = self.get_dependencies().iter_sources();
            let has_global_state = sources.any(|(_, source)| source.has_global_state());
            (!has_global_state).then(|| count_isolated_tests(self.file.get_text()))?
        })
    }
}
