//! Names the cause of missing coverage, and a fix.

use std::collections::HashSet;

use super::lcov::Coverage;
use crate::dart::coverage::{CodeKind, CoverageModel, GapCause, LineRange};
use crate::project::graph::traverse_breadth_first;
use crate::project::{Package, Source};

/// Whether package:coverage may have removed entries of `source` from the tracefile.
pub fn has_ignore_comment(source: &Source) -> bool {
    source.text.contains("coverage:ignore-")
}

/// Returns the advice for an uncovered line or branch at `line`.
pub fn suggest_gap_fix(model: &CoverageModel, coverage: &Coverage, line: usize) -> String {
    let applies = |(lines, cause): &&(LineRange, GapCause)| match cause {
        _ if !lines.contains(&line) => false,
        GapCause::AssertMessage => true,
        GapCause::Destructuring => coverage.lines.get(&(line as i64)) != Some(&false),
        // A construct that a test has entered does not explain a gap inside it.
        _ => !coverage.iter_hits(lines).any(|is_hit| is_hit),
    };
    let Some((_, cause)) = model.gap_causes.iter().find(applies) else {
        return "Add a test that does, or delete the code if no input can reach it".into();
    };
    match cause {
        GapCause::AssertMessage => {
            "An assert message is evaluated only when the assertion fails: test that failure with \
             `throwsA(isA<AssertionError>())`, or make the message a constant string"
        }
        GapCause::Destructuring => {
            "Add a test that does. If the only branch on this line is the mismatch of the \
             destructuring pattern, move the pattern into a statement of its own, inside a block"
        }
        GapCause::ConstConstructor => {
            "A `const` call runs at compile time: call this constructor without `const` in a test"
        }
        GapCause::PrivateConstructor => {
            "A test cannot call a private constructor: test the code that calls it. If it only \
             prevents instantiation, delete it and declare the class `abstract final`"
        }
        GapCause::UnusedDeclaration(name) => {
            return format!("`{name}` is private and unused, so no test can reach it: delete it");
        }
        GapCause::LazyVariable => {
            "A top-level or static variable is initialized on its first read: test code that reads \
             it, or make it `const`"
        }
        GapCause::DefaultCase => {
            "If the other cases are exhaustive, this default case is unreachable: delete it. \
             Otherwise, test a value that matches no other case"
        }
        GapCause::AfterSwitch => {
            "Every case of the preceding `switch` returns or throws. If it is exhaustive, this \
             statement is unreachable: delete it. Otherwise, test a value that matches no case"
        }
        GapCause::ConstantCondition(name) => {
            return format!(
                "The condition depends on the constant `{name}`, which no test can change: make it \
                 a parameter, or delete the unreachable branch"
            );
        }
    }
    .into()
}

/// Explains why the tracefile has no lines for `gate`, whose text is `source`.
pub fn explain_missing_record(package: &Package, gate: &str, source: &Source) -> String {
    match source.coverage_model().code_kind {
        CodeKind::Elsewhere => {
            "It has no executable code of its own: list the file that contains the code instead"
        }
        CodeKind::Unmeasured => {
            "Dart has no coverage counters for its code, such as instance field initializers and \
             extension type constructors: move that code into a function"
        }
        _ if has_ignore_comment(source) => {
            "A `coverage:ignore` comment hides code from coverage: remove it"
        }
        _ if !gate.starts_with("lib/") => {
            "`dart test` and `flutter test` measure only libraries with a `package:` URI: move the \
             gate into lib/"
        }
        _ => {
            return explain_relative_import(package, gate).unwrap_or_else(|| {
                "Make sure that its test imports it with a `package:` URI, and that the coverage \
                 command runs that test"
                    .into()
            });
        }
    }
    .into()
}

/// Names the directive by which a test of `gate` loads it under a `file:` URI, if there is one.
/// The VM treats that copy as another library, which the test runners do not measure.
pub fn explain_relative_import(package: &Package, gate: &str) -> Option<String> {
    // Each item is a file, and the importer and target of the directive that first entered lib/.
    let list_relative_imports = |(importer, entry): &(String, Option<(String, String)>)| {
        let source = package.read_source(importer).unwrap_or_default();
        let uris = source.directives().iter().flat_map(|directive| &directive.uris);
        uris.filter_map(|uri| uri.value.as_deref().filter(|uri| !uri.contains(':')))
            .filter_map(|uri| package.resolve_uri(importer, uri).into_local_path())
            .map(|file| {
                let new_entry = file.starts_with("lib/").then(|| (importer.clone(), file.clone()));
                (file, entry.clone().or(new_entry))
            })
            .collect::<Vec<_>>()
    };
    let mut visited = HashSet::new();
    // A test in lib/ has a `package:` URI itself, and so have its relative imports.
    let tests = package.find_tests(gate).into_iter().filter(|test| !test.starts_with("lib/"));
    let tests = tests.map(|test| (test, None));
    let (importer, target) = traverse_breadth_first(
        tests,
        |(file, _)| visited.insert(file.clone()),
        list_relative_imports,
    )
    .find(|(file, _)| file == gate)?
    .1?;
    Some(format!(
        "{importer} imports {target} by a relative path, and coverage counts only `package:` \
         imports: import '{}' instead",
        package.to_import_uri(&target, &importer)
    ))
}
