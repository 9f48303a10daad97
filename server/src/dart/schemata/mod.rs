//! Mutant schemata: compiles many mutants into one source text. Each function or initializer
//! contains one copy of its code per mutant, and selects the active copy on entry. A whole copy has
//! the same static types as the standalone mutant.

mod comparisons;
mod function;
mod instrumentation;
mod loop_state;
mod region;
mod render;
mod scan;
mod schema;
pub mod traps;
mod unit;

pub use render::{ErrorOrigin, IndexedMutant, InstrumentedSource, RenderOptions, Renderer};
pub use scan::scan_file;
pub use schema::{Placement, Schema, SchemaOptions};

pub use super::driver_api::PREFIX;

#[cfg(test)]
mod tests;
