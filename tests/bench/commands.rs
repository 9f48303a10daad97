//! Measures CPU time and peak memory of every batch command and format that needs no mutation run.
//! The coverage command is `cp`, so that only `dart-gates` is measured.
//!
//!     cargo bench --bench commands [-- <size factor or package> [<another dart-gates>]]
//!
//! A package must have a manifest. The benchmark copies it and adds a tracefile and a report.

#[allow(dead_code, unused_imports)]
#[path = "../e2e/support/mod.rs"]
mod support;
mod workload;

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use support::{BINARY, CommandOutput, Project};
use workload::{COVERED_TRACEFILE, PROBED_TRACEFILE, UNCOVERED_TRACEFILE};

const RUN_COUNT: usize = 3;
const FORMATS: [&str; 6] = ["text", "json", "sarif", "github", "gitlab", "junit"];

struct Bench {
    project: Project,
    binary: PathBuf,
}

struct Measurement {
    seconds: f64,
    megabytes: i64,
    exit_code: i32,
}

fn main() {
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let factor_or_package = arguments.next().unwrap_or("1".into());
    let binary = arguments.next().map_or(BINARY.into(), |path| dunce::canonicalize(path).unwrap());
    let project = match factor_or_package.parse() {
        Ok(factor) => workload::generate_project(factor),
        Err(_) => workload::copy_project(factor_or_package.as_ref()),
    };
    let gates = workload::add_results(&project);
    let bench = Bench { project, binary };
    bench.commit_all_and_change(&gates[0]);

    println!("| Command | CPU time | Memory | Exit code |\n|---|---|---|---|");
    for command in ["check --recursive", "check --since HEAD", "timezones -- true"] {
        bench.benchmark_command(command);
    }
    bench.benchmark_command(&format!("selfcheck -- cp {PROBED_TRACEFILE} lcov.info"));
    bench.benchmark_command(&format!("test --selfcheck -- cp {PROBED_TRACEFILE} lcov.info"));
    bench.benchmark_command(&format!("test -- cp {COVERED_TRACEFILE} lcov.info"));
    bench.benchmark_command("lcov");
    bench.benchmark_command("lcov --raise-floors");
    bench.benchmark_command("merge 1.json 2.json");
    bench.benchmark_command("merge 1.json 2.json --html page.html");
    for command in ["check", &format!("lcov --file {UNCOVERED_TRACEFILE}"), "mutation-result"] {
        for format in FORMATS {
            bench.benchmark_command(&format!("{command} --format {format}"));
        }
    }
    for format in ["text", "json"] {
        let command = format!("mutants --format {format}");
        bench.print_median(&command, || {
            bench.measure_command(&format!("{command} {}", gates.join(" ")))
        });
    }
    bench.benchmark_command("perf measured.txt --record");
    bench.benchmark_command("completions bash");
    if let Ok(factor) = factor_or_package.parse() {
        workload::add_impure_import(&bench.project, factor);
        bench.print_median("check, with an impure import at the end of the chain", || {
            bench.measure_command("check")
        });
    }
    bench.print_median("init", || {
        std::fs::remove_file(bench.project.root.join("test-gates.json")).unwrap();
        bench.measure_command("init")
    });
}

impl Bench {
    /// Commits all files and then modifies `file`, so that `--since HEAD` finds one change.
    fn commit_all_and_change(&self, file: &str) {
        for arguments in ["init -q", "add .", "commit -qm all"] {
            let mut git = Command::new("git");
            git.args(["-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "gc.auto=0"]);
            CommandOutput::capture(git.args(arguments.split(' ')).current_dir(&self.project.root))
                .assert_exit_code(0);
        }
        // Change the mode, because changing the content would make the report stale.
        let executable = Permissions::from_mode(0o755);
        std::fs::set_permissions(self.project.root.join(file), executable).unwrap();
    }

    fn benchmark_command(&self, command: &str) {
        self.print_median(command, || self.measure_command(command));
    }

    fn print_median(&self, label: &str, mut run: impl FnMut() -> Measurement) {
        let mut measurements: Vec<Measurement> = (0..RUN_COUNT).map(|_| run()).collect();
        measurements.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let Measurement { seconds, megabytes, exit_code } = measurements[RUN_COUNT / 2];
        println!("| `{label}` | {seconds:.3} s | {megabytes} MB | {exit_code} |");
    }

    #[expect(clippy::zombie_processes, reason = "wait4 reaps it")]
    fn measure_command(&self, command: &str) -> Measurement {
        let child = Command::new(&self.binary)
            .arg("--batch")
            .args(command.split(' '))
            .current_dir(&self.project.root)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut status = 0;
        // SAFETY: `rusage` holds only integers, and both pointers outlive the call.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            assert!(libc::wait4(child.id() as i32, &mut status, 0, &mut usage) > 0);
            usage
        };
        let exit_code = libc::WEXITSTATUS(status);
        assert!(libc::WIFEXITED(status) && exit_code <= 1, "`{command}` did not exit with 0 or 1");
        let to_seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        Measurement {
            seconds: to_seconds(usage.ru_utime) + to_seconds(usage.ru_stime),
            // Linux reports `ru_maxrss` in kilobytes.
            megabytes: usage.ru_maxrss / 1024,
            exit_code,
        }
    }
}
