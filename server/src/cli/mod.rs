//! The command-line front end.

mod args;
mod console;
mod dispatch;
mod formats;
mod init;
mod merge;
mod mutants;
mod mutation;
mod output;
mod overview;
mod packages;
mod progress;
mod recursive;
mod snippets;

use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::path::{Component, Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use args::{Cli, Command, Format, PROGRAM_NAME};
use clap::{CommandFactory, Parser, ValueEnum};
use console::Console;
use output::{Stream, write_stdout};

use crate::finding::UsageError;
use crate::fs::paths;

pub fn main() -> ExitCode {
    let (arguments, trailing) = split_arguments();
    if arguments.iter().skip(1).any(|argument| argument == "-v" || argument == "--version") {
        Stream::Stdout.print_line(&format!("{PROGRAM_NAME} {}", env!("CARGO_PKG_VERSION")));
        return ExitCode::SUCCESS;
    }
    let cli = match Cli::try_parse_from(&arguments) {
        Ok(cli) => cli,
        Err(error) => return report_parse_error(&error, &arguments),
    };
    if arguments.len() == 1 && std::io::stdin().is_terminal() {
        _ = Cli::command().print_help();
        return ExitCode::SUCCESS;
    }
    if cli.stdio || (arguments.len() == 1 && trailing.is_none()) {
        crate::lsp::serve();
    }
    let mut console = Console::new(cli.format, cli.batch);
    let exit_code = dispatch_command(&cli, trailing, &mut console)
        .unwrap_or_else(|error| console.report_error(None, "", &error));
    console.finish(exit_code)
}

/// Splits the process arguments at the first `--`. The second part is `None` if there is none.
fn split_arguments() -> (Vec<OsString>, Option<Vec<String>>) {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    let Some(index) = arguments.iter().position(|argument| argument == "--") else {
        return (arguments, None);
    };
    let trailing =
        arguments.drain(index..).skip(1).map(|argument| argument.display().to_string()).collect();
    (arguments, Some(trailing))
}

fn dispatch_command(cli: &Cli, trailing: Option<Vec<String>>, console: &mut Console) -> Result<u8> {
    let command = validate_command(cli, trailing.as_deref())?;
    let root = resolve_directory(&cli.dir)?;
    match command {
        Command::Analysis(command) => {
            return recursive::run_in_packages(
                command,
                &root,
                &trailing.unwrap_or_default(),
                console,
            );
        }
        Command::Mutants { files, operators } => {
            return mutants::list_mutants(&root, files, *operators, console);
        }
        Command::Init => init::run_init(&root, console)?,
        Command::Merge(arguments) => return merge::run_merge(&root, arguments, console),
        Command::Completions { shell } => {
            // Buffered, because `generate` panics if a write fails.
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), PROGRAM_NAME, &mut script);
            write_stdout(|out| out.write_all(&script))?;
        }
    }
    Ok(0)
}

/// Returns the command if it supports `--format` and the `trailing` arguments.
fn validate_command<'a>(
    cli: &'a Cli,
    trailing: Option<&[String]>,
) -> Result<&'a Command, UsageError> {
    let reject = |message: &str| Err(UsageError(message.into()));
    let Some(command) = &cli.command else {
        return reject("no command was given. --help lists the commands");
    };
    let accepts_trailing =
        matches!(command, Command::Analysis(command) if command.accepts_trailing_arguments());
    let supports_format = matches!(command, Command::Analysis(_))
        || matches!(cli.format, Format::Text | Format::Json);
    match trailing {
        Some(_) if !accepts_trailing => reject("this command accepts no arguments after --"),
        Some([]) => reject("expected an argument after --"),
        _ if !supports_format => {
            reject("this command reports no findings, so --format must be text or json")
        }
        _ => Ok(command),
    }
}

fn resolve_directory(directory: &Path) -> Result<PathBuf> {
    let normalized = paths::normalize_absolute(&std::path::absolute(directory)?);
    // Lexical normalization is wrong for `..` after a symlink.
    let has_parent_component =
        directory.components().any(|component| component == Component::ParentDir);
    Ok(if has_parent_component {
        dunce::canonicalize(directory).unwrap_or(normalized)
    } else {
        normalized
    })
}

/// Prints the help or a usage error. A machine-readable `--format` still gets its document.
fn report_parse_error(error: &clap::Error, arguments: &[OsString]) -> ExitCode {
    _ = error.print();
    if !error.use_stderr() {
        return ExitCode::SUCCESS;
    }
    let format_name = args::find_last_value(
        arguments.iter().filter_map(|argument| argument.to_str()),
        "--format",
    );
    let format = format_name.and_then(|name| Format::from_str(name, false).ok());
    let mut console = Console::new(format.unwrap_or_default(), true);
    console.record_error(None, "", &args::summarize_error(error));
    console.finish(2)
}
