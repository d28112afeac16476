//! The CUDA door. Every export of the stand-in `libcuda.so.1` binds through [`resolve`], and what
//! `cuGetProcAddress` returns is wrapped alike.

mod bookkeeping;
mod device;
mod jit;
mod library;
mod messages;
mod nvtx;
mod proc_address;

use library::Library;
use offtrace_api::{Api, Door, FunctionId, Ptr, Word, cuda};
use offtrace_core::settings::LayerName;
use offtrace_core::{Driver, Layer, Process, dispatch, lifecycle};
use rustc_hash::FxHashMap;
use std::ffi::CString;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

/// The link to the real driver that the stand-in depends on.
const DRIVER_LINK: &str = "libofftrace-cuda-driver.so";

static DRIVER: Driver = Driver::new();
/// Each function of our tables by its symbol, with the entry point that takes it through the layers.
static ENTRIES: LazyLock<FxHashMap<&str, (FunctionId, usize)>> = LazyLock::new(|| {
    let entries = Api::Cuda.functions().zip(cuda::entries::<CudaDoor>());
    entries.map(|(function, entry)| (function.name(), (function, entry))).collect()
});

struct CudaDoor;

impl Door for CudaDoor {
    #[inline(always)]
    unsafe fn call(function: FunctionId, words: &[Word]) -> Word {
        // SAFETY: the words are the entry point's own arguments.
        unsafe { dispatch(function, words, &DRIVER) }
    }
}

/// The address that the stand-in's export `name` is to jump to; `None` if the driver lacks it.
pub fn resolve(name: &str) -> Option<usize> {
    if name.starts_with("cupti") {
        return device::resolve(name);
    }
    let own = real_driver()?.address(&CString::new(name).ok()?)?;
    Some(ENTRIES.get(name).and_then(|&(function, _)| wrapper(function)).unwrap_or(own))
}

/// The layers that belong to this door. They go innermost.
pub fn layers(process: &'static Process) -> Vec<Box<dyn Layer>> {
    let mut layers: Vec<Box<dyn Layer>> = vec![Box::new(messages::Messages::new(process))];
    if is_tracing(process) && process.settings.device_records {
        layers.push(Box::new(device::DeviceRecords::new(process)));
    }
    layers
}

fn is_tracing(process: &Process) -> bool {
    process.settings.layers.0.contains(&LayerName::Trace)
}

/// What the program gets in place of the driver's `function`, unless it can have the driver's own.
fn wrapper(function: FunctionId) -> Option<usize> {
    let process = crate::assembly::start()?;
    match function {
        cuda::id::cuGetProcAddress => Some(proc_address::first_version as *const () as usize),
        cuda::id::cuGetProcAddress_v2 => Some(proc_address::second_version as *const () as usize),
        // The tables are NVIDIA's private interface between its libraries.
        cuda::id::cuGetExportTable => None,
        _ if !lifecycle::is_wanted(function) => None,
        _ => bookkeeping::entry(function, process.settings).or_else(|| Some(ENTRIES[function.name()].1)),
    }
}

/// The installed driver, with its functions in [`DRIVER`].
fn real_driver() -> Option<Library> {
    // No lock: a library's constructor can come here while another thread waits for the dynamic linker.
    static FILLED: AtomicBool = AtomicBool::new(false);
    let library = Library::loaded(DRIVER_LINK)?;
    if !FILLED.load(Ordering::Acquire) {
        for function in Api::Cuda.functions() {
            let address = CString::new(function.name()).ok().and_then(|name| library.address(&name));
            // SAFETY: the driver exports the function under this name, and is never unloaded.
            unsafe { DRIVER.set(function, address.unwrap_or(0)) };
        }
        FILLED.store(true, Ordering::Release);
    }
    Some(library)
}

/// The newest CUDA that the driver supports, such as 13000; zero if it doesn't say.
fn driver_version() -> i32 {
    let mut version = 0;
    // SAFETY: `version` outlives the call.
    unsafe { DRIVER.call(cuda::cuDriverGetVersion { driverVersion: Ptr::new(&raw mut version) }) };
    version
}
