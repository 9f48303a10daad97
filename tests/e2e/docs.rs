//! Checks that the documentation matches the code.

use dart_gates::finding::Code;
use regex::Regex;

use crate::support::{Project, get_repository_root};

fn read_page(path: &str) -> String {
    std::fs::read_to_string(get_repository_root().join(path)).unwrap()
}

fn find_captures(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern)
        .unwrap()
        .captures_iter(text)
        .map(|captures| captures[1].to_owned())
        .collect()
}

#[test]
fn every_rule_is_documented_with_example_and_fix() {
    let mut documented =
        find_captures(r"(?m)^\| `([a-z-]+)` \| .+ \| .+ \| .+ \|$", &read_page("docs/rules.md"));
    let mut codes: Vec<&str> = Code::ALL.iter().map(|code| code.name()).collect();
    documented.sort();
    codes.sort_unstable();
    assert_eq!(documented, codes);
}

#[test]
fn every_command_and_option_is_documented() {
    let (project, manual) = (Project::empty(), read_page("docs/commands.md"));
    let commands =
        find_captures(r"(?m)^  ([a-z][a-z-]+)  ", &project.run_batch(&["--help"]).stdout);
    assert!(commands.len() > 10);
    for command in commands {
        assert!(manual.contains(&format!("| `{command}")), "{command}");
        for option in find_captures(
            r"(?m)^ +(?:-\w, )?(--[a-z-]+)",
            &project.run_batch(&[&command, "--help"]).stdout,
        ) {
            assert!(manual.contains(&option) || option == "--version", "{command} {option}");
        }
    }
}

#[test]
fn example_manifest_is_valid_and_every_setting_is_documented() {
    let manual = read_page("docs/manifest.md");
    let example = &find_captures(r"(?s)```json\n(.*?)```", &manual)[0];
    assert_eq!(dart_gates::manifest::Manifest::parse(example).unwrap().collect_findings(), []);
    let schema: serde_json::Value = serde_json::from_str(dart_gates::manifest::SCHEMA).unwrap();
    for (section, node) in schema["properties"]["settings"]["properties"].as_object().unwrap() {
        let keys = node["properties"]
            .as_object()
            .map(|keys| keys.keys().map(|key| format!("{section}.{key}")).collect());
        for key in keys.unwrap_or(vec![section.clone()]) {
            assert!(manual.contains(&format!("`{key}`")), "{key}");
        }
    }
}

#[test]
fn every_relative_link_resolves_to_file() {
    let pages =
        get_repository_root().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    for file in pages
        .chain([get_repository_root().join("README.md")])
        .filter(|file| file.extension().is_some_and(|extension| extension == "md"))
    {
        for target in
            find_captures(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", &std::fs::read_to_string(&file).unwrap())
        {
            assert!(file.with_file_name(&target).exists(), "{}: {target}", file.display());
        }
    }
}
