//! `offtrace demo`: `offtrace run` on a faulty program that is built in and needs no driver.

mod heat;

use anyhow::{Context, Result};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    /// The output folder; by default a new one under offtrace-out
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Run the same program with its bug fixed
    #[arg(long)]
    fixed: bool,
    /// Be the program
    #[arg(long, hide = true)]
    child: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.child {
        heat::simulate(args.fixed)?;
        return Ok(ExitCode::SUCCESS);
    }
    let this = std::env::current_exe().context("cannot find offtrace's own file")?;
    let mut program = vec![this.into(), "demo".into(), "--child".into()];
    program.extend(args.fixed.then(|| "--fixed".into()));
    crate::run::run_program(program, args.output)
}
