//! The Level Zero door: a stand-in for the loader, where there is a real one.

use super::installed::linked_stand_in;
use super::{Door, Doors, Probed};
use crate::library::{self, StandIn};
use anyhow::{Context, Result};
use offtrace_api::{Api, Args as _, Ptr, ze};
use offtrace_core::settings::LayerName;
use std::path::{Path, PathBuf};

const LOADER: (StandIn, &str) = linked_stand_in!("libze_loader.so.1");
/// Names the folder in which Intel's adapters look for the loader, in place of the library path.
const LOADERS_FOLDER: &str = "ZEL_LIBRARY_PATH";
/// Keeps Intel's adapters from cutting allocations out of pools, inside which a checked kernel would see no bounds.
const NO_POOLS: &str = "UR_L0_DISABLE_USM_ALLOCATOR";

pub struct LevelZero;

impl Door for LevelZero {
    fn api(&self) -> Api {
        Api::LevelZero
    }

    fn is_experimental(&self) -> bool {
        true
    }

    fn add_variables(&self, doors: &mut Doors) -> Result<()> {
        if doors.settings.layers.has(&LayerName::Kernels) && std::env::var_os(NO_POOLS).is_none() {
            doors.set(NO_POOLS, "1");
        }
        let named = std::env::var_os(LOADERS_FOLDER).map(|folder| Path::new(&folder).join(LOADER.0.soname));
        let Some(real) = named.filter(|path| path.is_absolute() && path.exists() && !library::is_ours(path))
        else {
            return doors.stand_before(LOADER);
        };
        let stand_in = doors.unpack_before(LOADER, &real)?;
        let folder = stand_in.parent().context("a stand-in has a folder")?;
        doors.set(LOADERS_FOLDER, folder);
        doors.prepend("LD_LIBRARY_PATH", folder);
        Ok(())
    }

    fn library_prefixes(&self) -> &'static [&'static str] {
        &["libze_loader.so"]
    }

    fn library_to_probe(&self, _: &Doors) -> Result<PathBuf> {
        Ok(LOADER.0.soname.into())
    }

    unsafe fn probe(&self, find: &dyn Fn(&str) -> Result<usize>) -> Result<Probed> {
        let mut count = 0u32;
        let (init, get) = (find("zeInit")?, find("zeDriverGet")?);
        // SAFETY: the caller vouches for the addresses, and `count` outlives the calls.
        let status = unsafe {
            let started = ze::zeInit { flags: 0 }.call_at(init);
            let args = ze::zeDriverGet { pCount: Ptr::new(&raw mut count), phDrivers: Ptr::NULL };
            if started.is_success() { args.call_at(get) } else { started }
        };
        Ok(Probed { status, count, noun: "driver(s)" })
    }

    fn how_to_install(&self) -> &'static str {
        "libze_loader.so.1 was not found; Debian's package is libze1"
    }

    fn how_to_mend(&self, _: &Path) -> &'static str {
        "the program brings a loader of its own; put that loader's folder on LD_LIBRARY_PATH"
    }
}
