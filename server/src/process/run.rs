//! Runs a child process until it exits or exceeds a timeout, a CPU time limit or a memory limit.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::cancellation::{CancellationToken, POLL_INTERVAL};
use super::output::{self, OutputCapture};
use super::tree::{ProcessTree, ResourceUsage, Signal};

const USAGE_SAMPLE_INTERVAL: Duration = Duration::from_millis(100);
const MIN_POLL_INTERVAL: Duration = Duration::from_micros(200);

/// The destination of a child's stdout and stderr.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OutputMode {
    #[default]
    Captured,
    Inherited,
    /// Both go to this process's stderr, because its stdout carries a machine-readable format.
    Stderr,
}

#[derive(Debug, Clone, Copy)]
pub struct ProcessOptions {
    pub output: OutputMode,
    pub timeout: Option<Duration>,
    /// The maximum CPU time of the whole process tree. Exceeding it is a `Termination::TimeLimit`.
    pub cpu_time_limit: Option<Duration>,
    /// The maximum resident set size of the whole process tree, in bytes.
    pub memory_limit: Option<u64>,
    /// The delay between the signal sent on cancellation and SIGKILL.
    pub grace_period: Duration,
    /// On cancellation, send the signal that this process received instead of SIGTERM.
    pub forward_signal: bool,
}

impl Default for ProcessOptions {
    fn default() -> Self {
        Self {
            output: OutputMode::Captured,
            timeout: None,
            cpu_time_limit: None,
            memory_limit: None,
            grace_period: Duration::from_secs(10),
            forward_signal: false,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Termination {
    /// The exit code, or 128 plus the signal that killed the child.
    Exit(i32),
    TimeLimit,
    MemoryLimit,
}

impl std::fmt::Display for Termination {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Exit(code) => write!(f, "exited with code {code}"),
            Self::TimeLimit => write!(f, "reached its time limit"),
            Self::MemoryLimit => write!(f, "reached its memory limit"),
        }
    }
}

#[derive(Debug, Clone)]
pub struct ProcessOutput {
    pub termination: Termination,
    /// The last 4 MiB of stdout and stderr, with `OutputMode::Captured`.
    pub output: String,
    pub duration: Duration,
    /// In bytes. Sampled only if `memory_limit` or `cpu_time_limit` is set.
    pub peak_memory: u64,
    /// Of the whole process tree. Sampled together with `peak_memory`, so it lacks up to
    /// `USAGE_SAMPLE_INTERVAL` of each process.
    pub cpu_time: Duration,
}

impl ProcessOutput {
    pub fn is_success(&self) -> bool {
        self.termination == Termination::Exit(0)
    }

    /// Returns the last lines of `output`, for an error message.
    pub fn format_tail(&self) -> String {
        output::format_tail(&self.output)
    }
}

/// Runs `command` to completion, then kills any descendants that are still running.
pub fn run_command(
    mut command: Command,
    options: ProcessOptions,
    cancel: &CancellationToken,
) -> Result<ProcessOutput> {
    cancel.check_cancelled()?;
    command.stdin(Stdio::null());
    let capture = redirect_output(&mut command, options.output)?;
    let start_time = Instant::now();
    let mut tree = ProcessTree::spawn(command)?;
    let (termination, peak) = wait_for_termination(&mut tree, options, cancel)?;
    let duration = start_time.elapsed();
    drop(tree);
    cancel.check_cancelled()?;
    let output = capture.and_then(OutputCapture::into_text).unwrap_or_default();
    Ok(ProcessOutput {
        termination,
        output,
        duration,
        peak_memory: peak.memory,
        cpu_time: peak.cpu_time,
    })
}

/// Runs `command` and returns its complete stdout. On a non-zero exit code, the error includes the
/// tail of its stderr.
pub fn read_stdout(mut command: Command, cancel: &CancellationToken) -> Result<String> {
    let (stdout_reader, stdout_writer) = std::io::pipe()?;
    let (stderr_reader, stderr_writer) = std::io::pipe()?;
    command.stdout(stdout_writer).stderr(stderr_writer);
    let stdout = OutputCapture::with_limit(stdout_reader, usize::MAX);
    let stderr = OutputCapture::new(stderr_reader);
    // `Inherited` leaves the redirections above in effect.
    let options = ProcessOptions { output: OutputMode::Inherited, ..ProcessOptions::default() };
    let result = run_command(command, options, cancel)?;
    ensure!(
        result.is_success(),
        "{}: {}",
        result.termination,
        output::format_tail(&stderr.into_text().unwrap_or_default())
    );
    stdout.into_text().context("stdout is still open after the process exited")
}

fn redirect_output(command: &mut Command, mode: OutputMode) -> Result<Option<OutputCapture>> {
    match mode {
        OutputMode::Inherited => Ok(None),
        OutputMode::Stderr => {
            command.stdout(std::io::stderr());
            Ok(None)
        }
        OutputMode::Captured => {
            let (reader, writer) = std::io::pipe()?;
            command.stdout(writer.try_clone()?).stderr(writer);
            Ok(Some(OutputCapture::new(reader)))
        }
    }
}

/// Waits until the child exits or exceeds a limit in `options`. Also returns its peak usage.
fn wait_for_termination(
    tree: &mut ProcessTree,
    options: ProcessOptions,
    cancel: &CancellationToken,
) -> Result<(Termination, ResourceUsage)> {
    let start_time = Instant::now();
    let mut last_sample_time = start_time;
    let mut peak = ResourceUsage::default();
    let termination = loop {
        if let Err(cancelled) = cancel.check_cancelled() {
            let signal =
                if options.forward_signal { Signal(cancelled.signal) } else { Signal::TERMINATE };
            tree.terminate(signal, options.grace_period);
            return Err(cancelled.into());
        }
        if let Some(exit_code) = tree.group.poll_exit_code()? {
            break Termination::Exit(exit_code);
        }
        if options.timeout.is_some_and(|timeout| start_time.elapsed() > timeout) {
            break Termination::TimeLimit;
        }
        if (options.memory_limit.is_some() || options.cpu_time_limit.is_some())
            && last_sample_time.elapsed() > USAGE_SAMPLE_INTERVAL
        {
            let usage = tree.measure_usage();
            peak = ResourceUsage { memory: peak.memory.max(usage.memory), ..usage };
            last_sample_time = Instant::now();
            if options.memory_limit.is_some_and(|limit| usage.memory > limit) {
                break Termination::MemoryLimit;
            }
            if options.cpu_time_limit.is_some_and(|limit| usage.cpu_time > limit) {
                break Termination::TimeLimit;
            }
        }
        // Back off gradually: a git command exits within a few milliseconds.
        std::thread::sleep((start_time.elapsed() / 8).clamp(MIN_POLL_INTERVAL, POLL_INTERVAL / 2));
    };
    Ok((termination, peak))
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::process::build_command;

    fn run_shell(script: &str, options: ProcessOptions) -> ProcessOutput {
        run_command(
            build_command(&["sh", "-c", script], Path::new(".")),
            options,
            &CancellationToken::default(),
        )
        .unwrap()
    }

    #[test]
    fn run_command_captures_stdout_stderr_and_exit_code() {
        let result = run_shell("echo out; echo err >&2; exit 3", ProcessOptions::default());
        assert_eq!(
            (result.termination, result.output.as_str()),
            (Termination::Exit(3), "out\nerr\n")
        );
    }

    #[test]
    fn read_stdout_excludes_stderr_and_does_not_truncate() {
        let script = "echo warning >&2; head -c 5000000 /dev/zero";
        let command = build_command(&["sh", "-c", script], Path::new("."));
        assert_eq!(read_stdout(command, &CancellationToken::default()).unwrap().len(), 5_000_000);
    }

    #[test]
    fn timeout_kills_descendants() {
        // The output is complete only after every process that holds the pipe has exited.
        let options = ProcessOptions {
            timeout: Some(Duration::from_millis(500)),
            ..ProcessOptions::default()
        };
        let result = run_shell("echo started; sleep 600 & sleep 600", options);
        assert_eq!(
            (result.termination, result.output.as_str()),
            (Termination::TimeLimit, "started\n")
        );
    }

    #[test]
    fn cpu_time_limit_counts_exited_descendants_and_ignores_sleep() {
        let limit = Duration::from_millis(1200);
        let options = ProcessOptions { cpu_time_limit: Some(limit), ..ProcessOptions::default() };
        // The kernel kills each subshell after 1 s of CPU time, which is below `limit`.
        let script = "for i in 1 2 3 4; do (ulimit -t 1; while :; do :; done); done";
        let result = run_shell(script, options);
        assert_eq!(result.termination, Termination::TimeLimit);
        assert!(result.cpu_time > limit);

        let options = ProcessOptions { cpu_time_limit: Some(limit / 6), ..options };
        assert_eq!(run_shell("sleep 0.5", options).termination, Termination::Exit(0));
    }

    #[test]
    fn temp_directory_of_killed_child_is_removed() {
        let options = ProcessOptions { memory_limit: Some(1), ..ProcessOptions::default() };
        let result = run_shell(r#"touch "$TMPDIR/file" && echo "$TMPDIR"; sleep 600"#, options);
        let directory = Path::new(result.output.trim());
        assert!(directory.is_absolute() && !directory.exists(), "{result:?}");
    }

    #[test]
    fn memory_limit_applies_to_process_tree() {
        let options = ProcessOptions { memory_limit: Some(1), ..ProcessOptions::default() };
        assert_eq!(run_shell("sleep 600 & wait", options).termination, Termination::MemoryLimit);
    }
}
