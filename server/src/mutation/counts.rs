//! Mutant counts by status.

use std::fmt;

use serde::Serialize;

use super::located::LocatedMutant;
use super::report::Status;
use super::score::Score;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MutantCounts {
    pub mutants: usize,
    pub detected: usize,
    pub timeouts: usize,
    pub allowed: usize,
    pub not_evaluable: usize,
    /// Without the allowed ones.
    pub survivors: usize,
    /// Those of `survivors` that no test runs.
    pub no_coverage: usize,
    pub ignored: usize,
}

impl MutantCounts {
    pub fn from_mutants<'a>(mutants: impl IntoIterator<Item = &'a LocatedMutant>) -> Self {
        let mut counts = Self::default();
        for LocatedMutant { reported, is_allowed, .. } in mutants {
            let status = &reported.status;
            counts.mutants += 1;
            counts.detected += usize::from(matches!(status, Status::Killed | Status::Timeout));
            counts.timeouts += usize::from(*status == Status::Timeout);
            counts.allowed += usize::from(status.is_survivor() && *is_allowed);
            counts.survivors += usize::from(status.is_survivor() && !is_allowed);
            counts.no_coverage += usize::from(*status == Status::NoCoverage && !is_allowed);
            counts.ignored += usize::from(*status == Status::Ignored);
            counts.not_evaluable += usize::from(status.is_not_evaluable());
        }
        counts
    }

    /// The share of detected mutants among those and the survivors. `None` if there is neither.
    pub fn compute_score(self) -> Option<Score> {
        let total = self.detected + self.survivors;
        (total > 0).then(|| Score((100 * self.detected) as f64 / total as f64))
    }
}

impl fmt::Display for MutantCounts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self {
            mutants, detected, timeouts, allowed, not_evaluable, survivors, ignored, ..
        } = self;
        write!(
            f,
            "mutants {mutants} / detected {detected} (timeout {timeouts}) / allowed equivalent \
             {allowed} / not evaluable {not_evaluable} / unallowed survivors {survivors}"
        )?;
        if *ignored == 0 { Ok(()) } else { write!(f, " / ignored {ignored}") }
    }
}
