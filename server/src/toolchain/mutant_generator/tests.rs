//! Tests of the analysis server integration: lifecycle, overlays and error handling.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::MutantGenerator;
use crate::dart::mutators::Operators;
use crate::dart::mutators::tests::{TestPackage, format_mutants};
use crate::process::{CancellationToken, Cancelled};
use crate::toolchain::sdk::Sdk;

const IMPORTING_SOURCE: &str = "import 'package:sample/a.dart'; f() => a.first;";
const EXPECTED_MUTANTS: &[&str] = &["first → last"];

/// Gives `package` a generator that uses `sdk`. Returns a counter of analysis server starts.
fn use_sdk(package: &mut TestPackage, sdk: Sdk) -> Arc<AtomicUsize> {
    let start_count = Arc::new(AtomicUsize::new(0));
    let counter = start_count.clone();
    let locate_sdk = move || {
        counter.fetch_add(1, Ordering::SeqCst);
        Ok(sdk.clone())
    };
    package.generator = MutantGenerator::new(&package.resolve_path(""), Box::new(locate_sdk));
    start_count
}

fn get_error_message(package: &mut TestPackage, source: &str) -> String {
    format!("{:#}", package.generate_mutants("lib/sample.dart", source).unwrap_err())
}

#[test]
fn sdk_is_not_located_without_type_queries() {
    let mut generator = MutantGenerator::new("/p".as_ref(), Box::new(|| anyhow::bail!("no SDK")));
    let mut generate = |files: &[(&str, &str)]| {
        let files: Vec<_> = files.iter().map(|&(file, text)| (file.into(), text.into())).collect();
        generator.generate_mutants(&files, Operators::All, &CancellationToken::default())
    };
    let files =
        [("/p/a.dart", "int? f() => a;"), ("/p/a.g.dart", "f() => a.first"), ("/p/b.dart", "(")];
    let counts: Vec<_> =
        generate(&files).unwrap().into_iter().map(|it| Some(it.ok()?.len())).collect();
    assert_eq!(counts, [Some(1), Some(0), None]);
    assert!(
        format!("{:#}", generate(&[("/p/a.dart", IMPORTING_SOURCE)]).unwrap_err())
            .ends_with("no SDK")
    );
}

#[test]
fn resident_server_uses_overlays_and_current_disk_contents() {
    let Some(mut package) = TestPackage::new() else { return };
    let sdk = package.sdk.clone();
    let start_count = use_sdk(&mut package, sdk);
    for _ in 0..3 {
        package.write_file("lib/a.dart", "late List   a;");
        package.assert_mutants("Method", IMPORTING_SOURCE, EXPECTED_MUTANTS);
        package.write_file("lib/a.dart", "late Stream a;");
        package.assert_mutants("Method", IMPORTING_SOURCE, &[]);
    }
    let files = [("lib/sample.dart", IMPORTING_SOURCE), ("lib/../lib/a.dart", "late Set a;")];
    let files = files.map(|(name, text)| (package.resolve_path(name), text.to_owned()));
    let results = package.generator.generate_mutants(
        &files,
        Operators::Standard,
        &CancellationToken::default(),
    );
    assert_eq!(
        format_mutants(IMPORTING_SOURCE, results.unwrap()[0].as_ref().unwrap(), ""),
        EXPECTED_MUTANTS
    );
    package.assert_mutants("Method", IMPORTING_SOURCE, &[]);
    assert_eq!(start_count.load(Ordering::SeqCst), 1);
}

#[test]
fn analysis_options_cannot_exclude_file() {
    let Some(mut package) = TestPackage::new() else { return };
    package
        .write_file("analysis_options.yaml", "analyzer:\n  exclude: ['**']\n  plugins: [absent]");
    package.assert_mutants("Method", "f(List a) => a.first;", EXPECTED_MUTANTS);
}

#[test]
fn part_file_is_resolved_within_its_library() {
    let Some(mut package) = TestPackage::new() else { return };
    package.write_file(
        "lib/a.dart",
        "library a; part 'src/b.dart'; part 'package:sample/c.dart'; var a = [];",
    );
    for (name, library) in [("lib/src/b.dart", "a"), ("lib/c.dart", "'a.dart'")] {
        let source = format!("part of {library}; f() => a.first;");
        assert_eq!(
            format_mutants(&source, &package.generate_mutants(name, &source).unwrap(), ""),
            EXPECTED_MUTANTS
        );
    }
    assert!(get_error_message(&mut package, "part of b; f() => a.first;").contains("no library"));
}

#[test]
fn type_from_missing_import_is_an_error() {
    let Some(mut package) = TestPackage::new() else { return };
    for source in [
        "f(B b) => b.first;",
        "B? f() => 0;",
        "f() => min(0, 0);",
        "class A extends B { f() => 0; g() => this.first; }",
        "class A extends B { f() => 0; }",
    ] {
        let message =
            get_error_message(&mut package, &format!("import 'package:b/b.dart';\n{source}"));
        assert!(message.contains("line 2") && message.contains("package:b/b.dart"), "{message}");
    }
    let unaffected = "import 'package:b/b.dart'; class A { static var first; }
        f(List<B> a, b) => (a.first, b.first, A.first);";
    package.assert_mutants("Method", unaffected, EXPECTED_MUTANTS);

    package.write_file("lib/a.dart", "import 'package:b/b.dart'; late B a;");
    assert!(get_error_message(&mut package, IMPORTING_SOURCE).contains("package:b/b.dart"));
}

#[test]
fn relative_uri_resolves_inside_lib() {
    let Some(mut package) = TestPackage::new() else { return };
    package.write_file("lib/a.dart", "part '/src/b.dart'; var a = [];");
    let part = "part of '/a.dart'; f() => a.first;";
    assert_eq!(
        format_mutants(part, &package.generate_mutants("lib/src/b.dart", part).unwrap(), ""),
        EXPECTED_MUTANTS
    );

    package.write_file("lib/a.dart", "var a = [];");
    for uri in ["/a.dart", "../a.dart"] {
        let source = format!("import '{uri}'; f(Undefined b) => (a.first, b.first);");
        package.assert_mutants("Method", &source, EXPECTED_MUTANTS);
    }
}

#[test]
fn generator_is_usable_after_cancellation() {
    let Some(mut package) = TestPackage::new() else { return };
    let (cancel, sdk, file) =
        (CancellationToken::default(), package.sdk.clone(), package.resolve_path("lib/b.dart"));
    let shared_cancel = cancel.clone();
    let locate_sdk = move || {
        shared_cancel.cancel();
        Ok(sdk.clone())
    };
    package.generator = MutantGenerator::new(&package.resolve_path(""), Box::new(locate_sdk));
    let result = package.generator.generate_mutants(
        &[(file, IMPORTING_SOURCE.into())],
        Operators::Standard,
        &cancel,
    );
    assert!(result.unwrap_err().is::<Cancelled>());
    package.assert_mutants("Method", "f(List a) => a.first;", EXPECTED_MUTANTS);
}

/// An SDK without a `version` file, whose executables run `script` before the real ones.
#[cfg(unix)]
fn create_wrapped_sdk(package: &TestPackage, script: &str) -> Sdk {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let sdk = Sdk { root: package.resolve_path(".sdk"), ..package.sdk.clone() };
    for name in ["dart", "dartaotruntime"] {
        let real_program = package.sdk.get_program_path(name);
        package.write_file(
            &format!(".sdk/bin/{name}"),
            &format!("#!/bin/sh\n{script}\nexec '{}' \"$@\"", real_program.display()),
        );
        std::fs::set_permissions(sdk.get_program_path(name), PermissionsExt::from_mode(0o755))
            .unwrap();
    }
    for directory in ["lib", "bin/snapshots"] {
        symlink(package.sdk.root.join(directory), sdk.root.join(directory)).unwrap();
    }
    sdk
}

#[cfg(unix)]
#[test]
fn killed_server_restarts_with_sdk_lacking_version_file() {
    let Some(mut package) = TestPackage::new() else { return };
    let sdk = create_wrapped_sdk(&package, "echo $$ > pid");
    let start_count = use_sdk(&mut package, sdk);
    package.assert_mutants("Method", "f(List a) => a.first;", EXPECTED_MUTANTS);
    let pid = std::fs::read_to_string(package.resolve_path(".sdk/pid")).unwrap();
    std::process::Command::new("sh").args(["-c", &format!("kill -9 {pid}")]).status().unwrap();
    package.assert_mutants("Method", "f(Set a) => a.first;", EXPECTED_MUTANTS);
    assert_eq!(start_count.load(Ordering::SeqCst), 2);
    assert!(!package.resolve_path(".sdk/version").exists());
}

#[cfg(unix)]
#[test]
fn server_crash_error_includes_stderr() {
    let Some(mut package) = TestPackage::new() else { return };
    let sdk = create_wrapped_sdk(&package, "echo 'Out of memory' >&2; exit 1");
    use_sdk(&mut package, sdk);
    assert!(
        get_error_message(&mut package, IMPORTING_SOURCE)
            .ends_with("exited before responding\nOut of memory")
    );
}

#[cfg(unix)]
#[test]
fn empty_responses_are_an_error() {
    let Some(mut package) = TestPackage::new() else { return };
    let sdk = create_wrapped_sdk(
        &package,
        r#"while read -r request; do echo "${request%%,*}}"; done; exit"#,
    );
    use_sdk(&mut package, sdk);
    // The editor moves its generator between threads.
    let message =
        std::thread::spawn(move || get_error_message(&mut package, "f(List a) => a.first;"));
    assert!(message.join().unwrap().contains("no usable types"));
}

#[cfg(unix)]
#[test]
fn server_request_is_not_treated_as_response() {
    let Some(mut package) = TestPackage::new() else { return };
    let script = r#"read -r request
        echo '{"id": "0", "method": "server.showMessageRequest", "params": {}}'
        echo '{"id": "0", "error": {"code": "SERVER_ERROR", "message": "Server error"}}'; exit"#;
    let sdk = create_wrapped_sdk(&package, script);
    use_sdk(&mut package, sdk);
    assert!(
        get_error_message(&mut package, IMPORTING_SOURCE)
            .ends_with("returned an error: Server error")
    );
}

#[cfg(unix)]
#[test]
fn error_response_without_id_is_reported() {
    let Some(mut package) = TestPackage::new() else { return };
    let script = r#"read -r request
        echo '{"id": "", "error": {"code": "INVALID_REQUEST", "message": "Invalid request"}}'
        exit"#;
    let sdk = create_wrapped_sdk(&package, script);
    use_sdk(&mut package, sdk);
    assert!(
        get_error_message(&mut package, IMPORTING_SOURCE)
            .ends_with("returned an error: Invalid request")
    );
}

#[cfg(unix)]
#[test]
fn hover_error_includes_file_path() {
    let Some(mut package) = TestPackage::new() else { return };
    let script = r#"while read -r request; do
        echo "${request%%,*}"', "result": {"lspResponse": {"error": {"message": "Failed"}}}}'
        done; exit"#;
    let sdk = create_wrapped_sdk(&package, script);
    use_sdk(&mut package, sdk);
    let message = get_error_message(&mut package, IMPORTING_SOURCE);
    assert!(message.contains("lib/sample.dart") && message.ends_with("Failed"), "{message}");
}
