//! Removes the entries of selfcheck probes from a tracefile.

use super::lcov::{
    BranchEntry, END_OF_RECORD, parse_is_executed, parse_line_entry, split_entry, split_first_field,
};
use crate::text::split_lines;

/// A selfcheck probe in a gate.
pub struct Probe {
    pub line: i64,
    pub name: String,
}

/// A tracefile entry that belongs to a probe.
struct ProbeEntry {
    /// The tag of the summary entry that counts this one, such as `LF`.
    total_tag: Option<&'static str>,
    is_executed: bool,
}

/// `find_probe` maps a record's path to its probe. A record whose probe was executed is unchanged.
/// All bytes outside the removed entries and their totals are preserved.
pub fn remove_probe_entries<'a>(
    text: &str,
    find_probe: impl Fn(&str) -> Option<&'a Probe>,
) -> String {
    let mut result = String::with_capacity(text.len());
    let mut record: Vec<&str> = Vec::new();
    for line in split_lines(text) {
        record.push(line);
        if line.trim() == END_OF_RECORD {
            let path = record.iter().map(|line| split_entry(line)).find(|(tag, _)| *tag == "SF");
            let cleaned =
                path.and_then(|(_, path)| remove_probe_from_record(&record, find_probe(path)?));
            result += &cleaned.unwrap_or_else(|| record.concat());
            record.clear();
        }
    }
    result + &record.concat()
}

fn remove_probe_from_record(record: &[&str], probe: &Probe) -> Option<String> {
    let (mut kept_lines, mut total_tags) = (Vec::new(), Vec::new());
    for &line in record {
        match parse_probe_entry(line, probe) {
            Some(ProbeEntry { is_executed: true, .. }) => return None,
            Some(ProbeEntry { total_tag, .. }) => total_tags.extend(total_tag),
            None => kept_lines.push(line),
        }
    }
    let correct_total = |line: &str| {
        let (tag, old_total) = split_entry(line);
        let removed_count = total_tags.iter().filter(|total_tag| **total_tag == tag).count() as i64;
        match old_total.parse::<i64>() {
            Ok(total) if removed_count > 0 => {
                line.replacen(old_total, &total.saturating_sub(removed_count).to_string(), 1)
            }
            _ => line.to_owned(),
        }
    };
    Some(kept_lines.into_iter().map(correct_total).collect())
}

fn parse_probe_entry(line: &str, probe: &Probe) -> Option<ProbeEntry> {
    let (tag, fields) = split_entry(line);
    let (first, rest) = split_first_field(fields);
    let second = split_first_field(rest).0;
    let has_probe_name = fields.rsplit(',').next().map(str::trim) == Some(&probe.name);
    let (total_tag, is_executed) = match tag {
        "DA" => (Some("LF"), parse_line_entry(fields).filter(|(line, _)| *line == probe.line)?.1),
        "BRDA" => {
            let branch = BranchEntry::parse(fields).filter(|branch| branch.line == probe.line)?;
            (Some("BRF"), branch.is_taken)
        }
        "FN" if has_probe_name => (Some("FNF"), false),
        "FNDA" if has_probe_name => (None, parse_is_executed(first)?),
        // Since lcov 2.2, `FNL` and `FNA` replace `FN` and `FNDA`.
        "FNL" if second.parse() == Ok(probe.line) => (Some("FNF"), false),
        "FNA" if has_probe_name => (None, parse_is_executed(second)?),
        _ => return None,
    };
    Some(ProbeEntry { total_tag, is_executed })
}
