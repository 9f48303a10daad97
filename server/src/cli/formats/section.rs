//! The data that every machine-readable format is rendered from.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

use crate::finding::{CommandResult, Finding};
use crate::fs::paths;
use crate::manifest::{self, Manifest};
use crate::mutation::grouping::{GroupStyle, group_survivors};
use crate::mutation::overview::Overview;
use crate::project::Package;
use crate::project::config::PUBSPEC;
use crate::text::Span;

/// The result of one command in one package.
pub struct Section {
    pub(super) label: &'static str,
    root: PathBuf,
    /// The repository root, else the working directory if it contains `root`, else `root`.
    base_directory: PathBuf,
    /// `root` relative to `base_directory`.
    pub(super) package_directory: String,
    manifest: Option<Arc<Manifest>>,
    /// The selected gates, each with the span of its manifest entry.
    pub(super) gates: IndexMap<String, Span>,
    pub(super) result: CommandResult,
    pub overview: Option<Overview>,
    /// The error that prevented a result.
    pub(super) error: Option<String>,
}

impl Section {
    pub fn from_result(package: &Package, label: &'static str, result: CommandResult) -> Self {
        let gates = package.gates.iter().map(|gate| (gate.path.clone(), gate.span)).collect();
        Self {
            manifest: Some(package.manifest.clone()),
            gates,
            result,
            ..Self::new(&package.root, label)
        }
    }

    pub fn from_error(root: &Path, label: &'static str, error: &str) -> Self {
        Self { error: Some(error.to_owned()), ..Self::new(root, label) }
    }

    fn new(root: &Path, label: &'static str) -> Self {
        let root = paths::resolve_symlinks(root);
        let working_directory = std::env::current_dir()
            .ok()
            .filter(|working_directory| root.starts_with(working_directory));
        let base_directory = paths::find_repository_root(&root)
            .or(working_directory.as_deref())
            .unwrap_or(&root)
            .to_owned();
        Self {
            label,
            package_directory: paths::to_relative(&base_directory, &root),
            root,
            base_directory,
            manifest: None,
            gates: IndexMap::new(),
            result: CommandResult::default(),
            overview: None,
            error: None,
        }
    }

    /// Returns the message of `finding`, and for a mutant of a gate its allowance entry.
    pub(super) fn format_message(&self, finding: &Finding) -> String {
        let is_gate =
            self.manifest.as_ref().is_some_and(|it| it.find_gate(&finding.file).is_some());
        let entry = finding.to_allowance_json().filter(|_| is_gate);
        format!("{}{}", finding.message, entry.map_or_default(|entry| format!("\n{entry}")))
    }

    /// The value of `package` in the JSON format.
    pub(super) fn get_package_name(&self) -> &str {
        if self.package_directory.is_empty() { "." } else { &self.package_directory }
    }

    /// Converts the package-relative `file` to a path relative to `base_directory`.
    pub(super) fn resolve_path(&self, file: &str) -> String {
        if !paths::is_plain(file) {
            paths::to_relative(&self.base_directory, &paths::join(&self.root, file))
        } else if self.package_directory.is_empty() {
            file.to_owned()
        } else {
            format!("{}/{file}", self.package_directory)
        }
    }

    /// The path at which to report `error`: the manifest, else the pubspec.
    pub(super) fn locate_error(&self) -> String {
        let existing =
            [manifest::FILE, PUBSPEC].into_iter().find(|it| self.root.join(it).is_file());
        self.resolve_path(existing.unwrap_or(manifest::FILE))
    }

    /// The path and span to report for `finding`. A missing gate is reported at its manifest entry.
    pub(super) fn locate_finding(&self, finding: &Finding) -> (String, Option<Span>) {
        match self.gates.get(&finding.file) {
            Some(entry_span)
                if finding.span.is_none() && !self.root.join(&finding.file).is_file() =>
            {
                (self.resolve_path(manifest::FILE), Some(*entry_span))
            }
            _ => (self.resolve_path(&finding.file), finding.span),
        }
    }
}

pub fn iter_findings(sections: &[Section]) -> impl Iterator<Item = (&Section, &Finding)> {
    sections
        .iter()
        .flat_map(|section| section.result.findings.iter().map(move |finding| (section, finding)))
}

/// Like [`iter_findings`], with the survivors in a surviving block merged into its finding.
pub fn iter_grouped_findings(
    sections: &[Section],
    style: GroupStyle,
) -> impl Iterator<Item = (&Section, Cow<'_, Finding>)> {
    sections.iter().flat_map(move |section| {
        group_survivors(&section.result.findings, style).into_iter().map(move |it| (section, it))
    })
}

pub fn iter_errors(sections: &[Section]) -> impl Iterator<Item = &str> {
    sections.iter().filter_map(|section| section.error.as_deref())
}
