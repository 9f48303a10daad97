//! Detects the exit of a process that is not a child.

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

pub struct ProcessWatcher {
    pid: Pid,
    /// Distinguishes the process from a later one with the same `pid`.
    start_time: u64,
    /// On Linux a new `System` would shift `start_time` by any change of the system clock.
    system: System,
}

impl ProcessWatcher {
    /// Returns `None` if no process `pid` is running.
    pub fn from_pid(pid: u32) -> Option<Self> {
        let (pid, mut system) = (Pid::from_u32(pid), System::new().ok()?);
        Some(Self { pid, start_time: read_start_time(&mut system, pid)?, system })
    }

    pub fn has_exited(&mut self) -> bool {
        read_start_time(&mut self.system, self.pid) != Some(self.start_time)
    }
}

fn read_start_time(system: &mut System, pid: Pid) -> Option<u64> {
    let refresh_kind = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, refresh_kind);
    let process = system.process(pid)?;
    (process.status() != ProcessStatus::Zombie).then(|| process.start_time())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn has_exited_detects_reused_pid() {
        let mut watcher = ProcessWatcher::from_pid(std::process::id()).unwrap();
        assert!(!watcher.has_exited());
        watcher.start_time -= 1;
        assert!(watcher.has_exited());
    }
}
