//! Linux and macOS.

use std::fs::{File, Metadata, Permissions};
use std::io::{self, PipeReader, PipeWriter};
pub use std::os::unix::fs::symlink as symlink_directory;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::{Os, Pipes};

pub const TERMINATION_SIGNALS: &[i32] = &[SIGINT, SIGTERM, SIGHUP];

/// A child in a process group whose leader is a shell that blocks on a pipe from this process. When
/// this process exits, even by SIGKILL, the pipe closes and the shell kills the group, so a
/// non-terminating mutant is never orphaned.
pub struct ProcessGroup {
    child: Child,
    leader: Child,
}

impl ProcessGroup {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let mut leader = build_waiting_shell("kill -KILL 0");
        // Exit hooks must not run before the group has been killed.
        leader.stdin(Stdio::piped()).stdout(get_liveness_pipe()?.1.try_clone()?);
        let mut leader = spawn_shell(leader)?;
        let child = command.process_group(leader.id() as i32).spawn();
        Ok(Self { child: child.inspect_err(|_| _ = leader.wait())?, leader })
    }

    pub fn get_child_id(&self) -> u32 {
        self.child.id()
    }

    pub fn take_pipes(&mut self) -> Pipes {
        (self.child.stdin.take(), self.child.stdout.take(), self.child.stderr.take())
    }

    /// The child's exit code, or 128 plus the signal that killed it. `None` while it runs.
    pub fn poll_exit_code(&mut self) -> io::Result<Option<i32>> {
        let status = self.child.try_wait()?;
        Ok(status.map(|it| it.signal().map_or(it.code().unwrap_or(1), |signal| 128 + signal)))
    }

    pub fn wait(&mut self) {
        _ = self.child.wait();
    }

    /// Always `None`: a process can leave its group, so only the process table shows all descendants.
    pub fn list_members(&self) -> Option<Vec<u32>> {
        None
    }

    /// Sends `signal` to the group, and to each of `descendant_ids` that has left the group.
    pub fn send_signal(&mut self, signal: i32, descendant_ids: impl Iterator<Item = u32>) {
        let group_id = self.leader.id() as i32;
        // SAFETY: no call takes a pointer. The leader is not reaped before `drop`, so `group_id`
        // cannot have been reused.
        unsafe {
            libc::killpg(group_id, signal);
            for pid in descendant_ids.map(|id| id as i32) {
                if libc::getpgid(pid) != group_id {
                    libc::kill(pid, signal);
                }
            }
        }
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // `wait` closes the leader's stdin first.
        _ = self.leader.wait();
    }
}

/// Starts a shell that holds `lock`, and runs `script` with `arguments` once this process and all of
/// its process groups have ended.
pub fn spawn_exit_shell(
    script: &str,
    arguments: &[PathBuf],
    lock: Option<&File>,
) -> io::Result<Option<Child>> {
    let mut shell = build_waiting_shell(script);
    shell.args(arguments).current_dir("/").stdin(get_liveness_pipe()?.0.try_clone()?);
    shell.stdout(lock.map(File::try_clone).transpose()?.map_or(Stdio::null(), Stdio::from));
    spawn_shell(shell).map(Some)
}

/// A shell in a new process group that runs `script` at the end of its stdin.
fn build_waiting_shell(script: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &format!("trap '' INT TERM HUP; read _; {script}"), "sh"]);
    shell.stderr(Stdio::null()).process_group(0);
    shell
}

fn spawn_shell(mut shell: Command) -> io::Result<Child> {
    shell.spawn().map_err(|error| io::Error::other(format!("cannot start /bin/sh: {error}")))
}

/// Nothing is written to this pipe. Exit shells wait for its end of file, so each process that holds
/// the writer delays them until it exits.
fn get_liveness_pipe() -> io::Result<&'static (PipeReader, PipeWriter)> {
    static PIPE: OnceLock<(PipeReader, PipeWriter)> = OnceLock::new();
    if let Some(pipe) = PIPE.get() {
        return Ok(pipe);
    }
    let pipe = io::pipe()?;
    Ok(PIPE.get_or_init(|| pipe))
}

/// Handles [`TERMINATION_SIGNALS`] from now on, and returns a function that blocks until one arrives.
pub fn subscribe_to_termination() -> Option<impl FnOnce() + Send> {
    let mut signals = signal_hook::iterator::Signals::new(TERMINATION_SIGNALS).ok()?;
    Some(move || _ = signals.forever().next())
}

/// Lowers the priority of the calling thread and of everything that it spawns.
pub fn lower_thread_priority() {
    // Elsewhere `nice` would apply to the whole process.
    if Os::CURRENT == Os::Linux {
        // SAFETY: the call takes no pointer.
        unsafe { libc::nice(5) };
    }
}

/// The permissions of a directory that only its owner can access.
pub fn get_private_permissions() -> Option<Permissions> {
    Some(Permissions::from_mode(0o700))
}

/// The inode number, and the ctime in seconds and nanoseconds.
pub fn get_inode_stamp(metadata: &Metadata) -> [i64; 3] {
    [metadata.ino() as i64, metadata.ctime(), metadata.ctime_nsec()]
}
