//! The variables that put the OpenCL door in place.

use super::{Doors, search};
use crate::library::OPENCL_LOADER;
use anyhow::{Context, Result};
use offtrace_core::settings::{self, OpenClDoor};
use std::path::Path;

const LAYERS: &str = "OPENCL_LAYERS";

pub fn add(doors: &mut Doors) -> Result<()> {
    // First, because ocl-icd cuts the variable at its first colon, and children then see only that.
    doors.prepend(LAYERS, doors.library.shim());

    let way = doors.settings.opencl_door;
    let linked = doors.program.and_then(|program| search::linked_to(program, OPENCL_LOADER.soname));
    let Some(loader) = linked.clone().or_else(|| search::on_library_path(OPENCL_LOADER.soname)) else {
        return Ok(());
    };
    if way == OpenClDoor::Layer || (way == OpenClDoor::Auto && takes_layers(&loader)) {
        return Ok(());
    }
    let stand_in = doors.library.stand_in(OPENCL_LOADER, None)?;
    doors.set(settings::OPENCL_LOADER, loader);
    // Preloading also beats an RPATH, but takes the calls of private loaders too, such as pyopencl's.
    if way == OpenClDoor::StandIn || linked.is_some() {
        doors.prepend("LD_PRELOAD", stand_in);
    } else {
        doors.prepend("LD_LIBRARY_PATH", stand_in.parent().context("a stand-in has a folder")?);
    }
    Ok(())
}

/// A loader that takes layers has the variable's name in it.
pub fn takes_layers(loader: &Path) -> bool {
    std::fs::read(loader)
        .is_ok_and(|bytes| bytes.windows(LAYERS.len()).any(|window| window == LAYERS.as_bytes()))
}
