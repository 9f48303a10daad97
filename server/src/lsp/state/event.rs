//! What background threads report to the main loop.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread;

use crate::lsp::results::ResultsSnapshot;
use crate::lsp::runs::{QueueEvent, RunId, RunRequest};

pub enum BackgroundEvent {
    Queue(QueueEvent),
    /// `snapshot` is `Err` if loading has panicked.
    ResultsLoaded {
        root: PathBuf,
        snapshot: thread::Result<ResultsSnapshot>,
    },
    /// A saved file can affect the results that `request` produces in the package at `root`.
    ResultsAffected {
        root: PathBuf,
        request: RunRequest,
        /// The last run that was queued before the save.
        last_run_id: RunId,
    },
}

/// Queues an event behind the client messages received so far.
pub type EventSender = Arc<dyn Fn(BackgroundEvent) + Send + Sync>;
