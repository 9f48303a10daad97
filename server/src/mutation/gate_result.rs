//! The mutation results of one gate.

use super::located::LocatedMutant;
use super::report::{GateMetadata, ReportedTest};
use crate::finding::{Code, Finding, Severity};
use crate::text::LineIndex;

/// A gate's mutants, with the source text that their ranges refer to.
#[derive(Debug, Clone, Default)]
pub struct GateResult {
    pub gate: String,
    pub text: String,
    pub mutants: Vec<LocatedMutant>,
    pub metadata: GateMetadata,
    /// Excludes timeout findings, since `maxTimeouts` applies to all gates together.
    pub findings: Vec<Finding>,
}

impl GateResult {
    /// Returns a warning for each test that kills no mutant. `read_text` returns the source of a
    /// test file.
    pub fn check_idle_tests(&self, read_text: impl Fn(&str) -> String) -> Vec<Finding> {
        let idle_ids = self.metadata.idle_tests.as_deref().unwrap_or_default();
        let tests = self.metadata.tests.iter().filter(|(_, test)| idle_ids.contains(&test.id));
        let create_warning = |(file, test): &(String, ReportedTest)| {
            let message = format!(
                "the test {:?} kills no mutant of {}. Add an assertion, or remove the test",
                test.name, self.gate
            );
            let span = test.location.map(|location| {
                LineIndex::new(&read_text(file)).get_line_span(location.start.line.max(1))
            });
            Finding::new(Code::TestKillsNothing, file, message)
                .with_span(span)
                .with_severity(Severity::Warning)
        };
        tests.map(create_warning).collect()
    }
}
