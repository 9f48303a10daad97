//! The language server. Each module imports only those listed after it:
//!
//! - `server` reads the client's messages and passes them, in order, to the main loop.
//! - `handlers` has the functions that handle those messages.
//! - `state` holds the documents and packages, and turns their changes into diagnostics.
//! - `results` loads tracefiles and mutation reports, and maps them to the edited text.
//! - `runs` executes tests and mutants in the background.
//! - `protocol` has the transport, the wire types and the conversions to them.
//! - `threads` configures thread stacks and priorities.

mod handlers;
mod protocol;
mod results;
mod runs;
mod server;
mod state;
mod threads;

pub use server::serve;
