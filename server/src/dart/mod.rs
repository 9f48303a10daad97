//! Dart syntax. No other module depends on tree-sitter or on the grammar's node kinds.

pub mod anchor;
mod blocks;
pub mod call_sites;
pub mod clock;
pub mod coverage;
mod directives;
mod driver_api;
pub mod entry_function;
pub mod fragment;
mod line_split;
pub mod mutators;
mod nodes;
mod outline;
pub mod probe;
pub mod schemata;
pub mod shared_state;
pub mod suite;
mod syntax;
mod tokens;

pub use directives::{Directive, DirectiveKind, Uri, is_plain_uri, quote_string};
pub use line_split::split_line;
pub use outline::{Outline, parse_directives};
pub use syntax::{IncrementalParser, Syntax, SyntaxError};
