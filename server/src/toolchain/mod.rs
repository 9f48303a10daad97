//! Locates the Dart SDK and runs its tools.

mod analysis_server;
pub mod json_reporter;
pub mod mutant_generator;
pub mod sdk;
pub mod test_failures;
