//! The findings and results that the analyses return. The CLI and the server only render them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::text::{Position, Span, truncate_text};

macro_rules! codes {
    ($($variant:ident $name:literal $summary:literal,)*) => {
        /// The stable name of a rule. `docs/rules.md` explains each.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Code { $($variant,)* }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub fn summary(self) -> &'static str {
                match self { $(Self::$variant => $summary,)* }
            }
        }
    };
}

codes! {
    ManifestInvalid "manifest-invalid" "The manifest cannot be used",
    ManifestEntry "manifest-entry" "A manifest entry is invalid",
    PatternTooSlow "pattern-too-slow" "A manifest pattern exceeds its time or memory limit",
    PubspecName "pubspec-name" "The pubspec names no package",
    GatePath "gate-path" "This path cannot be a gate",
    GateMissing "gate-missing" "A gate's file does not exist",
    CandidateMissing "candidate-missing" "A candidate does not exist",
    TestMissing "test-missing" "A gate has no test",
    TestAmbiguous "test-ambiguous" "A gate has several tests",
    TestSkipped "test-skipped" "A gate's test is skipped",
    TestFlaky "test-flaky" "A test both fails and passes on the same code",
    SyntaxError "syntax-error" "A file is not valid Dart",
    CoverageIgnore "coverage-ignore" "A comment hides code from coverage",
    SharedLine "shared-line" "Two blocks start on one line",
    PartNotAllowed "part-not-allowed" "A gate has or is a part",
    ReadsEnvironment "reads-environment" "A gate reads the environment",
    ForbiddenSource "forbidden-source" "A gate contains a forbidden pattern",
    ImportNotPlain "import-not-plain" "A URI cannot be resolved",
    ImportUnresolved "import-unresolved" "An imported package cannot be located",
    ImpureImport "impure-import" "A gate depends on an impure library",
    ImpureName "impure-name" "A gate uses a banned name",
    ImportNotAllowed "import-not-allowed" "A library is not on the allowlist",
    UnreadableFile "unreadable-file" "A file cannot be read",
    TracefileInvalid "tracefile-invalid" "The tracefile cannot be used",
    CoverageStale "coverage-stale" "The tracefile is older than the code",
    CoverageMissing "coverage-missing" "No test loads a gate",
    CoverageNoBranches "coverage-no-branches" "Branch coverage was not collected",
    LineUncovered "line-uncovered" "No test runs a line of a gate",
    BranchUncovered "branch-uncovered" "No test takes a branch of a gate",
    CoverageFloor "coverage-floor" "A path is below its coverage floor",
    TestsFailed "tests-failed" "The tests fail or cannot start",
    SelfcheckFailed "selfcheck-failed" "Uncovered code would not be detected",
    TimezoneFailed "timezone-failed" "A test depends on the time zone",
    ReportInvalid "report-invalid" "The mutation report cannot be used",
    ReportMissingGate "report-missing-gate" "The mutation report lacks a gate",
    ReportStale "report-stale" "The mutation report is older than the code",
    MutantSurvived "mutant-survived" "No test kills a mutant",
    MutantTimeout "mutant-timeout" "A mutant reached its time or memory limit",
    MutantNotEvaluated "mutant-not-evaluated" "Mutants were not evaluated",
    ScoreTooLow "score-too-low" "The mutation score is below --min-score",
    AllowanceAmbiguous "allowance-ambiguous" "An allowance matches several mutants",
    AllowanceStale "allowance-stale" "An allowance is no longer needed",
    AllowanceDuplicate "allowance-duplicate" "An allowance is duplicated",
    AllowanceMoved "allowance-moved" "An allowance has moved to other code",
    AllowanceUnanchored "allowance-unanchored" "An allowance has no anchor",
    IgnoreRuleUnused "ignore-rule-unused" "An ignore rule matches no mutant",
    TestKillsNothing "test-kills-nothing" "A test kills no mutant",
    PerfRegression "perf-regression" "A metric is far above its median",
    PerfInvalid "perf-invalid" "Measurements or their history cannot be used",
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The only severity that fails a command.
    Error,
    Warning,
    Information,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    /// Package-relative, with forward slashes.
    pub file: String,
    pub span: Option<Span>,
    pub message: String,
    /// For a violation in a gate's import closure: each import on the path to it, then the
    /// violation itself. Many findings share these locations.
    pub related: Vec<Arc<RelatedLocation>>,
    pub subject: Subject,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RelatedLocation {
    pub file: String,
    pub span: Span,
    pub message: String,
}

/// The data that a quick fix for the finding needs.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub enum Subject {
    #[default]
    None,
    /// A URI that `impureImports.allow` could exempt.
    Uri(String),
    /// The expected path of a missing test.
    Test(String),
    Mutant(Box<MutantSubject>),
    Allowance {
        gate: String,
        list: AllowanceList,
        index: usize,
        /// The mutants that the entry could be moved to, each with its position in the gate.
        targets: Vec<(Position, MutantSubject)>,
    },
    /// The unanchored entries of a gate: the index of each in its list, and its mutant.
    UnanchoredAllowances {
        gate: String,
        entries: Vec<(usize, MutantSubject)>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct MutantSubject {
    pub key: MutantKey,
    /// See `MutantKey::compute_handle`.
    pub handle: String,
    pub anchor: Anchor,
    /// The list that can allow this mutant.
    pub list: AllowanceList,
}

/// The code around a mutant, which an allowance stays on. The optional fields distinguish identical
/// expressions in one declaration. `dart::anchor::CodeContext` describes the contents.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Anchor {
    pub declaration: String,
    pub expression: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub statement: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<AnchorPosition>,
}

/// Selects one of `count` identical statements, by its 1-based `index` and its siblings.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct AnchorPosition {
    pub index: usize,
    pub count: usize,
    pub previous: String,
    pub next: String,
}

/// Identifies a mutant across edits: it has no position, and its whitespace is collapsed.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MutantKey {
    pub mutator: String,
    pub original: String,
    pub replacement: String,
}

impl MutantKey {
    pub fn new(mutator: &str, original: &str, replacement: &str) -> Self {
        let [original, replacement] = [original, replacement].map(crate::text::collapse_whitespace);
        Self { mutator: mutator.to_owned(), original, replacement }
    }

    /// Returns an opaque id for the mutant with this key and `occurrence`.
    pub fn compute_handle(&self, occurrence: usize) -> String {
        let fields = json!([self.mutator, self.original, self.replacement, occurrence]);
        crate::text::hash_bytes(fields.to_string().as_bytes())
    }

    /// Whether the mutant deletes code. A deleted statement leaves its `;`.
    pub fn is_removal(&self) -> bool {
        matches!(self.replacement.as_str(), "" | ";")
    }

    /// Formats as `original → replacement`, with each side truncated to `max_chars`.
    pub fn format_change(&self, max_chars: usize) -> String {
        let original = truncate_text(&self.original, max_chars);
        match self.is_removal() {
            true => format!("{original} → (removed)"),
            false => format!("{original} → {}", truncate_text(&self.replacement, max_chars)),
        }
    }
}

impl std::fmt::Display for MutantKey {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} / {}", self.mutator, self.format_change(usize::MAX))
    }
}

impl MutantSubject {
    /// Returns the manifest entry that allows this mutant with `reason`.
    pub fn to_allowance_json(&self, reason: &str) -> serde_json::Value {
        let mut entry = json!(self.key);
        entry["anchor"] = json!(self.anchor);
        entry["reason"] = reason.into();
        entry
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum AllowanceList {
    EquivalentMutants,
    ExpectedTimeouts,
}

impl AllowanceList {
    pub const ALL: [Self; 2] = [Self::EquivalentMutants, Self::ExpectedTimeouts];

    pub fn as_key(self) -> &'static str {
        match self {
            Self::EquivalentMutants => "equivalentMutants",
            Self::ExpectedTimeouts => "expectedTimeouts",
        }
    }
}

impl Finding {
    /// Creates an error-level finding about the whole of `file`.
    pub fn new(code: Code, file: &str, message: impl Into<String>) -> Self {
        Self {
            code,
            severity: Severity::Error,
            file: file.to_owned(),
            span: None,
            message: message.into(),
            related: Vec::new(),
            subject: Subject::None,
        }
    }

    pub fn with_span(self, span: impl Into<Option<Span>>) -> Self {
        Self { span: span.into(), ..self }
    }

    pub fn with_subject(self, subject: Subject) -> Self {
        Self { subject, ..self }
    }

    pub fn with_severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Returns the manifest entry that would allow this finding's mutant, with an empty reason.
    pub fn to_allowance_json(&self) -> Option<serde_json::Value> {
        let Subject::Mutant(mutant) = &self.subject else { return None };
        Some(mutant.to_allowance_json(""))
    }

    pub fn get_line(&self) -> Option<usize> {
        self.span.map(|span| span.start.line)
    }
}

/// The result of one command.
#[derive(Debug, Clone, Default)]
pub struct CommandResult {
    pub findings: Vec<Finding>,
    /// Informational output lines, which do not affect success.
    pub notes: Vec<String>,
    /// The text after `OK` or `FAILED` on the last output line.
    pub summary: Option<String>,
}

impl CommandResult {
    pub fn from_findings(findings: Vec<Finding>) -> Self {
        Self { findings, ..Self::default() }
    }

    pub fn with_summary(self, summary: impl Into<String>) -> Self {
        Self { summary: Some(summary.into()), ..self }
    }

    pub fn is_success(&self) -> bool {
        !self.findings.iter().any(Finding::is_error)
    }
}

/// The command line or the manifest is invalid, so no analysis ran. Exit code 2.
#[derive(Debug)]
pub struct UsageError(pub String);

impl std::fmt::Display for UsageError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for UsageError {}

/// Returns the symbol that starts a result row.
pub fn get_status_symbol(is_success: bool) -> char {
    if is_success { '✓' } else { '✗' }
}

/// Joins the first 20 `items` with commas and appends the count of the rest.
pub fn format_list(items: impl IntoIterator<Item = impl ToString>) -> String {
    const MAX_LISTED_ITEMS: usize = 20;
    let mut items = items.into_iter();
    let listed: Vec<String> =
        items.by_ref().take(MAX_LISTED_ITEMS).map(|item| item.to_string()).collect();
    match items.count() {
        0 => listed.join(", "),
        omitted_count => format!("{} and {omitted_count} more", listed.join(", ")),
    }
}
