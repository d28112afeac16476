//! `offtrace doctor`: makes real calls through each door, and says how to mend a door that sees no call.

pub mod probe;

use crate::doors::{self, Door, Doors};
use crate::library;
use crate::run::folder;
use crate::run::summary::Summary;
use crate::stdout::print;
use anyhow::{Context, Result};
use offtrace_core::message::printable;
use offtrace_core::{Settings, settings};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

#[derive(clap::Args)]
pub struct Args {
    /// A program to run, to try the loaders and drivers that it brings
    #[arg(trailing_var_arg = true, value_name = "PROGRAM")]
    program: Vec<OsString>,
}

/// What one run behind the doors showed.
struct Attempt {
    summary: Summary,
    /// The libraries that the dynamic linker started, ours aside.
    libraries: BTreeSet<PathBuf>,
    /// The last thing that the program printed.
    said: String,
}

pub fn run(Args { program }: Args) -> Result<ExitCode> {
    let doors = Doors::new(Settings::of_process(), program.first().map(OsString::as_os_str))?;
    let mut lines = vec![format!("library  {}", doors.library.shim().display())];
    let of_program =
        program.first().map(|name| attempt(&doors, Command::new(name).args(&program[1..]))).transpose()?;
    let mut healthy = true;
    for &door in doors::ALL {
        let probed;
        let attempt = match &of_program {
            Some(attempt) => attempt,
            None => {
                probed = attempt(&doors, &mut probe_command(&doors, door)?)?;
                &probed
            }
        };
        let libraries: Vec<&Path> =
            attempt.libraries.iter().map(PathBuf::as_path).filter(|path| serves(path, door)).collect();
        let calls = attempt.summary.calls_of(door.api());
        let (verdict, advice) = match (calls, libraries.first()) {
            (1.., _) => (format!("works: {calls} calls seen"), None),
            (0, None) if of_program.is_some() => ("not used by this program".into(), None),
            (0, None) => ("not installed".into(), Some(door.how_to_install())),
            (0, Some(library)) => {
                ("FAILS: the library is loaded, but no call was seen".into(), Some(door.how_to_mend(library)))
            }
        };
        healthy &= calls > 0 || libraries.is_empty();
        lines.push(format!("{:8} {verdict}", door.api().title()));
        let found = Some(&attempt.said).filter(|said| of_program.is_none() && !said.is_empty());
        let details = libraries
            .iter()
            .map(|path| format!("through {}", path.display()))
            .chain(found.cloned())
            .chain(door.kernel_tools().filter(|_| calls > 0));
        lines.extend(
            details
                .chain(advice.map(|advice| format!("help: {advice}")))
                .map(|line| format!("         {line}")),
        );
    }
    if of_program.is_some_and(|attempt| attempt.summary.total_calls() == 0) {
        lines.push("No door saw a call. A static or set-user-id program, or one that clears its environment, can't be watched.".into());
        healthy = false;
    }
    print(|out| lines.iter().try_for_each(|line| writeln!(out, "{}", printable(line))))?;
    Ok(if healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn probe_command(doors: &Doors, door: &dyn Door) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["probe", door.api().name()]).arg(door.library_to_probe(doors)?);
    Ok(command)
}

fn attempt(doors: &Doors, command: &mut Command) -> Result<Attempt> {
    let scratch = tempfile::tempdir()?;
    let (out, linker) = (scratch.path().join("out"), scratch.path().join("linker"));
    std::fs::create_dir(&linker)?;
    doors.apply(command);
    command
        .env("OFFTRACE_LAYERS", "errors")
        .env("OFFTRACE_OUTPUT", folder::as_pattern(&out))
        .env(settings::UNDER_RUN, "1");
    command.env_remove("OFFTRACE_ONLY").env("LD_DEBUG", "libs").env("LD_DEBUG_OUTPUT", linker.join("log"));
    let output = command
        .stdin(Stdio::null())
        .output()
        .with_context(|| format!("cannot run {}", command.get_program().display()))?;

    let mut libraries = BTreeSet::new();
    for log in std::fs::read_dir(linker)? {
        let text = std::fs::read(log?.path())?;
        let text = String::from_utf8_lossy(&text);
        let started =
            text.lines().filter_map(|line| std::fs::canonicalize(line.split_once("calling init: ")?.1).ok());
        libraries.extend(started.filter(|path| !library::is_ours(path)));
    }
    let said = String::from_utf8_lossy(&output.stdout).lines().last().unwrap_or_default().into();
    Ok(Attempt { summary: Summary::read(&out), libraries, said })
}

fn serves(library: &Path, door: &dyn Door) -> bool {
    let file = library.file_name().unwrap_or_default().to_string_lossy();
    door.library_prefixes().iter().any(|prefix| file.starts_with(prefix))
}
