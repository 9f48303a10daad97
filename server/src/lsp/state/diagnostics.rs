//! Selects the file that displays each finding, converts findings to diagnostics, and tracks which
//! diagnostics the client has.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use lsp_types::notification::PublishDiagnostics;
use lsp_types::{
    Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, NumberOrString,
    PublishDiagnosticsParams,
};

use super::documents::DocumentStore;
use crate::finding::{self, Code, Finding, RelatedLocation, Severity};
use crate::fs::paths;
use crate::lsp::protocol::capabilities::ClientFeatures;
use crate::lsp::protocol::client::Client;
use crate::lsp::protocol::convert::PositionConverter;
use crate::manifest;
use crate::project::Package;
use crate::text::{LineIndex, Span};

/// Moves the findings without a source file to the manifest, and also reports each violation in
/// an imported file at its own line.
pub fn to_editor_findings(package: &Package, findings: Vec<Finding>) -> Vec<Finding> {
    let origin_findings = collect_origin_findings(package, &findings);
    let relocated = findings.into_iter().map(|finding| relocate_finding(package, finding));
    relocated.chain(origin_findings).collect()
}

/// One finding for each location at which an import chain ends in a violation, or enters the
/// external package that has it.
fn collect_origin_findings(package: &Package, findings: &[Finding]) -> Vec<Finding> {
    let mut findings_by_origin: IndexMap<_, Vec<&Finding>> = IndexMap::new();
    for finding in findings.iter().filter(|finding| finding.code != Code::UnreadableFile) {
        if let Some(RelatedLocation { file, span, message }) = find_origin(package, finding) {
            findings_by_origin.entry((file, *span, message)).or_default().push(finding);
        }
    }
    // A gate that another gate imports already has a finding at that location.
    let direct = findings.iter().filter(|finding| find_origin(package, finding).is_none());
    let direct: HashSet<_> =
        direct.map(|finding| (&finding.file, finding.span, finding.code)).collect();
    let mut origin_findings = Vec::new();
    for ((file, span, message), gate_findings) in findings_by_origin {
        let Finding { code, subject, .. } = gate_findings[0];
        if !direct.contains(&(file, Some(span), *code)) {
            let gates = finding::format_list(gate_findings.iter().map(|finding| &finding.file));
            let is_single_gate =
                gate_findings.iter().all(|other| other.file == gate_findings[0].file);
            let noun = if is_single_gate { "gate" } else { "gates" };
            let message = format!("{message}. This breaks the {noun} {gates}");
            origin_findings.push(
                Finding::new(*code, file, message).with_span(span).with_subject(subject.clone()),
            );
        }
    }
    origin_findings
}

/// The last related location of `finding` before its import chain enters an external package.
fn find_origin<'a>(package: &Package, finding: &'a Finding) -> Option<&'a RelatedLocation> {
    let locations = finding.related.iter();
    locations
        .take_while(|location| !package.is_external_file(&location.file))
        .last()
        .map(AsRef::as_ref)
}

fn relocate_finding(package: &Package, mut finding: Finding) -> Finding {
    let manifest = &package.manifest;
    let find_setting_span = |section, key| {
        let value = manifest.json.get("settings")?.get(section)?.get(key)?;
        Some(manifest.to_span(value.range.clone()))
    };
    let span = match &finding.file {
        file if *file == manifest.settings.report => find_setting_span("stryker", "reportFile"),
        file if manifest.settings.tracefile.as_ref() == Some(file) => {
            find_setting_span("lcov", "file")
        }
        file if finding.span.is_none() && !package.is_file(file) => {
            manifest.find_gate(file).map(|gate| gate.span)
        }
        _ => return finding,
    };
    if !finding.message.contains(&finding.file) {
        finding.message = format!("{}: {}", finding.file, finding.message);
    }
    Finding { file: manifest::FILE.into(), span, ..finding }
}

/// A finding about a whole line covers that line, and one about a whole file covers line 1.
pub fn get_display_span(finding: &Finding, lines: &LineIndex) -> Span {
    match finding.span {
        Some(span) if span == Span::from_line(span.start.line) => {
            lines.get_line_span(span.start.line)
        }
        Some(span) => span,
        None => lines.get_line_span(1),
    }
}

/// `root` is the root of the finding's package, and `converter` belongs to the finding's file.
pub fn to_diagnostic(
    finding: &Finding,
    root: &Path,
    converter: &PositionConverter,
    documents: &DocumentStore,
    features: ClientFeatures,
) -> Diagnostic {
    let has_related = features.related_information && !finding.related.is_empty();
    let related = finding.related.iter().map(|related| DiagnosticRelatedInformation {
        location: documents.to_location(&paths::join(root, &related.file), related.span),
        message: related.message.clone(),
    });
    Diagnostic {
        range: converter.to_lsp_range(get_display_span(finding, &converter.lines)),
        severity: Some(match finding.severity {
            Severity::Error => DiagnosticSeverity::ERROR,
            Severity::Warning => DiagnosticSeverity::WARNING,
            Severity::Information => DiagnosticSeverity::INFORMATION,
        }),
        code: Some(NumberOrString::String(finding.code.name().into())),
        source: Some("dart-gates".into()),
        message: finding.message.clone(),
        related_information: has_related.then(|| related.collect()),
        ..Diagnostic::default()
    }
}

/// The diagnostics last published for each file, so that none is sent twice or left uncleared.
#[derive(Default)]
pub struct DiagnosticCache(HashMap<PathBuf, PublishDiagnosticsParams>);

impl DiagnosticCache {
    /// Each new version of an open document counts as a change, because clients shift diagnostics
    /// themselves and discard those of an older version.
    pub fn publish_if_changed(
        &mut self,
        path: PathBuf,
        new: PublishDiagnosticsParams,
        client: &Client,
    ) {
        let old = self.0.remove(&path);
        let has_changed = match &old {
            Some(old) => *old != new,
            None => !new.diagnostics.is_empty(),
        };
        // Through a symlink, the editor may open the file under another URI than the one published.
        if let Some(old) = old.as_ref().filter(|old| old.uri != new.uri) {
            let empty = PublishDiagnosticsParams::new(old.uri.clone(), Vec::new(), None);
            client.send_notification::<PublishDiagnostics>(&empty);
        }
        if has_changed {
            client.send_notification::<PublishDiagnostics>(&new);
        }
        if !new.diagnostics.is_empty() || (old.is_some() && new.version.is_some()) {
            self.0.insert(path, new);
        }
    }

    /// Forces `path` to be published again: a client may discard diagnostics on reopening a file.
    pub fn invalidate_file(&mut self, path: &Path) {
        if let Some(old) = self.0.get_mut(path) {
            old.version = None;
        }
    }
}
