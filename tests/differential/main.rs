//! Compares the default engine with plain `dart test` on generated packages. `docs/engine.md` lists
//! the environment variables.
#![cfg(unix)]

mod comparison;
mod generator;
mod oracle;
mod scenario;
mod summary;
#[allow(dead_code, unused_imports)]
#[path = "../e2e/support/mod.rs"]
mod support;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Mutex;

use generator::{Package, TWO_TEST_FILES_KIND};
use oracle::{Oracle, Status};
use scenario::{SCENARIOS, TEMPLATES_BY_KIND};
use summary::Summary;

/// The number of mutants that the quick slice compares in each package.
const QUICK_SAMPLE_SIZE: usize = 6;

#[test]
fn engine_agrees_with_dart_test() {
    if !support::has_dart() {
        return;
    }
    let seeds = parse_variable::<String>("DIFFERENTIAL_SEEDS").map(|text| parse_seeds(&text));
    let mutant_count = parse_variable("DIFFERENTIAL_MUTANTS");
    let is_quick_slice = seeds.is_none() && mutant_count.is_none();
    let summary = if is_quick_slice {
        compare_packages(select_quick_seeds().into_iter(), usize::MAX, QUICK_SAMPLE_SIZE)
    } else {
        let seeds = seeds.unwrap_or_else(|| vec![Range { start: 0, end: u64::MAX }]);
        compare_packages(
            seeds.into_iter().flatten(),
            mutant_count.unwrap_or(usize::MAX),
            usize::MAX,
        )
    };
    print_uncaptured(&format!("\ntotal: {summary}"));
    assert!(summary.disagreements.is_empty() && summary.errors.is_empty(), "see the summary above");
    assert!(summary.count_mutants() > 0, "no mutant was compared");
    if is_quick_slice {
        assert_eq!(summary.kinds, list_kinds());
        for strategy in ["isolate", "process"] {
            assert!(summary.counts_by_strategy.contains_key(strategy), "no {strategy} strategy");
        }
        for status in [Status::Killed, Status::Survived] {
            assert!(summary.counts_by_status.contains_key(&status), "no {status:?} mutant");
        }
    }
}

#[test]
fn every_scenario_passes_unmutated() {
    if support::has_dart() {
        let package = Package::from_scenarios(0, &SCENARIOS.iter().collect::<Vec<_>>());
        let mut oracle = Oracle::new(None);
        assert_eq!(oracle.run_tests(&package.files), Status::Survived, "{}", oracle.output);
    }
}

#[test]
fn seed_determines_package() {
    assert_eq!(Package::generate(1).files, Package::generate(1).files);
    assert_ne!(Package::generate(1).files, Package::generate(2).files);
}

/// Compares the packages of `seeds` concurrently, and starts none after `mutant_count` mutants.
fn compare_packages(
    seeds: impl Iterator<Item = u64> + Send,
    mutant_count: usize,
    sample_size: usize,
) -> Summary {
    let binary = parse_variable::<PathBuf>("DART_GATES_BINARY").unwrap_or(support::BINARY.into());
    let binary = std::path::absolute(binary).unwrap();
    // One more than the cores, because some mutants wait for a timer.
    let job_count = parse_variable("DIFFERENTIAL_JOBS")
        .unwrap_or_else(|| std::thread::available_parallelism().unwrap().get() + 1);
    let seeds = Mutex::new(seeds);
    let total = Mutex::new(Summary::default());
    let take_seed = || {
        let total = total.lock().unwrap();
        // An engine that reports nothing must not keep an unbounded seed range running.
        let is_broken = total.errors.len() > total.count_mutants() + job_count;
        let is_complete = total.count_mutants() >= mutant_count;
        if is_broken || is_complete { None } else { seeds.lock().unwrap().next() }
    };
    let run_worker = || {
        let mut oracle = None;
        while let Some(seed) = take_seed() {
            let oracle =
                oracle.get_or_insert_with(|| Oracle::new(parse_variable("DIFFERENTIAL_CACHE")));
            let package = Package::generate(seed);
            let summary = comparison::compare_package(&package, &binary, oracle, sample_size);
            print_uncaptured(&format!("seed {seed}: {summary}"));
            total.lock().unwrap().merge(summary);
        }
    };
    std::thread::scope(|scope| (0..job_count).for_each(|_| _ = scope.spawn(run_worker)));
    total.into_inner().unwrap()
}

fn list_kinds() -> BTreeSet<&'static str> {
    TEMPLATES_BY_KIND.iter().map(|(kind, _)| *kind).chain([TWO_TEST_FILES_KIND]).collect()
}

/// Greedily selects few fast packages that together contain every kind.
fn select_quick_seeds() -> Vec<u64> {
    let packages: Vec<_> =
        (0..500).map(Package::generate).filter(|package| !package.is_slow).collect();
    let mut missing_kinds = list_kinds();
    let mut seeds = Vec::new();
    while !missing_kinds.is_empty() {
        let count_new_kinds =
            |package: &Package| package.kinds.intersection(&missing_kinds).count();
        let package =
            packages.iter().min_by_key(|package| Reverse(count_new_kinds(package))).unwrap();
        assert!(count_new_kinds(package) > 0, "no fast package contains {missing_kinds:?}");
        missing_kinds = &missing_kinds - &package.kinds;
        seeds.push(package.seed);
    }
    seeds
}

/// Parses a list such as `3,10..20`.
fn parse_seeds(text: &str) -> Vec<Range<u64>> {
    let parse_range = |item: &str| match item.split_once("..") {
        Some((start, end)) => Some(start.parse().ok()?..end.parse().ok()?),
        None => item.parse().ok().map(|seed| seed..seed + 1),
    };
    let ranges: Option<_> = text.split(',').map(parse_range).collect();
    ranges.unwrap_or_else(|| panic!("DIFFERENTIAL_SEEDS is {text:?}: expected the form 3,10..20"))
}

fn parse_variable<T: FromStr<Err: std::fmt::Display>>(name: &str) -> Option<T> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|error| panic!("{name} is {text:?}: {error}")))
}

/// Writes to stderr directly, because the test harness captures `eprintln!`.
fn print_uncaptured(line: &str) {
    std::io::stderr().write_all(format!("{line}\n").as_bytes()).unwrap();
}
