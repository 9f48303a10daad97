use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::finding::AllowanceList::EquivalentMutants;
use crate::finding::{MutantKey, MutantSubject};
use crate::testing::create_seeded_config;
use crate::text::apply_edits;

fn get_parse_error(text: &str) -> (usize, String) {
    let finding = Manifest::parse(text).unwrap_err();
    (finding.get_line().unwrap(), finding.message)
}

#[test]
fn unknown_key_error_has_line_and_suggestion() {
    let (line, message) = get_parse_error("{\"gates\": [],\n\"settings\": {\n\"gateComand\": []}}");
    assert_eq!(line, 3);
    assert!(message.contains("Did you mean \"gateCommand\"?"), "{message}");
}

#[test]
fn syntax_error_has_line_and_cause() {
    let deep = format!("\n{}", "[".repeat(200_000));
    for (text, expected) in [
        ("{\n// note\n\"gates\": []}", "comments are not allowed"),
        ("{\"gates\": [\n1,]}", "a trailing comma is not allowed"),
        ("\u{feff}{\r\n\"gates\": [é]}", "expected value"),
        (&deep, "deeper than the limit"),
    ] {
        let (line, message) = get_parse_error(text);
        assert!(line == 2 && message.contains(expected), "{line}: {message}");
    }
}

#[test]
fn syntax_error_spans_one_character() {
    let get_columns = |text: &str| {
        let span = Manifest::parse(text).unwrap_err().span.unwrap();
        span.start.column..span.end.column
    };
    assert_eq!(get_columns("\u{feff}{\"gates\": [x, 1]}"), 12..13);
    assert_eq!(get_columns("  {\"settings\": {}}"), 3..4);
    assert_eq!(get_parse_error(" ").1, "not valid JSON: the file is empty");
}

#[test]
fn last_duplicate_floor_overrides_earlier_one() {
    let text = r#"{"gates": [], "settings": {"lcov": {"floors": {"a": 1, "b": 2, "a": 3}}}}"#;
    let floors = Manifest::parse(text).unwrap().settings.floors;
    let floors: Vec<_> = floors.iter().map(|floor| (floor.path.as_str(), floor.percent)).collect();
    assert_eq!(floors, [("b", 2.0), ("a", 3.0)]);
}

#[test]
fn from_settings_has_no_findings() {
    assert_eq!(Manifest::from_settings(&json!({})).collect_findings(), []);
}

#[test]
fn each_entry_error_has_its_line() {
    let text = r#"{"gates": [
        7,
        {"path": "a.dart", "decides": "x", "equivalentMutants": [
          {"mutator": "M", "original": "a", "replacement": "", "reason": " "},
          {"mutator": "M", "original": "a\n b", "replacement": "", "reason": "r", "occurrence": 2.0}
        ]}],
        "candidates": [{"path": "a.dart", "decides": "x", "blocker": "y"}]}"#;
    let manifest = Manifest::parse(text).unwrap();
    let lines: Vec<_> = manifest.collect_findings().iter().filter_map(Finding::get_line).collect();
    assert_eq!(lines, [2, 3, 4, 7]);
    let [allowance] = manifest.gates[0].allowances.as_slice() else { panic!("one is well-formed") };
    assert_eq!((allowance.index, allowance.occurrence), (1, Some(2)));
    assert_eq!(allowance.key.original, "a b");
}

/// Generates values that match the schema `node`. Together they use every key and every `anyOf`
/// alternative.
fn generate_examples(node: &Value, root: &Value) -> Vec<Value> {
    if let Some(reference) = node["$ref"].as_str() {
        return generate_examples(root.pointer(&reference[1..]).unwrap(), root);
    }
    if let Some(forms) = node["anyOf"].as_array() {
        return forms.iter().flat_map(|form| generate_examples(form, root)).collect();
    }
    if let Some(values) = node["enum"].as_array() {
        return values.clone();
    }
    if let Some(properties) = node["properties"].as_object() {
        let get_first_example = |node| generate_examples(node, root).swap_remove(0);
        let base: Value =
            properties.iter().map(|(key, node)| (key, get_first_example(node))).collect();
        let vary_property = |(key, node): (&String, &Value)| {
            assert!(node["description"].is_string(), "{key} has no description");
            let with_example = |example| {
                let mut object = base.clone();
                object[key] = example;
                object
            };
            generate_examples(node, root).into_iter().map(with_example).collect::<Vec<_>>()
        };
        return properties.iter().flat_map(vary_property).collect();
    }
    let list = || generate_examples(&node["items"], root).into_iter().map(|item| json!([item]));
    match node["type"].as_str() {
        Some("array") => list().collect(),
        None if node["type"].is_array() => list().chain([Value::Null]).collect(),
        Some("boolean") => vec![true.into()],
        Some("integer") => vec![1.into()],
        Some("object") => vec![json!({"lib": 90})],
        _ if node["pattern"] == "^[imsug]*$" => vec!["i".into()],
        _ => vec![format!(".{}", node["description"].to_string().len()).into()],
    }
}

fn collect_pointers(value: &Value, pointer: String, pointers: &mut Vec<String>) {
    match value {
        Value::Object(map) => {
            for (key, member) in map {
                collect_pointers(member, format!("{pointer}/{key}"), pointers);
            }
        }
        Value::Array(list) if !list.is_empty() => {
            collect_pointers(&list[0], format!("{pointer}/0"), pointers)
        }
        _ => {}
    }
    pointers.push(pointer);
}

fn validate_manifest(manifest: &Value) -> Vec<Finding> {
    Manifest::parse(&manifest.to_string())
        .map_or_else(|finding| vec![*finding], |m| m.collect_findings())
}

#[test]
fn schema_and_parser_agree() {
    let schema: Value = serde_json::from_str(SCHEMA).unwrap();
    let validator = jsonschema::validator_for(&schema).unwrap();
    let mut visited = std::collections::HashSet::new();
    for example in generate_examples(&schema, &schema) {
        assert!(validator.is_valid(&example), "{example}");
        assert_eq!(validate_manifest(&example), [], "{example}");
        let mut pointers = Vec::new();
        collect_pointers(&example, String::new(), &mut pointers);
        for pointer in pointers {
            let original = example.pointer(&pointer).unwrap();
            if !visited.insert((pointer.clone(), original.to_string())) {
                continue;
            }
            let mut invalid_values = vec![json!(null), json!(-1), json!(""), json!([]), json!({})];
            for key in original.as_object().into_iter().flat_map(|object| object.keys()) {
                invalid_values.push(original.clone());
                invalid_values.last_mut().unwrap().as_object_mut().unwrap().remove(key);
            }
            for value in invalid_values {
                let mut changed = example.clone();
                *changed.pointer_mut(&pointer).unwrap() = value.clone();
                let is_accepted = validate_manifest(&changed).is_empty();
                assert_eq!(validator.is_valid(&changed), is_accepted, "{pointer} = {value}");
            }
            // The known keys in the parser's unknown-key error must equal the schema's.
            let mut changed = example.clone();
            if let Some(object) = changed.pointer_mut(&pointer).unwrap().as_object_mut() {
                let mut keys: Vec<String> = object.keys().cloned().collect();
                object.insert("zzz".into(), 1.into());
                let findings = validate_manifest(&changed);
                assert_eq!(validator.is_valid(&changed), findings.is_empty(), "{pointer}");
                if let Some(finding) = findings.first() {
                    let known_keys = finding.message.split("Known keys: ").nth(1).unwrap();
                    let mut known_keys: Vec<&str> = known_keys.split(", ").collect();
                    known_keys.sort_unstable();
                    keys.sort();
                    assert_eq!(keys, known_keys);
                }
            }
        }
    }
    assert!(visited.len() > 80);
}

fn add_sample_allowance(text: &str) -> String {
    let entry = json!({"mutator": "M", "reason": ""});
    let edit = Manifest::parse(text).unwrap().add_allowance("a.dart", EquivalentMutants, entry);
    apply_edits(text, vec![edit.unwrap()])
}

#[test]
fn added_allowance_follows_indentation_and_line_endings() {
    let before = "\u{feff}{\r\n\t\"gates\": [\r\n\t\t{\r\n\t\t\t\"path\": \"a.dart\"";
    let after = "\r\n\t\t}\r\n\t]\r\n}";
    let added = ",\r\n\t\t\t\"equivalentMutants\": [\r\n\t\t\t\t{\r\n\t\t\t\t\t\"mutator\": \"M\",\
                 \r\n\t\t\t\t\t\"reason\": \"\"\r\n\t\t\t\t}\r\n\t\t\t]";
    assert_eq!(
        add_sample_allowance(&format!("{before}{after}")),
        format!("{before}{added}{after}")
    );
    assert_eq!(
        add_sample_allowance(r#"{"gates": [{"path": "a.dart", "equivalentMutants": [1]}]}"#),
        r#"{"gates": [{"path": "a.dart", "equivalentMutants": [1, {"mutator":"M","reason":""}]}]}"#
    );
}

#[test]
fn empty_array_expands_only_in_indented_manifest() {
    let add_gate = |text: &str| {
        apply_edits(
            text,
            vec![Manifest::parse(text).unwrap().add_entry("gates", 1.into()).unwrap()],
        )
    };
    assert_eq!(add_gate(r#"{"gates": []}"#), r#"{"gates": [1]}"#);
    assert_eq!(add_gate("{\n  \"gates\": []\n}"), "{\n  \"gates\": [\n    1\n  ]\n}");
}

#[test]
fn allow_mutant_fills_in_blank_reason() {
    let key = MutantKey::new("M", "+", "-");
    let mutant = MutantSubject {
        key,
        handle: String::new(),
        anchor: Default::default(),
        list: EquivalentMutants,
    };
    let text = |reason| {
        let entries = json!([{"reason": "of another mutant"}, mutant.to_allowance_json(reason)]);
        json!({"gates": [{"path": "a.dart", "equivalentMutants": entries}]}).to_string()
    };
    let edit = Manifest::parse(&text("")).unwrap().allow_mutant("a.dart", &mutant, "same").unwrap();
    assert_eq!(apply_edits(&text(""), vec![edit]), text("same"));
}

#[test]
fn rename_path_matches_whole_segments_only() {
    let text = r#"{"gates": [{"path": "lib/a/x.dart"}, {"path": "lib/ab.dart"}]}"#;
    let edits = Manifest::parse(text).unwrap().rename_path("lib/a", "lib/c");
    assert_eq!(apply_edits(text, edits), text.replace("lib/a/", "lib/c/"));
}

proptest! {
    #![proptest_config(create_seeded_config(64))]

    #[test]
    fn arbitrary_edit_sequence_produces_expected_json(
        whitespace in prop::collection::vec("( |\t|\n|\r\n){0,3}", 13),
        steps in prop::collection::vec((0..3, any::<String>()), 1..6),
    ) {
        let tokens = r#"{ "gates" : [ { "path" : "a.dart" ,"equivalentMutants":[ ] } ] }"#;
        let mut text: String = tokens.split(' ').zip(&whitespace).flat_map(|(t, separator)| [t, separator]).collect();
        let (mut allowed, mut exempt_count) = (Vec::new(), 0);
        for (step, argument) in steps {
            let manifest = Manifest::parse(&text).unwrap();
            let edit = match step {
                0 => {
                    exempt_count += 1;
                    manifest.allow_import(&argument)
                }
                1 if !allowed.is_empty() => {
                    let index = argument.len() % allowed.len();
                    allowed.remove(index);
                    manifest.remove_allowance("a.dart", EquivalentMutants, index)
                }
                _ => {
                    allowed.push(json!({"reason": argument}));
                    manifest.add_allowance("a.dart", EquivalentMutants, json!({"reason": argument}))
                }
            };
            text = apply_edits(&text, vec![edit.unwrap()]);
        }
        let result: Value = serde_json::from_str(&text).unwrap();
        prop_assert_eq!(&result["gates"][0]["equivalentMutants"], &json!(allowed));
        prop_assert_eq!(Manifest::parse(&text).unwrap().settings.exempt_imports.len(), exempt_count);
    }
}
