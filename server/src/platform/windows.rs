//! Windows. `unix.rs` documents the functions that have no effect here.

use std::any::Any;
use std::fs::{File, Metadata, Permissions};
use std::io;
pub use std::os::windows::fs::symlink_dir as symlink_directory;
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::path::PathBuf;
use std::process::{Child, Command};

use process_wrap::std::{ChildWrapper, CommandWrap, JobObject, JobObjectChild, KillOnDrop};
use signal_hook::consts::{SIGINT, SIGTERM};
use windows_sys::Win32::System::JobObjects::{
    JobObjectBasicProcessIdList, QueryInformationJobObject,
};

use super::Pipes;

pub const TERMINATION_SIGNALS: &[i32] = &[SIGINT, SIGTERM];

/// `JOBOBJECT_BASIC_PROCESS_ID_LIST`, with room for more than one id.
#[repr(C)]
struct ProcessIdList {
    assigned_count: u32,
    listed_count: u32,
    ids: [usize; 1024],
}

/// A child in a Job Object, which its descendants join and cannot leave. The system kills them when
/// the job's last handle closes, even if this process is killed. No process is ever killed by its id.
pub struct ProcessGroup(Box<dyn ChildWrapper>);

impl ProcessGroup {
    pub fn spawn(command: Command) -> io::Result<Self> {
        // `list_members` needs `JobObject` to be the outermost wrapper.
        CommandWrap::from(command).wrap(KillOnDrop).wrap(JobObject).spawn().map(Self)
    }

    pub fn get_child_id(&self) -> u32 {
        self.0.id()
    }

    pub fn take_pipes(&mut self) -> Pipes {
        (self.0.stdin().take(), self.0.stdout().take(), self.0.stderr().take())
    }

    /// The child's exit code. `None` while it runs.
    pub fn poll_exit_code(&mut self) -> io::Result<Option<i32>> {
        // The job's own `try_wait` would also wait for any daemon that the child has left behind.
        Ok(self.0.inner_mut().try_wait()?.map(|status| status.code().unwrap_or(1)))
    }

    /// Waits for every process of the job, so that none keeps a file open.
    pub fn wait(&mut self) {
        _ = self.0.wait();
    }

    /// The ids of the running processes of the job.
    pub fn list_members(&self) -> Option<Vec<u32>> {
        let job = (&*self.0 as &dyn Any).downcast_ref::<JobObjectChild>()?.job_handle();
        let mut list = ProcessIdList { assigned_count: 0, listed_count: 0, ids: [0; _] };
        // SAFETY: `job` is open, and `list` has the layout and the size that the call is given.
        let result = unsafe {
            QueryInformationJobObject(
                job.as_handle().as_raw_handle(),
                JobObjectBasicProcessIdList,
                (&raw mut list).cast(),
                size_of_val(&list) as u32,
                std::ptr::null_mut(),
            )
        };
        let ids = list.ids.iter().take(list.listed_count as usize);
        (result != 0).then(|| ids.map(|&id| id as u32).collect())
    }

    /// Kills the job, unless `signal` is Ctrl+C, which the console has already delivered to it.
    pub fn send_signal(&mut self, signal: i32, _descendant_ids: impl Iterator<Item = u32>) {
        if signal != SIGINT {
            _ = self.0.start_kill();
        }
    }
}

pub fn spawn_exit_shell(_: &str, _: &[PathBuf], _: Option<&File>) -> io::Result<Option<Child>> {
    Ok(None)
}

pub fn subscribe_to_termination() -> Option<impl FnOnce() + Send> {
    None::<fn()>
}

pub fn lower_thread_priority() {}

pub fn get_private_permissions() -> Option<Permissions> {
    None
}

pub fn get_inode_stamp(_: &Metadata) -> [i64; 3] {
    [0; 3]
}
