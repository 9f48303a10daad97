//! The server's state, and how a change to it produces diagnostics and a status.

pub mod diagnostics;
mod discovery;
mod documents;
mod event;
mod findings;
mod global;
mod package;
mod run_failures;
mod status;

pub use event::{BackgroundEvent, EventSender};
pub use global::{GlobalState, StateTask};
pub use package::PackageState;
