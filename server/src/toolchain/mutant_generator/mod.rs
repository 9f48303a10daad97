//! Generates the mutants of files, resolving the mutators' type queries with the analysis server.

mod files;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::sdk::Sdk;
use crate::dart::mutators::probe::{self, TypeInfo, TypeProbe};
use crate::dart::mutators::{Mutant, MutantScan, Operators, is_generated};
use crate::fs::paths;
use crate::process::CancellationToken;
use crate::text::LineIndex;
use crate::toolchain::analysis_server::{AnalysisServer, Overlays};
use files::PackageFiles;

/// Starts the analysis server on demand and reuses it across calls.
pub struct MutantGenerator {
    package_root: PathBuf,
    locate_sdk: Box<dyn Fn() -> Result<Sdk> + Send>,
    analysis_server: Option<AnalysisServer>,
}

/// The type queries of one file.
struct FileQuery<'a> {
    file: &'a Path,
    /// `file`, or its library if it is a part.
    library: PathBuf,
    probe: TypeProbe,
}

impl MutantGenerator {
    /// `locate_sdk` is called only when a file has a type query.
    pub fn new(package_root: &Path, locate_sdk: Box<dyn Fn() -> Result<Sdk> + Send>) -> Self {
        Self { package_root: normalize_path(package_root), locate_sdk, analysis_server: None }
    }

    /// Returns the mutants of each of `files` (absolute path and content), in index order. The
    /// outer error is an analysis server failure or a cancellation.
    pub fn generate_mutants(
        &mut self,
        files: &[(PathBuf, String)],
        operators: Operators,
        cancel: &CancellationToken,
    ) -> Result<Vec<Result<Vec<Mutant>>>> {
        let root = self.package_root.clone();
        let sources: Vec<_> =
            files.iter().map(|(file, text)| (normalize_path(file), text.as_str())).collect();
        let files = PackageFiles::new(&root, &sources);
        let mut scanned_files = Vec::new();
        for (file, text) in &sources {
            cancel.check_cancelled()?;
            let text = if is_generated(&file.to_string_lossy()) { "" } else { text };
            scanned_files.push(ScannedFile::new(file, text, operators, &files));
        }
        let queries: Vec<&FileQuery> =
            scanned_files.iter().flatten().flat_map(|file| &file.query).collect();
        let mut responses = self.resolve_queries(&queries, &files, cancel)?;
        if operators != Operators::Standard {
            files.add_enum_values(responses.iter_mut().flatten());
        }
        let mut responses = responses.into_iter();
        Ok(scanned_files
            .into_iter()
            .map(|file| file?.into_mutants(&mut responses, &files))
            .collect())
    }

    /// Returns the types for each of `queries`. A server that fails is discarded.
    fn resolve_queries(
        &mut self,
        queries: &[&FileQuery],
        files: &PackageFiles,
        cancel: &CancellationToken,
    ) -> Result<Vec<Vec<TypeInfo>>> {
        if queries.is_empty() {
            return Ok(Vec::new());
        }
        // The resident server may have exited since the last call, so retry with a new one.
        if let Some(server) = self.analysis_server.take() {
            match self.query_server(server, queries, files, cancel) {
                Ok(responses) => return Ok(responses),
                Err(_) => cancel.check_cancelled()?,
            }
        }
        let sdk = (self.locate_sdk)()
            .context("some mutants depend on types, which requires the Dart SDK")?;
        self.query_server(AnalysisServer::start(&sdk)?, queries, files, cancel)
    }

    fn query_server(
        &mut self,
        mut server: AnalysisServer,
        queries: &[&FileQuery],
        files: &PackageFiles,
        cancel: &CancellationToken,
    ) -> Result<Vec<Vec<TypeInfo>>> {
        let mut paths: Vec<&Path> =
            queries.iter().flat_map(|query| [&*query.library, query.file]).collect();
        paths.sort_unstable();
        paths.dedup();
        server.load_files(&paths, build_overlays(queries, files), cancel)?;
        let responses = queries.iter().map(|FileQuery { file, probe, .. }| {
            let types = server.query_types(file, probe, cancel);
            types.with_context(|| format!("cannot resolve the types in {}", file.display()))
        });
        let responses = responses.collect::<Result<_>>()?;
        self.analysis_server = Some(server);
        Ok(responses)
    }
}

/// The server rejects paths that contain `.` or `..`.
fn normalize_path(path: &Path) -> PathBuf {
    paths::join(Path::new(""), &path.to_string_lossy())
}

fn build_overlays(queries: &[&FileQuery], files: &PackageFiles) -> Overlays {
    let mut overlays: Overlays =
        files.overlays().iter().map(|(file, text)| (file.clone(), (*text).to_owned())).collect();
    for FileQuery { library, probe, .. } in queries {
        overlays.insert(library.with_file_name(probe::LIBRARY_NAME), probe::generate_library());
        if probe.is_part {
            let source = files.read_source(library).unwrap_or_default();
            overlays.insert(library.clone(), probe::add_probe_import(&source.text));
        }
    }
    // Last, since a part's library may have a probe of its own.
    for FileQuery { file, probe, .. } in queries {
        overlays.insert(file.to_path_buf(), probe.text.clone());
    }
    overlays
}

/// A parsed file whose type queries are not yet resolved.
struct ScannedFile<'a> {
    text: &'a str,
    scan: MutantScan<'a>,
    query: Option<FileQuery<'a>>,
}

impl<'a> ScannedFile<'a> {
    fn new(
        file: &'a Path,
        text: &'a str,
        operators: Operators,
        files: &PackageFiles,
    ) -> Result<Self> {
        let scan = MutantScan::new(text, operators)?;
        let Some(probe) = scan.build_type_probe() else {
            return Ok(Self { text, scan, query: None });
        };
        let library = if probe.is_part { files.find_library(file) } else { Some(file.to_owned()) };
        let library = library
            .context("cannot resolve types: no library of the package includes this part file")?;
        Ok(Self { text, scan, query: Some(FileQuery { file, library, probe }) })
    }

    /// Consumes the next element of `responses` if the file has a query.
    fn into_mutants(
        self,
        responses: &mut impl Iterator<Item = Vec<TypeInfo>>,
        files: &PackageFiles,
    ) -> Result<Vec<Mutant>> {
        let Some(query) = self.query else { return Ok(self.scan.resolve_mutants(&[])?.mutants) };
        let types = responses.next().unwrap_or_default();
        ensure!(
            TypeProbe::passes_sanity_checks(&types),
            "the analysis server returned no usable types for this file"
        );
        let resolved = self.scan.resolve_mutants(&types)?;
        // An undefined name has no mutants, unless a missing file may declare it.
        if let Some(offset) = resolved.unresolved_offset
            && let Some(uri) = files.find_broken_uri(&query.library)
        {
            let line = LineIndex::new(self.text).find_line(offset);
            bail!(
                "the mutants of line {line} depend on an unresolved type, because `{uri}` cannot \
                 be found: run `dart pub get`, or generate the file"
            );
        }
        Ok(resolved.mutants)
    }
}

#[cfg(test)]
mod tests;
