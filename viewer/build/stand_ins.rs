//! Builds the stand-in libraries. Each has the soname, exports and symbol versions of the library that
//! it stands in for, and nothing else: a process that never calls one never loads the shim.

use crate::{Result, run};
use offtrace_api::{Api, Status, cl, cuda, ur};
use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

/// The CUDA stand-in depends on this name, a link to the real driver. So `dlsym` finds the functions
/// that are newer than our tables.
const CUDA_DRIVER_LINK: &str = "libofftrace-cuda-driver.so";

/// Another profiler calls these as it takes CUPTI; seeing them lets us step aside first.
const CUPTI_HANDOVER: [&str; 2] =
    ["cuptiActivityRegisterCallbacks", "cuptiActivityRegisterTimestampCallback"];

struct StandIn {
    soname: &'static str,
    exports: BTreeSet<&'static str>,
    versions: &'static [&'static str],
    unsupported: Status,
    depends_on: Option<&'static str>,
}

pub fn build(out: &Path) -> Result {
    println!("cargo::rerun-if-changed=stand-in");
    println!("cargo::rustc-env=CUDA_DRIVER_LINK={CUDA_DRIVER_LINK}");
    let all = |api: Api| api.functions().map(|function| function.name());
    let stand_ins = [
        StandIn {
            soname: "libOpenCL.so.1",
            exports: cl::DISPATCH.iter().flatten().map(|function| function.name()).collect(),
            versions: &[
                "OPENCL_1.0",
                "OPENCL_1.1",
                "OPENCL_1.2",
                "OPENCL_2.0",
                "OPENCL_2.1",
                "OPENCL_2.2",
                "OPENCL_3.0",
                "OPENCL_3.1",
            ],
            unsupported: cl::CL_INVALID_OPERATION,
            depends_on: None,
        },
        StandIn {
            soname: "libur_loader.so.0",
            exports: all(Api::Ur).collect(),
            versions: &["LIBUR_LOADER_0.12"],
            unsupported: ur::UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
            depends_on: None,
        },
        StandIn {
            soname: "libcuda.so.1",
            exports: all(Api::Cuda).chain(CUPTI_HANDOVER).collect(),
            versions: &[],
            unsupported: cuda::CUDA_ERROR_NOT_FOUND,
            depends_on: Some(CUDA_DRIVER_LINK),
        },
    ];
    stand_ins.iter().try_for_each(|stand_in| stand_in.build(out))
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
            // The nodes need only exist: a symbol without a version satisfies a reference to any.
            let script = out.join(format!("{}.map", self.soname));
            std::fs::write(
                &script,
                self.versions.iter().map(|node| format!("{node} {{}};\n")).collect::<String>(),
            )?;
            compiler.args(["-Xlinker", "--version-script", "-Xlinker"]).arg(script);
        }
        if let Some(name) = self.depends_on {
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
