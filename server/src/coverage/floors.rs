//! Coverage floors: a minimum line coverage per directory, file or glob, which must not decrease.

use rayon::prelude::*;

use super::lcov::CoverageByFile;
use crate::dart::coverage::count_executable_lines;
use crate::dart::mutators::is_generated;
use crate::finding::{self, Code, Finding};
use crate::manifest::{self, Floor, Manifest};
use crate::project::Package;
use crate::text::Edit;

pub struct FloorCoverage<'a> {
    floor: &'a Floor,
    lines_hit: i64,
    lines_found: i64,
    /// Files with executable code that no test loads. All their lines count as uncovered.
    unloaded_files: Vec<String>,
}

pub fn measure_floors<'a>(
    package: &'a Package,
    coverage_by_file: &CoverageByFile,
) -> Vec<FloorCoverage<'a>> {
    let settings = &package.manifest.settings;
    if settings.floors.is_empty() {
        return Vec::new();
    }
    let mut paths = package.list_dart_files();
    paths.retain(|path| {
        settings.floors.iter().any(|floor| floor.files.is_match(path))
            && !(is_generated(path)
                || is_test_file(path)
                || settings.is_excluded_from_summary(path))
    });
    let files: Vec<FileLineCounts> = paths
        .into_par_iter()
        .map(|path| FileLineCounts::new(package, coverage_by_file, path))
        .collect();
    settings.floors.iter().map(|floor| FloorCoverage::new(floor, &files)).collect()
}

fn is_test_file(path: &str) -> bool {
    path.ends_with("_test.dart")
        || path.starts_with("test/")
        || path.starts_with("integration_test/")
}

struct FileLineCounts {
    path: String,
    lines_hit: i64,
    lines_found: i64,
    is_loaded: bool,
}

impl FileLineCounts {
    fn new(package: &Package, coverage_by_file: &CoverageByFile, path: String) -> Self {
        if let Some(coverage) =
            coverage_by_file.get(&path).filter(|file| file.count_lines_found() > 0)
        {
            let (lines_hit, lines_found) =
                (coverage.count_lines_hit(), coverage.count_lines_found());
            return Self { path, lines_hit, lines_found, is_loaded: true };
        }
        // An unreadable file may contain code, so it counts as one uncovered line.
        let lines_found =
            package.read_source(&path).map_or(1, |source| count_executable_lines(&source.text));
        Self { path, lines_hit: 0, lines_found: lines_found as i64, is_loaded: false }
    }
}

impl<'a> FloorCoverage<'a> {
    fn new(floor: &'a Floor, files: &[FileLineCounts]) -> Self {
        let mut totals = Self { floor, lines_hit: 0, lines_found: 0, unloaded_files: Vec::new() };
        for file in files.iter().filter(|file| floor.files.is_match(&file.path)) {
            totals.lines_hit = totals.lines_hit.saturating_add(file.lines_hit);
            totals.lines_found = totals.lines_found.saturating_add(file.lines_found);
            if !file.is_loaded && file.lines_found > 0 {
                totals.unloaded_files.push(file.path.clone());
            }
        }
        totals
    }

    /// Rounds down to two decimals, so that a floor raised to this value is met.
    fn compute_percent(&self) -> f64 {
        (i128::from(self.lines_hit) * 10_000 / i128::from(self.lines_found.max(1))) as f64 / 100.0
    }

    fn is_floor_met(&self) -> bool {
        self.lines_found > 0
            && self.compute_percent().max(100.0 * self.lines_hit as f64 / self.lines_found as f64)
                >= self.floor.percent
    }

    fn format_coverage(&self) -> String {
        let Self { floor, lines_hit, lines_found, unloaded_files } = self;
        let unloaded_files = match unloaded_files.as_slice() {
            [] => String::new(),
            files => format!("; no test loads {}", finding::format_list(files)),
        };
        format!(
            "{}% ({lines_hit}/{lines_found} lines), floor {}%{unloaded_files}",
            self.compute_percent(),
            floor.percent
        )
    }

    pub fn format_row(&self) -> String {
        format!(
            "  {} {}: {}",
            finding::get_status_symbol(self.is_floor_met()),
            self.floor.path,
            self.format_coverage()
        )
    }

    pub fn check_floor(&self, package: &Package) -> Option<Finding> {
        let message = match self.lines_found {
            _ if self.is_floor_met() => return None,
            0 => format!(
                "the floor for {} matches no file with executable code. Correct its path",
                self.floor.path
            ),
            _ => format!(
                "{} is below its floor: {}. Add tests",
                self.floor.path,
                self.format_coverage()
            ),
        };
        let span = package.manifest.to_span(self.floor.range.clone());
        Some(Finding::new(Code::CoverageFloor, manifest::FILE, message).with_span(span))
    }

    /// Returns the manifest edit that raises the floor to the measured coverage, and an output line
    /// describing it. Returns `None` unless the coverage is above the floor.
    pub fn raise_floor(&self) -> Option<(Edit, String)> {
        let Floor { path, percent: old, range, .. } = self.floor;
        let new = self.compute_percent().min(100.0);
        let edit = (range.clone(), new.to_string());
        (new > *old).then(|| (edit, format!("raised {path} from {old}% to {new}%")))
    }
}

/// Reports the floors that were lowered or removed since `old_manifest`, the manifest at
/// `revision`.
pub fn find_lowered_floors(
    old_manifest: &Manifest,
    new_manifest: &Manifest,
    revision: &str,
) -> Vec<Finding> {
    let check_old_floor = |old: &Floor| {
        let current = new_manifest.settings.floors.iter().find(|floor| floor.path == old.path);
        let change = match current {
            Some(floor) if floor.percent >= old.percent => return None,
            Some(floor) => format!("was lowered to {}%", floor.percent),
            None => "was removed".to_owned(),
        };
        let message = format!(
            "the floor for {}, {}% at {revision}, {change}. A floor must not decrease: restore it",
            old.path, old.percent
        );
        let span = current.map(|floor| new_manifest.to_span(floor.range.clone()));
        Some(Finding::new(Code::CoverageFloor, manifest::FILE, message).with_span(span))
    };
    old_manifest.settings.floors.iter().filter_map(check_old_floor).collect()
}
