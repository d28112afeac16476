//! Pools that tell of their blocks through NVTX's memory annotations, or on another API than CUDA.

use crate::source;
use offtrace_tests::{Case, Program, Run, mock_cuda, tool};

fn annotated() -> Run {
    let program = mock_cuda::program(source("nvtx_pool.c")).args(["-I".into(), tool("hdr/nvtx")]);
    mock_cuda::run(program.build()).option("--device-records", "off")
}

#[test]
fn nvtx_regions_are_blocks() {
    Case::check_all(source("nvtx_pool.c"), &annotated());
}

#[test]
fn the_report_has_the_memory_in_use_beside_the_memory_reserved() {
    let run = annotated().args(["region_resized", "fixed"]).watched();
    let report = offtrace_tests::run::command(["report".into(), run.assert_clean().out()]);
    assert!(report.stdout.contains("44.0 KiB reserved, 8.00 KiB in use"), "{report}");
}

#[test]
fn an_opencl_pool_bounds_its_kernels_and_runs_without_us() {
    let run = Run::new(Program::opencl(source("svm_pool.c")).build()).option("--layers", "deep");
    Case::check_all(source("svm_pool.c"), &run);
    run.args(["kernel_leaves_its_block", "fixed"]).bare().assert_success();
}
