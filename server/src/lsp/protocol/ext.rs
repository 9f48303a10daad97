//! The extensions to LSP: commands, `dartGates/*` methods and their payloads.
//! `editors/vscode/src/protocol.ts` declares the same types.

use lsp_types::{CodeActionKind, Location, MessageType, Url};
use serde::Serialize;

use crate::mutation::MutantCounts;
use crate::text::format_count;

/// Both a request and a notification.
pub const STATUS_METHOD: &str = "dartGates/status";
pub const DETAILS_METHOD: &str = "dartGates/details";
/// A notification that replaces `window/showMessage` at the end of a run.
pub const RUN_MESSAGE_METHOD: &str = "dartGates/runMessage";

/// The kind of the actions that add a manifest entry. As quick-fixes they would make the editor
/// show its code action indicator in every Dart file.
pub const ADD_ENTRY_KIND: CodeActionKind = CodeActionKind::new("source.dartGates");

pub const MUTATE_FILE: &str = "dartGates.mutateFile";
/// The same command as `MUTATE_FILE`.
pub const MUTATE_GATE: &str = "dartGates.mutateGate";
pub const MUTATE_PACKAGE: &str = "dartGates.mutatePackage";
pub const MUTATE_CHANGED_LINES: &str = "dartGates.mutateChangedLines";
pub const RETEST_MUTANT: &str = "dartGates.retestMutant";
pub const RUN_COVERAGE: &str = "dartGates.runCoverage";
pub const RUN_ALL: &str = "dartGates.runAll";
pub const CANCEL: &str = "dartGates.cancel";
pub const CLEAR_RESULTS: &str = "dartGates.clearResults";
pub const ALLOW_MUTANT: &str = "dartGates.allowMutant";
pub const ADD_GATE: &str = "dartGates.addGate";
pub const ADD_CANDIDATE: &str = "dartGates.addCandidate";
pub const CREATE_DIRECTORY: &str = "dartGates.createFolder";
pub const APPLY_EDIT: &str = "dartGates.applyEdit";
pub const SHOW_EDIT: &str = "dartGates.showEdit";
/// Implemented by a client that sets `runNotifications`.
pub const SHOW_LOG: &str = "dartGates.showLog";

pub const COMMANDS: [&str; 15] = [
    MUTATE_FILE,
    MUTATE_GATE,
    MUTATE_PACKAGE,
    MUTATE_CHANGED_LINES,
    RETEST_MUTANT,
    RUN_COVERAGE,
    RUN_ALL,
    CANCEL,
    CLEAR_RESULTS,
    ALLOW_MUTANT,
    ADD_GATE,
    ADD_CANDIDATE,
    CREATE_DIRECTORY,
    APPLY_EDIT,
    SHOW_EDIT,
];

/// The response to a command that starts a run.
#[derive(Debug, Clone, Default, Serialize)]
pub struct RunResponse {
    pub passed: bool,
    pub cancelled: bool,
    /// The run produced no results, so the displayed ones come from an earlier run.
    #[serde(rename = "broken")]
    pub aborted: bool,
    /// One short line, because Neovim prompts for a key press after a long one.
    pub message: String,
    /// Whether the server shows `message` itself.
    #[serde(rename = "shown", skip_serializing_if = "std::ops::Not::not")]
    pub is_shown: bool,
}

/// The payload of [`RUN_MESSAGE_METHOD`].
#[derive(Serialize)]
pub struct RunMessage {
    #[serde(rename = "type")]
    pub typ: MessageType,
    pub message: String,
    /// The failing test, or another cause of an aborted run.
    pub location: Option<Location>,
}

impl RunResponse {
    pub fn new_cancelled() -> Self {
        Self { cancelled: true, message: "cancelled".into(), ..Self::default() }
    }

    /// Combines the responses of two runs, keeping the message of the first that did not pass.
    pub fn merge(self, next: Self) -> Self {
        Self {
            passed: self.passed && next.passed,
            cancelled: self.cancelled || next.cancelled,
            aborted: self.aborted || next.aborted,
            is_shown: if self.passed { next.is_shown } else { self.is_shown },
            message: if self.passed { next.message } else { self.message },
        }
    }
}

/// The payload of [`STATUS_METHOD`].
#[derive(PartialEq, Serialize)]
pub struct WorkspaceStatus {
    pub packages: Vec<PackageStatus>,
}

#[derive(PartialEq, Serialize)]
pub struct PackageStatus {
    pub root: Url,
    pub manifest: Option<Url>,
    pub name: String,
    pub running: bool,
    pub errors: usize,
    pub gates: Vec<FileStatus>,
    /// The other files that have mutation results, or whose last run has failed.
    pub files: Vec<FileStatus>,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FileStatus {
    pub path: String,
    pub uri: Url,
    pub test_uri: Option<Url>,
    pub decides: String,
    pub errors: usize,
    pub coverage: Option<CoverageSummary>,
    pub mutation: Option<MutationSummary>,
    /// Why the last mutation run has produced no results.
    pub failure: Option<String>,
    /// `mutation` and `failure` as one line, so that every view shows the same counts.
    pub label: String,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CoverageSummary {
    pub lines: i64,
    pub lines_hit: i64,
    pub branches: usize,
    pub branches_taken: usize,
    pub stale: bool,
}

#[derive(Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MutationSummary {
    #[serde(flatten)]
    pub counts: MutantCounts,
    /// Those of `counts.timeouts` that are errors.
    pub failed_timeouts: usize,
    /// Whether only the mutants on changed lines have run.
    pub changed_lines_only: bool,
    pub stale: bool,
}

impl MutationSummary {
    /// For example "24/26 mutants killed, 1 allowed". The total is that of the CLI's score.
    pub fn format_score(&self) -> String {
        let MutantCounts { detected, survivors, timeouts, allowed, ignored, .. } = self.counts;
        let mut score = match detected + survivors {
            0 if allowed + ignored == 0 => "no mutants".to_owned(),
            total => format!("{}/{total} mutants killed", detected - self.failed_timeouts),
        };
        score.extend(self.changed_lines_only.then_some(" on changed lines"));
        let accepted_timeouts = timeouts - self.failed_timeouts;
        score.extend((accepted_timeouts > 0).then(|| format!(" ({accepted_timeouts} by timeout)")));
        for (count, label) in
            [(self.failed_timeouts, "timed out"), (allowed, "allowed"), (ignored, "ignored")]
        {
            score.extend((count > 0).then(|| format!(", {count} {label}")));
        }
        score
    }

    /// The score without its noun, for a narrow view, followed by the survivors and staleness.
    pub fn format_label(&self) -> String {
        let mut label = self.format_score().replace(" mutants killed", " killed");
        let survivors = self.counts.survivors;
        label.extend((survivors > 0).then(|| format!(", {}", format_count(survivors, "survivor"))));
        label.extend(self.stale.then_some(", out of date"));
        label
    }
}
