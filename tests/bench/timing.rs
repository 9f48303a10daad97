//! Median wall-clock time.

use std::time::Instant;

pub fn measure_median_seconds(run_count: usize, mut operation: impl FnMut()) -> f64 {
    let measure_run = |_| {
        let start_time = Instant::now();
        operation();
        start_time.elapsed().as_secs_f64()
    };
    let mut durations: Vec<f64> = (0..run_count).map(measure_run).collect();
    durations.sort_by(f64::total_cmp);
    durations[run_count / 2]
}
