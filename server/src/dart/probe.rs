//! The uncovered function that `selfcheck` appends to a gate. test_gates uses the same format.

use std::sync::LazyLock;

use regex::Regex;

const MARKER: &str = "// test_gates selfcheck probe ";

pub fn format_function_name(gate: &str) -> String {
    let hash_byte = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    format!("testGatesSelfcheckProbe{:08x}", gate.bytes().fold(0x811c_9dc5, hash_byte))
}

/// The text to append to the file `gate`, whose current bytes are `content`.
pub fn generate_probe(gate: &str, content: &[u8]) -> String {
    let needs_newline = content.last().is_some_and(|&last| last != b'\n');
    let (separator, newline_flag) = if needs_newline { ("\n", 1) } else { ("", 0) };
    let hint = "These two lines are left from an interrupted run and may be deleted.";
    format!(
        "{separator}{MARKER}{newline_flag}. {hint}\nint {}() => 0;\n",
        format_function_name(gate)
    )
}

/// Removes the probe from the end of `text`, if there is one.
pub fn strip_probe(text: &str) -> &str {
    find_probe_offset(text.as_bytes()).and_then(|length| text.get(..length)).unwrap_or(text)
}

/// If `content` ends with a probe, the length of `content` without it.
pub fn find_probe_offset(content: &[u8]) -> Option<usize> {
    static PROBE_SUFFIX: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^([01])\.[^\n]*\nint testGatesSelfcheckProbe[0-9a-f]{8}\(\) => 0;\n$")
            .expect("the regex is valid")
    });
    let start = memchr::memmem::rfind(content, MARKER.as_bytes())?;
    let rest = String::from_utf8_lossy(&content[start + MARKER.len()..]);
    let has_added_newline = &PROBE_SUFFIX.captures(&rest)?[1] == "1";
    let starts_line = start == 0 || content[start - 1] == b'\n';
    starts_line.then(|| start.saturating_sub(usize::from(has_added_newline)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn find_probe_offset_returns_original_length() {
        for content in ["", "a\r\n", "no final break"] {
            let probed = content.to_owned() + &generate_probe("lib/a.dart", content.as_bytes());
            assert_eq!(find_probe_offset(probed.as_bytes()), Some(content.len()));
            assert_eq!(find_probe_offset((probed + "more\n").as_bytes()), None);
        }
    }

    #[test]
    fn function_name_ends_with_fnv_1a_hash_of_path() {
        assert_eq!(format_function_name("a"), "testGatesSelfcheckProbee40c292c");
    }
}
