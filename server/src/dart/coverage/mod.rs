//! What the Dart VM's coverage reports for a source file: which declarations get entries, and which
//! entries no test can hit.

mod bindings;
mod declarations;
mod executable_lines;
mod gap_causes;
mod hidden_branches;
mod model;
mod parsed_file;
mod references;
mod switches;

pub use executable_lines::count_executable_lines;
pub use model::{CodeKind, CoverageModel, GapCause, LineRange};

use self::hidden_branches::HiddenBranchCollector;
use self::parsed_file::ParsedFile;
use self::references::LibraryIndex;
use super::probe::strip_probe;
use super::syntax::Syntax;
use crate::text::LineIndex;

/// Ignores a trailing selfcheck probe.
pub fn build_coverage_model(text: &str) -> CoverageModel {
    let syntax = Syntax::parse(strip_probe(text));
    if !syntax.collect_errors().is_empty() {
        return CoverageModel::default();
    }
    let file = ParsedFile {
        syntax: &syntax,
        lines: LineIndex::new(syntax.text),
        library: LibraryIndex::new(&syntax),
    };
    let mut model = CoverageModel { code_kind: CodeKind::None, ..CoverageModel::default() };
    let mut hidden_branches = HiddenBranchCollector::default();
    syntax.walk(syntax.root(), |node, _| {
        declarations::visit_node(&file, node, &mut model);
        switches::visit_node(&file, node, &mut model);
        gap_causes::visit_node(&file, node, &mut model);
        hidden_branches.visit_node(&file, node);
        true
    });
    hidden_branches.update_model(&mut model);
    model
}

#[cfg(test)]
mod tests;
