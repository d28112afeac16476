//! The offload runtime.

pub mod selection;
pub mod ur;

pub use offtrace_hal::{self as hal, Backend};

/// The adapter that comes with offtrace for `backend`, if there is one. It has not touched its driver.
pub fn built_in(backend: Backend) -> Option<Box<dyn hal::Adapter>> {
    match backend {
        Backend::OpenCl => Some(offtrace_opencl::adapter()),
        Backend::Host => Some(offtrace_host::adapter()),
        Backend::Mock => Some(Box::new(offtrace_mock::Mock::default())),
        Backend::Cuda | Backend::Other(_) => None,
    }
}
