//! Attributes the errors of a compilation to mutants or to unmutated code.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, bail};

use super::batch::MutantBatch;
use super::entry_point::ENTRY_POINT;
use super::file_copies::parse_copy_path;
use super::frontend_server::CompileError;
use crate::dart::schemata::{ErrorOrigin, InstrumentedSource};
use crate::engine::fallback::FallbackReason;
use crate::engine::state::{MutantId, RunState};
use crate::text::LineIndex;

#[derive(Default)]
pub struct Diagnosis<'e> {
    /// Each with its first error. `None` if only its schema may be at fault.
    pub mutants: BTreeMap<MutantId, Option<&'e str>>,
    /// A file id, with the unit that has the error.
    pub files: BTreeMap<(String, Option<usize>), &'e str>,
    pub unmutated_copies: Option<&'e str>,
}

pub fn diagnose_errors<'e>(
    run: &RunState,
    batch: &MutantBatch,
    schemata: &HashMap<&str, InstrumentedSource>,
    errors: &'e [CompileError],
) -> Result<Diagnosis<'e>> {
    let target_indexes: HashMap<&str, usize> =
        (0..).zip(&run.targets).map(|(index, it)| (it.target.gate.as_str(), index)).collect();
    let (mut diagnosis, mut lines_by_file) = (Diagnosis::default(), HashMap::new());
    for CompileError { file, position, message } in errors {
        let Some(file) = file.as_deref().filter(|file| *file != ENTRY_POINT) else {
            bail!(FallbackReason::TestsDoNotCompile(message.clone()));
        };
        let origin = schemata.get(file).and_then(|source| {
            // Like a report, the compiler ends lines at LF only.
            let lines =
                lines_by_file.entry(file).or_insert_with(|| LineIndex::for_report(&source.text));
            source.find_error_origin(lines.to_offset(*position)?)
        });
        let to_id = |index| MutantId { target_index: target_indexes[file], index };
        let (id, error) = match (parse_copy_path(file), origin) {
            (Some(Some(index)), _) if index < batch.copied_mutants.len() => {
                (batch.copied_mutants[index].id, Some(message.as_str()))
            }
            // A dependency that imports this package uses the original types, not a copy's.
            (Some(None), _) => {
                diagnosis.unmutated_copies.get_or_insert(message);
                continue;
            }
            (_, Some(ErrorOrigin::Mutant(index))) => (to_id(index), Some(message.as_str())),
            (_, Some(ErrorOrigin::MaybeMutant(index))) => (to_id(index), None),
            (_, origin) => {
                let unit =
                    if let Some(ErrorOrigin::Unit(unit)) = origin { Some(unit) } else { None };
                diagnosis.files.entry((file.to_owned(), unit)).or_insert(message);
                continue;
            }
        };
        diagnosis.mutants.entry(id).or_insert(error);
    }
    Ok(diagnosis)
}
