//! The statuses that `--one-by-one` reported for each test's package, in `runner_statuses/`.
//!
//! It takes a start of the test runner per mutant, so it runs only if the record is missing or
//! differs from the statuses under test, or if `DART_GATES_RERUN_TEST_RUNNER` is set.

use std::cell::Cell;

use crate::support::get_repository_root;

thread_local! {
    static CALL_COUNT: Cell<usize> = const { Cell::new(0) };
}

/// Returns the record of the calling test if it equals `actual`, or else records `run_test_runner`.
pub fn get_runner_statuses(actual: &str, run_test_runner: impl FnOnce() -> String) -> String {
    let thread = std::thread::current();
    let test_name = thread.name().unwrap().rsplit("::").next().unwrap();
    let file_name = format!("{test_name}.{}.txt", CALL_COUNT.replace(CALL_COUNT.get() + 1));
    let path = get_repository_root().join("tests/e2e/engine/runner_statuses").join(file_name);
    let may_use_record = std::env::var_os("DART_GATES_RERUN_TEST_RUNNER").is_none();
    let record = std::fs::read_to_string(&path).ok();
    record.filter(|record| may_use_record && record == actual).unwrap_or_else(|| {
        let statuses = run_test_runner();
        std::fs::write(path, &statuses).unwrap();
        statuses
    })
}
