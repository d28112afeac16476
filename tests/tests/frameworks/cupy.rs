//! The hook for CuPy, in a script that plays CuPy's pool. CuPy itself needs a GPU.

use crate::source;
use offtrace_tests::{Case, Program, Run, mock_cuda, tool};
use std::path::Path;

/// A run of the script, which finds CuPy's module in `folder`.
fn arrays(folder: &Path) -> Run {
    let module = folder.join("cupy/cuda/memory.cpython.so");
    std::fs::create_dir_all(module.parent().unwrap()).unwrap();
    std::fs::copy(Program::c(source("unknown_release.c")).library("memory.so").build(), &module).unwrap();
    let run = mock_cuda::script(tool("py/bin/python"), source("arrays.py")).env("TEST_CUPY_MODULE", module);
    run.option("--layers", "validate")
}

#[test]
fn the_interpreter_runs_the_hook_and_later_threads_have_it() {
    let folder = tempfile::tempdir().unwrap();
    Case::check_all(source("arrays.py"), &arrays(folder.path()));
}

#[test]
fn a_hook_that_fails_is_explained_by_its_exception() {
    let folder = tempfile::tempdir().unwrap();
    let finished =
        arrays(folder.path()).args(["in_a_thread", "fixed"]).env("TEST_CUPY_LACKS_HOOK", "1").watched();
    assert!(finished.assert_success().stderr.contains("that we know (AttributeError("), "{finished}");
}
