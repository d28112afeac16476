//! The variables that put the CUDA door in place.

use super::{Doors, search};
use crate::library::{self, CUDA_DRIVER};
use std::path::Path;

/// Names the one library that NVTX reports to.
const NVTX_TOOL: &str = "NVTX_INJECTION64_PATH";

pub fn add(doors: &mut Doors) -> anyhow::Result<()> {
    let linked = doors.program.and_then(|program| search::linked_to(program, CUDA_DRIVER.soname));
    // With no driver, a program must find none.
    let Some(driver) = linked.or_else(|| search::on_library_path(CUDA_DRIVER.soname)) else { return Ok(()) };
    let stand_in = doors.library.stand_in(CUDA_DRIVER, Some(&driver))?;
    // Preloading answers for `libcuda.so.1`; the library path for programs that open `libcuda.so`.
    if let Some(folder) = stand_in.parent() {
        doors.prepend("LD_LIBRARY_PATH", folder);
    }
    doors.prepend("LD_PRELOAD", stand_in);
    if std::env::var_os(NVTX_TOOL).is_none_or(|tool| tool.is_empty() || library::is_ours(Path::new(&tool))) {
        doors.set(NVTX_TOOL, doors.library.shim());
    }
    Ok(())
}
