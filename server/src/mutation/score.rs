//! The mutation score, and the rule that `--min-score` applies.

use std::fmt;

use serde::Serialize;

use crate::finding::{Code, Finding, Severity};
use crate::project::config::PUBSPEC;

/// A percentage from 0 to 100.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize)]
pub struct Score(pub f64);

impl std::str::FromStr for Score {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = text.strip_suffix('%').unwrap_or(text).parse().ok();
        let percentage = number.filter(|number| (0.0..=100.0).contains(number));
        percentage.map(Self).ok_or("expected a percentage from 0 to 100")
    }
}

/// Rounds down, so that a run with a survivor never shows 100.0%.
impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{:.1}%", (self.0 * 10.0 + 1e-9).floor() / 10.0))
    }
}

/// False for a finding that makes the score unreliable, such as a failed baseline.
pub fn is_decided_by_score(finding: &Finding) -> bool {
    matches!(
        finding.code,
        Code::MutantSurvived
            | Code::MutantTimeout
            | Code::TestFlaky
            | Code::AllowanceAmbiguous
            | Code::AllowanceDuplicate
            | Code::AllowanceMoved
            | Code::AllowanceStale
    )
}

/// Lets `score` decide in place of single mutants, whose errors become warnings.
pub fn apply_min_score(findings: &mut Vec<Finding>, score: Option<Score>, min_score: Score) {
    for finding in findings.iter_mut().filter(|it| it.is_error() && is_decided_by_score(it)) {
        finding.severity = Severity::Warning;
    }
    if let Some(score) = score.filter(|score| *score < min_score) {
        let message = format!(
            "the mutation score is {score}, below --min-score {}. Add tests that kill the survivors",
            min_score.0
        );
        findings.push(Finding::new(Code::ScoreTooLow, PUBSPEC, message));
    }
}
