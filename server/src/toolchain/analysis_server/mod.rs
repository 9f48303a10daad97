//! A client of the Dart SDK's analysis server, for type queries.
//!
//! It uses the server's native protocol, which can analyse individual files without the rest of
//! their package.

mod connection;
mod hover;
mod sdk_root;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow};
use serde_json::{Map, Value, json};
use url::Url;
use yaml_rust2::{Yaml, YamlLoader};

use super::sdk::Sdk;
use crate::dart::mutators::probe::{TypeInfo, TypeProbe};
use crate::fs::disk;
use crate::platform::Os;
use crate::platform::paths::normalize_spelling;
use crate::process::{self, CancellationToken};
use crate::text::{LineIndex, strip_bom};
use connection::Connection;
use sdk_root::SdkRoot;

/// Faster heap growth saves a sixth of the CPU time when the server's cache is cold, as in CI.
const VM_FLAGS: [&str; 3] = [
    "--ignore-unrecognized-flags",
    "--new_gen_semi_max_size=32",
    "--old_gen_growth_space_ratio=80",
];

/// File contents, by path, that override those on disk.
pub type Overlays = HashMap<PathBuf, String>;

pub struct AnalysisServer {
    connection: Connection,
    /// The paths overlaid by the last `load_files` call. `None` before the first call.
    overlay_paths: Option<Vec<PathBuf>>,
    _sdk_root: SdkRoot,
}

impl AnalysisServer {
    pub fn start(sdk: &Sdk) -> Result<Self> {
        let sdk_root = SdkRoot::from_sdk(sdk)
            .context("the SDK has no `version` file, and creating a linked SDK root failed")?;
        let connection = Connection::open(build_command(sdk, sdk_root.path())?)?;
        Ok(Self { connection, overlay_paths: None, _sdk_root: sdk_root })
    }

    /// Analyses `files` in their current state on disk, with `overlays` applied.
    pub fn load_files(
        &mut self,
        files: &[&Path],
        mut overlays: Overlays,
        cancel: &CancellationToken,
    ) -> Result<()> {
        overlays.extend(build_options_overlays(files));
        let previous_paths = self.overlay_paths.replace(overlays.keys().cloned().collect());
        let mut changes = Map::new();
        for path in previous_paths.iter().flatten() {
            changes.insert(format_path(path), json!({"type": "remove"}));
        }
        for (path, text) in &overlays {
            changes.insert(format_path(path), json!({"type": "add", "content": strip_bom(text)}));
        }
        let files: Vec<String> = files.iter().map(|file| format_path(file)).collect();

        // The server may reorder concurrent requests, so each one is awaited.
        let mut call_method = |method, params| self.connection.call_method(method, params, cancel);
        call_method("analysis.updateContent", json!({"files": changes}))?;
        call_method("analysis.setAnalysisRoots", json!({"included": files, "excluded": []}))?;
        if previous_paths.is_some() {
            // The server's file watcher is asynchronous, and ignores files that are only imported.
            call_method("analysis.reanalyze", json!({}))?;
        }
        // Only a priority file stays resolved between two queries.
        call_method("analysis.setPriorityFiles", json!({"files": files}))
    }

    /// Returns the type at each of `probe.query_offsets`. `probe` must be loaded as `file`.
    pub fn query_types(
        &mut self,
        file: &Path,
        probe: &TypeProbe,
        cancel: &CancellationToken,
    ) -> Result<Vec<TypeInfo>> {
        let uri = Url::from_file_path(format_path(file))
            .map_err(|()| anyhow!("{} is not an absolute path", file.display()))?;
        let lines = LineIndex::new(&probe.text);
        let batch: Vec<Value> = probe
            .query_offsets
            .iter()
            .map(|&offset| hover::build_params(&uri, lines.to_position(offset)))
            .collect();
        let results = self.connection.call_method_batch(hover::METHOD, &batch, cancel)?;
        results.into_iter().map(hover::parse_response).collect()
    }
}

/// The server compares the paths of overlays and roots, as strings, with the path of a query's URI.
fn format_path(path: &Path) -> String {
    normalize_spelling(&path.to_string_lossy(), Os::CURRENT)
}

fn build_command(sdk: &Sdk, sdk_root: &Path) -> Result<Command> {
    let (runtime, snapshot) = match sdk.find_snapshot("analysis_server_aot.dart.snapshot") {
        Some(snapshot) => ("dartaotruntime", Some(snapshot)),
        None => ("dart", sdk.find_snapshot("analysis_server.dart.snapshot")),
    };
    let snapshot = snapshot.with_context(|| {
        format!("the Dart SDK in {} has no analysis server", sdk.root.display())
    })?;
    let mut command = process::build_command(&[sdk.get_program_path(runtime)], &sdk.root);
    command.args(VM_FLAGS).arg(snapshot).arg("--dart-sdk").arg(sdk_root);
    command.args([
        "--client-id=dart-gates",
        "--suppress-analytics",
        "--disable-server-feature-completion",
        "--disable-server-feature-search",
    ]);
    command.env("DART_SERVER_DISABLE_PUB_COMMAND", "1");
    Ok(command)
}

/// Overlays each `analysis_options.yaml` that may apply to `files`, using [`retain_experiments`].
fn build_options_overlays(files: &[&Path]) -> Overlays {
    let directories = files.iter().flat_map(|file| file.ancestors().skip(1));
    let mut overlays = Overlays::new();
    for path in directories.map(|directory| directory.join("analysis_options.yaml")) {
        if !overlays.contains_key(&path)
            && let Ok(text) = disk::read_text(&path, disk::MAX_SOURCE_BYTES)
        {
            overlays.insert(path, retain_experiments(&text));
        }
    }
    overlays
}

/// Removes plugins (which would run the project's code), lints (which cost time) and excludes
/// (which would hide the queried file) from `options`. Experiments affect semantics, so they stay.
fn retain_experiments(options: &str) -> String {
    let documents = YamlLoader::load_from_str(strip_bom(options)).unwrap_or_default();
    let entries = documents.first().and_then(|root| root["analyzer"]["enable-experiment"].as_vec());
    let experiments: Vec<&str> = entries.into_iter().flatten().filter_map(Yaml::as_str).collect();
    json!({"analyzer": {"enable-experiment": experiments}}).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retain_experiments_removes_all_other_options() {
        let options = "plugins: {a: any}\nanalyzer: {plugins: [b], enable-experiment: [c]}";
        assert_eq!(retain_experiments(options), r#"{"analyzer":{"enable-experiment":["c"]}}"#);
        assert_eq!(retain_experiments("[: ]]"), r#"{"analyzer":{"enable-experiment":[]}}"#);
    }
}
