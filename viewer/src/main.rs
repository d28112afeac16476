//! The `offtrace` command.

mod analysis;
mod demo;
mod devices;
mod diff;
mod doctor;
mod doors;
mod env;
mod explain;
mod export;
mod later_runs;
mod library;
mod manual;
mod new;
mod progress;
mod report;
mod run;
mod stdout;
mod sweep;
mod view;
mod window;

use clap::{CommandFactory, Parser};
use offtrace_core::message;
use std::process::ExitCode;

/// The exit status when offtrace itself can't do what was asked, as for a wrong command line.
const TROUBLE: u8 = 2;

/// Finds bugs in unmodified SYCL, OpenCL, CUDA, Level Zero and HIP programs, and records their timelines.
#[derive(Parser)]
#[command(name = "offtrace", version)]
enum Command {
    /// Run a program and its children under the layers
    Run(run::Args),
    /// Run a built-in faulty program on the host device; needs no driver
    Demo(demo::Args),
    /// Print the `export` lines that put the doors in place, inert until OFFTRACE_LAYERS is set
    Env,
    /// Turn journals into one trace: after a crash, during a run, across ranks
    Export(export::Args),
    /// Print a run's findings, where its time went, and what to change
    Report(report::Args),
    /// Open a run in a browser
    View(view::Args),
    /// Show what got slower or faster between two runs, and which findings are new
    Diff(diff::Args),
    /// List the devices, and why each is chosen, hidden or rejected
    Devices(devices::Args),
    /// List the rules, or explain one with a wrong and a right example
    Explain(explain::Args),
    /// Fail each native call site of a program in turn, and report the errors that were lost
    Sweep(sweep::Args),
    /// Write a small project for a layer or an adapter of your own
    #[command(subcommand)]
    New(new::Args),
    /// Try each door, and say what to do about one that doesn't work
    Doctor(doctor::Args),
    /// Print the table of settings, as Markdown
    Settings,
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
    #[command(hide = true)]
    Probe(doctor::probe::Args),
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Run(args) => run::run(args),
        Command::Demo(args) => demo::run(args),
        Command::Env => env::run(),
        Command::Export(args) => export::run(args),
        Command::Report(args) => report::run(args),
        Command::View(args) => view::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Devices(args) => devices::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Sweep(args) => sweep::run(args),
        Command::New(args) => new::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Settings => manual::settings(),
        Command::Completions { shell } => manual::completions(shell, Command::command()),
        Command::Man => manual::man_page(Command::command()),
        Command::Probe(args) => doctor::probe::run(args),
    };
    result.unwrap_or_else(|error| {
        // A closed pipe is no error: a reader such as `head` stops early on purpose.
        let closed = |cause: &std::io::Error| cause.kind() == std::io::ErrorKind::BrokenPipe;
        if error.chain().filter_map(|cause| cause.downcast_ref()).any(closed) {
            return ExitCode::SUCCESS;
        }
        message::say(format!("{error:#}"));
        ExitCode::from(TROUBLE)
    })
}
