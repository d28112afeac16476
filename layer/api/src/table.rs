//! The table of one driver's function addresses, which the doors and the adapters both call through.

use crate::{Args, FunctionId};
use std::ffi::{CStr, CString};
use std::sync::atomic::{AtomicUsize, Ordering};

/// The address of each function in one implementation of an API: a driver, a loader or an adapter.
/// Reading and filling the table take no lock.
pub struct DriverTable {
    addresses: [AtomicUsize; FunctionId::CAPACITY],
}

impl DriverTable {
    /// A table with no function yet.
    pub const fn new() -> DriverTable {
        DriverTable { addresses: [const { AtomicUsize::new(0) }; FunctionId::CAPACITY] }
    }

    /// Sets the address of `function`; zero removes the function.
    ///
    /// # Safety
    /// `address` must be zero, or an implementation of `function` that stays loaded.
    pub unsafe fn set(&self, function: FunctionId, address: usize) {
        self.addresses[function.index()].store(address, Ordering::Release);
    }

    /// Sets each of `functions` to the address that `look_up` finds for its name, as `dlsym` would.
    /// A function that is not found is removed.
    ///
    /// # Safety
    /// Each address from `look_up` must be zero, or an implementation of the named function that
    /// stays loaded.
    pub unsafe fn fill(
        &self,
        functions: impl IntoIterator<Item = FunctionId>,
        mut look_up: impl FnMut(&CStr) -> Option<usize>,
    ) {
        for function in functions {
            let address = CString::new(function.name()).ok().and_then(|name| look_up(&name));
            // SAFETY: the caller's promise.
            unsafe { self.set(function, address.unwrap_or(0)) };
        }
    }

    /// The address of `function`, if the driver has the function.
    #[inline(always)]
    pub fn address(&self, function: FunctionId) -> Option<usize> {
        Some(self.addresses[function.index()].load(Ordering::Acquire)).filter(|&address| address != 0)
    }

    /// Calls the function that `args` belong to. Returns `None` if the driver lacks the function.
    ///
    /// # Safety
    /// The arguments must be valid for the function.
    #[inline]
    pub unsafe fn call<A: Args>(&self, args: A) -> Option<A::Returns> {
        // SAFETY: `set` was promised that this is the function; our caller vouches for the arguments.
        self.address(A::FUNCTION).map(|address| unsafe { args.call_at(address) })
    }
}

impl Default for DriverTable {
    fn default() -> DriverTable {
        DriverTable::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Handle, Status, cl};

    extern "C" fn finish(queue: Handle) -> Status {
        Status(queue.0 as i32)
    }

    #[test]
    fn a_table_has_the_functions_that_its_library_exports() {
        let table = DriverTable::new();
        let look_up = |name: &CStr| (name == c"clFinish").then_some(finish as *const () as usize);
        // SAFETY: `finish` has the signature of both functions, and follows no argument.
        unsafe {
            table.set(cl::id::clFlush, finish as *const () as usize);
            table.fill([cl::id::clFinish, cl::id::clFlush], look_up);
            assert_eq!(table.call(cl::clFinish { command_queue: Handle(7) }), Some(Status(7)));
            assert_eq!(table.call(cl::clFlush { command_queue: Handle(7) }), None);
        }
    }
}
