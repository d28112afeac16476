//! The hook for CuPy, in a script that plays CuPy's pool. CuPy itself needs a GPU.

use crate::source;
use offtrace_tests::{Case, Program, mock_cuda, tool};

#[test]
fn the_interpreter_runs_the_hook_and_later_threads_have_it() {
    let folder = tempfile::tempdir().unwrap();
    let module = folder.path().join("cupy/cuda/memory.cpython.so");
    std::fs::create_dir_all(module.parent().unwrap()).unwrap();
    std::fs::copy(Program::c(source("unknown_release.c")).library("memory.so").build(), &module).unwrap();
    let run = mock_cuda::script(tool("py/bin/python"), source("arrays.py")).env("TEST_CUPY_MODULE", module);
    Case::check_all(source("arrays.py"), &run.option("--layers", "validate"));
}
