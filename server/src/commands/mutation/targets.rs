//! Pairs each selected file with its tests, as the engine's targets.

use std::collections::{BTreeMap, HashMap};

use crate::check::collect_syntax_errors;
use crate::engine::MutationTarget;
use crate::finding::{Code, Finding};
use crate::manifest::Gate;
use crate::mutation::Scope;
use crate::project::Package;
use crate::project::inputs::ImportClosure;

/// A file that exists and parses.
#[derive(Debug, Clone)]
pub struct RunnableGate {
    pub gate: String,
    pub tests: Vec<String>,
}

/// The findings that prevent a run, by gate path.
pub type BlockedGates = BTreeMap<String, Vec<Finding>>;

/// Unless `requires_tests`, a file without tests is runnable.
pub fn partition_gates(
    package: &Package,
    requires_tests: bool,
) -> (Vec<RunnableGate>, BlockedGates) {
    let (mut runnable, mut blocked) = (Vec::new(), BlockedGates::new());
    for Gate { path, .. } in package.gates.iter() {
        match validate_gate(package, path, requires_tests) {
            Ok(gate) => runnable.push(gate),
            Err(findings) => _ = blocked.insert(path.clone(), findings),
        }
    }
    (runnable, blocked)
}

fn validate_gate(
    package: &Package,
    gate: &str,
    requires_tests: bool,
) -> Result<RunnableGate, Vec<Finding>> {
    let tests = match package.find_runnable_tests(gate) {
        Err(finding)
            if finding.code == Code::TestMissing
                && !requires_tests
                && package.get_test_globs(gate).is_empty() =>
        {
            Vec::new()
        }
        result => result.map_err(|finding| vec![*finding])?,
    };
    let errors =
        package.read_source(gate).map_or_default(|source| collect_syntax_errors(gate, &source));
    if errors.is_empty() { Ok(RunnableGate { gate: gate.to_owned(), tests }) } else { Err(errors) }
}

pub fn create_targets(
    package: &Package,
    gates: Vec<RunnableGate>,
    scope: &Scope,
) -> Vec<MutationTarget> {
    let roots: Vec<_> = gates
        .iter()
        .map(|RunnableGate { gate, tests }| (gate.as_str(), tests.as_slice()))
        .collect();
    let closures = ImportClosure::from_gates(package, &roots);
    let indexes: HashMap<_, _> = package.gates.iter().map(|gate| &gate.path).zip(0..).collect();
    let create_target = |(RunnableGate { gate, tests }, closure)| MutationTarget {
        file_index: indexes.get(&gate).copied().unwrap_or_default(),
        base_text: scope.get_base_text(&gate).map(str::to_owned),
        gate,
        tests,
        closure,
        ignore_rules: package.manifest.settings.ignore_rules.clone(),
    };
    gates.into_iter().zip(closures).map(create_target).collect()
}
