//! The HIP runtime: its loading, its functions, and its failures in its own words.

use libloading::Library;
use offtrace_api::{Api, Args, DriverTable, FunctionId, Ptr, Status, hip, ur};
use offtrace_hal::{Error, NativeError, Result};
use std::cell::Cell;
use std::sync::LazyLock;

static FUNCTIONS: DriverTable = DriverTable::new();

/// The newest runtime that is installed and its major release, or else the dynamic linker's error for each release.
static LIBRARY: LazyLock<std::result::Result<(Library, u32), String>> = LazyLock::new(|| {
    let mut failures = Vec::new();
    for major in (5..=7).rev() {
        // SAFETY: this is AMD's runtime or our stand-in for it. It stays loaded, and exports each function under its name.
        unsafe {
            match Library::new(format!("libamdhip64.so.{major}")) {
                Ok(library) => {
                    FUNCTIONS.fill(Api::Hip.functions(), |name| {
                        library.get(name.to_bytes_with_nul()).ok().map(|it| *it)
                    });
                    return Ok((library, major));
                }
                Err(error) => failures.push(error.to_string()),
            }
        }
    }
    Err(failures.join("; "))
});

thread_local! {
    /// The function of the thread's last failure in [`call`].
    static FAILED: Cell<FunctionId> = const { Cell::new(hip::id::hipInit) };
}

pub fn load() -> Result<&'static (Library, u32)> {
    LIBRARY.as_ref().map_err(|why| {
        Error::new(
            ur::UR_RESULT_ERROR_UNINITIALIZED,
            format!("libamdhip64.so.5, .6 or .7 was not found: {why}"),
        )
    })
}

pub fn address(function: FunctionId) -> Option<usize> {
    FUNCTIONS.address(function)
}

/// # Safety
/// The arguments must be valid for the function.
pub unsafe fn call<A: Args<Returns = Status>>(args: A) -> Status {
    // SAFETY: the caller's promise.
    let status = unsafe { FUNCTIONS.call(args) }.unwrap_or(hip::hipErrorNotSupported);
    if !status.is_success() {
        FAILED.set(A::FUNCTION);
    }
    status
}

/// The failure of `function`, or else that of the thread's last [`call`].
pub fn failure(function: Option<FunctionId>, status: Status) -> NativeError {
    let is_known = Api::Hip.statuses().name(status.0.into()).is_some();
    // SAFETY: the runtime gives a static C string for a status that it knows.
    let message = unsafe {
        let text = is_known.then(|| FUNCTIONS.call(hip::hipGetErrorString { hipError: status })).flatten();
        text.unwrap_or(Ptr::NULL).trusted().text().unwrap_or_default()
    };
    NativeError { api: Api::Hip, function: function.unwrap_or(FAILED.get()).name(), code: status.0, message }
}
