//! The installed CUDA driver, to which the door forwards.

use offtrace_api::{Api, Ptr, cuda};
use offtrace_core::Driver;
use offtrace_core::library::Library;
use std::sync::atomic::{AtomicBool, Ordering};

/// The link to the real driver that the stand-in depends on.
const DRIVER_LINK: &str = "libofftrace-cuda-driver.so";

/// The driver's functions, once [`library`] has found it.
pub static DRIVER: Driver = Driver::new();

/// The installed driver, with its functions in [`DRIVER`].
pub fn library() -> Option<Library> {
    // No lock: a library's constructor can come here while another thread waits for the dynamic linker.
    static FILLED: AtomicBool = AtomicBool::new(false);
    let library = Library::loaded(DRIVER_LINK)?;
    if !FILLED.load(Ordering::Acquire) {
        // SAFETY: the driver exports each function under its name, and is never unloaded.
        unsafe { DRIVER.fill(Api::Cuda.functions(), |name| library.address(name)) };
        FILLED.store(true, Ordering::Release);
    }
    Some(library)
}

/// The newest CUDA that the driver supports, such as 13000; zero if it doesn't say.
pub fn version() -> i32 {
    let mut version = 0;
    // SAFETY: `version` outlives the call.
    unsafe { DRIVER.call(cuda::cuDriverGetVersion { driverVersion: Ptr::new(&raw mut version) }) };
    version
}
