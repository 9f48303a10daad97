//! The mutation-testing-elements report, as written by dart-gates and both tools named dart_mutant.

use indexmap::IndexMap;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};

use crate::dart::mutators;
use crate::text::{Position, Span, strip_bom};

const SCHEMA_VERSION: u32 = 2;
/// In the file's entry rather than in `config`, which dart_mutant rewrites.
const FAILURE_KEY: &str = "failure";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Report {
    /// All other top-level fields, preserved verbatim.
    #[serde(flatten)]
    pub header: Map<String, Value>,
    #[serde(default, deserialize_with = "deserialize_nullable")]
    pub files: IndexMap<String, FileReport>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FileReport {
    #[serde(flatten)]
    pub rest: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(default, deserialize_with = "deserialize_nullable")]
    pub mutants: Vec<ReportedMutant>,
}

impl FileReport {
    /// Why a later run on the same inputs could not test this file, if one could not.
    pub fn get_failure(&self) -> Option<&str> {
        self.rest.get(FAILURE_KEY)?.as_str()
    }

    pub fn set_failure(&mut self, reason: &str) {
        self.rest.insert(FAILURE_KEY.into(), reason.into());
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReportedMutant {
    #[serde(default, deserialize_with = "deserialize_lenient")]
    pub id: String,
    pub mutator_name: String,
    #[serde(default, deserialize_with = "deserialize_nullable")]
    pub replacement: String,
    pub status: Status,
    pub location: Location,
    #[serde(
        default,
        deserialize_with = "deserialize_lenient",
        skip_serializing_if = "Option::is_none"
    )]
    pub status_reason: Option<String>,
    #[serde(
        default,
        deserialize_with = "deserialize_lenient",
        skip_serializing_if = "Option::is_none"
    )]
    pub description: Option<String>,
    #[serde(
        default,
        deserialize_with = "deserialize_lenient",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub killed_by: Vec<String>,
    #[serde(
        default,
        deserialize_with = "deserialize_lenient",
        skip_serializing_if = "Option::is_none"
    )]
    pub covered_by: Option<Vec<String>>,
    /// dart-gates never sets this field or the next two, but `merge` preserves other tools' values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duration: Option<Box<Value>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub r#static: Option<Box<Value>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests_completed: Option<Box<Value>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Killed,
    Timeout,
    Survived,
    NoCoverage,
    CompileError,
    RuntimeError,
    Pending,
    /// Not run, because of the rule whose reason is the `statusReason`.
    Ignored,
    /// A status that the schema does not define.
    #[serde(untagged)]
    Other(String),
}

impl Status {
    pub fn is_survivor(&self) -> bool {
        matches!(self, Self::Survived | Self::NoCoverage)
    }

    pub fn is_not_evaluable(&self) -> bool {
        matches!(self, Self::CompileError | Self::RuntimeError)
    }
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Other(name) => f.write_str(name),
            known => write!(f, "{known:?}"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    pub start: Point,
    pub end: Point,
}

/// 1-based. A value below 1 is parsed as 0, which is never a valid position.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Point {
    #[serde(deserialize_with = "deserialize_integer")]
    pub line: usize,
    #[serde(deserialize_with = "deserialize_integer")]
    pub column: usize,
}

impl From<Span> for Location {
    fn from(span: Span) -> Self {
        let to_point = |Position { line, column }| Point { line, column };
        Self { start: to_point(span.start), end: to_point(span.end) }
    }
}

impl From<Location> for Span {
    fn from(location: Location) -> Self {
        let to_position = |Point { line, column }| Position { line, column };
        Self { start: to_position(location.start), end: to_position(location.end) }
    }
}

/// A test entry of the report's `testFiles`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReportedTest {
    pub id: String,
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<TestLocation>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct TestLocation {
    pub start: Point,
}

/// The engine's per-gate data other than mutants, stored in `config.gates`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct GateMetadata {
    /// Every test of the gate, with its file.
    pub tests: Vec<(String, ReportedTest)>,
    /// The ids of the tests that kill no mutant, or `None` if they were not computed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle_tests: Option<Vec<String>>,
    /// How the gate's tests ran, fastest strategy first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub strategies: Vec<ReportedStrategy>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReportedStrategy {
    /// `isolate`, `process` or `test-runner`.
    pub name: String,
    /// Why no faster strategy applies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Report {
    pub fn empty() -> Self {
        let header = json!({
            "schemaVersion": SCHEMA_VERSION.to_string(),
            "thresholds": {"high": 80, "low": 60},
            "framework": {"name": "dart-gates", "version": env!("CARGO_PKG_VERSION")},
            "config": {"mutatorsVersion": mutators::VERSION},
        });
        Self { header: header.as_object().cloned().unwrap_or_default(), files: IndexMap::new() }
    }

    pub fn parse(text: &str) -> Result<Self, serde_json::Error> {
        let report: Self = serde_json::from_str(strip_bom(text))?;
        // A later major version may change the meaning of existing fields.
        let version = report.header.get("schemaVersion").and_then(Value::as_str).unwrap_or("");
        match version.split('.').next().map(str::parse::<u32>) {
            Some(Ok(major)) if major > SCHEMA_VERSION => Err(Error::custom(format!(
                "`schemaVersion` is {version}, but dart-gates supports only 1 and {SCHEMA_VERSION}"
            ))),
            _ => Ok(report),
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a report is serializable") + "\n"
    }

    /// Returns `config[key]`, unless it is absent or `null`.
    pub fn get_config(&self, key: &str) -> Option<&Value> {
        self.header.get("config")?.get(key).filter(|value| !value.is_null())
    }

    pub fn get_config_mut(&mut self) -> &mut Map<String, Value> {
        let config = self.header.entry("config").or_insert(Value::Null);
        if !config.is_object() {
            *config = json!({});
        }
        config.as_object_mut().expect("`config` is an object")
    }

    /// The revision that the changed lines of this report are relative to.
    pub fn get_diff_revision(&self) -> Option<&str> {
        self.get_config("diffRevision")?.as_str()
    }

    pub fn set_diff_revision(&mut self, revision: &str) {
        self.get_config_mut().insert("diffRevision".into(), revision.into());
    }

    /// Nimblesite's tool writes `mutationScore` and no sources, and counts columns in bytes.
    pub fn is_nimblesite(&self) -> bool {
        self.header.contains_key("mutationScore")
            && self.files.values().all(|file| file.source.is_none())
    }

    pub fn get_metadata(&self, gate: &str) -> GateMetadata {
        let metadata = self.get_config("gates").and_then(|gates| gates.get(gate));
        metadata.and_then(|metadata| GateMetadata::deserialize(metadata).ok()).unwrap_or_default()
    }

    /// Replaces the file reports and metadata of `gates`, and lists their tests in `testFiles`.
    pub fn set_gates(
        &mut self,
        gates: impl IntoIterator<Item = (String, FileReport, GateMetadata)>,
    ) {
        let mut metadata_by_gate: IndexMap<String, GateMetadata> =
            self.files.keys().map(|gate| (gate.clone(), self.get_metadata(gate))).collect();
        for (gate, file, metadata) in gates {
            metadata_by_gate.insert(gate.clone(), metadata);
            self.files.insert(gate, file);
        }
        let mut test_files: IndexMap<&str, IndexMap<&str, &ReportedTest>> = IndexMap::new();
        for (file, test) in metadata_by_gate.values().flat_map(|metadata| &metadata.tests) {
            test_files.entry(file).or_default().insert(&test.id, test);
        }
        // Another tool's report has no metadata, and its `killedBy` ids refer to its own
        // `testFiles`.
        if !test_files.is_empty() || !self.header.contains_key("testFiles") {
            let to_test_file = |(file, tests): (&str, IndexMap<_, _>)| {
                (file.to_owned(), json!({"tests": tests.into_values().collect::<Vec<_>>()}))
            };
            self.header
                .insert("testFiles".into(), test_files.into_iter().map(to_test_file).collect());
        }
        self.get_config_mut().insert("gates".into(), json!(metadata_by_gate));
    }
}

fn deserialize_nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// Falls back to the default on a type mismatch. Only for fields that no result depends on.
fn deserialize_lenient<'de, D: Deserializer<'de>, T: serde::de::DeserializeOwned + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(serde_json::from_value(Value::deserialize(deserializer)?).unwrap_or_default())
}

fn deserialize_integer<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    let number = serde_json::Number::deserialize(deserializer)?.as_f64();
    let integer = number.filter(|number| number.fract() == 0.0).map(|number| number as usize);
    integer.ok_or_else(|| D::Error::custom("expected an integer"))
}
