//! Devices, and the properties that every device reports.

use crate::{Error, Info, Object, Result, ur};
use std::fmt;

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

/// Memory orders and scopes, as UR's capability flags. The runtime adds the narrower scopes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Atomics {
    /// `UR_MEMORY_ORDER_CAPABILITY_FLAG_*`.
    pub orders: u32,
    /// `UR_MEMORY_SCOPE_CAPABILITY_FLAG_*`.
    pub scopes: u32,
}

/// `UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_*` for each kind of memory; zero for a kind that the device lacks.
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
    /// Into as many sub-devices as fit, each with this many compute units.
    Equally(u32),
    /// Into one sub-device for each of these counts of compute units.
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

    /// Answers a `UR_EXP_PEER_INFO_*`: what this device's kernels can do with the memory of `peer`.
    fn reaches(&self, _peer: &dyn Device, _query: ur::ur_exp_peer_info_t) -> Result<bool> {
        Ok(false)
    }

    /// Lets this device's kernels use the memory of `peer`, or no longer.
    fn set_peer_access(&self, _peer: &dyn Device, _is_enabled: bool) -> Result<()> {
        Err(Error::unsupported("peer access"))
    }
}
