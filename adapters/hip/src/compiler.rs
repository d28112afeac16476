//! HIP C++ source to a code object, with hiprtc.

use crate::runtime;
use libloading::Library;
use offtrace_hal::{Error, Result, c_string, ur};
use std::ffi::{CStr, c_char};
use std::ptr::null;
use std::sync::LazyLock;

/// The compiler's own library, or else why it can't be loaded. Some releases have its functions in the runtime instead.
static LIBRARY: LazyLock<std::result::Result<Library, String>> = LazyLock::new(|| {
    let (_, major) = runtime::load().map_err(|error| error.to_string())?;
    // SAFETY: this is AMD's library, and it stays loaded.
    unsafe { Library::new(format!("libhiprtc.so.{major}")) }.map_err(|error| error.to_string())
});

/// # Safety
/// `F` must be the type of the function `name`.
unsafe fn function<F: Copy>(name: &str) -> Result<F> {
    let look_up = |library: &Library| {
        // SAFETY: the caller's promise; both libraries stay loaded.
        let symbol = unsafe { library.get::<F>(name.as_bytes()) };
        symbol.map(|function| *function).map_err(|error| error.to_string())
    };
    look_up(&runtime::load()?.0).or_else(|_| look_up(LIBRARY.as_ref()?)).map_err(|why| {
        let advice = "install ROCm's libhiprtc, or give a code object";
        let message = format!("HIP C++ source needs hiprtc, and {name} was not found: {why}; {advice}");
        Error::explained(ur::UR_RESULT_ERROR_COMPILER_NOT_AVAILABLE, message)
    })
}

/// Has `call` call the function `name`, and turns its status into a result.
///
/// # Safety
/// As for [`function`].
unsafe fn checked<F: Copy>(name: &str, call: impl FnOnce(F) -> u32) -> Result<()> {
    // SAFETY: the caller's promise. The name of a status is a static C string.
    unsafe {
        let code @ 1.. = call(function(name)?) else { return Ok(()) };
        let status = CStr::from_ptr(function::<unsafe extern "C" fn(u32) -> *const c_char>(
            "hiprtcGetErrorString",
        )?(code));
        let message = format!("{name} failed with {} ({code})", status.to_string_lossy());
        Err(Error::explained(ur::UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE, message))
    }
}

/// What the functions `getter` and `getterSize` give of a live `program`.
unsafe fn read(program: usize, getter: &str) -> Result<Vec<u8>> {
    let mut size = 0;
    // SAFETY: these are the functions' types, and the buffer has the size that the first call gives.
    unsafe {
        checked(&format!("{getter}Size"), |get: unsafe extern "C" fn(usize, &mut usize) -> u32| {
            get(program, &mut size)
        })?;
        let mut bytes = vec![0; size + 1];
        checked(getter, |get: unsafe extern "C" fn(usize, *mut u8) -> u32| get(program, bytes.as_mut_ptr()))?;
        bytes.truncate(size);
        Ok(bytes)
    }
}

/// Compiles `source` for the thread's current device.
pub fn compile(source: &str, options: &[&str]) -> Result<Vec<u8>> {
    type Texts = *const *const c_char;
    type Create = unsafe extern "C" fn(&mut usize, *const c_char, *const c_char, i32, Texts, Texts) -> u32;
    let (source, options) =
        (c_string(source)?, options.iter().map(|option| c_string(option)).collect::<Result<Vec<_>>>()?);
    let (list, mut program) = (Vec::from_iter(options.iter().map(|option| option.as_ptr())), 0);
    // SAFETY: these are the functions' types. The strings outlive the calls, and the program is used until it is destroyed.
    unsafe {
        checked("hiprtcCreateProgram", |create: Create| {
            create(&mut program, source.as_ptr(), c"program.hip".as_ptr(), 0, null(), null())
        })?;
        let run = |run: unsafe extern "C" fn(usize, i32, Texts) -> u32| {
            run(program, list.len() as i32, list.as_ptr())
        };
        let log = || {
            read(program, "hiprtcGetProgramLog")
                .map(|log| String::from_utf8_lossy(&log).trim_end_matches('\0').into())
        };
        let code = checked("hiprtcCompileProgram", run)
            .map_err(|error| error.and(log().unwrap_or_else(|error| error.to_string())))
            .and_then(|()| read(program, "hiprtcGetCode"));
        offtrace_hal::defer(checked(
            "hiprtcDestroyProgram",
            |destroy: unsafe extern "C" fn(&mut usize) -> u32| destroy(&mut program),
        ));
        code
    }
}
