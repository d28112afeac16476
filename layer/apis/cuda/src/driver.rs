//! The installed CUDA driver, to which the door forwards.

use offtrace_api::{Api, Ptr, cuda};
use offtrace_core::Driver;
use offtrace_core::library::Library;
use offtrace_core::link::Link;

/// The driver's functions, once [`library`] has found it.
pub static DRIVER: Driver = Driver::new();

// SAFETY: the link is to the real driver.
static LINK: Link = unsafe { Link::new(&["libofftrace-cuda-driver.so"], Api::Cuda, &DRIVER) };

/// The installed driver, with its functions in [`DRIVER`].
pub fn library() -> Option<Library> {
    LINK.library()
}

/// The newest CUDA that the driver supports, such as 13000; zero if it doesn't say.
pub fn version() -> i32 {
    let mut version = 0;
    // SAFETY: `version` outlives the call.
    unsafe { DRIVER.call(cuda::cuDriverGetVersion { driverVersion: Ptr::new(&raw mut version) }) };
    version
}
