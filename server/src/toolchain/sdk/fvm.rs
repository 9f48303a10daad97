//! The Flutter version that FVM pins for a package, and the directories in which FVM installs it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::fs::{disk, paths};
use crate::text::strip_bom;

/// The link that `fvm use` creates, relative to the project.
pub const SDK_LINK: &str = ".fvm/flutter_sdk";
const CONFIG_FILES: [&str; 2] = [".fvmrc", ".fvm/fvm_config.json"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    flutter: Option<String>,
    /// The key of FVM 2, which takes precedence.
    flutter_sdk_version: Option<String>,
    cache_path: Option<PathBuf>,
}

/// What FVM reads outside the project.
pub struct UserSettings {
    /// `FVM_CACHE_PATH`, else `FVM_HOME`.
    pub cache_variable: Option<OsString>,
    pub config_directory: Option<PathBuf>,
    pub home_directory: PathBuf,
}

impl UserSettings {
    pub fn from_environment() -> Self {
        Self {
            cache_variable: ["FVM_CACHE_PATH", "FVM_HOME"].into_iter().find_map(std::env::var_os),
            config_directory: dirs::config_dir(),
            home_directory: std::env::home_dir().unwrap_or_default(),
        }
    }

    fn find_cache_directory(&self) -> PathBuf {
        let read_global_setting = || {
            let path = self.config_directory.as_ref()?.join("fvm/.fvmrc");
            read_json::<Config>(&path).ok()?.cache_path
        };
        let configured =
            self.cache_variable.clone().map(PathBuf::from).or_else(read_global_setting);
        configured.unwrap_or_else(|| self.home_directory.join("fvm"))
    }
}

pub struct PinnedVersion {
    /// `[fork/]version[@channel]`, where `version` may also be a channel or a commit.
    pub name: String,
    pub config_file: PathBuf,
    /// The Flutter root in FVM's cache.
    pub cached_root: PathBuf,
    /// The path of `cached_root` below the cache's `versions` directory.
    directory_name: String,
    project_directory: PathBuf,
}

impl PinnedVersion {
    /// Returns `None` if `project_directory` has no FVM configuration with a version.
    pub fn read(project_directory: &Path, settings: &UserSettings) -> Result<Option<Self>> {
        let mut config_files = CONFIG_FILES.iter().map(|name| paths::join(project_directory, name));
        let Some(config_file) = config_files.find(|path| path.is_file()) else { return Ok(None) };
        let config: Config = read_json(&config_file)
            .with_context(|| format!("cannot read FVM's {}", config_file.display()))?;
        let Some(name) = config.flutter_sdk_version.or(config.flutter) else { return Ok(None) };
        ensure!(paths::is_plain(&name), "{}: {name:?} is not a version", config_file.display());
        // The directory of a fork's version omits the channel.
        let directory_name = match name.split_once('@') {
            Some((version, _)) if version.contains('/') => version.to_owned(),
            _ => name.clone(),
        };
        let cache_directory = config.cache_path.unwrap_or_else(|| settings.find_cache_directory());
        let versions_directory = project_directory.join(cache_directory).join("versions");
        let cached_root = paths::join(&versions_directory, &directory_name);
        let project_directory = project_directory.to_owned();
        Ok(Some(Self { name, config_file, cached_root, directory_name, project_directory }))
    }

    /// The possible Flutter roots of this version. The link also reaches a cache whose variable an
    /// editor lacks, but it is outdated once the configuration changes, as by `git pull`.
    pub fn list_roots(&self) -> impl Iterator<Item = PathBuf> {
        let target = paths::resolve_symlinks(&self.project_directory.join(SDK_LINK));
        let is_in_cache = target.ancestors().skip(1).take(2).any(|it| it.ends_with("versions"));
        let is_outdated = is_in_cache && !target.ends_with(&self.directory_name);
        std::iter::once(self.cached_root.clone()).chain((!is_outdated).then_some(target))
    }

    /// Whether the Flutter SDK at `root`, which FVM need not have installed, is this version.
    pub fn is_installed_in(&self, root: &Path) -> bool {
        let version = self.name.split('@').next().unwrap_or_default();
        let file = root.join("bin/cache/flutter.version.json");
        read_json::<serde_json::Value>(&file).is_ok_and(|json| {
            ["frameworkVersion", "frameworkRevision", "channel"]
                .iter()
                .any(|key| json[key] == version)
        })
    }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    Ok(serde_json::from_str(strip_bom(&disk::read_text(path, disk::MAX_SOURCE_BYTES)?))?)
}
