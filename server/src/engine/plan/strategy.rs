//! Selects the fastest execution strategy that a test file's sources allow. A dry run may then show
//! that it needs a slower one.

use super::dependencies::{Dependencies, requires_flutter};
use super::sources::ProgramSources;
use super::test_config::find_unsupported_test_config;
use crate::dart::schemata::traps::is_introspection_api;
use crate::engine::fallback::FallbackReason;
use crate::project::Package;
use crate::project::inputs::{FLUTTER_TEST_CONFIG, HYBRID_APIS, ImportClosure};

/// From the fastest to the slowest.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub enum Strategy {
    Isolate,
    Process,
    TestRunner,
}

impl Strategy {
    /// A plain VM process differs too much from `flutter_tester` to substitute for it.
    pub fn without_isolates(package: &Package) -> Self {
        if package.uses_flutter() { Self::TestRunner } else { Self::Process }
    }

    pub fn for_api(package: &Package, api: &str) -> Self {
        if is_introspection_api(api) { Self::TestRunner } else { Self::without_isolates(package) }
    }

    pub fn get_name(self) -> &'static str {
        match self {
            Self::Isolate => "isolate",
            Self::Process => "process",
            Self::TestRunner => "test-runner",
        }
    }
}

impl std::fmt::Display for Strategy {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Self::Isolate => "an isolate",
            Self::Process => "a process",
            Self::TestRunner => "the test runner",
        })
    }
}

/// A strategy other than isolates, and the reason why no faster one applies.
pub type Fallback = (Strategy, FallbackReason);

/// Whether the test runner has settings that the driver does not implement.
pub fn find_runner_settings(
    package: &Package,
    closure: &ImportClosure,
    command: &[String],
) -> Option<FallbackReason> {
    ((!is_plain_command(command, closure)).then_some(FallbackReason::CustomTestCommand))
        .or_else(|| find_unsupported_test_config(package, closure))
}

/// The first feature of the sources that only the test runner implements.
pub fn find_runner_requirement(
    package: &Package,
    dependencies: Dependencies,
) -> Option<FallbackReason> {
    let (closure, is_flutter) = (dependencies.local, package.uses_flutter());
    let find_hybrid_api = |api: &&str| {
        let (file, _) = closure.iter_sources().find(|(_, source)| source.has_identifier(api))?;
        Some(FallbackReason::Api { api: (*api).to_owned(), file: file.to_owned() })
    };
    let has_flutter_config = || closure.files.keys().any(|it| it.ends_with(FLUTTER_TEST_CONFIG));
    let reasons = [
        closure.unresolved_import.clone().map(FallbackReason::UnresolvedImport),
        HYBRID_APIS.iter().find_map(find_hybrid_api),
        dependencies.find_sdk_library("dart:mirrors"),
        requires_flutter(dependencies.external).then_some(FallbackReason::RequiresFlutter),
        (is_flutter && has_flutter_config()).then_some(FallbackReason::FlutterTestConfig),
        (is_flutter && dependencies.has_conditional_import())
            .then_some(FallbackReason::FlutterConditionalImport),
    ];
    reasons.into_iter().flatten().next()
}

/// Process state whose use a run could not observe.
pub fn find_unobservable_state(
    package: &Package,
    dependencies: Dependencies,
    sources: &ProgramSources,
) -> Option<Fallback> {
    let untrapped = sources.untrapped_files.iter().filter(|it| dependencies.contains_file(&it.0));
    let fallback = untrapped.map(|(file, api)| {
        let reason = FallbackReason::Api { api: (*api).to_owned(), file: file.clone() };
        (Strategy::for_api(package, api), reason)
    });
    let library =
        ["dart:ffi", "dart:cli"].into_iter().find_map(|it| dependencies.find_sdk_library(it));
    let unreadable_file = dependencies.external.find_unreadable_file().map(str::to_owned);
    let reason = library.or(unreadable_file.map(FallbackReason::UnreadableDependency));
    fallback.chain(reason.map(|reason| (Strategy::without_isolates(package), reason))).max()
}

fn is_plain_command(command: &[String], closure: &ImportClosure) -> bool {
    let arguments: Vec<&str> = command.iter().map(String::as_str).collect();
    let reads_defines =
        || closure.find_identifier(&["fromEnvironment", "hasEnvironment"]).is_some();
    let is_neutral_flag = |flag: &&str| {
        let is_define =
            flag.starts_with("--dart-define=") || flag.starts_with("--dart-define-from-file=");
        matches!(*flag, "--no-pub" | "--pub" | "--no-test-assets") || is_define && !reads_defines()
    };
    match arguments.strip_prefix(&["fvm"]).unwrap_or(&arguments) {
        ["dart", "test"] => true,
        ["flutter", "test", flags @ ..] => flags.iter().all(is_neutral_flag),
        _ => false,
    }
}
