//! Which tests of one test file hit which probes.

use std::collections::{HashMap, HashSet};

use crate::dart::schemata::Placement;

#[derive(Debug, Default)]
pub struct SuiteCoverage {
    /// The test indexes are sorted.
    tests_by_probe: HashMap<usize, Vec<usize>>,
    /// Hit by `main`, a `setUpAll` or a subprocess.
    probes_outside_tests: HashSet<usize>,
    /// False under the test runner, where constants stay `const`.
    observes_constants: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CoveringTests<'a> {
    Unknown,
    /// The mutant's code runs once for all tests, beginning with this one.
    From(usize),
    /// Empty if the mutant's code does not run.
    Some(&'a [usize]),
}

impl SuiteCoverage {
    /// Each hit is a probe, and the index of its test if one was running.
    pub fn new(
        hits: impl IntoIterator<Item = (usize, Option<usize>)>,
        observes_constants: bool,
    ) -> Self {
        let mut coverage = Self { observes_constants, ..Self::default() };
        for (probe, test) in hits {
            match test {
                Some(test) => coverage.tests_by_probe.entry(probe).or_default().push(test),
                None => _ = coverage.probes_outside_tests.insert(probe),
            }
        }
        for tests in coverage.tests_by_probe.values_mut() {
            tests.sort_unstable();
            tests.dedup();
        }
        coverage
    }

    /// `placement` has the program's probes.
    pub fn find_covering_tests(&self, placement: Placement) -> CoveringTests<'_> {
        let is_observed = self.observes_constants || !placement.is_constant;
        let Some(probe) = placement.coverage_probe.filter(|_| is_observed) else {
            return CoveringTests::Unknown;
        };
        match self.tests_by_probe.get(&probe).map_or(&[][..], Vec::as_slice) {
            _ if self.probes_outside_tests.contains(&probe) => CoveringTests::From(0),
            [first, ..] if placement.is_static => CoveringTests::From(*first),
            tests => CoveringTests::Some(tests),
        }
    }

    /// How often tests hit one of `probes`.
    pub fn count_hits(&self, probes: std::ops::Range<usize>) -> usize {
        probes.filter_map(|probe| self.tests_by_probe.get(&probe)).map(Vec::len).sum()
    }
}
