//! Stack size and priority of the server's threads, and the background pool.

use std::sync::LazyLock;

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::platform;

/// Enough for a recursive traversal of the deepest syntax tree that is accepted.
const STACK_BYTES: usize = 16 << 20;

pub fn spawn_thread(task: impl FnOnce() + Send + 'static) {
    let builder = std::thread::Builder::new().stack_size(STACK_BYTES);
    builder.spawn(task).expect("cannot spawn a thread");
}

/// Runs `task` in a separate, low-priority pool. In rayon's global pool, the analysis of an edit
/// would queue behind the parallel parts of `task`.
pub fn spawn_background_task(task: impl FnOnce() + Send + 'static) {
    static POOL: LazyLock<ThreadPool> = LazyLock::new(|| {
        let builder = ThreadPoolBuilder::new().stack_size(STACK_BYTES);
        let pool = builder.start_handler(|_| platform::lower_thread_priority()).build();
        pool.expect("cannot start the background thread pool")
    });
    POOL.spawn_fifo(task);
}
