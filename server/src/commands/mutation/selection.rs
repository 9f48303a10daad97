//! Selects files to mutate in place of the gates: by path, or by their changes.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Result, bail};
use indexmap::IndexSet;
use rayon::prelude::*;
use regex::Regex;

use super::test_files::{find_importing_tests, is_below};
use crate::dart::mutators::is_generated;
use crate::finding::UsageError;
use crate::fs::paths;
use crate::git::ChangeSet;
use crate::manifest::Gate;
use crate::mutation::Scope;
use crate::mutation::changed_lines::ChangedLines;
use crate::project::Package;
use crate::text::{Span, normalize_text, strip_bom};

pub const LIBRARY_DIRECTORY: &str = "lib";

/// The notices of build_runner, protoc, ffigen, intl and others.
static GENERATED_NOTICE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = "(?i)generated.*do not (edit|modify)|do not (edit|modify).*generated";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Selects `paths`, which are package-relative files and directories, in place of the gates. With
/// `changes`, selects only the files that have changed lines, and empty `paths` mean `lib/` and the
/// gates.
pub fn select_paths(
    package: &mut Package,
    paths: &[String],
    changes: Option<&ChangeSet>,
) -> Result<Scope> {
    let dart_files = package.list_dart_files();
    let list_directory = |directory: &str| {
        let files = dart_files.iter().filter(|file| is_below(file, directory));
        Vec::from_iter(files.filter(|file| is_handwritten_library(package, file)).cloned())
    };
    let mut files = IndexSet::new();
    if paths.is_empty() {
        files.extend(list_directory(LIBRARY_DIRECTORY));
        files.extend(package.gates.iter().map(|gate| gate.path.clone()));
    }
    for path in paths {
        if !package.to_absolute_path(path).is_dir() {
            files.insert(path.clone());
            continue;
        }
        let directory = if matches!(path.as_str(), "" | ".") { LIBRARY_DIRECTORY } else { path };
        let listed = list_directory(directory);
        if listed.is_empty() && changes.is_none() {
            let directory = package.to_absolute_path(directory);
            let directory = directory.display();
            bail!(UsageError(format!("{directory} has no Dart file but tests and generated ones")));
        }
        files.extend(listed);
    }
    let mut files = Vec::from_iter(files);
    let scope = match changes {
        None => Scope::Files,
        Some(changes) => {
            let base_texts = read_changed_files(package, &files, changes)?;
            files.retain(|file| base_texts.contains_key(file));
            Scope::Diff(base_texts)
        }
    };
    select_files(package, &files);
    Ok(scope)
}

/// A gate keeps its allowances and, if it has any, its tests. Any other file also gets every test
/// that imports it.
pub fn select_files(package: &mut Package, files: &[String]) {
    let create_target = |(index, path): (usize, &String)| match package.manifest.find_gate(path) {
        Some(gate) => Gate { index, ..gate.clone() },
        None => Gate {
            path: path.clone(),
            span: Span::from_line(1),
            index,
            decides: String::new(),
            test_globs: Vec::new(),
            allowances: Vec::new(),
        },
    };
    package.gates = files.iter().enumerate().map(create_target).collect();
    let needs_tests = |file: &&str| {
        package.manifest.find_gate(file).is_none() || package.find_tests(file).is_empty()
    };
    let files = Vec::from_iter(files.iter().map(String::as_str).filter(needs_tests));
    package.indirect_tests = find_importing_tests(package, &files).into();
}

/// A gate always counts.
fn is_handwritten_library(package: &Package, file: &str) -> bool {
    let has_generated_notice = || {
        let source = package.read_source(file).unwrap_or_default();
        let lines = strip_bom(&source.text).lines().map(str::trim).filter(|line| !line.is_empty());
        let header = lines.take_while(|line| line.starts_with("//"));
        GENERATED_NOTICE.is_match(&Vec::from_iter(header).join(" "))
    };
    package.manifest.find_gate(file).is_some()
        || !(is_generated(file) || file.ends_with("_test.dart") || has_generated_notice())
}

/// Maps each of `files` that has a changed line of code to its text at the merge base.
fn read_changed_files(
    package: &Package,
    files: &[String],
    changes: &ChangeSet,
) -> Result<BTreeMap<String, String>> {
    let resolve_path = |file: &String| paths::resolve_symlinks(&package.to_absolute_path(file));
    let (files, absolute_paths): (Vec<&String>, Vec<PathBuf>) = files
        .iter()
        .map(|file| (file, resolve_path(file)))
        .filter(|(_, path)| path.exists() && changes.has_changed(path))
        .unzip();
    let sources = Vec::from_iter(files.iter().map(|file| package.read_source(file).ok()));
    let base_texts = absolute_paths.par_iter().map(|path| changes.read_base_text(path));
    let mut base_texts: Vec<Option<String>> = base_texts.collect::<Result<_, _>>()?;

    let get_new_text = |index: usize| Some((index, sources[index].as_ref()?.text.as_str()));
    let new_files = (0..files.len()).filter(|&index| base_texts[index].is_none());
    let new_files = Vec::from_iter(new_files.filter_map(get_new_text));
    if !new_files.is_empty() {
        let deleted_texts = changes.read_deleted_dart_files()?;
        for (index, deleted_index) in match_renames(&new_files, &deleted_texts) {
            base_texts[index] = Some(deleted_texts[deleted_index].clone());
        }
    }
    let entries = files.into_par_iter().zip(sources).zip(base_texts);
    let changed = entries.filter_map(|((file, source), base_text)| {
        let base_text = normalize_text(&base_text.unwrap_or_default());
        // An unreadable file stays selected, so that the run reports it.
        let is_changed =
            source.is_none_or(|it| !ChangedLines::new(&base_text, &it.text).is_empty());
        is_changed.then(|| (file.clone(), base_text))
    });
    Ok(changed.collect())
}

/// Pairs the key of a new file with the index of a deleted one if they share half of their text, as
/// git does. Git itself detects no rename to an untracked file.
fn match_renames(new_files: &[(usize, &str)], deleted_texts: &[String]) -> Vec<(usize, usize)> {
    fn collect_lines(text: &str) -> (HashSet<&str>, usize) {
        let lines: HashSet<&str> = strip_bom(text).lines().collect();
        let size = lines.iter().map(|line| line.len()).sum();
        (lines, size)
    }
    let deleted_files = Vec::from_iter(deleted_texts.iter().map(|text| collect_lines(text)));
    let find_candidates = |&(key, text): &(usize, &str)| {
        let (lines, size) = collect_lines(text);
        let compare = |(index, (old_lines, old_size)): (usize, &(HashSet<&str>, usize))| {
            let shared_size: usize = lines.intersection(old_lines).map(|line| line.len()).sum();
            let similarity = (1000 * shared_size).checked_div(size.max(*old_size))?;
            (similarity >= 500).then_some((similarity, key, index))
        };
        Vec::from_iter(deleted_files.iter().enumerate().filter_map(compare))
    };
    let mut candidates: Vec<_> = new_files.par_iter().flat_map_iter(find_candidates).collect();
    candidates.sort_by_key(|&(similarity, ..)| std::cmp::Reverse(similarity));
    let (mut keys, mut indexes, mut renames) = (HashSet::new(), HashSet::new(), Vec::new());
    for (_, key, index) in candidates {
        if !indexes.contains(&index) && keys.insert(key) {
            indexes.insert(index);
            renames.push((key, index));
        }
    }
    renames
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::TestProject;

    /// Formats each selected file with its tests.
    fn list_selection(files: &str, paths: &[&str]) -> Vec<String> {
        let mut project = TestProject::new("", files);
        let package = &mut project.package;
        select_paths(package, &Vec::from_iter(paths.iter().map(|&it| it.into())), None).unwrap();
        let format_file = |file: &Gate| [vec![file.path.clone()], package.find_tests(&file.path)];
        package.gates.iter().map(|file| format_file(file).concat().join(" ")).collect()
    }

    #[test]
    fn directory_selects_handwritten_files_with_all_importing_tests() {
        let files = "=== lib/a.dart\nimport 'b.dart';\nimport 'tax.dart';\npart 'a.g.dart';\n\
            === lib/b.dart\nimport 'a.dart';\npart 'src/part.dart';\n\
            === lib/src/part.dart\npart of '../b.dart';\n=== lib/unused.dart\n=== lib/a.g.dart\n\
            === lib/a.pb.dart\n// Generated code.\n// Do not modify.\n=== library/other.dart\n\
            === test/a_test.dart\n=== test/deep/feature_test.dart\nimport '../helper.dart';\n\
            === test/helper.dart\nimport 'package:shop/b.dart';\n";
        let expected = [
            "lib/a.dart test/a_test.dart test/deep/feature_test.dart",
            "lib/b.dart test/deep/feature_test.dart",
            "lib/src/part.dart test/deep/feature_test.dart",
            "lib/tax.dart test/tax_test.dart",
            "lib/unused.dart",
        ];
        assert_eq!(list_selection(files, &["lib", "lib/b.dart"]), expected);
        assert_eq!(list_selection(files, &["lib/a.pb.dart"]), ["lib/a.pb.dart"]);
    }

    #[test]
    fn test_config_selects_test_files() {
        let tests = ["spec/x_spec.dart", "spec/x_test.dart", "test/x_spec.dart", "tool/check.dart"];
        let files =
            tests.map(|test| format!("=== {test}\nimport 'package:shop/a.dart';\n")).concat()
                + "=== lib/a.dart\n=== base.yaml\nfilename: '*_spec.dart'\npaths: [test]\n\
               === dart_test.yaml\ninclude: base.yaml\npaths: [spec/, tool/check.dart]\n";
        let expected = ["lib/a.dart spec/x_spec.dart tool/check.dart"];
        assert_eq!(list_selection(&files, &["lib/a.dart"]), expected);
    }

    #[test]
    fn selected_files_keep_allowances_and_ignore_entry_errors() {
        let allowance = json!({"mutator": "M", "original": "a", "replacement": "", "reason": "r"});
        let gates =
            json!([{"path": "a.dart", "equivalentMutants": [allowance]}, {"path": "b.dart"}]);
        let files = format!("=== test-gates.json\n{}", json!({"gates": gates}));
        let mut project = TestProject::new("", &files);
        select_files(&mut project.package, &["c.dart".into(), "a.dart".into()]);

        let targets = Scope::Files.list_report_files(&project.package);
        let allowance_counts: Vec<_> =
            targets.iter().map(|gate| (gate.path.as_str(), gate.allowances.len())).collect();
        assert_eq!(allowance_counts, [("c.dart", 0), ("a.dart", 1)]);
        assert_ne!(Scope::Gates.collect_manifest_findings(&project.package), []);
        assert_eq!(Scope::Files.collect_manifest_findings(&project.package), []);
    }
}
