//! The HIP door: a stand-in for each release of the runtime, and of ROCTX, that is installed.

use super::installed::linked_stand_in;
use super::{Door, Doors, Probed, search};
use crate::library::StandIn;
use anyhow::Result;
use offtrace_api::{Api, Args as _, Ptr, hip};
use std::path::{Path, PathBuf};

const RUNTIMES: [(StandIn, &str); 3] = [
    linked_stand_in!("libamdhip64.so.5"),
    linked_stand_in!("libamdhip64.so.6"),
    linked_stand_in!("libamdhip64.so.7"),
];
const MARKERS: [(StandIn, &str); 2] =
    [linked_stand_in!("libroctx64.so.4"), linked_stand_in!("librocprofiler-sdk-roctx.so.1")];

pub struct Hip;

impl Door for Hip {
    fn api(&self) -> Api {
        Api::Hip
    }

    fn is_experimental(&self) -> bool {
        true
    }

    fn add_variables(&self, doors: &mut Doors) -> Result<()> {
        let file = |soname| search::on_library_path(soname).and_then(|path| path.canonicalize().ok());
        // The last one goes first on the library path, and so must be the one that `libamdhip64.so` means.
        let mut runtimes = RUNTIMES;
        runtimes.sort_by_key(|(stand_in, _)| file(stand_in.soname) == file("libamdhip64.so"));
        runtimes.into_iter().chain(MARKERS).try_for_each(|stand_in| doors.stand_before(stand_in))
    }

    fn queue_title(&self, device: u32, queue: u64) -> Option<String> {
        Some(format!("GPU {device}, stream {queue}"))
    }

    fn library_prefixes(&self) -> &'static [&'static str] {
        &["libamdhip64.so"]
    }

    fn library_to_probe(&self, _: &Doors) -> Result<PathBuf> {
        let mut sonames = RUNTIMES.into_iter().rev().map(|(stand_in, _)| stand_in.soname);
        Ok(sonames
            .find(|soname| search::on_library_path(soname).is_some())
            .unwrap_or("libamdhip64.so")
            .into())
    }

    unsafe fn probe(&self, find: &dyn Fn(&str) -> Result<usize>) -> Result<Probed> {
        let mut count = 0u32;
        // SAFETY: the caller vouches for the address, and `count` outlives the call.
        let status = unsafe {
            hip::hipGetDeviceCount { count: Ptr::new(&raw mut count).cast() }
                .call_at(find("hipGetDeviceCount")?)
        };
        Ok(Probed { status, count, noun: "device(s)" })
    }

    fn how_to_install(&self) -> &'static str {
        "libamdhip64 was not found; it comes with ROCm, whose lib folder must be on LD_LIBRARY_PATH"
    }

    fn how_to_mend(&self, _: &Path) -> &'static str {
        "the program brings a runtime of its own; put that runtime's folder on LD_LIBRARY_PATH"
    }
}
