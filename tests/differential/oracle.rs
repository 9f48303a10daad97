//! Runs plain `dart test` on a package's files. It shares no code with the engine.

use std::fs::{self, File};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::generator::{Files, GATE};
use crate::support::Project;

/// For each process. The runner needs about 1.5 s, and a cold compile about 4 s.
const CPU_LIMIT_SECONDS: libc::rlim_t = 10;

/// Only ends a run that hangs without using CPU time, which no scenario may cause.
const WALL_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Status {
    #[serde(alias = "NoCoverage")]
    Survived,
    Killed,
    Timeout,
    CompileError,
    /// Any other status in a report. The oracle never returns it.
    #[serde(other)]
    Other,
}

/// Reuses one directory, so that the runner's snapshot and kernel cache stay warm.
pub struct Oracle {
    project: Project,
    /// The versions of the SDK and the dependencies.
    toolchain: String,
    cache_directory: Option<PathBuf>,
    /// The stdout and stderr of the latest run.
    pub output: String,
}

impl Oracle {
    pub fn new(cache_directory: Option<PathBuf>) -> Self {
        let project = Project::new("");
        project.resolve_dependencies();
        let toolchain =
            project.run_dart(&["--version"]).stdout + &project.read_file("pubspec.lock");
        Self { project, toolchain, cache_directory, output: String::new() }
    }

    /// Returns the cached status of `files`, or runs their tests and caches it.
    pub fn get_status(&mut self, files: &Files) -> Status {
        let Some(path) = self.get_cache_path(files) else { return self.run_tests(files) };
        let cached_status =
            fs::read(&path).ok().and_then(|json| serde_json::from_slice(&json).ok());
        cached_status.unwrap_or_else(|| {
            let status = self.run_tests(files);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, serde_json::to_vec(&status).unwrap()).unwrap();
            status
        })
    }

    pub fn remove_cached_status(&self, files: &Files) {
        if let Some(path) = self.get_cache_path(files) {
            _ = fs::remove_file(path);
        }
    }

    fn get_cache_path(&self, files: &Files) -> Option<PathBuf> {
        let key = serde_json::to_vec(&(&self.toolchain, CPU_LIMIT_SECONDS, files)).unwrap();
        Some(self.cache_directory.as_ref()?.join(blake3::hash(&key).to_hex().as_str()))
    }

    /// Omits `--fail-fast`, which can change the status.
    pub fn run_tests(&mut self, files: &Files) -> Status {
        self.replace_files(files);
        // A runner that exceeds the CPU-time limit cannot delete its temporary files.
        let temp_directory = tempfile::tempdir().unwrap();
        let output_path = temp_directory.path().join("output.txt");
        let output_file = File::create(&output_path).unwrap();
        let exit_status = run_with_cpu_limit(
            Command::new("dart")
                .arg("test")
                .current_dir(&self.project.root)
                .env("TMPDIR", temp_directory.path())
                .stdin(Stdio::null())
                .stdout(output_file.try_clone().unwrap())
                .stderr(output_file),
        );
        self.output = fs::read_to_string(output_path).unwrap();
        let is_gate_error =
            |line: &str| line.contains(&format!("{GATE}:")) && line.contains(": Error: ");
        match (exit_status.code(), exit_status.signal()) {
            (Some(0 | 79), _) => Status::Survived,
            (_, Some(libc::SIGXCPU)) => Status::Timeout,
            (Some(1), _) if self.output.lines().any(is_gate_error) => Status::CompileError,
            (Some(1), _) => Status::Killed,
            // An interrupted or crashed runner must not reach the cache as a kill.
            _ => panic!("`dart test` ended with {exit_status}:\n{}", self.output),
        }
    }

    /// Deletes what earlier packages and their tests wrote, except pub's files, and writes `files`.
    fn replace_files(&self, files: &Files) {
        let root = &self.project.root;
        for directory in [root, root.parent().unwrap()] {
            for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
                let name = path.file_name().unwrap().to_str().unwrap();
                if path != *root && name != ".dart_tool" && !name.starts_with("pubspec") {
                    fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).unwrap();
                }
            }
        }
        files.iter().for_each(|(path, text)| self.project.write_file(path, text));
    }
}

fn run_with_cpu_limit(command: &mut Command) -> ExitStatus {
    let set_limits = || {
        for (resource, soft_limit, hard_limit) in [
            (libc::RLIMIT_CPU, CPU_LIMIT_SECONDS, 2 * CPU_LIMIT_SECONDS),
            (libc::RLIMIT_CORE, 0, 0),
        ] {
            let limit = libc::rlimit { rlim_cur: soft_limit, rlim_max: hard_limit };
            // SAFETY: `limit` outlives the call.
            if unsafe { libc::setrlimit(resource, &limit) } != 0 {
                return Err(std::io::Error::last_os_error());
            }
        }
        Ok(())
    };
    // SAFETY: `set_limits` makes only system calls and does not allocate.
    let mut child = unsafe { command.pre_exec(set_limits) }.spawn().unwrap();
    let start_time = Instant::now();
    while child.try_wait().unwrap().is_none() {
        if start_time.elapsed() > WALL_TIMEOUT {
            child.kill().unwrap();
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    child.wait().unwrap()
}
