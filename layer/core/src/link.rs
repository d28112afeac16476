//! The installed library behind a stand-in.

use crate::Driver;
use crate::library::Library;
use offtrace_api::Api;
use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering};

/// The link by which a stand-in depends on the library that it stands in for.
pub struct Link {
    names: &'static [&'static str],
    api: Api,
    driver: &'static Driver,
    is_filled: AtomicBool,
}

impl Link {
    /// The link with one of these file names, whose functions go into `driver`.
    ///
    /// # Safety
    /// The library must export each function of `api` that it has under that function's name.
    pub const unsafe fn new(names: &'static [&'static str], api: Api, driver: &'static Driver) -> Link {
        Link { names, api, driver, is_filled: AtomicBool::new(false) }
    }

    /// The library, if the process has loaded it. Its functions are then in the driver.
    pub fn library(&self) -> Option<Library> {
        // No lock: a library's constructor can come here while another thread waits for the dynamic linker.
        let library = self.names.iter().find_map(Library::loaded)?;
        if !self.is_filled.load(Ordering::Acquire) {
            // SAFETY: the promise of `new`; the library is never unloaded.
            unsafe { self.driver.fill(self.api.functions(), |name: &CStr| library.address(name)) };
            self.is_filled.store(true, Ordering::Release);
        }
        Some(library)
    }
}
