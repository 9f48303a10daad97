//! Stores the input record in the tracefile, as `TN:` lines before the first section.
//!
//! `TN:` names a test. Unlike a comment, it is known to every lcov parser, and a name made of
//! letters, digits and `_` contains nothing that a parser searches for. An empty `TN:` on each side
//! keeps the names from applying to a section, so `lcov` drops them when it rewrites the file.

use std::borrow::Cow;
use std::collections::BTreeSet;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;

use super::lcov;
use crate::fs::paths;
use crate::project::record::InputRecord;
use crate::project::{Package, STATE_DIRECTORY, Source};
use crate::text::{compute_fingerprint, hash_bytes, strip_bom};

const PREFIX: &str = "TN:dart_gates_";
const DELIMITER: &str = "TN:\n";
/// Below the 64 KiB at which Go's line scanner fails.
const CHUNK_BYTES: usize = 16_000;

pub struct EmbeddedRecord {
    pub record: InputRecord,
    /// The hashes of the package root in the clones that collected the coverage.
    root_hashes: BTreeSet<String>,
}

impl EmbeddedRecord {
    /// Every gate is stale.
    fn create_empty() -> Self {
        Self { record: InputRecord::default(), root_hashes: BTreeSet::new() }
    }

    /// Makes the paths into another clone package-relative. If that clone is on this machine, they
    /// would otherwise be taken for those of another package.
    pub fn relocate_paths<'a>(&self, package: &Package, text: &'a str) -> Cow<'a, str> {
        let mut text_with_relative_paths = Cow::Borrowed(text);
        if self.root_hashes.is_subset(&hash_roots(package)) {
            return text_with_relative_paths;
        }
        let prefixes = lcov::collect_paths(text).into_iter().flat_map(|path| {
            path.match_indices(['/', '\\']).map(move |(index, _)| &path[..=index])
        });
        for prefix in BTreeSet::from_iter(prefixes) {
            if self.root_hashes.contains(&hash_directory(prefix)) {
                text_with_relative_paths =
                    text_with_relative_paths.replace(&format!("SF:{prefix}"), "SF:").into();
            }
        }
        text_with_relative_paths
    }
}

fn hash_roots(package: &Package) -> BTreeSet<String> {
    let roots = [package.root.clone(), paths::resolve_symlinks(&package.root)];
    roots.iter().map(|root| hash_directory(&root.to_string_lossy())).collect()
}

fn hash_directory(path: &str) -> String {
    hash_bytes(paths::to_forward_slashes(path).trim_end_matches('/').as_bytes())
}

/// Returns the tracefile `text` with `record` in front.
pub fn embed_record(package: &Package, record: &InputRecord, text: &str) -> String {
    let text = strip_bom(text);
    let payload =
        (package.name(), compute_fingerprint(text), hash_roots(package), record.to_checksummed());
    let json = serde_json::to_string(&payload).expect("a record is serializable");
    let encoded = utf8_percent_encode(&json, NON_ALPHANUMERIC).to_string().replace('%', "_");
    let chunks = encoded.as_bytes().chunks(CHUNK_BYTES).map(String::from_utf8_lossy);
    let lines: String = chunks.map(|chunk| format!("{PREFIX}{chunk}\n")).collect();
    [DELIMITER, &lines, DELIMITER, text].concat()
}

/// Returns `None` for another tool's tracefile, and an empty record in place of a damaged one.
///
/// Concatenated tracefiles have several records, and all those of `package` apply. A record with
/// another package name applies if the file `has_gates` and is unmodified, as after a renaming.
pub fn extract_record(
    package: &Package,
    source: &Source,
    has_gates: impl Fn() -> bool,
) -> Option<EmbeddedRecord> {
    let has_cr_line_ends = !source.text.contains('\n');
    let text = if has_cr_line_ends { &source.text.replace('\r', "\n") } else { &source.text };
    let mut offset = 0;
    let mut result: Option<EmbeddedRecord> = None;
    while let Some(distance) = memchr::memmem::find(&text.as_bytes()[offset..], PREFIX.as_bytes()) {
        let (before, after) = text.split_at(offset + distance);
        let (encoded, rest) = split_record(after);
        offset = text.len() - rest.len();
        let Some((name, fingerprint, embedded)) = decode_record(&encoded) else {
            return Some(EmbeddedRecord::create_empty());
        };
        let is_unmodified = || {
            let sections = rest.split_once('\n').map_or("", |(_delimiter, sections)| sections);
            strip_bom(before).trim() == DELIMITER.trim()
                && compute_fingerprint(sections) == fingerprint
        };
        if name.as_deref() == package.name() || (is_unmodified() && has_gates()) {
            match &mut result {
                Some(earlier) => {
                    earlier.record.merge_run(embedded.record);
                    earlier.root_hashes.extend(embedded.root_hashes);
                }
                None => result = Some(embedded),
            }
        }
    }
    result.or_else(|| is_from_earlier_version(package, source).then(EmbeddedRecord::create_empty))
}

/// Versions that did not embed the record left a file here, named after the tracefile's hash.
pub const EXTERNAL_RECORDS: &str = "records";

fn is_from_earlier_version(package: &Package, source: &Source) -> bool {
    let directory = package.to_absolute_path(STATE_DIRECTORY).join(EXTERNAL_RECORDS);
    directory.is_dir() && directory.join(source.fingerprint()).exists()
}

/// Joins the chunks at the start of `text`, and also returns the text after them.
fn split_record(mut text: &str) -> (String, &str) {
    let mut encoded = String::new();
    while let Some(line) = text.strip_prefix(PREFIX) {
        let (chunk, rest) = line.split_once('\n').unwrap_or((line, ""));
        encoded += chunk.trim_end();
        text = rest;
    }
    (encoded, text)
}

/// Returns the package's name, the fingerprint of the sections, and the record.
fn decode_record(encoded: &str) -> Option<(Option<String>, String, EmbeddedRecord)> {
    let json: Vec<u8> = percent_decode_str(&encoded.replace('_', "%")).collect();
    let (name, fingerprint, root_hashes, stored): (_, _, _, Value) =
        serde_json::from_slice(&json).ok()?;
    let record = InputRecord::from_checksummed(stored)?;
    Some((name, fingerprint, EmbeddedRecord { record, root_hashes }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestProject;

    const SECTIONS: &str = "SF:lib/tax.dart\nDA:1,1\nend_of_record\n";

    fn create_tracefile(project: &TestProject) -> String {
        embed_record(&project.package, &project.record_inputs(), SECTIONS)
    }

    /// `None` if `text` has no record of the package.
    fn is_stale(project: &TestProject, text: &str) -> Option<bool> {
        let record = extract_record(&project.package, &Source::new(text.into()), || true)?.record;
        Some(!record.find_stale_gates(&project.package).is_empty())
    }

    #[test]
    fn record_is_stored_in_short_test_names_of_word_characters() {
        let imports: String =
            (0..200).map(|n| format!("import 'end_of_record{n}.dart';")).collect();
        let project = TestProject::new("", &format!("=== lib/tax.dart\n{imports}"));
        let tracefile = create_tracefile(&project);
        let header = tracefile.strip_suffix(SECTIONS).unwrap();
        let pattern = regex::Regex::new("^TN:[A-Za-z0-9_]*$").unwrap();
        assert!(header.lines().count() > 3 && !header.contains("end_of_record"));
        assert!(header.lines().all(|line| pattern.is_match(line) && line.len() < 20_000));
        for text in [
            tracefile.clone(),
            tracefile.replace('\n', "\r"),
            format!("\u{feff}{}", tracefile.replace('\n', "\r\n")),
        ] {
            assert_eq!(is_stale(&project, &text), Some(false));
        }
    }

    #[test]
    fn record_applies_to_filtered_and_concatenated_tracefiles() {
        let mut project = TestProject::new("", "");
        let old = create_tracefile(&project);
        project.write_file("test/tax_test.dart", "// edited");
        let new = create_tracefile(&project);
        let other = create_tracefile(&TestProject::new("", "=== pubspec.yaml\nname: other"));
        for (text, expected) in [
            (new.replace("DA:1,1", "DA:1,2"), Some(false)),
            (old.replace("DA:1,1", "DA:1,2"), Some(true)),
            (format!("{other}{new}"), Some(false)),
            (format!("{SECTIONS}{new}"), Some(false)),
            (format!("{new}{old}"), Some(true)),
            (format!("{other}{SECTIONS}"), None),
            (SECTIONS.into(), None),
        ] {
            assert_eq!(is_stale(&project, &text), expected);
        }
        assert_eq!(is_stale(&project, &other), Some(true), "the package was renamed");
    }

    #[test]
    fn damaged_record_makes_every_gate_stale() {
        let project = TestProject::new("", "");
        let tracefile = create_tracefile(&project);
        for text in [&tracefile[..80], &tracefile.replacen("tax_5Ftest", "tax", 1), PREFIX] {
            assert_eq!(is_stale(&project, text), Some(true));
        }
    }

    #[test]
    fn tracefile_of_earlier_version_is_stale() {
        let mut project = TestProject::new("", "");
        let name = compute_fingerprint(SECTIONS);
        project.write_file(&format!("{STATE_DIRECTORY}/{EXTERNAL_RECORDS}/{name}"), "");
        assert_eq!(is_stale(&project, SECTIONS), Some(true));
        assert_eq!(is_stale(&project, "SF:lib/tax.dart\nend_of_record\n"), None);
    }
}
