//! The one list of the APIs that offtrace watches. A new API adds its own folders, and a row here.

use offtrace_api::Api;
use offtrace_core::apis::{self, NativeApi};
use offtrace_validators::layer::Register;
use offtrace_validators::{cuda, hip, level_zero, opencl, ur};

/// Every built-in API with its rules, in the order of [`Api::ALL`].
static APIS: &[(&dyn NativeApi, Register)] = &[
    (&offtrace_api_opencl::OpenClApi, opencl::register),
    (&offtrace_api_ur::UrApi, ur::register),
    (&offtrace_api_cuda::CudaApi, cuda::register),
    (&offtrace_api_level_zero::LevelZeroApi, level_zero::register),
    (&offtrace_api_hip::HipApi, hip::register),
];

/// Makes the built-in APIs known to the shared code of this process.
pub fn register() {
    APIS.iter().for_each(|&(native, _)| apis::register(native));
}

/// The rules of each built-in API, for [`offtrace_validators::layers`].
pub fn rules() -> Vec<(Api, Register)> {
    APIS.iter().map(|&(native, rules)| (native.api(), rules)).collect()
}
