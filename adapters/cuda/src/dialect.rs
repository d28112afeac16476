//! Another vendor's API that is CUDA's driver API under other names. Its adapter is this one, over a [`Dialect`].

use offtrace_api::{FunctionId, Status};
use offtrace_hal::{Backend, NativeError, Result};

/// Whose devices an adapter has.
pub struct Vendor {
    /// The adapter's backend.
    pub backend: Backend,
    /// The name of its one platform.
    pub platform: &'static str,
    /// The vendor's name.
    pub name: &'static str,
    /// The vendor's PCI id.
    pub id: u32,
    /// The `UR_DEVICE_BINARY_TARGET_*` of its devices.
    pub binary_target: &'static str,
    /// What to do in place of giving SPIR-V, which its devices can't run.
    pub spirv_advice: &'static str,
    /// How to make a kernel use fewer registers.
    pub register_advice: &'static str,
}

/// What differs between CUDA's driver API and another vendor's copy of it. The copy's statuses must have CUDA's numbers.
/// For a dialect the adapter offers no native contexts, linking or images, and doesn't ask for a kernel's parameters.
pub trait Dialect: Sync {
    /// Whose devices it has.
    fn vendor(&self) -> &'static Vendor;

    /// The driver's name and release, from what stands for `cuDriverGetVersion`.
    fn release(&self, version: i32) -> String;

    /// The address of a function that has the signature and the meaning of CUDA's `function`.
    fn function(&self, function: FunctionId) -> Result<usize>;

    /// The native failure behind the `status` that this thread has just got from what stands for `function`.
    fn failure(&self, function: FunctionId, status: Status) -> NativeError;

    /// The names of the kernels in a program's binary.
    fn kernel_names(&self, binary: &[u8]) -> Vec<String>;

    /// Compiles `source` for the thread's current device.
    fn compile(&self, source: &str, options: &[&str]) -> Result<Vec<u8>>;
}

pub(crate) static NVIDIA: Vendor = Vendor {
    backend: Backend::Cuda,
    platform: "NVIDIA CUDA",
    name: "NVIDIA Corporation",
    id: 0x10de,
    binary_target: "nvptx64",
    spirv_advice: "compile for NVIDIA (-fsycl-targets=nvptx64-nvidia-cuda) or give PTX, a cubin or CUDA C++",
    register_advice: "build with --maxrregcount",
};
