use crate::check::{Checker, check_package, find_impurities};
use crate::finding::{Finding, Severity, Subject};
use crate::testing::{TestProject, summarize_findings};

const IMPURE: [&str; 1] = ["impure-import lib/tax.dart:1"];
const PURE: [&str; 0] = [];
const ALLOW_RATES: &str = r#""impureImports": {"allow": ["^package:rates/rates\\.dart$"]}"#;
const RATES_PATH: &str = "../.pub-cache/git/rates/lib/rates.dart";

/// The gate imports `package:rates/rates.dart`, whose text starts `files`. A path that starts with
/// `@` is in the pub cache.
fn create_project(settings: &str, files: &str) -> TestProject {
    let entries = ["rates", "rxdart", "flutter"].map(|name| {
        format!(r#"{{"name": "{name}", "rootUri": "../../.pub-cache/git/{name}", "packageUri": "lib/"}}"#)
    });
    let files = format!(
        "=== .dart_tool/package_config.json\n\
         {{\"packages\": [{}, {{\"name\": \"core\", \"rootUri\": \"../../core\"}}]}}\n\
         === lib/tax.dart\nimport 'package:rates/rates.dart';\n\
         === {RATES_PATH}\n{files}",
        entries.join(", ")
    );
    TestProject::new(settings, &files.replace("=== @", "=== ../.pub-cache/git/"))
}

fn check_files(settings: &str, files: &str) -> Vec<Finding> {
    check_package(&create_project(settings, files).package).findings
}

fn summarize_check(settings: &str, files: &str) -> Vec<String> {
    summarize_findings(&check_files(settings, files))
}

#[test]
fn impure_library_is_reported_once_with_shortest_chain() {
    let files = "import 'src/a.dart';\nexport 'src/b.dart';\n\
        === @rates/lib/src/a.dart\nimport '../rates.dart';\nimport 'c.dart';\n\
        === @rates/lib/src/b.dart\n\n\nimport 'dart:io';\n\
        === @rates/lib/src/c.dart\nimport 'dart:ffi';\n";
    let findings = check_files("", files);
    assert_eq!(summarize_findings(&findings), IMPURE);
    let Finding { message, related, subject, .. } = &findings[0];
    let chain = "(package:rates/rates.dart → package:rates/src/b.dart → dart:io)";
    assert!(message.contains(chain), "{message}");
    let related = related.iter().map(|location| (&*location.file, location.span.start.line));
    assert_eq!(
        Vec::from_iter(related),
        [(RATES_PATH, 2), ("../.pub-cache/git/rates/lib/src/b.dart", 3)]
    );
    assert_eq!(*subject, Subject::Uri("package:rates/rates.dart".into()));
}

#[test]
fn chain_through_own_file_continues_into_dependency() {
    let files = "import 'dart:io';\n=== lib/tax.dart\nimport 'a.dart';\n\
                 === lib/a.dart\n\nimport 'package:rates/rates.dart';\n";
    let findings = check_files("", files);
    assert_eq!(summarize_findings(&findings), IMPURE);
    let related = findings[0].related.iter().map(|location| &*location.file);
    assert_eq!(Vec::from_iter(related), ["lib/a.dart", RATES_PATH]);
    assert_eq!(summarize_check(ALLOW_RATES, files), PURE);
}

#[test]
fn every_route_to_impure_library_is_followed() {
    for files in [
        "export 'dart:io' show File;",
        "import 'dart:io' show File, SocketException;",
        "import 'dart:io' hide File;",
        "import 'dart:isolate' deferred as isolate;",
        "import 'dart:math' if (dart.library.io) 'a.dart';\n=== @rates/lib/a.dart\nimport 'dart:io';",
        "import 'dart:math' if (dart.library.html) 'dart:html';",
        "import 'package:flutter/foundation.dart';\n=== @flutter/lib/foundation.dart\n",
        "import 'package:http/http.dart';",
        "import 'package:rxdart/a.dart';\n=== @rxdart/lib/a.dart\nimport 'dart:ui';",
        "import 'package:core/a.dart';\n=== ../core/a.dart\nimport 'dart:io';",
        "import 'gone.dart';\nimport 'a.dart';\n=== @rates/lib/a.dart\nimport 'dart:io';",
    ] {
        assert_eq!(summarize_check("", files), IMPURE, "{files}");
    }
}

#[test]
fn pure_library_passes() {
    for files in [
        "import 'dart:math';\n=== @rates/lib/standalone.dart\nimport 'dart:io';",
        "/// import 'dart:io';\nconst code = \"import 'dart:io';\";",
        "import 'dart:io' show HttpDate, HttpStatus, SocketException;",
        "import 'package:rxdart/a.dart';\n=== @rxdart/lib/a.dart\n",
        "import 'package:meta/meta.dart';",
        "const isWeb = bool.fromEnvironment(\n  'dart.library.js_interop');",
        "// String.fromEnvironment('A')\nvar a = Config.fromEnvironment();",
        "var now = DateTime.now(); syntax that the grammar rejects",
    ] {
        let settings = r#""forbiddenSource": {"add": ["DateTime\\.now"]}"#;
        assert_eq!(summarize_check(settings, files), PURE, "{files}");
    }
}

#[test]
fn settings_apply_inside_dependency() {
    let files = "import 'src/a.dart';\n=== @rates/lib/src/a.dart\nimport 'dart:io';";
    for section in [
        r#"{"allow": ["^package:rates/rates"]}"#,
        r#"{"allow": ["^package:rates/src/a"]}"#,
        r#"{"allow": ["^dart:io$"]}"#,
        r#"{"defaults": false}"#,
        r#"{"defaults": false, "add": ["src/"]}"#,
    ] {
        assert_eq!(summarize_check(&format!(r#""impureImports": {section}"#), files), PURE);
    }
    let ban = r#""impureImports": {"add": ["^dart:developer$"]}"#;
    assert_eq!(summarize_check(ban, "import 'dart:developer';"), IMPURE);
}

#[test]
fn environment_read_in_dependency_is_reported() {
    let files = "part 'a.dart';\n=== @rates/lib/a.dart\npart of 'rates.dart';\n\
        const isWeb = bool.fromEnvironment('dart.library.html');\n\
        const region = String.fromEnvironment('REGION');";
    let findings = check_files("", files);
    assert_eq!(summarize_findings(&findings), ["reads-environment lib/tax.dart:1"]);
    assert_eq!(findings[0].related[1].span.start.line, 3);
    assert_eq!(summarize_check(ALLOW_RATES, files), PURE);
    assert_eq!(summarize_check(r#""forbiddenSource": {"defaults": false}"#, files), PURE);
}

#[test]
fn banned_name_is_found_through_export_of_dependency() {
    let check_ban = |module: &str, files: &str| {
        let ban = format!(
            r#""impureNamedImports": {{"add": [{{"module": "{module}", "names": ["Random"]}}]}}"#
        );
        let gate = "=== lib/tax.dart\nimport 'package:rates/rates.dart';\nvar r = Random();";
        summarize_check(&ban, &format!("{files}\n{gate}"))
    };
    let exports = "export 'a.dart';\n=== @rates/lib/a.dart\nexport 'dart:math';";
    for module in ["dart:math", "package:rates/a.dart"] {
        assert_eq!(check_ban(module, exports), ["impure-name lib/tax.dart:1"], "{module}");
    }
    assert_eq!(check_ban("dart:math", "export 'dart:math' hide Random;"), PURE);
    assert_eq!(check_ban("dart:math", "import 'dart:math';\nvar r = Random();"), PURE);
}

#[test]
fn incomplete_dependency_fails() {
    for (files, code) in [
        ("import 'gone.dart';", "unreadable-file"),
        ("import 'package:unlisted/a.dart';", "import-unresolved"),
        ("import 'a%20b.dart';", "import-not-plain"),
        ("=== lib/tax.dart\nimport 'package:rates/gone.dart';", "unreadable-file"),
    ] {
        assert_eq!(summarize_check("", files), [format!("{code} lib/tax.dart:1")], "{files}");
    }
}

#[test]
fn unresolved_import_fails_only_if_pubspec_has_dependencies() {
    let files = "=== lib/tax.dart\n\nimport 'a.dart';\n\
                 === lib/a.dart\nimport 'package:rates/rates.dart';\n";
    let TestProject { package, .. } = &TestProject::new("", files);
    assert_eq!(check_package(package).findings, []);
    let editor_findings = Checker::default().collect_findings(package);
    assert_eq!(summarize_findings(&editor_findings), ["import-unresolved lib/tax.dart:2"]);
    assert_eq!(editor_findings[0].severity, Severity::Information);

    let files = format!("{files}=== pubspec.yaml\nname: shop\ndependencies:\n  rates: any\n");
    let TestProject { package, .. } = &TestProject::new("", &files);
    let result = check_package(package);
    assert!(!result.is_success() && result.notes.is_empty());
    assert_eq!(summarize_findings(&result.findings), ["import-unresolved lib/tax.dart:2"]);
    let message = &result.findings[0].message;
    assert!(message.starts_with("package:rates was not followed") && message.contains("pub get"));
    assert_eq!(find_impurities(package, &["lib/tax.dart".into()]), [None]);
    assert!(check_package(&TestProject::new(ALLOW_RATES, &files).package).is_success());
}

#[test]
fn edit_of_overridden_dependency_invalidates_cached_result() {
    let TestProject { package, .. } =
        &create_project("", "import 'package:core/a.dart';\n=== ../core/a.dart\n");
    let mut checker = Checker::default();
    assert_eq!(checker.collect_changes(package).purity_findings, Some(Vec::new()));
    checker.recheck_file(package, "lib/tax.dart");
    assert_eq!(checker.collect_changes(package).purity_findings, None);

    let path = "../core/a.dart";
    package.vfs.set_buffer(&package.to_absolute_path(path), Some("import 'dart:io';".into()));
    checker.recheck_file(package, path);
    let findings = checker.collect_changes(package).purity_findings.unwrap();
    assert_eq!(summarize_findings(&findings), IMPURE);
}
