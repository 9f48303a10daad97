//! Validates the arguments of a command. Each error is a message for the user.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use lsp_types::{Location, Range, Url, WorkspaceEdit};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::finding::AllowanceList;
use crate::lsp::handlers::file_edit::FileEdit;
use crate::lsp::handlers::manifest_entry::{EntryKind, EntryTarget};
use crate::lsp::handlers::mutation_target::resolve_targets;
use crate::lsp::protocol::ext;
use crate::lsp::results::ResultsView;
use crate::lsp::runs::{MutateRequest, ReportKind, RunRequest};
use crate::lsp::state::{GlobalState, PackageState};
use crate::manifest;
use crate::mutation::LocatedMutant;
use crate::mutation::allowances::select_allowance_list;
use crate::project::Package;

pub enum ParsedCommand {
    /// Each request with the root of its package.
    Run(Vec<(PathBuf, RunRequest)>),
    /// With `cursor`, the edit is shown afterwards.
    ApplyEdit {
        label: &'static str,
        edit: WorkspaceEdit,
        cursor: Option<Location>,
        response: Value,
    },
    ShowEdit {
        cursor: Location,
        new_directory: Option<PathBuf>,
    },
    Cancel,
    ClearResults,
}

/// The mutant that a command identifies by a file's URI and an id.
struct MutantArgument<'a> {
    package: &'a Package,
    file: String,
    report: ReportKind,
    mutant: LocatedMutant,
}

pub fn parse_command(
    state: &GlobalState,
    command: &str,
    arguments: &[Value],
) -> Result<ParsedCommand, String> {
    let [first, second, third] =
        [0, 1, 2].map(|index| arguments.get(index).unwrap_or(&Value::Null));
    let [second_text, third_text] = [second, third].map(|it| it.as_str().unwrap_or("").trim());
    let run_in_packages = |request: RunRequest| {
        let needs_manifest = matches!(request, RunRequest::Coverage | RunRequest::All);
        let roots = resolve_package_roots(state, first, needs_manifest)?;
        Ok(ParsedCommand::Run(roots.into_iter().map(|root| (root, request.clone())).collect()))
    };
    match command {
        ext::RUN_COVERAGE => run_in_packages(RunRequest::Coverage),
        ext::RUN_ALL => run_in_packages(RunRequest::All),
        ext::MUTATE_PACKAGE => run_in_packages(RunRequest::MutatePackage),
        ext::MUTATE_CHANGED_LINES => {
            let revision = second.as_str().map(str::to_owned);
            run_in_packages(RunRequest::MutateChangedLines { revision, on_save: false })
        }
        ext::MUTATE_FILE | ext::MUTATE_GATE => parse_mutate_command(state, arguments),
        ext::RETEST_MUTANT => Ok(MutantArgument::new(state, first, second)?.into_retest_command()),
        ext::ALLOW_MUTANT => {
            MutantArgument::new(state, first, second)?.to_allow_command(state, third_text)
        }
        ext::ADD_GATE => {
            parse_add_command(state, EntryKind::Gate, first, [second_text, third_text])
        }
        ext::ADD_CANDIDATE => {
            parse_add_command(state, EntryKind::Candidate, first, [second_text, third_text])
        }
        ext::APPLY_EDIT => Ok(ParsedCommand::ApplyEdit {
            label: "Fix a gate",
            edit: WorkspaceEdit::deserialize(first).map_err(|error| error.to_string())?,
            cursor: parse_location(second, third).ok(),
            response: Value::Null,
        }),
        ext::SHOW_EDIT | ext::CREATE_DIRECTORY => {
            let path = resolve_path(state, first)?;
            let directory = path.parent().filter(|_| command == ext::CREATE_DIRECTORY);
            if directory.is_some_and(|it| state.find_package_state(it).is_none()) {
                return Err(format!("{} is in no package", path.display()));
            }
            let new_directory = directory.map(Into::into);
            Ok(ParsedCommand::ShowEdit { cursor: parse_location(first, second)?, new_directory })
        }
        ext::CANCEL => Ok(ParsedCommand::Cancel),
        ext::CLEAR_RESULTS => Ok(ParsedCommand::ClearResults),
        _ => Err(format!("unknown command {command}")),
    }
}

fn parse_location(uri: &Value, range: &Value) -> Result<Location, String> {
    let uri = Url::deserialize(uri).map_err(|error| error.to_string())?;
    Ok(Location::new(uri, Range::deserialize(range).unwrap_or_default()))
}

fn resolve_path(state: &GlobalState, uri: &Value) -> Result<PathBuf, String> {
    let path = Url::deserialize(uri).ok().and_then(|uri| state.documents.resolve_uri(&uri));
    path.ok_or_else(|| match uri {
        Value::Null => "open a Dart file first".into(),
        _ => format!("{uri} is not a saved file"),
    })
}

fn resolve_file<'a>(
    state: &'a GlobalState,
    uri: &Value,
) -> Result<(&'a Package, &'a ResultsView, String), String> {
    let path = resolve_path(state, uri)?;
    state.find_package(&path).ok_or_else(|| match state.find_package_state(&path) {
        Some(_) => format!("{} is invalid. Correct it first", manifest::FILE),
        None => format!("{} is in no Dart package of this workspace", path.display()),
    })
}

/// The package that contains `uri`, or every package if `uri` is null.
fn resolve_package_roots(
    state: &GlobalState,
    uri: &Value,
    needs_manifest: bool,
) -> Result<Vec<PathBuf>, String> {
    let is_eligible = |package: &PackageState| package.has_manifest || !needs_manifest;
    let (roots, subject): (Vec<PathBuf>, _) = if uri.is_null() {
        let packages = state.packages.iter().filter(|(_, package)| is_eligible(package));
        (packages.map(|(root, _)| root.clone()).collect(), "the workspace has".into())
    } else {
        let path = resolve_path(state, uri)?;
        let package = state.iter_enclosing_packages(&path).find(|(_, it)| is_eligible(it));
        (Vec::from_iter(package.map(|(root, _)| root.into())), format!("{} is in", path.display()))
    };
    match (roots.is_empty(), needs_manifest) {
        (false, _) => Ok(roots),
        (true, false) => Err(format!("{subject} no Dart package")),
        (true, true) => Err(format!("{subject} no package with gates. Make a file a gate first")),
    }
}

/// Gates get a run of their own, because only that writes the gates' report.
fn parse_mutate_command(state: &GlobalState, uris: &[Value]) -> Result<ParsedCommand, String> {
    let mut files_by_run = BTreeMap::<_, BTreeSet<String>>::new();
    for uri in if uris.is_empty() { &[Value::Null] } else { uris } {
        let (package, _, file) = resolve_file(state, uri)?;
        for target in resolve_targets(package, &file)? {
            let report = select_default_report(package, &target);
            files_by_run.entry((package.root.clone(), report)).or_default().insert(target);
        }
    }
    let to_run = |((root, report), files)| (root, RunRequest::from_files(report, files, false));
    Ok(ParsedCommand::Run(files_by_run.into_iter().map(to_run).collect()))
}

fn select_default_report(package: &Package, file: &str) -> ReportKind {
    package.manifest.find_gate(file).map_or(ReportKind::Files, |_| ReportKind::Gates)
}

/// If one of `fields` is empty, the manifest is shown at it.
fn parse_add_command(
    state: &GlobalState,
    kind: EntryKind,
    uri: &Value,
    fields: [&str; 2],
) -> Result<ParsedCommand, String> {
    let target = EntryTarget::new(state, &resolve_path(state, uri)?)?;
    let edit = target.build_edit(state, kind, fields, true);
    let edit = edit.ok_or_else(|| format!("cannot add {} to {}", target.file, manifest::FILE))?;
    Ok(to_manifest_command("Add a manifest entry", edit, fields.contains(&"")))
}

fn to_manifest_command(label: &'static str, edit: FileEdit, is_shown: bool) -> ParsedCommand {
    let FileEdit { edit, cursor } = edit;
    let response = json!(cursor);
    ParsedCommand::ApplyEdit { label, edit, cursor: is_shown.then_some(cursor), response }
}

impl<'a> MutantArgument<'a> {
    fn new(state: &'a GlobalState, uri: &Value, id: &Value) -> Result<Self, String> {
        let (package, results, file) = resolve_file(state, uri)?;
        let file = package.find_gate_for_file(&file).map_or(file, |gate| gate.path.clone());
        let source = package.read_source(&file).unwrap_or_default();
        let mut mutants = results.locate_all_mutants(package, &file, &source).into_iter();
        let (_, mutant) = (mutants.find(|(_, mutant)| *id == mutant.compute_handle()))
            .ok_or_else(|| format!("{file} has no mutant {id}. Run its mutants again"))?;
        let report = (results.get_mutation_result(&file))
            .map_or_else(|| select_default_report(package, &file), |evaluated| evaluated.report);
        Ok(Self { package, file, report, mutant })
    }

    fn into_retest_command(self) -> ParsedCommand {
        let Self { package, file, report, mutant } = self;
        let single_mutant = Some((mutant.key, mutant.occurrence.0));
        let request = MutateRequest { report, files: [file].into(), single_mutant, on_save: false };
        ParsedCommand::Run(vec![(package.root.clone(), RunRequest::Mutate(request))])
    }

    fn to_allow_command(&self, state: &GlobalState, reason: &str) -> Result<ParsedCommand, String> {
        let Self { package, file, mutant, .. } = self;
        if reason.is_empty() {
            return Err("the mutant was not allowed: the reason is empty".into());
        }
        let list = select_allowance_list(&mutant.reported.status)
            .unwrap_or(AllowanceList::ExpectedTimeouts);
        let subject = mutant.to_subject(list);
        let edit = (subject.and_then(|it| package.manifest.allow_mutant(file, &it, reason)))
            .ok_or_else(|| format!("cannot add an entry to {} of {file}", list.as_key()))?;
        let edit = FileEdit::new(state, &package.to_absolute_path(manifest::FILE), [edit]);
        Ok(to_manifest_command("Allow a mutant", edit, false))
    }
}
