//! The Level Zero adapter of the offtrace runtime. No Intel GPU has run it.
//!
//! The loader is opened at run time. Each driver is a platform, a queue is an immediate command list, and all order is
//! made of events, so that a driver of any release will do.

#![allow(non_snake_case, reason = "the names of the header's parameters")]

mod appender;
mod buffer;
mod context;
mod device;
mod driver;
mod event;
mod kernel;
mod module;
mod platform;
mod pool;
mod program;
mod queue;
mod scope;
mod transfer;

/// The adapter's backend.
pub const BACKEND: offtrace_hal::Backend = offtrace_hal::Backend::Other("level_zero");

/// The adapter. Making it does not touch the driver.
pub fn adapter() -> Box<dyn offtrace_hal::Adapter> {
    Box::new(platform::Adapter)
}
