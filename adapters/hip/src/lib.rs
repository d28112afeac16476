//! The HIP adapter of the offtrace runtime. It is the CUDA adapter, with HIP's functions in the place of CUDA's.
//!
//! The runtime, of release 5 to 7, is loaded at run time. No AMD GPU has run this adapter.

mod compiler;
mod renamed;
mod runtime;
mod translated;

use offtrace_api::{FunctionId, Status};
use offtrace_cuda::{Dialect, Vendor};
use offtrace_hal::{Backend, Error, NativeError, Result};

/// The adapter's backend.
pub const BACKEND: Backend = Backend::Other("hip");

/// The adapter. Making it does not touch the runtime.
pub fn adapter() -> Box<dyn offtrace_hal::Adapter> {
    offtrace_cuda::adapter_for(&Hip)
}

struct Hip;

impl Dialect for Hip {
    fn vendor(&self) -> &'static Vendor {
        &Vendor {
            backend: BACKEND,
            platform: "AMD HIP",
            name: "AMD",
            id: 0x1002,
            binary_target: "amdgcn",
            spirv_advice: "compile for AMD (-fsycl-targets=amdgcn-amd-amdhsa) or give a code object or HIP C++",
            register_advice: "give the kernel __launch_bounds__",
        }
    }

    fn release(&self, version: i32) -> String {
        format!("HIP {}.{}", version / 10_000_000, version / 100_000 % 100)
    }

    fn function(&self, function: FunctionId) -> Result<usize> {
        runtime::load()?;
        let address = renamed::of(function).map_or_else(|| translated::of(function), runtime::address);
        address.ok_or_else(|| Error::unsupported(&format!("what CUDA does with {}", function.name())))
    }

    fn failure(&self, function: FunctionId, status: Status) -> NativeError {
        runtime::failure(renamed::of(function), status)
    }

    /// A code object has the symbol `NAME.kd` for each kernel. Its strings end in zeros, also within a bundle.
    fn kernel_names(&self, binary: &[u8]) -> Vec<String> {
        let names = binary
            .split(|&byte| byte == 0)
            .filter_map(|text| str::from_utf8(text.strip_suffix(b".kd")?).ok());
        names.map(String::from).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    fn compile(&self, source: &str, options: &[&str]) -> Result<Vec<u8>> {
        compiler::compile(source, options)
    }
}
