//! The Level Zero driver of `tests/test-level-zero` behind Intel's loader, and programs that run on it.

use crate::sycl::OneApi;
use crate::{Program, Run, root, tool};
use std::ffi::OsStr;
use std::path::Path;

/// The variable that chooses between Intel's two adapters.
pub const V2: &str = "SYCL_UR_USE_LEVEL_ZERO_V2";
/// The variables that choose each adapter.
pub const ADAPTERS: [(&str, &str); 3] = [(V2, "0"), (V2, "1"), ("OFFTRACE_ADAPTERS", "level_zero")];

/// A run of the C program at `source`, which links the loader and may read the SPIR-V at `KERNELS`.
pub fn program(source: impl AsRef<Path>) -> Run {
    let compile = Program::with("clang-15", "tests/programs/level_zero/kernels.cl");
    let kernels = compile.args(["-c", "-g0", "-O2", "-target", "spir64", "-emit-llvm"]).build();
    let spirv = Program::translated("llvm-spirv-15", kernels).build();
    let path = format!("-DKERNELS=\"{}\"", spirv.display());
    run(OneApi::V2026, Program::c(source).args([path.as_str(), "-lze_loader"]).build())
}

/// A run of `program` that finds a current loader, the driver, and the libraries of `release`.
pub fn run(release: OneApi, program: impl AsRef<OsStr>) -> Run {
    let parts = ["commands.c", "kernels.c", "empty_tables.c"]
        .map(|part| root().join("tests/test-level-zero").join(part));
    let driver = Program::c("tests/test-level-zero/device.c").args(parts).args(["-O1", "-Wl,-Bsymbolic"]);
    let path = std::env::join_paths([release.libraries(), tool("level-zero/lib")]).unwrap();
    let opencl = if release == OneApi::V2025 {
        "dpcpp/lib/intel-ocl-cpu/libintelocl.so"
    } else {
        "dpctl/lib/libintelocl.so"
    };
    let run = Run::new(program).env("LD_LIBRARY_PATH", path).env("TEST_OPENCL_DRIVER", tool(opencl));
    run.env("ZE_ENABLE_ALT_DRIVERS", driver.library("libze_test.so.1").build())
}
