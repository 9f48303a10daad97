//! What a run has found apart from its result files, and how that is worded for the user.

use std::collections::BTreeSet;

use lsp_types::MessageType;

use crate::commands::all::Step;
use crate::finding::{Code, CommandResult, Finding, RelatedLocation};
use crate::lsp::protocol::ext::RunResponse;
use crate::text::{Span, format_count};

#[derive(Default)]
pub struct RunOutcome {
    pub response: RunResponse,
    /// Present if the user must see the response's message, since no diagnostic conveys it.
    pub message_type: Option<MessageType>,
    /// The package-relative file and the span that have aborted the run.
    pub cause: Option<(String, Span)>,
    /// The text for the log.
    pub details: Option<String>,
    pub steps: Vec<StepOutcome>,
}

/// What a step of a run has found that the result files do not record. A cancelled step has none.
pub struct StepOutcome {
    pub step: Step,
    /// For `Step::Mutation`, the files that it has run on.
    pub files: BTreeSet<String>,
    pub findings: Vec<Finding>,
    /// Whether an error of the environment or the settings has ended the step.
    pub is_aborted: bool,
    /// Whether `files` are outside the gates.
    pub is_ad_hoc: bool,
}

impl RunOutcome {
    pub fn new(passed: bool, message: String) -> Self {
        let response = RunResponse { passed, message, ..RunResponse::default() };
        Self { response, ..Self::default() }
    }

    /// For a run that has produced no results.
    pub fn from_abort(reason: &str) -> Self {
        let mut outcome = Self::new(false, get_first_line(reason).to_owned());
        outcome.response.aborted = true;
        Self { details: Some(reason.to_owned()), ..outcome.with_message_type(MessageType::WARNING) }
    }

    /// Returns `None` unless a finding of `result` has prevented the run from producing results.
    pub fn from_blocking_finding(result: &CommandResult) -> Option<Self> {
        let finding = result.findings.iter().find(|it| it.is_error() && is_blocking(it))?;
        // The test's name comes first, in case the client truncates the message.
        let (file, span, reason) = match finding.related.first().map(AsRef::as_ref) {
            Some(RelatedLocation { file, span, message }) => {
                (file, Some(*span), format!("{message} in {file}\n{}", finding.message))
            }
            None => (&finding.file, finding.span, format!("{}: {}", finding.file, finding.message)),
        };
        Some(Self { cause: span.map(|span| (file.clone(), span)), ..Self::from_abort(&reason) })
    }

    /// Counts the errors of `result`, or has `success_message` if there is none.
    pub fn from_result(result: &CommandResult, success_message: &str) -> Self {
        let errors = Vec::from_iter(result.findings.iter().filter(|finding| finding.is_error()));
        let has_only_code = |code| errors.iter().all(|error| error.code == code);
        let message = match errors.len() {
            0 => success_message.into(),
            count if has_only_code(Code::MutantSurvived) => format_count(count, "survivor"),
            _ if has_only_code(Code::ReportStale) => {
                "the results are out of date. Run the mutants again".into()
            }
            count => format_count(count, "violation"),
        };
        Self::from_blocking_finding(result).unwrap_or_else(|| Self {
            details: result.summary.clone(),
            ..Self::new(errors.is_empty(), message)
        })
    }

    pub fn with_message_type(mut self, message_type: MessageType) -> Self {
        self.response.is_shown = true;
        Self { message_type: Some(message_type), ..self }
    }
}

/// The message of `finding`. If it is about a failing test elsewhere, it starts with that test.
fn describe_failure(finding: &Finding) -> String {
    match finding.related.first().filter(|_| finding.code == Code::TestsFailed) {
        Some(test) => format!("{}\n{}", test.message, finding.message),
        None => finding.message.clone(),
    }
}

pub fn get_first_line(message: &str) -> &str {
    message.lines().next().unwrap_or_default().trim_end_matches([':', ' '])
}

/// The findings of `result` that neither the static checks nor the result files may reproduce.
pub fn collect_lasting_findings(result: &CommandResult) -> Vec<Finding> {
    let lasting = result.findings.iter().filter(|finding| {
        matches!(
            finding.code,
            Code::TestsFailed
                | Code::TimezoneFailed
                | Code::TestSkipped
                | Code::TestFlaky
                | Code::TracefileInvalid
        )
    });
    lasting.map(|it| Finding { message: describe_failure(it), ..it.clone() }).collect()
}

fn is_blocking(finding: &Finding) -> bool {
    matches!(
        finding.code,
        Code::TestsFailed
            | Code::TimezoneFailed
            | Code::TestSkipped
            | Code::TestMissing
            | Code::GateMissing
            | Code::SyntaxError
    )
}
