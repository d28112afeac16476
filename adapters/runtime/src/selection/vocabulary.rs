//! What both filters share: the device that they judge, the names in them, and their syntax error.

use crate::backends;
use offtrace_hal::{Backend, DeviceProperties, PlatformProperties, ur};

/// A filter that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{variable}: {problem}")]
pub struct SyntaxError {
    /// The environment variable that holds the filter.
    pub variable: &'static str,
    /// What is wrong, quoting the faulty part.
    pub problem: String,
}

/// A device, as selection sees it.
#[derive(Clone, Copy, Debug)]
pub struct Candidate<'a> {
    /// Its backend.
    pub backend: Backend,
    /// Its position among that backend's devices, over all platforms.
    pub index: usize,
    /// Its platform.
    pub platform: &'a PlatformProperties,
    /// Its own properties.
    pub device: &'a DeviceProperties,
}

/// A backend as a filter names it. SYCL's names for backends that we lack are valid, and match nothing.
pub fn parse_backend(name: &str) -> Result<Option<Backend>, String> {
    const FOREIGN: [&str; 1] = ["offload"];
    let plain = name.strip_prefix("ext_oneapi_").unwrap_or(name);
    if plain == "*" {
        return Ok(None);
    }
    let foreign = || FOREIGN.into_iter().find(|&other| other == plain).map(Backend::Other);
    let known = backends::named(if plain == "native_cpu" { "host" } else { plain }).or_else(foreign);
    known.map(Some).ok_or_else(|| {
        let names = backends::all().map(Backend::name).chain(FOREIGN);
        format!("there is no backend `{name}`{}", offtrace_core::message::suggestion(name, names))
    })
}

/// A device type as a filter names it.
pub fn parse_type(name: &str) -> Option<ur::ur_device_type_t> {
    match name {
        "cpu" => Some(ur::UR_DEVICE_TYPE_CPU),
        "gpu" => Some(ur::UR_DEVICE_TYPE_GPU),
        "fpga" | "acc" => Some(ur::UR_DEVICE_TYPE_FPGA),
        _ => None,
    }
}
