//! The SDK's resident compiler, `frontend_server`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use url::Url;

use super::build_directory::{BuildDirectory, CONFIG_FILE};
use crate::cache::hash_key;
use crate::engine::driver::DRIVER_LIBRARIES;
use crate::fs::disk;
use crate::process::cancellation::CancellationToken;
use crate::process::{self, ResidentProcess};
use crate::project::{Package, STATE_DIRECTORY};
use crate::text::Position;
use crate::toolchain::sdk::Sdk;

/// Most of what the compiler allocates stays live, and the other cores are busy.
const HEAP_FLAGS: [&str; 4] = [
    "--ignore-unrecognized-flags",
    "--old_gen_growth_space_ratio=70",
    "--old_gen_growth_time_ratio=0",
    "--scavenger_tasks=1",
];
const COMPILE_TIMEOUT: Duration = Duration::from_secs(600);
/// The process retains memory from every compilation, so it is restarted at this size.
const MEMORY_LIMIT: u64 = 700 << 20;

/// The compiler that stays resident between runs.
#[derive(Default)]
pub struct CompilerCache(Option<Compiler>);

impl CompilerCache {
    pub fn get_or_create(&mut self, package: &Package, sdk: &Sdk) -> Result<&mut Compiler> {
        let is_current = |compiler: &Compiler| {
            compiler.cache_key == compute_cache_key(package, sdk) && compiler.directory.is_owned()
        };
        if let Some(compiler) = self.0.take().filter(is_current) {
            return Ok(self.0.insert(compiler));
        }
        Ok(self.0.insert(Compiler::new(package, sdk)?))
    }
}

pub struct Compiler {
    sdk: Sdk,
    /// Dropped before its directory.
    process: Option<ResidentProcess>,
    pub(super) directory: BuildDirectory,
    cache_key: String,
    compile_count: usize,
    /// The kernel file that a new process initializes from.
    cached_kernel: PathBuf,
    /// The URIs of the external libraries that programs import.
    pub(super) libraries: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct CompileError {
    /// A file id. `None` for a file of the driver or of the SDK.
    pub file: Option<String>,
    pub position: Position,
    pub message: String,
}

impl CompileError {
    pub fn is_missing_file(&self) -> bool {
        self.message.starts_with("Error when reading")
    }
}

/// The compiler writes a kernel even for code with errors. The VM fails only when it calls a
/// function that has one.
pub struct CompileOutput {
    /// `None` if some error has no location.
    pub kernel: Option<ProgramFile>,
    pub errors: Vec<CompileError>,
}

/// A kernel file or a snapshot, deleted when dropped.
pub type ProgramFile = tempfile::TempPath;

fn compute_cache_key(package: &Package, sdk: &Sdk) -> String {
    let packages =
        package.config.as_ref().map(|it| it.to_relocated_json(|_| None)["packages"].take());
    hash_key(&(sdk.root.to_string_lossy(), &sdk.version, packages, DRIVER_LIBRARIES))
}

impl Compiler {
    fn new(package: &Package, sdk: &Sdk) -> Result<Self> {
        let (directory, cache_key) =
            (BuildDirectory::new(package)?, compute_cache_key(package, sdk));
        let cached_kernel =
            package.to_absolute_path(STATE_DIRECTORY).join("kernel").join(&cache_key);
        Ok(Self {
            sdk: sdk.clone(),
            directory,
            cache_key,
            process: None,
            compile_count: 0,
            cached_kernel,
            libraries: Vec::new(),
        })
    }

    pub fn is_running(&self) -> bool {
        self.process.is_some()
    }

    /// `entry_point` is relative to the package. A process that has died is restarted once.
    pub(super) fn compile_program(
        &mut self,
        package: &Package,
        entry_point: &str,
        cancel: &CancellationToken,
    ) -> Result<CompileOutput> {
        let was_running = self.process.is_some();
        match self.try_compile(package, entry_point, cancel) {
            Err(_) if was_running && cancel.check_cancelled().is_ok() => {
                self.try_compile(package, entry_point, cancel)
            }
            result => result,
        }
    }

    fn try_compile(
        &mut self,
        package: &Package,
        entry_point: &str,
        cancel: &CancellationToken,
    ) -> Result<CompileOutput> {
        let entry_path = self.directory.to_build_path(entry_point);
        let entry_uri = to_file_uri(&entry_path)?;
        let mut changed_files = std::mem::take(&mut self.directory.changed_files);
        changed_files.insert(entry_path);
        if std::mem::take(&mut self.directory.has_config_changed) {
            self.process = None;
        }
        self.compile_count += 1;
        // The process is stored again only after a complete response, so that a cancelled
        // compilation leaves no unread output.
        let is_first = self.process.is_none();
        let mut process = self.process.take().map_or_else(|| self.start_process(package), Ok)?;
        if is_first {
            process.send_line(&format!("compile {entry_uri}"))?;
        } else {
            let uris = changed_files.iter().map(|file| Ok(to_file_uri(file)? + "\n"));
            let uris = uris.collect::<Result<String>>()?;
            // After `reset` the output is the whole program instead of a delta.
            process.send_line(&format!("accept\nreset\nrecompile {entry_uri} end\n{uris}end"))?;
        }
        let (errors, output) = self.read_response(package, &mut process, cancel)?;
        // The process would keep reporting a missing file after it is created.
        let is_reusable = process.measure_memory() < MEMORY_LIMIT
            && !errors.iter().any(CompileError::is_missing_file);
        self.process = is_reusable.then_some(process);
        let Some(output) = output else { return Ok(CompileOutput { kernel: None, errors }) };
        if is_first && errors.is_empty() && !self.cached_kernel.exists() {
            _ = self.cached_kernel.parent().map(std::fs::remove_dir_all);
            disk::write_file(&self.cached_kernel, std::fs::read(&output)?)?;
        }
        let kernel = self.directory.root.join(format!("program-{}.dill", self.compile_count));
        std::fs::rename(output, &kernel)?;
        Ok(CompileOutput { kernel: Some(ProgramFile::try_from_path(kernel)?), errors })
    }

    fn start_process(&self, package: &Package) -> Result<ResidentProcess> {
        let snapshot = (self.sdk.find_snapshot("frontend_server_aot.dart.snapshot"))
            .with_context(|| format!("{} has no frontend server", self.sdk.root.display()))?;
        let runtime = self.sdk.get_program_path("dartaotruntime");
        let mut command = process::build_command(&[runtime], &self.directory.root);
        command.args(HEAP_FLAGS).arg(snapshot).arg("--sdk-root").arg(&self.sdk.root);
        let mut initial_kernel = self.cached_kernel.clone();
        if !initial_kernel.exists()
            && let Some(kernel) = self.directory.extract_runner_kernel(package, &self.libraries)
        {
            initial_kernel = self.directory.root.join("runner.dill");
            std::fs::write(&initial_kernel, kernel)?;
        }
        command.arg("--initialize-from-dill").arg(initial_kernel);
        command.arg(format!("--platform={}", self.sdk.select_platform_kernel()));
        command.args([
            "--target=vm",
            "--incremental",
            "--enable-asserts",
            "--no-link-platform",
            "--no-print-incremental-dependencies",
            "--verbosity=error",
            &format!("--packages={CONFIG_FILE}"),
            "--output-dill=output.dill",
        ]);
        ResidentProcess::spawn(command)
    }

    /// A response is `result <key>`, the messages, `<key>`, and `<key> <output> <error count>`.
    fn read_response(
        &self,
        package: &Package,
        process: &mut ResidentProcess,
        cancel: &CancellationToken,
    ) -> Result<(Vec<CompileError>, Option<PathBuf>)> {
        let (mut boundary_key, mut errors, mut context_count) = (None::<String>, Vec::new(), 0);
        loop {
            let Ok(line) = process.receive_line(COMPILE_TIMEOUT, cancel)? else {
                bail!("the Dart compiler stopped: {}", process.kill_and_read_stderr());
            };
            let Some(key) = &boundary_key else {
                boundary_key = line.strip_prefix("result ").map(str::to_owned);
                continue;
            };
            let Some((output, error_count)) =
                line.strip_prefix(key).and_then(|rest| rest.trim().rsplit_once(' '))
            else {
                errors.extend(self.parse_error(package, &line));
                // The error count includes the notes that follow an error.
                context_count += usize::from(line.contains(": Context: "));
                continue;
            };
            if error_count == "0" {
                errors.clear();
            } else if errors.is_empty() {
                bail!("the Dart compiler reported errors without a location");
            }
            let are_all_located = error_count.parse() == Ok(errors.len() + context_count);
            return Ok((errors, are_all_located.then(|| self.directory.root.join(output))));
        }
    }

    fn parse_error(&self, package: &Package, line: &str) -> Option<CompileError> {
        let (location, message) = line.split_once(": Error: ")?;
        let mut parts = location.rsplitn(3, ':');
        let (column, line) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
        let uri = Url::from_directory_path(&self.directory.root).ok()?.join(parts.next()?).ok()?;
        Some(CompileError {
            file: self.directory.to_file_id(package, &uri.to_file_path().ok()?),
            position: Position { line, column },
            message: message.to_owned(),
        })
    }
}

fn to_file_uri(path: &Path) -> Result<String> {
    let uri = Url::from_file_path(path);
    uri.map(String::from).map_err(|()| anyhow!("{} is not an absolute path", path.display()))
}
