//! The one list of the adapters that come with offtrace. A new adapter is a crate and a row here, with
//! `Backend::Other("name")` as its backend.

use offtrace_hal::{Adapter, Backend, ur};

/// One adapter that comes with offtrace.
pub(crate) struct Row {
    backend: Backend,
    /// Makes the adapter, without touching its driver.
    adapter: fn() -> Box<dyn Adapter>,
    /// The backend as UR callers see it.
    ur: ur::ur_backend_t,
    /// Whether a runtime has the adapter when `OFFTRACE_ADAPTERS` names none.
    is_default: bool,
    /// The points that selection adds for the adapter's devices, with the reason.
    pub score: Option<(i32, &'static str)>,
    /// The conformance suite's kernels in the backend's language; `None` if it runs Rust closures.
    pub suite_source: Option<&'static str>,
}

static ROWS: &[Row] = &[
    Row {
        backend: Backend::Cuda,
        adapter: offtrace_cuda::adapter,
        ur: ur::UR_BACKEND_CUDA,
        is_default: true,
        score: Some((50, "CUDA is the hardware's own API")),
        suite_source: Some(include_str!("conformance/kernels.cu")),
    },
    Row {
        backend: Backend::OpenCl,
        adapter: offtrace_opencl::adapter,
        ur: ur::UR_BACKEND_OPENCL,
        is_default: true,
        score: Some((25, "OpenCL compiles kernels for it")),
        suite_source: Some(include_str!("conformance/kernels.cl")),
    },
    Row {
        backend: Backend::Host,
        adapter: offtrace_host::adapter,
        ur: ur::UR_BACKEND_NATIVE_CPU,
        is_default: true,
        score: None,
        suite_source: None,
    },
    Row {
        backend: offtrace_level_zero::BACKEND,
        adapter: offtrace_level_zero::adapter,
        ur: ur::UR_BACKEND_LEVEL_ZERO,
        is_default: false,
        score: Some((50, "Level Zero is the hardware's own API")),
        suite_source: Some(include_str!("conformance/kernels.cl")),
    },
    Row {
        backend: offtrace_hip::BACKEND,
        adapter: offtrace_hip::adapter,
        ur: ur::UR_BACKEND_HIP,
        is_default: false,
        score: Some((50, "HIP is the hardware's own API")),
        suite_source: Some(include_str!("conformance/kernels.cu")),
    },
    Row {
        backend: Backend::Mock,
        adapter: || Box::new(offtrace_mock::Mock::default()),
        ur: ur::UR_BACKEND_UNKNOWN,
        is_default: false,
        score: None,
        suite_source: None,
    },
];

pub(crate) fn row(backend: Backend) -> Option<&'static Row> {
    ROWS.iter().find(|row| row.backend == backend)
}

/// The backend of every adapter that comes with offtrace.
pub fn all() -> impl Iterator<Item = Backend> {
    ROWS.iter().map(|row| row.backend)
}

/// The backends that a runtime has when `OFFTRACE_ADAPTERS` names none.
pub fn defaults() -> impl Iterator<Item = Backend> {
    ROWS.iter().filter(|row| row.is_default).map(|row| row.backend)
}

/// The backends that have yet to meet their vendor's hardware. A runtime has them only if they are named.
pub fn experimental() -> impl Iterator<Item = Backend> {
    ROWS.iter().filter(|row| !row.is_default && row.backend != Backend::Mock).map(|row| row.backend)
}

/// The backend among [`all`] called `name`, in any case.
pub fn named(name: &str) -> Option<Backend> {
    all().find(|backend| backend.name().eq_ignore_ascii_case(name))
}

/// The adapter that comes with offtrace for `backend`, if there is one. It has not touched its driver.
pub fn built_in(backend: Backend) -> Option<Box<dyn Adapter>> {
    row(backend).map(|row| (row.adapter)())
}

/// `backend` as UR callers see it.
pub(crate) fn ur_backend(backend: Backend) -> ur::ur_backend_t {
    row(backend).map_or(ur::UR_BACKEND_UNKNOWN, |row| row.ur)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_makes_the_adapter_of_its_backend() {
        for backend in all() {
            assert_eq!(built_in(backend).map(|adapter| adapter.backend()), Some(backend));
        }
    }

    #[test]
    fn the_rows_agree_with_the_variants_of_backend() {
        for backend in Backend::BUILT_IN {
            assert_eq!((named(backend.name()), ur_backend(backend)), (Some(backend), backend.ur()));
        }
    }
}
