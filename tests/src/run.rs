//! Runs programs, bare or under offtrace, with a time limit, and keeps what they leave.

use crate::paths::offtrace;
use offtrace_core::finding::read_findings;
use offtrace_core::{Finding, Severity};
use std::ffi::{OsStr, OsString};
use std::io::{Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// No program in a test takes this long unless it hangs.
const TIME_LIMIT: Duration = Duration::from_secs(600);

/// A program to run in a scratch folder, with its output going to `out` there.
#[derive(Clone, Debug)]
pub struct Run {
    program: Vec<OsString>,
    options: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
}

impl Run {
    /// A run of `program`.
    pub fn new(program: impl AsRef<OsStr>) -> Run {
        Run { program: vec![program.as_ref().into()], options: Vec::new(), variables: Vec::new() }
    }

    /// Adds an argument of the program.
    pub fn arg(self, argument: impl AsRef<OsStr>) -> Run {
        self.args([argument])
    }

    /// Adds arguments of the program.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Run {
        self.program.extend(arguments.into_iter().map(|argument| argument.as_ref().into()));
        self
    }

    /// Adds an option of `offtrace run`, such as `("--layers", "validate")`.
    pub fn option(mut self, name: &str, value: impl AsRef<OsStr>) -> Run {
        self.options.extend([name.into(), value.as_ref().into()]);
        self
    }

    /// Sets a variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Run {
        self.variables.push((name.into(), value.as_ref().into()));
        self
    }

    /// Runs the program without offtrace.
    #[track_caller]
    pub fn bare(&self) -> Finished {
        self.in_scratch(Command::new(&self.program[0]).args(&self.program[1..]))
    }

    /// Runs the program without offtrace, with a pipe that has no reader as its standard output.
    #[track_caller]
    pub fn into_closed_pipe(self) -> Finished {
        // A FIFO that is open for reading and writing lets the writer open it without waiting.
        let script = r#"mkfifo pipe && exec 3<>pipe >pipe 3<&- && exec "$@""#;
        self.in_scratch(Command::new("sh").args(["-c", script, "sh"]).args(&self.program))
    }

    /// Runs the program under `offtrace run`.
    #[track_caller]
    pub fn watched(&self) -> Finished {
        self.under("run")
    }

    /// Runs the program under `offtrace COMMAND -o out`.
    #[track_caller]
    pub fn under(&self, command: &str) -> Finished {
        self.in_scratch(
            Command::new(offtrace())
                .args([command, "-o", "out"])
                .args(&self.options)
                .arg("--")
                .args(&self.program),
        )
    }

    /// Runs the program after `eval "$(offtrace env)"`, with the layers switched on by variables alone.
    #[track_caller]
    pub fn by_variables(&self) -> Finished {
        let script =
            r#"eval "$("$0" env)" && export OFFTRACE_OUTPUT="${OFFTRACE_OUTPUT:-$PWD/out}" && exec "$@""#;
        self.in_scratch(Command::new("sh").args(["-c", script]).arg(offtrace()).args(&self.program))
    }

    #[track_caller]
    fn in_scratch(&self, command: &mut Command) -> Finished {
        let scratch = tempfile::tempdir().unwrap();
        let finished = finish(command.envs(self.variables.clone()).current_dir(scratch.path()));
        Finished { scratch: Some(scratch), ..finished }
    }
}

/// Runs `offtrace ARGUMENTS`.
#[track_caller]
pub fn command(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Finished {
    Run::new(offtrace()).args(arguments).bare()
}

/// Runs any command to its end. A command that hangs is killed, with its children, and fails the test.
#[track_caller]
pub fn finish(command: &mut Command) -> Finished {
    let mut streams = [(); 2].map(|()| tempfile::tempfile().unwrap());
    command
        .stdin(Stdio::null())
        .stdout(streams[0].try_clone().unwrap())
        .stderr(streams[1].try_clone().unwrap());
    let mut child =
        command.process_group(0).spawn().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let started = Instant::now();
    while child.try_wait().unwrap().is_none() && started.elapsed() < TIME_LIMIT {
        std::thread::sleep(Duration::from_millis(5));
    }
    let hung = child.try_wait().unwrap().is_none();
    if hung {
        // SAFETY: the group is the child's own, and the child has not been reaped.
        unsafe { libc::kill(-(child.id() as i32), libc::SIGKILL) };
    }
    let status = child.wait().unwrap();
    let [stdout, stderr] = streams.each_mut().map(|file| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    });
    let finished = Finished { status, stdout, stderr, command: format!("{command:?}"), scratch: None };
    assert!(!hung, "hung: {finished}");
    finished
}

/// A finished program's status, output and files. `Display` prints the status and output, for failure
/// messages.
pub struct Finished {
    /// How the program ended.
    pub status: ExitStatus,
    /// The program's standard output.
    pub stdout: String,
    /// The program's standard error.
    pub stderr: String,
    command: String,
    scratch: Option<TempDir>,
}

impl Finished {
    /// The folder that the program ran in. Dropping this value removes the folder.
    pub fn scratch(&self) -> &Path {
        self.scratch.as_ref().expect("a run in a scratch folder").path()
    }

    /// offtrace's output folder.
    pub fn out(&self) -> PathBuf {
        self.scratch().join("out")
    }

    /// All findings, notes included.
    #[track_caller]
    pub fn findings(&self) -> Vec<Finding> {
        let read = read_findings(&self.out());
        assert_eq!(read.problems, [""; 0], "{self}");
        read.findings
    }

    /// The errors and warnings.
    #[track_caller]
    pub fn alarms(&self) -> Vec<Finding> {
        self.findings().into_iter().filter(|finding| finding.severity > Severity::Note).collect()
    }

    /// The calls that the OpenCL, UR and CUDA doors saw.
    pub fn calls(&self) -> [u64; 3] {
        self.calls_of_first()
    }

    fn calls_of_first<const APIS: usize>(&self) -> [u64; APIS] {
        let processes = offtrace_core::output::process_folders(&self.out()).unwrap_or_default();
        let counts: Vec<_> =
            processes.iter().map(|folder| offtrace_core::read_call_counts(folder).unwrap()).collect();
        std::array::from_fn(|api| counts.iter().map(|counts| counts[api]).sum())
    }

    /// The events of `out/trace.json`.
    #[track_caller]
    pub fn trace_events(&self) -> Vec<serde_json::Value> {
        let bytes =
            std::fs::read(self.out().join("trace.json")).unwrap_or_else(|error| panic!("{error}: {self}"));
        let mut trace: serde_json::Value = serde_json::from_slice(&bytes).unwrap();
        serde_json::from_value(trace["traceEvents"].take()).unwrap()
    }

    /// The checks that `offtrace devices --check` has printed as unsupported.
    pub fn unsupported_checks(&self) -> Vec<&str> {
        self.stdout
            .lines()
            .filter_map(|line| line.strip_prefix("  unsupported ")?.split(':').next())
            .collect()
    }

    /// The names of the trace's events of one category.
    #[track_caller]
    pub fn trace_names(&self, category: &str) -> Vec<String> {
        let events = self.trace_events().into_iter().filter(|event| event["cat"] == category);
        events.filter_map(|event| Some(event["name"].as_str()?.into())).collect()
    }

    /// The lines of standard error that are offtrace's own messages.
    pub fn messages(&self) -> Vec<&str> {
        self.stderr.lines().filter_map(|line| line.strip_prefix("offtrace: ")).collect()
    }

    /// Fails the test unless the exit status is 0.
    #[track_caller]
    pub fn assert_success(&self) -> &Finished {
        assert!(self.status.success(), "{self}");
        self
    }

    /// Whether the program succeeded and was watched, with no error, warning or panic.
    #[track_caller]
    pub fn is_clean(&self) -> bool {
        let is_watched =
            self.calls_of_first::<{ offtrace_api::Api::ALL.len() }>().iter().any(|calls| *calls > 0);
        is_watched
            && self.alarms().is_empty()
            && !self.stderr.contains("layer panicked")
            && self.status.success()
    }

    /// Fails the test unless the run [is clean](Finished::is_clean).
    #[track_caller]
    pub fn assert_clean(&self) -> &Finished {
        assert!(self.is_clean(), "the run failed, raised an alarm, or made no call that was seen: {self}");
        self
    }
}

impl std::fmt::Display for Finished {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{}\n{}\n--- stdout\n{}\n--- stderr\n{}",
            self.command, self.status, self.stdout, self.stderr
        )
    }
}
