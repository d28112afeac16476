//! One platform's driver, and the calls that go through our own table because `opencl3` can't make them:
//!
//! | Functions | What `opencl3` does |
//! | --- | --- |
//! | `clEnqueue*` | Always asks for an event, which would cost each command an object and a release |
//! | Intel's extensions | Looks for them among the loader's exports, not in the platform |
//! | `clLinkProgram` | Drops the program of a failed link, and with it the log |
//! | `clCreateProgramWithBinary` | Passes the first binary's length as the second binary's address |
//! | `clCreateSubDevices` | Gives the size of the output list in bytes, not in entries |

use crate::loader::Loader;
use crate::status;
use offtrace_api::{Api, Args, DriverTable, FunctionId, Handle, Ptr, Status, cl};
use offtrace_hal::{Result, Version, c_string};

/// A pointer argument.
#[inline]
pub fn ptr<T: ?Sized, U>(raw: *const T) -> Ptr<U> {
    // SAFETY: only the driver follows the pointer, inside a call that is `unsafe` for that reason.
    unsafe { Ptr::new(raw.cast()) }
}

/// [`ptr`] for a value that the driver writes.
#[inline]
pub fn out<T: ?Sized, U>(value: &mut T) -> Ptr<U> {
    ptr(std::ptr::from_mut(value))
}

/// [`ptr`] for an address that the program gave.
#[inline]
pub fn address<U>(address: usize) -> Ptr<U> {
    ptr(std::ptr::with_exposed_provenance::<u8>(address))
}

/// [`ptr`] for a list. OpenCL wants null for an empty list.
#[inline]
pub fn list<T, U>(items: &[T]) -> Ptr<U> {
    if items.is_empty() { Ptr::NULL } else { ptr(items) }
}

/// What a platform's objects need to know of the platform. It lives as long as the process.
pub struct Driver {
    /// The loader's functions, and this platform's extension functions.
    functions: DriverTable,
    pub platform: Handle,
    pub version: Version,
    pub is_pocl: bool,
}

impl Driver {
    /// The driver of a live `platform` of `loader`, with no extension function yet.
    pub fn new(loader: Loader, platform: Handle, version: Version, is_pocl: bool) -> Driver {
        let functions = DriverTable::new();
        // SAFETY: the loader exports each function under its name, and stays loaded.
        unsafe { functions.fill(Api::OpenCl.functions(), |name| loader.export(name)) };
        Driver { functions, platform, version, is_pocl }
    }

    /// The address of the platform's extension function `name`, or zero.
    pub fn extension(&self, name: &str) -> Result<usize> {
        let (platform, name) = (self.platform, c_string(name)?);
        let args = cl::clGetExtensionFunctionAddressForPlatform { platform, func_name: ptr(name.as_ptr()) };
        // SAFETY: the platform is live, and the name is a C string.
        Ok(unsafe { self.unchecked(args) }?.address())
    }

    /// Takes the address of `function` from the platform.
    pub fn add_extension(&self, function: FunctionId) -> Result<()> {
        // SAFETY: the platform answers with the function of that name, or null.
        unsafe { self.functions.set(function, self.extension(function.name())?) };
        Ok(())
    }

    /// Calls a function and returns its return value, whatever that is.
    ///
    /// # Safety
    /// The arguments must be valid for the function.
    #[inline]
    pub unsafe fn unchecked<A: Args>(&self, args: A) -> Result<A::Returns> {
        status::forget_message();
        // SAFETY: the caller's promise.
        unsafe { self.functions.call(args) }.ok_or_else(|| status::missing(A::FUNCTION))
    }

    /// Calls a function that returns a status.
    ///
    /// # Safety
    /// As for [`Driver::unchecked`].
    #[inline]
    pub unsafe fn call<A: Args<Returns = Status>>(&self, args: A) -> Result<()> {
        // SAFETY: the caller's promise.
        status::check(A::FUNCTION.name(), unsafe { self.unchecked(args) }?)
    }

    /// Calls a function that returns an object. `args` is given the function's `errcode_ret`.
    ///
    /// # Safety
    /// As for [`Driver::unchecked`].
    #[inline]
    pub unsafe fn create<A: Args>(&self, args: impl FnOnce(Ptr<cl::cl_int>) -> A) -> Result<A::Returns> {
        let mut status = Status::SUCCESS;
        // SAFETY: the caller's promise.
        let object = unsafe { self.unchecked(args(out(&mut status))) }?;
        status::check(A::FUNCTION.name(), status).map(|()| object)
    }
}
