//! A command's output: streamed text and, for a machine-readable format, one final document.

use std::io::{IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressDrawTarget};
use serde_json::{Map, Value};

use super::args::{Format, PROGRAM_NAME};
use super::formats::{self, Section};
use super::output::Stream::{self, Stderr, Stdout};
use super::output::{escape_json, prefix_continuation_lines, write_stdout};
use super::overview::{OutputLimits, format_overview};
use super::progress::{self, ProgressLog};
use super::snippets;
use crate::commands::mutation::dart_mutant::DartMutantError;
use crate::finding::{Code, CommandResult, Finding, Subject, UsageError};
use crate::mutation::grouping::{GroupStyle, group_survivors};
use crate::mutation::overview::Overview;
use crate::mutation::{CheckedReport, Criteria, Scope};
use crate::process::OutputMode;
use crate::process::cancellation::{CancellationToken, Cancelled};
use crate::project::Package;
use crate::run_context::{RunContext, RunEvent};
use crate::text::Position;
use crate::text::format_count;

/// The exit code after a signal is this plus the signal number, as in a shell.
const SIGNAL_EXIT_BASE: u8 = 128;

pub struct Console {
    format: Format,
    /// Enables colour, source snippets, the progress bar and prompts.
    pub is_interactive: bool,
    pub cancel: CancellationToken,
    /// Prints the output of the coverage command only if it fails.
    pub captures_commands: bool,
    progress_bar: ProgressBar,
    progress_log: Option<ProgressLog>,
    sections: Vec<Section>,
    /// Additional top-level fields for `--format json`.
    pub extra_json_fields: Map<String, Value>,
}

impl Console {
    pub fn new(format: Format, batch: bool) -> Self {
        Self {
            format,
            is_interactive: !batch && std::io::stderr().is_terminal(),
            cancel: CancellationToken::default(),
            captures_commands: false,
            progress_bar: ProgressBar::hidden(),
            progress_log: None,
            sections: Vec::new(),
            extra_json_fields: Map::new(),
        }
    }

    pub fn is_text(&self) -> bool {
        self.format == Format::Text
    }

    /// Registers signal handlers that cancel the returned context. Its events are printed here.
    pub fn create_run_context(&mut self) -> Result<RunContext> {
        self.cancel.register_signal_handlers()?;
        self.progress_bar = progress::create_bar();
        let output = match (self.captures_commands, self.is_text()) {
            (true, _) => OutputMode::Captured,
            (false, true) => OutputMode::Inherited,
            (false, false) => OutputMode::Stderr,
        };
        Ok(RunContext {
            cancel: self.cancel.clone(),
            output,
            configured_sdk: None,
            observer: Arc::new(self.create_observer()),
        })
    }

    /// Prints progress lines until the next result or error, unless there is a progress bar.
    pub fn start_progress_log(&mut self) {
        let (bar, delay) = (self.progress_bar.clone(), progress::FIRST_LINE_DELAY);
        self.progress_log = (!self.is_interactive)
            .then(|| ProgressLog::start(bar, delay, |line| Stderr.print_line(&line)));
    }

    fn finish_progress(&mut self) {
        self.progress_bar.finish_and_clear();
        if let Some(log) = self.progress_log.take() {
            log.stop();
        }
    }

    fn create_observer(&self) -> impl Fn(RunEvent) + use<> {
        let (bar, result_stream, is_interactive) =
            (self.progress_bar.clone(), self.get_result_stream(), self.is_interactive);
        let survivor_count = AtomicUsize::new(0);
        move |event| match event {
            RunEvent::Note(note) => bar.suspend(|| result_stream.print_line(note)),
            RunEvent::Warning(warning) => {
                bar.suspend(|| Stderr.print_line(&format!("{PROGRAM_NAME}: {warning}")))
            }
            RunEvent::MutantsPlanned(count) => {
                if is_interactive && bar.is_hidden() {
                    bar.set_draw_target(ProgressDrawTarget::stderr());
                }
                bar.inc_length(count as u64);
            }
            RunEvent::MutantFinished { mutant, .. } => {
                if mutant.reported.status.is_survivor() {
                    let count = survivor_count.fetch_add(1, Ordering::Relaxed) + 1;
                    bar.set_message(count.to_string());
                }
                bar.inc(1);
            }
        }
    }

    /// Stdout, or stderr if stdout is reserved for a machine-readable format.
    fn get_result_stream(&self) -> Stream {
        if self.is_text() { Stdout } else { Stderr }
    }

    pub fn print_line(&self, text: &str) {
        self.get_result_stream().print_line(text);
    }

    /// Prints the last line of a command.
    pub fn print_summary(&self, label: &str, is_success: bool, summary: &str) {
        let stream = if is_success { self.get_result_stream() } else { Stderr };
        stream.print_line(format!("{PROGRAM_NAME} {label}: {summary}").trim_end());
    }

    /// Prints `result` and returns its exit code.
    pub fn report_result(
        &mut self,
        package: &Package,
        label: &'static str,
        result: CommandResult,
    ) -> u8 {
        let exit_code = self.print_result(package, label, &result, None);
        self.sections.push(Section::from_result(package, label, result));
        exit_code
    }

    /// Like [`Self::report_result`], with an overview. That of the gates is printed only for
    /// `--min-score`, since every survivor fails them.
    pub fn report_mutation(
        &mut self,
        package: &Package,
        label: &'static str,
        criteria: &Criteria,
        CheckedReport { result, gates }: CheckedReport,
    ) -> u8 {
        let prints_overview = criteria.scope != Scope::Gates || criteria.min_score.is_some();
        let is_needed = prints_overview || self.format == Format::Json;
        let overview = gates.filter(|_| is_needed).map(Overview::new);
        let empty = Overview::default();
        let printed = prints_overview.then(|| overview.as_ref().unwrap_or(&empty));
        let exit_code = self.print_result(package, label, &result, printed);
        let mut section = Section::from_result(package, label, result);
        section.overview = overview;
        self.sections.push(section);
        exit_code
    }

    fn print_result(
        &mut self,
        package: &Package,
        label: &str,
        result: &CommandResult,
        overview: Option<&Overview>,
    ) -> u8 {
        self.finish_progress();
        self.get_result_stream()
            .print_lines(result.notes.iter().map(|note| prefix_continuation_lines(note)));
        let error_count = result.findings.iter().filter(|finding| finding.is_error()).count();
        let is_success = error_count == 0;
        if !is_success {
            let violations = format_count(error_count, "violation");
            Stderr.print_line(&format!("{PROGRAM_NAME} {label}: {violations}"));
        }
        let grouped = group_survivors(&result.findings, GroupStyle::MessageLines);
        let limits = if self.is_interactive { OutputLimits::TERMINAL } else { OutputLimits::LOG };
        let (findings, omissions) = match overview {
            Some(_) if package.gates.len() > 1 => {
                limits.limit_findings(grouped.iter().map(|it| &**it))
            }
            _ => (grouped.iter().map(|it| &**it).collect(), Vec::new()),
        };
        if self.is_interactive {
            for finding in findings {
                _ = writeln!(
                    anstream::stderr(),
                    "{}\n",
                    snippets::render_finding(package, finding)
                );
            }
        } else {
            Stderr.print_lines(findings.into_iter().map(|it| format_plain_finding(package, it)));
        }
        Stderr.print_lines(omissions);
        self.get_result_stream()
            .print_lines(overview.map_or_default(|it| format_overview(it, limits)));
        let details: Vec<String> =
            package.describe_scope().into_iter().chain(result.summary.clone()).collect();
        if is_success || !details.is_empty() {
            self.print_summary(
                label,
                is_success,
                &format!("{} {}", format_status(is_success), details.join(" ")),
            );
        }
        u8::from(!is_success)
    }

    /// Prints an `error` that prevented a result, and returns its exit code.
    pub fn report_error(
        &mut self,
        root: Option<&Path>,
        label: &'static str,
        error: &anyhow::Error,
    ) -> u8 {
        self.finish_progress();
        // Cancellation takes precedence: `error` may come from a child that got the same signal.
        let cancelled =
            self.cancel.check_cancelled().err().or(error.downcast_ref::<Cancelled>().copied());
        let message =
            cancelled.map_or_else(|| format!("{error:#}"), |cancelled| cancelled.to_string());
        let command = format!("{PROGRAM_NAME} {label}");
        Stderr.print_line(&format!(
            "{}: {}",
            command.trim_end(),
            prefix_continuation_lines(&message)
        ));
        self.record_error(root, label, &message);
        match (cancelled, error.downcast_ref::<DartMutantError>()) {
            (Some(Cancelled { signal }), _) => SIGNAL_EXIT_BASE + signal as u8,
            (_, Some(DartMutantError(exit_code))) => u8::try_from(*exit_code).unwrap_or(1),
            _ if error.is::<UsageError>() => 2,
            _ => 1,
        }
    }

    /// Adds an error to the machine-readable document without printing it.
    pub fn record_error(&mut self, root: Option<&Path>, label: &'static str, message: &str) {
        self.sections.push(Section::from_error(root.unwrap_or(Path::new(".")), label, message));
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel.check_cancelled().is_err()
    }

    /// Writes the machine-readable document, if any, and returns the process exit code.
    pub fn finish(mut self, mut exit_code: u8) -> ExitCode {
        // A signal cancels the run even if no child process was running at the time.
        if let Err(cancelled) = self.cancel.check_cancelled()
            && exit_code < SIGNAL_EXIT_BASE
        {
            exit_code = self.report_error(None, "", &cancelled.into());
        }
        let Self { format, sections, extra_json_fields: extra_fields, .. } = &self;
        if !self.is_text()
            && let Err(error) = write_stdout(|out| {
                formats::write_document(out, *format, sections, extra_fields, exit_code)
            })
        {
            Stderr.print_line(&format!("{PROGRAM_NAME}: {error:#}"));
            exit_code = exit_code.max(1);
        }
        ExitCode::from(exit_code)
    }
}

pub fn format_status(is_success: bool) -> &'static str {
    if is_success { "OK" } else { "FAILED" }
}

fn format_plain_finding(package: &Package, finding: &Finding) -> String {
    let Finding { file, message, .. } = finding;
    let start = finding.span.map(|span| span.start);
    let allowance = match &finding.subject {
        // Only a gate has a list to put the entry in.
        Subject::Mutant(mutant) if package.manifest.find_gate(file).is_some() => {
            Some(escape_json(&mutant.to_allowance_json("").to_string()).to_string())
        }
        _ => None,
    };
    // A mutant has no allowance in a file that exceeds the nesting limit.
    let is_mutant = allowance.is_some() || finding.code == Code::MutantSurvived;
    if let Some(Position { line, column }) = start.filter(|_| is_mutant) {
        let text = prefix_continuation_lines(&format!("  - {file}:{line}:{column} / {message}"));
        return text + &allowance.map_or_default(|json| format!("\n      {json}"));
    }
    let line = start.map_or_default(|position| format!(":{}", position.line));
    let kind = if finding.is_error() { "" } else { "warning: " };
    prefix_continuation_lines(&format!("  - {file}{line}: {kind}{message}"))
}
