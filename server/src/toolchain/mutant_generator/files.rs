//! The package's files as the analysis server sees them: overlays first, then the disk.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::dart::Directive;
use crate::dart::mutators::parse_enums;
use crate::dart::mutators::probe::TypeInfo;
use crate::manifest::Manifest;
use crate::project::graph::traverse_breadth_first;
use crate::project::{Package, Source, Vfs};

pub struct PackageFiles<'a> {
    root: &'a Path,
    overlays: &'a [(PathBuf, &'a str)],
    vfs: Arc<Vfs>,
}

impl<'a> PackageFiles<'a> {
    pub fn new(root: &'a Path, overlays: &'a [(PathBuf, &'a str)]) -> Self {
        let vfs = Vfs::default();
        for (path, text) in overlays {
            vfs.set_buffer(path, Some((*text).to_owned()));
        }
        Self { root, overlays, vfs: vfs.into() }
    }

    pub fn overlays(&self) -> &'a [(PathBuf, &'a str)] {
        self.overlays
    }

    pub fn read_source(&self, file: &Path) -> Option<Arc<Source>> {
        self.vfs.read_source(file).ok()
    }

    /// Searches for the library that declares `part`, because `part of some.name;` does not give
    /// its path. Overlays and the directory of `part` are searched first.
    pub fn find_library(&self, part: &Path) -> Option<PathBuf> {
        let (name, directory) = (part.file_name()?.to_str()?, part.parent()?);
        let package = self.load_package();
        let has_part = |library: &PathBuf| {
            let Some(source) = self.read_source(library) else { return false };
            source.text.contains(name)
                && (source.directives().iter().filter_map(Directive::get_part_uri))
                    .any(|uri| package.locate_uri(library, uri).as_deref() == Some(part))
        };
        let overlay_paths = self.overlays.iter().map(|(path, _)| path.clone());
        let disk_paths =
            [directory, self.root].into_iter().flat_map(|root| self.vfs.list_files(root));
        let candidates = overlay_paths.chain(disk_paths);
        candidates.filter(|path| path.extension() == Some("dart".as_ref())).find(has_part)
    }

    /// Sets `enum_values` in each of `type_infos` whose type is an enum of the declaring library.
    pub fn add_enum_values<'t>(&self, type_infos: impl Iterator<Item = &'t mut TypeInfo>) {
        let package = LazyCell::new(|| self.load_package());
        let mut enums_by_library = HashMap::new();
        for type_info in type_infos {
            if let (Some(uri), Some(name)) =
                (&type_info.library, type_info.get_declared_type_name())
                && !uri.starts_with("dart:")
            {
                let enums = (enums_by_library.entry(uri.clone()))
                    .or_insert_with(|| self.read_enums(&package, uri));
                type_info.enum_values = enums.get(name).cloned().unwrap_or_default();
            }
        }
    }

    /// The enums of a library and its parts. `uri` is a package URI, or relative to the package.
    fn read_enums(&self, package: &Package, uri: &str) -> HashMap<String, Vec<String>> {
        let library = package.locate_uri(&self.root.join("pubspec.yaml"), uri).unwrap_or_default();
        let source = self.read_source(&library).unwrap_or_default();
        let parts = (source.directives().iter().filter_map(Directive::get_part_uri))
            .filter_map(|uri| self.read_source(&package.locate_uri(&library, uri)?));
        let sources = parts.chain([source.clone()]).filter(|source| source.text.contains("enum"));
        sources.flat_map(|source| parse_enums(&source.text)).collect()
    }

    /// A URI without a readable target, in `library` or in a file of the package that it imports
    /// transitively.
    pub fn find_broken_uri(&self, library: &Path) -> Option<String> {
        let package = self.load_package();
        let mut visited = HashSet::new();
        let mut files = traverse_breadth_first(
            [library.to_owned()],
            |file| visited.insert(file.clone()),
            |file| {
                let imports = self.locate_imports(&package, file).into_iter();
                imports.filter_map(|(_, target)| target.filter(|path| path.starts_with(self.root)))
            },
        );
        files.find_map(|file| {
            let mut imports = self.locate_imports(&package, &file).into_iter();
            imports.find_map(|(uri, target)| target.is_none().then_some(uri))
        })
    }

    /// Each non-SDK URI in `file`, with its target if that is readable. For a conditional
    /// directive, the analysis server uses the default URI.
    fn locate_imports(&self, package: &Package, file: &Path) -> Vec<(String, Option<PathBuf>)> {
        let source = self.read_source(file).unwrap_or_default();
        let directives = source.directives().iter();
        directives
            .filter_map(|directive| directive.uris.first()?.value.clone())
            .filter(|uri| !uri.starts_with("dart:"))
            .map(|uri| {
                let target = package.locate_uri(file, &uri);
                (uri, target.filter(|path| self.read_source(path).is_some()))
            })
            .collect()
    }

    /// Uses default settings, because the analysis server ignores the manifest's import aliases.
    fn load_package(&self) -> Package {
        let manifest = Manifest::from_settings(&serde_json::json!({}));
        Package::with_manifest(self.root, manifest, self.vfs.clone())
    }
}
