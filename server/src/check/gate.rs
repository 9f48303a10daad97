//! The rules for a gate that do not depend on its imports: its path, its text and its test.

use std::io;

use super::source::TestRole;
use super::{imports, source};
use crate::finding::{Code, Finding};
use crate::fs::paths;
use crate::manifest::{self, Gate};
use crate::project::Package;

#[derive(Default, PartialEq)]
pub struct CheckedGate {
    /// Findings about the manifest entry.
    pub entry_findings: Vec<Finding>,
    pub source_findings: Vec<Finding>,
    /// Findings about which tests the gate has.
    pub test_findings: Vec<Finding>,
    pub is_readable: bool,
    /// Gates can share tests, so [`check_test`] checks their text separately.
    pub tests: Vec<String>,
}

pub fn check_gate(package: &Package, gate: &Gate) -> CheckedGate {
    let path = gate.path.as_str();
    let mut checked = CheckedGate::default();
    if let Some(finding) = check_gate_path(package, gate) {
        checked.entry_findings.push(finding);
        return checked;
    }
    for reason in imports::list_path_impurities(&package.manifest.settings.impure_paths, path) {
        let message = format!("this file cannot be a gate: {reason}. Move the decision out of it");
        checked.entry_findings.push(Finding::new(Code::GatePath, path, message));
    }
    match package.read_source(path) {
        Ok(source) => checked.source_findings = source::check_measurability(path, &source),
        Err(error) => {
            checked.entry_findings.push(if package.is_file(path) {
                create_unreadable_finding(path, &error)
            } else {
                package.create_gate_missing_finding(path)
            });
            return checked;
        }
    }
    checked.is_readable = true;
    let tests = package.find_tests(path);
    let has_globs = !gate.test_globs.is_empty();
    checked.test_findings.extend(package.check_test_globs(path));
    match tests.len() {
        0 if !checked.test_findings.is_empty() => {}
        0 if !has_globs && package.get_test_suffixes(path).is_empty() => {}
        0 => checked.test_findings.push(package.create_test_missing_finding(path)),
        2.. if !has_globs => {
            let message = format!(
                "this gate has several tests: {}. Keep one, or list them in `tests`",
                tests.join(", ")
            );
            checked.test_findings.push(Finding::new(Code::TestAmbiguous, path, message));
        }
        _ => checked.tests = tests,
    }
    checked
}

pub fn check_test(package: &Package, test: &str, role: TestRole) -> Vec<Finding> {
    let mut findings = match package.read_source(test) {
        Ok(source) => source::check_test_file(test, &source, role),
        Err(error) => vec![create_unreadable_finding(test, &error)],
    };
    findings.sort_by_key(Finding::get_line);
    findings
}

fn check_gate_path(package: &Package, gate: &Gate) -> Option<Finding> {
    let path = gate.path.as_str();
    if !paths::is_plain(path) {
        let message = format!(
            "{path:?} is not a plain path. Write it relative to the package, with `/`, and \
             without `.` or `..`"
        );
        return Some(Finding::new(Code::GatePath, manifest::FILE, message).with_span(gate.span));
    }
    let message = if package.find_gate_extension(path).is_none() {
        format!("a gate must end in {}", package.manifest.settings.gate_extensions.join(" or "))
    } else if package.get_test_suffixes(path).iter().any(|suffix| path.ends_with(suffix)) {
        "this is a test. List the file that it tests".to_owned()
    } else {
        return None;
    };
    Some(Finding::new(Code::GatePath, path, message))
}

fn create_unreadable_finding(path: &str, error: &io::Error) -> Finding {
    Finding::new(Code::UnreadableFile, path, format!("cannot be read: {error}"))
}
