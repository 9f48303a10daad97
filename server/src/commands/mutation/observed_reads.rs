//! Records the files that tests read, and the package's other files where that is not known.

use std::collections::BTreeMap;
use std::time::SystemTime;

use super::targets::{RunnableGate, create_targets};
use crate::engine::observe_file_reads;
use crate::fs::paths;
use crate::git;
use crate::mutation::Scope;
use crate::process::Cancelled;
use crate::project::config::PUBSPEC;
use crate::project::package_files::{GitStatus, list_output_files, select_inputs};
use crate::project::{FileReads, InputRecorder, Package};
use crate::run_context::{RunContext, RunEvent};

pub struct ReadRecorder<'a> {
    pub inputs: InputRecorder,
    context: &'a RunContext,
    /// When the tests were started.
    start: SystemTime,
    /// The files that this run writes, besides those that the manifest names.
    outputs: Vec<String>,
    /// The group of all the package's files, once a gate has needed it.
    package_group: Option<String>,
}

impl<'a> ReadRecorder<'a> {
    pub fn new(
        inputs: InputRecorder,
        start: SystemTime,
        outputs: &[&str],
        context: &'a RunContext,
    ) -> Self {
        let package = &inputs.package;
        let to_relative =
            |path: &&str| paths::to_relative(&package.root, &package.to_absolute_path(path));
        let outputs = outputs.iter().map(to_relative).chain(list_output_files(package)).collect();
        Self { inputs, context, start, outputs, package_group: None }
    }

    /// Runs the tests of `gates` with `command` to observe their reads. `package` must be read from
    /// disk after the last `pub get`. [`Self::add_unobserved_reads`] must follow.
    pub fn observe_reads(
        &mut self,
        package: &Package,
        gates: Vec<RunnableGate>,
        command: &[String],
    ) -> Result<(), Cancelled> {
        if gates.is_empty() {
            return Ok(());
        }
        let targets = create_targets(package, gates, &Scope::Gates);
        let result = package
            .require_config("dart")
            .and_then(|_| observe_file_reads(package, &targets, command, self.context));
        self.context.cancel.check_cancelled()?;
        let reads = result.unwrap_or_else(|error| {
            self.context.emit_event(RunEvent::Warning(&format!(
                "cannot observe which files the tests read, so any file of the package counts as \
                 an input: {error:#}"
            )));
            vec![FileReads::default(); targets.len()]
        });
        for (target, reads) in targets.iter().zip(&reads) {
            self.inputs.add_reads(&target.gate, reads, self.start);
        }
        Ok(())
    }

    /// Adds the package's files to each gate with unobserved reads. Call it after the command that
    /// runs the tests in the package itself, so that the files that they write are not inputs.
    pub fn add_unobserved_reads(&mut self) -> Result<(), Cancelled> {
        let gates = self.inputs.record.gates.iter().filter(|(_, entry)| entry.has_unobserved_reads);
        let gates = Vec::from_iter(gates.map(|(gate, _)| gate.clone()));
        gates.iter().try_for_each(|gate| self.add_package_files(gate))
    }

    pub fn add_reads(&mut self, gate: &str, reads: &FileReads) -> Result<(), Cancelled> {
        self.inputs.add_reads(gate, reads, self.start);
        if reads.is_complete { Ok(()) } else { self.add_package_files(gate) }
    }

    /// Makes the package's files inputs of `gate`, for tests that may read any of them.
    pub fn add_package_files(&mut self, gate: &str) -> Result<(), Cancelled> {
        if self.package_group.is_none() {
            let files = self.list_package_files()?;
            let (inputs, outputs) =
                select_inputs(&self.inputs.package, files, &self.outputs, self.start);
            self.package_group = Some(self.inputs.add_package_files(inputs, outputs, self.start));
        }
        self.inputs.get_gate_mut(gate).reads.extend(self.package_group.clone());
        Ok(())
    }

    fn list_package_files(&self) -> Result<BTreeMap<String, GitStatus>, Cancelled> {
        let (package, context) = (&self.inputs.package, self.context);
        let list_files = |path, status| {
            expand_directory(package, path).into_iter().map(move |file| (file, status))
        };
        let listed = match git::list_files(&package.root, &context.cancel)? {
            // Without the pubspec, the package is in a directory that git ignores.
            Ok(files) if files.iter().any(|file| file.path == PUBSPEC) => files,
            result => {
                if let Err(error) = result
                    && paths::find_repository_root(&package.root).is_some()
                {
                    context.emit_event(RunEvent::Warning(&format!(
                        "git does not list the package's files, so results may be stale in a clone \
                         that lacks the ignored ones: {error}"
                    )));
                }
                return Ok(list_files(String::new(), GitStatus::Untracked).collect());
            }
        };
        let mut files = BTreeMap::from_iter(list_files(String::new(), GitStatus::Ignored));
        for file in listed {
            let status = if file.is_tracked { GitStatus::Tracked } else { GitStatus::Untracked };
            files.extend(list_files(file.path, status));
        }
        Ok(files)
    }
}

/// Git lists a submodule or a symlinked directory as one entry, without its contents.
fn expand_directory(package: &Package, path: String) -> Vec<String> {
    let directory = package.to_absolute_path(&path);
    if !directory.is_dir() {
        return vec![path];
    }
    let files = package.vfs.list_files(&directory).into_iter();
    let files = files.filter(|file| !file.ends_with(".git"));
    files.map(|file| paths::to_relative(&package.root, &file)).collect()
}
