//! `offtrace devices`: lists the devices and how each was scored, or runs the conformance suite on them.

mod check;
mod describe;

use anyhow::{Result, anyhow};
use offtrace_core::message::suggestion;
use offtrace_runtime::{Backend, Runtime};
use std::io::Write;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    /// How to print the list
    #[arg(long, value_enum, default_value_t = Format::Text, conflicts_with = "check")]
    format: Format,
    /// Run the conformance suite on each device that may be used, or on those of one backend
    #[arg(long, value_name = "BACKEND", value_parser = parse_backend)]
    check: Option<Option<Backend>>,
    #[command(flatten)]
    choice: check::Choice,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

fn parse_backend(name: &str) -> Result<Backend> {
    let known = offtrace_runtime::backends::all().map(Backend::name);
    offtrace_runtime::backends::named(name)
        .ok_or_else(|| anyhow!("there is no such backend{}", suggestion(name, known)))
}

pub fn run(args: Args) -> Result<ExitCode> {
    let runtime = match args.check {
        Some(Some(backend)) => Runtime::with_backends(&[backend])?,
        _ => Runtime::new()?,
    };
    if args.check.is_some() {
        return check::run(&runtime, &args.choice);
    }
    let survey = runtime.survey()?;
    let listing = describe::Listing::of(&survey)?;
    let text = match args.format {
        Format::Text => listing.to_string() + &experimental_devices(&survey),
        Format::Json => serde_json::to_string_pretty(&listing)? + "\n",
    };
    std::io::stdout().write_all(text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

/// A line for each experimental backend that `survey` leaves out, and that has devices.
fn experimental_devices(survey: &offtrace_runtime::Survey) -> String {
    let is_listed = |backend| survey.devices.iter().any(|(device, ..)| device.backend() == backend);
    let line = |backend: Backend| {
        let count = Runtime::with_backends(&[backend]).ok()?.survey().ok()?.devices.len();
        let name = backend.name();
        (count > 0).then(|| {
            format!(
                "{name}  {count} device(s) on an experimental adapter: OFFTRACE_ADAPTERS={name} uses it\n"
            )
        })
    };
    offtrace_runtime::backends::experimental()
        .filter(|&backend| !is_listed(backend))
        .filter_map(line)
        .collect()
}
