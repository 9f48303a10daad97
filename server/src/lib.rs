//! dart-gates: one core of analyses behind two front ends. `docs/architecture.md` has the map.

pub mod cache;
pub mod check;
pub mod cli;
pub mod commands;
pub mod coverage;
pub mod dart;
pub mod engine;
pub mod finding;
pub mod fs;
pub mod git;
pub mod lsp;
pub mod manifest;
pub mod mutation;
pub mod perf;
pub mod platform;
pub mod process;
pub mod project;
pub mod run_context;
pub mod scaffold;
#[cfg(test)]
mod testing;
pub mod text;
pub mod toolchain;
