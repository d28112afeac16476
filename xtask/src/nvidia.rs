//! Builds the SYCL programs of the GPU suite for NVIDIA, with the libraries that they need beside them.

use crate::shell::{run, target};
use crate::tools;
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::process::Command;

const PROGRAMS: [(&str, &str); 4] = [
    ("tests/programs/sycl/features.cpp", "-O2"),
    ("tests/programs/sycl/extensions.cpp", "-O2"),
    ("tests/programs/sycl/faults.cpp", "-O1"),
    ("tests/gpu/sycl/speed.cpp", "-O2"),
];
const LIBRARIES: [&str; 6] =
    ["libsycl.so.8", "libur_loader.so.0", "libimf.so", "libsvml.so", "libirng.so", "libintlc.so.5"];
/// The programs hold PTX too, so they run on any later GPU.
const ARCHITECTURE: &str = "--cuda-gpu-arch=sm_80";

/// Builds what is older than its sources, and returns the folder.
pub fn sycl_programs() -> Result<PathBuf> {
    let (compiler, toolkit, folder) =
        (tools::dpcpp()?, tools::cuda_compiler()?, target().join("nvidia-sycl"));
    std::fs::create_dir_all(folder.join("lib"))?;
    for library in LIBRARIES {
        std::fs::copy(compiler.join("lib").join(library), folder.join("lib").join(library))?;
    }
    for (source, optimisation) in PROGRAMS {
        let source = Path::new(source);
        let program = folder.join(source.file_stem().unwrap_or_default());
        if is_current(&program, source)? {
            continue;
        }
        run(Command::new(compiler.join("bin/icpx"))
            .args(["-fsycl", "-fsycl-targets=nvptx64-nvidia-cuda", "-Xsycl-target-backend", ARCHITECTURE])
            .arg(format!("--cuda-path={}", toolkit.display()))
            .args(["-DFOR_NVIDIA", "-static-intel", "-Xarch_host", "-g1", optimisation])
            .arg(source)
            .arg("-o")
            .arg(program))?;
    }
    Ok(folder)
}

/// Whether `program` is newer than `source` and the headers beside it.
fn is_current(program: &Path, source: &Path) -> Result<bool> {
    let Ok(built) = program.metadata().and_then(|file| file.modified()) else { return Ok(false) };
    for entry in std::fs::read_dir(source.parent().unwrap_or(source))? {
        let path = entry?.path();
        if (path == source || path.extension().is_some_and(|end| end == "h"))
            && path.metadata()?.modified()? > built
        {
            return Ok(false);
        }
    }
    Ok(true)
}
