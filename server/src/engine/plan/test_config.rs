//! Finds test runner configuration that the driver does not implement.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use yaml_rust2::{Yaml, YamlLoader};

use crate::engine::fallback::FallbackReason;
use crate::engine::limits::DEFAULT_TEST_TIMEOUT;
use crate::platform::Os;
use crate::project::Package;
use crate::project::inputs::ImportClosure;
use crate::project::test_config::TEST_CONFIG;
use crate::text::strip_bom;

/// Keys that affect only output, browsers, or presets that must be selected explicitly.
const NEUTRAL_KEYS: &[&str] = &[
    "concurrency",
    "custom_html_template_path",
    "define_platforms",
    "filename",
    "fold_stack_frames",
    "js_trace",
    "override_platforms",
    "paths",
    "presets",
    "reporter",
    "verbose_trace",
];

/// Finds a configuration file with settings that could change the result of the tests in `closure`.
pub fn find_unsupported_test_config(
    package: &Package,
    closure: &ImportClosure,
) -> Option<FallbackReason> {
    let is_tag_used = |tag: &str| {
        closure.find_identifier(&["tags", "Tags"]).is_some()
            && closure.iter_sources().any(|(_, source)| source.text.contains(tag))
    };
    let is_unsupported = |file: &PathBuf| {
        let Ok(source) = package.vfs.read_source(file) else { return false };
        let is_package_config = *file == package.to_absolute_path(TEST_CONFIG);
        let is_neutral = |document: &Yaml| match document.as_hash() {
            // `read_test_timeout` reads only the package's own file.
            Some(map) => {
                (is_package_config || document["timeout"].is_badvalue())
                    && map.iter().all(|(key, value)| is_neutral_entry(key, value, is_tag_used))
            }
            None => document.is_null(),
        };
        !YamlLoader::load_from_str(strip_bom(&source.text))
            .is_ok_and(|documents| documents.iter().all(is_neutral))
    };
    let file = [package.to_absolute_path(TEST_CONFIG)]
        .into_iter()
        .chain(find_global_config())
        .find(is_unsupported)?;
    Some(FallbackReason::TestConfig { file_name: file.file_name()?.display().to_string() })
}

/// The `timeout` in the package's `dart_test.yaml`, or the test runner's default. `None` for `none`.
pub fn read_test_timeout(package: &Package) -> Option<Duration> {
    let read_setting = || {
        let source = package.read_source(TEST_CONFIG).ok()?;
        let documents = YamlLoader::load_from_str(strip_bom(&source.text)).ok()?;
        parse_timeout(documents.first()?["timeout"].as_str()?)
    };
    read_setting().unwrap_or(Some(DEFAULT_TEST_TIMEOUT))
}

/// Parses `none`, a factor such as `2x`, or a duration such as `1m 30s`.
fn parse_timeout(text: &str) -> Option<Option<Duration>> {
    static COMPONENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([0-9.]+)(us|ms|[xdhms]) *").expect("a valid pattern"));
    if text == "none" {
        return Some(None);
    }
    if text.is_empty() || !COMPONENT.replace_all(text, "").is_empty() {
        return None;
    }
    let parse_component = |captures: regex::Captures| {
        let unit_seconds = match &captures[2] {
            "x" => DEFAULT_TEST_TIMEOUT.as_secs_f64(),
            "d" => 86_400.0,
            "h" => 3_600.0,
            "m" => 60.0,
            "s" => 1.0,
            "ms" => 1e-3,
            _ => 1e-6,
        };
        Some(captures[1].parse::<f64>().ok()? * unit_seconds)
    };
    let seconds = COMPONENT.captures_iter(text).map(parse_component).sum::<Option<f64>>()?;
    Duration::try_from_secs_f64(seconds).ok().map(Some)
}

fn is_neutral_entry(key: &Yaml, value: &Yaml, is_tag_used: impl Fn(&str) -> bool) -> bool {
    let is_vm = |platform: &Yaml| platform.as_str() == Some("vm");
    // A selector such as `!slow` also matches tests without tags.
    let is_unused = |selector: &Yaml| {
        let is_name = |it: &str| it.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        selector.as_str().is_some_and(|tag| is_name(tag) && !is_tag_used(tag))
    };
    match key.as_str().unwrap_or_default() {
        "tags" => value.as_hash().map_or(value.is_null(), |tags| {
            tags.iter().all(|(selector, settings)| settings.is_null() || is_unused(selector))
        }),
        "timeout" => value.as_str().and_then(parse_timeout).is_some(),
        "platforms" => value.as_vec().is_some_and(|platforms| platforms.iter().all(is_vm)),
        "test_on" => is_vm(value),
        key => NEUTRAL_KEYS.contains(&key),
    }
}

pub fn find_global_config() -> Option<PathBuf> {
    match std::env::var_os("DART_TEST_CONFIG") {
        Some(path) => Some(PathBuf::from(path)),
        None if Os::CURRENT == Os::Windows => {
            std::env::var_os("LOCALAPPDATA").map(|data| Path::new(&data).join("DartTest.yaml"))
        }
        None => std::env::home_dir().map(|home| home.join(".dart_test.yaml")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_timeout_reads_factors_and_durations() {
        for (text, seconds) in [("2x", 60.0), ("1m 30s", 90.0), ("500ms", 0.5), ("1.5h", 5400.0)] {
            assert_eq!(parse_timeout(text), Some(Some(Duration::from_secs_f64(seconds))), "{text}");
        }
        assert_eq!(["none", "", "3"].map(parse_timeout), [Some(None), None, None]);
    }

    #[test]
    fn is_neutral_entry_rejects_settings_that_can_change_status() {
        for (entry, uses_tags, expected) in [
            ("tags: {slow: }", true, true),
            ("tags: {golden: {retry: 2}}", false, true),
            ("tags: {golden: {retry: 2}}", true, false),
            ("tags: {'!golden': {retry: 2}}", false, false),
            ("timeout: 2x", false, true),
            ("timeout: none", false, true),
            ("timeout: soon", false, false),
            ("platforms: [vm]", false, true),
            ("platforms: [vm, chrome]", false, false),
            ("presets: {ci: {retry: 2}}", false, true),
            ("add_presets: [ci]", false, false),
            ("include: base.yaml", false, false),
        ] {
            let documents = YamlLoader::load_from_str(entry).unwrap();
            let (key, value) = documents[0].as_hash().unwrap().front().unwrap();
            assert_eq!(is_neutral_entry(key, value, |_| uses_tags), expected, "{entry}");
        }
    }
}
