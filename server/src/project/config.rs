//! A package's pub metadata: its pubspec, and the package config that `pub get` writes.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use regex::Regex;
use serde_json::Value;
use url::Url;

use super::vfs::Vfs;
use crate::fs::{disk, paths};
use crate::text::strip_bom;

pub const PUBSPEC: &str = "pubspec.yaml";
pub const PUBSPEC_OVERRIDES: &str = "pubspec_overrides.yaml";
pub const LOCK_FILE: &str = "pubspec.lock";
pub const PACKAGE_CONFIG: &str = ".dart_tool/package_config.json";

#[derive(Debug, Clone)]
pub struct Pubspec {
    pub name: Option<String>,
    pub uses_flutter: bool,
}

impl Pubspec {
    /// Matches lines instead of parsing YAML, as test_gates does, so that a syntax error in a
    /// dependency does not hide the name.
    pub fn parse(text: &str) -> Self {
        static LINE_PATTERN: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(concat!(
                r#"(?m)^(?:name|"name"|'name')[ \t]*:[ \t]*"#,
                r#"(?<name>[A-Za-z_]\w*|"[A-Za-z_]\w*"|'[A-Za-z_]\w*')[ \t]*(?:#.*)?$"#,
                r#"|^[ \t]+(?:[^#\n]*\{[ \t]*)?sdk[ \t]*:[ \t]*["']?flutter\b"#,
            ))
            .expect("a valid pattern")
        });
        let mut pubspec = Self { name: None, uses_flutter: false };
        for line in LINE_PATTERN.captures_iter(&strip_bom(text).replace('\r', "\n")) {
            match line.name("name").map(|name| name.as_str().trim_matches(['"', '\''])) {
                Some(name) => _ = pubspec.name.get_or_insert(name.to_owned()),
                None => pubspec.uses_flutter = true,
            }
        }
        pubspec
    }
}

#[derive(Debug, Clone)]
pub struct PackageConfig {
    /// The package root, or the root of its pub workspace.
    pub directory: PathBuf,
    pub dependencies: Vec<Dependency>,
    pub json: Value,
}

#[derive(Debug, Clone)]
pub struct Dependency {
    pub name: String,
    pub root: PathBuf,
    /// The directory that `package:<name>/` resolves to.
    pub lib: PathBuf,
    /// True for a `path:` dependency or workspace member, false for a hosted, git or SDK package.
    pub is_local: bool,
}

impl PackageConfig {
    /// The nearest config at or above `root` that lists the package at `root`. If there is none,
    /// fails with the nearest config that is corrupt or unreadable, since it may be that one.
    pub fn find_nearest(root: &Path, vfs: &Vfs) -> Result<Option<Self>> {
        let mut nearest_error = None;
        for directory in root.ancestors() {
            match Self::read_config(directory, vfs) {
                Ok(Some(config))
                    if directory == root
                        || config.dependencies.iter().any(|dependency| dependency.root == root) =>
                {
                    return Ok(Some(config));
                }
                Ok(_) => {}
                Err(error) => _ = nearest_error.get_or_insert(error),
            }
        }
        nearest_error.map_or(Ok(None), Err)
    }

    /// Returns `None` if `directory` has no config.
    fn read_config(directory: &Path, vfs: &Vfs) -> Result<Option<Self>> {
        let path = paths::join(directory, PACKAGE_CONFIG);
        let source = match vfs.read_source(&path) {
            Ok(source) => source,
            Err(error) if disk::is_not_found(&error) => return Ok(None),
            Err(error) => bail!("cannot read {}: {error}", path.display()),
        };
        let Ok(config_url) = Url::from_file_path(&path) else { return Ok(None) };
        let config = Self::parse(strip_bom(&source.text), directory, &config_url);
        config.map(Some).with_context(|| format!("{} is corrupt", path.display()))
    }

    fn parse(text: &str, directory: &Path, config_url: &Url) -> Result<Self> {
        let json: Value = serde_json::from_str(text)?;
        let external_roots: Vec<PathBuf> = ["pubCache", "flutterRoot"]
            .iter()
            .filter_map(|key| to_file_path(&join_directory_url(config_url, json[key].as_str()?)?))
            .collect();
        let entries = json["packages"].as_array().context("`packages` is not an array")?;
        let dependencies = entries
            .iter()
            .filter_map(|entry| Dependency::from_json(entry, config_url, &external_roots))
            .collect();
        Ok(Self { directory: directory.to_owned(), dependencies, json })
    }

    pub fn find_dependency(&self, name: &str) -> Option<&Dependency> {
        self.dependencies.iter().find(|dependency| dependency.name == name)
    }

    /// The config with absolute root URIs. `find_new_root` may relocate a package.
    pub fn to_relocated_json(
        &self,
        find_new_root: impl Fn(&Dependency) -> Option<PathBuf>,
    ) -> Value {
        let mut json = self.json.clone();
        for entry in json["packages"].as_array_mut().into_iter().flatten() {
            if let Some(dependency) =
                entry["name"].as_str().and_then(|name| self.find_dependency(name))
            {
                let root = find_new_root(dependency).unwrap_or_else(|| dependency.root.clone());
                entry["rootUri"] = Url::from_directory_path(root).map(String::from).ok().into();
            }
        }
        json
    }
}

impl Dependency {
    /// `external_roots` are the directories of the pub cache and of the Flutter SDK.
    fn from_json(entry: &Value, config_url: &Url, external_roots: &[PathBuf]) -> Option<Self> {
        let root_url = join_directory_url(config_url, entry["rootUri"].as_str()?)?;
        let lib_url = join_directory_url(&root_url, entry["packageUri"].as_str().unwrap_or("."))?;
        let root = to_file_path(&root_url)?;
        let is_external = external_roots.iter().any(|directory| root.starts_with(directory))
            || is_in_pub_cache(root_url.path());
        let name = entry["name"].as_str()?.to_owned();
        Some(Self { name, root, lib: to_file_path(&lib_url)?, is_local: !is_external })
    }
}

/// Adds a trailing `/`, without which the next join would replace the last segment.
fn join_directory_url(base: &Url, uri: &str) -> Option<Url> {
    base.join(&format!("{}/", uri.trim_end_matches('/'))).ok()
}

fn to_file_path(url: &Url) -> Option<PathBuf> {
    Some(url.to_file_path().ok()?.components().collect())
}

/// Whether `path`, which has forward slashes and may be from another machine, is in a pub cache.
pub fn is_in_pub_cache(path: &str) -> bool {
    static CACHE_PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)(^|/)(\.?pub[-_/]cache/(hosted|git)/|hosted/[^/]+/\w+-\d+\.\d+\.\d+)")
            .expect("a valid pattern")
    });
    CACHE_PATTERN.is_match(path)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestProject;

    #[test]
    fn require_config_reports_corrupt_config_with_path_and_cause() {
        for (directory, text, cause) in [
            (".", "{\"packages\": [", "EOF while parsing a list at line 1 column 14"),
            (".", "[]", "`packages` is not an array"),
            ("..", "<<<<<<<", "expected value at line 1 column 1"),
        ] {
            let path = format!("{directory}/{PACKAGE_CONFIG}");
            let project = TestProject::new("", &format!("=== {path}\n{text}"));
            let expected = format!(
                "{} is corrupt: {cause}. Run `dart pub get` to regenerate it",
                project.package.to_absolute_path(&path).display()
            );
            assert_eq!(project.package.require_config("dart").unwrap_err().to_string(), expected);
        }
    }

    #[test]
    fn require_config_reports_missing_config_as_not_resolved() {
        let error = TestProject::new("", "").package.require_config("flutter").unwrap_err();
        assert_eq!(error.to_string(), "the package is not resolved. Run `flutter pub get` first");
    }

    #[test]
    fn workspace_config_takes_precedence_over_corrupt_member_config() {
        let workspace_config = r#"{"packages": [{"name": "shop", "rootUri": "../shop"}]}"#;
        let files = format!("=== {PACKAGE_CONFIG}\n=== ../{PACKAGE_CONFIG}\n{workspace_config}");
        assert!(TestProject::new("", &files).package.require_config("dart").is_ok());
    }

    #[test]
    fn parse_takes_name_from_first_well_formed_line() {
        let parse_name = |text| Pubspec::parse(text).name;
        assert_eq!(
            parse_name("\u{feff}\"name\" :\t'shop' # c\r\nname: b").as_deref(),
            Some("shop")
        );
        assert_eq!(parse_name("a: b\rname: shop\rc: d").as_deref(), Some("shop"));
        assert_eq!(parse_name("  name: a\nname: 'b\"\nname: 1c\nname: d-e"), None);
    }

    #[test]
    fn parse_detects_flutter_sdk_dependency() {
        let uses_flutter = |text| Pubspec::parse(text).uses_flutter;
        assert!(uses_flutter("dependencies:\n  flutter:\n    sdk: flutter\r\n"));
        assert!(uses_flutter("dependencies:\n  flutter: {sdk: 'flutter'}"));
        assert!(!uses_flutter("environment:\n  sdk: ^3.0.0\n  # sdk: flutter"));
    }
}
