//! Scoped threads for work that waits on child processes.

use std::num::NonZero;
use std::thread::{self, ScopedJoinHandle};

use anyhow::Result;

/// Spawns a thread per item instead of using a pool, since `operation` blocks on a process.
pub fn map_in_parallel<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    operation: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    thread::scope(|scope| {
        let threads: Vec<_> =
            items.into_iter().map(|item| scope.spawn(|| operation(item))).collect();
        threads.into_iter().map(join_thread).collect()
    })
}

/// Propagates the thread's panic.
pub fn join_thread<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

pub fn count_cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}
