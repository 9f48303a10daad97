//! The outline cache, as separate processes share it.

use std::path::Path;

use super::*;

fn count_files(directory: &Path) -> usize {
    let entries = walkdir::WalkDir::new(directory).into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).count()
}

#[test]
fn check_caches_outside_package_and_works_without_cache_directory() {
    let project =
        Project::new(&format!("=== lib/tax.dart\nimport 'dart:io';\n{}", "// a\n".repeat(5_000)));
    let (file_count, home) = (count_files(&project.root), project.root.with_file_name("home"));
    let run_check = |home: &Path| {
        let mut command = project.build_command(&["--batch", "--format", "json", "check"]);
        CommandOutput::capture(command.env("HOME", home).env_remove("XDG_CACHE_HOME"))
            .list_findings()
    };
    for directory in [&home, &home, &project.root.join("pubspec.yaml")] {
        assert_eq!(run_check(directory), ["impure-import lib/tax.dart:1"]);
    }
    assert_eq!((count_files(&project.root), count_files(&home)), (file_count, 1));

    project.replace_text("lib/tax.dart", "import", "// ort");
    assert_eq!(run_check(&home), [""; 0]);
}
