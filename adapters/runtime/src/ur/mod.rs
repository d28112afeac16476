//! The Unified Runtime API of oneAPI 2025.3 and 2026, implemented over the adapters.
//!
//! Each entry point is a function from its argument struct to a `Result`; `table` lists them.

mod adapter;
mod answer;
mod arguments;
mod bindless;
mod command_buffer;
mod context;
mod device;
mod device_info;
mod enqueue;
mod event;
mod failure;
mod handles;
mod hardware;
mod image;
mod kernel;
mod launch;
mod loader;
mod memory;
mod platform;
mod pool;
mod pool_state;
mod program;
mod queue;
mod status;
mod submit;
mod table;
mod transfer;
mod usm;
mod virtual_memory;

pub(crate) use adapter::{Adapter, offer};
pub(crate) use failure::take_last_error;
pub use handles::set_dispatch_table;
pub(crate) use handles::{Handled, find};
pub(crate) use hardware::Device;
pub use table::is_implemented;

use offtrace_api::{Api, Args, Door, FunctionId, Passed, Word, guard, lend, ur};
use offtrace_core::{Driver, message};
use offtrace_hal::{Backend, Error};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

/// Every UR function of both releases. The driver's one adapter has the platforms of all of `backends`.
/// A later call changes the backends, until the first `urAdapterGet`.
pub fn driver(backends: &[Backend]) -> &'static Driver {
    adapter::set_backends(backends);
    functions()
}

pub(crate) fn functions() -> &'static Driver {
    static DRIVER: LazyLock<Box<Driver>> = LazyLock::new(|| {
        let driver = Box::<Driver>::default();
        for (function, address) in Api::Ur.functions().zip(ur::entries::<Implementation>()) {
            // SAFETY: `entries` has the C function of each id, in this order.
            unsafe { driver.set(function, address) };
        }
        driver
    });
    &DRIVER
}

struct Implementation;

impl Door for Implementation {
    #[inline(never)]
    unsafe fn call(function: FunctionId, words: &[Word]) -> Word {
        // SAFETY: the caller's promise.
        unsafe { lend(function, words, || Implementation::run(function, words)) }
    }
}

impl Implementation {
    /// # Safety
    /// As for [`Door::call`].
    #[inline(always)]
    unsafe fn run(function: FunctionId, words: &[Word]) -> Word {
        if function == ur::id::urAdapterGetLastError {
            // This function returns the last error's status, which must not be recorded as a new failure.
            // SAFETY: the caller's promise.
            let args = unsafe { Args::from_words(words) };
            return guard("urAdapterGetLastError", ur::UR_RESULT_ERROR_UNKNOWN, || {
                failure::get_last_error(args)
            })
            .word();
        }
        // A panic here becomes the thread's last error, which `guard` alone would only print.
        // SAFETY: the caller's promise.
        let result = catch_unwind(AssertUnwindSafe(|| unsafe { table::run(function, words) }));
        let result = result.unwrap_or_else(|panic| {
            let text = format!("{} panicked: {}", function.name(), message::panic_text(&*panic));
            Err(Error::explained(ur::UR_RESULT_ERROR_UNKNOWN, text))
        });
        guard("report of a UR failure", ur::UR_RESULT_ERROR_UNKNOWN, || failure::conclude(function, result))
            .word()
    }
}
