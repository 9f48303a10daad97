//! A child process and its descendants, measured and terminated together.

use std::collections::HashMap;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};
use tempfile::TempDir;

use super::cancellation::POLL_INTERVAL;
use super::temp_directory::assign_temp_directory;
use crate::platform::ProcessGroup;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Signal(pub i32);

impl Signal {
    pub const KILL: Self = Self(9);
    pub const TERMINATE: Self = Self(15);
}

/// The start time of each process. It tells a process from a later one with the same PID.
type StartTimes = HashMap<Pid, u64>;

/// A row of the process table.
struct ProcessEntry {
    parent: Option<Pid>,
    start_time: u64,
}

pub struct ProcessTree {
    pub group: ProcessGroup,
    system: System,
    /// Includes processes that have left the process group, and orphans.
    descendants: StartTimes,
    /// The last sampled CPU time of each process, by PID and start time. Entries outlive their
    /// processes.
    cpu_times: HashMap<(Pid, u64), Duration>,
    /// Removed after `drop` has killed the processes.
    _temp_directory: Option<TempDir>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct ResourceUsage {
    /// The resident set size of the running processes, in bytes.
    pub memory: u64,
    /// User and system time. A process that has exited counts with its last sample.
    pub cpu_time: Duration,
}

impl ProcessTree {
    pub fn spawn(mut command: Command) -> Result<Self> {
        let program = command.get_program().to_string_lossy().into_owned();
        let _temp_directory = assign_temp_directory(&mut command);
        let group =
            ProcessGroup::spawn(command).with_context(|| format!("cannot start `{program}`"))?;
        let (descendants, cpu_times) = Default::default();
        Ok(Self { group, system: System::new()?, descendants, cpu_times, _temp_directory })
    }

    pub fn measure_usage(&mut self) -> ResourceUsage {
        let mut memory = 0;
        for process in self.list_running_pids().iter().filter_map(|pid| self.system.process(*pid)) {
            memory += process.memory();
            let cpu_time = self.cpu_times.entry((process.pid(), process.start_time())).or_default();
            *cpu_time = Duration::from_millis(process.accumulated_cpu_time()).max(*cpu_time);
        }
        ResourceUsage { memory, cpu_time: self.cpu_times.values().sum() }
    }

    pub fn measure_child_memory(&mut self) -> u64 {
        let Some(pid) = self.get_running_child() else { return 0 };
        self.refresh_processes(ProcessesToUpdate::Some(&[pid]));
        self.system.process(pid).map_or_default(Process::memory)
    }

    /// Sends `signal` to every process, and kills those still running after `grace_period`.
    pub fn terminate(&mut self, signal: Signal, grace_period: Duration) {
        let start_time = Instant::now();
        self.send_signal(signal);
        while start_time.elapsed() < grace_period && !self.list_running_pids().is_empty() {
            std::thread::sleep(POLL_INTERVAL);
        }
        if signal != Signal::KILL {
            self.send_signal(Signal::KILL);
        }
        self.group.wait();
    }

    fn send_signal(&mut self, signal: Signal) {
        let pids = self.list_running_pids();
        self.group.send_signal(signal.0, pids.into_iter().map(Pid::as_u32));
    }

    fn refresh_processes(&mut self, selection: ProcessesToUpdate) {
        let refresh_kind = ProcessRefreshKind::nothing().without_tasks().with_memory().with_cpu();
        self.system.refresh_processes_specifics(selection, true, refresh_kind);
    }

    /// The PID of a child that has exited may already belong to another process.
    fn get_running_child(&mut self) -> Option<Pid> {
        let is_running = matches!(self.group.poll_exit_code(), Ok(None));
        is_running.then(|| Pid::from_u32(self.group.get_child_id()))
    }

    fn list_running_pids(&mut self) -> Vec<Pid> {
        if let Some(ids) = self.group.list_members() {
            let pids: Vec<Pid> = ids.into_iter().map(Pid::from_u32).collect();
            self.refresh_processes(ProcessesToUpdate::Some(&pids));
            return pids;
        }
        let child_pid = self.get_running_child();
        if child_pid.is_none() && self.descendants.is_empty() {
            return Vec::new();
        }
        self.refresh_processes(ProcessesToUpdate::All);
        let processes = self.system.processes();
        let table = processes.iter().map(|(pid, process)| {
            (*pid, ProcessEntry { parent: process.parent(), start_time: process.start_time() })
        });
        update_descendants(&mut self.descendants, child_pid, &table.collect());
        let is_alive = |pid: &&Pid| processes[*pid].status() != ProcessStatus::Zombie;
        self.descendants.keys().filter(is_alive).copied().collect()
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        self.terminate(Signal::KILL, Duration::ZERO);
    }
}

/// Removes the processes that `table` lacks, and adds `child_pid` and the children of the rest.
fn update_descendants(
    descendants: &mut StartTimes,
    child_pid: Option<Pid>,
    table: &HashMap<Pid, ProcessEntry>,
) {
    descendants.retain(|pid, time| table.get(pid).is_some_and(|entry| entry.start_time == *time));
    // `table` is unordered, so each iteration may add only one level of the tree.
    loop {
        let previous_count = descendants.len();
        for (&pid, &ProcessEntry { parent, start_time }) in table {
            // A process that is older than its parent is the orphan of an earlier owner of that PID.
            let parent_start_time = parent.and_then(|parent| descendants.get(&parent));
            if Some(pid) == child_pid || parent_start_time.is_some_and(|&time| time <= start_time) {
                descendants.insert(pid, start_time);
            }
        }
        if descendants.len() == previous_count {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn update_descendants_ignores_reused_pids() {
        let rows = [
            // (PID, parent, start time)
            (10, 1, 500),
            (11, 10, 500),
            (12, 11, 501),
            // The orphan of an earlier process 10, and its child.
            (20, 10, 100),
            (21, 20, 600),
            // A new owner of the PID of a former descendant, and its child.
            (30, 1, 700),
            (31, 30, 701),
        ];
        let table = rows.map(|(pid, parent, start_time)| {
            (Pid::from_u32(pid), ProcessEntry { parent: Some(Pid::from_u32(parent)), start_time })
        });
        let mut descendants = StartTimes::from([(Pid::from_u32(30), 502)]);
        update_descendants(&mut descendants, Some(Pid::from_u32(10)), &table.into());
        let mut pids = Vec::from_iter(descendants.into_keys().map(Pid::as_u32));
        pids.sort_unstable();
        assert_eq!(pids, [10, 11, 12]);
    }
}
