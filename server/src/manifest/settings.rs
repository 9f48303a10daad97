//! Parses the `settings` object. Any error in it invalidates the manifest.

use std::ops::Range;
use std::sync::Arc;

use super::globs::PathGlob;
use super::ignore_rules::IgnoreRule;
use super::json::{Json, ManifestError};
use super::pattern::Pattern;
use super::setting::{ParseResult, Setting};
use crate::dart::mutators::Operators;

pub const DEFAULT_REPORT: &str = "reports/mutation/mutation.json";
const DEFAULT_HISTORY: &str = "perf-history.json";

#[derive(Debug, Clone)]
pub struct Settings {
    pub gate_extensions: Vec<String>,
    pub test_suffixes: Option<Vec<String>>,
    pub test_rewrites: Option<Vec<(Pattern, String)>>,
    pub impure_imports: Rules,
    pub exempt_imports: Vec<Pattern>,
    pub impure_names: Vec<BannedNames>,
    pub impure_paths: Rules,
    pub forbidden_source: Rules,
    /// URI prefixes, each with its package-relative replacement.
    pub import_aliases: Vec<(String, String)>,
    pub allowlist_mode: bool,
    pub allowed_imports: Vec<AllowedImport>,
    pub gate_command: Option<Vec<String>>,
    pub test_command: Option<Vec<String>>,
    pub probe_first_only: bool,
    pub tracefile: Option<String>,
    summary_exclude: Vec<Pattern>,
    pub floors: Vec<Floor>,
    pub max_timeouts: usize,
    pub operators: Operators,
    /// Whether the manifest sets `operators`, which is otherwise the default.
    pub has_explicit_operators: bool,
    pub ignore_rules: Arc<[IgnoreRule]>,
    pub report: String,
    pub perf_metrics: Vec<String>,
    pub perf_history: String,
    /// Every pattern in the settings, to check whether any exceeded a limit.
    pub(super) patterns: Vec<Pattern>,
}

#[derive(Debug, Clone)]
pub struct Rules {
    pub defaults: bool,
    pub added: Vec<Rule>,
}

#[derive(Debug, Clone)]
pub struct Rule {
    pub pattern: Pattern,
    pub reason: String,
}

#[derive(Debug, Clone)]
pub struct BannedNames {
    pub module: String,
    pub names: Vec<String>,
    pub reason: Option<String>,
}

#[derive(Debug, Clone)]
pub enum AllowedImport {
    Library { uri: String, names: Option<Vec<String>> },
    Pattern(Pattern),
}

/// The minimum line coverage of a directory, a file or a glob.
#[derive(Debug, Clone)]
pub struct Floor {
    pub path: String,
    pub files: PathGlob,
    pub percent: f64,
    /// The byte range of `percent` in the manifest.
    pub range: Range<usize>,
}

const SECTION_KEYS: &[&str] = &[
    "gateExtensions",
    "spec",
    "impureImports",
    "impureNamedImports",
    "impurePaths",
    "forbiddenSource",
    "importAliases",
    "imports",
    "gateCommand",
    "testCommand",
    "selfcheck",
    "lcov",
    "mutation",
    "stryker",
    "perf",
];

impl Settings {
    pub fn is_excluded_from_summary(&self, path: &str) -> bool {
        self.summary_exclude.iter().any(|pattern| pattern.is_match(path))
    }

    pub(super) fn parse(json: Option<&Json>, manifest_text: &str) -> ParseResult<Self> {
        let patterns = std::cell::RefCell::default();
        let root = Setting { json, name: "settings".into(), patterns: &patterns }
            .parse_object(SECTION_KEYS)?;
        let spec = root.get("spec").parse_object(&["suffixes", "rewrite"])?;
        let impure = root.get("impureImports").parse_object(&["defaults", "add", "allow"])?;
        let named_imports = root.get("impureNamedImports").parse_object(&["defaults", "add"])?;
        let imports = root.get("imports").parse_object(&["mode", "allow"])?;
        let selfcheck = root.get("selfcheck").parse_object(&["mode", "failurePattern"])?;
        let lcov = root.get("lcov").parse_object(&["file", "summaryExclude", "floors"])?;
        let mutation =
            root.get("mutation").parse_object(&["maxTimeouts", "operators", "ignore"])?;
        let stryker = root.get("stryker").parse_object(&["reportFile", "configFile"])?;
        let perf = root.get("perf").parse_object(&["metrics", "history"])?;

        // These three settings have no effect, but test_gates validates them.
        named_imports.get("defaults").parse_bool()?;
        stryker.get("configFile").parse_non_empty_string()?;
        let failure_pattern = selfcheck.get("failurePattern");
        if let Some(pattern) = failure_pattern.parse_non_empty_string()? {
            failure_pattern.compile_pattern(&pattern.replace("{gate}", "x"), "")?;
        }

        let parse_rule_section =
            |key| parse_rules(&root.get(key).parse_object(&["defaults", "add"])?);
        let operators = mutation
            .get("operators")
            .parse_with(r#""standard", "recommended" or "all""#, |json| {
                Operators::from_name(json.as_str()?)
            })?;
        Ok(Self {
            gate_extensions: parse_extensions(&root.get("gateExtensions"))?,
            test_suffixes: spec.get("suffixes").parse_array(Setting::parse_string_element)?,
            test_rewrites: spec.get("rewrite").ignore_null().parse_array(parse_rewrite)?,
            impure_imports: parse_rules(&impure)?,
            exempt_imports: impure
                .get("allow")
                .parse_array(Setting::parse_pattern)?
                .unwrap_or_default(),
            impure_names: named_imports
                .get("add")
                .ignore_null()
                .parse_array(parse_banned_names)?
                .unwrap_or_default(),
            impure_paths: parse_rule_section("impurePaths")?,
            forbidden_source: parse_rule_section("forbiddenSource")?,
            import_aliases: root
                .get("importAliases")
                .ignore_null()
                .parse_array(parse_alias)?
                .unwrap_or_default(),
            allowlist_mode: imports.get("mode").parse_binary_choice("blocklist", "allowlist")?,
            allowed_imports: imports
                .get("allow")
                .ignore_null()
                .parse_array(parse_allowed_import)?
                .unwrap_or_default(),
            gate_command: root.get("gateCommand").parse_string_array()?,
            test_command: root.get("testCommand").parse_string_array()?,
            probe_first_only: selfcheck.get("mode").parse_binary_choice("all", "first")?,
            tracefile: lcov.get("file").parse_non_empty_string()?,
            summary_exclude: lcov
                .get("summaryExclude")
                .parse_array(Setting::parse_pattern)?
                .unwrap_or_default(),
            floors: parse_floors(&lcov.get("floors"))?,
            max_timeouts: mutation
                .get("maxTimeouts")
                .parse_with("an integer of 0 or more", |json| json.to_integer(0))?
                .unwrap_or(0),
            operators: operators.unwrap_or_default(),
            has_explicit_operators: operators.is_some(),
            ignore_rules: mutation
                .get("ignore")
                .parse_array(|rule| IgnoreRule::parse(rule, manifest_text))?
                .unwrap_or_default()
                .into(),
            report: stryker
                .get("reportFile")
                .parse_non_empty_string()?
                .unwrap_or(DEFAULT_REPORT.into()),
            perf_metrics: perf.get("metrics").parse_string_array()?.unwrap_or_default(),
            perf_history: perf
                .get("history")
                .parse_non_empty_string()?
                .unwrap_or(DEFAULT_HISTORY.into()),
            patterns: patterns.take(),
        })
    }
}

fn parse_extensions(value: &Setting) -> ParseResult<Vec<String>> {
    let extensions = value.parse_string_array()?.unwrap_or(vec![".dart".into()]);
    if extensions.iter().all(|extension| extension.starts_with('.')) {
        return Ok(extensions);
    }
    Err(value.create_type_error("extensions that start with a dot, such as \".dart\""))
}

fn parse_rules(section: &Setting) -> ParseResult<Rules> {
    Ok(Rules {
        defaults: section.get("defaults").parse_bool()?.unwrap_or(true),
        added: section.get("add").ignore_null().parse_array(parse_rule)?.unwrap_or_default(),
    })
}

fn parse_rule(value: &Setting) -> ParseResult<Rule> {
    let (pattern, reason) = if value.is_string() {
        (value.parse_pattern()?, None)
    } else {
        let rule = value.parse_object(&["pattern", "flags", "reason"])?;
        (rule.parse_pattern_with_flags()?, rule.get("reason").parse_string()?)
    };
    Ok(Rule { reason: reason.unwrap_or_else(|| format!("matches {}", pattern.source)), pattern })
}

fn parse_rewrite(value: &Setting) -> ParseResult<(Pattern, String)> {
    let rewrite = value.parse_object(&["from", "to"])?;
    let from = rewrite.parse_required("from", Setting::parse_string)?;
    Ok((
        rewrite.get("from").compile_pattern(&from, "")?,
        rewrite.parse_required("to", Setting::parse_string)?,
    ))
}

fn parse_banned_names(value: &Setting) -> ParseResult<BannedNames> {
    let rule = value.parse_object(&["module", "names", "reason"])?;
    Ok(BannedNames {
        module: rule.parse_required("module", Setting::parse_non_empty_string)?,
        names: rule.parse_required("names", Setting::parse_string_array)?,
        reason: rule.get("reason").parse_string()?,
    })
}

fn parse_alias(value: &Setting) -> ParseResult<(String, String)> {
    let alias = value.parse_object(&["prefix", "target"])?;
    Ok((
        alias.parse_required("prefix", Setting::parse_non_empty_string)?,
        alias.parse_required("target", Setting::parse_string)?,
    ))
}

fn parse_allowed_import(value: &Setting) -> ParseResult<AllowedImport> {
    if value.is_string() {
        return Ok(AllowedImport::Library { uri: value.parse_string_element()?, names: None });
    }
    if value.get("pattern").json.is_some() {
        return Ok(AllowedImport::Pattern(
            value.parse_object(&["pattern", "flags"])?.parse_pattern_with_flags()?,
        ));
    }
    let entry = value.parse_object(&["module", "names"])?;
    let uri = entry.parse_required("module", Setting::parse_non_empty_string)?;
    Ok(AllowedImport::Library {
        uri,
        names: Some(entry.parse_required("names", Setting::parse_string_array)?),
    })
}

fn parse_floors(value: &Setting) -> ParseResult<Vec<Floor>> {
    let members = value.parse_with("an object such as {\"lib/domain\": 90}", Json::as_object)?;
    let mut floors: Vec<Floor> = Vec::new();
    for member in members.unwrap_or_default() {
        let percent = member.value.as_number().filter(|percent| (0.0..=100.0).contains(percent));
        let percent = percent
            .ok_or_else(|| member.value.create_error("a floor is a number from 0 to 100"))?;
        let files = PathGlob::new(&member.key).map_err(|reason| ManifestError {
            range: member.key_range.clone(),
            message: format!("in {}: {reason}", value.name),
        })?;
        floors.retain(|floor| floor.path != member.key);
        floors.push(Floor {
            path: member.key.clone(),
            files,
            percent,
            range: member.value.range.clone(),
        });
    }
    Ok(floors)
}
