//! Compiles mutants into programs for the VM strategies.

mod batch;
mod build_directory;
mod diagnosis;
mod entry_point;
mod file_copies;
mod frontend_server;
mod layout;
mod program;
mod runner_kernel;

pub use batch::plan_batches;
pub use file_copies::CopyPlanner;
pub use frontend_server::{CompilerCache, ProgramFile};
pub use layout::{CompiledMutant, Program, Selector};
pub use program::ProgramBuilder;
