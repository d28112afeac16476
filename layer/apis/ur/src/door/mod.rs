//! The Unified Runtime's door. To a vendor's loader we are one adapter, forced on it by
//! `UR_ADAPTERS_FORCE_LOAD`; to a program that has no loader we are the loader.
//!
//! Either way a call passes the stack and goes on to the adapters that `OFFTRACE_ADAPTERS` names.

mod adapters;
mod getters;
mod library;
mod loader;
mod private_loader;
mod release;
mod route;
mod targets;
mod vendor;
mod vendor_layers;

pub use loader::resolve;

use offtrace_api::{Door, FunctionId, Word, ur};
use offtrace_core::{Driver, dispatch, lifecycle};

/// Where calls go after the stack.
static DRIVER: Driver = Driver::new();

struct UrDoor;

impl Door for UrDoor {
    #[inline]
    unsafe fn call(function: FunctionId, words: &[Word]) -> Word {
        // SAFETY: the words are the program's own, in the frame of the entry point.
        let status = unsafe { dispatch(function, words, &DRIVER) };
        if function == ur::id::urDeviceGet {
            driver_started();
        }
        status
    }
}

/// Drivers start, and register their exit handlers, when their devices are listed.
#[cold]
fn driver_started() {
    static TIMES: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
    // Programs list devices again and again, and each handler stays in the C library's list.
    if TIMES.fetch_add(1, std::sync::atomic::Ordering::Relaxed) < 32 {
        lifecycle::exit_before_driver();
    }
}

/// Each UR function with the entry point that takes it to `D`.
fn entries<D: Door>() -> impl Iterator<Item = (FunctionId, usize)> {
    offtrace_api::Api::Ur.functions().zip(ur::entries::<D>())
}

/// The entry point that takes `function` through the stack.
fn entry(function: FunctionId) -> Option<usize> {
    entries::<UrDoor>().find_map(|(id, address)| (id == function).then_some(address))
}

/// What a caller gets for `function`: the driver's own pointer, unless a layer wants to see it.
fn address(function: FunctionId) -> Option<usize> {
    let own = DRIVER.address(function)?;
    if lifecycle::is_wanted(function) { entry(function) } else { Some(own) }
}
