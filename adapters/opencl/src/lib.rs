//! The OpenCL adapter. It opens the OpenCL loader when its platforms are first needed.
//!
//! Objects are created, queried, built, awaited and released through `opencl3`'s functions. Its
//! owning types are not used, since they panic when a release fails: `native` owns the handles.
//! `driver` lists the calls that `opencl3` can't make for us, and makes them.
//!
//! Unified shared memory is Intel's extension where a platform has it, and shared virtual memory
//! elsewhere. Programs come from SPIR-V, OpenCL C or the driver's binaries.

mod capabilities;
mod context;
mod device;
mod device_info;
mod driver;
mod event;
mod kernel;
mod loader;
mod memory;
mod native;
mod platform;
mod program;
mod queue;
mod status;
mod step;
mod transfer;
mod usm;

pub use status::attempt;

/// The adapter. Making it touches no driver.
pub fn adapter() -> Box<dyn offtrace_hal::Adapter> {
    Box::new(platform::OpenCl)
}
