use super::*;
use crate::testing::TestProject;

/// Creates a Flutter SDK of version 3.40.0 at each of `flutter_roots`, relative to the package.
fn create_project(files: &str, flutter_roots: &[&str]) -> TestProject {
    let format_sdk = |root: &&str| {
        format!(
            "=== {root}/{FLUTTER_DART_SDK_PATH}/lib/core/core.dart\n\
             === {root}/{FLUTTER_DART_SDK_PATH}/version\n3.11.0\n\
             === {root}/bin/cache/flutter.version.json\n{{\"frameworkVersion\": \"3.40.0\"}}\n"
        )
    };
    TestProject::new(
        "",
        &format!("{files}\n{}", String::from_iter(flutter_roots.iter().map(format_sdk))),
    )
}

/// Returns the selected Flutter root relative to the package, or the error. The directory `on_path`
/// stands for the SDK on PATH.
fn select_fvm_root(project: &TestProject, cache_variable: Option<&str>) -> String {
    let root = &project.package.root;
    let settings = fvm::UserSettings {
        cache_variable: cache_variable.map(|name| root.join(name).into()),
        config_directory: Some(root.join("config")),
        home_directory: root.join("home"),
    };
    match find_fvm_root(&root.join("lib"), &settings, || {
        find_root_in_directory(&root.join("on_path"))
    }) {
        Ok(sdk) => {
            sdk.map_or_default(|sdk| paths::to_relative(root, get_flutter_root(&sdk).unwrap()))
        }
        Err(error) => format!("{error:#}"),
    }
}

#[test]
fn configured_path_may_be_root_or_bin_directory() {
    let project = create_project("=== flutter/bin/cache/dart-sdk/bin/dart", &["flutter"]);
    let root = &project.package.root;
    for path in ["flutter", "flutter/bin", "./flutter/bin/", "flutter/bin/cache/dart-sdk/bin"] {
        let path = resolve_configured_path(path.as_ref(), root);
        let sdk = Sdk::locate(path.as_deref(), root, false).unwrap();
        assert_eq!(sdk.flutter_root, Some(root.join("flutter")));
    }
    let error = Sdk::locate(Some(&root.join("lib")), root, false).unwrap_err();
    assert!(error.to_string().contains("neither a Dart nor a Flutter SDK"), "{error}");
    assert_eq!(resolve_configured_path("".as_ref(), root), None);
    let expected = std::env::home_dir().unwrap().join("sdk");
    assert_eq!(resolve_configured_path("~/sdk".as_ref(), root), Some(expected));
}

#[test]
fn fvm_cache_settings_follow_fvm_precedence() {
    let roots =
        ["home/fvm", "global", "variable", "project"].map(|it| format!("{it}/versions/3.38.1"));
    let mut project = create_project(
        "=== .fvmrc\n{\"flutter\": \"3.38.1\"}",
        &roots.each_ref().map(String::as_str),
    );
    assert_eq!(select_fvm_root(&project, None), roots[0]);
    let global_config = serde_json::json!({"cachePath": project.package.root.join("global")});
    project.write_file("config/fvm/.fvmrc", &global_config.to_string());
    assert_eq!(select_fvm_root(&project, None), roots[1]);
    assert_eq!(select_fvm_root(&project, Some("variable")), roots[2]);
    project.write_file(".fvmrc", "\u{feff}{\"flutter\": \"3.38.1\", \"cachePath\": \"project\"}");
    assert_eq!(select_fvm_root(&project, Some("variable")), roots[3]);
}

#[test]
fn fvm_selects_pinned_version_or_fails() {
    let roots = ["home/fvm/versions/3.38.1@beta", "home/fvm/versions/fork/3.38.1", "on_path"];
    let mut project = create_project("", &roots);
    assert_eq!(select_fvm_root(&project, None), "");
    project.write_file(".fvm/fvm_config.json", r#"{"flutterSdkVersion": "3.38.1@beta"}"#);
    assert_eq!(select_fvm_root(&project, None), roots[0]);
    for (config, expected) in [
        (r#"{"flutter": "fork/3.38.1@beta"}"#, roots[1]),
        (r#"{"flutter": "3.40.0"}"#, "on_path"),
        (r#"{"flutter": "3.39.0"}"#, "pins Flutter 3.39.0, which is not installed"),
        (r#"{"flutter": "../x"}"#, "is not a version"),
        (r#"{"flutter": 3}"#, ".fvmrc: invalid type"),
    ] {
        project.write_file(".fvmrc", config);
        let selection = select_fvm_root(&project, None);
        assert!(selection.contains(expected), "{config}: {selection}");
    }
}

#[test]
#[cfg(unix)]
fn fvm_link_is_used_unless_it_leads_to_another_version() {
    let linked_root = "cache/versions/3.38.1";
    let mut project = create_project("=== .fvm/release", &[linked_root]);
    let root = project.package.root.clone();
    std::os::unix::fs::symlink(root.join(linked_root), root.join(fvm::SDK_LINK)).unwrap();
    assert_eq!(select_fvm_root(&project, None), linked_root);
    project.write_file(".fvmrc", r#"{"flutter": "3.38.1"}"#);
    assert_eq!(select_fvm_root(&project, None), linked_root);
    project.write_file(".fvmrc", r#"{"flutter": "3.39.0"}"#);
    assert!(select_fvm_root(&project, None).contains("not installed"));
}
