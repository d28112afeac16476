//! Where calls go after the stack: a table of one driver's, loader's or adapter's functions.

use crate::thread::{past_layers, unseen};
use offtrace_api::{Args, DriverTable, FunctionId, Ptr, Status, Zeroable};
use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering};

static NEVER_WAITS: [AtomicBool; FunctionId::CAPACITY] =
    [const { AtomicBool::new(false) }; FunctionId::CAPACITY];

/// Says that `function` has no cancellation point, which spares our calls of it two locked instructions.
pub(crate) fn note_never_waits(function: FunctionId) {
    NEVER_WAITS[function.index()].store(true, Ordering::Relaxed);
}

/// A [`DriverTable`] beneath the stack. Calls that the layers make through it pass no layer.
#[derive(Default)]
#[repr(transparent)]
pub struct Driver(DriverTable);

impl Driver {
    /// A driver with no function yet.
    pub const fn new() -> Driver {
        Driver(DriverTable::new())
    }

    /// Sets the address of `function`; zero removes the function.
    ///
    /// # Safety
    /// As for [`DriverTable::set`].
    pub unsafe fn set(&self, function: FunctionId, address: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.0.set(function, address) }
    }

    /// Sets each of `functions` to the address that `look_up` finds for its name.
    ///
    /// # Safety
    /// As for [`DriverTable::fill`].
    pub unsafe fn fill(
        &self,
        functions: impl IntoIterator<Item = FunctionId>,
        look_up: impl FnMut(&CStr) -> Option<usize>,
    ) {
        // SAFETY: the caller's promise.
        unsafe { self.0.fill(functions, look_up) }
    }

    /// The address of `function`, if the driver has the function.
    #[inline(always)]
    pub fn address(&self, function: FunctionId) -> Option<usize> {
        self.0.address(function)
    }

    /// Makes a call of our own, which no layer sees, nor any call beneath it.
    /// Returns `None` if the driver lacks the function.
    ///
    /// # Safety
    /// The arguments must be valid for the function.
    #[inline]
    pub unsafe fn call<A: Args>(&self, args: A) -> Option<A::Returns> {
        // SAFETY: the caller's promise.
        let call = || unsafe { self.0.call(args) };
        if NEVER_WAITS[A::FUNCTION.index()].load(Ordering::Relaxed) {
            past_layers(call)
        } else {
            unseen(call)
        }
    }

    /// [`Driver::call`], with any status but success as the error. A function that the driver lacks fails with its
    /// API's "unsupported" status.
    ///
    /// # Safety
    /// The arguments must be valid for the function.
    #[inline]
    pub unsafe fn try_call<A: Args<Returns = Status>>(&self, args: A) -> Result<(), Status> {
        // SAFETY: the caller's promise.
        match unsafe { self.call(args) } {
            Some(Status::SUCCESS) => Ok(()),
            Some(status) => Err(status),
            None => Err(A::FUNCTION.api().info().unsupported),
        }
    }

    /// [`Driver::try_call`] with a pointer for one output, which `args` places. Returns the output.
    ///
    /// # Safety
    /// The call's other arguments must be valid for the function.
    #[inline]
    pub unsafe fn get<T: Zeroable, A: Args<Returns = Status>>(
        &self,
        args: impl FnOnce(Ptr<T>) -> A,
    ) -> Result<T, Status> {
        let mut output = T::zeroed();
        // SAFETY: `output` outlives the call; the rest is the caller's promise.
        unsafe { self.try_call(args(Ptr::new(&raw mut output))) }.map(|()| output)
    }
}
