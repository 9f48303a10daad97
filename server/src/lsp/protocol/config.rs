//! The configuration that the client sends: `initialize` parameters and editor settings.

use std::path::PathBuf;

use lsp_types::{Url, WorkspaceFolder};
use serde::Deserialize;
use serde_json::Value;

use super::convert;
use crate::fs::paths;

/// The editor's settings. No file in a repository can set them.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Settings {
    pub run_on_save: bool,
    pub idle_tests: bool,
    pub sdk_path: Option<PathBuf>,
    /// The revision that changed lines are relative to.
    pub diff_base: Option<String>,
    /// Whether files outside the gates have code lenses. Unset means true.
    pub file_lenses: Option<bool>,
    /// Idle timeout of the resident compiler and analysis server.
    pub keep_warm_seconds: Option<u64>,
}

/// The parameters of `initialize`. `lsp_types::InitializeParams` rejects enum values from later
/// protocol versions, which a server must ignore.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RawInitializeParams {
    pub process_id: Option<u32>,
    pub capabilities: Value,
    pub initialization_options: Value,
    workspace_folders: Option<Vec<WorkspaceFolder>>,
    root_uri: Option<Url>,
    root_path: Option<PathBuf>,
}

impl RawInitializeParams {
    pub fn resolve_workspace_folders(&self) -> Vec<PathBuf> {
        match (&self.workspace_folders, &self.root_uri) {
            (Some(folders), _) => convert::to_folder_paths(folders),
            (None, Some(root_uri)) => convert::to_path(root_uri).into_iter().collect(),
            (None, None) => {
                let root_path = self.root_path.as_deref().filter(|path| path.is_absolute());
                root_path.map(paths::normalize_absolute).into_iter().collect()
            }
        }
    }
}
