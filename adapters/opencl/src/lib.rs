//! The OpenCL adapter. It opens `libOpenCL.so.1` when its platforms are first needed.
//!
//! Unified shared memory is Intel's extension where a platform has it, and shared virtual memory
//! elsewhere. Programs come from SPIR-V, OpenCL C or the driver's binaries.

mod capabilities;
mod context;
mod device;
mod event;
mod kernel;
mod library;
mod memory;
mod platform;
mod program;
mod queue;
mod status;
mod transfer;
mod usm;

/// The adapter. Making it touches no driver.
pub fn adapter() -> Box<dyn offtrace_hal::Adapter> {
    Box::new(platform::OpenCl)
}
