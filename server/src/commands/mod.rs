//! One entry point per command, called by both front ends.

pub mod all;
pub mod allow;
pub mod coverage;
mod coverage_record;
pub mod lcov;
mod manifest_file;
pub mod merge;
pub mod mutation;
mod package_lock;
pub mod perf;
pub mod results_backup;
pub mod selfcheck;
pub mod since;
pub mod timezones;
pub mod unfinished_entries;
