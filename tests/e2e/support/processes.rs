//! Helpers to send signals, poll conditions and find leaked processes.

use std::path::Path;
use std::time::{Duration, Instant};

use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

/// Only ends a hung test, so it is far above any expected duration.
const TIMEOUT: Duration = Duration::from_secs(90);

#[track_caller]
pub fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    let start_time = Instant::now();
    while !condition() {
        assert!(start_time.elapsed() < TIMEOUT, "timed out waiting until {description}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[cfg(unix)]
pub fn send_signal(pid: u32, signal: i32) {
    // SAFETY: the call takes no pointer.
    assert_eq!(unsafe { libc::kill(pid as i32, signal) }, 0);
}

/// Returns the PID and command line of each process whose working directory is in `directory` or
/// whose command line contains it.
pub fn find_processes(directory: &Path) -> Vec<(u32, String)> {
    let mut system = System::new().unwrap();
    let refresh_kind = ProcessRefreshKind::nothing()
        .without_tasks()
        .with_cmd(UpdateKind::Always)
        .with_cwd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, refresh_kind);
    let live_processes =
        system.processes().values().filter(|process| process.status() != ProcessStatus::Zombie);
    let match_process = |process: &sysinfo::Process| {
        let command_line = process.cmd().join(" ".as_ref()).to_string_lossy().into_owned();
        let is_match = process.cwd().is_some_and(|cwd| cwd.starts_with(directory))
            || command_line.contains(directory.to_str().unwrap());
        is_match.then(|| (process.pid().as_u32(), command_line))
    };
    live_processes.filter_map(match_process).collect()
}
