//! A Dart VM that has loaded a program and runs its tests on request. `driver/lib/host.dart` is the
//! other side.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::engine::driver::{DriverRequest, DriverResponse, RunStatus, SuiteSettings};
use crate::engine::limits::{RUN_TIMEOUT, VM_MEMORY_LIMIT};
use crate::platform::Os;
use crate::process::cancellation::CancellationToken;
use crate::process::{self, ResidentProcess};
use crate::project::config::PACKAGE_CONFIG;
use crate::toolchain::sdk::Sdk;

const MEMORY_SAMPLE_INTERVAL: Duration = Duration::from_millis(40);
/// A sample scans the process table, so short runs take none.
const CPU_SAMPLE_INTERVAL: Duration = Duration::from_millis(500);

pub const MEMORY_LIMIT_REASON: &str = "the VM reached its memory limit";

pub fn build_vm_command(sdk: &Sdk, directory: &Path) -> Command {
    // Since Dart 3.10, `dart` is a launcher for `dartvm`.
    let vm = Some(sdk.get_program_path("dartvm")).filter(|path| path.is_file());
    let vm = vm.unwrap_or_else(|| sdk.get_program_path("dart"));
    let mut command = process::build_command(&[vm], directory);
    command.arg("--enable-asserts");
    // The VM's own coverage is unused, and the other cores are busy.
    command.args(["--ignore-unrecognized-flags", "--no-coverage", "--no-branch_coverage"]);
    command.arg("--scavenger_tasks=1");
    // Most code runs too briefly for its optimization to pay off at the default of 30,000 calls.
    command.arg("--optimization_counter_threshold=100000");
    if directory.join(PACKAGE_CONFIG).is_file() {
        command.arg(format!("--packages={}", directory.join(PACKAGE_CONFIG).display()));
    }
    command
}

/// Sets environment variables, so it is only for tests that cannot read the environment.
pub fn tune_glibc(command: &mut Command) {
    // Otherwise glibc releases the JIT compiler's memory after each function, and faults it in again.
    command.env("MALLOC_TOP_PAD_", (16 << 20).to_string());
    // Without `TZ`, glibc checks this same file again for each local `DateTime`.
    if Os::CURRENT == Os::Linux && std::env::var_os("TZ").is_none() {
        command.env("TZ", ":/etc/localtime");
    }
}

pub struct Host {
    process: ResidentProcess,
    token: String,
    /// `false` after a crash, a timeout or the memory limit.
    pub is_alive: bool,
}

impl Host {
    /// `program` is a kernel file or a snapshot.
    pub fn spawn(mut command: Command, program: &Path) -> Result<Self> {
        command.arg(program);
        let token = format!("{:016x}", RandomState::new().hash_one(()));
        Ok(Self { process: ResidentProcess::spawn(command)?, token, is_alive: true })
    }

    pub fn send_request(
        &mut self,
        (request, settings): (&DriverRequest, &SuiteSettings),
        is_last: bool,
        cpu_time_limit: Duration,
        cancel: &CancellationToken,
    ) -> Result<DriverResponse> {
        // If the VM has exited, the loop below sees the end of its output.
        _ = self.process.send_line(&request.to_json_line(&self.token, settings));
        if is_last {
            // Under the test runner, a test that reads stdin sees its end.
            self.process.close_stdin();
        }
        let (start_time, mut sample_time) = (Instant::now(), Instant::now());
        let (mut next_cpu_sample, mut initial_cpu_time) = (CPU_SAMPLE_INTERVAL, None);
        loop {
            match self.process.receive_line(MEMORY_SAMPLE_INTERVAL, cancel)? {
                Ok(line) if line.starts_with(&self.token) => {
                    let response = DriverResponse::parse(&line[self.token.len()..]);
                    return Ok(
                        response.unwrap_or_else(|it| self.mark_inconclusive(&format!("{it:#}")))
                    );
                }
                Err(RecvTimeoutError::Disconnected) => {
                    return Ok(self.mark_inconclusive("the VM exited"));
                }
                Ok(_) | Err(RecvTimeoutError::Timeout) => {}
            }
            if start_time.elapsed() > next_cpu_sample {
                next_cpu_sample += CPU_SAMPLE_INTERVAL;
                let cpu_time = self.process.measure_cpu_time();
                let used_time = cpu_time.saturating_sub(*initial_cpu_time.get_or_insert(cpu_time));
                if used_time > cpu_time_limit || start_time.elapsed() > RUN_TIMEOUT {
                    self.is_alive = false;
                    let reason = "the tests reached their time limit";
                    return Ok(DriverResponse::with_reason(RunStatus::TimedOut, reason));
                }
            }
            if sample_time.elapsed() >= MEMORY_SAMPLE_INTERVAL {
                sample_time = Instant::now();
                if self.process.measure_memory() > VM_MEMORY_LIMIT {
                    return Ok(self.mark_inconclusive(MEMORY_LIMIT_REASON));
                }
            }
        }
    }

    /// Call it only after the last request.
    pub fn wait_for_exit(self, timeout: Duration, cancel: &CancellationToken) -> Result<()> {
        let start_time = Instant::now();
        while self.is_alive
            && start_time.elapsed() < timeout
            && self.process.receive_line(timeout, cancel)?.is_ok()
        {}
        Ok(())
    }

    /// Kills the VM, and appends the first line of its stderr to `cause`.
    fn mark_inconclusive(&mut self, cause: &str) -> DriverResponse {
        self.is_alive = false;
        let reason = match self.process.kill_and_read_stderr().lines().next() {
            Some(stderr_line) => format!("{cause}: {stderr_line}"),
            None => cause.to_owned(),
        };
        DriverResponse::with_reason(RunStatus::Inconclusive, reason)
    }
}
