//! Cancellation of a run, by a signal or by the editor.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use signal_hook::consts::SIGTERM;

use crate::platform;

/// The maximum delay before a blocked thread detects a cancellation.
pub const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Shared by all threads of a run. Holds the number of the signal that cancelled it, or 0.
#[derive(Debug, Clone, Default)]
pub struct CancellationToken(Arc<AtomicUsize>);

/// The error that a cancelled operation returns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cancelled {
    pub signal: i32,
}

impl std::fmt::Display for Cancelled {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "stopped by signal {}; the run has no result", self.signal)
    }
}

impl std::error::Error for Cancelled {}

impl CancellationToken {
    /// Makes SIGINT, SIGTERM and SIGHUP cancel this token instead of terminating the process.
    pub fn register_signal_handlers(&self) -> std::io::Result<()> {
        for &signal in platform::TERMINATION_SIGNALS {
            signal_hook::flag::register_usize(signal, self.0.clone(), signal as usize)?;
        }
        Ok(())
    }

    pub fn cancel(&self) {
        self.0.store(SIGTERM as usize, Ordering::SeqCst);
    }

    pub fn check_cancelled(&self) -> Result<(), Cancelled> {
        match self.0.load(Ordering::SeqCst) {
            0 => Ok(()),
            signal => Err(Cancelled { signal: signal as i32 }),
        }
    }

    /// Waits up to `timeout` for a message on `receiver`.
    pub fn receive_with_timeout<T>(
        &self,
        receiver: &Receiver<T>,
        timeout: Duration,
    ) -> Result<Result<T, RecvTimeoutError>, Cancelled> {
        let start_time = Instant::now();
        loop {
            self.check_cancelled()?;
            match receiver
                .recv_timeout(POLL_INTERVAL.min(timeout.saturating_sub(start_time.elapsed())))
            {
                Err(RecvTimeoutError::Timeout) if start_time.elapsed() < timeout => {}
                result => return Ok(result),
            }
        }
    }
}
