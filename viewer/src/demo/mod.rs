//! `offtrace demo`.

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> anyhow::Result<std::process::ExitCode> {
    Err(anyhow::anyhow!("not built yet"))
}
