//! Builds a package from a seed by combining scenarios and expanding their placeholders.
//!
//! | Placeholder | Expansion |
//! |---|---|
//! | `{{x \| y}}` | One of the alternatives |
//! | `@f` | A random `int` function of the gate, which scenarios may share |
//! | `@a`, `@b` | Random positive integers |
//! | `@fa`, `@fb` | The values of `@f` for them |
//! | `@equals(` | A strong or weak matcher that accepts its argument |
//! | `@timeout` | A `timeout:` argument of 2 s, unless `dart_test.yaml` sets it |

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use fastrand::Rng;
use regex::{Captures, Regex};
use serde_json::json;

use crate::scenario::{SCENARIOS, SHORTCUTS_KIND, Scenario};

pub const GATE: &str = "lib/tax.dart";
pub const TWO_TEST_FILES_KIND: &str = "two test files";
const TEST_FILES: [&str; 2] = ["test/tax_test.dart", "test/tax_rules_test.dart"];

/// From this seed on, every other package has scenarios of [`SHORTCUTS_KIND`].
const FIRST_SHORTCUT_SEED: u64 = 42;

/// A CPU-bound test that calls no gate function, so that test selection saves time.
const SLOW_TEST: &str = "test('slow', () => List.generate(200000, (i) => '$i').toSet(), \
                         timeout: Timeout(Duration(seconds: 60)));\n";

const MATCHERS: [&str; 6] = [
    "equals(",
    "equals(",
    "equals(",
    "greaterThanOrEqualTo(",
    "lessThanOrEqualTo(",
    "anyOf(anything, ",
];

/// File contents by path, relative to the package root.
pub type Files = BTreeMap<String, String>;

pub struct Package {
    pub seed: u64,
    pub scenario_names: Vec<&'static str>,
    pub kinds: BTreeSet<&'static str>,
    /// Whether it has a slow scenario or may need the test-runner strategy.
    pub is_slow: bool,
    pub files: Files,
}

impl Package {
    pub fn generate(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut candidates: Vec<_> = SCENARIOS
            .iter()
            .flat_map(|scenario| std::iter::repeat_n(scenario, scenario.weight))
            .collect();
        let mut scenarios = Vec::new();
        for _ in 0..rng.usize(2..=4) {
            let scenario = *rng.choice(&candidates).unwrap();
            if scenario.is_alone {
                return Self::from_scenarios(seed, &[scenario]);
            }
            candidates.retain(|candidate| candidate.name != scenario.name);
            scenarios.push(scenario);
        }
        if seed >= FIRST_SHORTCUT_SEED && seed.is_multiple_of(2) {
            let shortcuts = SCENARIOS.iter().filter(|scenario| scenario.kind == SHORTCUTS_KIND);
            scenarios.truncate(1);
            scenarios.extend(rng.choose_multiple(shortcuts, 2));
        }
        Self::from_scenarios(seed, &scenarios)
    }

    pub fn from_scenarios(seed: u64, scenarios: &[&'static Scenario]) -> Self {
        // Inverted, so that the values are independent of those that selected the scenarios.
        let mut rng = Rng::with_seed(!seed);
        let has_timeout_file = rng.u8(..4) == 0;
        let test_file_count = if scenarios.len() > 1 && rng.u8(..4) == 0 { 2 } else { 1 };
        let mut kinds: BTreeSet<_> = scenarios.iter().map(|scenario| scenario.kind).collect();
        let mut files = Files::new();
        let mut gate = String::new();
        let mut test_files = vec![TestFile::default(); test_file_count];
        let mut functions: Vec<GateFunction> = Vec::new();

        for (index, scenario) in scenarios.iter().enumerate() {
            let uses_function = scenario.sections.iter().any(|(_, text)| text.contains("@f"));
            if uses_function && (functions.is_empty() || rng.bool()) {
                let function = GateFunction::generate(format!("compute{index}"), &mut rng);
                gate += &function.source;
                functions.push(function);
            }
            let placeholders = Placeholders {
                function: functions.last(),
                inputs: [rng.i64(1..=9), rng.i64(1..=9)],
                has_timeout_file,
            };
            let test_file = &mut test_files[index % test_file_count];
            for &(header, template) in &scenario.sections {
                let text = placeholders.expand(template.trim_end(), &mut rng) + "\n";
                match header {
                    "gate" => gate += &format!("{text}\n"),
                    "imports" => test_file.declarations.insert_str(0, &text),
                    "declarations" => test_file.declarations += &text,
                    "main" => {
                        test_file.main += &format!("group('{}', () {{\n{text}}});\n", scenario.name)
                    }
                    _ => _ = files.insert(header.strip_prefix("file ").unwrap().to_owned(), text),
                }
            }
        }

        if !scenarios[0].is_alone && rng.bool() {
            test_files[0].main.insert_str(0, SLOW_TEST);
        }
        if has_timeout_file {
            files.insert("dart_test.yaml".into(), "timeout: 2s\n".into());
        }
        if test_file_count == 2 {
            kinds.insert(TWO_TEST_FILES_KIND);
        }
        files.insert(GATE.into(), add_sdk_imports(&gate));
        for (path, test_file) in TEST_FILES.iter().zip(&test_files) {
            files.insert(path.to_string(), test_file.format_source());
        }
        let manifest = json!({
            "gates": [{"path": GATE, "decides": "tax", "impact": "fines"}],
            "settings": {"spec": {"suffixes": ["_test.dart", "_rules_test.dart"]}},
        });
        files.insert("test-gates.json".into(), format!("{manifest:#}\n"));
        Self {
            seed,
            scenario_names: scenarios.iter().map(|scenario| scenario.name).collect(),
            is_slow: scenarios.iter().any(|scenario| scenario.is_slow) || has_timeout_file,
            kinds,
            files,
        }
    }
}

#[derive(Clone, Default)]
struct TestFile {
    declarations: String,
    main: String,
}

impl TestFile {
    fn format_source(&self) -> String {
        let Self { declarations, main } = self;
        add_sdk_imports(&format!(
            "import 'package:shop/tax.dart';\nimport 'package:test/test.dart';\n\n\
             {declarations}\nvoid main() {{\n{main}}}\n"
        ))
    }
}

/// Imports only the SDK libraries that `source` uses, because imports select the execution strategy.
fn add_sdk_imports(source: &str) -> String {
    let libraries = [
        ("async", &["Completer", "Timer", "StreamController"][..]),
        ("io", &["File", "Process", "Directory"]),
    ];
    let imports: String = libraries
        .iter()
        .filter(|(_, class_names)| class_names.iter().any(|name| source.contains(name)))
        .map(|(library, _)| format!("import 'dart:{library}';\n"))
        .collect();
    imports + source
}

/// A pure Dart function whose result is positive for a positive argument, and its Rust equivalent.
struct GateFunction {
    name: String,
    source: String,
    evaluate: Box<dyn Fn(i64) -> i64>,
}

impl GateFunction {
    fn generate(name: String, rng: &mut Rng) -> Self {
        let (limit, step) = (rng.i64(2..=8), rng.i64(2..=5));
        let (body, evaluate): (_, Box<dyn Fn(i64) -> i64>) = match rng.u8(..5) {
            0 => (format!("=> x * {step} + {limit};"), Box::new(move |x| x * step + limit)),
            1 => (
                format!("=> x >= {limit} ? x - 1 : x * {step};"),
                Box::new(move |x| if x >= limit { x - 1 } else { x * step }),
            ),
            2 => (
                format!("{{\n  if (x > {limit} && x.isEven) return {step};\n  return x + 1;\n}}"),
                Box::new(move |x| if x > limit && x % 2 == 0 { step } else { x + 1 }),
            ),
            3 => (
                format!("{{\n  if (x < {limit} || x == 9) x += {step};\n  return x;\n}}"),
                Box::new(move |x| if x < limit || x == 9 { x + step } else { x }),
            ),
            _ => (
                format!("=> switch (x) {{ < {limit} => {step}, _ => x % {step} + 1 }};"),
                Box::new(move |x| if x < limit { step } else { x % step + 1 }),
            ),
        };
        Self { source: format!("int {name}(int x) {body}\n\n"), name, evaluate }
    }
}

/// The values that the sections of one scenario share.
struct Placeholders<'a> {
    function: Option<&'a GateFunction>,
    inputs: [i64; 2],
    has_timeout_file: bool,
}

impl Placeholders<'_> {
    fn expand(&self, template: &str, rng: &mut Rng) -> String {
        static ALTERNATIVES: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\{\{(.*?)\}\}").unwrap());
        static PLACEHOLDER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"@(equals\(|\w+)").unwrap());
        let text = ALTERNATIVES.replace_all(template, |captures: &Captures| {
            rng.choice(captures[1].split(" | ").collect::<Vec<_>>()).unwrap().to_owned()
        });
        let [a, b] = self.inputs;
        let expand_placeholder = |captures: &Captures| match &captures[1] {
            "a" => a.to_string(),
            "b" => b.to_string(),
            "f" => self.function.unwrap().name.clone(),
            "fa" => (self.function.unwrap().evaluate)(a).to_string(),
            "fb" => (self.function.unwrap().evaluate)(b).to_string(),
            "equals(" => rng.choice(MATCHERS).unwrap().to_owned(),
            "timeout" if self.has_timeout_file => String::new(),
            "timeout" => ", timeout: Timeout(Duration(seconds: 2))".to_owned(),
            name => panic!("unknown placeholder @{name} in:\n{template}"),
        };
        PLACEHOLDER.replace_all(&text, expand_placeholder).into_owned()
    }
}
