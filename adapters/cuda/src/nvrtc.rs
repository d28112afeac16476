//! CUDA C++ source to PTX or machine code, with NVRTC.

use crate::driver::{self, both};
use libloading::Library;
use offtrace_api::Ptr;
use offtrace_hal::{Error, Result, Version, ur};
use std::ffi::{CString, c_char, c_int, c_void};
use std::path::Path;
use std::sync::LazyLock;

/// The oldest major release that we look for.
const OLDEST: i32 = 12;

type Unit = *mut c_void;

static LIBRARY: LazyLock<std::result::Result<Library, String>> = LazyLock::new(|| {
    let toolkits =
        ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(std::env::var_os).chain(["/usr/local/cuda".into()]);
    let folders =
        std::iter::once(Default::default()).chain(toolkits.map(|root| Path::new(&root).join("lib64")));
    let names = (OLDEST..=driver::version() / 1000)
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

/// Compiles `source` for a GPU of this compute capability.
pub fn compile(source: &str, capability: Version, options: &[&str]) -> Result<Vec<u8>> {
    let c_string = |text: &str| {
        CString::new(text).map_err(|error| {
            Error::explained(ur::UR_RESULT_ERROR_INVALID_VALUE, format!("source or options: {error}"))
        })
    };
    // Machine code runs on an older driver than NVRTC's PTX would; PTX on a newer GPU than it knows.
    let wanted = (capability.0 * 10 + capability.1) as c_int;
    let known = architectures()?.into_iter().filter(|&known| known <= wanted).max().unwrap_or(wanted);
    let (target, output) = if known == wanted { ("sm", "CUBIN") } else { ("compute", "PTX") };
    let architecture = format!("--gpu-architecture={target}_{known}");
    let options =
        options.iter().copied().chain([architecture.as_str()]).map(c_string).collect::<Result<Vec<_>>>()?;
    let (options, source): (Vec<_>, _) =
        (options.iter().map(|option| option.as_ptr()).collect(), c_string(source)?);

    type Create = unsafe extern "C" fn(*mut Unit, *const c_char, *const c_char, c_int, usize, usize) -> c_int;
    type Compile = unsafe extern "C" fn(Unit, c_int, *const *const c_char) -> c_int;
    let mut unit = std::ptr::null_mut();
    // SAFETY: these are the functions' types; the strings outlive the calls, and the unit is used
    // only until it is destroyed.
    unsafe {
        call("nvrtcCreateProgram", |create: Create| {
            create(&mut unit, source.as_ptr(), c"program.cu".as_ptr(), 0, 0, 0)
        })?;
        let compiled = call("nvrtcCompileProgram", |compile: Compile| {
            compile(unit, options.len() as c_int, options.as_ptr())
        });
        let image = match compiled {
            Ok(()) => read(unit, output),
            Err(error) => Err(error.and(
                read(unit, "ProgramLog").map_or_else(|error| error.to_string(), |log| driver::text(&log)),
            )),
        };
        both(
            image,
            call("nvrtcDestroyProgram", |destroy: unsafe extern "C" fn(*mut Unit) -> c_int| {
                destroy(&mut unit)
            }),
        )
    }
}

fn architectures() -> Result<Vec<c_int>> {
    type List = unsafe extern "C" fn(*mut c_int) -> c_int;
    let mut count = 0;
    // SAFETY: this is both functions' type, and the list has the length that the first gives.
    unsafe {
        call("nvrtcGetNumSupportedArchs", |get: List| get(&mut count))?;
        let mut list = vec![0; count as usize];
        call("nvrtcGetSupportedArchs", |get: List| get(list.as_mut_ptr())).map(|()| list)
    }
}

/// One of a live unit's outputs: `CUBIN`, `PTX` or `ProgramLog`.
unsafe fn read(unit: Unit, output: &str) -> Result<Vec<u8>> {
    let mut size = 0;
    // SAFETY: these are the functions' types, and the buffer has the size that the first gives.
    unsafe {
        call(&format!("nvrtcGet{output}Size"), |get: unsafe extern "C" fn(Unit, *mut usize) -> c_int| {
            get(unit, &mut size)
        })?;
        let mut bytes = vec![0; size];
        call(&format!("nvrtcGet{output}"), |get: unsafe extern "C" fn(Unit, *mut u8) -> c_int| {
            get(unit, bytes.as_mut_ptr())
        })
        .map(|()| bytes)
    }
}

/// Lets `run` call the function `name`, whose type must be `F`.
unsafe fn call<F: Copy>(name: &str, run: impl FnOnce(F) -> c_int) -> Result<()> {
    // SAFETY: the caller's promise, and the type of the function that names a status.
    unsafe {
        let code = run(function(name)?);
        if code == 0 {
            return Ok(());
        }
        let status = function::<unsafe extern "C" fn(c_int) -> Ptr<c_char>>("nvrtcGetErrorString")?(code);
        let message = format!("{name} failed with {} ({code})", status.text().unwrap_or_default());
        Err(Error::explained(ur::UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE, message))
    }
}

unsafe fn function<F: Copy>(name: &str) -> Result<F> {
    let unavailable = |why: &dyn std::fmt::Display| {
        let advice = "install the CUDA toolkit or put libnvrtc on the library path, or give PTX or a cubin";
        Error::explained(
            ur::UR_RESULT_ERROR_COMPILER_NOT_AVAILABLE,
            format!("CUDA C++ source needs NVRTC: {why}; {advice}"),
        )
    };
    let library = LIBRARY.as_ref().map_err(|why| unavailable(why))?;
    // SAFETY: the caller names the function's type.
    unsafe { library.get::<F>(name.as_bytes()) }.map(|symbol| *symbol).map_err(|why| unavailable(&why))
}
