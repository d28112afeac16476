//! The `offtrace` command.

mod analysis;
mod demo;
mod devices;
mod diff;
mod doors;
mod env;
mod export;
mod library;
mod report;
mod run;
mod view;

use clap::Parser;
use offtrace_core::message;
use std::process::ExitCode;

/// The exit status when offtrace itself can't do what was asked, as for a wrong command line.
const TROUBLE: u8 = 2;

/// Finds bugs in unmodified SYCL, OpenCL and CUDA programs, and records their timelines.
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
    };
    result.unwrap_or_else(|error| {
        // A reader such as `head` has seen all that it wanted.
        let closed = |cause: &std::io::Error| cause.kind() == std::io::ErrorKind::BrokenPipe;
        if error.chain().filter_map(|cause| cause.downcast_ref()).any(closed) {
            return ExitCode::SUCCESS;
        }
        message::say(format!("{error:#}"));
        ExitCode::from(TROUBLE)
    })
}
