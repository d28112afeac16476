//! The installed HIP runtime, to which the door forwards.

use crate::exports::RUNTIMES;
use offtrace_api::{Api, Ptr, hip};
use offtrace_core::Driver;
use offtrace_core::library::Library;
use offtrace_core::link::Link;

/// The runtime's functions, once [`library`] has found it.
pub static RUNTIME: Driver = Driver::new();

// SAFETY: the link is to the real runtime.
static LINK: Link = unsafe { Link::new(&[RUNTIMES[2].1, RUNTIMES[1].1, RUNTIMES[0].1], Api::Hip, &RUNTIME) };

/// The installed runtime, with its functions in [`RUNTIME`].
pub fn library() -> Option<Library> {
    LINK.library()
}

/// The runtime's major and minor release; zeros if it doesn't say. Asking may change the thread's last error.
pub fn release() -> (i32, i32) {
    let mut version = 0;
    // SAFETY: `version` outlives the call.
    unsafe { RUNTIME.call(hip::hipRuntimeGetVersion { runtimeVersion: Ptr::new(&raw mut version) }) };
    (version / 10_000_000, version / 100_000 % 100)
}
