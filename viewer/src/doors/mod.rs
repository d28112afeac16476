//! What is particular to each API: how its door is put in a program's way, how `doctor` tries the
//! door, and the API's words in reports. Each API has a folder here, and a row in [`ALL`].
//!
//! An API's `stand_in.rs` is part of the build script: see `build/stand_ins.rs`.

mod cuda;
mod door;
mod environment;
mod hip;
mod installed;
mod level_zero;
mod opencl;
mod search;
mod ur;

pub use door::{Door, Probed};
pub use environment::{Doors, Variable};

use crate::library::{Library, StandIn};
use anyhow::Result;
use offtrace_api::Api;
use offtrace_core::{Settings, settings};
use std::ffi::OsStr;

/// The library through which allocators tell of their blocks.
const POOLS: StandIn = StandIn {
    soname: env!("POOLS_SONAME"),
    bytes: include_bytes!(concat!(env!("OUT_DIR"), "/", env!("POOLS_SONAME"))),
};

/// Every door, in the order in which their variables are set.
pub static ALL: &[&dyn Door] = &[&opencl::OpenCl, &ur::Ur, &cuda::Cuda, &level_zero::LevelZero, &hip::Hip];

/// The door of `api`. A journal may have an API for which this command has no door.
pub fn of(api: Api) -> Option<&'static dyn Door> {
    ALL.iter().copied().find(|door| door.api() == api)
}

impl<'a> Doors<'a> {
    /// Unpacks the libraries and chooses the variables of every door.
    pub fn new(settings: &'a Settings, program: Option<&'a OsStr>) -> Result<Doors<'a>> {
        let mut doors = Doors { library: Library::unpack()?, settings, program, variables: Vec::new() };
        doors.set(settings::LIBRARY, doors.library.shim());
        doors.prepend("LD_PRELOAD", doors.library.signals()?);
        doors.prepend("LD_PRELOAD", doors.library.stand_in(POOLS, None)?);
        // Where no program is named, the layers may be chosen later.
        if program.is_none() || settings.layers.has(&settings::LayerName::Memory) {
            doors.prepend("LD_PRELOAD", doors.library.system_calls()?);
        }
        // The preloaded libraries tell AddressSanitizer the same, unless the program has default options of its own.
        doors.prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
        ALL.iter().try_for_each(|door| door.add_variables(&mut doors))?;
        Ok(doors)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_api_has_a_door() {
        assert_eq!(Vec::from_iter(ALL.iter().map(|door| door.api())), Api::ALL);
    }
}
