//! `cargo xtask`: the project's chores. Each chore first installs the tools that it needs.

mod dist;
mod fuzz;
mod nvidia;
mod shell;
mod tools;

use anyhow::{Context, Result, anyhow};
use shell::{cargo, root, run, target};
use std::process::Command;

const USAGE: &str = "\
cargo xtask sample            run two faulty OpenCL programs under offtrace, on PoCL
cargo xtask test [ARGS]       run the tests; ARGS go to `cargo test`
cargo xtask gpu               run the suites that need an NVIDIA GPU
cargo xtask gpu-programs      only build their SYCL programs, in target/nvidia-sycl
cargo xtask bench [GROUP...]  print the benchmarks' table
cargo xtask fuzz [SECONDS]    run each fuzz target for that long; by default, 10 seconds from a fixed seed
cargo xtask lint              rustfmt, clippy, ruff and mypy
cargo xtask generate          write layer/api/src/generated from the headers
cargo xtask dist              build the release archive and the wheel, in target/dist
cargo xtask tools             only install what the tests need";

fn main() -> Result<()> {
    std::env::set_current_dir(root())?;
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.split_first().map(|(task, rest)| (task.as_str(), rest)) {
        Some(("sample", [])) => sample(),
        Some(("test", rest)) => with_everything(cargo(&["test", "--workspace", "--no-fail-fast"]).args(rest)),
        Some(("gpu", [])) => gpu(),
        Some(("gpu-programs", [])) => nvidia::sycl_programs().map(drop),
        Some(("bench", rest)) => {
            tools::applications()?;
            with_everything(cargo(&["run", "--release", "-qp", "offtrace-bench", "--"]).args(rest))
        }
        Some(("fuzz", [])) => fuzz::each_target(10, Some(1)),
        Some(("fuzz", [seconds])) => fuzz::each_target(seconds.parse().context("SECONDS is a number")?, None),
        Some(("lint", [])) => lint(),
        Some(("generate", [])) => generate(),
        Some(("dist", [])) => dist::build(&release()?),
        Some(("tools", [])) => tools::install_all(),
        _ => Err(anyhow!("usage:\n{USAGE}")),
    }
}

/// Builds the command, and returns its path.
fn release() -> Result<std::path::PathBuf> {
    run(&mut cargo(&["build", "--release"]))?;
    Ok(target().join("release/offtrace"))
}

fn with_everything(command: &mut Command) -> Result<()> {
    tools::install_all()?;
    run(command.env("TEST_OFFTRACE", release()?))
}

fn gpu() -> Result<()> {
    let offtrace = release()?;
    run(&mut cargo(&["build", "--release", "-p", "offtrace-runtime", "--example", "interop"]))?;
    run(Command::new("tests/gpu/run").arg(offtrace).arg(nvidia::sycl_programs()?))
}

fn sample() -> Result<()> {
    tools::system_packages(&[tools::OPENCL, tools::COMPILER].concat())?;
    let offtrace = release()?;
    for (name, options) in [("race", &[][..]), ("edge", &["--deep"])] {
        let program = target().join(name);
        run(Command::new("cc")
            .args(["-g", &format!("samples/opencl/{name}.c"), "-lOpenCL", "-o"])
            .arg(&program))?;
        run(Command::new(&offtrace).arg("run").args(options).arg("--").arg(program))?;
    }
    Ok(())
}

fn lint() -> Result<()> {
    run(&mut cargo(&["fmt", "--all", "--check"]))?;
    run(&mut cargo(&["clippy", "--workspace", "--all-targets", "--", "-D", "warnings"]))?;
    let sample = "samples/layers/rust/Cargo.toml";
    run(&mut cargo(&["fmt", "--check", "--manifest-path", sample]))?;
    run(cargo(&["clippy", "--manifest-path", sample, "--", "-D", "warnings"])
        .env("CARGO_TARGET_DIR", target().join("samples")))?;

    let python = tools::python_tools()?.join("bin");
    run(Command::new(python.join("ruff")).arg("check"))?;
    run(Command::new(python.join("ruff")).args(["format", "--check"]))?;
    let sources = shell::stdout(Command::new("git").args(["ls-files", "*.py", ":!tests"]))?;
    if sources.is_empty() {
        Ok(())
    } else {
        run(Command::new(python.join("mypy")).arg("--strict").args(sources.lines()))
    }
}

fn generate() -> Result<()> {
    tools::system_packages(&["libclang-dev", "libze-dev"])?;
    run(cargo(&["run", "-qp", "offtrace-generate", "--"])
        .arg(tools::headers()?)
        .arg("layer/api/src/generated"))
}
