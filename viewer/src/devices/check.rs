//! Runs the conformance suite, with a line for each check.

use crate::stdout::print;
use anyhow::Result;
use clap::builder::PossibleValuesParser;
use offtrace_core::message::printable;
use offtrace_runtime::Runtime;
use offtrace_runtime::conformance::{CHECKS, Check, Code, Outcome, Suite};
use std::io::Write;
use std::process::ExitCode;

/// Which checks to run.
#[derive(clap::Args)]
pub struct Choice {
    /// Also run the checks that misuse the API on purpose, which the validators will report
    #[arg(long, requires = "check")]
    with_errors: bool,
    /// Run only these checks
    #[arg(long, requires = "check", value_name = "CHECKS", value_delimiter = ',', value_parser = names())]
    only: Vec<String>,
    /// Leave out these checks
    #[arg(long, requires = "check", value_name = "CHECKS", value_delimiter = ',', value_parser = names())]
    skip: Vec<String>,
}

fn names() -> PossibleValuesParser {
    PossibleValuesParser::new(CHECKS.iter().map(|check| check.name))
}

impl Choice {
    fn has(&self, check: &Check) -> bool {
        let is_in = |names: &[String]| names.iter().any(|name| name == check.name);
        let is_usual = self.with_errors || !check.provokes;
        !is_in(&self.skip) && if self.only.is_empty() { is_usual } else { is_in(&self.only) }
    }
}

pub fn run(runtime: &Runtime, choice: &Choice) -> Result<ExitCode> {
    // Having no device is a failure; `default_device` gives the error that says why.
    runtime.default_device()?;
    let (mut passed, mut unsupported, mut failed) = (0, 0, 0);
    for device in runtime.devices()? {
        let (name, platform) = (printable(&device.properties().name), printable(&device.platform().name));
        print(|out| writeln!(out, "{}: {name} ({platform})", device.backend().name()))?;
        let suite = Suite::new(&device, Code::of(device.backend()))?;
        for check in CHECKS.iter().filter(|check| choice.has(check)) {
            let (count, verdict, why) = match suite.run(check) {
                Outcome::Passed => (&mut passed, "ok", String::new()),
                Outcome::Unsupported(why) => (&mut unsupported, "unsupported", format!(": {why}")),
                Outcome::Failed(why) => (&mut failed, "FAILED", format!(": {why}")),
            };
            *count += 1;
            print(|out| writeln!(out, "  {verdict:<11} {}{}", check.name, printable(&why)))?;
        }
    }
    print(|out| writeln!(out, "{passed} passed, {unsupported} unsupported, {failed} failed"))?;
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
