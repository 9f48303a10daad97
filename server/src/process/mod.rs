//! Child processes that never outlive this process, whether run to completion or kept resident.

pub mod cancellation;
mod command;
mod exit_hook;
mod output;
mod resident;
mod run;
mod temp_directory;
mod tree;
mod watcher;

pub use cancellation::{CancellationToken, Cancelled};
pub use command::{build_command, format_command, split_arguments};
pub use exit_hook::ExitHook;
pub use resident::ResidentProcess;
pub use run::{OutputMode, ProcessOptions, ProcessOutput, Termination, read_stdout, run_command};
pub use temp_directory::create_temp_directory;
pub use watcher::ProcessWatcher;
