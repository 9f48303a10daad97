//! Applies `settings.mutation.ignore` to the mutants of a run or of a report.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::ops::Range;

use indexmap::IndexMap;
use rayon::prelude::*;

use super::gate_result::GateResult;
use super::located::{LocatedMutant, locate_generated_mutants};
use super::report::{ReportedMutant, Status};
use crate::dart::Syntax;
use crate::dart::anchor::describe_range;
use crate::dart::call_sites::{CallSite, CallSites};
use crate::dart::mutators::MutantScan;
use crate::finding::{Code, Finding, Severity};
use crate::manifest::{self, IgnoreRule, NameGlob};
use crate::project::Package;
use crate::text::{collapse_whitespace, format_count};

/// The mutators that only remove the code in their range.
const REMOVAL_MUTATORS: [&str; 3] = ["RemoveCall", "BlockStatement", "VoidBody"];

/// Returns the first of `rules` that covers each of `mutants`, which are located in `text`.
pub fn find_covering_rules<'a>(
    rules: &'a [IgnoreRule],
    path: &str,
    text: &str,
    mutants: &[LocatedMutant],
) -> Vec<Option<&'a IgnoreRule>> {
    let rules = Vec::from_iter(rules.iter().filter(|rule| rule.applies_to_file(path)));
    let syntax = LazyCell::new(|| Some(Syntax::parse(text)).filter(|it| !it.is_too_deep()));
    let sites = LazyCell::new(|| syntax.as_ref().map_or_default(CallSites::from_syntax));
    let is_match = |globs: &[NameGlob], name: &str| globs.iter().any(|glob| glob.is_match(name));
    let mut covering_rules = vec![None; mutants.len()];
    for &rule in &rules {
        let mut arguments: Vec<&Range<usize>> = Vec::new();
        let mut statements = HashSet::new();
        if !rule.calls.is_empty() || !rule.throws.is_empty() {
            for (globs, sites) in [(&rule.calls, &sites.calls), (&rule.throws, &sites.throws)] {
                let matching = sites.iter().filter(|CallSite { name, .. }| is_match(globs, name));
                arguments.extend(matching.map(|site| &site.arguments));
            }
            // A block may mix the calls of several rules.
            let is_ignored = |name: &String| rules.iter().any(|it| is_match(&it.calls, name));
            for (range, names) in &sites.call_statements {
                if is_match(&rule.calls, &names[0]) && names.iter().all(is_ignored) {
                    statements.insert(range);
                }
            }
        }
        let selects_all_code =
            rule.calls.is_empty() && rule.throws.is_empty() && rule.declarations.is_empty();
        let is_in_declaration = |range: &Range<usize>| {
            !rule.declarations.is_empty()
                && syntax.as_ref().is_some_and(|syntax| {
                    is_match(&rule.declarations, &describe_range(syntax, range.clone()).declaration)
                })
        };
        for (LocatedMutant { range, key, .. }, slot) in mutants.iter().zip(&mut covering_rules) {
            if slot.is_none()
                && (rule.mutators.is_empty() || rule.mutators.contains(&key.mutator))
                && (selects_all_code
                    || arguments.iter().any(|it| it.start <= range.start && range.end <= it.end)
                    || (REMOVAL_MUTATORS.contains(&&*key.mutator) && statements.contains(range))
                    || is_in_declaration(range))
            {
                *slot = Some(rule);
            }
        }
    }
    covering_rules
}

pub fn mark_ignored(mutant: &mut ReportedMutant, rule: &IgnoreRule) {
    (mutant.status, mutant.status_reason) = (Status::Ignored, Some(rule.reason.clone()));
    (mutant.killed_by, mutant.covered_by) = (Vec::new(), None);
}

/// Gives the stored `mutants` the statuses that they would have after a run with `rules`. One that
/// no rule covers any longer becomes `Pending`.
pub(super) fn apply_rules(
    rules: &[IgnoreRule],
    path: &str,
    text: &str,
    mutants: &mut [LocatedMutant],
) {
    let covering_rules = find_covering_rules(rules, path, text, mutants);
    for (LocatedMutant { reported, .. }, rule) in mutants.iter_mut().zip(covering_rules) {
        match (rule, &reported.status) {
            (_, Status::Pending) => {}
            (Some(rule), _) => mark_ignored(reported, rule),
            (None, Status::Ignored) => {
                let reason = "it is `Ignored`, but no rule of `settings.mutation.ignore` covers it";
                (reported.status, reported.status_reason) = (Status::Pending, Some(reason.into()));
            }
            (None, _) => {}
        }
    }
}

/// Returns a line for each reason, with the number of mutants that are ignored for it.
pub fn format_ignored_counts(results: &[GateResult]) -> Vec<String> {
    let mut counts: IndexMap<&str, usize> = IndexMap::new();
    for LocatedMutant { reported, .. } in results.iter().flat_map(|result| &result.mutants) {
        if reported.status == Status::Ignored {
            *counts.entry(reported.status_reason.as_deref().unwrap_or_default()).or_default() += 1;
        }
    }
    let format_line = |(reason, count)| {
        format!("{} ignored: {}", format_count(count, "mutant"), collapse_whitespace(reason))
    };
    counts.into_iter().map(format_line).collect()
}

/// Warns of each rule that covers no mutant in `results`, in a gate or in `lib/`.
pub fn check_unused_rules<'a>(
    package: &Package,
    results: impl IntoIterator<Item = &'a GateResult>,
) -> Vec<Finding> {
    let settings = &package.manifest.settings;
    if settings.ignore_rules.is_empty() {
        return Vec::new();
    }
    let results = Vec::from_iter(results);
    let mut files = Vec::from_iter(package.manifest.gates.iter().map(|gate| gate.path.clone()));
    files.extend(package.list_dart_files().into_iter().filter(|file| file.starts_with("lib/")));
    let is_used = |rule: &IgnoreRule| {
        let covers_any = |path: &str, text: &str, mutants: &[LocatedMutant]| {
            let rules = std::slice::from_ref(rule);
            find_covering_rules(rules, path, text, mutants).iter().any(Option::is_some)
        };
        let covers_source = |path: &String| {
            let source = package.read_source(path).unwrap_or_default();
            let scan = MutantScan::new(&source.text, settings.operators);
            let mutants = scan.map_or_default(MutantScan::into_untyped_mutants);
            covers_any(path, &source.text, &locate_generated_mutants(path, &source.text, &mutants))
        };
        results.iter().any(|result| covers_any(&result.gate, &result.text, &result.mutants))
            || files.par_iter().any(|path| rule.applies_to_file(path) && covers_source(path))
    };
    let unused = settings.ignore_rules.iter().enumerate().filter(|(_, rule)| !is_used(rule));
    let create_warning = |(index, rule): (usize, &IgnoreRule)| {
        let message = format!(
            "settings.mutation.ignore[{index}] matches no mutant in lib/ or in a gate. Correct or \
             remove it: a name must match as a whole, as `log.*` and `*.info` match `log.info(…)`"
        );
        Finding::new(Code::IgnoreRuleUnused, manifest::FILE, message)
            .with_span(package.manifest.to_span(rule.range.clone()))
            .with_severity(Severity::Warning)
    };
    unused.map(create_warning).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::dart::mutators::Operators;
    use crate::manifest::Manifest;
    use crate::mutation::check_report;
    use crate::testing::{TestProject, summarize_findings};

    fn generate_mutants(text: &str) -> Vec<LocatedMutant> {
        let scan = MutantScan::new(text, Operators::Recommended).unwrap();
        locate_generated_mutants("lib/tax.dart", text, &scan.into_untyped_mutants())
    }

    /// The distinct originals of the mutants of `text` that `rule` covers.
    fn list_ignored_code(mut rule: Value, text: &str) -> Vec<String> {
        rule["reason"] = "r".into();
        let settings = Manifest::from_settings(&json!({"mutation": {"ignore": [rule]}})).settings;
        let mutants = generate_mutants(text);
        let rules = find_covering_rules(&settings.ignore_rules, "lib/tax.dart", text, &mutants);
        let ignored = mutants.iter().zip(rules).filter(|(_, rule)| rule.is_some());
        let originals = ignored.map(|(mutant, _)| mutant.key.original.clone());
        Vec::from_iter(std::collections::BTreeSet::from_iter(originals))
    }

    #[test]
    fn calls_cover_arguments_and_removal_but_no_surrounding_logic() {
        let text = "void f(a) async { if (a > 1) { log.info('b'); log.fine(a < 2); } \
                    if (a) { await log.flush(); save('c'); } catalog.info('d'); } \
                    void g() => log.flush(); bool? h() => log.isOn();";
        let expected = [
            "'b'",
            "2",
            "<",
            "await log.flush();",
            "log.fine(a < 2);",
            "log.flush()",
            "log.info('b');",
            "{ log.info('b'); log.fine(a < 2); }",
        ];
        assert_eq!(list_ignored_code(json!({"calls": ["log.*"]}), text), expected);
    }

    #[test]
    fn name_glob_matches_whole_names() {
        let text = "var a = [info('a'), log.info('b'), app.log.info('c'), a.catchError('d')];";
        for (glob, expected) in [
            ("info", &["'a'"][..]),
            ("*.info", &["'b'", "'c'"]),
            ("log.{info,fine}", &["'b'"]),
            ("log", &[]),
            ("*Error", &[]),
        ] {
            assert_eq!(list_ignored_code(json!({"calls": [glob]}), text), expected, "{glob}");
        }
    }

    #[test]
    fn throws_cover_only_arguments_of_thrown_values() {
        let text = "void f(a) { if (a) { throw ArgumentError.value('a'); } \
                    if (a) throw const FormatException('b'); a = StateError('c'); throw 'd'; }";
        assert_eq!(list_ignored_code(json!({"throws": ["*"]}), text), ["'a'", "'b'", "'d'"]);
        assert_eq!(list_ignored_code(json!({"throws": ["*Error"]}), text), ["'a'"]);
    }

    #[test]
    fn mutators_and_files_narrow_a_rule() {
        let text = "class A { toString() => a < 1 ? 'a' : b; c() => 'c'; }";
        let mut rule = json!({"mutators": ["StringLiteral"]});
        assert_eq!(list_ignored_code(rule.clone(), text), ["'a'", "'c'"]);
        rule["declarations"] = json!(["*.toString"]);
        rule["files"] = json!(["lib/"]);
        assert_eq!(list_ignored_code(rule.clone(), text), ["'a'"]);
        rule["files"] = json!(["lib/src"]);
        assert_eq!(list_ignored_code(rule, text), [""; 0]);
    }

    #[test]
    fn stored_statuses_follow_the_current_rules() {
        let text = "var a = [log('b'), c < d];\n";
        let check_status = |rules: Value, status: &str| {
            let mut mutants = json!(Vec::from_iter(
                generate_mutants(text).into_iter().map(|mutant| mutant.reported)
            ));
            for mutant in mutants.as_array_mut().unwrap() {
                let is_argument = mutant["mutatorName"] == "StringLiteral";
                mutant["status"] = if is_argument { status } else { "Killed" }.into();
            }
            let report = json!({"files": {"lib/tax.dart": {"mutants": mutants}}});
            let files = format!(
                "=== lib/tax.dart\n{text}=== lib/other.dart\nvar e = trace('f');\n=== r.json\n{report}"
            );
            let project =
                TestProject::new(&format!(r#""mutation": {{"ignore": {rules}}}"#), &files);
            let result = check_report(&project.package, "r.json", &Default::default()).result;
            (summarize_findings(&result.findings), result.notes)
        };
        let create_rules = |name: &str| json!([{"calls": [name], "reason": "Only a log"}]);
        for status in ["Ignored", "Survived"] {
            let expected_notes = vec!["1 mutant ignored: Only a log".to_owned()];
            assert_eq!(check_status(create_rules("log"), status), (vec![], expected_notes));
        }
        let not_evaluated = "mutant-not-evaluated lib/tax.dart:1";
        assert_eq!(check_status(json!([]), "Ignored").0, [not_evaluated]);
        assert_eq!(check_status(create_rules("trace"), "Ignored").0, [not_evaluated]);
        let unused = "ignore-rule-unused test-gates.json:1";
        assert_eq!(check_status(create_rules("lgo"), "Killed").0, [unused]);
    }
}
