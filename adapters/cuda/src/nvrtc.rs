//! CUDA C++ source to PTX or machine code, with NVRTC.
//!
//! The functions' signatures are `cudarc`'s. Its loader is not used, because that takes the first
//! `libnvrtc` on the library path, even one whose output the installed driver can't load.

use crate::driver::{self, both};
use cudarc::nvrtc::sys::{self, nvrtcProgram, nvrtcResult};
use libloading::Library;
use offtrace_api::call_as;
use offtrace_hal::{Error, Result, Version, c_string, ur};
use std::ffi::{CStr, c_char, c_int};
use std::path::Path;
use std::ptr;
use std::sync::LazyLock;

/// The oldest major release that we look for.
const OLDEST: i32 = 12;

/// The newest NVRTC that the driver supports, or else the dynamic linker's first complaint.
static LIBRARY: LazyLock<std::result::Result<Library, String>> = LazyLock::new(|| {
    let toolkits =
        ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(std::env::var_os).chain(["/usr/local/cuda".into()]);
    let folders =
        std::iter::once(Default::default()).chain(toolkits.map(|root| Path::new(&root).join("lib64")));
    let names = (OLDEST..=driver::CUDA.version() / 1000)
        .rev()
        .map(|major| format!("libnvrtc.so.{major}"))
        .chain(["libnvrtc.so".into()]);
    let mut first_failure = None;
    for path in folders.flat_map(|folder| names.clone().map(move |name| folder.join(name))) {
        // SAFETY: this is NVIDIA's library, and it stays loaded.
        match unsafe { Library::new(path) } {
            Ok(library) => return Ok(library),
            Err(error) => first_failure.get_or_insert(error.to_string()),
        };
    }
    Err(first_failure.unwrap_or_default())
});

/// Calls a function of [`LIBRARY`] that `cudarc` declares, and gives a `Result<()>`.
macro_rules! call {
    ($function:ident($($argument:expr),+)) => {
        checked(stringify!($function), |address| call_as!(sys::$function, address, $($argument),+))
    };
}

/// What a compilation gives.
#[derive(Clone, Copy)]
enum Output {
    Cubin,
    Ptx,
    Log,
}

/// Compiles `source` for a GPU of this compute capability.
pub fn compile(source: &str, capability: Version, options: &[&str]) -> Result<Vec<u8>> {
    // A cubin loads on a driver that is older than NVRTC, where PTX would not. So PTX is only for a GPU
    // that is newer than NVRTC.
    let wanted = (capability.0 * 10 + capability.1) as c_int;
    let known = architectures()?.into_iter().filter(|&known| known <= wanted).max().unwrap_or(wanted);
    let (target, output) = if known == wanted { ("sm", Output::Cubin) } else { ("compute", Output::Ptx) };
    let architecture = format!("--gpu-architecture={target}_{known}");
    let options =
        options.iter().copied().chain([architecture.as_str()]).map(c_string).collect::<Result<Vec<_>>>()?;
    let (options, source): (Vec<_>, _) =
        (options.iter().map(|option| option.as_ptr()).collect(), c_string(source)?);

    let (mut program, name) = (ptr::null_mut(), c"program.cu".as_ptr());
    // SAFETY: the strings outlive the calls, and the program is used only until it is destroyed.
    unsafe {
        call!(nvrtcCreateProgram(&mut program, source.as_ptr(), name, 0, ptr::null(), ptr::null()))?;
        let image = match call!(nvrtcCompileProgram(program, options.len() as c_int, options.as_ptr())) {
            Ok(()) => read(program, output),
            Err(error) => Err(error.and(
                read(program, Output::Log).map_or_else(|error| error.to_string(), |log| driver::text(&log)),
            )),
        };
        both(image, call!(nvrtcDestroyProgram(&mut program)))
    }
}

/// The compute capabilities that NVRTC can compile for, such as 90.
fn architectures() -> Result<Vec<c_int>> {
    let mut count = 0;
    // SAFETY: the list has the length that the first call gives.
    unsafe {
        call!(nvrtcGetNumSupportedArchs(&mut count))?;
        let mut list = vec![0; count as usize];
        call!(nvrtcGetSupportedArchs(list.as_mut_ptr())).map(|()| list)
    }
}

/// # Safety
/// `program` must be live.
unsafe fn read(program: nvrtcProgram, output: Output) -> Result<Vec<u8>> {
    let mut size = 0;
    // SAFETY: the caller's promise, and the buffer has the size that the first call gives.
    unsafe {
        match output {
            Output::Cubin => call!(nvrtcGetCUBINSize(program, &mut size)),
            Output::Ptx => call!(nvrtcGetPTXSize(program, &mut size)),
            Output::Log => call!(nvrtcGetProgramLogSize(program, &mut size)),
        }?;
        let mut bytes = vec![0u8; size];
        let buffer = bytes.as_mut_ptr().cast();
        match output {
            Output::Cubin => call!(nvrtcGetCUBIN(program, buffer)),
            Output::Ptx => call!(nvrtcGetPTX(program, buffer)),
            Output::Log => call!(nvrtcGetProgramLog(program, buffer)),
        }?;
        Ok(bytes)
    }
}

/// Gives `call` the address of the function `name`, and turns the status into a result.
fn checked(name: &str, call: impl FnOnce(usize) -> u32) -> Result<()> {
    let code = call(symbol(name)?);
    if code == nvrtcResult::NVRTC_SUCCESS as u32 {
        return Ok(());
    }
    let message = format!("{name} failed with {} ({code})", status_name(code)?);
    Err(Error::explained(ur::UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE, message))
}

/// NVRTC's name for a status. `cudarc`'s signature would take only the statuses that `cudarc` knows.
fn status_name(code: u32) -> Result<String> {
    type Function = unsafe extern "C" fn(u32) -> *const c_char;
    // SAFETY: this is the function's signature, and it returns null or a static C string.
    unsafe {
        let name = std::mem::transmute::<usize, Function>(symbol("nvrtcGetErrorString")?)(code);
        Ok(if name.is_null() { String::new() } else { CStr::from_ptr(name).to_string_lossy().into() })
    }
}

fn symbol(name: &str) -> Result<usize> {
    let unavailable = |why: &dyn std::fmt::Display| {
        let advice = "install the CUDA toolkit or put libnvrtc on the library path, or give PTX or a cubin";
        Error::explained(
            ur::UR_RESULT_ERROR_COMPILER_NOT_AVAILABLE,
            format!("CUDA C++ source needs NVRTC: {why}; {advice}"),
        )
    };
    let library = LIBRARY.as_ref().map_err(|why| unavailable(why))?;
    // SAFETY: the symbol is only taken as an address.
    unsafe { library.get::<usize>(name.as_bytes()) }.map(|address| *address).map_err(|why| unavailable(&why))
}
