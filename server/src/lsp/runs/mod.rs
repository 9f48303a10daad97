//! Executes tests and mutants in the background. It reports through [`QueueEvent`] and has no
//! access to the server's state.

mod execution;
mod outcome;
mod progress;
mod queue;
mod request;

pub use outcome::{RunOutcome, StepOutcome, get_first_line};
pub use queue::{QueueEvent, RunId, RunOptions, RunQueue, Survivor};
pub use request::{MutateRequest, ReportKind, RunRequest};
