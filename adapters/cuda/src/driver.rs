//! The driver: its loading, its functions, and its failures as errors that keep its own words.
//!
//! The calls don't go through `cudarc`, whose `CUresult` is a closed enum: a newer driver's status
//! would be undefined behaviour there, and here it keeps its number.

use crate::dialect::{Dialect, NVIDIA, Vendor};
use offtrace_api::{
    Api, Args, Callback, DriverTable, FunctionId, Handle, Ptr, Status, Zeroable, cuda, guard, ur,
};
use offtrace_hal::{Error, NativeError, Result};
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, OnceLock};

const SONAME: &str = "libcuda.so.1";
/// The first release that explains its failures in a log.
const LOG_VERSION: i32 = 12090;

static LIBRARY: LazyLock<std::result::Result<libloading::Library, libloading::Error>> =
    // SAFETY: this is NVIDIA's driver or our stand-in for it, and it stays loaded.
    LazyLock::new(|| unsafe { libloading::Library::new(SONAME) });
/// NVIDIA's driver.
pub static CUDA: Driver = Driver::new(None);
/// How many lines the driver has logged. A failed call's message is the lines that its thread has
/// logged since the call began.
static LOGGED: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// This thread's latest log lines, each with its number. It has no destructor, since programs make
    /// calls from exit handlers.
    static LINES: Cell<ManuallyDrop<Vec<(u64, String)>>> = const { Cell::new(ManuallyDrop::new(Vec::new())) };
}

/// The functions of a driver. Each is looked up at its first call.
pub struct Driver {
    functions: DriverTable,
    version: OnceLock<i32>,
    /// `None` for CUDA itself.
    pub dialect: Option<&'static dyn Dialect>,
}

impl Driver {
    pub const fn new(dialect: Option<&'static dyn Dialect>) -> Driver {
        Driver { functions: DriverTable::new(), version: OnceLock::new(), dialect }
    }

    pub fn vendor(&self) -> &'static Vendor {
        self.dialect.map_or(&NVIDIA, |dialect| dialect.vendor())
    }

    /// The started driver's name and release.
    pub fn release(&self) -> String {
        let version = self.version.get().copied().unwrap_or(0);
        self.dialect.map_or_else(
            || format!("CUDA {}.{}", version / 1000, version % 1000 / 10),
            |it| it.release(version),
        )
    }

    /// Fails for a dialect, which lacks `feature`.
    pub fn require_cuda(&self, feature: &str) -> Result<()> {
        self.dialect.map_or(Ok(()), |_| Err(Error::unsupported(feature)))
    }

    /// Loads and starts the driver. Returns false if the driver has no device.
    pub fn start(&self) -> Result<bool> {
        // SAFETY: the outputs outlive the calls, and the callback has the driver's signature.
        unsafe {
            if !self.succeeds_unless(cuda::CUDA_ERROR_NO_DEVICE, cuda::cuInit { Flags: 0 })? {
                return Ok(false);
            }
            let version = self.get(|out| cuda::cuDriverGetVersion { driverVersion: out })?;
            if self.dialect.is_none() && self.version.get().is_none() && version >= LOG_VERSION {
                let callback = Callback(logged as *const () as usize);
                self.get::<Handle, _>(|out| cuda::cuLogsRegisterCallback {
                    callbackFunc: callback,
                    userData: Ptr::NULL,
                    callback_out: out,
                })?;
            }
            self.version.get_or_init(|| version);
        }
        Ok(true)
    }

    /// The newest CUDA that the started driver supports, such as 13000. Zero for a dialect.
    pub fn version(&self) -> i32 {
        self.version.get().copied().filter(|_| self.dialect.is_none()).unwrap_or(0)
    }

    /// Calls the driver.
    ///
    /// # Safety
    /// The arguments must be valid for the function.
    #[inline]
    pub unsafe fn call<A: Args<Returns = Status>>(&self, args: A) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.succeeds_unless(Status::SUCCESS, args) }.map(drop)
    }

    /// Calls the driver with a pointer for one output, and returns the output.
    ///
    /// # Safety
    /// As for [`Driver::call`].
    #[inline]
    pub unsafe fn get<T: Zeroable, A: Args<Returns = Status>>(
        &self,
        args: impl FnOnce(Ptr<T>) -> A,
    ) -> Result<T> {
        let mut value = T::zeroed();
        // SAFETY: the caller's promise; `value` outlives the call.
        unsafe { self.call(args(Ptr::new(&raw mut value))) }.map(|()| value)
    }

    /// Calls a function for which the status `no` is an answer, not a failure. Returns false for `no`.
    ///
    /// # Safety
    /// As for [`Driver::call`].
    #[inline]
    pub unsafe fn succeeds_unless<A: Args<Returns = Status>>(&self, no: Status, args: A) -> Result<bool> {
        let (address, first_line) = (self.address(A::FUNCTION)?, LOGGED.load(Ordering::Relaxed));
        // SAFETY: the address is the driver's export of this function; the caller vouches for the arguments.
        match unsafe { args.call_at(address) } {
            Status::SUCCESS => Ok(true),
            status if status == no => Ok(false),
            status => Err(self.failure(A::FUNCTION, status, first_line)),
        }
    }

    #[inline]
    fn address(&self, function: FunctionId) -> Result<usize> {
        self.functions.address(function).map_or_else(|| self.look_up(function), Ok)
    }

    #[cold]
    fn look_up(&self, function: FunctionId) -> Result<usize> {
        if let Some(dialect) = self.dialect {
            // SAFETY: a dialect gives a function of this signature.
            return dialect
                .function(function)
                .inspect(|&address| unsafe { self.functions.set(function, address) });
        }
        let library = LIBRARY.as_ref().map_err(|error| {
            Error::new(ur::UR_RESULT_ERROR_UNINITIALIZED, format!("{SONAME} was not found: {error}"))
        })?;
        let mut why = String::new();
        let export = |name: &CStr| {
            // SAFETY: the symbol is only taken as an address.
            let symbol = unsafe { library.get::<usize>(name.to_bytes_with_nul()) };
            symbol.inspect_err(|error| why = error.to_string()).ok().map(|address| *address)
        };
        // SAFETY: the driver exports each function under its name, and stays loaded.
        unsafe { self.functions.fill([function], export) };
        self.functions.address(function).ok_or_else(|| {
            Error::explained(
                ur::UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
                format!("the CUDA driver is too old: {why}"),
            )
        })
    }

    #[cold]
    fn failure(&self, function: FunctionId, status: Status, first_line: u64) -> Error {
        if let Some(dialect) = self.dialect {
            return Error::from_native(nearest(status), dialect.failure(function, status));
        }
        let lines = ManuallyDrop::into_inner(LINES.take());
        let lines: Vec<String> =
            lines.into_iter().filter(|(number, _)| *number >= first_line).map(|(_, line)| line).collect();
        if lines.is_empty() {
            return self.native_error(function.name(), status);
        }
        with_message(function.name(), status, lines.join("\n"))
    }

    /// The error for a call that failed with `status`, with the driver's description as its message.
    #[cold]
    pub fn native_error(&self, function: &'static str, status: Status) -> Error {
        with_message(function, status, self.description(status))
    }

    /// The driver's description of `status`. It is empty if the driver has none, or if our headers lack the status.
    fn description(&self, status: Status) -> String {
        let mut text: Ptr<c_char> = Ptr::NULL;
        if let (Some(_), Ok(address)) =
            (Api::Cuda.statuses().name(status.0.into()), self.address(cuda::id::cuGetErrorString))
        {
            // SAFETY: `text` outlives the call.
            unsafe {
                cuda::cuGetErrorString { error: status, pStr: Ptr::new(&raw mut text) }.call_at(address)
            };
        }
        // SAFETY: the driver has given null or a static C string.
        unsafe { text.trusted() }.text().unwrap_or_default()
    }
}

/// Combines the result of some work with that of its clean-up, so that neither failure is lost.
#[inline]
pub fn both<T>(work: Result<T>, after: Result<()>) -> Result<T> {
    match (work, after) {
        (Err(first), Err(second)) => Err(first.and(second)),
        (work, after) => after.and(work),
    }
}

fn with_message(function: &'static str, status: Status, message: String) -> Error {
    Error::from_native(nearest(status), NativeError { api: Api::Cuda, function, code: status.0, message })
}

/// The driver's log callback. The driver calls it on the thread whose call is failing.
unsafe extern "C" fn logged(_: *mut c_void, _: cuda::CUlogLevel, message: *const u8, length: usize) {
    const MAX_LINES: usize = 8;
    // SAFETY: the driver gives `length` bytes that last for the callback.
    let message = (!message.is_null()).then(|| unsafe { std::slice::from_raw_parts(message, length) });
    guard("CUDA log callback", (), || {
        let mut lines = LINES.take();
        let excess = (lines.len() + 1).saturating_sub(MAX_LINES);
        lines.drain(..excess);
        lines.push((LOGGED.fetch_add(1, Ordering::Relaxed), text(message.unwrap_or_default())));
        LINES.set(lines);
    });
}

/// The C string in a buffer that the driver has filled.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).trim_end().into()
}

/// The UR status that comes closest. The error always keeps the native status too.
fn nearest(status: Status) -> Status {
    use {cuda::*, ur::*};
    match status {
        CUDA_ERROR_INVALID_VALUE | CUDA_ERROR_NOT_FOUND => UR_RESULT_ERROR_INVALID_VALUE,
        CUDA_ERROR_OUT_OF_MEMORY => UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
        CUDA_ERROR_NOT_INITIALIZED | CUDA_ERROR_DEINITIALIZED => UR_RESULT_ERROR_UNINITIALIZED,
        CUDA_ERROR_NO_DEVICE => UR_RESULT_ERROR_DEVICE_NOT_FOUND,
        CUDA_ERROR_INVALID_DEVICE => UR_RESULT_ERROR_INVALID_DEVICE,
        CUDA_ERROR_DEVICE_UNAVAILABLE => UR_RESULT_ERROR_DEVICE_NOT_AVAILABLE,
        CUDA_ERROR_INVALID_CONTEXT | CUDA_ERROR_CONTEXT_IS_DESTROYED => UR_RESULT_ERROR_INVALID_CONTEXT,
        CUDA_ERROR_INVALID_IMAGE | CUDA_ERROR_NO_BINARY_FOR_GPU => UR_RESULT_ERROR_INVALID_BINARY,
        CUDA_ERROR_INVALID_PTX | CUDA_ERROR_INVALID_SOURCE | CUDA_ERROR_UNSUPPORTED_PTX_VERSION => {
            UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE
        }
        CUDA_ERROR_JIT_COMPILER_NOT_FOUND => UR_RESULT_ERROR_COMPILER_NOT_AVAILABLE,
        CUDA_ERROR_INVALID_HANDLE => UR_RESULT_ERROR_INVALID_ARGUMENT,
        CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES | CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE => {
            UR_RESULT_ERROR_OUT_OF_RESOURCES
        }
        CUDA_ERROR_NOT_SUPPORTED => UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
        CUDA_ERROR_NOT_PERMITTED
        | CUDA_ERROR_ILLEGAL_STATE
        | CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED
        | CUDA_ERROR_PEER_ACCESS_NOT_ENABLED => UR_RESULT_ERROR_INVALID_OPERATION,
        _ if is_fault(status) => UR_RESULT_ERROR_DEVICE_LOST,
        _ => UR_RESULT_ERROR_ADAPTER_SPECIFIC,
    }
}

/// Whether `status` says that work went wrong on the device, which leaves the context unusable.
pub fn is_fault(status: Status) -> bool {
    use cuda::*;
    let traps = CUDA_ERROR_HARDWARE_STACK_ERROR..=CUDA_ERROR_LAUNCH_FAILED;
    traps.contains(&status)
        || [CUDA_ERROR_ILLEGAL_ADDRESS, CUDA_ERROR_LAUNCH_TIMEOUT, CUDA_ERROR_ASSERT].contains(&status)
}
