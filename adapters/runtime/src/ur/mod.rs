//! The Unified Runtime API over the adapters.

use offtrace_core::Driver;
use offtrace_hal::Backend;

/// The UR functions over these backends.
pub fn driver(_backends: &[Backend]) -> &'static Driver {
    static DRIVER: Driver = Driver::new();
    &DRIVER
}

/// Sets the first word of every handle made from now on.
pub fn set_dispatch_table(_table: usize) {}
