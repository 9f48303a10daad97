//! The schemata of all files that a run instruments, with probes that are unique across them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::dependencies::{Dependencies, iter_uris};
use crate::dart::clock::ClockUse;
use crate::dart::schemata::traps::{TRAPPED_LIBRARIES, may_name_trapped_api};
use crate::dart::schemata::{PREFIX, Schema, SchemaOptions, scan_file};
use crate::dart::{Directive, DirectiveKind};
use crate::project::{Package, Source};

/// An upper estimate of a file's comparisons, by its length.
const BYTES_PER_COMPARISON: usize = 16;

pub fn compute_hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub struct ScannedFile {
    pub schema: Schema,
    pub has_probes: bool,
    /// Of the text without `functions`.
    pub outline_hash: u64,
    /// The probe, the body and the hash of each function. Empty without probes.
    pub functions: Vec<(usize, Range<usize>, u64)>,
}

#[derive(Clone)]
pub struct SourceFile {
    pub scan: Arc<ScannedFile>,
    pub first_probe: usize,
    /// Of the text and the options that `scan` was made from.
    pub key: u64,
}

/// An unchanged file keeps its scan and its probes, so a resident compiler need not recompile it.
#[derive(Default)]
pub struct ScanCache {
    files: HashMap<String, SourceFile>,
    probe_count: usize,
    comparison_count: usize,
}

pub struct ProgramSources {
    /// By file id.
    pub files: BTreeMap<String, SourceFile>,
    pub probe_count: usize,
    /// The library of each part.
    libraries: HashMap<String, String>,
    /// The files that may use an API with process state, but have no trap, with that API.
    pub untrapped_files: Vec<(String, &'static str)>,
    /// The files whose clock reads are not rewritten.
    pub real_clock_files: Vec<String>,
}

/// What one file is scanned for.
#[derive(Clone, Copy, Default, Hash)]
struct ScanRequest {
    has_probes: bool,
    has_traps: bool,
    rewrites_clock: bool,
}

impl ProgramSources {
    /// The package's own files are always scanned, and those for which `has_probes` get them. A
    /// dependency's file is scanned only if it needs a rewrite.
    pub fn new(
        package: &Package,
        dependencies: Dependencies,
        has_probes: impl Fn(&str) -> bool + Sync,
        cache: &mut ScanCache,
    ) -> Self {
        let sources: BTreeMap<&str, &Arc<Source>> = dependencies.iter_sources().collect();
        let libraries = map_parts_to_libraries(package, &sources);
        let get_library = |id: &str| sources[libraries.get(id).map_or(id, String::as_str)];
        let has_trapped_uri = |it: &Directive| {
            it.uris
                .iter()
                .any(|uri| uri.value.as_deref().is_some_and(|it| TRAPPED_LIBRARIES.contains(&it)))
        };
        let is_trapped_library_exported = (sources.values().flat_map(|it| it.directives()))
            .any(|it| it.kind == DirectiveKind::Export && has_trapped_uri(it));
        // Rewriting a dependency copies all of it, which pays off only if tests may use a delay.
        let may_use_delay = dependencies.local.find_identifier(&["Duration"]).is_some();
        let is_own = |id: &str| !id.starts_with("package:") && package.owns_file(id);
        let create_request = |(&id, source): (&&'_ str, &&Arc<Source>)| {
            let imports_trapped =
                iter_uris(get_library(id)).any(|it| TRAPPED_LIBRARIES.contains(&it));
            let request = ScanRequest {
                has_probes: is_own(id) && has_probes(id),
                has_traps: (is_trapped_library_exported || imports_trapped)
                    && may_name_trapped_api(&source.text),
                rewrites_clock: matches!(source.clock_use(), ClockUse::Rewritable(_))
                    && (may_use_delay || is_own(id)),
            };
            (id.to_owned(), request)
        };
        let mut requests: BTreeMap<String, ScanRequest> =
            sources.par_iter().map(create_request).collect();

        let mut untrapped_files = Vec::new();
        requests.retain(|id, request| {
            let can_import =
                [sources[id.as_str()], get_library(id)].iter().all(|it| !it.text.contains(PREFIX));
            untrapped_files
                .extend((request.has_traps && !can_import).then(|| (id.clone(), PREFIX)));
            can_import && (is_own(id) || request.has_traps || request.rewrites_clock)
        });
        for library in Vec::from_iter(requests.keys().filter_map(|id| libraries.get(id))) {
            requests.entry(library.clone()).or_default();
        }
        let has_real_clock = |(id, source): &(&&str, &&Arc<Source>)| {
            *source.clock_use() != ClockUse::None
                && !requests.get(**id).is_some_and(|request| request.rewrites_clock)
        };
        let real_clock_files =
            sources.iter().filter(has_real_clock).map(|it| it.0.to_string()).collect();

        let mut files = cache.scan_files(&requests, &sources);
        let is_needed =
            |id: &String, file: &SourceFile| is_own(id) || file.scan.schema.has_rewrites();
        let needed_libraries: BTreeSet<&String> = (files.iter())
            .filter(|(id, file)| is_needed(id, file))
            .filter_map(|(id, _)| libraries.get(id))
            .collect();
        let untrapped =
            files.iter().filter_map(|(id, it)| Some((id.clone(), it.scan.schema.untrapped_api?)));
        untrapped_files.extend(untrapped);
        files.retain(|id, file| is_needed(id, file) || needed_libraries.contains(id));
        Self { files, probe_count: cache.probe_count, libraries, untrapped_files, real_clock_files }
    }

    /// `file_id` itself, unless it is a part.
    pub fn get_library<'a>(&'a self, file_id: &'a str) -> &'a str {
        self.libraries.get(file_id).map_or(file_id, String::as_str)
    }
}

fn map_parts_to_libraries(
    package: &Package,
    sources: &BTreeMap<&str, &Arc<Source>>,
) -> HashMap<String, String> {
    let mut libraries = HashMap::new();
    for (&id, source) in sources {
        let uris = source.directives().iter().filter_map(Directive::get_part_uri);
        let parts = uris.filter_map(|uri| package.resolve_uri(id, uri).into_file_id());
        libraries.extend(parts.map(|part| (part, id.to_owned())));
    }
    libraries
}

impl ScanCache {
    fn scan_files(
        &mut self,
        requests: &BTreeMap<String, ScanRequest>,
        sources: &BTreeMap<&str, &Arc<Source>>,
    ) -> BTreeMap<String, SourceFile> {
        let mut outdated = Vec::new();
        for (id, &request) in requests {
            let source = sources[id.as_str()];
            let key = compute_hash((&source.text, request));
            if self.files.get(id).is_none_or(|file| file.key != key) {
                outdated.push((id, source, request, key, self.comparison_count));
                self.comparison_count += source.text.len() / BYTES_PER_COMPARISON;
            }
        }
        let scans: Vec<_> = (outdated.into_par_iter())
            .map(|(id, source, request, key, index)| {
                (id, key, scan_source(id, source, request, index))
            })
            .collect();
        for (id, key, scan) in scans {
            let (count, old) = (scan.schema.count_probes(), self.files.get(id));
            let first_probe = match old.filter(|old| old.scan.schema.count_probes() >= count) {
                Some(old) => old.first_probe,
                None => self.probe_count,
            };
            self.probe_count = self.probe_count.max(first_probe + count);
            self.files.insert(id.clone(), SourceFile { scan: scan.into(), first_probe, key });
        }
        requests.keys().map(|id| (id.clone(), self.files[id].clone())).collect()
    }
}

fn scan_source(
    id: &str,
    source: &Source,
    ScanRequest { has_probes, has_traps, rewrites_clock }: ScanRequest,
    first_comparison_index: usize,
) -> ScannedFile {
    let options = SchemaOptions {
        has_probes,
        trap_location: has_traps.then_some(id),
        first_comparison_index,
    };
    let clock_use = if rewrites_clock { source.clock_use() } else { &ClockUse::None };
    let schema = scan_file(&source.text, options, clock_use);
    let (mut outline, mut functions, mut end) = (Vec::new(), Vec::new(), 0);
    for (probe, body) in schema.iter_functions().filter(|_| has_probes) {
        outline.push(&source.text[end..body.start]);
        end = body.end;
        let hash = compute_hash((id, functions.len(), &source.text[body.clone()]));
        functions.push((probe, body, hash));
    }
    let outline_hash = compute_hash((id, outline, &source.text[end..]));
    ScannedFile { schema, has_probes, outline_hash, functions }
}
