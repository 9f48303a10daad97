//! GitLab's Code Quality report.

use std::collections::HashMap;

use serde::Serialize;

use super::section::{Section, iter_grouped_findings};
use crate::cli::args::PROGRAM_NAME;
use crate::finding::{Finding, Severity};
use crate::mutation::grouping::GroupStyle;
use crate::text;

#[derive(Serialize)]
pub struct Issue {
    description: String,
    check_name: &'static str,
    severity: &'static str,
    fingerprint: String,
    location: Location,
}

#[derive(Serialize)]
struct Location {
    path: String,
    lines: Lines,
}

#[derive(Serialize)]
struct Lines {
    begin: usize,
}

pub fn build_issues(sections: &[Section]) -> impl Iterator<Item = Issue> {
    let issues = sections.iter().filter_map(convert_error).chain(
        iter_grouped_findings(sections, GroupStyle::MessageLines)
            .map(|(section, finding)| convert_finding(section, &finding)),
    );
    let mut occurrence_counts: HashMap<String, usize> = HashMap::new();
    issues.map(move |issue| {
        // Excludes the line numbers, also those of grouped survivors, so that an edit above a
        // finding keeps its fingerprint.
        let first_line = issue.description.lines().next().unwrap_or_default();
        let identity = format!("{} {} {}", issue.check_name, issue.location.path, first_line);
        let occurrence =
            occurrence_counts.entry(text::hash_bytes(identity.as_bytes())).or_default();
        *occurrence += 1;
        Issue {
            fingerprint: text::hash_bytes(format!("{identity} {occurrence}").as_bytes()),
            ..issue
        }
    })
}

fn convert_error(section: &Section) -> Option<Issue> {
    Some(Issue {
        description: section.error.clone()?,
        check_name: PROGRAM_NAME,
        severity: "blocker",
        fingerprint: String::new(),
        location: Location { path: section.locate_error(), lines: Lines { begin: 1 } },
    })
}

fn convert_finding(section: &Section, finding: &Finding) -> Issue {
    let (path, span) = section.locate_finding(finding);
    Issue {
        description: finding.message.clone(),
        check_name: finding.code.name(),
        severity: match finding.severity {
            Severity::Error => "major",
            Severity::Warning => "minor",
            Severity::Information => "info",
        },
        fingerprint: String::new(),
        location: Location { path, lines: Lines { begin: span.map_or(1, |span| span.start.line) } },
    }
}
