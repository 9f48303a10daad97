//! The `mutation` object of the JSON format. `docs/ci.md` describes it.

use serde::Serialize;
use serde_json::{Value, json};

use super::lazy_array::LazyArray;
use super::section::Section;
use crate::mutation::MutantCounts;
use crate::mutation::overview::{FileOverview, Overview, Survivor};
use crate::mutation::report::ReportedTest;
use crate::mutation::score::Score;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct MutationEntry<Survivors> {
    score: Option<Score>,
    totals: MutantCounts,
    files: Vec<Value>,
    weakest_functions: Vec<Value>,
    survivors: Survivors,
}

/// Covers all packages. `None` unless a mutation report was checked.
pub fn build_entry(sections: &[Section]) -> Option<impl Serialize> {
    let iter_overviews = move || {
        sections.iter().filter_map(|it| Some((it.get_package_name(), it.overview.as_ref()?)))
    };
    let iter_files = move || {
        iter_overviews().flat_map(|(name, it)| it.files.iter().map(move |file| (name, file)))
    };
    iter_overviews().next()?;
    let totals = MutantCounts::from_mutants(iter_files().flat_map(|(_, it)| &it.result.mutants));
    Some(MutationEntry {
        score: totals.compute_score(),
        totals,
        files: iter_files().map(convert_file).collect(),
        weakest_functions: iter_overviews().flat_map(convert_functions).collect(),
        survivors: LazyArray(move || {
            iter_files().flat_map(|(package, file)| {
                file.iter_survivors().map(move |it| convert_survivor(package, file, it))
            })
        }),
    })
}

fn convert_file((package, file): (&str, &FileOverview)) -> Value {
    let strategies = file.result.metadata.strategies.iter();
    let strategies = strategies.map(|it| json!({"name": it.name, "reason": it.reason}));
    json!({
        "package": package,
        "file": file.result.gate,
        "score": file.counts.compute_score(),
        "totals": file.counts,
        "strategies": Value::from_iter(strategies),
    })
}

fn convert_functions((package, overview): (&str, &Overview)) -> impl Iterator<Item = Value> {
    overview.list_weakest_functions().into_iter().map(move |function| {
        json!({
            "package": package,
            "file": function.file,
            "line": function.line,
            "declaration": function.declaration,
            "score": function.counts.compute_score(),
            "survivors": function.counts.survivors,
        })
    })
}

fn convert_survivor(package: &str, file: &FileOverview, survivor: Survivor) -> Value {
    let Survivor { mutant, declaration, covering_tests } = survivor;
    let convert_test = |(file, test): &(String, ReportedTest)| {
        let line = test.location.map(|location| location.start.line);
        json!({"id": test.id, "name": test.name, "file": file, "line": line})
    };
    json!({
        "id": mutant.reported.id,
        "status": mutant.reported.status,
        "package": package,
        "file": file.result.gate,
        "line": mutant.span.start.line,
        "column": mutant.span.start.column,
        "endLine": mutant.span.end.line,
        "endColumn": mutant.span.end.column,
        "declaration": declaration,
        "mutator": mutant.key.mutator,
        "original": file.result.text[mutant.range.clone()],
        "replacement": mutant.reported.replacement,
        "diff": file.format_diff(mutant),
        "coveredBy": Value::from_iter(covering_tests.into_iter().map(convert_test)),
    })
}
