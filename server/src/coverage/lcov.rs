//! Parses lcov tracefiles. lcov's manual page for `geninfo` specifies the format.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::dart::coverage::LineRange;
use crate::text::{split_lines, strip_bom};

pub(super) const END_OF_RECORD: &str = "end_of_record";

/// Coverage keyed by file path.
pub type CoverageByFile = BTreeMap<String, Coverage>;

#[derive(Debug, Default)]
pub struct Tracefile {
    /// Keyed by the `SF:` path, verbatim.
    pub records: CoverageByFile,
    /// Line numbers of the entries that cannot be parsed.
    pub malformed_lines: Vec<usize>,
    /// First line number of each record without `end_of_record`.
    pub unclosed_record_lines: Vec<usize>,
    /// Line numbers of the `VER:` entries that differ from an earlier record of the same file.
    pub version_conflict_lines: Vec<usize>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Coverage {
    /// Whether each line was executed.
    pub lines: BTreeMap<i64, bool>,
    /// Whether each branch was taken, keyed by its line and its index in `BranchIndexes`.
    pub branches: BTreeMap<(i64, usize), bool>,
    /// Sum of `LF:` over the records without `DA:` entries.
    summary_found: i64,
    /// Sum of `LH:` over the records without `DA:` entries.
    summary_hit: i64,
    /// Whether a merged record hid a gap of another one that has different lines.
    pub has_conflict: bool,
}

impl Coverage {
    pub fn count_lines_found(&self) -> i64 {
        self.summary_found.saturating_add(self.lines.len() as i64)
    }

    pub fn count_lines_hit(&self) -> i64 {
        self.summary_hit.saturating_add(self.lines.values().filter(|hit| **hit).count() as i64)
    }

    pub fn count_branches_taken(&self) -> usize {
        self.branches.values().filter(|taken| **taken).count()
    }

    /// Yields, for each line and branch entry in `lines`, whether it was hit.
    pub fn iter_hits(&self, lines: &LineRange) -> impl Iterator<Item = bool> {
        let (first, last) = (*lines.start() as i64, *lines.end() as i64);
        let branches = self.branches.range((first, 0)..=(last, usize::MAX));
        self.lines.range(first..=last).map(|(_, hit)| *hit).chain(branches.map(|(_, taken)| *taken))
    }

    /// The highest line number of any entry.
    pub fn find_last_line(&self) -> Option<i64> {
        let last_branch_line = self.branches.last_key_value().map(|((line, _), _)| *line);
        self.lines.last_key_value().map(|(line, _)| *line).max(last_branch_line)
    }

    /// Records of one source have the same lines. If each has a line that the other lacks, they
    /// describe different sources, and a hit in one is no evidence for the other.
    fn conflicts_with(&self, other: &Self) -> bool {
        fn has_different_hit<K: Ord>(left: &BTreeMap<K, bool>, right: &BTreeMap<K, bool>) -> bool {
            left.iter().any(|(key, hit)| right.get(key).is_some_and(|other_hit| other_hit != hit))
        }
        let has_extra_line = |left: &Self, right: &Self| {
            left.lines.keys().any(|line| !right.lines.contains_key(line))
        };
        has_extra_line(self, other)
            && has_extra_line(other, self)
            && (has_different_hit(&self.lines, &other.lines)
                || has_different_hit(&self.branches, &other.branches))
    }

    /// Adds `other`. An entry present in both is executed if either copy is.
    pub fn merge(&mut self, other: Self) {
        if *self == Self::default() {
            *self = other;
            return;
        }
        self.has_conflict |= other.has_conflict || self.conflicts_with(&other);
        for (line, hit) in other.lines {
            *self.lines.entry(line).or_default() |= hit;
        }
        for (branch, taken) in other.branches {
            *self.branches.entry(branch).or_default() |= taken;
        }
        self.summary_found = self.summary_found.saturating_add(other.summary_found);
        self.summary_hit = self.summary_hit.saturating_add(other.summary_hit);
    }
}

impl std::fmt::Display for Coverage {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (hit, found, taken) =
            (self.count_lines_hit(), self.count_lines_found(), self.count_branches_taken());
        write!(f, "{hit}/{found} lines, {taken}/{} branches", self.branches.len())
    }
}

/// The record that is being parsed.
#[derive(Default)]
struct OpenRecord<'a> {
    first_line: usize,
    path: &'a str,
    lines: Vec<(i64, bool)>,
    branches: Vec<((i64, usize), bool)>,
    found: i64,
    hit: i64,
}

/// Assigns an index to each distinct pair of block and branch fields.
type BranchIndexes<'a> = HashMap<(&'a str, &'a str), usize>;

impl Tracefile {
    pub fn parse(text: &str) -> Self {
        let mut tracefile = Self::default();
        let mut open_record: Option<OpenRecord> = None;
        let (mut branch_indexes, mut versions) = (BranchIndexes::new(), HashMap::new());
        for (line_number, line) in (1..).zip(split_lines(text)) {
            match (split_entry(line), &mut open_record) {
                (("SF", path), _) => {
                    let next =
                        OpenRecord { first_line: line_number, path, ..OpenRecord::default() };
                    tracefile.add_unclosed_record(open_record.replace(next));
                }
                ((END_OF_RECORD, ""), _) => tracefile.add_record(open_record.take()),
                (("VER", version), Some(record)) => {
                    if *versions.entry(record.path).or_insert(version) != version {
                        tracefile.version_conflict_lines.push(line_number);
                    }
                }
                ((tag, fields), Some(record)) => {
                    if record.parse_entry(tag, fields, &mut branch_indexes).is_none() {
                        tracefile.malformed_lines.push(line_number);
                    }
                }
                (_, None) => {}
            }
        }
        tracefile.add_unclosed_record(open_record);
        tracefile
    }

    fn add_unclosed_record(&mut self, record: Option<OpenRecord>) {
        self.unclosed_record_lines.extend(record.as_ref().map(|record| record.first_line));
        self.add_record(record);
    }

    fn add_record(&mut self, record: Option<OpenRecord>) {
        let Some(OpenRecord { path, lines, branches, found, hit, .. }) = record else { return };
        let (summary_found, summary_hit) = if lines.is_empty() { (found, hit) } else { (0, 0) };
        let coverage = Coverage {
            lines: merge_entries(lines),
            branches: merge_entries(branches),
            summary_found,
            summary_hit,
            has_conflict: false,
        };
        self.records.entry(path.to_owned()).or_default().merge(coverage);
    }
}

impl<'a> OpenRecord<'a> {
    /// Returns `None` for a malformed entry.
    fn parse_entry(
        &mut self,
        tag: &str,
        fields: &'a str,
        branch_indexes: &mut BranchIndexes<'a>,
    ) -> Option<()> {
        match tag {
            "DA" => self.lines.push(parse_line_entry(fields)?),
            "BRDA" => {
                let BranchEntry { line, name, is_taken } = BranchEntry::parse(fields)?;
                let next_index = branch_indexes.len();
                self.branches
                    .push(((line, *branch_indexes.entry(name).or_insert(next_index)), is_taken));
            }
            "LF" => self.found = split_first_field(fields).0.parse().unwrap_or(0),
            "LH" => self.hit = split_first_field(fields).0.parse().unwrap_or(0),
            _ => {}
        }
        Some(())
    }
}

/// Merges duplicate keys. Building the map from sorted `entries` takes half the time and memory of
/// inserting them.
fn merge_entries<K: Ord>(mut entries: Vec<(K, bool)>) -> BTreeMap<K, bool> {
    entries.sort_unstable();
    entries.dedup_by(|(key, is_executed), (kept_key, is_kept_executed)| {
        let is_duplicate = key == kept_key;
        *is_kept_executed |= is_duplicate && *is_executed;
        is_duplicate
    });
    entries.into_iter().collect()
}

/// Splits `line` into its tag and its fields.
pub(super) fn split_entry(line: &str) -> (&str, &str) {
    // Concatenating tracefiles with `cat` leaves byte order marks in the middle.
    split_at_first(strip_bom(line.trim()), b':')
}

/// Splits `fields` into the first field and the remainder.
pub(super) fn split_first_field(fields: &str) -> (&str, &str) {
    split_at_first(fields, b',')
}

/// Several times as fast as `split_once` on strings as short as lcov entries.
fn split_at_first(text: &str, separator: u8) -> (&str, &str) {
    match text.bytes().position(|byte| byte == separator) {
        Some(index) => (text[..index].trim_ascii_end(), text[index + 1..].trim_ascii_start()),
        None => (text, ""),
    }
}

/// Returns the line number of a `DA:` entry and whether it was executed. Ignores a trailing
/// checksum.
pub(super) fn parse_line_entry(fields: &str) -> Option<(i64, bool)> {
    let (line, rest) = split_first_field(fields);
    Some((line.parse().ok()?, parse_is_executed(split_first_field(rest).0)?))
}

/// A `BRDA:` entry. A branch marked as unreachable still counts, since a gate must not exclude code
/// from coverage.
pub(super) struct BranchEntry<'a> {
    pub line: i64,
    /// The block and branch fields.
    name: (&'a str, &'a str),
    pub is_taken: bool,
}

impl<'a> BranchEntry<'a> {
    pub fn parse(fields: &'a str) -> Option<Self> {
        let (line, rest) = split_first_field(fields);
        let (block, rest) = split_first_field(rest);
        let (branch, count) = match split_first_field(rest) {
            (index, rest) if index.parse::<u64>().is_ok() => (index, split_first_field(rest).0),
            // Since lcov 2 a branch may be any expression, commas included.
            _ => rest.rsplit_once(',').map(|(branch, count)| (branch.trim(), count.trim()))?,
        };
        let is_taken = count != "-" && parse_is_executed(count)?;
        Some(Self { line: line.parse().ok()?, name: (block, branch), is_taken })
    }
}

/// Returns whether `count` is above 0, or `None` if it is not a finite number.
pub(super) fn parse_is_executed(count: &str) -> Option<bool> {
    if let Ok(count) = count.parse::<u64>() {
        return Some(count > 0);
    }
    count.parse::<f64>().ok().filter(|count| count.is_finite()).map(|count| count > 0.0)
}

/// Returns the `SF:` paths, verbatim.
pub fn collect_paths(text: &str) -> BTreeSet<&str> {
    split_lines(text)
        .map(split_entry)
        .filter(|(tag, _)| *tag == "SF")
        .map(|(_, path)| path)
        .collect()
}

/// Whether `text` is a tracefile, possibly a truncated one.
pub fn is_tracefile(text: &str) -> bool {
    let mut lines = split_lines(strip_bom(text)).map(str::trim);
    let first = lines.find(|line| !(line.is_empty() || line.starts_with('#')));
    first.is_some_and(|line| line.starts_with("SF:") || line.starts_with("TN:"))
}
