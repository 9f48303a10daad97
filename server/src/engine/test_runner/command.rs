//! Starts the test command.

use std::path::Path;

use anyhow::Result;

use super::output::TestRunOutput;
use crate::engine::limits::RUN_TIMEOUT;
use crate::engine::sandbox::Sandbox;
use crate::fs::disk;
use crate::platform::Os;
use crate::process::cancellation::CancellationToken;
use crate::process::{self, ProcessOptions};
use crate::project::{Package, STATE_DIRECTORY};
use crate::run_context::RunContext;
use crate::toolchain::json_reporter::parse_report;

pub struct TestCommand<'a> {
    pub package: &'a Package,
    /// As the user wrote it.
    pub argv: &'a [String],
    /// With the path of the SDK's own program.
    resolved_argv: Vec<String>,
    cancel: &'a CancellationToken,
}

impl<'a> TestCommand<'a> {
    pub fn new(package: &'a Package, argv: &'a [String], context: &'a RunContext) -> Result<Self> {
        let resolved_argv = context.resolve_argv(package, argv)?;
        Ok(Self { package, argv, resolved_argv, cancel: &context.cancel })
    }

    /// Resets `sandbox` and runs the unmutated `test_files` in it.
    pub fn run_in_sandbox(
        &self,
        sandbox: &mut Sandbox,
        test_files: &[&str],
    ) -> Result<TestRunOutput> {
        sandbox.reset(self.package)?;
        self.run_to_completion(&sandbox.root, test_files)
    }

    /// Runs `test_files` past any failure, and measures their CPU time and memory.
    pub fn run_to_completion(
        &self,
        directory: &Path,
        test_files: &[&str],
    ) -> Result<TestRunOutput> {
        let options = ProcessOptions {
            timeout: Some(RUN_TIMEOUT * test_files.len() as u32),
            // Memory and CPU time are sampled only under a limit, which only a sandbox needs.
            memory_limit: (directory != self.package.root).then_some(u64::MAX),
            ..ProcessOptions::default()
        };
        self.run_tests(directory, test_files, false, options)
    }

    /// Starts the command several times if `test_files` do not fit on one command line. `options`
    /// apply to each start.
    pub fn run_tests(
        &self,
        directory: &Path,
        test_files: &[&str],
        fail_fast: bool,
        options: ProcessOptions,
    ) -> Result<TestRunOutput> {
        let lists = process::split_arguments(&self.resolved_argv, test_files, Os::CURRENT);
        let start_command = |files| self.start_command(directory, files, fail_fast, options);
        TestRunOutput::merge_starts(lists.into_iter().map(start_command), fail_fast)
    }

    fn start_command(
        &self,
        directory: &Path,
        test_files: &[&str],
        fail_fast: bool,
        options: ProcessOptions,
    ) -> Result<TestRunOutput> {
        let report_file = format!("{STATE_DIRECTORY}/events.json");
        std::fs::create_dir_all(directory.join(STATE_DIRECTORY))?;
        disk::remove_file(&directory.join(&report_file))?;
        let mut command = process::build_command(&self.resolved_argv, &self.package.root);
        command.current_dir(directory).args(fail_fast.then_some("--fail-fast"));
        command.arg(format!("--file-reporter=json:{report_file}")).args(test_files);
        let process = process::run_command(command, options, self.cancel)?;
        let report = disk::read_text(&directory.join(&report_file), disk::MAX_RESULTS_BYTES);
        Ok(TestRunOutput { process, tests: report.ok().map(|report| parse_report(&report)) })
    }
}
