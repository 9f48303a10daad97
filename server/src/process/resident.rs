//! A long-running child process with a line-based protocol on stdin and stdout.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::cancellation::{CancellationToken, Cancelled};
use super::output::OutputCapture;
use super::tree::{ProcessTree, Signal};

/// Kills the whole process tree on drop.
pub struct ResidentProcess {
    tree: ProcessTree,
    stdin: Option<ChildStdin>,
    stdout_lines: Receiver<String>,
    stderr: Option<OutputCapture>,
}

impl ResidentProcess {
    pub fn spawn(mut command: Command) -> Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut tree = ProcessTree::spawn(command)?;
        let (Some(stdin), Some(stdout), Some(stderr)) = tree.group.take_pipes() else {
            bail!("the child process has no stdin, stdout or stderr pipe");
        };
        let (stdout_lines, stderr) = (spawn_line_reader(stdout), OutputCapture::new(stderr));
        Ok(Self { tree, stdin: Some(stdin), stdout_lines, stderr: Some(stderr) })
    }

    pub fn send_line(&mut self, line: &str) -> Result<()> {
        let stdin = self.stdin.as_mut().context("the stdin of the child process is closed")?;
        stdin.write_all(format!("{line}\n").as_bytes()).context("the child process has exited")
    }

    pub fn close_stdin(&mut self) {
        self.stdin = None;
    }

    /// Waits up to `timeout` for a line of stdout. `Disconnected` means that the child has exited.
    pub fn receive_line(
        &self,
        timeout: Duration,
        cancel: &CancellationToken,
    ) -> Result<Result<String, RecvTimeoutError>, Cancelled> {
        cancel.receive_with_timeout(&self.stdout_lines, timeout)
    }

    /// Returns the resident set size of the child in bytes, excluding its descendants.
    pub fn measure_memory(&mut self) -> u64 {
        self.tree.measure_child_memory()
    }

    /// Returns the CPU time of the process tree since its start. Each call scans the process table.
    pub fn measure_cpu_time(&mut self) -> Duration {
        self.tree.measure_usage().cpu_time
    }

    pub fn kill_and_read_stderr(&mut self) -> String {
        self.tree.terminate(Signal::KILL, Duration::ZERO);
        self.stderr.take().and_then(OutputCapture::into_text).unwrap_or_default().trim().to_owned()
    }
}

fn spawn_line_reader(stdout: ChildStdout) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        for line in BufReader::new(stdout).split(b'\n').map_while(Result::ok) {
            let line = String::from_utf8_lossy(&line);
            if sender.send(line.trim_end_matches('\r').to_owned()).is_err() {
                break;
            }
        }
    });
    receiver
}
