//! Command-line arguments. Doc comments on clap items are the `--help` text.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser as NonEmpty;
use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::commands::timezones::is_zone_name;
use crate::mutation::score::Score;
use crate::mutation::shards::Shard;

pub const PROGRAM_NAME: &str = "dart-gates";

const EXAMPLES: &str = "\
Examples:
  dart-gates mutation                  Mutation-test lib/, or the gates if there is a manifest
  dart-gates mutation --diff main      Mutation-test the lines that this branch has changed
  dart-gates init                      Write test-gates.json
  dart-gates all                       Check every gate
  dart-gates --batch all --recursive --since origin/main --format github
                                       Check the changed gates of a monorepo in CI

Without a command and a terminal, it runs as a language server.
Exit codes: 0 passed, 1 findings or a failure, 2 a usage error or an invalid manifest.";

const MUTATION_EXAMPLES: &str = "\
Examples:
  dart-gates mutation lib/src --html mutants.html --min-score 80
  dart-gates mutation --diff origin/main --format github
  dart-gates mutation --gate lib/fee.dart --force
  dart-gates mutation --shard 1/4 --report part-1.json
  dart-gates mutation -- -- fvm flutter test --no-pub     Set the test runner";

const ALLOW_EXAMPLES: &str = "\
Examples:
  dart-gates allow lib/fee.dart:12:9 --reason 'At the cap both branches return the cap'
  dart-gates allow --move lib/fee.dart:14:9
  dart-gates allow --anchor";

/// Keeps the Dart and Flutter code that must not be wrong pure, tested, covered and free of
/// surviving mutants.
#[derive(Debug, Parser)]
#[command(name = PROGRAM_NAME, version, after_help = EXAMPLES)]
#[command(args_override_self = true, disable_version_flag = true, disable_help_subcommand = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Run as a language server on stdin and stdout
    #[arg(long, exclusive = true)]
    pub stdio: bool,
    /// No colour, progress bars or prompts
    #[arg(long, global = true)]
    pub batch: bool,
    /// The package directory
    #[arg(long, global = true, default_value = ".", value_name = "PACKAGE")]
    pub dir: PathBuf,
    /// The format of stdout; with any but text, all other output goes to stderr
    #[arg(long, global = true, value_enum, default_value_t)]
    pub format: Format,
    /// Print the version
    #[arg(short, long, global = true)]
    pub version: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Sarif,
    Github,
    Gitlab,
    Junit,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Write a manifest, and suggest gates
    Init,
    #[command(flatten)]
    Analysis(AnalysisCommand),
    /// List the mutants of files, without running a test
    Mutants {
        #[arg(required = true, value_parser = NonEmpty::new())]
        files: Vec<String>,
        #[arg(long, value_enum)]
        operators: Option<OperatorSet>,
    },
    /// Merge the reports of all shards into one
    Merge(MergeArgs),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Debug, Args)]
pub struct MergeArgs {
    #[arg(required = true, value_parser = NonEmpty::new())]
    pub parts: Vec<String>,
    /// The output path [default: that of an unsharded run]
    #[arg(long, value_parser = NonEmpty::new())]
    pub report: Option<String>,
    /// Also write it as a single HTML file
    #[arg(long, value_name = "FILE", value_parser = NonEmpty::new())]
    pub html: Option<String>,
    /// Also check the report, and fail if the score is below this percentage
    #[arg(long, value_name = "PERCENT")]
    pub min_score: Option<Score>,
}

/// The commands that report findings.
#[derive(Debug, Clone, Subcommand)]
pub enum AnalysisCommand {
    /// Run check, test, timezones and mutation, and stop at the first that fails
    All {
        /// Run the test step with --selfcheck
        #[arg(long)]
        selfcheck: bool,
        /// Reuse no mutation results
        #[arg(long)]
        force: bool,
        /// Skip the mutation step
        #[arg(long)]
        no_mutation: bool,
        #[command(flatten)]
        scope: ScopeArgs,
    },
    /// Apply the static rules: purity, tests that exist and are not skipped, shared lines
    Check {
        #[command(flatten)]
        scope: ScopeArgs,
    },
    /// Run the coverage command (settings.gateCommand, or what follows --), then lcov
    Test {
        #[command(flatten)]
        tracefile: TracefileArgs,
        /// In the same run, verify that coverage reports uncovered code
        #[arg(long)]
        selfcheck: bool,
        #[command(flatten)]
        scope: ScopeArgs,
    },
    /// Check a tracefile: every line and branch of every gate, and the floors
    Lcov {
        #[command(flatten)]
        tracefile: TracefileArgs,
        /// Raise each floor in the manifest to the measured coverage
        #[arg(long)]
        raise_floors: bool,
        #[command(flatten)]
        scope: ScopeArgs,
    },
    /// Verify that coverage reports uncovered code in a gate
    Selfcheck {
        #[command(flatten)]
        tracefile: TracefileArgs,
        /// Probe every gate
        #[arg(long, conflicts_with = "first")]
        all: bool,
        /// Probe the first gate only
        #[arg(long)]
        first: bool,
        #[command(flatten)]
        scope: ScopeArgs,
    },
    /// Run the tests of gates that use DateTime in other time zones (a runner may follow --)
    Timezones {
        /// A zone such as Asia/Tokyo; may be repeated
        #[arg(long = "zone", value_name = "NAME", value_parser = parse_zone)]
        zones: Vec<String>,
        /// Run the tests of every gate
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        scope: ScopeArgs,
    },
    /// Run the mutants of the gates, of files and directories, or of a diff, and check the report
    #[command(after_help = MUTATION_EXAMPLES)]
    Mutation(MutationArgs),
    /// Check an existing mutation report
    MutationResult {
        #[command(flatten)]
        results: ReportArgs,
        #[command(flatten)]
        scope: ScopeArgs,
    },
    /// Add allowances for surviving or timed-out mutants to the manifest, or anchor existing ones
    #[command(after_help = ALLOW_EXAMPLES)]
    Allow(AllowArgs),
    /// Compare measurements with the median of recorded runs
    Perf {
        /// The output of benchmark_harness, or a JSON object of numbers
        #[arg(value_parser = NonEmpty::new())]
        file: String,
        /// Add this run to the history, unless it fails
        #[arg(long)]
        record: bool,
    },
}

#[derive(Debug, Clone, Default, Args)]
pub struct ScopeArgs {
    /// Run in every package with a manifest below the directory
    #[arg(long)]
    pub recursive: bool,
    /// Select only the gates that changes since this git revision can affect
    #[arg(long, value_name = "REF", value_parser = NonEmpty::new())]
    pub since: Option<String>,
}

#[derive(Debug, Clone, Default, Args)]
pub struct TracefileArgs {
    /// The tracefile [default: settings.lcov.file]
    #[arg(long, value_parser = NonEmpty::new())]
    pub file: Option<String>,
}

#[derive(Debug, Clone, Default, Args)]
pub struct ReportArgs {
    /// These files and directories instead of the gates [default without a manifest: lib]
    #[arg(value_parser = NonEmpty::new(), conflicts_with_all = ["gates", "recursive", "since"])]
    pub paths: Vec<String>,
    /// Only the lines changed since the branch left this git revision, in lib/ and in the gates
    #[arg(long, value_name = "REF", value_parser = NonEmpty::new(), conflicts_with = "since")]
    pub diff: Option<String>,
    /// Fail if the score is below this percentage, instead of on any survivor
    #[arg(long, value_name = "PERCENT")]
    pub min_score: Option<Score>,
    /// The report [default for the gates: settings.stryker.reportFile]
    #[arg(long, value_parser = NonEmpty::new())]
    pub report: Option<String>,
    /// Only this gate; may be repeated
    #[arg(long = "gate", value_name = "PATH", value_parser = NonEmpty::new())]
    pub gates: Vec<String>,
    /// List the mutants that do not compile, with the compiler's message
    #[arg(long)]
    pub not_evaluable: bool,
}

#[derive(Debug, Clone, Default, Args)]
pub struct MutationArgs {
    #[command(flatten)]
    pub results: ReportArgs,
    #[command(flatten)]
    pub engine: EngineArgs,
    #[command(flatten)]
    pub scope: ScopeArgs,
}

#[derive(Debug, Clone, Args)]
#[command(group = clap::ArgGroup::new("action").required(true))]
pub struct AllowArgs {
    /// GATE:LINE:COLUMN as in the finding, GATE:LINE, or the mutant's id in the report
    #[arg(value_name = "MUTANT", value_parser = NonEmpty::new())]
    #[arg(required_unless_present = "anchor", conflicts_with_all = ["anchor", "recursive"])]
    pub mutants: Vec<String>,
    /// Why no test can kill the mutants
    #[arg(long, group = "action", value_parser = parse_reason)]
    pub reason: Option<String>,
    /// Move the entry whose finding names the mutant, and keep its reason
    #[arg(long = "move", group = "action")]
    pub moves_entry: bool,
    /// Anchor every entry that has no anchor
    #[arg(long, group = "action")]
    pub anchor: bool,
    /// The report [default: settings.stryker.reportFile]
    #[arg(long, value_parser = NonEmpty::new())]
    pub report: Option<String>,
    /// With --anchor: run in every package with a manifest below the directory
    #[arg(long)]
    pub recursive: bool,
}

/// Also accepted after `--`, for compatibility with test_gates.
#[derive(Debug, Clone, Default, Parser)]
#[command(name = "dart-gates mutation --", no_binary_name = true, args_override_self = true)]
#[command(about = None, long_about = None)]
pub struct EngineArgs {
    /// Reuse no earlier results
    #[arg(long)]
    pub force: bool,
    /// The number of mutants to run in parallel
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Run one shard of the mutants, for `merge`
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// Also write the report as a single HTML file
    #[arg(long, value_name = "FILE", value_parser = NonEmpty::new())]
    pub html: Option<String>,
    /// Start the test runner for each mutant: slow, but defines the expected status
    #[arg(long)]
    pub one_by_one: bool,
    /// Which mutators to use [default: settings.mutation.operators]
    #[arg(long, value_enum)]
    pub operators: Option<OperatorSet>,
    /// Warn about each test that kills no mutant
    #[arg(long)]
    pub idle_tests: bool,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum OperatorSet {
    Standard,
    Recommended,
    All,
}

impl From<OperatorSet> for crate::dart::mutators::Operators {
    fn from(set: OperatorSet) -> Self {
        match set {
            OperatorSet::Standard => Self::Standard,
            OperatorSet::Recommended => Self::Recommended,
            OperatorSet::All => Self::All,
        }
    }
}

impl AnalysisCommand {
    pub fn get_scope(&self) -> ScopeArgs {
        match self {
            Self::All { scope, .. }
            | Self::Check { scope }
            | Self::Test { scope, .. }
            | Self::Lcov { scope, .. }
            | Self::Selfcheck { scope, .. }
            | Self::Timezones { scope, .. }
            | Self::Mutation(MutationArgs { scope, .. })
            | Self::MutationResult { scope, .. } => scope.clone(),
            Self::Allow(AllowArgs { recursive, .. }) => {
                ScopeArgs { recursive: *recursive, since: None }
            }
            Self::Perf { .. } => ScopeArgs::default(),
        }
    }

    /// `None` unless the command checks a mutation report.
    pub fn get_report_arguments(&self) -> Option<&ReportArgs> {
        match self {
            Self::Mutation(MutationArgs { results, .. }) | Self::MutationResult { results, .. } => {
                Some(results)
            }
            _ => None,
        }
    }

    /// The command's name, followed by the flag that `all` forwards to it if that is set.
    pub fn get_label(&self) -> &'static str {
        match self {
            Self::All { .. } => "all",
            Self::Check { .. } => "check",
            Self::Test { selfcheck: true, .. } => "test --selfcheck",
            Self::Test { .. } => "test",
            Self::Lcov { .. } => "lcov",
            Self::Selfcheck { .. } => "selfcheck",
            Self::Timezones { .. } => "timezones",
            Self::Mutation(mutation) if mutation.engine.force => "mutation --force",
            Self::Mutation(_) => "mutation",
            Self::MutationResult { .. } => "mutation-result",
            Self::Allow(_) => "allow",
            Self::Perf { .. } => "perf",
        }
    }

    /// Whether the command accepts arguments after `--`.
    pub fn accepts_trailing_arguments(&self) -> bool {
        matches!(
            self,
            Self::Test { .. } | Self::Selfcheck { .. } | Self::Timezones { .. } | Self::Mutation(_)
        )
    }
}

fn parse_reason(reason: &str) -> Result<String, &'static str> {
    if crate::text::collapse_whitespace(reason).is_empty() {
        Err("write why no test can kill the mutant")
    } else {
        Ok(reason.to_owned())
    }
}

fn parse_zone(name: &str) -> Result<String, &'static str> {
    if is_zone_name(name) {
        Ok(name.to_owned())
    } else {
        Err("not the name of a time zone, such as Asia/Tokyo")
    }
}

/// The last value of `option` in `arguments` that clap has rejected or that belong to dart_mutant.
pub fn find_last_value<'a>(
    arguments: impl Iterator<Item = &'a str>,
    option: &str,
) -> Option<&'a str> {
    let arguments: Vec<&str> = arguments.flat_map(|argument| argument.splitn(2, '=')).collect();
    arguments.windows(2).rfind(|pair| pair[0] == option).map(|pair| pair[1])
}

/// The first line of `error`, without clap's usage hints.
pub fn summarize_error(error: &clap::Error) -> String {
    let message = error.to_string();
    message.lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned()
}
