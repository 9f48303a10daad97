//! Resolves the URIs in directives to files.
//!
//! A *file id* is the package-relative path of a file in the package or in a local dependency. For
//! a file of an external (hosted, git or SDK) package, it is the normalized `package:` URI.

use std::path::{Path, PathBuf};

use url::Url;

use super::config::{Dependency, PackageConfig};
use super::vfs::{EntryKind, Vfs};
use crate::dart::is_plain_uri;
use crate::fs::paths;
use crate::manifest::Settings;

/// The target of a URI, with its file id.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ResolvedUri {
    /// A file of the importer's package. A relative URI may lead outside of it.
    Package(String),
    /// A file of a `path:` dependency or of another workspace member.
    LocalDependency(String),
    /// A file of an external package, or of one that the package config does not list.
    External(String),
    /// A `dart:` library, or a URI with any other scheme.
    Sdk,
}

impl ResolvedUri {
    pub fn into_file_id(self) -> Option<String> {
        match self {
            Self::Package(id) | Self::LocalDependency(id) | Self::External(id) => Some(id),
            Self::Sdk => None,
        }
    }

    /// The package-relative path of a file in the package or in a local dependency.
    pub fn into_local_path(self) -> Option<String> {
        match self {
            Self::Package(path) | Self::LocalDependency(path) => Some(path),
            Self::External(_) | Self::Sdk => None,
        }
    }
}

/// Returns `name` of `package:name/path`.
pub fn parse_package_name(uri: &str) -> Option<&str> {
    uri.strip_prefix("package:")?.split('/').next()
}

/// Returns `(name, path)` of `package:name/path`.
fn split_package_uri(uri: &str) -> Option<(&str, &str)> {
    uri.strip_prefix("package:")?.split_once('/')
}

pub struct UriResolver<'a> {
    pub root: &'a Path,
    pub package_name: Option<&'a str>,
    pub settings: &'a Settings,
    pub config: Option<&'a PackageConfig>,
    pub vfs: &'a Vfs,
}

impl UriResolver<'_> {
    /// Resolves `uri` as written in the file whose id is `importer`.
    pub fn resolve_uri(&self, importer: &str, uri: &str) -> ResolvedUri {
        let (package_uri, external_importer) =
            (split_package_uri(uri), split_package_uri(importer));
        if let Some((name, path)) = package_uri
            && self.package_name == Some(name)
        {
            return ResolvedUri::Package(paths::normalize(&format!("lib/{path}")));
        }
        if external_importer.is_none() {
            for (prefix, replacement) in &self.settings.import_aliases {
                if let Some(rest) = uri.strip_prefix(prefix) {
                    return ResolvedUri::Package(paths::normalize(&format!("{replacement}{rest}")));
                }
            }
        }
        if let Some((name, path)) = package_uri {
            return match self.find_dependency(name).filter(|dependency| dependency.is_local) {
                Some(dependency) => {
                    let lib = paths::to_relative(self.root, &dependency.lib);
                    ResolvedUri::LocalDependency(paths::normalize(&format!("{lib}/{path}")))
                }
                None => resolve_external(name, "", path),
            };
        }
        if uri.starts_with("package:") {
            ResolvedUri::External(uri.to_owned())
        } else if uri.contains(':') {
            ResolvedUri::Sdk
        } else if let Some((name, path)) = external_importer {
            resolve_external(name, paths::get_directory(path), uri)
        } else {
            let join_as_path =
                || paths::normalize(&format!("{}/{uri}", paths::get_directory(importer)));
            ResolvedUri::Package(self.clamp_to_lib(importer, uri).unwrap_or_else(join_as_path))
        }
    }

    /// The absolute path of `file_id`. `None` if the package config does not list its package.
    pub fn locate_file(&self, file_id: &str) -> Option<PathBuf> {
        if !file_id.starts_with("package:") {
            return Some(paths::join(self.root, file_id));
        }
        let (name, path) = split_package_uri(file_id)?;
        Some(paths::join(&self.find_dependency(name)?.lib, path))
    }

    /// The absolute path that Dart's tools load for `uri` in the file `importer`. They also accept
    /// `file:` URIs, absolute paths and percent-encoding, and know a package only from the package
    /// config.
    pub fn locate_uri(&self, importer: &Path, uri: &str) -> Option<PathBuf> {
        let importer_id = paths::to_relative(self.root, importer);
        if uri.starts_with("package:") {
            self.locate_file(uri)
        } else if is_plain_uri(uri)
            && (!uri.starts_with('/') || self.find_lib_directory(&importer_id).is_some())
        {
            self.locate_file(&self.resolve_uri(&importer_id, uri).into_file_id()?)
        } else {
            Url::from_file_path(importer).ok()?.join(uri).ok()?.to_file_path().ok()
        }
    }

    /// Dart resolves a library's relative URIs against its `package:` URI, so a leading `/` means
    /// `lib/` and excess `..` segments are dropped. Returns `None` for such a `..` if the clamped
    /// file does not exist: `uri` is a plain path if `importer` was itself imported by path.
    fn clamp_to_lib(&self, importer: &str, uri: &str) -> Option<String> {
        let is_rooted = uri.starts_with('/');
        if !is_rooted && !uri.contains("../") {
            return None;
        }
        let lib = self.find_lib_directory(importer)?;
        let base =
            if is_rooted { "" } else { paths::get_directory(importer).strip_prefix(&lib)? };
        let path_in_lib = paths::normalize(&format!("{base}/{uri}"));
        let path = format!("{lib}/{}", path_in_lib.trim_start_matches("../"));
        let exists = || self.vfs.get_entry_kind(self.root, &path) == Some(EntryKind::File);
        (is_rooted || (paths::is_outside(&path_in_lib) && exists())).then_some(path)
    }

    /// The `lib` directory that contains `path`: that of the package or of a local dependency.
    fn find_lib_directory(&self, path: &str) -> Option<String> {
        if path.starts_with("lib/") {
            return Some("lib".into());
        }
        let file = paths::join(self.root, path);
        let mut dependencies = self.config?.dependencies.iter();
        let owner = dependencies
            .find(|dependency| dependency.is_local && file.starts_with(&dependency.lib))?;
        Some(paths::to_relative(self.root, &owner.lib)).filter(|lib| !lib.is_empty())
    }

    fn find_dependency(&self, name: &str) -> Option<&Dependency> {
        self.config?.find_dependency(name)
    }
}

/// Resolves the relative `uri` against `package:<name>/<directory>/`, dropping excess `..`.
fn resolve_external(name: &str, directory: &str, uri: &str) -> ResolvedUri {
    let base = if uri.starts_with('/') { "" } else { directory };
    let path = paths::normalize(&format!("{base}/{uri}"));
    ResolvedUri::External(format!("package:{name}/{}", path.trim_start_matches("../")))
}

#[cfg(test)]
mod tests {
    use super::ResolvedUri::{External, LocalDependency, Package, Sdk};
    use crate::testing::TestProject;

    const CONFIG: &str = r#"=== .dart_tool/package_config.json
{"packages": [{"name": "core", "rootUri": "../../core", "packageUri": "lib/"},
              {"name": "a", "rootUri": "../../hosted/pub.dev/a-1.0.0", "packageUri": "lib/"}]}
"#;

    #[test]
    fn resolve_uri_handles_local_and_external_importers() {
        let project = TestProject::new("", CONFIG);
        for (importer, uri, expected) in [
            ("lib/tax.dart", "dart:io", Sdk),
            ("lib/src/b.dart", "../c.dart", Package("lib/c.dart".into())),
            ("lib/tax.dart", "package:core/c.dart", LocalDependency("../core/lib/c.dart".into())),
            ("lib/tax.dart", "package:a/src/../a.dart", External("package:a/a.dart".into())),
            ("package:a/src/b.dart", "c.dart", External("package:a/src/c.dart".into())),
            ("package:a/src/b.dart", "/c.dart", External("package:a/c.dart".into())),
            ("package:a/src/b.dart", "../../c.dart", External("package:a/c.dart".into())),
            ("package:a/a.dart", "package:shop/tax.dart", Package("lib/tax.dart".into())),
        ] {
            assert_eq!(project.package.resolve_uri(importer, uri), expected, "{importer}: {uri}");
        }
    }

    #[test]
    fn locate_uri_accepts_file_uris_and_percent_encoding() {
        let TestProject { package, .. } = &TestProject::new("", CONFIG);
        let [importer, target] =
            ["lib/tax.dart", "lib/a b.dart"].map(|path| package.to_absolute_path(path));
        let file_uri = url::Url::from_file_path(&target).unwrap();
        for uri in ["a b.dart", "/a b.dart", "a%20b.dart", file_uri.as_str()] {
            assert_eq!(package.locate_uri(&importer, uri).as_ref(), Some(&target), "{uri}");
        }
        assert_eq!(package.locate_uri(&importer, "package:unlisted/a.dart"), None);
    }
}
