//! Builds the shim with a cargo of its own. The shim is always optimised, since it runs inside users'
//! programs.

use crate::{Result, run};
use std::env;
use std::path::Path;
use std::process::Command;

/// If this variable is set during the build, no shim is embedded; the command then uses the
/// `libofftrace.so` beside it. That makes for quick rebuilds with `cargo build -p offtrace -p
/// offtrace-shim`.
const BESIDE: &str = "OFFTRACE_INTERNAL_SHIM_BESIDE";

/// At its default level rustc calls each function of another crate through a table, and with cold caches the processor
/// mispredicts every such call. The linker's flag gives the library its full protection all the same.
const DIRECT_CALLS: [&str; 2] = ["-Crelro-level=partial", "-Clink-arg=-Wl,-z,now"];
const FLAG_SEPARATOR: &str = "\x1f";

pub fn build(out: &Path) -> Result {
    let embedded = out.join("libofftrace.so");
    println!("cargo::rerun-if-env-changed={BESIDE}");
    if env::var_os(BESIDE).is_some() {
        return Ok(std::fs::write(embedded, [])?);
    }
    for input in ["layer", "kernels", "validators", "adapters", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed=../{input}");
    }
    // The outer cargo locks its own build folder, so the shim needs another folder. All profiles share that
    // folder.
    let folder = out.ancestors().nth(4).ok_or("OUT_DIR is not inside a target folder")?.join("shim");
    let target = env::var("TARGET")?;
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args(["build", "--release", "--package", "offtrace-shim", "--target", &target]);
    cargo.arg("--target-dir").arg(&folder).env("CARGO_BUILD_BUILD_DIR", &folder);
    let given = env::var("CARGO_ENCODED_RUSTFLAGS")?;
    let flags = Vec::from_iter(given.split_terminator(FLAG_SEPARATOR).chain(DIRECT_CALLS));
    cargo.env("CARGO_ENCODED_RUSTFLAGS", flags.join(FLAG_SEPARATOR));
    run(cargo.env_remove("RUSTC_WORKSPACE_WRAPPER").env_remove("CLIPPY_ARGS"))?;
    std::fs::copy(folder.join(target).join("release/libofftrace.so"), embedded)?;
    Ok(())
}
