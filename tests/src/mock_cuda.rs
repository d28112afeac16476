//! The mock CUDA driver of `tests/mock-cuda`, and programs that run on it.

use crate::{Program, Run, root, tool};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

const SOURCES: &str = "tests/mock-cuda";

/// The mock, as a `libcuda.so.1` that is alone in its folder.
pub fn library() -> &'static Path {
    static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
        let files = std::fs::read_dir(root().join(SOURCES)).unwrap().map(|entry| entry.unwrap().path());
        let mut sources: Vec<PathBuf> =
            files.filter(|path| path.extension().is_some_and(|end| end == "c")).collect();
        sources.sort();
        // `-Bsymbolic`: like the real driver, the mock must not call its own functions through a stand-in.
        let mock = Program::c(&sources[0]).args(&sources[1..]).args(["-O1", "-Wl,-Bsymbolic"]);
        with_headers(mock).library("libcuda.so.1").build()
    });
    &LIBRARY
}

/// The folder to put on the library path.
pub fn folder() -> PathBuf {
    library().parent().unwrap().into()
}

/// The C program at `source`, which links the driver and may export `mock_kernel_*` functions.
pub fn program(source: impl AsRef<Path>) -> Program {
    with_headers(Program::c(source)).args([library()]).args(["-rdynamic"])
}

/// A run of `program` with the mock as its driver.
pub fn run(program: impl AsRef<Path>) -> Run {
    Run::new(program.as_ref()).env("LD_LIBRARY_PATH", folder())
}

/// A run of the Python `script` with the mock as its driver.
pub fn script(python: impl AsRef<Path>, script: impl AsRef<Path>) -> Run {
    let run = run(python).arg(root().join(script)).env("PYTHONDONTWRITEBYTECODE", "1");
    run.option("--device-records", "off")
}

fn with_headers(program: Program) -> Program {
    program.args(["-I".into(), tool("hdr/cuda"), "-I".into(), root().join(SOURCES)])
}
