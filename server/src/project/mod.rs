//! A package and its files: discovery, URI resolution, the import graph, and the inputs of a gate.

pub mod config;
mod external;
mod file_reads;
pub mod graph;
pub mod imports;
pub mod input;
pub mod inputs;
mod outline_cache;
mod package;
pub mod package_files;
pub mod path_mapping;
pub mod record;
mod recorder;
mod resolution;
mod snapshot;
mod source;
mod suite;
mod sync;
pub mod test_config;
mod uris;
mod vfs;

pub use external::{ExternalClosure, ExternalSourceCache};
pub use file_reads::FileReads;
pub use graph::find_reachable;
pub use inputs::ImportEdge;
pub use outline_cache::OutlineCache;
pub use package::{Package, STATE_DIRECTORY};
pub use recorder::{InputRecorder, ResultKind};
pub use resolution::Resolution;
pub use source::Source;
pub use suite::TestSuite;
pub use sync::lock_ignoring_poison;
pub use uris::ResolvedUri;
pub use vfs::{EntryKind, SourceResult, Vfs};
