//! The files that configure the test runner.

use globset::Glob;
use indexmap::IndexSet;
use url::Url;
use yaml_rust2::{Yaml, YamlLoader};

use super::package::Package;
use crate::fs::paths;
use crate::text::strip_bom;

pub const TEST_CONFIG: &str = "dart_test.yaml";
const DEFAULT_DIRECTORY: &str = "test";
const DEFAULT_FILENAME: &str = "*_test.dart";

/// `dart_test.yaml`, then each file of its `include:` chain. The last one may be missing.
pub fn list_test_config_files(package: &Package) -> Vec<String> {
    let mut files = IndexSet::new();
    let mut next = Some(TEST_CONFIG.to_owned());
    while let Some(file) = next.take_if(|file| files.insert(file.clone())) {
        next = find_included_file(package, &file);
    }
    files.into_iter().collect()
}

/// The files that `dart test` runs without arguments, by `paths` and `filename` in its
/// configuration. The test runner reports an invalid value itself.
pub fn list_test_files(package: &Package) -> Vec<String> {
    let load_config = |file: &String| {
        let source = package.vfs.read_source(&package.to_absolute_path(file)).ok()?;
        YamlLoader::load_from_str(strip_bom(&source.text)).ok()?.into_iter().next()
    };
    let configs = Vec::from_iter(list_test_config_files(package).iter().filter_map(load_config));
    let roots: Vec<String> = match configs.iter().find_map(|config| config["paths"].as_vec()) {
        Some(roots) => roots.iter().filter_map(Yaml::as_str).map(paths::normalize).collect(),
        None => vec![DEFAULT_DIRECTORY.into()],
    };
    let filename = configs.iter().find_map(|config| Glob::new(config["filename"].as_str()?).ok());
    let filename = filename.unwrap_or(Glob::new(DEFAULT_FILENAME).expect("the glob is valid"));
    let matcher = filename.compile_matcher();
    let mut files = package.list_dart_files();
    files.retain(|file| {
        let has_test_name = matcher.is_match(file.rsplit('/').next().unwrap_or(file));
        roots.iter().any(|root| root == file || has_test_name && paths::is_below(file, root))
    });
    files
}

fn find_included_file(package: &Package, file: &str) -> Option<String> {
    let path = package.to_absolute_path(file);
    let source = package.vfs.read_source(&path).ok()?;
    let documents = YamlLoader::load_from_str(strip_bom(&source.text)).ok()?;
    let url = Url::from_file_path(path).ok()?.join(documents.first()?["include"].as_str()?).ok()?;
    let included = match url.scheme() {
        "package" => package.locate_file(url.as_str())?,
        _ => url.to_file_path().ok()?,
    };
    Some(paths::to_relative(&package.root, &included))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestProject;

    #[test]
    fn list_test_config_files_follows_includes_until_cycle_or_missing_file() {
        let chain = "=== dart_test.yaml\ninclude: ../shared%20config/a.yaml\n\
            === ../shared config/a.yaml\n{include: b.yaml}\n";
        for last in ["", "=== ../shared config/b.yaml\ninclude: a.yaml"] {
            let project = TestProject::new("", &format!("{chain}{last}"));
            let expected = [TEST_CONFIG, "../shared config/a.yaml", "../shared config/b.yaml"];
            assert_eq!(list_test_config_files(&project.package), expected);
        }
    }
}
