//! The floors: what a program costs under layers that do only what any tracer, or any checker, must do.

use offtrace_tests::{Program, Run, root};

/// The name of the rows under [`traced`].
pub const TRACER: &str = "the least that a tracer does";

/// The name of the rows that add [`checker`].
pub const WITH_SITES: &str = "the least that a tracer does, with call sites";

/// `run` under an OpenCL layer that only records. Offtrace's own layers may be on too.
pub fn traced(run: &Run) -> Run {
    let layer = Program::c("xtask/bench/programs/least_tracer.c").args(["-O2"]).library("libleast_tracer.so");
    run.clone().env("OPENCL_LAYERS", layer.build())
}

/// The value of `OFFTRACE_LAYERS` for a plug-in that only reads call sites, built with these options.
pub fn checker(options: &[&str]) -> String {
    let common = ["-O2".into(), format!("-I{}", root().join("layer/plugin/include").display())];
    let plugin = Program::c("xtask/bench/programs/least_checker.c")
        .args(common)
        .args(options)
        .library("libleast_checker.so");
    plugin.build().display().to_string()
}
