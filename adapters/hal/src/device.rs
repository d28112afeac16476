//! Adapters, platforms and devices: what there is to run on.

use crate::{Context, Error, Info, Object, Ownership, Result, ur};
use std::fmt;

/// The kind of driver beneath an adapter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Backend {
    /// CUDA's driver API.
    Cuda,
    /// OpenCL.
    OpenCl,
    /// No driver: the host's threads.
    Host,
    /// Pretended hardware, for tests.
    Mock,
    /// The backend of an adapter from elsewhere, with its name.
    Other(&'static str),
}

impl Backend {
    /// The backends of the adapters that come with offtrace.
    pub const BUILT_IN: [Backend; 4] = [Backend::Cuda, Backend::OpenCl, Backend::Host, Backend::Mock];

    /// The name in selectors and in `OFFTRACE_ADAPTERS`.
    pub fn name(self) -> &'static str {
        match self {
            Backend::Cuda => "cuda",
            Backend::OpenCl => "opencl",
            Backend::Host => "host",
            Backend::Mock => "mock",
            Backend::Other(name) => name,
        }
    }

    /// The built-in backend called `name`, in any case.
    pub fn named(name: &str) -> Option<Backend> {
        Backend::BUILT_IN.into_iter().find(|backend| backend.name().eq_ignore_ascii_case(name))
    }

    /// The backend that UR callers are told.
    pub fn ur(self) -> ur::ur_backend_t {
        match self {
            Backend::Cuda => ur::UR_BACKEND_CUDA,
            Backend::OpenCl => ur::UR_BACKEND_OPENCL,
            Backend::Host => ur::UR_BACKEND_NATIVE_CPU,
            Backend::Mock | Backend::Other(_) => ur::UR_BACKEND_UNKNOWN,
        }
    }
}

/// A version that compares as numbers: 1.10 is later than 1.9.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

impl Version {
    /// The first `MAJOR.MINOR` in `text`, such as 3.0 in `OpenCL 3.0 PoCL`.
    pub fn find(text: &str) -> Option<Version> {
        text.split(|c: char| !c.is_ascii_digit() && c != '.').find_map(|word| {
            let mut numbers = word.split('.').map(str::parse);
            Some(Version(numbers.next()?.ok()?, numbers.next()?.ok()?))
        })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// One backend. Making it must not touch the driver.
pub trait Adapter: Send + Sync + 'static {
    /// Its kind.
    fn backend(&self) -> Backend;

    /// Starts the driver. It is called once. A driver that is not installed
    /// is `UR_RESULT_ERROR_UNINITIALIZED` with no native failure, and a message that names it.
    fn platforms(&self) -> Result<Vec<Box<dyn Platform>>>;
}

/// What describes a platform.
#[derive(Clone, Debug, Default)]
pub struct PlatformProperties {
    /// Its name.
    pub name: String,
    /// Who made it.
    pub vendor: String,
    /// Its version, in the driver's words.
    pub version: String,
    /// Its extensions, with spaces between them.
    pub extensions: String,
}

/// One driver of a backend.
pub trait Platform: Object {
    /// Its description.
    fn properties(&self) -> &PlatformProperties;

    /// Its root devices. After a success it is not called again.
    fn devices(&self) -> Result<Vec<Box<dyn Device>>>;

    /// A context for one or more of its devices.
    fn create_context(&self, devices: &[&dyn Device]) -> Result<Box<dyn Context>>;

    /// A context around a native one, which has these devices.
    ///
    /// # Safety
    /// `native` must be a live context of this platform.
    unsafe fn import_context(
        &self,
        _native: usize,
        _devices: &[&dyn Device],
        _ownership: Ownership,
    ) -> Result<Box<dyn Context>> {
        Err(Error::unsupported("native contexts"))
    }

    /// The native devices of a native context; empty if it is another platform's.
    ///
    /// # Safety
    /// `native` must be a live context of this backend.
    unsafe fn devices_of_context(&self, _native: usize) -> Result<Vec<usize>> {
        Err(Error::unsupported("native contexts without a list of devices"))
    }

    /// A sub-device that the program made itself; `None` if it is another platform's. It answers
    /// `UR_DEVICE_INFO_PARENT_DEVICE` with its parent's native handle.
    ///
    /// # Safety
    /// `native` must be a live device of this backend.
    unsafe fn import_device(&self, _native: usize, _ownership: Ownership) -> Result<Option<Box<dyn Device>>> {
        Ok(None)
    }
}

/// Memory orders and scopes, as UR's capability flags. The runtime adds the narrower scopes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Atomics {
    /// `UR_MEMORY_ORDER_CAPABILITY_FLAG_*`.
    pub orders: u32,
    /// `UR_MEMORY_SCOPE_CAPABILITY_FLAG_*`.
    pub scopes: u32,
}

/// `UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_*` for each kind of memory; zero where there is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UsmAccess {
    /// Pinned host memory.
    pub host: u32,
    /// Device memory.
    pub device: u32,
    /// Shared memory of this device.
    pub shared: u32,
    /// Shared memory of another device.
    pub cross_shared: u32,
    /// Memory from `malloc`.
    pub system: u32,
}

/// What every device says about itself. Selection and the common queries are answered from it.
#[derive(Clone, Debug, Default)]
pub struct DeviceProperties {
    /// Its name.
    pub name: String,
    /// Who made it.
    pub vendor: String,
    /// The vendor's PCI id.
    pub vendor_id: u32,
    /// `UR_DEVICE_TYPE_*`.
    pub device_type: ur::ur_device_type_t,
    /// Its OpenCL version or compute capability.
    pub version: Version,
    /// The driver's version, in its own words.
    pub driver_version: String,
    /// Its extensions, with spaces between them. SYCL looks for `cl_khr_fp64` and `cl_khr_fp16`.
    pub extensions: String,
    /// Whether it can be used.
    pub available: bool,
    /// Its cores or multiprocessors.
    pub compute_units: u32,
    /// Its memory, in bytes.
    pub global_memory: u64,
    /// The largest allocation, in bytes.
    pub max_allocation: u64,
    /// A work-group's local memory, in bytes.
    pub local_memory: u64,
    /// The most work-items in a group.
    pub max_work_group_size: usize,
    /// The most work-items in each dimension of a group.
    pub max_work_item_sizes: [usize; 3],
    /// The sub-group sizes that it has.
    pub sub_group_sizes: Vec<u32>,
    /// What its atomic operations can do.
    pub atomics: Atomics,
    /// What its fences can do.
    pub fences: Atomics,
    /// Its unified shared memory.
    pub usm: UsmAccess,
    /// The `UR_DEVICE_BINARY_TARGET_*` names of the binaries that it runs, best first.
    pub binary_targets: Vec<&'static str>,
}

/// How to cut a device into sub-devices.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Partition {
    /// Into as many as fit, each with this many compute units.
    Equally(u32),
    /// Into one for each of these counts of compute units.
    ByCounts(Vec<u32>),
    /// Along a `UR_DEVICE_AFFINITY_DOMAIN_FLAG_*`.
    ByAffinity(u32),
}

/// A device or a sub-device.
pub trait Device: Object {
    /// Its description.
    fn properties(&self) -> &DeviceProperties;

    /// Answers a `UR_DEVICE_INFO_*`. After [`Error::unknown_query`] the runtime answers from
    /// [`Device::properties`], or says that an optional feature is absent.
    fn info(&self, query: ur::ur_device_info_t) -> Result<Info> {
        Err(Error::unknown_query(query))
    }

    /// Makes sub-devices.
    fn partition(&self, _how: &Partition) -> Result<Vec<Box<dyn Device>>> {
        Err(Error::unsupported("sub-devices"))
    }

    /// The device's profiling clock and the host's clock, now, in nanoseconds.
    fn timestamps(&self) -> Result<(u64, u64)> {
        Err(Error::unsupported("device timestamps"))
    }
}
