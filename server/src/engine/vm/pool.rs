//! Distributes tasks among workers, and decides when another worker's VM pays off.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::worker::Worker;
use crate::engine::parallel::map_in_parallel;
use crate::engine::plan::Strategy;
use crate::process::cancellation::POLL_INTERVAL;
use crate::project::lock_ignoring_poison;

/// The approximate CPU time until a new VM's code is warm.
const VM_STARTUP_COST: Duration = Duration::from_millis(400);
/// Tasks per worker at which it certainly pays off.
const TASKS_PER_EAGER_WORKER: usize = 400;

/// Calls `execute_task` with each of `tasks`, in order. A worker without a VM joins only once the
/// remaining tasks are estimated to take twice as long as its start.
pub fn execute_tasks<'a, T: Sync>(
    workers: &mut [Worker<'a>],
    tasks: &[T],
    execute_task: impl Fn(&mut Worker<'a>, &T) -> Result<()> + Sync,
) -> Result<()> {
    let (next_index, start_time) = (AtomicUsize::new(0), Instant::now());
    let (is_finished, finished) = (Mutex::new(false), Condvar::new());
    let should_start = |worker_index: usize| {
        let started_count = next_index.load(Ordering::Relaxed).clamp(1, tasks.len().max(1));
        let remaining_count = tasks.len().saturating_sub(started_count);
        let elapsed = start_time.elapsed();
        // The first tasks run in cold code, so they say little about the rest.
        let remaining_time = elapsed
            .saturating_sub(VM_STARTUP_COST)
            .mul_f64(remaining_count as f64 / started_count as f64);
        remaining_count >= worker_index * TASKS_PER_EAGER_WORKER
            || remaining_time >= 2 * VM_STARTUP_COST * worker_index as u32
    };
    map_in_parallel(workers.iter_mut().enumerate(), |(index, worker)| {
        let mut guard = lock_ignoring_poison(&is_finished);
        let is_shared = worker.config.strategy == Strategy::Isolate;
        while is_shared && !worker.is_warm() && !*guard && !should_start(index) {
            guard =
                finished.wait_timeout(guard, POLL_INTERVAL).unwrap_or_else(|it| it.into_inner()).0;
        }
        drop(guard);
        let result = std::iter::from_fn(|| tasks.get(next_index.fetch_add(1, Ordering::Relaxed)))
            .try_for_each(|task| execute_task(worker, task));
        next_index.fetch_max(tasks.len(), Ordering::Relaxed);
        *lock_ignoring_poison(&is_finished) = true;
        finished.notify_all();
        result
    })
    .map(drop)
}

/// For timer-bound tasks, which leave the cores idle, with more `workers` than cores. A task is
/// CPU-bound for its first `VM_STARTUP_COST`, and at most `core_count` tasks are in that phase.
pub fn execute_oversubscribed<'a, T: Sync>(
    workers: &mut [Worker<'a>],
    core_count: usize,
    tasks: &[T],
    execute_task: impl Fn(&mut Worker<'a>, &T) -> Result<()> + Sync,
) -> Result<()> {
    let next_index = AtomicUsize::new(0);
    let start_times = Mutex::new(vec![None::<Instant>; workers.len()]);
    let try_start_task = |slot: usize| {
        let mut start_times = lock_ignoring_poison(&start_times);
        let starting = start_times.iter().flatten().filter(|it| it.elapsed() < VM_STARTUP_COST);
        start_times[slot] = (starting.count() < core_count).then(Instant::now);
        start_times[slot].is_some()
    };
    map_in_parallel(workers.iter_mut().enumerate(), |(slot, worker)| {
        while let Some(task) = tasks.get(next_index.fetch_add(1, Ordering::Relaxed)) {
            while !try_start_task(slot) {
                worker.config.run.context.cancel.check_cancelled()?;
                std::thread::sleep(POLL_INTERVAL);
            }
            execute_task(worker, task)?;
            lock_ignoring_poison(&start_times)[slot] = None;
        }
        Ok(())
    })
    .map(drop)
}
