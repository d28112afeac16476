//! Builds the stand-in libraries. Each has the soname, exports and symbol versions of the library that
//! it stands in for, and nothing else: a process that never calls a stand-in never loads the shim.
//! The libraries that stand before `sigaction` and before system calls are built here too.

#[path = "../src/doors/cuda/stand_in.rs"]
mod cuda;
#[path = "../../layer/frameworks/src/exports.rs"]
mod frameworks;
#[path = "../src/doors/hip/stand_in.rs"]
mod hip;
#[path = "../src/doors/level_zero/stand_in.rs"]
mod level_zero;
#[path = "../src/doors/opencl/stand_in.rs"]
mod opencl;
#[path = "../src/doors/ur/stand_in.rs"]
mod ur;

use crate::{Result, run};
use offtrace_api::Status;
use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

struct StandIn {
    soname: &'static str,
    exports: BTreeSet<&'static str>,
    /// The real library's symbol versions.
    versions: &'static [&'static str],
    /// What an export returns when nothing implements it.
    unsupported: Status,
    /// The name of a link to the real driver, if the stand-in depends on the driver. Through that
    /// dependency `dlsym` finds the driver's functions that are newer than our tables.
    driver_link: Option<&'static str>,
}

pub fn build(out: &Path) -> Result {
    println!("cargo::rerun-if-changed=stand-in");
    run(linker(out, "libofftrace-signals.so")?.args([
        "stand-in/signals.c",
        "-Wl,-Bsymbolic-functions",
        "-ldl",
    ]))?;
    run(linker(out, "libofftrace-memory.so")?.args([
        "stand-in/system_calls.c",
        "-fno-omit-frame-pointer",
        "-Wl,-Bsymbolic-functions",
        "-ldl",
    ]))?;
    let all = [opencl::stand_in(), ur::stand_in(), cuda::stand_in(), level_zero::stand_in(), pools()];
    all.into_iter().chain(hip::stand_ins()).try_for_each(|stand_in| stand_in.build(out))
}

/// The library through which allocators tell of their blocks.
fn pools() -> StandIn {
    use frameworks::*;
    println!("cargo::rustc-env=POOLS_SONAME={SONAME}");
    StandIn {
        soname: SONAME,
        exports: [POOL_ALLOCATED, POOL_FREED, PYTORCH_USAGE, PYTORCH_OUT_OF_MEMORY].into(),
        versions: &[],
        unsupported: Status::SUCCESS,
        driver_link: None,
    }
}

impl StandIn {
    fn build(&self, out: &Path) -> Result {
        let list = format!("{}.inc", self.soname);
        std::fs::write(
            out.join(&list),
            self.exports.iter().map(|name| format!("export {name}\n")).collect::<String>(),
        )?;
        let mut compiler = linker(out, self.soname)?;
        compiler.args(["stand-in/bind.c", "stand-in/exports.S", "-ldl", "-I"]).arg(out);
        compiler.arg(format!("-DEXPORTS=\"{list}\"")).arg(format!("-DUNSUPPORTED={}", self.unsupported.0));
        if !self.versions.is_empty() {
            // The version nodes need only exist: a symbol without a version satisfies a reference to any
            // version.
            let script = out.join(format!("{}.map", self.soname));
            std::fs::write(
                &script,
                self.versions.iter().map(|node| format!("{node} {{}};\n")).collect::<String>(),
            )?;
            compiler.args(["-Xlinker", "--version-script", "-Xlinker"]).arg(script);
        }
        if let Some(name) = self.driver_link {
            println!("cargo::rustc-env=DRIVER_LINK_OF_{}={name}", self.soname);
            run(linker(out, name)?.args(["-x", "c", "/dev/null"]))?;
            compiler.args(["-Wl,--no-as-needed,-rpath,$ORIGIN"]).arg(out.join(name));
        }
        run(&mut compiler)
    }
}

fn linker(out: &Path, soname: &str) -> Result<Command> {
    let mut compiler = cc::Build::new().opt_level(2).debug(false).try_get_compiler()?.to_command();
    compiler.args(["-shared", "-s", "-Wl,-z,nodelete"]).arg(format!("-Wl,-soname,{soname}"));
    compiler.arg("-o").arg(out.join(soname));
    Ok(compiler)
}
