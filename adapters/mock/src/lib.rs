//! The mock adapter: hardware that isn't there, and failures on demand. The work itself runs on the
//! host adapter, so kernels are its closures.
//!
//! ```
//! use offtrace_hal::{Backend, ur};
//! use offtrace_mock::{Mock, Operation, gpu, native_failure};
//!
//! let mock = Mock::posing_as(Backend::Cuda).platform("CUDA", "NVIDIA", [gpu("A GPU")]);
//! mock.faults().fail(Operation::Allocate, native_failure(ur::UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, "cuMemAlloc", 2));
//! ```

mod objects;

use offtrace_hal::{
    self as hal, Api, Atomics, Backend, DeviceProperties, Error, NativeError, PlatformProperties,
};
use offtrace_hal::{Result, Status, UsmAccess, Version, ur};
use parking_lot::Mutex;
use std::sync::Arc;

/// What can be made to fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Starting the driver.
    Start,
    /// Making a context.
    CreateContext,
    /// Making a queue.
    CreateQueue,
    /// Making a buffer.
    CreateBuffer,
    /// Allocating USM.
    Allocate,
    /// Freeing USM.
    Free,
    /// Building a program.
    Build,
    /// Submitting a command.
    Submit,
    /// Waiting for a queue.
    Finish,
    /// Releasing a queue.
    ReleaseQueue,
}

/// The failures that a mock has in store, and a count of what it was asked.
#[derive(Default)]
pub struct Faults {
    planned: Mutex<Vec<(Operation, Error)>>,
    seen: Mutex<Vec<(Operation, usize)>>,
}

impl Faults {
    /// Makes the next `operation` fail with `error`.
    pub fn fail(&self, operation: Operation, error: Error) {
        self.planned.lock().push((operation, error));
    }

    /// How often `operation` was tried.
    pub fn count(&self, operation: Operation) -> usize {
        self.seen.lock().iter().find(|(other, _)| *other == operation).map_or(0, |(_, count)| *count)
    }

    fn pass(&self, operation: Operation) -> Result<()> {
        let mut seen = self.seen.lock();
        match seen.iter_mut().find(|(other, _)| *other == operation) {
            Some((_, count)) => *count += 1,
            None => seen.push((operation, 1)),
        }
        let mut planned = self.planned.lock();
        planned
            .iter()
            .position(|(other, _)| *other == operation)
            .map_or(Ok(()), |next| Err(planned.remove(next).1))
    }
}

/// The failure of a pretended driver call. Functions that start with `cu` are CUDA's, others OpenCL's.
pub fn native_failure(nearest: Status, function: &'static str, code: i32) -> Error {
    let api = if function.starts_with("cu") { Api::Cuda } else { Api::OpenCl };
    Error::from_native(
        nearest,
        NativeError { api, function, code, message: "the mock was told to fail".into() },
    )
}

/// The properties of a small GPU, to change as a test needs.
pub fn gpu(name: &str) -> DeviceProperties {
    let atomics = Atomics {
        orders: ur::UR_MEMORY_ORDER_CAPABILITY_FLAG_ACQ_REL,
        scopes: ur::UR_MEMORY_SCOPE_CAPABILITY_FLAG_DEVICE,
    };
    let access = ur::UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ACCESS;
    DeviceProperties {
        name: name.into(),
        vendor: "offtrace".into(),
        vendor_id: 0,
        device_type: ur::UR_DEVICE_TYPE_GPU,
        version: Version(3, 0),
        driver_version: "1.0".into(),
        extensions: String::new(),
        available: true,
        compute_units: 8,
        global_memory: 1 << 30,
        max_allocation: 1 << 28,
        local_memory: 48 << 10,
        max_work_group_size: 256,
        max_work_item_sizes: [256, 256, 64],
        sub_group_sizes: vec![16, 32],
        atomics,
        fences: atomics,
        usm: UsmAccess { host: access, device: access, shared: access, ..UsmAccess::default() },
        binary_targets: vec![offtrace_host::BINARY_TARGET],
    }
}

/// A pretended driver. The build option `-sub-group-size=N` makes a program's kernels require that size.
pub struct Mock {
    backend: Backend,
    platforms: Vec<(PlatformProperties, Vec<DeviceProperties>)>,
    faults: Arc<Faults>,
}

impl Mock {
    /// A driver of `backend` with no platform yet.
    pub fn posing_as(backend: Backend) -> Mock {
        Mock { backend, platforms: Vec::new(), faults: Arc::default() }
    }

    /// Adds a platform.
    #[must_use]
    pub fn platform(
        mut self,
        name: &str,
        vendor: &str,
        devices: impl IntoIterator<Item = DeviceProperties>,
    ) -> Mock {
        let properties = PlatformProperties {
            name: name.into(),
            vendor: vendor.into(),
            version: "1.0".into(),
            extensions: String::new(),
        };
        self.platforms.push((properties, devices.into_iter().collect()));
        self
    }

    /// Its failures, which can be planned after the runtime has the adapter too.
    pub fn faults(&self) -> Arc<Faults> {
        self.faults.clone()
    }
}

/// One platform with one GPU.
impl Default for Mock {
    fn default() -> Mock {
        Mock::posing_as(Backend::Mock).platform("offtrace mock", "offtrace", [gpu("Mock GPU")])
    }
}

impl hal::Adapter for Mock {
    fn backend(&self) -> Backend {
        self.backend
    }

    fn platforms(&self) -> Result<Vec<Box<dyn hal::Platform>>> {
        self.faults.pass(Operation::Start)?;
        let make = |(properties, devices): (PlatformProperties, Vec<DeviceProperties>)| {
            let host = offtrace_host::adapter().platforms()?.remove(0);
            Ok(Box::new(objects::Platform { properties, devices, host, faults: self.faults() }) as _)
        };
        self.platforms.iter().cloned().map(make).collect()
    }
}
