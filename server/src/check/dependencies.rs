//! The rules inside external (hosted, git and SDK) packages. Users cannot edit that code, so an
//! import of it yields at most one finding, located at their own directive.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use indexmap::IndexMap;

use super::libraries;
use crate::dart::{Directive, Uri, is_plain_uri};
use crate::finding::{Code, Finding, RelatedLocation, Subject};
use crate::fs::paths;
use crate::project::inputs::parse_package_name;
use crate::project::{Package, Source, lock_ignoring_poison};
use crate::text::{LineIndex, Span};

/// Checks each external library once, however many files import it.
#[derive(Default)]
pub struct DependencyChecker {
    /// By the file id of the imported library.
    violations: Mutex<HashMap<String, Option<Arc<Violation>>>>,
    /// The package-relative paths of the files that `violations`, or another file's findings, were
    /// derived from.
    visited_paths: Mutex<HashSet<String>>,
}

struct Violation {
    code: Code,
    /// A clause whose subject is the imported library.
    description: String,
    /// The file ids from the imported library to the violation.
    chain: Vec<String>,
    locations: Vec<Arc<RelatedLocation>>,
}

/// A violation within one file.
struct FileViolation {
    code: Code,
    description: String,
    /// The violating URI or expression. `None` if the file cannot be read.
    cause: Option<(Span, String)>,
}

/// The files that a breadth-first search has discovered, each with the index of its importer and
/// the span of the URI in that importer.
type SearchTree = IndexMap<String, Option<(usize, Span)>>;

impl DependencyChecker {
    /// Checks the library `file_id`, which the file `path` imports as `uri`. The finding has no span.
    pub fn check_import(
        &self,
        package: &Package,
        path: &str,
        uri: &str,
        file_id: &str,
    ) -> Option<Finding> {
        let cached = lock_ignoring_poison(&self.violations).get(file_id).cloned();
        let violation = cached.unwrap_or_else(|| {
            let violation = self.find_violation(package, file_id).map(Arc::new);
            lock_ignoring_poison(&self.violations).insert(file_id.to_owned(), violation.clone());
            violation
        })?;
        let Violation { code, description, chain, locations } = &*violation;
        let chain = chain.join(" → ");
        let finding = if matches!(code, Code::ImpureImport | Code::ReadsEnvironment) {
            let message = format!(
                "`{uri}` is impure: it {description} ({chain}). Pass in what the gate needs from \
                 it as plain values, or add it to `impureImports.allow`"
            );
            Finding::new(*code, path, message).with_subject(Subject::Uri(uri.into()))
        } else {
            let message = format!(
                "`{uri}` cannot be checked: it {description} ({chain}). Correct the URI, run \
                 `pub get`, or add it to `impureImports.allow`"
            );
            Finding::new(*code, path, message)
        };
        Some(Finding { related: locations.clone(), ..finding })
    }

    /// Records that a result for another file depends on the text of `file_id`.
    pub fn record_visit(&self, package: &Package, file_id: &str) {
        lock_ignoring_poison(&self.visited_paths).insert(to_relative_path(package, file_id));
    }

    /// Whether a cached result was derived from the file at the package-relative `path`.
    pub fn depends_on_file(&self, path: &str) -> bool {
        lock_ignoring_poison(&self.visited_paths).contains(path)
    }

    /// The nearest impure import that `root` reaches, else the nearest other violation. Every
    /// alternative of a conditional import is followed, since the gate may run on any platform.
    fn find_violation(&self, package: &Package, root: &str) -> Option<Violation> {
        let mut tree = SearchTree::from([(root.to_owned(), None)]);
        let mut nearest: Option<(usize, FileViolation)> = None;
        let mut index = 0;
        while let Some((file_id, _)) = tree.get_index(index) {
            self.record_visit(package, file_id);
            let (imports, violations) = check_file(package, file_id);
            for violation in violations {
                if violation.code == Code::ImpureImport {
                    return Some(trace_violation(package, &tree, index, violation));
                }
                nearest.get_or_insert((index, violation));
            }
            for (target, span) in imports {
                tree.entry(target).or_insert(Some((index, span)));
            }
            index += 1;
        }
        nearest.map(|(index, violation)| trace_violation(package, &tree, index, violation))
    }
}

/// Adds the import chain to `violation`, which is in the file at `index` of `tree`.
fn trace_violation(
    package: &Package,
    tree: &SearchTree,
    mut index: usize,
    FileViolation { code, description, cause }: FileViolation,
) -> Violation {
    let get_file_id = |index| tree.get_index(index).expect("the index is from the search").0;
    let cause = cause.map(|(span, text)| (index, span, text, format!("this file {description}")));
    let mut steps = Vec::from_iter(cause);
    while let Some((importer, span)) = tree[index] {
        let target = get_file_id(index);
        steps.push((importer, span, target.clone(), format!("leads to {target}")));
        index = importer;
    }
    let (mut chain, mut locations) = (vec![get_file_id(index).clone()], Vec::new());
    for (importer, span, target, message) in steps.into_iter().rev() {
        let file = to_relative_path(package, get_file_id(importer));
        locations.push(RelatedLocation { file, span, message }.into());
        chain.push(target);
    }
    Violation { code, description, chain, locations }
}

/// Returns the imports to follow, as `(file id, span of the URI)`, and the violations.
fn check_file(package: &Package, file_id: &str) -> (Vec<(String, Span)>, Vec<FileViolation>) {
    let (mut imports, mut violations) = (Vec::new(), Vec::new());
    let source = match package.read_file_id(file_id) {
        Ok(source) => source,
        Err(error) => {
            let description = format!("needs a file that cannot be read: {error}");
            violations.push(FileViolation { code: Code::UnreadableFile, description, cause: None });
            return (imports, violations);
        }
    };
    let settings = &package.manifest.settings;
    for directive in source.directives() {
        for &Uri { ref value, span, ref range } in &directive.uris {
            let mut add_violation = |code, description, cause: &str| {
                let cause = Some((span, cause.to_owned()));
                violations.push(FileViolation { code, description, cause });
            };
            let Some(uri) = value.as_deref().filter(|uri| is_plain_uri(uri)) else {
                let description = "has a URI that cannot be followed".into();
                add_violation(Code::ImportNotPlain, description, &source.text[range.clone()]);
                continue;
            };
            let target = package.resolve_uri(file_id, uri).into_file_id();
            let absolute_uri = target.as_deref().filter(|_| !uri.contains(':')).unwrap_or(uri);
            if settings.exempt_imports.iter().any(|pattern| pattern.is_match(absolute_uri)) {
                continue;
            }
            if let Some(reason) = find_impurity(package, file_id, directive, uri) {
                add_violation(Code::ImpureImport, format!("reaches `{uri}`, {reason}"), uri);
            } else if let Some(target) = target {
                if package.locate_file(&target).is_some() {
                    imports.push((target, span));
                } else if !libraries::is_known_pure(uri) {
                    let description = "reaches a package that the package config lacks".into();
                    add_violation(Code::ImportUnresolved, description, uri);
                }
            }
        }
    }
    if settings.forbidden_source.defaults {
        violations.extend(find_environment_read(&source));
    }
    (imports, violations)
}

/// A relative clause that explains why the file `importer` may not import `uri`.
fn find_impurity(
    package: &Package,
    importer: &str,
    directive: &Directive,
    uri: &str,
) -> Option<String> {
    let name = parse_package_name(uri);
    if !uri.contains(':') || (name.is_some() && name == parse_package_name(importer)) {
        return None;
    }
    let uses_built_in_list = match name {
        // The source of any other package that can be located decides, not its name.
        Some(name) => name == "flutter" || package.find_dependency(name).is_none(),
        None => !directive.shown.as_ref().is_some_and(|shown| {
            shown.iter().all(|name| libraries::is_side_effect_free(uri, name))
        }),
    };
    let rules = &package.manifest.settings.impure_imports;
    match libraries::find_impurity(uri).filter(|_| rules.defaults && uses_built_in_list) {
        Some(reason) => Some(format!("which {reason}")),
        None => (rules.added.iter().find(|rule| rule.pattern.is_match(uri)))
            .map(|rule| format!("which is banned: {}", rule.reason)),
    }
}

/// Ignores keys that start with `dart.`: the compiler defines them, and pure packages such as
/// `crypto` read them to select an equivalent implementation.
fn find_environment_read(source: &Source) -> Option<FileViolation> {
    let reads_compiler_key = |rest: &str| {
        let key = rest.trim_start().strip_prefix('(').map(str::trim_start);
        key.and_then(|key| key.strip_prefix(['\'', '"']))
            .is_some_and(|key| key.starts_with("dart."))
    };
    // A text search avoids parsing nearly all files.
    let has_candidate = ["fromEnvironment", "hasEnvironment"].iter().any(|name| {
        let mut offsets = memchr::memmem::find_iter(source.text.as_bytes(), name);
        offsets.any(|offset| !reads_compiler_key(&source.text[offset + name.len()..]))
    });
    if !has_candidate && !source.has_identifier("Platform") {
        return None;
    }
    let lines = LineIndex::new(&source.text);
    let read = source.outline().environment_reads.iter().find(|(span, _)| {
        !lines.to_offset(span.end).is_some_and(|end| reads_compiler_key(&source.text[end..]))
    })?;
    let description = "reads the environment".into();
    Some(FileViolation { code: Code::ReadsEnvironment, description, cause: Some(read.clone()) })
}

fn to_relative_path(package: &Package, file_id: &str) -> String {
    let path = package.locate_file(file_id);
    path.map_or_else(|| file_id.to_owned(), |path| paths::to_relative(&package.root, &path))
}

#[cfg(test)]
mod tests;
