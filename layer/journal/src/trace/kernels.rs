//! The names of kernels, by handle, as numbers of the journal's texts.

use super::table::Table;
use crate::write::Journal;
use offtrace_api::{Api, FunctionId, Handle, Ptr, Word, cl, cuda, ur};
use offtrace_core::query::opencl;
use offtrace_core::query::ur as ur_query;
use offtrace_core::{Call, Outcome};
use rustc_hash::FxHashMap;
use std::ffi::c_char;
use std::sync::atomic::{AtomicU64, Ordering};

/// Past this many handles the table starts afresh, and the drivers are asked again.
const MAX_KERNELS: usize = 100_000;

/// How a function changes what kernel handles mean.
#[derive(Clone, Copy)]
pub enum Change {
    /// It makes a kernel from the name in this word, and returns it or writes it through `out`.
    Named { name: usize, out: Option<usize> },
    /// It is `cuKernelGetFunction`, whose result has its argument's name.
    Alias,
    /// It makes kernels with names that we don't see, or ends some.
    Unknown,
}

impl Change {
    pub fn of(function: FunctionId) -> Option<Change> {
        let position = |name| function.info().position(name);
        Some(match function.name() {
            "clCreateKernel" => Change::Named { name: position("kernel_name")?, out: None },
            "urKernelCreate" => Change::Named { name: position("pKernelName")?, out: position("phKernel") },
            "cuModuleGetFunction" | "cuLibraryGetKernel" => {
                Change::Named { name: position("name")?, out: Some(0) }
            }
            "cuKernelGetFunction" => Change::Alias,
            "clCreateKernelsInProgram"
            | "clCloneKernel"
            | "urKernelCreateWithNativeHandle"
            | "cuModuleUnload"
            | "cuLibraryUnload"
            | "cuCtxDestroy_v2"
            | "cuDevicePrimaryCtxReset_v2" => Change::Unknown,
            _ => return None,
        })
    }
}

/// One thread's copy of the names that it has used.
#[derive(Default)]
pub struct KernelCache {
    generation: u64,
    names: FxHashMap<(Api, Word), u32>,
}

#[derive(Default)]
pub struct Kernels {
    names: Table<u32>,
    /// Goes up when a handle loses or changes its name.
    generation: AtomicU64,
}

impl Kernels {
    /// The name of a kernel, if known. The handle may be a dead one.
    #[inline]
    pub fn known(&self, cache: &mut KernelCache, api: Api, kernel: Word) -> Option<u32> {
        let generation = self.generation.load(Ordering::Acquire);
        if std::mem::replace(&mut cache.generation, generation) != generation {
            cache.names.clear();
        }
        cache.names.get(&(api, kernel)).copied().or_else(|| {
            let name = *self.names.get(&(api, kernel))?;
            cache.names.insert((api, kernel), name);
            Some(name)
        })
    }

    /// Asks the driver for the name of a kernel that `call` has launched.
    pub fn ask(&self, journal: &Journal, call: &Call, kernel: Word) -> u32 {
        let (driver, handle) = (call.driver(), Handle(kernel as usize));
        let name = match call.api() {
            Api::OpenCl => {
                opencl::OpenCl(driver).text(opencl::Subject::Kernel(handle), cl::CL_KERNEL_FUNCTION_NAME).ok()
            }
            Api::Ur => ur_query::Ur(driver)
                .text(ur_query::Subject::Kernel(handle), ur::UR_KERNEL_INFO_FUNCTION_NAME)
                .ok(),
            Api::Cuda => cuda_name(call, handle),
        };
        let name = journal.text(&name.unwrap_or_default());
        self.set(call.api(), kernel, name);
        name
    }

    /// Takes in a successful call.
    pub fn change(&self, change: Change, journal: &Journal, call: &Call, outcome: Outcome) {
        match change {
            Change::Named { name, out } => {
                let kernel = out.map_or(Some(outcome.value), |out| super::pointer::<Word>(call, out).read());
                let name = journal.text(&super::pointer::<c_char>(call, name).text().unwrap_or_default());
                self.set(call.api(), kernel.unwrap_or(0), name);
            }
            Change::Alias => {
                let name = self.names.get(&(Api::Cuda, call.words()[1])).map(|name| *name);
                if let (Some(name), Some(function)) = (name, super::pointer::<Word>(call, 0).read()) {
                    self.set(Api::Cuda, function, name);
                }
            }
            Change::Unknown => self.forget(call.api()),
        }
    }

    fn set(&self, api: Api, kernel: Word, name: u32) {
        match self.names.insert((api, kernel), name) {
            Some(former) if former != name => _ = self.generation.fetch_add(1, Ordering::Release),
            None if self.names.len() > MAX_KERNELS => self.forget(api),
            _ => {}
        }
    }

    fn forget(&self, api: Api) {
        self.names.retain(|key, _| key.0 != api);
        self.generation.fetch_add(1, Ordering::Release);
    }
}

/// A launch takes a `CUfunction` or a `CUkernel`, and each kind has its own query.
fn cuda_name(call: &Call, hfunc: Handle) -> Option<String> {
    let mut text = Ptr::<c_char>::NULL;
    // SAFETY: the driver has just launched the handle, and `text` outlives the calls.
    unsafe {
        let name = Ptr::new(&raw mut text);
        if !call.driver().call(cuda::cuFuncGetName { name, hfunc })?.is_success() {
            call.driver().call(cuda::cuKernelGetName { name, hfunc }).filter(|status| status.is_success())?;
        }
    }
    text.text().map(Into::into)
}
