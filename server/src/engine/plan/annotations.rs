//! The annotations of a test file that change how the test runner runs it.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use crate::dart::suite::list_suite_annotations;

/// The platforms on which a plain `dart test` or `flutter test` runs nothing.
const OTHER_PLATFORMS: &[&str] = &[
    "!vm",
    "browser",
    "js",
    "node",
    "chrome",
    "edge",
    "firefox",
    "safari",
    "dart2js",
    "dart2wasm",
];

#[derive(Debug, Default, PartialEq)]
pub struct SuiteAnnotations {
    /// The default timeout of a test. `None` for `Timeout.none`.
    pub test_timeout: Option<Duration>,
    pub retry_count: Option<u32>,
    /// The name of an annotation that the driver does not implement.
    pub unsupported: Option<String>,
    /// The test runner skips or omits the file without compiling it.
    pub is_never_loaded: bool,
}

impl SuiteAnnotations {
    /// `package_timeout` is the one in `dart_test.yaml`.
    pub fn parse(text: &str, package_timeout: Option<Duration>) -> Self {
        static ANNOTATION: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"@\s*(?:\w+\s*\.\s*)?(Timeout|Retry|Skip|OnPlatform|TestOn)\b")
                .expect("a valid pattern")
        });
        let mut result = Self { test_timeout: package_timeout, ..Self::default() };
        let annotations = ANNOTATION.is_match(text).then(|| list_suite_annotations(text));
        for annotation in annotations.into_iter().flatten() {
            let Some(captures) = ANNOTATION.captures(annotation) else { continue };
            let rest: String =
                annotation[captures.get_match().end()..].split_whitespace().collect();
            if result.apply_annotation(&captures[1], &rest.replace(",)", ")")).is_none() {
                result.unsupported = Some(captures[1].to_owned());
            }
        }
        result
    }

    /// `rest` is the text after `name`, without whitespace. `None` if the driver cannot apply it.
    fn apply_annotation(&mut self, name: &str, rest: &str) -> Option<()> {
        let (constructor, argument) =
            rest.strip_suffix(')').unwrap_or(rest).split_once('(').unwrap_or((rest, ""));
        match (name, constructor) {
            ("Timeout", ".none") => self.test_timeout = None,
            ("Timeout", ".factor") => {
                let seconds = self.test_timeout.map_or(0.0, |it| it.as_secs_f64());
                let timeout = Duration::try_from_secs_f64(seconds * argument.parse::<f64>().ok()?);
                self.test_timeout = self.test_timeout.and(Some(timeout.ok()?));
            }
            ("Timeout", "") => {
                self.test_timeout = self.test_timeout.and(Some(parse_duration(argument)?))
            }
            ("Retry", "") => self.retry_count = Some(argument.parse().ok()?),
            ("TestOn", "") => {
                let mut alternatives = argument.trim_matches(['\'', '"']).split("||");
                let is_other = |it: &str| it.split("&&").any(|it| OTHER_PLATFORMS.contains(&it));
                let is_never_loaded = !argument.contains(['(', '?']) && alternatives.all(is_other);
                self.is_never_loaded |= is_never_loaded;
                return (!is_never_loaded).then_some(());
            }
            _ => {
                self.is_never_loaded |= name == "Skip";
                return None;
            }
        }
        Some(())
    }
}

/// Parses `Duration(minutes:1,seconds:30)`.
fn parse_duration(expression: &str) -> Option<Duration> {
    let arguments = expression.trim_start_matches("const").strip_prefix("Duration(")?;
    let parse_argument = |argument: &str| {
        let (unit, count) = argument.split_once(':')?;
        let unit = match unit {
            "days" => Duration::from_hours(24),
            "hours" => Duration::from_hours(1),
            "minutes" => Duration::from_mins(1),
            "seconds" => Duration::from_secs(1),
            "milliseconds" => Duration::from_millis(1),
            _ => return None,
        };
        unit.checked_mul(count.parse().ok()?)
    };
    arguments.strip_suffix(')')?.split(',').map(parse_argument).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(annotations: &str) -> SuiteAnnotations {
        SuiteAnnotations::parse(&format!("{annotations} library;"), Some(Duration::from_secs(10)))
    }

    #[test]
    fn timeout_is_merged_with_package_timeout() {
        for (annotation, seconds) in [
            ("", Some(10)),
            ("@Timeout(const Duration(minutes: 1, seconds: 5,),)", Some(65)),
            ("@test.Timeout.factor(2.5)", Some(25)),
            ("@Timeout.none", None),
        ] {
            let expected = SuiteAnnotations {
                test_timeout: seconds.map(Duration::from_secs),
                ..SuiteAnnotations::default()
            };
            assert_eq!(parse(annotation), expected, "{annotation}");
        }
        assert_eq!(parse("@Retry(2)").retry_count, Some(2));
        assert_eq!(parse("@Timeout(limit)").unsupported.unwrap(), "Timeout");
        assert_eq!(parse("@OnPlatform({})").unsupported.unwrap(), "OnPlatform");
    }

    #[test]
    fn file_is_never_loaded_only_if_no_vm_matches() {
        for (annotation, expected) in [
            ("@Skip()", true),
            ("@TestOn('browser && !safari || !vm')", true),
            ("@TestOn('browser || vm')", false),
            ("@TestOn('!browser')", false),
            ("@TestOn('!(linux && js && posix)')", false),
        ] {
            assert_eq!(parse(annotation).is_never_loaded, expected, "{annotation}");
        }
    }
}
