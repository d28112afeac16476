//! The CUDA adapter of the offtrace runtime, on the driver API.
//!
//! The driver and NVRTC are loaded at run time. All GPUs are devices of one platform. A context has the primary
//! context of each of its devices, and a queue has one stream, or several if it is out of order.

mod buffer;
mod clock;
mod command;
mod context;
mod copy;
mod device;
mod device_info;
mod dialect;
mod driver;
mod event;
mod fill;
mod function;
mod graph;
mod jit;
mod kernel;
mod lane;
mod launch;
mod mark;
mod module;
mod nvrtc;
mod peer;
mod place;
mod platform;
mod pool;
mod program;
mod queue;
mod scope;
mod texture;
mod usm;
mod virtual_memory;

pub use dialect::{Dialect, Vendor};

use offtrace_api::Status;

/// The adapter. Making it does not touch the driver.
pub fn adapter() -> Box<dyn offtrace_hal::Adapter> {
    Box::new(platform::Adapter(&driver::CUDA))
}

/// The adapter of another vendor's API. Making it does not touch the driver.
pub fn adapter_for(dialect: &'static dyn Dialect) -> Box<dyn offtrace_hal::Adapter> {
    Box::new(platform::Adapter(Box::leak(Box::new(driver::Driver::new(Some(dialect))))))
}

/// The error for a driver call that failed with `status`, with the driver's description as its message.
pub fn native_error(function: &'static str, status: Status) -> offtrace_hal::Error {
    driver::CUDA.native_error(function, status)
}
