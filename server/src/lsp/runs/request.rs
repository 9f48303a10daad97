//! What a run is asked to do.

use std::collections::BTreeSet;

use crate::finding::{MutantKey, format_list};
use crate::mutation::Scope;
use crate::project::Package;
use crate::text::format_count;

/// The most files that the title of a run names.
const MAX_TITLE_FILES: usize = 3;

#[derive(Debug, Clone)]
pub enum RunRequest {
    Mutate(MutateRequest),
    MutatePackage,
    /// Without `revision`, the changes are relative to the default branch.
    MutateChangedLines {
        revision: Option<String>,
        on_save: bool,
    },
    Coverage,
    All,
}

#[derive(Debug, Clone)]
pub struct MutateRequest {
    /// Gets the results. `Diff` requires `single_mutant`.
    pub report: ReportKind,
    pub files: BTreeSet<String>,
    /// Restricts the run to one mutant, given by its key and its occurrence of that key.
    pub single_mutant: Option<(MutantKey, usize)>,
    pub on_save: bool,
}

/// The mutation reports of a package, in the order in which their results are preferred.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReportKind {
    Gates,
    Files,
    Diff,
}

impl RunRequest {
    pub fn from_files(report: ReportKind, files: BTreeSet<String>, on_save: bool) -> Self {
        Self::Mutate(MutateRequest { report, files, single_mutant: None, on_save })
    }

    pub fn format_title(&self) -> String {
        match self {
            Self::Mutate(MutateRequest { files, .. }) if files.len() > MAX_TITLE_FILES => {
                format!("Mutating {}", format_count(files.len(), "file"))
            }
            Self::Mutate(MutateRequest { files, .. }) => format!("Mutating {}", format_list(files)),
            Self::MutatePackage => "Mutating the package".into(),
            Self::MutateChangedLines { .. } => "Mutating the changed lines".into(),
            Self::Coverage => "Collecting coverage".into(),
            Self::All => "Checking all gates".into(),
        }
    }

    /// Takes over the work of `earlier`, which has started before the save that caused this
    /// request. Returns whether `earlier` is thereby obsolete. A run of coverage, of all steps or of
    /// the package never is, because this one would not produce its results.
    pub fn supersede(&mut self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::Mutate(new), Self::Mutate(old))
                if new.report == old.report
                    && (old.on_save || !old.files.is_disjoint(&new.files)) =>
            {
                new.files.extend(old.files.iter().cloned());
                true
            }
            (
                Self::MutateChangedLines { revision: new, .. },
                Self::MutateChangedLines { revision: old, on_save },
            ) => *on_save || new == old,
            _ => false,
        }
    }

    /// Drops the work that `later` does anyway, which has started after the save that caused this
    /// request. Returns whether any is left.
    pub fn subtract(&mut self, later: &Self) -> bool {
        match (self, later) {
            (Self::Mutate(new), Self::Mutate(other))
                if new.report == other.report && other.single_mutant.is_none() =>
            {
                new.files.retain(|file| !other.files.contains(file));
                !new.files.is_empty()
            }
            (Self::Mutate(new), Self::All) => new.report != ReportKind::Gates,
            (Self::Mutate(new), Self::MutatePackage) => new.report != ReportKind::Files,
            (Self::MutateChangedLines { .. }, Self::MutateChangedLines { .. }) => false,
            _ => true,
        }
    }
}

impl ReportKind {
    /// The reports of ad hoc runs, which the batch commands on gates do not read.
    pub const AD_HOC: [Self; 2] = [Self::Files, Self::Diff];

    pub fn get_path(self, package: &Package) -> String {
        let scope = match self {
            Self::Gates => Scope::Gates,
            Self::Files => Scope::Files,
            Self::Diff => Scope::Diff(Default::default()),
        };
        scope.get_default_report(package)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_request(report: ReportKind, files: &str, on_save: bool) -> RunRequest {
        RunRequest::from_files(report, files.split(' ').map(Into::into).collect(), on_save)
    }

    #[test]
    fn save_supersedes_only_mutation_of_same_report() {
        let mut request = create_request(ReportKind::Gates, "a", true);
        for (earlier, expected) in [
            (RunRequest::All, false),
            (RunRequest::MutatePackage, false),
            (create_request(ReportKind::Files, "a", true), false),
            (create_request(ReportKind::Gates, "b", false), false),
            (create_request(ReportKind::Gates, "a c", false), true),
            (create_request(ReportKind::Gates, "d", true), true),
        ] {
            assert_eq!(request.supersede(&earlier), expected, "{earlier:?}");
        }
        assert_eq!(request.format_title(), "Mutating a, c, d");
    }

    #[test]
    fn save_leaves_files_to_later_run() {
        let mut request = create_request(ReportKind::Gates, "a b", true);
        assert!(request.subtract(&RunRequest::Coverage));
        assert!(request.subtract(&create_request(ReportKind::Gates, "a", false)));
        assert_eq!(request.format_title(), "Mutating b");
        assert!(!request.subtract(&RunRequest::All));
    }
}
