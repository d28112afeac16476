//! Packs the one binary for those who have no Rust: as an archive, and as a wheel.

use crate::shell::{run, stdout, target};
use crate::tools;
use anyhow::{Context, Result};
use std::env::consts::ARCH;
use std::fs;
use std::path::Path;
use std::process::Command;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn build(offtrace: &Path) -> Result<()> {
    let dist = target().join("dist");
    if dist.exists() {
        fs::remove_dir_all(&dist)?;
    }
    archive(offtrace, &dist)?;
    wheel(offtrace, &dist)?;
    for entry in fs::read_dir(&dist)? {
        println!("{}", entry?.path().display());
    }
    Ok(())
}

fn archive(offtrace: &Path, dist: &Path) -> Result<()> {
    let name = format!("offtrace-{VERSION}-linux-{ARCH}");
    let folder = dist.join(&name);
    copy(offtrace, &folder.join("bin/offtrace"))?;
    copy("layer/plugin/include/offtrace_layer.h".as_ref(), &folder.join("include/offtrace_layer.h"))?;
    copy("layer/frameworks/include/offtrace_pool.h".as_ref(), &folder.join("include/offtrace_pool.h"))?;
    for file in ["README.md", "LICENSE"] {
        copy(file.as_ref(), &folder.join(file))?;
    }
    shared_files(offtrace, &folder)?;
    run(Command::new("tar")
        .args(["--owner=0", "--group=0", "-czf", &format!("{name}.tar.gz"), &name])
        .current_dir(dist))?;
    Ok(fs::remove_dir_all(folder)?)
}

fn wheel(offtrace: &Path, dist: &Path) -> Result<()> {
    let folder = dist.join("wheel");
    let [data, info] = ["data", "dist-info"].map(|kind| folder.join(format!("offtrace-{VERSION}.{kind}")));
    copy(offtrace, &data.join("scripts/offtrace"))?;
    shared_files(offtrace, &data.join("data"))?;
    copy("LICENSE".as_ref(), &info.join("licenses/LICENSE"))?;
    let metadata = format!(
        "Metadata-Version: 2.4\nName: offtrace\nVersion: {VERSION}\n\
         Summary: Validates and traces unmodified SYCL, OpenCL, CUDA, Level Zero and HIP programs\n\
         License-Expression: {}\nLicense-File: LICENSE\nDescription-Content-Type: text/markdown\n\n{}",
        env!("CARGO_PKG_LICENSE"),
        fs::read_to_string("README.md")?
    );
    write(&info.join("METADATA"), &metadata)?;
    let tag = format!("py3-none-manylinux_2_{}_{ARCH}", oldest_glibc(offtrace)?);
    write(
        &info.join("WHEEL"),
        &format!("Wheel-Version: 1.0\nGenerator: xtask\nRoot-Is-Purelib: false\nTag: {tag}\n"),
    )?;
    stdout(
        Command::new(tools::python_tools()?.join("bin/wheel"))
            .arg("pack")
            .arg(&folder)
            .arg("--dest-dir")
            .arg(dist),
    )?;
    Ok(fs::remove_dir_all(folder)?)
}

/// The man page and the completions, where a shell looks for them under a prefix.
fn shared_files(offtrace: &Path, prefix: &Path) -> Result<()> {
    for (path, arguments) in [
        ("man/man1/offtrace.1", &["man"][..]),
        ("bash-completion/completions/offtrace", &["completions", "bash"]),
        ("zsh/site-functions/_offtrace", &["completions", "zsh"]),
        ("fish/vendor_completions.d/offtrace.fish", &["completions", "fish"]),
    ] {
        write(&prefix.join("share").join(path), &stdout(Command::new(offtrace).args(arguments))?)?;
    }
    Ok(())
}

/// The N of the oldest glibc 2.N that the binary, and the libraries embedded in it, can run on.
fn oldest_glibc(offtrace: &Path) -> Result<u32> {
    let names = stdout(Command::new("grep").args(["-aoE", r"GLIBC_2\.[0-9]+"]).arg(offtrace))?;
    names
        .lines()
        .filter_map(|name| name.rsplit('.').next()?.parse().ok())
        .max()
        .context("the binary names no glibc")
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to.parent().context("no folder")?)?;
    fs::copy(from, to).map(drop).with_context(|| format!("cannot copy {}", from.display()))
}

fn write(path: &Path, text: &str) -> Result<()> {
    fs::create_dir_all(path.parent().context("no folder")?)?;
    Ok(fs::write(path, text)?)
}
