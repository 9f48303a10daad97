//! Loads a package's tracefile and mutation reports, and maps them to the text being edited.

mod ad_hoc;
mod evaluation;
mod loader;
mod parsed_file;
mod span_map;
mod staleness;
mod view;

pub use evaluation::EvaluatedFile;
pub use loader::ResultsSnapshot;
pub use span_map::SpanMap;
pub use view::ResultsView;
