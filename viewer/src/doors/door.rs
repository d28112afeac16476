//! All that the commands need to know about one API.

use super::environment::Doors;
use anyhow::Result;
use offtrace_api::{Api, Status};
use std::path::{Path, PathBuf};

/// What a client finds when it starts an API.
pub struct Probed {
    pub status: Status,
    pub count: u32,
    /// What was counted, such as `device(s)`.
    pub noun: &'static str,
}

/// One API's door, and the words that the commands use for that API.
pub trait Door: Sync {
    fn api(&self) -> Api;

    /// Whether the door has yet to meet its vendor's hardware. A run's summary names such an API only if it was used.
    fn is_experimental(&self) -> bool {
        false
    }

    /// Adds the variables that put the door between a program and the API's loader or driver.
    fn add_variables(&self, doors: &mut Doors) -> Result<()>;

    /// The functions that pin host memory, for the advice on pageable copies.
    fn pinning_functions(&self) -> &'static [&'static str] {
        &[]
    }

    /// The title of a queue's track in `view`, if the API has its own words for a device and a queue.
    fn queue_title(&self, _device: u32, _queue: u64) -> Option<String> {
        None
    }

    /// How the file names of the API's loaders and runtimes start, by which `doctor` sees the API in use.
    fn library_prefixes(&self) -> &'static [&'static str];

    /// The library that `doctor` opens to try the door.
    fn library_to_probe(&self, doors: &Doors) -> Result<PathBuf>;

    /// Starts the API as any client would. `find` gives the address of a function by its name.
    ///
    /// # Safety
    ///
    /// `find` must give the functions of a loader or driver of this API, which stays loaded.
    unsafe fn probe(&self, find: &dyn Fn(&str) -> Result<usize>) -> Result<Probed>;

    /// `doctor`'s line about the tools that the `kernels` layer needs for this API, if it needs any.
    fn kernel_tools(&self) -> Option<String> {
        None
    }

    /// `doctor`'s help when the API's library is absent.
    fn how_to_install(&self) -> &'static str;

    /// `doctor`'s help when `library` is loaded and yet the door sees no call.
    fn how_to_mend(&self, library: &Path) -> &'static str;
}
