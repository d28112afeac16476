//! Which native failures an adapter may rightly keep to itself: probes, and those that a retry or a
//! fallback makes good.

use crate::inject::family;
use offtrace_api::{Api, FunctionId, Kind, Status, Word, cl, cuda};
use offtrace_core::Call;

/// Whether the status is a failure, and not just "not yet".
pub fn is_failure(api: Api, status: Status) -> bool {
    !status.is_success() && (api, status) != (Api::Cuda, cuda::CUDA_ERROR_NOT_READY)
}

/// Whether the status is the driver's way of answering "no".
pub fn is_probe(function: FunctionId, status: Status) -> bool {
    let asks = purpose(function) == Purpose::Ask;
    match (function.api(), status) {
        (Api::OpenCl, _) if function.name().starts_with("clGetExtensionFunctionAddress") => true,
        (
            Api::OpenCl,
            cl::CL_INVALID_VALUE
            | cl::CL_INVALID_OPERATION
            | cl::CL_DEVICE_NOT_FOUND
            | cl::CL_PLATFORM_NOT_FOUND_KHR
            | cl::CL_PROFILING_INFO_NOT_AVAILABLE
            | cl::CL_KERNEL_ARG_INFO_NOT_AVAILABLE,
        ) => asks,
        (
            Api::Cuda,
            cuda::CUDA_ERROR_INVALID_VALUE
            | cuda::CUDA_ERROR_NOT_FOUND
            | cuda::CUDA_ERROR_NOT_SUPPORTED
            | cuda::CUDA_ERROR_INVALID_CONTEXT,
        ) => asks,
        // There is nothing to do, or it has been done.
        (
            Api::Cuda,
            cuda::CUDA_ERROR_NO_DEVICE
            | cuda::CUDA_ERROR_DEINITIALIZED
            | cuda::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED
            | cuda::CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED,
        ) => true,
        _ => false,
    }
}

/// What a function is for. One can stand in for another of the same purpose.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Ask,
    Allocate,
    MakeProgram,
    MakeQueue,
    SetArgument,
    Work,
    Wait,
    Other,
}

/// The first row with a fragment of the function's name decides.
const PURPOSES: [(Purpose, &[&str]); 9] = [
    (Purpose::Other, &["Release", "Free", "Destroy", "Retain", "Unmap", "Unload"]),
    (Purpose::Ask, &["Get", "Query", "Occupancy", "CanAccess", "TotalMem"]),
    (Purpose::Allocate, &["Alloc", "CreateBuffer", "CreateImage", "HostRegister"]),
    (Purpose::MakeProgram, &["CreateProgram", "ModuleLoad", "LibraryLoad"]),
    (Purpose::MakeQueue, &["CreateCommandQueue", "StreamCreate"]),
    (Purpose::SetArgument, &["SetKernelArg"]),
    (Purpose::Wait, &["Finish", "WaitForEvents", "Synchronize"]),
    (Purpose::Other, &["Marker", "Barrier", "EnqueueMap"]),
    (Purpose::Work, &["Enqueue", "Memcpy", "Memset", "Launch"]),
];

fn purpose(function: FunctionId) -> Purpose {
    let row =
        PURPOSES.iter().find(|(_, fragments)| fragments.iter().any(|part| function.name().contains(part)));
    row.map_or(Purpose::Other, |(purpose, _)| *purpose)
}

/// What a native call tried to do.
pub struct Attempt {
    function: FunctionId,
    words: Vec<Word>,
}

impl Attempt {
    pub fn of(call: &Call) -> Attempt {
        Attempt { function: call.function(), words: call.words().to_vec() }
    }

    /// Whether `later`, which succeeded, did what this one failed to do.
    pub fn is_made_good_by(&self, later: &Call) -> bool {
        let same_purpose = purpose(self.function) == purpose(later.function());
        let same_function = family(self.function) == family(later.function());
        match purpose(self.function) {
            Purpose::Allocate | Purpose::MakeProgram | Purpose::MakeQueue => same_purpose,
            // The same kernel and index.
            Purpose::SetArgument => same_purpose && self.words.get(..2) == later.words().get(..2),
            Purpose::Work | Purpose::Wait if !same_function => same_purpose,
            // The next row of a copy, or the next object to release, is no retry.
            Purpose::Work => self.agrees_on(later, &[Kind::Handle, Kind::Address, Kind::Unsigned]),
            Purpose::Ask => same_function && self.agrees_on(later, &[Kind::Handle, Kind::Enum, Kind::Signed]),
            _ => same_function && self.agrees_on(later, &[Kind::Handle, Kind::Enum, Kind::Address]),
        }
    }

    fn agrees_on(&self, later: &Call, kinds: &[Kind]) -> bool {
        let pairs = self.words.iter().zip(later.words());
        self.function
            .info()
            .params
            .iter()
            .zip(pairs)
            .all(|(param, (ours, its))| ours == its || !kinds.contains(&param.kind))
    }
}
