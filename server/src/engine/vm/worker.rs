//! Sends one worker's requests to a VM that it reuses, or to a new VM each time.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::host::{self, Host, MEMORY_LIMIT_REASON};
use crate::engine::build::{Program, ProgramFile};
use crate::engine::driver::{DriverRequest, DriverResponse, FileAccess, RunStatus, SuiteSettings};
use crate::engine::limits::RUN_TIMEOUT;
use crate::engine::observation::{OBSERVER_DIRECTORY, add_reads};
use crate::engine::plan::Strategy;
use crate::engine::reuse::ResultStore;
use crate::engine::sandbox::Sandbox;
use crate::engine::state::{MutantId, RunState};
use crate::toolchain::sdk::Sdk;

#[derive(Clone, Copy)]
pub struct VmConfig<'a> {
    pub run: &'a RunState<'a>,
    pub store: &'a ResultStore<'a>,
    pub sdk: &'a Sdk,
    /// Under the isolate strategy, one VM serves all requests of a worker.
    pub strategy: Strategy,
}

/// What a request is sent for.
#[derive(Clone, Copy)]
pub struct RunTarget {
    pub suite_index: usize,
    pub mutant: Option<MutantId>,
    pub cpu_time_limit: Duration,
}

pub struct Worker<'a> {
    pub config: VmConfig<'a>,
    pub program: &'a Program,
    /// The working directory under the process strategy.
    pub sandbox: Option<&'a mut Sandbox>,
    /// A new VM starts from it instead of the kernel.
    pub snapshot: Option<&'a Path>,
    host: Option<Host>,
}

impl<'a> Worker<'a> {
    pub fn new(
        config: VmConfig<'a>,
        program: &'a Program,
        sandbox: Option<&'a mut Sandbox>,
    ) -> Self {
        Self { config, program, sandbox, snapshot: None, host: None }
    }

    pub fn is_warm(&self) -> bool {
        self.host.is_some()
    }

    /// Repeats the request if its result may be due to the VM's state or to virtual time.
    pub fn send_request(
        &mut self,
        target: RunTarget,
        request: &DriverRequest,
    ) -> Result<DriverResponse> {
        let was_warm = self.is_warm();
        let response = self.send_to_host(target, request)?;
        if response.status == RunStatus::RequiresRealTime {
            return self.send_request(
                target,
                &DriverRequest { use_virtual_time: false, ..request.clone() },
            );
        }
        // Under the test runner the code is cold, so a `Stopwatch` measures a longer time.
        if was_warm
            && (response.failed_after_stopwatch_read
                || response.reason.starts_with(MEMORY_LIMIT_REASON))
        {
            self.host = None;
            return self.send_request(target, request);
        }
        let sandbox = self.sandbox.as_ref().filter(|_| !response.error.is_empty());
        if sandbox
            .is_some_and(|it| it.select_missing_paths(self.config.run.package, &response.error))
        {
            return self.send_request(target, request);
        }
        Ok(response)
    }

    fn send_to_host(
        &mut self,
        target: RunTarget,
        request: &DriverRequest,
    ) -> Result<DriverResponse> {
        let VmConfig { run, strategy, .. } = self.config;
        let mut host = match self.host.take() {
            Some(host) => host,
            None => {
                let mut command = self.prepare_command(target.mutant)?;
                // They activate the mutant in isolates that the tests spawn themselves.
                let defines = [("mutant", request.mutant_index), ("probe", request.mutated_probe)];
                for (name, value) in defines.into_iter().filter(|_| strategy == Strategy::Process) {
                    command.args(value.map(|value| format!("-Ddart_gates.{name}={value}")));
                }
                Host::spawn(command, self.snapshot.unwrap_or(&self.program.kernel))?
            }
        };
        let (settings, is_last) =
            (self.create_settings(target.suite_index), strategy == Strategy::Process);
        let response = host.send_request(
            (request, &settings),
            is_last,
            target.cpu_time_limit,
            &run.context.cancel,
        )?;
        self.host = (host.is_alive && !is_last).then_some(host);
        if !response.reads.is_empty() {
            add_reads(
                &mut run.suites[target.suite_index].lock().reads,
                run.package,
                &response.reads,
            );
        }
        Ok(response)
    }

    fn create_settings(&self, suite_index: usize) -> SuiteSettings<'a> {
        let run = self.config.run;
        let plan = run.suites[suite_index].plan;
        SuiteSettings {
            test_file: &plan.file.path,
            test_timeout_millis: plan.annotations.test_timeout.map(|it| it.as_millis() as u64),
            retry_count: plan.annotations.retry_count,
            probe_count: run.instrumenter.sources.probe_count,
            file_access: match (plan.may_use_process_state, self.config.strategy) {
                (false, _) => FileAccess::None,
                (true, Strategy::Isolate) => FileAccess::ReadOnly,
                (true, _) => FileAccess::Sandbox,
            },
            observer_directory: format!("{OBSERVER_DIRECTORY}/"),
        }
    }

    /// Runs the program's unmutated tests and saves the machine code that the VM compiled for them.
    /// `None` if they do not all pass in one VM.
    pub fn create_snapshot(&mut self) -> Result<Option<ProgramFile>> {
        let cancel = &self.config.run.context.cancel;
        let snapshot = ProgramFile::try_from_path(self.program.kernel.with_extension("jit"))?;
        let mut command = self.prepare_command(None)?;
        command.arg("--snapshot-kind=app-jit").arg(format!("--snapshot={}", snapshot.display()));
        let mut host = Host::spawn(command, &self.program.kernel)?;
        let mut entries = self.program.suites.iter().peekable();
        while let Some((&suite, &suite_index)) = entries.next() {
            let request = DriverRequest { suite_index, ..DriverRequest::default() };
            let (settings, is_last) = (self.create_settings(suite), entries.peek().is_none());
            if !host.send_request((&request, &settings), is_last, RUN_TIMEOUT, cancel)?.is_success()
            {
                return Ok(None);
            }
        }
        host.wait_for_exit(RUN_TIMEOUT, cancel)?;
        Ok(Some(snapshot).filter(|it| it.is_file()))
    }

    fn prepare_command(&mut self, mutant: Option<MutantId>) -> Result<std::process::Command> {
        let VmConfig { run, sdk, .. } = self.config;
        if let Some(sandbox) = &mut self.sandbox {
            sandbox.reset(run.package)?;
            // A subprocess, or a test that reads the file, must see the mutant too.
            if let Some(id) = mutant {
                sandbox.write_file(run.get_path(id), &run.get_target(id).apply_mutant(id.index))?;
            }
        }
        let directory = self.sandbox.as_ref().map_or(&run.package.root, |sandbox| &sandbox.root);
        let mut command = host::build_vm_command(sdk, directory);
        if !self.program.suites.keys().any(|&index| run.suites[index].plan.may_use_process_state) {
            host::tune_glibc(&mut command);
        }
        if run.package.uses_flutter() {
            command.env("FLUTTER_TEST", "true");
        }
        Ok(command)
    }
}
