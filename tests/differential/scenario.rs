//! Parses the templates in `scenarios/`, one file for each kind.
//!
//! A line `=== name weight [slow] [alone]` starts a scenario, and a line `--- section` starts one
//! of its sections: `gate`, `imports` and `declarations` (top level of the test file), `main` or `file <path>`.
//! `generator.rs` describes the placeholders.
//!
//! Every mutant of a scenario must have one status at any machine load: no timer ends near a
//! timeout, and no finite loop ends near the oracle's CPU-time limit.

use std::sync::LazyLock;

/// These scenarios target the engine's optimizations. They are selected by seed, not by weight.
pub const SHORTCUTS_KIND: &str = "shortcuts";

pub const TEMPLATES_BY_KIND: [(&str, &str); 8] = [
    ("shared state", include_str!("scenarios/shared_state.txt")),
    ("async", include_str!("scenarios/async.txt")),
    ("timers", include_str!("scenarios/timers.txt")),
    ("files", include_str!("scenarios/files.txt")),
    ("test loops", include_str!("scenarios/test_loops.txt")),
    ("gate loops", include_str!("scenarios/gate_loops.txt")),
    ("constants", include_str!("scenarios/constants.txt")),
    (SHORTCUTS_KIND, include_str!("scenarios/shortcuts.txt")),
];

pub static SCENARIOS: LazyLock<Vec<Scenario>> = LazyLock::new(|| {
    let parse_file = |(kind, text): (&'static str, &'static str)| {
        text.split("=== ").skip(1).map(move |template| Scenario::parse(kind, template))
    };
    TEMPLATES_BY_KIND.into_iter().flat_map(parse_file).collect()
});

pub struct Scenario {
    pub kind: &'static str,
    pub name: &'static str,
    /// The relative probability that a package contains the scenario.
    pub weight: usize,
    /// Whether one of its mutants takes 10 s or more in the oracle.
    pub is_slow: bool,
    /// Whether its package must have no other test.
    pub is_alone: bool,
    /// The header and the text of each section.
    pub sections: Vec<(&'static str, &'static str)>,
}

impl Scenario {
    fn parse(kind: &'static str, template: &'static str) -> Self {
        let mut parts = template.split("--- ");
        let header: Vec<_> = parts.next().unwrap().split_whitespace().collect();
        Self {
            kind,
            name: header[0],
            weight: header[1].parse().unwrap(),
            is_slow: header.contains(&"slow"),
            is_alone: header.contains(&"alone"),
            sections: parts.map(|section| section.split_once('\n').unwrap()).collect(),
        }
    }
}
