//! The message handlers: free functions over `GlobalState`, which run on the main loop's thread.
//! A request about a document whose URI is not a file has the result `None`.

mod apply_edit;
pub mod background;
pub mod code_action;
pub mod code_lens;
pub mod completion;
pub mod details;
pub mod did_save;
pub mod document_link;
pub mod document_sync;
pub mod execute_command;
mod file_edit;
pub mod hover;
pub mod lifecycle;
mod manifest_entry;
mod mutation_target;
pub mod rename;
pub mod status;
pub mod workspace;
