//! The loader's functions, and a driver's failures as errors that keep its own words.

use offtrace_api::ur::*;
use offtrace_api::ze::*;
use offtrace_api::{Api, Args, DriverTable, Handle, Ptr, Status, Zeroable};
use offtrace_hal::{Error, NativeError, Ownership, Result, defer};
use std::ffi::{c_char, c_void};
use std::sync::LazyLock;

const SONAME: &str = "libze_loader.so.1";

static FUNCTIONS: LazyLock<std::result::Result<DriverTable, libloading::Error>> = LazyLock::new(|| {
    let table = DriverTable::new();
    // SAFETY: this is Intel's loader or our stand-in for it. It stays loaded, and exports each function under its name.
    unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(SONAME)?));
        table.fill(Api::LevelZero.functions(), |name| {
            library.get(name.to_bytes_with_nul()).ok().map(|it| *it)
        });
    }
    Ok(table)
});

/// A driver, which is asked to describe each failure. Null before there is one.
#[derive(Clone, Copy)]
pub struct Driver(pub Handle);

impl Driver {
    /// Calls a function for which the status `no` is an answer, not a failure. Returns false for `no`.
    ///
    /// # Safety
    /// The arguments must be valid for the function.
    pub unsafe fn succeeds_unless<A: Args<Returns = Status>>(self, no: Status, args: A) -> Result<bool> {
        let absent =
            |error| Error::new(UR_RESULT_ERROR_UNINITIALIZED, format!("{SONAME} was not found: {error}"));
        let (functions, function) = (FUNCTIONS.as_ref().map_err(absent)?, A::FUNCTION.name());
        // SAFETY: the caller's promise. A description is null, or a C string that lasts until the thread's next call.
        unsafe {
            let status = functions
                .call(args)
                .ok_or_else(|| Error::unsupported(&format!("a loader without {function}")))?;
            if status.is_success() || status == no {
                return Ok(status.is_success());
            }
            let mut text: Ptr<c_char> = Ptr::NULL;
            if !self.0.is_null() {
                functions.call(zeDriverGetLastErrorDescription {
                    hDriver: self.0,
                    ppString: Ptr::new(&raw mut text),
                });
            }
            let message = text.trusted().text().unwrap_or_default();
            Err(Error::from_native(
                nearest(status),
                NativeError { api: Api::LevelZero, function, code: status.0, message },
            ))
        }
    }

    /// # Safety
    /// As for [`Driver::succeeds_unless`].
    pub unsafe fn call<A: Args<Returns = Status>>(self, args: A) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.succeeds_unless(Status::SUCCESS, args) }.map(drop)
    }

    /// Calls the driver with a pointer for one output, and returns the output.
    ///
    /// # Safety
    /// As for [`Driver::call`].
    pub unsafe fn get<T: Zeroable, A: Args<Returns = Status>>(
        self,
        args: impl FnOnce(Ptr<T>) -> A,
    ) -> Result<T> {
        let mut value = T::zeroed();
        // SAFETY: the caller's promise; `value` outlives the call.
        unsafe { self.call(args(Ptr::new(&raw mut value))) }.map(|()| value)
    }

    /// As [`Driver::get`], for a struct of the type `stype`.
    ///
    /// # Safety
    /// As for [`Driver::call`]. `T` must start with its type.
    pub unsafe fn properties<T: Zeroable, A: Args<Returns = Status>>(
        self,
        stype: u32,
        args: impl FnOnce(Ptr<T>) -> A,
    ) -> Result<T> {
        // SAFETY: the caller's promise.
        unsafe {
            self.get(|out: Ptr<T>| {
                out.cast().trusted().write(stype);
                args(out)
            })
        }
    }

    /// Calls a function that gives a count, and then that many items, each of which starts as `blank`.
    ///
    /// # Safety
    /// As for [`Driver::call`].
    pub unsafe fn list<N, T: Clone, A>(self, blank: T, args: impl Fn(Ptr<N>, Ptr<T>) -> A) -> Result<Vec<T>>
    where
        N: Zeroable + Copy + TryInto<usize>,
        A: Args<Returns = Status>,
    {
        // SAFETY: the caller's promise; the list has the length that the first call gives.
        unsafe {
            let mut count = self.get(|out| args(out, Ptr::NULL))?;
            let mut items = vec![blank; count.try_into().unwrap_or(0)];
            if !items.is_empty() {
                self.call(args(Ptr::new(&raw mut count), Ptr::new(items.as_mut_ptr())))?;
            }
            Ok(items)
        }
    }

    /// Destroys an object, if it is ours. A failure is deferred.
    ///
    /// # Safety
    /// As for [`Driver::call`].
    pub unsafe fn destroy(self, ownership: Ownership, args: impl Args<Returns = Status>) {
        if ownership == Ownership::Owned {
            // SAFETY: the caller's promise.
            defer(unsafe { self.call(args) });
        }
    }
}

/// An address, for the driver.
pub fn pointer(address: usize) -> Ptr<c_void> {
    // SAFETY: whoever gives it to the driver vouches for it.
    unsafe { Ptr::new(std::ptr::with_exposed_provenance(address)) }
}

/// The C string in a buffer that the driver has filled.
pub fn text(letters: &[c_char]) -> String {
    String::from_utf8_lossy(&Vec::from_iter(letters.iter().map(|&it| it as u8).take_while(|&it| it != 0)))
        .trim_end()
        .into()
}

/// The UR status that comes closest. The error always keeps the native status too.
fn nearest(status: Status) -> Status {
    match status {
        ZE_RESULT_ERROR_DEVICE_LOST => UR_RESULT_ERROR_DEVICE_LOST,
        ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET => UR_RESULT_ERROR_DEVICE_REQUIRES_RESET,
        ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY => UR_RESULT_ERROR_OUT_OF_HOST_MEMORY,
        ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY => UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
        ZE_RESULT_ERROR_MODULE_BUILD_FAILURE => UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE,
        ZE_RESULT_ERROR_MODULE_LINK_FAILURE => UR_RESULT_ERROR_PROGRAM_LINK_FAILURE,
        ZE_RESULT_ERROR_UNINITIALIZED => UR_RESULT_ERROR_UNINITIALIZED,
        ZE_RESULT_ERROR_UNSUPPORTED_FEATURE => UR_RESULT_ERROR_UNSUPPORTED_FEATURE,
        ZE_RESULT_ERROR_INVALID_ARGUMENT | ZE_RESULT_ERROR_INVALID_GLOBAL_NAME => {
            UR_RESULT_ERROR_INVALID_VALUE
        }
        ZE_RESULT_ERROR_INVALID_SIZE => UR_RESULT_ERROR_INVALID_SIZE,
        ZE_RESULT_ERROR_UNSUPPORTED_SIZE => UR_RESULT_ERROR_INVALID_USM_SIZE,
        ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT => UR_RESULT_ERROR_UNSUPPORTED_ALIGNMENT,
        ZE_RESULT_ERROR_INVALID_NATIVE_BINARY => UR_RESULT_ERROR_INVALID_BINARY,
        ZE_RESULT_ERROR_INVALID_KERNEL_NAME => UR_RESULT_ERROR_INVALID_KERNEL_NAME,
        ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION => UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE,
        ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX => UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX,
        ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE => UR_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
        _ => UR_RESULT_ERROR_ADAPTER_SPECIFIC,
    }
}
