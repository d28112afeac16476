//! The HIP runtime of `tests/test-hip`, on the mock CUDA driver with two GPUs, and programs that run on it.

use crate::{Program, Run, mock_cuda, root, tool};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

fn runtime() -> PathBuf {
    let versions = format!("-Wl,--version-script={}", root().join("tests/test-hip/versions.map").display());
    let source = Program::c("tests/test-hip/runtime.c").args([
        "-I".into(),
        tool("hdr/cuda"),
        "-I".into(),
        tool("hdr/hip"),
    ]);
    source.args([versions.as_str(), "-Wl,-Bsymbolic"]).library("libamdhip64.so.7").build()
}

fn roctx() -> PathBuf {
    Program::c("tests/test-hip/roctx.c").library("libroctx64.so.4").build()
}

/// A run of the C program at `source`, which links the runtime and ROCTX.
pub fn program(source: impl AsRef<Path>) -> Run {
    let program = Program::c(source).args(["-I".into(), tool("hdr/hip"), runtime(), roctx()]);
    run(program.args(["-rdynamic"]).build())
}

/// A run of `program` that finds the runtime.
pub fn run(program: impl AsRef<OsStr>) -> Run {
    let nvrtc = Program::c("tests/programs/cuda_door/nvrtc.c").library("libnvrtc.so.12").build();
    let folders = [runtime(), roctx()].map(|library| library.with_file_name(""));
    let run = Run::new(program).env("LD_LIBRARY_PATH", std::env::join_paths(folders).unwrap());
    run.env("TEST_CUDA_DRIVER", mock_cuda::library()).env("TEST_NVRTC", nvrtc).env("MOCK_CUDA_DEVICES", "2")
}
