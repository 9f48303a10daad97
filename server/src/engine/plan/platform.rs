//! Finds the files that the plain VM cannot compile, because they need a browser or Flutter.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::dependencies::Dependencies;
use crate::dart::Directive;
use crate::project::{Package, find_reachable};

/// The `dart:` libraries of the VM.
const VM_LIBRARIES: &[&str] = &[
    "async",
    "cli",
    "collection",
    "concurrent",
    "convert",
    "core",
    "developer",
    "ffi",
    "io",
    "isolate",
    "math",
    "mirrors",
    "nativewrappers",
    "typed_data",
];

/// The ids of the files that import a missing library, directly or not. A conditional import counts
/// as the VM resolves it.
pub fn find_unsupported_files(package: &Package, dependencies: Dependencies) -> BTreeSet<String> {
    let (mut roots, mut imports) = (Vec::new(), Vec::new());
    for (id, source) in dependencies.iter_sources() {
        for uri in source.directives().iter().filter_map(|it| select_uri(it, &source.text)) {
            let is_missing =
                uri.strip_prefix("dart:").is_some_and(|it| !VM_LIBRARIES.contains(&it));
            if is_missing || uri.starts_with("package:flutter/") {
                roots.push(id);
            }
            imports.extend(package.resolve_uri(id, uri).into_file_id().map(|target| (target, id)));
        }
    }
    let importers =
        find_reachable(roots, imports.iter().map(|(target, id)| (target.as_str(), *id)));
    importers.into_iter().map(str::to_owned).collect()
}

/// `text` is the source of `directive`.
fn select_uri<'a>(directive: &'a Directive, text: &str) -> Option<&'a str> {
    static CONDITION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\(\s*dart\.library\.(\w+)\s*(==\s*['"]true['"]\s*)?\)"#)
            .expect("a valid pattern")
    });
    let selected = directive.uris.array_windows().find(|[previous, uri]| {
        let condition = CONDITION.captures(&text[previous.range.end..uri.range.start]);
        condition.is_some_and(|captures| VM_LIBRARIES.contains(&&captures[1]))
    });
    selected.map(|[_, uri]| uri).or(directive.uris.first())?.value.as_deref()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::inputs::ImportClosure;
    use crate::testing::TestProject;

    #[test]
    fn conditional_imports_are_resolved_for_vm() {
        let files = "=== lib/web.dart\nimport 'dart:js_interop';\n=== lib/io.dart\nimport 'dart:io';\n\
            === lib/a.dart\nimport 'io.dart' if (dart.library.js_interop) 'web.dart';\n\
            === lib/b.dart\nexport 'web.dart' if (dart.library.html) 'web.dart' if (dart.library.io) 'io.dart';\n\
            === lib/c.dart\nimport 'web.dart' if (dart.library.ui) 'io.dart';\n\
            === lib/all.dart\nimport 'a.dart';\nimport 'b.dart';\nimport 'c.dart';\n";
        let TestProject { package, .. } = &TestProject::new("", files);
        let local = &ImportClosure::from_gates(package, &[("lib/all.dart", &[])])[0];
        let files =
            find_unsupported_files(package, Dependencies { local, external: &Default::default() });
        assert_eq!(Vec::from_iter(files), ["lib/all.dart", "lib/c.dart", "lib/web.dart"]);
    }
}
