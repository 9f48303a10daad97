//! `timezones`: runs the tests of gates that use `DateTime` with other values of `TZ`.

use std::collections::HashMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use indexmap::IndexSet;

use super::unfinished_entries::exclude_unfinished_gates;
use crate::finding::{self, Code, CommandResult, Finding};
use crate::manifest;
use crate::platform::Os;
use crate::process::{self, ProcessOptions};
use crate::project::imports::{FileNode, TEST_FRAMEWORK_PACKAGES};
use crate::project::inputs::GateInputs;
use crate::project::{ExternalClosure, Package};
use crate::run_context::{RunContext, RunEvent, resolve_test_command};
use crate::toolchain::test_failures::{InjectedReporter, report_failed_tests};

/// The extreme UTC offsets, +14:00 and -12:00.
const DEFAULT_ZONES: [&str; 2] = ["Pacific/Kiritimati", "Etc/GMT+12"];

#[derive(Debug, Clone, Default)]
pub struct TimezonesRequest {
    pub zones: Vec<String>,
    pub all_gates: bool,
    pub command: Vec<String>,
}

pub fn is_zone_name(name: &str) -> bool {
    let is_segment = |segment: &str| {
        !segment.is_empty()
            && segment.chars().all(|c| c.is_ascii_alphanumeric() || "_+-".contains(c))
    };
    name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.split('/').all(is_segment)
}

pub fn run_timezones(
    package: &Package,
    request: &TimezonesRequest,
    context: &RunContext,
) -> Result<CommandResult> {
    let mut package = package.clone();
    let entry_errors = exclude_unfinished_gates(&mut package);
    let mut result = test_selected_gates(&package, request, context)?;
    result.summary.take_if(|_| !entry_errors.is_empty());
    result.findings.splice(0..0, entry_errors);
    Ok(result)
}

fn test_selected_gates(
    package: &Package,
    request: &TimezonesRequest,
    context: &RunContext,
) -> Result<CommandResult> {
    let mut findings = package.manifest.collect_findings();
    if !findings.is_empty() {
        return Ok(CommandResult::from_findings(findings));
    }
    let inputs = GateInputs::new(package, &package.gates);
    let time_dependent = if request.all_gates {
        inputs.find_gates_with_input(|_| true)
    } else {
        find_time_dependent_gates(package, &inputs)
    };
    let mut selected = Vec::new();
    for gate in package.gates.iter() {
        match package.find_runnable_tests(&gate.path) {
            Ok(tests) if time_dependent.contains_key(gate.path.as_str()) => selected.push(tests),
            Ok(_) => {}
            Err(finding) => findings.push(*finding),
        }
    }
    if !findings.is_empty() {
        return Ok(CommandResult::from_findings(findings));
    }
    let zones: IndexSet<&str> = match request.zones.as_slice() {
        [] => DEFAULT_ZONES.into(),
        requested => requested.iter().map(String::as_str).collect(),
    };
    let database = find_zone_database();
    // An unknown `TZ` silently falls back to UTC, so the tests would pass without covering it.
    if let Some(database) = &database
        && let Some(unknown) = zones.iter().find(|zone| !is_zone_file(&database.join(zone)))
    {
        bail!("{} has no time zone {unknown}", database.display());
    }
    if selected.is_empty() {
        let gate_count = package.gates.len();
        let summary = format!("(no gate names DateTime, so no test was run: {gate_count} gate(s))");
        return Ok(CommandResult::default().with_summary(summary));
    }
    ensure!(
        Os::CURRENT != Os::Windows,
        "Dart ignores `TZ` on Windows. Run `timezones` on Linux or macOS"
    );
    ensure!(
        database.is_some(),
        "there is no time zone database, so `TZ` would have no effect. Install tzdata"
    );

    let tests: IndexSet<String> = selected.iter().flatten().cloned().collect();
    let argv = resolve_test_command(package, &request.command);
    let mut failed_zones = Vec::new();
    for &zone in &zones {
        let failures = run_tests_in_zone(package, &argv, &tests, zone, context)?;
        let symbol = finding::get_status_symbol(failures.is_empty());
        context.emit_event(RunEvent::Note(&format!("  {symbol} {zone}")));
        failed_zones.extend((!failures.is_empty()).then_some(zone));
        findings.extend(failures);
    }
    let summary = match failed_zones.first() {
        Some(first) => {
            let command = process::format_command(&[argv, Vec::from_iter(tests)].concat());
            format!("(in {}; to reproduce: TZ={first} {command})", failed_zones.join(", "))
        }
        None => format!("({} gate(s) in {})", selected.len(), finding::format_list(zones)),
    };
    Ok(CommandResult::from_findings(findings).with_summary(summary))
}

/// Runs `argv` on `test_files`. Returns a finding for each failed test, and at least one if the
/// command fails.
fn run_tests_in_zone(
    package: &Package,
    argv: &[String],
    test_files: &IndexSet<String>,
    zone: &str,
    context: &RunContext,
) -> Result<Vec<Finding>> {
    let mut command = context.build_command(package, argv)?;
    // Any other command may reject the reporter option.
    let reporter = if is_sdk_test_command(argv) {
        InjectedReporter::attach_as_option(&mut command)
    } else {
        InjectedReporter::attach(&mut command)
    };
    command.args(test_files).env("TZ", zone);
    let output = process::run_command(command, ProcessOptions::default(), &context.cancel)?;
    if output.is_success() {
        return Ok(Vec::new());
    }
    let tests = reporter.map_or_default(|reporter| reporter.read_tests());
    let condition =
        format!(" with TZ={zone}. Make the test and the gate independent of local time");
    let mut findings = report_failed_tests(package, &tests, Code::TimezoneFailed, &condition);
    if findings.is_empty() {
        let file = if test_files.len() == 1 { &test_files[0] } else { manifest::FILE };
        let message = format!("the test command fails{condition}\n{}", output.format_tail());
        findings.push(Finding::new(Code::TimezoneFailed, file, message.trim_end()));
    }
    Ok(findings)
}

/// Whether `argv` is `dart test` or `flutter test`, possibly after a launcher such as `fvm`.
fn is_sdk_test_command(argv: &[String]) -> bool {
    argv.array_windows().any(|[program, subcommand]| {
        let name = Path::new(program).file_stem().unwrap_or_default();
        (name == "dart" || name == "flutter") && subcommand == "test"
    })
}

/// The gates whose inputs, or the external packages that those import, may use local time. The
/// test framework is excluded, and code that cannot be read is assumed to use it.
fn find_time_dependent_gates<'a>(
    package: &Package,
    inputs: &'a GateInputs,
) -> HashMap<&'a str, &'a FileNode> {
    // A value from `dart:io`, such as a parsed HTTP date, can be converted without naming its type.
    let uses_local_time =
        |file: &FileNode| file.has_identifier("DateTime") || file.has_identifier("toLocal");
    let uris: IndexSet<&String> =
        inputs.graph.iter_files().flat_map(|file| &file.external_uris).collect();
    let is_test_framework = |name: &str| TEST_FRAMEWORK_PACKAGES.contains(&name);
    let external = ExternalClosure::new(package, uris, &Default::default(), is_test_framework);
    let time_dependent_libraries = external.graph.find_nearest_matches(|file| {
        file.source.is_none() || file.unresolved_import.is_some() || uses_local_time(file)
    });
    inputs.find_gates_with_input(|file| {
        let mut libraries = (file.external_uris.iter())
            .filter_map(|uri| package.resolve_uri(&file.path, uri).into_file_id());
        // If the package has no name, any `package:` import may refer to one of its own files.
        let is_time_dependent =
            |id: String| package.name().is_none() || time_dependent_libraries.contains_key(&*id);
        libraries.any(is_time_dependent) || uses_local_time(file)
    })
}

fn find_zone_database() -> Option<PathBuf> {
    let configured = std::env::var_os("TZDIR")
        .filter(|directory| Os::CURRENT == Os::Linux && !directory.is_empty());
    Some(configured.map_or("/usr/share/zoneinfo".into(), PathBuf::from))
        .filter(|directory| directory.is_dir())
}

fn is_zone_file(path: &Path) -> bool {
    let mut magic = [0; 4];
    path.is_file()
        && fs::File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == *b"TZif"
}
