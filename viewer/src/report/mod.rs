//! `offtrace report`: a run's findings, where its time went, and what to change.

mod sarif;
mod text;
mod verdict;

use crate::analysis::{self, table};
use crate::stdout::{print, print_json};
use offtrace_core::Severity;
use offtrace_core::finding::suppressions::Suppressions;
use offtrace_core::message;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    /// The output folders of one run
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// What to print
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// How many findings, and rows of each table, the text has at most
    #[arg(long, value_name = "N", default_value_t = table::DEFAULT_TOP)]
    top: usize,
    /// List the notes too, after the errors and warnings
    #[arg(long)]
    notes: bool,
    #[command(flatten)]
    window: crate::window::Args,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Tables for a terminal
    Text,
    /// Everything, for scripts
    Json,
    /// The findings as SARIF 2.1.0, for code scanning
    Sarif,
    /// A suppressions file that accepts the run's errors and warnings
    Suppressions,
}

/// Runs the command.
pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let window = args.window.window()?;
    match args.format {
        Format::Text => {
            let report = analysis::analyse(&args.folders, &[], window, None)?;
            let least = if args.notes { Severity::Note } else { Severity::Warning };
            print(|out| text::write(out, &report, least, args.top))?;
        }
        Format::Json => print_json(&analysis::analyse(&args.folders, &[], window, None)?)?,
        Format::Sarif => {
            let read = analysis::findings::read(&args.folders)?;
            read.problems.iter().for_each(message::say);
            // A `Value` prints the members of its objects in the order of their names.
            print_json(&serde_json::to_value(sarif::log(&read, &std::env::current_dir()?))?)?;
        }
        Format::Suppressions => {
            let read = analysis::findings::read(&args.folders)?;
            read.problems.iter().for_each(message::say);
            let serious = read.findings.iter().filter(|finding| finding.severity > Severity::Note);
            let toml = Suppressions::accepting(serious).to_toml()?;
            print(|out| out.write_all(toml.as_bytes()))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
