//! The rules for the URIs in a file's directives, and the imports that `check` follows.

use std::collections::HashSet;

use super::dependencies::DependencyChecker;
use super::libraries;
use crate::dart::mutators::is_generated;
use crate::dart::{Directive, DirectiveKind, Uri, is_plain_uri};
use crate::finding::{Code, Finding, Subject};
use crate::fs::paths;
use crate::manifest::{AllowedImport, BannedNames, Rules};
use crate::project::graph::traverse_breadth_first;
use crate::project::inputs::parse_package_name;
use crate::project::{Package, ResolvedUri, Source, SourceResult};
use crate::text::Span;

/// Prefixes the target of a relative URI that leaves the package. The file needs a separate node,
/// because it may also be imported legally by a `package:` URI.
pub const ESCAPE_PREFIX: char = '/';

/// Generated files that `check` treats as hand-written, as test_gates does.
const CHECKED_GENERATED_SUFFIXES: [&str; 2] = [".gr.dart", ".mocks.dart"];

#[derive(Debug, Default, PartialEq)]
pub struct CheckedImports {
    pub findings: Vec<Finding>,
    /// The imports to follow.
    pub imports: Vec<Import>,
    /// Imported packages that no package config lists, each with the span of its URI.
    pub unresolved_packages: Vec<(String, Span)>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Import {
    pub span: Span,
    /// A package-relative path, possibly after `ESCAPE_PREFIX`.
    pub target: String,
    /// A hand-written part, which is `part-not-allowed` in a gate.
    pub is_part: bool,
}

pub fn check_imports(
    package: &Package,
    path: &str,
    source: &Source,
    dependencies: &DependencyChecker,
) -> CheckedImports {
    let importer = Importer { package, path, source, dependencies };
    let mut checked = CheckedImports::default();
    let mut violation_lines = HashSet::new();
    for directive in &source.outline().directives {
        let is_part = directive.kind == DirectiveKind::Part;
        for &Uri { ref value, span, .. } in &directive.uris {
            let Some(uri) = value.as_deref().filter(|uri| is_plain_uri(uri)) else {
                let message = "this URI cannot be followed. Write a plain relative, `package:` or \
                               `dart:` URI, without interpolation or `%`";
                let finding = Finding::new(Code::ImportNotPlain, path, message);
                checked.findings.push(finding.with_span(span));
                continue;
            };
            let violations = importer.check_uri(directive, uri);
            if !violations.is_empty() {
                violation_lines.insert(span.start.line);
                checked
                    .findings
                    .extend(violations.into_iter().map(|finding| finding.with_span(span)));
                continue;
            }
            if importer.is_exempt(uri) || (is_part && is_treated_as_generated(uri)) {
                continue;
            }
            let target = match package.resolve_uri(path, uri) {
                ResolvedUri::Package(target)
                    if paths::is_outside(&target) && !paths::is_outside(path) =>
                {
                    format!("{ESCAPE_PREFIX}{target}")
                }
                ResolvedUri::Package(target) | ResolvedUri::LocalDependency(target) => target,
                ResolvedUri::External(file_id) => {
                    if package.locate_file(&file_id).is_some() {
                        let finding = dependencies.check_import(package, path, uri, &file_id);
                        checked.findings.extend(finding.map(|finding| finding.with_span(span)));
                    } else if !libraries::is_known_pure(uri) {
                        let name = parse_package_name(uri).unwrap_or_default();
                        checked.unresolved_packages.push((name.to_owned(), span));
                    }
                    continue;
                }
                ResolvedUri::Sdk => continue,
            };
            checked.imports.push(Import { span, target, is_part });
        }
    }
    checked
        .imports
        .retain(|import| import.is_part || !violation_lines.contains(&import.span.start.line));
    checked
}

/// The file whose directives are checked.
struct Importer<'a> {
    package: &'a Package,
    path: &'a str,
    source: &'a Source,
    dependencies: &'a DependencyChecker,
}

impl Importer<'_> {
    fn is_exempt(&self, uri: &str) -> bool {
        self.package.manifest.settings.exempt_imports.iter().any(|pattern| pattern.is_match(uri))
    }

    fn read_other_file(&self, file_id: &str) -> SourceResult {
        self.dependencies.record_visit(self.package, file_id);
        self.package.read_file_id(file_id)
    }

    /// Returns findings without a span.
    fn check_uri(&self, directive: &Directive, uri: &str) -> Vec<Finding> {
        let Self { package, path, .. } = *self;
        let settings = &package.manifest.settings;
        let mut findings = Vec::new();
        for reason in list_uri_impurities(package, uri).into_iter().filter(|_| !self.is_exempt(uri))
        {
            let message = format!(
                "`{uri}` is impure: {reason}. Pass in what the gate needs from it as plain values"
            );
            let finding = Finding::new(Code::ImpureImport, path, message);
            findings.push(finding.with_subject(Subject::Uri(uri.into())));
        }
        if directive.kind == DirectiveKind::Part {
            return findings;
        }
        for rule in &settings.impure_names {
            let message = self.check_banned_names(rule, directive, uri);
            findings.extend(message.map(|message| Finding::new(Code::ImpureName, path, message)));
        }
        if findings.is_empty()
            && settings.allowlist_mode
            && let Some(message) = self.check_allowlist(directive, uri)
        {
            findings.push(Finding::new(Code::ImportNotAllowed, path, message));
        }
        findings
    }

    /// Returns a message if `directive` imports a name that `rule` bans and the library uses.
    fn check_banned_names(
        &self,
        rule: &BannedNames,
        directive: &Directive,
        uri: &str,
    ) -> Option<String> {
        let BannedNames { module, names, reason } = rule;
        let name = names.iter().find(|name| {
            let is_used = match &directive.shown {
                Some(shown) => shown.contains(name),
                None => directive.is_name_visible(name) && self.has_library_identifier(name),
            };
            is_used && (uri == module || self.is_reexported(uri, module, name))
        })?;
        let reason = reason.as_ref().map_or_default(|reason| format!(": {reason}"));
        Some(format!("`{name}` of `{module}` is banned in a gate{reason}. Pass its result in"))
    }

    /// Whether `identifier` occurs in the file or in one of its parts.
    fn has_library_identifier(&self, identifier: &str) -> bool {
        let mut parts = (self.source.directives().iter())
            .filter_map(Directive::get_part_uri)
            .filter_map(|uri| self.package.resolve_uri(self.path, uri).into_local_path())
            .filter_map(|path| self.read_other_file(&path).ok());
        self.source.has_identifier(identifier) || parts.any(|part| part.has_identifier(identifier))
    }

    /// Whether the library at `uri` exports `name` from `module`, directly or transitively.
    fn is_reexported(&self, uri: &str, module: &str, name: &str) -> bool {
        let resolve = |path: &str, uri: &str| self.package.resolve_uri(path, uri).into_file_id();
        let list_exported_uris = |path: &str| -> Vec<String> {
            let Ok(source) = self.read_other_file(path) else { return Vec::new() };
            let exports = source.directives().iter().filter(|directive| {
                directive.kind == DirectiveKind::Export && directive.is_name_visible(name)
            });
            exports.flat_map(|export| &export.uris).filter_map(|uri| uri.value.clone()).collect()
        };
        let mut visited = HashSet::new();
        let mut files = traverse_breadth_first(
            resolve(self.path, uri),
            |path| visited.insert(path.clone()),
            |path| {
                Vec::from_iter(list_exported_uris(path).iter().filter_map(|uri| resolve(path, uri)))
            },
        );
        files
            .any(|path| path == module || list_exported_uris(&path).iter().any(|uri| uri == module))
    }

    /// Returns a message if allowlist mode rejects `uri`.
    fn check_allowlist(&self, directive: &Directive, uri: &str) -> Option<String> {
        let settings = &self.package.manifest.settings;
        if let ResolvedUri::Package(path) = self.package.resolve_uri(self.path, uri) {
            let reason = list_path_impurities(&settings.impure_paths, &path).into_iter().next()?;
            return Some(format!("a gate may not depend on {path}: {reason}"));
        }
        let matching_entries = settings.allowed_imports.iter().filter_map(|entry| match entry {
            AllowedImport::Library { uri: library, names } => {
                libraries::is_in_library(uri, library).then_some(names.as_deref())
            }
            AllowedImport::Pattern(pattern) => pattern.is_match(uri).then_some(None),
        });
        // An entry without `names` allows every name.
        let names: Vec<String> = matching_entries.collect::<Option<Vec<_>>>()?.concat();
        if names.is_empty() {
            return (!libraries::is_known_pure(uri)).then(|| {
                format!("`{uri}` is not on the allowlist. If it is pure, add it to `imports.allow`")
            });
        }
        let is_allowed = (directive.shown.as_ref())
            .is_some_and(|shown| shown.iter().all(|name| names.contains(name)));
        (!is_allowed).then(|| {
            format!("`{uri}` is allowed only with `show`, and only for {}", names.join(", "))
        })
    }
}

/// The reason of each rule that forbids `path` as a gate.
pub fn list_path_impurities(rules: &Rules, path: &str) -> Vec<String> {
    let is_generated = rules.defaults && is_treated_as_generated(path);
    let built_in = is_generated.then(|| "it is generated".to_owned());
    built_in.into_iter().chain(iter_matching_reasons(rules, path)).collect()
}

/// The reason of each rule that forbids importing `uri`.
fn list_uri_impurities(package: &Package, uri: &str) -> Vec<String> {
    let rules = &package.manifest.settings.impure_imports;
    let is_own = package.name().is_some() && parse_package_name(uri) == package.name();
    let built_in = libraries::find_impurity(uri).filter(|_| rules.defaults && !is_own);
    let built_in = built_in.map(|reason| format!("it {reason}"));
    built_in.into_iter().chain(iter_matching_reasons(rules, uri)).collect()
}

fn iter_matching_reasons(rules: &Rules, text: &str) -> impl Iterator<Item = String> {
    let matching_rules = rules.added.iter().filter(move |rule| rule.pattern.is_match(text));
    matching_rules.map(|rule| rule.reason.clone())
}

fn is_treated_as_generated(path: &str) -> bool {
    is_generated(path) && !CHECKED_GENERATED_SUFFIXES.iter().any(|suffix| path.ends_with(suffix))
}
