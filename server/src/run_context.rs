//! What a front end provides to a command, and the events that the command emits.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Result, ensure};

use crate::mutation::LocatedMutant;
use crate::process::{self, CancellationToken};
use crate::project::Package;
use crate::toolchain::mutant_generator::MutantGenerator;
use crate::toolchain::sdk::Sdk;

#[derive(Clone)]
pub struct RunContext {
    pub cancel: CancellationToken,
    /// The destination of the output of user-configured commands.
    pub output: process::OutputMode,
    /// The SDK path from the editor's settings.
    pub configured_sdk: Option<PathBuf>,
    pub observer: Arc<dyn Fn(RunEvent) + Send + Sync>,
}

/// A progress event of a running command.
pub enum RunEvent<'a> {
    Note(&'a str),
    Warning(&'a str),
    /// The number of mutants added to the total to run.
    MutantsPlanned(usize),
    /// The status of `mutant` is provisional until its gate is complete.
    MutantFinished {
        gate: &'a str,
        text: &'a str,
        mutant: &'a LocatedMutant,
    },
}

impl RunContext {
    pub fn emit_event(&self, event: RunEvent) {
        (self.observer)(event);
    }

    pub fn locate_sdk(&self, package: &Package) -> Result<Sdk> {
        Sdk::locate(self.configured_sdk.as_deref(), &package.root, package.uses_flutter())
    }

    pub fn create_mutant_generator(&self, package: &Package) -> MutantGenerator {
        let (configured_sdk, root, uses_flutter) =
            (self.configured_sdk.clone(), package.root.clone(), package.uses_flutter());
        MutantGenerator::new(
            &package.root,
            Box::new(move || Sdk::locate(configured_sdk.as_deref(), &root, uses_flutter)),
        )
    }

    /// Builds a command that runs in `package`, with `dart` and `flutter` resolved to its SDK.
    pub fn build_command(&self, package: &Package, argv: &[String]) -> Result<Command> {
        Ok(process::build_command(&self.resolve_argv(package, argv)?, &package.root))
    }

    pub fn resolve_argv(&self, package: &Package, argv: &[String]) -> Result<Vec<String>> {
        let Some(name) = argv.first().filter(|name| matches!(name.as_str(), "dart" | "flutter"))
        else {
            return Ok(argv.to_vec());
        };
        let sdk = Sdk::find_configured(self.configured_sdk.as_deref(), &package.root)?;
        let resolved = sdk.map_or_else(|| argv.to_vec(), |sdk| sdk.resolve_argv(argv));
        ensure!(
            which::which(&resolved[0]).is_ok(),
            "cannot start `{name}`: put it on PATH, or set its SDK path in the editor's settings"
        );
        Ok(resolved)
    }
}

/// Returns `argv` if it is not empty, else `settings.testCommand`, else the default test command.
pub fn resolve_test_command(package: &Package, argv: &[String]) -> Vec<String> {
    let default_argv: &[&str] =
        if package.uses_flutter() { &["flutter", "test", "--no-pub"] } else { &["dart", "test"] };
    (!argv.is_empty())
        .then(|| argv.to_vec())
        .or_else(|| package.manifest.settings.test_command.clone())
        .unwrap_or_else(|| default_argv.iter().map(|argument| (*argument).to_owned()).collect())
}
