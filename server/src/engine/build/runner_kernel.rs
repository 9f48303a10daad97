//! Extracts the compiled test framework from the test runner's kernel cache.
//!
//! That file is a concatenation of kernel components, one per package. The compiler ignores a whole
//! file in which any package has moved, so those packages and their importers are left out.

use std::collections::{BTreeSet, HashMap};

use memchr::memmem;
use url::Url;

use crate::fs::disk;
use crate::project::config::{Dependency, PackageConfig};
use crate::project::{Package, find_reachable};

const CACHE_DIRECTORY: &str = ".dart_tool/test";
const CACHE_PREFIX: &str = "incremental_kernel";
const MAGIC: [u8; 4] = [0x90, 0xab, 0xcd, 0xef];

/// The components of the packages that `roots` import. `None` if there is no usable cache.
pub fn extract_packages<'a>(
    package: &Package,
    config: &'a PackageConfig,
    roots: &[&'a str],
    moved_packages: &[&'a str],
) -> Option<Vec<u8>> {
    let mut files = package.to_absolute_path(CACHE_DIRECTORY).read_dir().ok()?.flatten();
    let file = files.find(|it| it.file_name().to_string_lossy().starts_with(CACHE_PREFIX))?;
    let bytes = disk::read_bytes(&file.path(), disk::MAX_RESULTS_BYTES).ok()?;
    let directories: Vec<(&str, String)> = (config.dependencies.iter())
        .filter_map(|Dependency { name, lib, .. }| {
            Some((name.as_str(), Url::from_directory_path(lib).ok()?.into()))
        })
        .collect();
    let (mut components, mut imports) = (HashMap::new(), Vec::new());
    for component in split_components(&bytes)? {
        // A component also names the files of the mixins and the constants that it uses.
        let uris = Vec::from_iter(memmem::find_iter(component, "file:").map(|it| &component[it..]));
        let count_files = |(name, directory): &(&'a str, String)| {
            (uris.iter().filter(|uri| uri.starts_with(directory.as_bytes())).count(), *name)
        };
        let Some((1.., name)) = directories.iter().map(count_files).max() else { continue };
        components.entry(name).or_insert_with(Vec::new).push(component);
        let names: BTreeSet<&[u8]> = memmem::find_iter(component, "package:")
            .filter_map(|offset| component[offset..].split(|byte| b":/".contains(byte)).nth(1))
            .collect();
        let imported = directories.iter().filter(|(it, _)| names.contains(it.as_bytes()));
        imports.extend(imported.map(|&(imported, _)| (name, imported)));
    }
    let importers = imports.iter().map(|&(from, to)| (to, from));
    let unusable = find_reachable(moved_packages.iter().copied(), importers);
    imports.retain(|(from, _)| !moved_packages.contains(from));
    let required = find_reachable(roots.iter().copied(), imports);
    let usable = required.difference(&unusable).filter_map(|name| components.get(name));
    Some(usable.flatten().copied().collect::<Vec<_>>().concat()).filter(|it| !it.is_empty())
}

/// Each component ends with its own size.
fn split_components(mut bytes: &[u8]) -> Option<Vec<&[u8]>> {
    let mut components = Vec::new();
    while let Some(&size) = bytes.last_chunk() {
        let start = bytes.len().checked_sub(u32::from_be_bytes(size) as usize)?;
        let (rest, component) = bytes.split_at(start);
        components.push(Some(component).filter(|it| it.starts_with(&MAGIC))?);
        bytes = rest;
    }
    Some(components)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestProject;

    #[test]
    fn extract_packages_omits_importers_of_moved_packages() {
        let entries = ["a", "b", "c", "d", "e"]
            .map(|it| format!(r#"{{"name": "{it}", "rootUri": "/{it}/"}}"#));
        let config = format!(
            "=== .dart_tool/package_config.json\n{{\"packages\": [{}]}}",
            entries.join(",")
        );
        let TestProject { package, .. } = &TestProject::new("", &config);
        let create_component =
            |text: &str| [&MAGIC, text.as_bytes(), &(text.len() as u32 + 8).to_be_bytes()].concat();
        let [a, b, c, d, e] = [
            "file:///a/ package:b/ package:c/",
            "file:///b/",
            "file:///b/ file:///c/ file:///c/ package:d/",
            "file:///d/",
            "file:///e/",
        ]
        .map(create_component);
        let cache = package.root.join(CACHE_DIRECTORY).join(CACHE_PREFIX);
        let extract =
            || extract_packages(package, package.config.as_ref().unwrap(), &["a"], &["d"]);
        disk::write_file(&cache, [&a[..], &b, &c, &d, &e].concat()).unwrap();
        assert_eq!(extract(), Some(b));
        disk::write_file(&cache, &a[..a.len() - 1]).unwrap();
        assert_eq!(extract(), None);
    }
}
